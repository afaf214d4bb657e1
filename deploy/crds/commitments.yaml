apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: commitments.evenkeel.dev
spec:
  group: evenkeel.dev
  scope: Cluster
  names: {kind: Commitment, plural: commitments, singular: commitment, categories: [evenkeel]}
  versions:
    - name: v1alpha1
      served: true
      storage: true
      additionalPrinterColumns:
        - {name: Family, type: string, jsonPath: .spec.machineFamily}
        - {name: Region, type: string, jsonPath: .spec.region}
        - {name: Cores, type: integer, jsonPath: .spec.cores}
        - {name: Memory GiB, type: integer, jsonPath: .spec.memoryGb}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
      schema:
        openAPIV3Schema:
          description: A Commitment is prepaid on-demand capacity of one machine family, which is used first.
          type: object
          required: [spec]
          properties:
            spec:
              type: object
              required: [machineFamily, cores]
              properties:
                machineFamily: {type: string, minLength: 1}
                region: {type: string, description: "Left out, the commitment holds in every region."}
                cores: {type: integer, minimum: 1, maximum: 10000000}
                memoryGb: {type: integer, minimum: 0, maximum: 10000000, description: "In GiB. Left out, only cores are committed."}
