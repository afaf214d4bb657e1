# A commitment, a reservation, and a cheaper group for the rest.
apiVersion: evenkeel.dev/v1alpha1
kind: Commitment
metadata: {name: three-years}
spec: {machineFamily: n4, cores: 8, memoryGb: 32}
---
apiVersion: evenkeel.dev/v1alpha1
kind: Reservation
metadata: {name: launch}
spec: {machineType: c4-standard-4, zone: zone-a, count: 1}
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: MachineDeployment
metadata:
  name: committed
  annotations:
    cluster.x-k8s.io/cluster-api-autoscaler-node-group-min-size: "0"
    cluster.x-k8s.io/cluster-api-autoscaler-node-group-max-size: "10"
    capacity.cluster-autoscaler.kubernetes.io/cpu: "4"
    capacity.cluster-autoscaler.kubernetes.io/memory: 16Gi
    capacity.cluster-autoscaler.kubernetes.io/labels: node.kubernetes.io/instance-type=n4-standard-4
    evenkeel.dev/hourly-price: "0.19"
spec:
  clusterName: example
  replicas: 0
  selector: {matchLabels: {group: committed}}
  template:
    metadata: {labels: {group: committed}}
    spec:
      clusterName: example
      bootstrap: {dataSecretName: join}
      infrastructureRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: ExampleMachineTemplate, name: committed}
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: MachineDeployment
metadata:
  name: reserved
  annotations:
    cluster.x-k8s.io/cluster-api-autoscaler-node-group-min-size: "0"
    cluster.x-k8s.io/cluster-api-autoscaler-node-group-max-size: "10"
    capacity.cluster-autoscaler.kubernetes.io/cpu: "4"
    capacity.cluster-autoscaler.kubernetes.io/memory: 16Gi
    capacity.cluster-autoscaler.kubernetes.io/labels: node.kubernetes.io/instance-type=c4-standard-4,topology.kubernetes.io/zone=zone-a
    evenkeel.dev/hourly-price: "0.20"
    evenkeel.dev/reservation: launch
spec:
  clusterName: example
  replicas: 0
  selector: {matchLabels: {group: reserved}}
  template:
    metadata: {labels: {group: reserved}}
    spec:
      clusterName: example
      bootstrap: {dataSecretName: join}
      infrastructureRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: ExampleMachineTemplate, name: reserved}
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: MachineDeployment
metadata:
  name: cheap
  annotations:
    cluster.x-k8s.io/cluster-api-autoscaler-node-group-min-size: "0"
    cluster.x-k8s.io/cluster-api-autoscaler-node-group-max-size: "10"
    capacity.cluster-autoscaler.kubernetes.io/cpu: "4"
    capacity.cluster-autoscaler.kubernetes.io/memory: 16Gi
    capacity.cluster-autoscaler.kubernetes.io/labels: node.kubernetes.io/instance-type=e2-standard-4
    evenkeel.dev/hourly-price: "0.13"
spec:
  clusterName: example
  replicas: 0
  selector: {matchLabels: {group: cheap}}
  template:
    metadata: {labels: {group: cheap}}
    spec:
      clusterName: example
      bootstrap: {dataSecretName: join}
      infrastructureRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: ExampleMachineTemplate, name: cheap}
