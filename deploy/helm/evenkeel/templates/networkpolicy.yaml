{{- if .Values.networkPolicy.enabled }}
# Only ingress is limited, since the API servers' addresses are not known here.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{- include "evenkeel.metadata" (list . "ingress") | nindent 2 }}
spec:
  podSelector:
    matchLabels: {{- include "evenkeel.selector" (list . "") | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: 8085}]
    {{- if include "evenkeel.bundledNATS" . }}
    - ports: [{port: 4222}]
      from:
        - podSelector:
            matchLabels: {{- include "evenkeel.selector" (list . "") | nindent 14 }}
        - namespaceSelector: {}
          podSelector:
            matchLabels: {evenkeel.dev/subscriber: "true"}
    - ports: [{port: 6222}]
      from:
        - podSelector:
            matchLabels: {{- include "evenkeel.selector" (list . "nats") | nindent 14 }}
    {{- end }}
{{- end }}
