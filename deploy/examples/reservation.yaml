# Two machines are paid for already, so they come first. The third pod gets the group with the lower price.
apiVersion: evenkeel.dev/v1alpha1
kind: Reservation
metadata: {name: steady}
spec: {machineType: c4-standard-4, zone: zone-a, count: 2}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: SandboxMachineTemplate
metadata: {name: reservation, namespace: default}
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: MachineDeployment
metadata:
  name: steady-reserved
  namespace: default
  annotations:
    cluster.x-k8s.io/cluster-api-autoscaler-node-group-min-size: "0"
    cluster.x-k8s.io/cluster-api-autoscaler-node-group-max-size: "10"
    capacity.cluster-autoscaler.kubernetes.io/cpu: "4"
    capacity.cluster-autoscaler.kubernetes.io/memory: 16Gi
    capacity.cluster-autoscaler.kubernetes.io/labels: pool=steady,node.kubernetes.io/instance-type=c4-standard-4,sandbox.evenkeel.dev/simulated=true
    evenkeel.dev/hourly-price: "0.30"
    evenkeel.dev/reservation: steady
spec:
  clusterName: sandbox
  replicas: 0
  selector: {matchLabels: {group: steady-reserved}}
  template:
    metadata: {labels: {group: steady-reserved}}
    spec:
      clusterName: sandbox
      failureDomain: zone-a
      bootstrap: {dataSecretName: join}
      infrastructureRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: SandboxMachineTemplate, name: reservation}
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: MachineDeployment
metadata:
  name: steady-other
  namespace: default
  annotations:
    cluster.x-k8s.io/cluster-api-autoscaler-node-group-min-size: "0"
    cluster.x-k8s.io/cluster-api-autoscaler-node-group-max-size: "10"
    capacity.cluster-autoscaler.kubernetes.io/cpu: "4"
    capacity.cluster-autoscaler.kubernetes.io/memory: 16Gi
    capacity.cluster-autoscaler.kubernetes.io/labels: pool=steady,node.kubernetes.io/instance-type=e2-standard-4,sandbox.evenkeel.dev/simulated=true
    evenkeel.dev/hourly-price: "0.15"
spec:
  clusterName: sandbox
  replicas: 0
  selector: {matchLabels: {group: steady-other}}
  template:
    metadata: {labels: {group: steady-other}}
    spec:
      clusterName: sandbox
      failureDomain: zone-a
      bootstrap: {dataSecretName: join}
      infrastructureRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: SandboxMachineTemplate, name: reservation}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: steady, namespace: default}
spec:
  replicas: 3
  selector: {matchLabels: {app: steady}}
  template:
    metadata: {labels: {app: steady}}
    spec:
      nodeSelector: {pool: steady}
      containers:
        - {name: steady, image: registry.k8s.io/pause:3.10, resources: {requests: {cpu: "3"}}}
