apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: capacitybuffers.autoscaling.x-k8s.io
spec:
  group: autoscaling.x-k8s.io
  scope: Namespaced
  names: {kind: CapacityBuffer, plural: capacitybuffers, shortNames: [cb]}
  versions:
    - name: v1beta1
      served: true
      storage: true
      subresources: {status: {}}
      additionalPrinterColumns:
        - {name: Chunks, type: integer, jsonPath: .status.replicas}
        - {name: Available, type: string, jsonPath: '.status.conditions[?(@.type=="CapacityAvailable")].status'}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
      schema:
        openAPIV3Schema:
          description: A CapacityBuffer keeps room free on nodes, in chunks of one pod each.
          type: object
          required: [spec]
          properties:
            spec:
              type: object
              x-kubernetes-validations:
                - rule: has(self.podTemplateRef) != has(self.scalableRef)
                  message: give exactly one of podTemplateRef and scalableRef
              properties:
                provisioningStrategy: {type: string, default: buffer.x-k8s.io/active-capacity, description: evenkeel fills only the default.}
                podTemplateRef:
                  description: A PodTemplate in this namespace, whose pod is one chunk.
                  type: object
                  required: [name]
                  properties: {name: {type: string, minLength: 1}}
                scalableRef:
                  description: A workload in this namespace, whose newest pod is one chunk.
                  type: object
                  required: [kind, name]
                  properties: {apiGroup: {type: string}, kind: {type: string, minLength: 1}, name: {type: string, minLength: 1}}
                replicas: {type: integer, format: int32, minimum: 0, description: How many chunks.}
                percentage: {type: integer, format: int32, minimum: 0, description: "Chunks for 100 replicas of the workload, rounded up."}
                limits:
                  description: The most that all chunks together may request.
                  type: object
                  additionalProperties: {x-kubernetes-int-or-string: true}
            status:
              type: object
              properties:
                provisioningStrategy: {type: string}
                replicas: {type: integer, format: int32}
                podTemplateRef: {type: object, properties: {name: {type: string}}}
                podTemplateGeneration: {type: integer, format: int64}
                conditions:
                  type: array
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [type]
                  items: {type: object, required: [type], properties: {type: {type: string}}, x-kubernetes-preserve-unknown-fields: true}
