{{/* Templates that take a pair are called with (list $ "component"). */}}

{{- define "evenkeel.name" -}}
{{ contains "evenkeel" .Release.Name | ternary .Release.Name (print .Release.Name "-evenkeel") | trunc 40 | trimSuffix "-" }}
{{- end }}

{{- define "evenkeel.selector" -}}
{{- $root := first . -}}
app.kubernetes.io/name: evenkeel
app.kubernetes.io/instance: {{ $root.Release.Name | quote }}
{{- with last . }}
app.kubernetes.io/component: {{ . }}
{{- end }}
{{- end }}

{{/* The labels come last, so that a caller can add to them. */}}
{{- define "evenkeel.metadata" -}}
{{- $root := first . -}}
name: {{ include "evenkeel.name" $root }}-{{ last . }}
namespace: {{ $root.Release.Namespace | quote }}
labels:
  {{- include "evenkeel.selector" . | nindent 2 }}
  app.kubernetes.io/version: {{ $root.Chart.AppVersion | quote }}
{{- end }}

{{/* The names of the evenkeel components that these values ask for, separated by spaces. */}}
{{- define "evenkeel.components" -}}
{{- if eq .Values.mode "services" }}
  {{- range $name, $service := .Values.services }}{{ if $service.replicas }} {{ $name }}{{ end }}{{ end }}
{{- else if eq .Values.mode "single" }} single
{{- else if not .Values.options.target }} proportional
{{- end }}
{{- if .Values.options.target }} proportional-target{{ end }}
{{- if .Values.sandbox.enabled }} sandbox{{ end }}
{{- end }}

{{- define "evenkeel.image" -}}
{{ printf "%s:%s" .Values.image.repository (.Values.image.tag | default .Chart.AppVersion) | quote }}
{{- end }}

{{- define "evenkeel.bundledNATS" -}}
{{ if and (eq .Values.mode "services") (not .Values.nats.url) }}true{{ end }}
{{- end }}

{{- define "evenkeel.natsURL" -}}
{{ .Values.nats.url | default (printf "nats://%s-nats.%s.svc:4222" (include "evenkeel.name" .) .Release.Namespace) }}
{{- end }}

{{/* Where a bus user's password is. The auditor's is apart, so that it can be shared. */}}
{{- define "evenkeel.password" -}}
{{- $root := first . }}{{ $user := last . -}}
secretKeyRef:
  name: {{ $root.Values.nats.existingSecret | default (print (include "evenkeel.name" $root) (eq $user "auditor" | ternary "-auditor" "-bus")) | quote }}
  key: {{ $user }}
{{- end }}

{{/* The namespace of the Lease and the ConfigMaps. */}}
{{- define "evenkeel.leaseNamespace" -}}
{{ .Values.extraArgs.namespace | default "kube-system" }}
{{- end }}

{{- define "evenkeel.targetNamespace" -}}
{{ .Values.options.namespace | default .Release.Namespace }}
{{- end }}

{{/* What every pod's spec has. */}}
{{- define "evenkeel.podSpec" -}}
{{- $root := first . }}{{ $v := $root.Values -}}
serviceAccountName: {{ include "evenkeel.name" $root }}-{{ last . }}
enableServiceLinks: false
securityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile: {type: RuntimeDefault}
topologySpreadConstraints:
  {{- range list "kubernetes.io/hostname" "topology.kubernetes.io/zone" }}
  - topologyKey: {{ . }}
    maxSkew: 1
    whenUnsatisfiable: ScheduleAnyway
    labelSelector:
      matchLabels: {{- include "evenkeel.selector" $ | nindent 8 }}
  {{- end }}
{{- $placement := pick $v "priorityClassName" "imagePullSecrets" "nodeSelector" "tolerations" "affinity" | deepCopy }}
{{- if $v.sandbox.enabled }}
  {{- /* A simulated node would only pretend to run the pod. */}}
  {{- $real := dict "matchExpressions" (list (dict "key" "sandbox.evenkeel.dev/simulated" "operator" "DoesNotExist")) }}
  {{- $_ := merge $placement.affinity (dict "nodeAffinity" (dict "requiredDuringSchedulingIgnoredDuringExecution" (dict "nodeSelectorTerms" (list $real)))) }}
{{- end }}
{{- range $field, $value := $placement }}
{{- if $value }}
{{ dict $field $value | toYaml }}
{{- end }}
{{- end }}
{{- end }}

{{- define "evenkeel.containerSecurity" -}}
allowPrivilegeEscalation: false
readOnlyRootFilesystem: true
capabilities: {drop: [ALL]}
{{- end }}

{{/* The volume of the only bus. */}}
{{- define "evenkeel.logVolume" -}}
- name: log
  {{- if .Values.persistence.enabled }}
  persistentVolumeClaim: {claimName: {{ include "evenkeel.name" . }}-log}
  {{- else }}
  emptyDir: {}
  {{- end }}
{{- end }}

{{- define "evenkeel.claimSpec" -}}
accessModes: [ReadWriteOnce]
resources: {requests: {storage: {{ .Values.persistence.size | quote }}}}
{{- with .Values.persistence.storageClass }}
storageClassName: {{ quote . }}
{{- end }}
{{- end }}

{{/* It lets evenkeel move its own pods at once, which in kube-system it otherwise would not. */}}
{{- define "evenkeel.budget" -}}
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {{- include "evenkeel.metadata" . | nindent 2 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- include "evenkeel.selector" . | nindent 6 }}
{{- end }}

{{/* A pod's labels, given (list $ "component"). The user's cannot replace those that select it. */}}
{{- define "evenkeel.podLabels" -}}
{{ merge (include "evenkeel.selector" . | fromYaml) ((first .).Values.podLabels | default dict) | toYaml }}
{{- end }}
