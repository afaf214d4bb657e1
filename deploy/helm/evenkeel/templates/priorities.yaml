{{- with .Values.expanderPriorities }}
{{- $name := "cluster-autoscaler-priority-expander" }}{{ $namespace := include "evenkeel.leaseNamespace" $ }}
{{- $found := lookup "v1" "ConfigMap" $namespace $name }}
{{- if or (not $found) (eq (dig "metadata" "annotations" "meta.helm.sh/release-name" "" $found) $.Release.Name) }}
apiVersion: v1
kind: ConfigMap
metadata: {name: {{ $name }}, namespace: {{ $namespace }}}
data:
  priorities: |
  {{- if kindIs "string" . }}
    {{- nindent 4 . }}
  {{- else }}
    {{- range $priority, $patterns := . }}
    {{ $priority }}: {{ toJson $patterns }}
    {{- end }}
  {{- end }}
{{- end }}
{{- end }}
