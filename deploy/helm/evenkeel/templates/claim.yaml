{{- $bundled := include "evenkeel.bundledNATS" . }}
{{- if and .Values.persistence.enabled (or $bundled (eq .Values.mode "single")) }}
{{- $name := include "evenkeel.name" . }}
{{- if and $bundled (eq (int .Values.nats.replicas) 3) }}
  {{- /* The StatefulSet makes these claims, and leaves them when it goes. */}}
  {{- $claims := list }}
  {{- range until 3 }}{{ $claims = printf "log-%s-nats-%d" $name . | append $claims }}{{ end }}
  {{- include "evenkeel.checkVolumes" (list . $claims) }}
{{- else }}
{{- include "evenkeel.checkVolumes" (list . (list (print $name "-log"))) }}
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {{- include "evenkeel.metadata" (list . "log") | nindent 2 }}
  annotations: {helm.sh/resource-policy: keep}
spec: {{- include "evenkeel.claimSpec" . | nindent 2 }}
{{- end }}
{{- end }}
