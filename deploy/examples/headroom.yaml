# Keeps room for half as many pods again as web has. It needs the CRDs in deploy/crds/autoscaling.
apiVersion: autoscaling.x-k8s.io/v1beta1
kind: CapacityBuffer
metadata: {name: web, namespace: default}
spec:
  scalableRef: {apiGroup: apps, kind: Deployment, name: web}
  percentage: 50
