{{- $m := .Values.monitoring }}
{{- $job := print (include "evenkeel.name" .) "-metrics" }}
---
apiVersion: v1
kind: Service
metadata: {{- include "evenkeel.metadata" (list . "metrics") | nindent 2 }}
spec:
  clusterIP: None
  # A service that is not ready is the one whose metrics are wanted.
  publishNotReadyAddresses: true
  selector: {{- include "evenkeel.selector" (list . "") | nindent 4 }}
  ports:
    - {name: metrics, port: 8085, targetPort: metrics}
{{- if $m.serviceMonitor }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata: {{- include "evenkeel.metadata" (list . "metrics") | fromYaml | merge (dict "labels" (deepCopy $m.labels)) | toYaml | nindent 2 }}
spec:
  selector:
    matchLabels: {{- include "evenkeel.selector" (list . "metrics") | nindent 6 }}
  endpoints:
    # evenkeel's own label "service" must not become exported_service.
    - {port: metrics, honorLabels: true}
{{- end }}
{{- if and $m.alerts (ne .Values.mode "proportional") }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata: {{- include "evenkeel.metadata" (list . "alerts") | fromYaml | merge (dict "labels" (deepCopy $m.labels)) | toYaml | nindent 2 }}
spec: {{- .Files.Get "files/alerts.yaml" | replace `job=~".*evenkeel.*"` (printf "job=%q,namespace=%q" $job .Release.Namespace) | nindent 2 }}
{{- end }}
{{- if $m.dashboard }}
---
apiVersion: v1
kind: ConfigMap
metadata: {{- include "evenkeel.metadata" (list . "dashboard") | fromYaml | merge (dict "labels" (merge (dict "grafana_dashboard" "1") $m.labels)) | toYaml | nindent 2 }}
data:
  evenkeel.json: {{ .Files.Get "files/dashboard.json" | toJson }}
{{- end }}
