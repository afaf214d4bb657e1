apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: capacityquotas.autoscaling.x-k8s.io
spec:
  group: autoscaling.x-k8s.io
  scope: Cluster
  names: {kind: CapacityQuota, plural: capacityquotas, shortNames: [cq]}
  versions:
    - name: v1beta1
      served: true
      storage: true
      subresources: {status: {}}
      additionalPrinterColumns:
        - {name: Limits, type: string, jsonPath: .spec.limits.resources}
        - {name: Used, type: string, jsonPath: .status.used.resources}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
      schema:
        openAPIV3Schema:
          description: A CapacityQuota stops scale-ups that would take the nodes which it selects past its limits.
          type: object
          required: [spec]
          properties:
            spec:
              type: object
              required: [limits]
              properties:
                selector:
                  description: A label selector for nodes. Left out, it selects all.
                  type: object
                  properties:
                    matchLabels: {type: object, additionalProperties: {type: string}}
                    matchExpressions:
                      type: array
                      items:
                        type: object
                        required: [key, operator]
                        properties: {key: {type: string}, operator: {type: string}, values: {type: array, items: {type: string}}}
                limits:
                  type: object
                  required: [resources]
                  properties:
                    resources:
                      description: The most capacity of each resource, and under "nodes" the most nodes.
                      type: object
                      maxProperties: 20
                      additionalProperties: {x-kubernetes-int-or-string: true}
            status:
              type: object
              properties:
                observedGeneration: {type: integer, format: int64}
                used:
                  type: object
                  properties: {resources: {type: object, additionalProperties: {x-kubernetes-int-or-string: true}}}
                conditions:
                  type: array
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [type]
                  items: {type: object, required: [type], properties: {type: {type: string}}, x-kubernetes-preserve-unknown-fields: true}
