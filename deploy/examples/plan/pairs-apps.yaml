# Workloads for pairs.yaml.
apiVersion: apps/v1
kind: Deployment
metadata: {name: train}
spec:
  replicas: 4
  selector: {matchLabels: {app: train}}
  template:
    metadata: {labels: {app: train}}
    spec:
      containers: [{name: main, image: train, resources: {limits: {nvidia.com/gpu: 1}}}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: store}
spec:
  replicas: 2
  selector: {matchLabels: {app: store}}
  template:
    metadata: {labels: {app: store}}
    spec:
      nodeSelector: {example.com/pool: db}
      containers: [{name: main, image: store, resources: {requests: {cpu: "3"}}}]
