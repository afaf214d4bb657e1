# Three nodes of one pool. node-1 runs the pod of ../long-job.yaml, node-2 a pod that could move, and node-3 is busy.
apiVersion: v1
kind: Node
metadata:
  name: node-1
  labels: {pool: general, eks.amazonaws.com/nodegroup: general}
status:
  capacity: {cpu: "4", memory: 16Gi, pods: "110"}
---
apiVersion: v1
kind: Node
metadata:
  name: node-2
  labels: {pool: general, eks.amazonaws.com/nodegroup: general}
status:
  capacity: {cpu: "4", memory: 16Gi, pods: "110"}
---
apiVersion: v1
kind: Node
metadata:
  name: node-3
  labels: {pool: general, eks.amazonaws.com/nodegroup: general}
status:
  capacity: {cpu: "4", memory: 16Gi, pods: "110"}
---
apiVersion: batch/v1
kind: Job
metadata: {name: report}
---
apiVersion: v1
kind: Pod
metadata:
  name: report-x2k4p
  annotations:
    cluster-autoscaler.kubernetes.io/safe-to-evict: on-completion
  ownerReferences: [{apiVersion: batch/v1, kind: Job, name: report, controller: true}]
spec:
  nodeName: node-1
  containers: [{name: report, resources: {requests: {cpu: 500m}}}]
---
apiVersion: apps/v1
kind: ReplicaSet
metadata: {name: api}
---
apiVersion: v1
kind: Pod
metadata:
  name: api-7hq2n
  ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: api, controller: true}]
spec:
  nodeName: node-2
  containers: [{name: api, resources: {requests: {cpu: 500m}}}]
---
apiVersion: v1
kind: Pod
metadata:
  name: api-m4zd8
  ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: api, controller: true}]
spec:
  nodeName: node-3
  containers: [{name: api, resources: {requests: {cpu: "3"}}}]
