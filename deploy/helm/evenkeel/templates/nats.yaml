{{- define "evenkeel.natsConfig" -}}
server_name: $SERVER_NAME
listen: "0.0.0.0:4222"
http: "0.0.0.0:8222"
jetstream { store_dir: "/var/lib/nats", sync_interval: always }
{{- if eq (int .Values.nats.replicas) 3 }}
cluster {
  name: evenkeel
  listen: "0.0.0.0:6222"
  no_advertise: true
  authorization { user: route, password: $EVENKEEL_ROUTE_PASSWORD }
  routes: $ROUTES
}
{{- end }}
include accounts.conf
{{- end }}

{{- if include "evenkeel.bundledNATS" . }}
{{- $this := list . "nats" }}
{{- $name := print (include "evenkeel.name" .) "-nats" }}
{{- $three := eq (int .Values.nats.replicas) 3 }}
{{- $config := dict "nats.conf" (include "evenkeel.natsConfig" .) "accounts.conf" (.Files.Get "files/accounts.conf") }}
{{- $annotations := merge (dict "checksum/config" (toJson $config | sha256sum)) .Values.podAnnotations }}
{{- $users := list "watcher" "grouper" "planner" "actuator" "proportional" "subsets" "auditor" }}
{{- if $three }}
  {{- $users = append $users "route" }}
{{- else }}
  {{- /* Draining the only bus would cut off the actuator in the middle of that drain. */}}
  {{- $_ := set $annotations "cluster-autoscaler.kubernetes.io/safe-to-evict" "false" }}
{{- end }}
---
apiVersion: v1
kind: ServiceAccount
metadata: {{- include "evenkeel.metadata" $this | nindent 2 }}
automountServiceAccountToken: false
---
apiVersion: v1
kind: ConfigMap
metadata: {{- include "evenkeel.metadata" $this | nindent 2 }}
data: {{- toYaml $config | nindent 2 }}
---
apiVersion: v1
kind: Service
metadata: {{- include "evenkeel.metadata" $this | nindent 2 }}
spec:
  selector: {{- include "evenkeel.selector" $this | nindent 4 }}
  ports:
    - {name: nats, port: 4222, targetPort: nats, appProtocol: tcp}
{{- if $three }}
---
apiVersion: v1
kind: Service
metadata: {{- include "evenkeel.metadata" (list . "nats-peers") | nindent 2 }}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {{- include "evenkeel.selector" $this | nindent 4 }}
  ports:
    - {name: routes, port: 6222, targetPort: routes, appProtocol: tcp}
{{- end }}
---
{{ include "evenkeel.budget" $this }}
---
apiVersion: apps/v1
kind: {{ $three | ternary "StatefulSet" "Deployment" }}
metadata: {{- include "evenkeel.metadata" $this | nindent 2 }}
spec:
  replicas: {{ .Values.nats.replicas }}
  {{- if $three }}
  serviceName: {{ $name }}-peers
  podManagementPolicy: Parallel
  volumeClaimTemplates:
    - metadata: {name: log}
      spec: {{- include "evenkeel.claimSpec" . | nindent 8 }}
  {{- else }}
  # Unlike a StatefulSet, a Deployment replaces a pod whose node has died.
  strategy: {type: Recreate}
  {{- end }}
  selector:
    matchLabels: {{- include "evenkeel.selector" $this | nindent 6 }}
  template:
    metadata:
      labels: {{- include "evenkeel.podLabels" $this | nindent 8 }}
      annotations: {{- toYaml $annotations | nindent 8 }}
    spec:
      {{- include "evenkeel.podSpec" $this | nindent 6 }}
      automountServiceAccountToken: false
      {{- if not $three }}
      # Three servers restore each other. One would ignore or cut short a log that is damaged.
      initContainers:
        - name: repair
          image: {{ include "evenkeel.image" . }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args: [repair, /var/lib/nats]
          resources: {{- toYaml .Values.nats.resources | nindent 12 }}
          securityContext: {{- include "evenkeel.containerSecurity" . | nindent 12 }}
          volumeMounts:
            - {name: log, mountPath: /var/lib/nats}
      {{- end }}
      containers:
        - name: nats
          image: {{ quote .Values.nats.image }}
          command: [nats-server, --config, /etc/nats/nats.conf]
          # NATS parses a variable as configuration, so the quotes keep 1e9abc a string.
          env:
            - name: POD_NAME
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
            - {name: SERVER_NAME, value: '"{{ $three | ternary "$(POD_NAME)" $name }}"'}
            {{- range $users }}
            - name: {{ upper . }}
              valueFrom: {{- include "evenkeel.password" (list $ .) | nindent 16 }}
            - {name: EVENKEEL_{{ upper . }}_PASSWORD, value: '"$({{ upper . }})"'}
            {{- end }}
            {{- if $three }}
            {{- $routes := list }}
            {{- range until 3 }}
              {{- $routes = printf "nats://route:$(ROUTE)@%s-%d.%s-peers.%s.svc:6222" $name . $name $.Release.Namespace | append $routes }}
            {{- end }}
            - {name: ROUTES, value: {{ toJson $routes | quote }}}
            {{- end }}
          ports:
            - {name: nats, containerPort: 4222}
            - {name: monitor, containerPort: 8222}
            {{- if $three }}
            - {name: routes, containerPort: 6222}
            {{- end }}
          startupProbe: {httpGet: {path: /healthz, port: monitor}, periodSeconds: 2, timeoutSeconds: 5, failureThreshold: 300}
          {{- /* After a full disk, a single server writes again only once it has restarted. */}}
          livenessProbe: {httpGet: {path: "/healthz{{ if $three }}?js-enabled-only=true{{ end }}", port: monitor}, timeoutSeconds: 5}
          readinessProbe: {httpGet: {path: "/healthz?js-server-only=true", port: monitor}, periodSeconds: 5, timeoutSeconds: 5}
          resources: {{- toYaml .Values.nats.resources | nindent 12 }}
          securityContext: {{- include "evenkeel.containerSecurity" . | nindent 12 }}
          volumeMounts:
            - {name: config, mountPath: /etc/nats, readOnly: true}
            - {name: log, mountPath: /var/lib/nats}
      volumes:
        - {name: config, configMap: {name: {{ $name }}}}
        {{- if not $three }}
        {{- include "evenkeel.logVolume" . | nindent 8 }}
        {{- end }}
{{- end }}
