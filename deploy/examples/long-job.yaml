# A Job whose pod keeps its node until it has finished, however empty the node gets.
# Scale web to 0, then ask `evenkeel explain node NAME`.
apiVersion: batch/v1
kind: Job
metadata: {name: report, namespace: default}
spec:
  template:
    metadata:
      annotations:
        cluster-autoscaler.kubernetes.io/safe-to-evict: on-completion
    spec:
      restartPolicy: Never
      nodeSelector: {pool: general}
      containers:
        - {name: report, image: registry.k8s.io/pause:3.10, resources: {requests: {cpu: 500m}}}
