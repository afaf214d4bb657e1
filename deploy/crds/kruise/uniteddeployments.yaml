# Generated from ../uniteddeployments.yaml by `make generate`.
# Do not apply this where OpenKruise itself is installed: it would replace its CRD.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: uniteddeployments.apps.kruise.io
  labels:
    evenkeel.dev/controller: subsets
spec:
  group: apps.kruise.io
  scope: Namespaced
  names:
    kind: UnitedDeployment
    listKind: UnitedDeploymentList
    plural: uniteddeployments
    singular: uniteddeployment
    shortNames: [ud]
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources:
        status: {}
        scale:
          specReplicasPath: .spec.replicas
          statusReplicasPath: .status.replicas
          labelSelectorPath: .status.labelSelector
      additionalPrinterColumns:
        - {name: Desired, type: integer, jsonPath: .spec.replicas}
        - {name: Current, type: integer, jsonPath: .status.replicas}
        - {name: Updated, type: integer, jsonPath: .status.updatedReplicas}
        - {name: Ready, type: integer, jsonPath: .status.readyReplicas}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
        - {name: Subsets, type: string, priority: 1, jsonPath: .status.subsetReplicas}
        - {name: Valid, type: string, priority: 1, jsonPath: '.status.conditions[?(@.type=="SpecValid")].status'}
      schema:
        openAPIV3Schema:
          description: One application, run as a workload for each zone or kind of capacity.
          type: object
          required: [spec]
          properties:
            apiVersion: {type: string}
            kind: {type: string}
            metadata: {type: object}
            spec:
              type: object
              required: [selector, template]
              properties:
                replicas:
                  description: The total over all subsets.
                  type: integer
                  format: int32
                  minimum: 0
                  default: 1
                revisionHistoryLimit:
                  description: How many revisions to keep beside the current and the updated one.
                  type: integer
                  format: int32
                  minimum: 0
                  default: 10
                selector:
                  description: Matches the workloads and their pods.
                  type: object
                  x-kubernetes-map-type: atomic
                  x-kubernetes-validations:
                    - {rule: self == oldSelf, message: the selector cannot be changed}
                  properties:
                    matchLabels:
                      type: object
                      additionalProperties: {type: string}
                    matchExpressions: &requirements
                      type: array
                      items:
                        type: object
                        required: [key, operator]
                        properties:
                          key: {type: string}
                          operator: {type: string}
                          values:
                            type: array
                            items: {type: string}
                template:
                  description: The workload that each subset runs. Give exactly one.
                  type: object
                  minProperties: 1
                  maxProperties: 1
                  properties:
                    deploymentTemplate: &template
                      type: object
                      required: [spec]
                      properties:
                        metadata:
                          description: The workload's labels and annotations.
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        spec:
                          description: The workload's spec, without replicas and partition.
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                    statefulSetTemplate: *template
                    advancedStatefulSetTemplate: *template
                    cloneSetTemplate: *template
                topology:
                  type: object
                  properties:
                    subsets:
                      description: Where to run, most preferred first.
                      type: array
                      maxItems: 100
                      x-kubernetes-list-type: map
                      x-kubernetes-list-map-keys: [name]
                      items:
                        type: object
                        required: [name]
                        properties:
                          name:
                            type: string
                            maxLength: 63
                            pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                          nodeSelectorTerm:
                            description: Added to every term of the pods' required node affinity.
                            type: object
                            default: {}
                            x-kubernetes-map-type: atomic
                            x-kubernetes-validations: &unchanged
                              - {rule: self == oldSelf, message: it cannot be changed; add a subset of another name}
                            properties:
                              matchExpressions: *requirements
                              matchFields: *requirements
                          tolerations:
                            description: Added to the pods' tolerations.
                            type: array
                            maxItems: 100
                            default: []
                            x-kubernetes-validations: *unchanged
                            items:
                              type: object
                              properties:
                                key: {type: string}
                                operator: {type: string}
                                value: {type: string}
                                effect: {type: string}
                                tolerationSeconds: {type: integer, format: int64}
                          replicas: &count
                            description: A number, or a whole percentage of spec.replicas.
                            x-kubernetes-int-or-string: true
                            nullable: true
                            minimum: 0
                            maximum: 2147483647
                            pattern: ^0*(100|[0-9]{1,2})%$
                          minReplicas: *count
                          maxReplicas: *count
                          patch:
                            description: A strategic merge patch of the pod template, applied last.
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                    scheduleStrategy:
                      type: object
                      properties:
                        type:
                          description: Adaptive moves the pods that get no node to other subsets. The default is Fixed.
                          type: string
                          enum: [Fixed, Adaptive, ""]
                        adaptive:
                          type: object
                          properties:
                            rescheduleCriticalSeconds:
                              description: How long a pod of which the planner says nothing may be unschedulable. The default is 30.
                              type: integer
                              format: int32
                              minimum: 0
                            unschedulableDuration:
                              description: Seconds for which a subset that overflowed does not grow. The default is 300.
                              type: integer
                              format: int32
                              minimum: 1
                            reserveUnschedulablePods:
                              description: Keep such pods pending, and run stand-ins in other subsets until they are ready.
                              type: boolean
                updateStrategy:
                  type: object
                  properties:
                    type: {type: string, enum: [Manual, ""]}
                    manualUpdate:
                      type: object
                      properties:
                        partitions:
                          description: By subset, the number of pods to hold on their old revision.
                          nullable: true
                          type: object
                          additionalProperties: {type: integer, format: int32, minimum: 0}
            status:
              type: object
              properties:
                observedGeneration: {type: integer, format: int64}
                labelSelector: {type: string}
                replicas: {type: integer}
                readyReplicas: {type: integer}
                updatedReplicas: {type: integer}
                updatedReadyReplicas: {type: integer}
                reservedPods: {type: integer}
                currentRevision: {type: string}
                updateStatus:
                  type: object
                  properties:
                    updatedRevision: {type: string}
                    currentPartitions: &bySubset
                      type: object
                      additionalProperties: {type: integer}
                subsetReplicas: *bySubset
                conditions: &conditions
                  type: array
                  items:
                    type: object
                    properties:
                      type: {type: string}
                      status: {type: string}
                      reason: {type: string}
                      message: {type: string}
                      lastTransitionTime: {type: string, format: date-time}
                subsetStatuses:
                  type: array
                  items:
                    type: object
                    properties:
                      name: {type: string}
                      replicas: {type: integer}
                      readyReplicas: {type: integer}
                      partition: {type: integer}
                      reservedPods: {type: integer}
                      conditions: *conditions
