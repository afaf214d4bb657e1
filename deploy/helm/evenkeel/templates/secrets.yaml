{{- if and (include "evenkeel.bundledNATS" .) (not .Values.nats.existingSecret) }}
{{- range $secret, $users := dict "bus" (list "watcher" "grouper" "planner" "actuator" "proportional" "subsets" "route") "auditor" (list "auditor") }}
{{- $earlier := (lookup "v1" "Secret" $.Release.Namespace (print (include "evenkeel.name" $) "-" $secret)).data | default dict }}
---
apiVersion: v1
kind: Secret
metadata: {{- include "evenkeel.metadata" (list $ $secret) | nindent 2 }}
data:
  {{- range $user := $users }}
  {{- $password := get $earlier $user | b64dec | default (randAlphaNum 32) }}
  {{ $user }}: {{ b64enc $password | quote }}
  {{- if eq $user "auditor" }}
  NATS_URL: {{ include "evenkeel.natsURL" $ | replace "://" (printf "://auditor:%s@" $password) | b64enc | quote }}
  {{- end }}
  {{- end }}
{{- end }}
{{- end }}
