{{- if .Values.options.target }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "evenkeel.name" . }}-proportional-target
  namespace: {{ include "evenkeel.targetNamespace" . | quote }}
  labels: {{- include "evenkeel.selector" (list . "proportional-target") | nindent 4 }}
data:
  {{- range $mode, $rules := .Values.config }}
  {{ $mode }}: {{ toJson $rules | quote }}
  {{- end }}
{{- end }}
{{- if .Values.sandbox.enabled }}
---
apiVersion: v1
kind: ConfigMap
metadata: {{- include "evenkeel.metadata" (list . "sandbox") | nindent 2 }}
data: {{- (.Files.Glob "files/groups.yaml").AsConfig | nindent 2 }}
{{- end }}
{{- with .Values.catalogue.content }}
---
apiVersion: v1
kind: ConfigMap
metadata: {{- include "evenkeel.metadata" (list $ "catalogue") | nindent 2 }}
# Its encoding and line ends stay as they are.
binaryData: {catalogue: {{ b64enc . | quote }}}
{{- end }}
{{- with include "evenkeel.grpcAddress" . }}
---
apiVersion: v1
kind: ConfigMap
metadata: {{- include "evenkeel.metadata" (list $ "externalgrpc") | nindent 2 }}
data:
  config.yaml: |
    address: {{ quote . }}
    grpc_timeout: {{ $.Values.externalgrpc.timeout | default "5s" | quote }}
    {{- if $.Values.externalgrpc.tlsSecret }}
    cert: /etc/evenkeel/externalgrpc-tls/tls.crt
    key: /etc/evenkeel/externalgrpc-tls/tls.key
    cacert: /etc/evenkeel/externalgrpc-tls/ca.crt
    {{- end }}
{{- end }}
