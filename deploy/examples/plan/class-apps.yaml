# A workload for class.yaml.
apiVersion: apps/v1
kind: Deployment
metadata: {name: render}
spec:
  replicas: 4
  selector: {matchLabels: {app: render}}
  template:
    metadata: {labels: {app: render}}
    spec:
      nodeSelector: {cloud.google.com/compute-class: batch}
      containers: [{name: main, image: render, resources: {requests: {cpu: "3"}}}]
