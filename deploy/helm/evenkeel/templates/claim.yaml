{{- $oneServer := and (include "evenkeel.bundledNATS" .) (eq (int .Values.nats.replicas) 1) }}
{{- if and .Values.persistence.enabled (or $oneServer (eq .Values.mode "single")) }}
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {{- include "evenkeel.metadata" (list . "log") | nindent 2 }}
spec: {{- include "evenkeel.claimSpec" . | nindent 2 }}
{{- end }}
