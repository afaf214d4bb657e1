{{- if and (hasPrefix "system-" .Values.priorityClassName) (ne .Release.Namespace "kube-system") }}
# Outside kube-system, GKE admits a system priority class only under a quota that names it.
apiVersion: v1
kind: ResourceQuota
metadata: {{- include "evenkeel.metadata" (list . "critical-pods") | nindent 2 }}
spec:
  # It is there to admit pods, so it must not limit those of others in the namespace.
  hard: {pods: 1G}
  scopeSelector:
    matchExpressions:
      - {scopeName: PriorityClass, operator: In, values: [{{ quote .Values.priorityClassName }}]}
{{- end }}
