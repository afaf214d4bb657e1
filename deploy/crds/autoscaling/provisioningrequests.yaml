apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: provisioningrequests.autoscaling.x-k8s.io
spec:
  group: autoscaling.x-k8s.io
  scope: Namespaced
  names: {kind: ProvisioningRequest, plural: provisioningrequests, shortNames: [provreq]}
  versions:
    - name: v1
      served: true
      storage: true
      subresources: {status: {}}
      additionalPrinterColumns:
        - {name: Class, type: string, jsonPath: .spec.provisioningClassName}
        - {name: Provisioned, type: string, jsonPath: '.status.conditions[?(@.type=="Provisioned")].status'}
        - {name: Failed, type: string, jsonPath: '.status.conditions[?(@.type=="Failed")].status'}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
      schema:
        openAPIV3Schema:
          description: A ProvisioningRequest asks for room for a set of pods, all of them or none.
          type: object
          required: [spec]
          properties:
            spec:
              type: object
              required: [provisioningClassName, podSets]
              x-kubernetes-validations:
                - {rule: self == oldSelf, message: a request cannot be changed}
              properties:
                provisioningClassName: {type: string, maxLength: 253, description: "Which controller answers it, and how."}
                podSets:
                  type: array
                  minItems: 1
                  maxItems: 32
                  items:
                    type: object
                    required: [podTemplateRef, count]
                    properties:
                      podTemplateRef: {type: object, required: [name], properties: {name: {type: string, maxLength: 253}}}
                      count: {type: integer, format: int32, minimum: 1}
                parameters: {type: object, maxProperties: 100, additionalProperties: {type: string, maxLength: 255}}
            status:
              type: object
              properties:
                provisioningClassDetails: {type: object, additionalProperties: {type: string}}
                conditions:
                  type: array
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [type]
                  items: {type: object, required: [type], properties: {type: {type: string}}, x-kubernetes-preserve-unknown-fields: true}
