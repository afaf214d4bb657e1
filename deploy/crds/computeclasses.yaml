apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: computeclasses.evenkeel.dev
spec:
  group: evenkeel.dev
  scope: Cluster
  names: {kind: ComputeClass, plural: computeclasses, singular: computeclass, categories: [evenkeel]}
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources: {status: {}}
      additionalPrinterColumns:
        - {name: Unsatisfiable, type: string, jsonPath: .spec.whenUnsatisfiable}
        - {name: Health, type: string, jsonPath: '.status.conditions[?(@.type=="Health")].status'}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
      schema:
        openAPIV3Schema:
          description: >-
            A ComputeClass ranks the capacity that its pods may use. Its fields have GKE's names.
            GKE's other fields are kept, so that evenkeel can report that it does not act on them.
          type: object
          required: [spec]
          properties:
            spec:
              type: object
              x-kubernetes-preserve-unknown-fields: true
              properties:
                description: {type: string}
                priorities:
                  description: Rules, the best first. A group belongs to the first whose fields it all meets.
                  type: array
                  maxItems: 1000
                  x-kubernetes-validations:
                    - rule: self.all(r, has(r.priorityScore)) || self.all(r, !has(r.priorityScore))
                      message: every rule or none must have a priorityScore
                  items:
                    type: object
                    minProperties: 1
                    x-kubernetes-preserve-unknown-fields: true
                    x-kubernetes-validations:
                      - rule: '!has(self.machineType) || !(has(self.machineFamily) || has(self.minCores) || has(self.minMemoryGb))'
                        message: machineType excludes machineFamily, minCores and minMemoryGb
                      - rule: >-
                          !has(self.nodepools) || !(has(self.machineFamily) || has(self.machineType) || has(self.spot) ||
                          has(self.minCores) || has(self.minMemoryGb) || has(self.gpu) || has(self.location) || has(self.reservations))
                        message: nodepools excludes the fields that describe machines
                    properties:
                      priorityScore:
                        description: Ranks rules in place of their order, the highest first. Equal scores share a tier.
                        type: integer
                        minimum: 1
                        maximum: 1000
                      nodepools:
                        description: Names of node groups, which rank equally.
                        type: array
                        minItems: 1
                        items: {type: string}
                      machineFamily: {type: string, minLength: 1}
                      machineType: {type: string, minLength: 1}
                      spot:
                        description: Left out, it matches both spot and on-demand groups.
                        type: boolean
                      minCores: {type: integer, minimum: 0, maximum: 10000000}
                      minMemoryGb: {type: integer, minimum: 0, maximum: 10000000}
                      gpu:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                        properties:
                          type: {type: string}
                          count: {type: integer, minimum: 0, maximum: 10000000}
                      location: &location
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                        properties:
                          zones: {type: array, minItems: 1, items: {type: string}}
                          locationPolicy:
                            description: BALANCED levels zones; ANY prefers zones that last delivered machines.
                            type: string
                            enum: [BALANCED, ANY]
                      reservations:
                        type: object
                        required: [affinity]
                        x-kubernetes-preserve-unknown-fields: true
                        x-kubernetes-validations:
                          - rule: (self.affinity == 'Specific') == (has(self.specific) && size(self.specific) > 0)
                            message: specific goes with the affinity Specific, and only with it
                        properties:
                          affinity: {type: string, enum: [Specific, AnyBestEffort, AnyThenFail, None]}
                          specific:
                            type: array
                            items:
                              type: object
                              required: [name]
                              x-kubernetes-preserve-unknown-fields: true
                              properties:
                                name: {type: string, minLength: 1, description: The name of a Reservation.}
                priorityDefaults:
                  description: Holds for each rule that has no block of the same name and lists no nodepools.
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                  properties:
                    location: *location
                whenUnsatisfiable:
                  description: With ScaleUpAnyway, the class's groups that match no rule are a last tier.
                  type: string
                  enum: [DoNotScaleUp, ScaleUpAnyway]
                  default: DoNotScaleUp
                activeMigration:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                  properties:
                    optimizeRulePriority:
                      description: Move pods back to a better tier once it has stock. Left out, it follows --return-to-better-tier.
                      type: boolean
                    ensureAllDaemonSetPodsRunning: {type: boolean, description: Not acted on.}
                nodePoolAutoCreation:
                  description: Create groups from the catalogue for the pods of this class.
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                  properties:
                    enabled: {type: boolean}
                autoscalingPolicy:
                  description: Overrides the cluster's scale-down settings for the class's groups. Thresholds are in percent.
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                  properties:
                    consolidationDelayMinutes: {type: integer, minimum: 1, maximum: 1440}
                    consolidationThreshold: {type: integer, minimum: 0, maximum: 100}
                    gpuConsolidationThreshold: {type: integer, minimum: 0, maximum: 100}
            status:
              type: object
              properties:
                conditions:
                  type: array
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [type]
                  items:
                    type: object
                    required: [type, status]
                    properties:
                      type: {type: string}
                      status: {type: string, enum: ["True", "False", Unknown]}
                      reason: {type: string}
                      message: {type: string}
                      observedGeneration: {type: integer, format: int64}
                      lastTransitionTime: {type: string, format: date-time}
