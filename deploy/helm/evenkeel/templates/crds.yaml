{{- /* They are templates so that an upgrade updates them. Deleting one would delete users' workloads. */}}
{{- if and .Values.crds.enabled (ne .Values.mode "proportional") (not .Values.clusterAPI.workloadKubeconfigSecret) }}
{{- range $path, $_ := .Files.Glob (.Values.crds.autoscaling | ternary "files/crds/{*,autoscaling/*}.yaml" "files/crds/*.yaml") }}
---
{{ $.Files.Get $path | fromYaml | merge (dict "metadata" (dict "annotations" (dict "helm.sh/resource-policy" "keep"))) | toYaml }}
{{- end }}
{{- end }}
