# Three node groups, one in each zone, for the sandbox. The other examples build on them.
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: SandboxMachineTemplate
metadata: {name: general, namespace: default}
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: MachineDeployment
metadata:
  name: general-a
  namespace: default
  annotations:
    cluster.x-k8s.io/cluster-api-autoscaler-node-group-min-size: "0"
    cluster.x-k8s.io/cluster-api-autoscaler-node-group-max-size: "10"
    capacity.cluster-autoscaler.kubernetes.io/cpu: "4"
    capacity.cluster-autoscaler.kubernetes.io/memory: 16Gi
    capacity.cluster-autoscaler.kubernetes.io/labels: pool=general,sandbox.evenkeel.dev/simulated=true
    evenkeel.dev/hourly-price: "0.20"
spec:
  clusterName: sandbox
  replicas: 0
  selector: {matchLabels: {group: general-a}}
  template:
    metadata: {labels: {group: general-a}}
    spec:
      clusterName: sandbox
      failureDomain: zone-a
      bootstrap: {dataSecretName: join}
      infrastructureRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: SandboxMachineTemplate, name: general}
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: MachineDeployment
metadata:
  name: general-b
  namespace: default
  annotations:
    cluster.x-k8s.io/cluster-api-autoscaler-node-group-min-size: "0"
    cluster.x-k8s.io/cluster-api-autoscaler-node-group-max-size: "10"
    capacity.cluster-autoscaler.kubernetes.io/cpu: "4"
    capacity.cluster-autoscaler.kubernetes.io/memory: 16Gi
    capacity.cluster-autoscaler.kubernetes.io/labels: pool=general,sandbox.evenkeel.dev/simulated=true
    evenkeel.dev/hourly-price: "0.20"
spec:
  clusterName: sandbox
  replicas: 0
  selector: {matchLabels: {group: general-b}}
  template:
    metadata: {labels: {group: general-b}}
    spec:
      clusterName: sandbox
      failureDomain: zone-b
      bootstrap: {dataSecretName: join}
      infrastructureRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: SandboxMachineTemplate, name: general}
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: MachineDeployment
metadata:
  name: general-c
  namespace: default
  annotations:
    cluster.x-k8s.io/cluster-api-autoscaler-node-group-min-size: "0"
    cluster.x-k8s.io/cluster-api-autoscaler-node-group-max-size: "10"
    capacity.cluster-autoscaler.kubernetes.io/cpu: "4"
    capacity.cluster-autoscaler.kubernetes.io/memory: 16Gi
    capacity.cluster-autoscaler.kubernetes.io/labels: pool=general,sandbox.evenkeel.dev/simulated=true
    evenkeel.dev/hourly-price: "0.20"
spec:
  clusterName: sandbox
  replicas: 0
  selector: {matchLabels: {group: general-c}}
  template:
    metadata: {labels: {group: general-c}}
    spec:
      clusterName: sandbox
      failureDomain: zone-c
      bootstrap: {dataSecretName: join}
      infrastructureRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: SandboxMachineTemplate, name: general}
