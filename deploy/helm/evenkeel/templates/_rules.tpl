{{/*
What one service may do, given (list $ "service"):
  workload    throughout the cluster that is scaled
  local       in one namespace of that cluster
  ledger      likewise, for the providers of AKS and GKE
  management  in the cluster that has Cluster API's objects
Every right to write is under $writes, but for the sandbox's.
*/}}
{{- define "evenkeel.rules" -}}
{{- $root := first . }}{{ $name := last . }}{{ $v := $root.Values }}
{{- $writes := not $v.dryRun }}
{{- $capi := $v.extraEnv.CAPI_GROUP | default "cluster.x-k8s.io" }}
{{- if and (include "evenkeel.usesProvider" $name) (include "evenkeel.cloud" $root) }}
ledger:
  - {apiGroups: [""], resources: [configmaps], resourceNames: [evenkeel-ledger], verbs: [get, watch]}
  {{- if and $writes (eq $name "actuator") }}
  - {apiGroups: [""], resources: [configmaps], resourceNames: [evenkeel-ledger], verbs: [update]}
  {{- end }}
{{- else if include "evenkeel.usesProvider" $name }}
management:
  - {apiGroups: [{{ $capi }}], resources: [clusters, machinedeployments, machinepools, machines, machinesets], verbs: [get, list, watch]}
  - {apiGroups: [infrastructure.{{ $capi }}], resources: ["*"], verbs: [list, watch]}
  {{- if and $writes (eq $name "actuator") }}
  - {apiGroups: [{{ $capi }}], resources: [machinedeployments/scale, machinepools/scale, machinesets/scale], verbs: [get, patch]}
  - {apiGroups: [{{ $capi }}], resources: [machines], verbs: [update]}
    {{- if include "evenkeel.createsGroups" $root }}
  - {apiGroups: [{{ $capi }}], resources: [machinedeployments], verbs: [create, delete]}
  - {apiGroups: [infrastructure.{{ $capi }}, bootstrap.{{ $capi }}], resources: ["*"], verbs: [get, list, create, delete]}
    {{- end }}
  {{- end }}
{{- end }}

{{- if eq $name "watcher" }}
{{ $root.Files.Get "files/watcher-rules.yaml" }}

{{- else if eq $name "actuator" }}
workload:
  - {apiGroups: [""], resources: [nodes, pods], verbs: [list]}
  - {apiGroups: [policy], resources: [poddisruptionbudgets], verbs: [list]}
  {{- if $writes }}
  - {apiGroups: [""], resources: [nodes], verbs: [watch, update]}
  - {apiGroups: [""], resources: [pods/status], verbs: [patch]}
  - {apiGroups: [""], resources: [pods/eviction], verbs: [create]}
  {{- if include "evenkeel.surges" $root }}
  - {apiGroups: [""], resources: [pods], verbs: [patch]}
  {{- end }}
  - {apiGroups: [apps], resources: [replicasets], verbs: [get]}
  - {apiGroups: [""], resources: [events], verbs: [create, patch]}
  - {apiGroups: [evenkeel.dev], resources: [computeclasses], verbs: [get]}
  - {apiGroups: [evenkeel.dev], resources: [computeclasses/status], verbs: [update]}
  - {apiGroups: [autoscaling.x-k8s.io], resources: [capacitybuffers, capacityquotas, provisioningrequests], verbs: [get]}
  - apiGroups: [autoscaling.x-k8s.io]
    resources: [capacitybuffers/status, capacityquotas/status, provisioningrequests/status]
    verbs: [update]
local:
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [{{ get $v.extraArgs "leader-elect-resource-name" | default "cluster-autoscaler" | quote }}]
    verbs: [get, update]
  - {apiGroups: [""], resources: [configmaps], verbs: [create]}
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [{{ get $v.extraArgs "status-config-map-name" | default "cluster-autoscaler-status" | quote }}]
    verbs: [get, update, delete]
  {{- end }}

{{- else if eq $name "proportional" }}
workload:
  - {apiGroups: [apps], resources: [deployments, replicasets, statefulsets], verbs: [list, watch]}
  - {apiGroups: [apps], resources: [deployments/scale, replicasets/scale, statefulsets/scale], verbs: [get{{ if $writes }}, update{{ end }}]}
  {{- if eq $v.mode "proportional" }}
  - {apiGroups: [""], resources: [nodes], verbs: [list, watch]}
  {{- end }}
  {{- if $writes }}
  - {apiGroups: [""], resources: [events], verbs: [create]}
  {{- end }}

{{- else if eq $name "proportional-target" }}
workload:
  - {apiGroups: [""], resources: [nodes], verbs: [list, watch]}
local:
  - {apiGroups: [""], resources: [configmaps], resourceNames: [{{ include "evenkeel.name" $root }}-proportional-target], verbs: [get]}
  - {apiGroups: [apps], resources: [deployments/scale, replicasets/scale, statefulsets/scale], verbs: [get{{ if $writes }}, update{{ end }}]}
  - {apiGroups: [""], resources: [replicationcontrollers/scale], verbs: [get{{ if $writes }}, update{{ end }}]}
  {{- if $writes }}
  - {apiGroups: [""], resources: [events], verbs: [create]}
  {{- end }}

{{- else if eq $name "subsets" }}
  {{- $verbs := $writes | ternary "[list, watch, create, update, delete]" "[list, watch]" }}
workload:
  - {apiGroups: [apiextensions.k8s.io], resources: [customresourcedefinitions], verbs: [list, watch]}
  - {apiGroups: [evenkeel.dev, apps.kruise.io], resources: [uniteddeployments], verbs: [get, list, watch]}
  - {apiGroups: [apps], resources: [controllerrevisions, deployments, statefulsets], verbs: {{ $verbs }}}
  - {apiGroups: [apps.kruise.io], resources: [clonesets, statefulsets], verbs: {{ $verbs }}}
  - {apiGroups: [""], resources: [pods], verbs: [list, watch{{ if $writes }}, patch, delete{{ end }}]}
  {{- if $writes }}
  - {apiGroups: [evenkeel.dev, apps.kruise.io], resources: [uniteddeployments/status], verbs: [patch]}
  - {apiGroups: [""], resources: [events], verbs: [create]}
  {{- end }}

{{- else if eq $name "sandbox" }}
workload:
  - {apiGroups: [apiextensions.k8s.io], resources: [customresourcedefinitions], verbs: [get, create]}
  - apiGroups: [cluster.x-k8s.io, infrastructure.cluster.x-k8s.io, bootstrap.cluster.x-k8s.io]
    resources: ["*"]
    verbs: [get, list, watch, create, patch, delete]
  - {apiGroups: [""], resources: [nodes], verbs: [list, watch, create, update, delete]}
  - {apiGroups: [""], resources: [pods], verbs: [list, watch, create, delete]}
  - {apiGroups: [""], resources: [nodes/status, pods/status], verbs: [update]}
  - {apiGroups: [apps], resources: [daemonsets], verbs: [list, watch]}
  - {apiGroups: [storage.k8s.io], resources: [csinodes], verbs: [create, delete]}
local:
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, create, update, delete]}
{{- end }}
{{- end }}

{{/* Not empty if the actuator may start successors first. It gets that right only where an admission policy can narrow it. */}}
{{- define "evenkeel.surges" -}}
{{- $wanted := ne (get .Values.extraArgs "surge-pods" | toString) "false" }}
{{- if and $wanted (not .Values.dryRun) (semverCompare ">=1.30.0-0" .Capabilities.KubeVersion.Version) }}true{{ end }}
{{- end }}
