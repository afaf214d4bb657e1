# Eight pods need a node each, and the cloud has only five machines. The other three machines fail, and their pods stay pending.
# Ask `evenkeel explain pod` about one of them, or raise the stock:
#   kubectl annotate machinedeployment scarce sandbox.evenkeel.dev/stock=8 --overwrite
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: SandboxMachineTemplate
metadata: {name: scarce, namespace: default}
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: MachineDeployment
metadata:
  name: scarce
  namespace: default
  annotations:
    cluster.x-k8s.io/cluster-api-autoscaler-node-group-min-size: "0"
    cluster.x-k8s.io/cluster-api-autoscaler-node-group-max-size: "10"
    capacity.cluster-autoscaler.kubernetes.io/cpu: "4"
    capacity.cluster-autoscaler.kubernetes.io/memory: 16Gi
    capacity.cluster-autoscaler.kubernetes.io/labels: pool=scarce,sandbox.evenkeel.dev/simulated=true
    evenkeel.dev/hourly-price: "0.20"
    sandbox.evenkeel.dev/stock: "5"
spec:
  clusterName: sandbox
  replicas: 0
  selector: {matchLabels: {group: scarce}}
  template:
    metadata: {labels: {group: scarce}}
    spec:
      clusterName: sandbox
      failureDomain: zone-a
      bootstrap: {dataSecretName: join}
      infrastructureRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: SandboxMachineTemplate, name: scarce}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: scarce, namespace: default}
spec:
  replicas: 8
  selector: {matchLabels: {app: scarce}}
  template:
    metadata: {labels: {app: scarce}}
    spec:
      nodeSelector: {pool: scarce}
      containers:
        - {name: scarce, image: registry.k8s.io/pause:3.10, resources: {requests: {cpu: "3"}}}
