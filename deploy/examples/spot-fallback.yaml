# Five pods prefer spot, of which the cloud has two machines. The other three fall back to on-demand.
# Once stock returns and the back-off has passed, they move to spot:
#   kubectl annotate machinedeployment thrifty-spot sandbox.evenkeel.dev/stock=10 --overwrite
apiVersion: evenkeel.dev/v1alpha1
kind: ComputeClass
metadata: {name: thrifty}
spec:
  priorities: [{machineFamily: n4, spot: true}, {machineFamily: n4, spot: false}]
  activeMigration: {optimizeRulePriority: true}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: SandboxMachineTemplate
metadata: {name: spot-fallback, namespace: default}
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: MachineDeployment
metadata:
  name: thrifty-spot
  namespace: default
  annotations:
    cluster.x-k8s.io/cluster-api-autoscaler-node-group-min-size: "0"
    cluster.x-k8s.io/cluster-api-autoscaler-node-group-max-size: "10"
    capacity.cluster-autoscaler.kubernetes.io/cpu: "4"
    capacity.cluster-autoscaler.kubernetes.io/memory: 16Gi
    capacity.cluster-autoscaler.kubernetes.io/labels: cloud.google.com/compute-class=thrifty,node.kubernetes.io/instance-type=n4-standard-4,cloud.google.com/gke-spot=true,sandbox.evenkeel.dev/simulated=true
    evenkeel.dev/hourly-price: "0.06"
    sandbox.evenkeel.dev/stock: "2"
spec:
  clusterName: sandbox
  replicas: 0
  selector: {matchLabels: {group: thrifty-spot}}
  template:
    metadata: {labels: {group: thrifty-spot}}
    spec:
      clusterName: sandbox
      failureDomain: zone-a
      bootstrap: {dataSecretName: join}
      infrastructureRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: SandboxMachineTemplate, name: spot-fallback}
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: MachineDeployment
metadata:
  name: thrifty-on-demand
  namespace: default
  annotations:
    cluster.x-k8s.io/cluster-api-autoscaler-node-group-min-size: "0"
    cluster.x-k8s.io/cluster-api-autoscaler-node-group-max-size: "10"
    capacity.cluster-autoscaler.kubernetes.io/cpu: "4"
    capacity.cluster-autoscaler.kubernetes.io/memory: 16Gi
    capacity.cluster-autoscaler.kubernetes.io/labels: cloud.google.com/compute-class=thrifty,node.kubernetes.io/instance-type=n4-standard-4,sandbox.evenkeel.dev/simulated=true
    evenkeel.dev/hourly-price: "0.19"
spec:
  clusterName: sandbox
  replicas: 0
  selector: {matchLabels: {group: thrifty-on-demand}}
  template:
    metadata: {labels: {group: thrifty-on-demand}}
    spec:
      clusterName: sandbox
      failureDomain: zone-a
      bootstrap: {dataSecretName: join}
      infrastructureRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: SandboxMachineTemplate, name: spot-fallback}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: thrifty, namespace: default}
spec:
  replicas: 5
  selector: {matchLabels: {app: thrifty}}
  template:
    metadata: {labels: {app: thrifty}}
    spec:
      nodeSelector: {cloud.google.com/compute-class: thrifty}
      containers:
        - {name: thrifty, image: registry.k8s.io/pause:3.10, resources: {requests: {cpu: "3"}}}
