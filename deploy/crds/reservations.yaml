apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: reservations.evenkeel.dev
spec:
  group: evenkeel.dev
  scope: Cluster
  names: {kind: Reservation, plural: reservations, singular: reservation, categories: [evenkeel]}
  versions:
    - name: v1alpha1
      served: true
      storage: true
      additionalPrinterColumns:
        - {name: Type, type: string, jsonPath: .spec.machineType}
        - {name: Zone, type: string, jsonPath: .spec.zone}
        - {name: Count, type: integer, jsonPath: .spec.count}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
      schema:
        openAPIV3Schema:
          description: A Reservation is a number of machines that the cloud holds ready for the groups and rules that target it.
          type: object
          required: [spec]
          properties:
            spec:
              type: object
              required: [machineType, count]
              properties:
                machineType: {type: string, minLength: 1}
                zone: {type: string, description: "Left out, the reservation holds in every zone."}
                count: {type: integer, minimum: 1, maximum: 10000000}
