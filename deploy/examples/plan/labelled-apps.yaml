# Workloads for labelled.yaml.
apiVersion: apps/v1
kind: Deployment
metadata: {name: drafting}
spec:
  replicas: 1
  selector: {matchLabels: {app: drafting}}
  template:
    metadata: {labels: {app: drafting}}
    spec:
      nodeSelector: {example.com/licence: cad}
      containers: [{name: main, image: drafting, resources: {requests: {cpu: "3"}}}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: archive}
spec:
  replicas: 2
  selector: {matchLabels: {app: archive}}
  template:
    metadata: {labels: {app: archive}}
    spec:
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms:
              - matchExpressions: [{key: example.com/disk, operator: NotIn, values: [ssd]}]
      containers: [{name: main, image: archive, resources: {requests: {cpu: "3"}}}]
