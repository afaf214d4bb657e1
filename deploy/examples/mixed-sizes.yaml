# Six pods of three cores are cheapest on one large node and one small one. If the pods
# arrive one by one they get small nodes, which --replace-nodes then swaps for a large one.
# After `kubectl scale deployment batch --replicas=1`, a small node is all that stays.
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: SandboxMachineTemplate
metadata: {name: mixed-sizes, namespace: default}
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: MachineDeployment
metadata:
  name: batch-small
  namespace: default
  annotations:
    cluster.x-k8s.io/cluster-api-autoscaler-node-group-min-size: "0"
    cluster.x-k8s.io/cluster-api-autoscaler-node-group-max-size: "10"
    capacity.cluster-autoscaler.kubernetes.io/cpu: "4"
    capacity.cluster-autoscaler.kubernetes.io/memory: 16Gi
    capacity.cluster-autoscaler.kubernetes.io/labels: pool=batch,sandbox.evenkeel.dev/simulated=true
    evenkeel.dev/hourly-price: "0.20"
spec:
  clusterName: sandbox
  replicas: 0
  selector: {matchLabels: {group: batch-small}}
  template:
    metadata: {labels: {group: batch-small}}
    spec:
      clusterName: sandbox
      failureDomain: zone-a
      bootstrap: {dataSecretName: join}
      infrastructureRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: SandboxMachineTemplate, name: mixed-sizes}
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: MachineDeployment
metadata:
  name: batch-large
  namespace: default
  annotations:
    cluster.x-k8s.io/cluster-api-autoscaler-node-group-min-size: "0"
    cluster.x-k8s.io/cluster-api-autoscaler-node-group-max-size: "10"
    capacity.cluster-autoscaler.kubernetes.io/cpu: "16"
    capacity.cluster-autoscaler.kubernetes.io/memory: 64Gi
    capacity.cluster-autoscaler.kubernetes.io/labels: pool=batch,sandbox.evenkeel.dev/simulated=true
    evenkeel.dev/hourly-price: "0.70"
spec:
  clusterName: sandbox
  replicas: 0
  selector: {matchLabels: {group: batch-large}}
  template:
    metadata: {labels: {group: batch-large}}
    spec:
      clusterName: sandbox
      failureDomain: zone-a
      bootstrap: {dataSecretName: join}
      infrastructureRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: SandboxMachineTemplate, name: mixed-sizes}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: batch, namespace: default}
spec:
  replicas: 6
  selector: {matchLabels: {app: batch}}
  template:
    metadata: {labels: {app: batch}}
    spec:
      nodeSelector: {pool: batch}
      containers:
        - {name: batch, image: registry.k8s.io/pause:3.10, resources: {requests: {cpu: "3"}}}
