# A class that prefers spot, and the groups for it.
apiVersion: evenkeel.dev/v1alpha1
kind: ComputeClass
metadata: {name: batch}
spec:
  priorities:
    - {machineFamily: n4, spot: true, location: {locationPolicy: ANY}}
    - {machineFamily: n4, spot: false}
  activeMigration: {optimizeRulePriority: true}
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: MachineDeployment
metadata:
  name: spot
  annotations:
    cluster.x-k8s.io/cluster-api-autoscaler-node-group-min-size: "0"
    cluster.x-k8s.io/cluster-api-autoscaler-node-group-max-size: "3"
    capacity.cluster-autoscaler.kubernetes.io/cpu: "4"
    capacity.cluster-autoscaler.kubernetes.io/memory: 16Gi
    capacity.cluster-autoscaler.kubernetes.io/labels: cloud.google.com/compute-class=batch,node.kubernetes.io/instance-type=n4-standard-4,cloud.google.com/gke-spot=true
spec:
  clusterName: example
  replicas: 0
  selector: {matchLabels: {group: spot}}
  template:
    metadata: {labels: {group: spot}}
    spec:
      clusterName: example
      bootstrap: {dataSecretName: join}
      infrastructureRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: ExampleMachineTemplate, name: spot}
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: MachineDeployment
metadata:
  name: on-demand
  annotations:
    cluster.x-k8s.io/cluster-api-autoscaler-node-group-min-size: "0"
    cluster.x-k8s.io/cluster-api-autoscaler-node-group-max-size: "10"
    capacity.cluster-autoscaler.kubernetes.io/cpu: "4"
    capacity.cluster-autoscaler.kubernetes.io/memory: 16Gi
    capacity.cluster-autoscaler.kubernetes.io/labels: cloud.google.com/compute-class=batch,node.kubernetes.io/instance-type=n4-standard-4
spec:
  clusterName: example
  replicas: 0
  selector: {matchLabels: {group: on-demand}}
  template:
    metadata: {labels: {group: on-demand}}
    spec:
      clusterName: example
      bootstrap: {dataSecretName: join}
      infrastructureRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: ExampleMachineTemplate, name: on-demand}
