# One replica of dns for every two nodes. Scale web, and dns follows the nodes.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: dns
  namespace: default
  annotations:
    evenkeel.dev/proportional: '{"linear": {"nodesPerReplica": 2}}'
spec:
  selector: {matchLabels: {app: dns}}
  template:
    metadata: {labels: {app: dns}}
    spec:
      nodeSelector: {pool: general}
      containers:
        - {name: dns, image: registry.k8s.io/pause:3.10, resources: {requests: {cpu: 100m}}}
