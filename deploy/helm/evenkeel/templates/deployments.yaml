{{- $v := .Values }}
{{- range $name := include "evenkeel.components" . | splitList " " | compact }}
{{- $this := list $ $name }}
{{- $onBus := include "evenkeel.onBus" $this }}
{{- $single := eq $name "single" }}
{{- $service := get $v.services (trimSuffix "-target" $name) | default ($single | ternary $v.single dict) }}
{{- /* Mounted folders under /etc/evenkeel, and their sources. */}}
{{- $files := dict }}
{{- if and $onBus $v.nats.caSecret }}
  {{- $_ := set $files "nats" (dict "secret" (dict "secretName" $v.nats.caSecret)) }}
{{- end }}
{{- if and (include "evenkeel.usesKubernetes" $name) $v.clusterAPI.workloadKubeconfigSecret }}
  {{- $_ := set $files "workload" (dict "secret" (dict "secretName" $v.clusterAPI.workloadKubeconfigSecret)) }}
{{- end }}
{{- if and (include "evenkeel.usesProvider" $name) $v.clusterAPI.managementKubeconfigSecret }}
  {{- $_ := set $files "management" (dict "secret" (dict "secretName" $v.clusterAPI.managementKubeconfigSecret)) }}
{{- end }}
{{- if eq $name "sandbox" }}
  {{- $_ := set $files "groups" (dict "configMap" (dict "name" (print (include "evenkeel.name" $) "-sandbox"))) }}
{{- end }}
{{- with include "evenkeel.catalogue" $this }}
  {{- $_ := set $files "catalogue" (dict "configMap" (dict "name" .)) }}
{{- end }}
{{- $annotations := deepCopy $v.podAnnotations }}
{{- if and (include "evenkeel.usesProvider" $name) (include "evenkeel.grpcAddress" $) }}
  {{- $_ := set $files "externalgrpc" (dict "configMap" (dict "name" (print (include "evenkeel.name" $) "-externalgrpc"))) }}
  {{- with $v.externalgrpc.tlsSecret }}{{ $_ := set $files "externalgrpc-tls" (dict "secret" (dict "secretName" .)) }}{{ end }}
  {{- /* The file is read once. */}}
  {{- $_ := set $annotations "checksum/externalgrpc" (toJson $v.externalgrpc | sha256sum) }}
{{- end }}
{{- if $single }}
  {{- $_ := set $annotations "cluster-autoscaler.kubernetes.io/safe-to-evict" "false" }}
{{- end }}
---
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "evenkeel.metadata" $this | nindent 2 }}
spec:
  {{- if $onBus }}
  replicas: {{ $service.replicas }}
  strategy: {type: RollingUpdate, rollingUpdate: {maxSurge: 1, maxUnavailable: 0}}
  {{- else }}
  # Nothing elects a leader among these, so two must never run at once.
  replicas: 1
  strategy: {type: Recreate}
  {{- end }}
  selector:
    matchLabels: {{- include "evenkeel.selector" $this | nindent 6 }}
  template:
    metadata:
      labels: {{- include "evenkeel.podLabels" $this | nindent 8 }}
        {{- if and (eq (include "evenkeel.cloud" $) "aks") (include "evenkeel.identity" $this) }}
        azure.workload.identity/use: "true"
        {{- end }}
      annotations: {{- toYaml $annotations | nindent 8 }}
    spec:
      {{- include "evenkeel.podSpec" $this | nindent 6 }}
      automountServiceAccountToken: {{ include "evenkeel.usesKubernetes" $name | default false }}
      containers:
        - name: evenkeel
          image: {{ include "evenkeel.image" $ }}
          imagePullPolicy: {{ $v.image.pullPolicy }}
          args: {{- include "evenkeel.args" $this | nindent 12 }}
          env:
            {{- if and $onBus $v.nats.url (not $v.nats.existingSecret) }}
            - {name: NATS_URL, value: {{ quote $v.nats.url }}}
            {{- else if $onBus }}
            {{- $user := eq $name "status" | ternary "auditor" $name }}
            - name: NATS_PASSWORD
              valueFrom: {{- include "evenkeel.password" (list $ $user) | nindent 16 }}
            - name: NATS_URL
              value: {{ include "evenkeel.natsURL" $ | replace "://" (printf "://%s:$(NATS_PASSWORD)@" $user) | quote }}
            {{- end }}
            {{- range $variable, $value := $v.extraEnv }}
            - {name: {{ quote $variable }}, value: {{ kindIs "string" $value | ternary $value (toJson $value) | quote }}}
            {{- end }}
          {{- if ne $name "sandbox" }}
          ports:
            - {name: metrics, containerPort: 8085}
          # A large log is checked before anything listens.
          startupProbe: {httpGet: {path: /healthz, port: metrics}, periodSeconds: 2, failureThreshold: 90}
          livenessProbe: {httpGet: {path: /healthz, port: metrics}, timeoutSeconds: 5}
          readinessProbe: {httpGet: {path: /readyz, port: metrics}, periodSeconds: 5, timeoutSeconds: 5}
          {{- end }}
          resources: {{- $service.resources | default dict | toYaml | nindent 12 }}
          securityContext: {{- include "evenkeel.containerSecurity" $ | nindent 12 }}
          volumeMounts:
            {{- range $folder, $_ := $files }}
            - {name: {{ $folder }}, mountPath: /etc/evenkeel/{{ $folder }}, readOnly: true}
            {{- end }}
            {{- if $single }}
            - {name: log, mountPath: /var/lib/evenkeel}
            {{- end }}
      volumes:
        {{- range $folder, $source := $files }}
        - {{ merge (dict "name" $folder) $source | toJson }}
        {{- end }}
        {{- if $single }}
        {{- include "evenkeel.logVolume" $ | nindent 8 }}
        {{- end }}
---
{{ include "evenkeel.budget" $this }}
{{- end }}
