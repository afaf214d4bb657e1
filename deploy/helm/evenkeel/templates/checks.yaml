{{- /* Refuses values that the schema cannot judge one by one. */}}
{{- $v := .Values }}
{{- $owned := dict "dry-run" "dryRun" "cluster-name" "clusterName" "nats-url" "nats.url" "data-dir" "persistence"
  "kubeconfig" "clusterAPI.workloadKubeconfigSecret" "clusterapi-cloud-config-authoritative" "clusterAPI.workloadKubeconfigSecret"
  "cloud-config" "externalgrpc.address or clusterAPI.managementKubeconfigSecret" "nats-tls-ca" "nats.caSecret" }}
{{- $discovers := false }}{{ $lists := false }}
{{- range $key, $_ := $v.extraArgs }}
  {{- $flag := regexReplaceAll "_[0-9]+$" $key "" | replace "_" "-" }}
  {{- with get $owned $flag }}{{ fail (printf "extraArgs.%s: set %s instead" $key .) }}{{ end }}
  {{- if regexMatch "^(address|cloud-ledger|nats-(port|inbox-prefix|creds|tls-.*))$" $flag }}{{ fail (printf "extraArgs.%s: the chart decides this flag" $key) }}{{ end }}
  {{- if not (has $flag ($.Files.Lines "files/flags.txt")) }}
    {{- fail (printf "extraArgs.%s: there is no such flag; 'evenkeel run --help' lists them" $key) }}
  {{- end }}
  {{- if eq $flag "node-group-auto-discovery" }}{{ $discovers = true }}{{ end }}
  {{- if eq $flag "nodes" }}{{ $lists = true }}{{ end }}
{{- end }}
{{- if and $v.catalogue.content $v.catalogue.existingConfigMap }}{{ fail "catalogue: give content or existingConfigMap, not both" }}{{ end }}
{{- if not (has (get $v.extraArgs "catalogue") (list "" "none")) }}{{ fail "extraArgs.catalogue: set catalogue.content instead" }}{{ end }}
{{- $separate := or $v.clusterAPI.managementKubeconfigSecret $v.clusterAPI.workloadKubeconfigSecret }}
{{- if and $separate (not $discovers) (ne $v.mode "proportional") }}
  {{- fail "clusterAPI: a management cluster may serve several clusters, so set extraArgs.node-group-auto-discovery to clusterapi:clusterName=NAME" }}
{{- end }}
{{- $cloud := include "evenkeel.cloud" . }}
{{- if and $cloud (or $separate $v.sandbox.enabled) }}
  {{- fail (printf "extraArgs.cloud-provider: %s cannot go with clusterAPI or sandbox.enabled" $cloud) }}
{{- end }}
{{- $named := or (get $v.extraArgs "cloud-cluster") (get $v.extraArgs "cloud_cluster") }}
{{- if and (eq $cloud "aws") (not (or $named $discovers $lists)) }}
  {{- fail "extraArgs.cloud-provider: aws needs extraArgs.node-group-auto-discovery, extraArgs.nodes or extraArgs.cloud-cluster" }}
{{- end }}
{{- if ne (eq $cloud "externalgrpc") (not (empty (include "evenkeel.grpcAddress" .))) }}
  {{- fail "extraArgs.cloud-provider: externalgrpc and externalgrpc.address must be given together" }}
{{- end }}
{{- if and (has $cloud (list "aks" "gke")) (not (or $named $v.extraEnv.CLUSTER_NAME)) }}
  {{- fail (printf "extraArgs.cloud-provider: %s needs extraArgs.cloud-cluster" $cloud) }}
{{- end }}
{{- if and (not (has $cloud (list "aws" "aks" "gke"))) (or $v.workloadIdentity.writer $v.workloadIdentity.reader) }}
  {{- fail "workloadIdentity needs extraArgs.cloud-provider: aws, aks or gke" }}
{{- end }}
{{- if and $v.sandbox.enabled (or $separate $v.dryRun) }}
  {{- fail "sandbox.enabled makes nodes in this cluster, so it cannot go with dryRun or clusterAPI" }}
{{- end }}
{{- if ne (empty $v.config) (empty $v.options.target) }}
  {{- fail "options.target and one of config.linear and config.ladder must be given together" }}
{{- end }}
{{- if and $v.options.target $v.clusterAPI.workloadKubeconfigSecret }}
  {{- fail "options.target needs its ConfigMap in the workload cluster; install there, or annotate the workload with evenkeel.dev/proportional" }}
{{- end }}
{{- if and $v.nats.url (ne $v.mode "services") }}{{ fail "nats.url needs mode: services" }}{{ end }}
{{- if and $v.nats.caSecret (not $v.nats.url) }}{{ fail "nats.caSecret needs nats.url" }}{{ end }}
{{- if and (include "evenkeel.bundledNATS" .) (eq (int $v.nats.replicas) 3) (not $v.persistence.enabled) }}
  {{- fail "nats.replicas: 3 needs persistence.enabled, since a server must remember its votes" }}
{{- end }}
