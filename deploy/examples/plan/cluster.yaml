# Three empty node groups, one a zone, and three pods that need a node each.
apiVersion: cluster.x-k8s.io/v1beta2
kind: MachineDeployment
metadata:
  name: web-a
  namespace: default
  annotations:
    cluster.x-k8s.io/cluster-api-autoscaler-node-group-min-size: "0"
    cluster.x-k8s.io/cluster-api-autoscaler-node-group-max-size: "10"
    capacity.cluster-autoscaler.kubernetes.io/cpu: "4"
    capacity.cluster-autoscaler.kubernetes.io/memory: 16Gi
    capacity.cluster-autoscaler.kubernetes.io/labels: topology.kubernetes.io/zone=zone-a
    evenkeel.dev/hourly-price: "0.20"
spec:
  clusterName: example
  replicas: 0
  selector: {matchLabels: {group: web-a}}
  template:
    metadata: {labels: {group: web-a}}
    spec:
      clusterName: example
      bootstrap: {dataSecretName: join}
      infrastructureRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: ExampleMachineTemplate, name: web-a}
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: MachineDeployment
metadata:
  name: web-b
  namespace: default
  annotations:
    cluster.x-k8s.io/cluster-api-autoscaler-node-group-min-size: "0"
    cluster.x-k8s.io/cluster-api-autoscaler-node-group-max-size: "10"
    capacity.cluster-autoscaler.kubernetes.io/cpu: "4"
    capacity.cluster-autoscaler.kubernetes.io/memory: 16Gi
    capacity.cluster-autoscaler.kubernetes.io/labels: topology.kubernetes.io/zone=zone-b
    evenkeel.dev/hourly-price: "0.20"
spec:
  clusterName: example
  replicas: 0
  selector: {matchLabels: {group: web-b}}
  template:
    metadata: {labels: {group: web-b}}
    spec:
      clusterName: example
      bootstrap: {dataSecretName: join}
      infrastructureRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: ExampleMachineTemplate, name: web-b}
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: MachineDeployment
metadata:
  name: web-c
  namespace: default
  annotations:
    cluster.x-k8s.io/cluster-api-autoscaler-node-group-min-size: "0"
    cluster.x-k8s.io/cluster-api-autoscaler-node-group-max-size: "10"
    capacity.cluster-autoscaler.kubernetes.io/cpu: "4"
    capacity.cluster-autoscaler.kubernetes.io/memory: 16Gi
    capacity.cluster-autoscaler.kubernetes.io/labels: topology.kubernetes.io/zone=zone-c
    evenkeel.dev/hourly-price: "0.20"
spec:
  clusterName: example
  replicas: 0
  selector: {matchLabels: {group: web-c}}
  template:
    metadata: {labels: {group: web-c}}
    spec:
      clusterName: example
      bootstrap: {dataSecretName: join}
      infrastructureRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: ExampleMachineTemplate, name: web-c}
---
apiVersion: v1
kind: PodList
items:
  - metadata: {name: worker-0}
    spec:
      containers:
        - name: worker
          resources:
            requests: {cpu: "3", memory: 4Gi}
  - metadata: {name: worker-1}
    spec:
      containers:
        - name: worker
          resources:
            requests: {cpu: "3", memory: 4Gi}
  - metadata: {name: worker-2}
    spec:
      containers:
        - name: worker
          resources:
            requests: {cpu: "3", memory: 4Gi}
