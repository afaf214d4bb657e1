# A tainted GPU group grows from zero, for the one workload that asks for its devices.
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: SandboxMachineTemplate
metadata: {name: gpu, namespace: default}
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: MachineDeployment
metadata:
  name: gpu
  namespace: default
  annotations:
    cluster.x-k8s.io/cluster-api-autoscaler-node-group-min-size: "0"
    cluster.x-k8s.io/cluster-api-autoscaler-node-group-max-size: "10"
    capacity.cluster-autoscaler.kubernetes.io/cpu: "8"
    capacity.cluster-autoscaler.kubernetes.io/memory: 32Gi
    capacity.cluster-autoscaler.kubernetes.io/labels: pool=gpu,sandbox.evenkeel.dev/simulated=true
    evenkeel.dev/hourly-price: "2.50"
    capacity.cluster-autoscaler.kubernetes.io/gpu-type: nvidia.com/gpu
    capacity.cluster-autoscaler.kubernetes.io/gpu-count: "2"
    capacity.cluster-autoscaler.kubernetes.io/taints: nvidia.com/gpu=present:NoSchedule
spec:
  clusterName: sandbox
  replicas: 0
  selector: {matchLabels: {group: gpu}}
  template:
    metadata: {labels: {group: gpu}}
    spec:
      clusterName: sandbox
      failureDomain: zone-a
      bootstrap: {dataSecretName: join}
      infrastructureRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: SandboxMachineTemplate, name: gpu}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: train, namespace: default}
spec:
  replicas: 2
  selector: {matchLabels: {app: train}}
  template:
    metadata: {labels: {app: train}}
    spec:
      nodeSelector: {pool: gpu}
      tolerations: [{key: nvidia.com/gpu, operator: Exists}]
      containers:
        - {name: train, image: registry.k8s.io/pause:3.10, resources: {limits: {nvidia.com/gpu: 1}}}
