{{- range $name := include "evenkeel.components" . | splitList " " | compact }}
{{- $account := print (include "evenkeel.name" $) "-" $name }}
{{- $rules := dict "ClusterRole" list "Role" list }}
{{- range eq $name "single" | ternary (list "watcher" "actuator" "proportional" "subsets") (list $name) }}
  {{- $needs := include "evenkeel.rules" (list $ .) | fromYaml }}
  {{- with $needs.Error }}{{ fail . }}{{ end }}
  {{- /* The rights in another cluster come with its kubeconfig. */}}
  {{- if not $.Values.clusterAPI.workloadKubeconfigSecret }}
    {{- $_ := set $rules "ClusterRole" (concat $rules.ClusterRole ($needs.workload | default list)) }}
    {{- $_ := set $rules "Role" (concat $rules.Role ($needs.local | default list) ($needs.ledger | default list)) }}
  {{- end }}
  {{- if not $.Values.clusterAPI.managementKubeconfigSecret }}
    {{- $_ := set $rules "ClusterRole" (concat $rules.ClusterRole ($needs.management | default list)) }}
  {{- end }}
{{- end }}
{{- $namespace := get (dict "sandbox" "kube-node-lease" "proportional-target" (include "evenkeel.targetNamespace" $)) $name | default (include "evenkeel.leaseNamespace" $) }}
---
apiVersion: v1
kind: ServiceAccount
metadata: {{- include "evenkeel.metadata" (list $ $name) | nindent 2 }}
  {{- with include "evenkeel.identity" (list $ $name) }}
  annotations:
    {{- $keys := dict "aws" "eks.amazonaws.com/role-arn" "aks" "azure.workload.identity/client-id" "gke" "iam.gke.io/gcp-service-account" }}
    {{ include "evenkeel.cloud" $ | get $keys }}: {{ quote . }}
  {{- end }}
automountServiceAccountToken: false
{{- range $kind, $granted := $rules }}
{{- if $granted }}
{{- /* Releases of one name in different namespaces must not share a role. */}}
{{- $metadata := dict "name" (print $.Release.Namespace ":" $account) "labels" (include "evenkeel.selector" (list $ $name) | fromYaml) }}
{{- if eq $kind "Role" }}{{ $_ := set $metadata "namespace" $namespace }}{{ end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata: {{- toYaml $metadata | nindent 2 }}
rules: {{- uniq $granted | toYaml | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata: {{- toYaml $metadata | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: {{ quote $metadata.name }}}
subjects:
  - {kind: ServiceAccount, name: {{ $account }}, namespace: {{ quote $.Release.Namespace }}}
{{- end }}
{{- end }}
{{- end }}
