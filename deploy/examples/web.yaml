# Six pods that need a node each. The three general groups end level, at two nodes each.
# After `kubectl scale deployment web --replicas=3`, one node goes from each zone.
apiVersion: apps/v1
kind: Deployment
metadata: {name: web, namespace: default}
spec:
  replicas: 6
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      nodeSelector: {pool: general}
      containers:
        - {name: web, image: registry.k8s.io/pause:3.10, resources: {requests: {cpu: "3", memory: 4Gi}}}
