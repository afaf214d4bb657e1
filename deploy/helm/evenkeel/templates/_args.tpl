{{/* A component's command line, as a YAML list. */}}
{{- define "evenkeel.args" -}}
{{- $root := first . }}{{ $name := last . }}{{ $v := $root.Values -}}
- {{ get (dict "single" "run" "proportional-target" "proportional") $name | default $name }}
{{- if eq $name "sandbox" }}
- --groups=/etc/evenkeel/groups/groups.yaml
{{- else }}
- --address=:8085
{{- end }}
{{- if has $name (list "status" "single") }}
{{- /* The page has no login, so the way in is port-forward, which RBAC guards. */}}
- --status-address=127.0.0.1:8086
{{- end }}
{{- if include "evenkeel.onBus" . }}
- --cluster-name={{ $v.clusterName }}
  {{- if ne $name "status" }}
- --nats-inbox-prefix=_{{ upper $name }}
  {{- end }}
  {{- if $v.nats.caSecret }}
- --nats-tls-ca=/etc/evenkeel/nats/ca.crt
  {{- end }}
{{- else if eq $name "single" }}
- --cluster-name={{ $v.clusterName }}
- --data-dir=/var/lib/evenkeel
- --nats-port=4222
{{- else if eq $name "proportional-target" }}
- {{ print "--target=" $v.options.target | quote }}
- --namespace={{ include "evenkeel.targetNamespace" $root }}
- --configmap={{ include "evenkeel.name" $root }}-proportional-target
  {{- with $v.options.nodeLabels }}
    {{- $pairs := list }}
    {{- range $key, $value := . }}{{ $pairs = printf "%s=%v" $key $value | append $pairs }}{{ end }}
- {{ join "," $pairs | print "--nodelabels=" | quote }}
  {{- end }}
  {{- with $v.options.pollPeriodSeconds }}
- --poll-period-seconds={{ int . }}
  {{- end }}
  {{- with $v.options.maxSyncFailures }}
- --max-sync-failures={{ int . }}
  {{- end }}
{{- end }}
{{- if include "evenkeel.usesKubernetes" $name }}
  {{- if and $v.dryRun (ne $name "sandbox") }}
- --dry-run
  {{- end }}
  {{- if $v.clusterAPI.workloadKubeconfigSecret }}
- --kubeconfig=/etc/evenkeel/workload/{{ $v.clusterAPI.kubeconfigKey | default "value" }}
  {{- end }}
{{- end }}
{{- if include "evenkeel.usesProvider" $name }}
  {{- if include "evenkeel.cloud" $root }}
- --cloud-ledger={{ include "evenkeel.leaseNamespace" $root }}/evenkeel-ledger
    {{- if include "evenkeel.grpcAddress" $root }}
- --cloud-config=/etc/evenkeel/externalgrpc/config.yaml
    {{- end }}
  {{- else if $v.clusterAPI.managementKubeconfigSecret }}
- --cloud-config=/etc/evenkeel/management/{{ $v.clusterAPI.kubeconfigKey | default "value" }}
  {{- else if $v.clusterAPI.workloadKubeconfigSecret }}
- --clusterapi-cloud-config-authoritative
  {{- end }}
{{- end }}
{{- if include "evenkeel.catalogue" . }}
- --catalogue=/etc/evenkeel/catalogue/catalogue
{{- end }}
{{- range $key, $values := $v.extraArgs }}
  {{- $flag := regexReplaceAll "_[0-9]+$" $key "" | replace "_" "-" }}
  {{- if include "evenkeel.takes" (list $name $flag) }}
    {{- range kindIs "slice" $values | ternary $values (list $values) }}
      {{- if kindIs "invalid" . }}
- --{{ $flag }}
      {{- else }}
- {{ printf "--%s=%s" $flag (kindIs "string" . | ternary . (toJson .)) | quote }}
      {{- end }}
    {{- end }}
  {{- end }}
{{- end }}
{{- end }}

{{/* Whether a component takes a flag of `run`, given (list "component" "flag"). */}}
{{- define "evenkeel.takes" -}}
{{- $name := first . }}{{ $flag := last . }}
{{- $takers := list "single" "watcher" }}
{{- if has $flag (list "v" "logging-format") }}
  {{- $takers = list $name }}
{{- else if eq $flag "status-address" }}
  {{- $takers = list "single" "status" }}
{{- else if eq $flag "nats-replicas" }}
  {{- $takers = list "watcher" "grouper" "planner" "actuator" "proportional" "subsets" }}
{{- else if has $flag (list "cloud-provider" "cloud-cluster" "cloud-endpoint" "cloud-read-lag" "clusterapi-machine-type-field" "nodes" "node-group-auto-discovery" "kube-client-qps" "kube-client-burst") }}
  {{- $takers = append $takers "actuator" }}
{{- else if regexMatch "^(leader-elect(-resource-name|-lease-duration|-renew-deadline|-retry-period)?|write-status-configmap|status-config-map-name|record-duplicated-events)$" $flag }}
  {{- $takers = list "single" "actuator" }}
{{- end }}
{{- if has $name $takers }}true{{ end }}
{{- end }}

{{- define "evenkeel.onBus" -}}
{{ if and (eq (first .).Values.mode "services") (hasKey (first .).Values.services (last .)) }}true{{ end }}
{{- end }}

{{- define "evenkeel.usesKubernetes" -}}
{{ if not (has . (list "grouper" "planner" "status" "nats")) }}true{{ end }}
{{- end }}

{{- define "evenkeel.usesProvider" -}}
{{ if has . (list "watcher" "actuator" "single") }}true{{ end }}
{{- end }}

{{/* The ConfigMap of machine types that a component reads, given (list $ "component"), or nothing. */}}
{{- define "evenkeel.catalogue" -}}
{{- $given := (first .).Values.catalogue }}
{{- if and (has (last .) (list "watcher" "single" "sandbox")) (or $given.content $given.existingConfigMap) }}
  {{- $given.existingConfigMap | default (print (include "evenkeel.name" (first .)) "-catalogue") }}
{{- end }}
{{- end }}

{{- define "evenkeel.createsGroups" -}}
{{- $on := .Values.groupCreation.enabled }}
{{- range $key, $value := .Values.extraArgs }}
  {{- if eq (replace "_" "-" $key) "node-autoprovisioning-enabled" }}
    {{- $on = or $on (kindIs "invalid" $value) (has (toString $value | lower) (list "true" "t" "1")) }}
  {{- end }}
{{- end }}
{{- if $on }}true{{ end }}
{{- end }}

{{/* aws, aks, gke or externalgrpc, or nothing for Cluster API. */}}
{{- define "evenkeel.cloud" -}}
{{- $given := get .Values.extraArgs "cloud-provider" | default (get .Values.extraArgs "cloud_provider") | toString -}}
{{ get (dict "aws" "aws" "externalgrpc" "externalgrpc" "aks" "aks" "azure" "aks" "gke" "gke" "gce" "gke") $given }}
{{- end }}

{{- define "evenkeel.grpcAddress" -}}
{{ (.Values.externalgrpc | default dict).address }}
{{- end }}

{{/* Who a component is in the cloud, given (list $ "component"), or nothing. */}}
{{- define "evenkeel.identity" -}}
{{- $v := (first .).Values }}{{ $name := last . }}
{{- if and (include "evenkeel.usesProvider" $name) (or $v.dryRun (eq $name "watcher")) }}
  {{- $v.workloadIdentity.reader | default $v.workloadIdentity.writer }}
{{- else if include "evenkeel.usesProvider" $name }}
  {{- $v.workloadIdentity.writer }}
{{- end }}
{{- end }}
