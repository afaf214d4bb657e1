{{- $hasActuator := include "evenkeel.components" . | splitList " " | has "actuator" }}
{{- if and $hasActuator (include "evenkeel.surges" .) (not .Values.clusterAPI.workloadKubeconfigSecret) }}
{{- $account := print (include "evenkeel.name" .) "-actuator" }}
{{- $name := print $account "." .Release.Namespace }}
{{- $metadata := dict "name" $name "labels" (include "evenkeel.selector" (list . "actuator") | fromYaml) }}
# The right to patch pods would let the actuator change any pod's image. This narrows it to what starting a successor needs.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {{- toYaml $metadata | nindent 2 }}
spec:
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [UPDATE]}
  matchConditions:
    - name: actuator
      expression: request.userInfo.username == 'system:serviceaccount:{{ .Release.Namespace }}:{{ $account }}'
  variables:
    - {name: before, expression: "oldObject.metadata.?annotations.orValue({})"}
    - {name: after, expression: "object.metadata.?annotations.orValue({})"}
    - {name: owners, expression: "oldObject.metadata.?ownerReferences.orValue([]).filter(o, o.kind != 'Deployment').map(o, o.uid)"}
  validations:
    - message: evenkeel may only move a pod between its ReplicaSet and its Deployment
      reason: Forbidden
      expression: >-
        object.spec == oldObject.spec &&
        object.metadata.?labels.orValue({}) == oldObject.metadata.?labels.orValue({}) &&
        object.metadata.?finalizers.orValue([]) == oldObject.metadata.?finalizers.orValue([]) &&
        variables.before.all(k, k == 'evenkeel.dev/superseded' || k in variables.after) &&
        variables.after.all(k, k == 'evenkeel.dev/superseded' || k in variables.before && variables.before[k] == variables.after[k]) &&
        oldObject.metadata.?ownerReferences.orValue([]).exists(o, o.kind == 'ReplicaSet') &&
        object.metadata.?ownerReferences.orValue([]).filter(o, o.kind != 'Deployment').map(o, o.uid) == variables.owners
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {{- toYaml $metadata | nindent 2 }}
spec: {policyName: {{ quote $name }}, validationActions: [Deny]}
{{- end }}
