# Nine nodes of one Karpenter pool, about half full. Pods are written as changes to the first of their workload.
apiVersion: v1
kind: List
items:
- apiVersion: v1
  kind: Node
  metadata:
    name: a1
    labels: {karpenter.sh/nodepool: general, node.kubernetes.io/instance-type: m.16, topology.kubernetes.io/zone: zone-a}
  status: {capacity: {cpu: 16, memory: 64Gi, pods: 110}}
- apiVersion: v1
  kind: Node
  metadata:
    name: b1
    labels: {karpenter.sh/nodepool: general, node.kubernetes.io/instance-type: m.16, topology.kubernetes.io/zone: zone-b}
  status: {capacity: {cpu: 16, memory: 64Gi, pods: 110}}
- apiVersion: v1
  kind: Node
  metadata:
    name: c1
    labels: {karpenter.sh/nodepool: general, node.kubernetes.io/instance-type: m.16, topology.kubernetes.io/zone: zone-c}
  status: {capacity: {cpu: 16, memory: 64Gi, pods: 110}}
- apiVersion: v1
  kind: Node
  metadata:
    name: a2
    labels: {karpenter.sh/nodepool: general, node.kubernetes.io/instance-type: m.16, topology.kubernetes.io/zone: zone-a}
  status: {capacity: {cpu: 16, memory: 64Gi, pods: 110}}
- apiVersion: v1
  kind: Node
  metadata:
    name: b2
    labels: {karpenter.sh/nodepool: general, node.kubernetes.io/instance-type: m.16, topology.kubernetes.io/zone: zone-b}
  status: {capacity: {cpu: 16, memory: 64Gi, pods: 110}}
- apiVersion: v1
  kind: Node
  metadata:
    name: c2
    labels: {karpenter.sh/nodepool: general, node.kubernetes.io/instance-type: m.16, topology.kubernetes.io/zone: zone-c}
  status: {capacity: {cpu: 16, memory: 64Gi, pods: 110}}
- apiVersion: v1
  kind: Node
  metadata:
    name: a3
    labels: {karpenter.sh/nodepool: general, node.kubernetes.io/instance-type: r.8, topology.kubernetes.io/zone: zone-a}
  status: {capacity: {cpu: 8, memory: 64Gi, pods: 110}}
- apiVersion: v1
  kind: Node
  metadata:
    name: b3
    labels: {karpenter.sh/nodepool: general, node.kubernetes.io/instance-type: r.8, topology.kubernetes.io/zone: zone-b}
  status: {capacity: {cpu: 8, memory: 64Gi, pods: 110}}
- apiVersion: v1
  kind: Node
  metadata:
    name: c3
    labels: {karpenter.sh/nodepool: general, node.kubernetes.io/instance-type: r.8, topology.kubernetes.io/zone: zone-c}
  status: {capacity: {cpu: 8, memory: 64Gi, pods: 110}}
- {apiVersion: apps/v1, kind: ReplicaSet, metadata: {name: web}, spec: {replicas: 12}}
- apiVersion: v1
  kind: Pod
  metadata: &web
    name: web-1
    ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: web, controller: true}]
  spec: &web-spec
    nodeName: a1
    containers: [{name: web, resources: {requests: {cpu: 3, memory: 3Gi}}}]
- {apiVersion: v1, kind: Pod, metadata: {<<: *web, name: web-2}, spec: {<<: *web-spec, nodeName: b1}}
- {apiVersion: v1, kind: Pod, metadata: {<<: *web, name: web-3}, spec: {<<: *web-spec, nodeName: c1}}
- {apiVersion: v1, kind: Pod, metadata: {<<: *web, name: web-4}, spec: {<<: *web-spec, nodeName: a2}}
- {apiVersion: v1, kind: Pod, metadata: {<<: *web, name: web-5}, spec: {<<: *web-spec, nodeName: b2}}
- {apiVersion: v1, kind: Pod, metadata: {<<: *web, name: web-6}, spec: {<<: *web-spec, nodeName: c2}}
- {apiVersion: v1, kind: Pod, metadata: {<<: *web, name: web-7}, spec: {<<: *web-spec, nodeName: a1}}
- {apiVersion: v1, kind: Pod, metadata: {<<: *web, name: web-8}, spec: {<<: *web-spec, nodeName: b1}}
- {apiVersion: v1, kind: Pod, metadata: {<<: *web, name: web-9}, spec: {<<: *web-spec, nodeName: c1}}
- {apiVersion: v1, kind: Pod, metadata: {<<: *web, name: web-10}, spec: {<<: *web-spec, nodeName: a2}}
- {apiVersion: v1, kind: Pod, metadata: {<<: *web, name: web-11}, spec: {<<: *web-spec, nodeName: b2}}
- {apiVersion: v1, kind: Pod, metadata: {<<: *web, name: web-12}, spec: {<<: *web-spec, nodeName: c2}}
- {apiVersion: apps/v1, kind: ReplicaSet, metadata: {name: api}, spec: {replicas: 6}}
- apiVersion: v1
  kind: Pod
  metadata: &api
    name: api-1
    ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: api, controller: true}]
  spec: &api-spec
    nodeName: a1
    containers: [{name: api, resources: {requests: {cpu: 2500m, memory: 5Gi}}}]
- {apiVersion: v1, kind: Pod, metadata: {<<: *api, name: api-2}, spec: {<<: *api-spec, nodeName: b1}}
- {apiVersion: v1, kind: Pod, metadata: {<<: *api, name: api-3}, spec: {<<: *api-spec, nodeName: c1}}
- {apiVersion: v1, kind: Pod, metadata: {<<: *api, name: api-4}, spec: {<<: *api-spec, nodeName: a2}}
- {apiVersion: v1, kind: Pod, metadata: {<<: *api, name: api-5}, spec: {<<: *api-spec, nodeName: b2}}
- {apiVersion: v1, kind: Pod, metadata: {<<: *api, name: api-6}, spec: {<<: *api-spec, nodeName: a3}}
- {apiVersion: apps/v1, kind: ReplicaSet, metadata: {name: cache}, spec: {replicas: 3}}
- apiVersion: v1
  kind: Pod
  metadata: &cache
    name: cache-1
    ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: cache, controller: true}]
  spec: &cache-spec
    nodeName: a3
    containers: [{name: cache, resources: {requests: {cpu: 1, memory: 10Gi}}}]
- {apiVersion: v1, kind: Pod, metadata: {<<: *cache, name: cache-2}, spec: {<<: *cache-spec, nodeName: b3}}
- {apiVersion: v1, kind: Pod, metadata: {<<: *cache, name: cache-3}, spec: {<<: *cache-spec, nodeName: c3}}
- {apiVersion: apps/v1, kind: ReplicaSet, metadata: {name: report}, spec: {replicas: 1}}
- apiVersion: v1
  kind: Pod
  metadata:
    name: report-1
    ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: report, controller: true}]
  spec:
    nodeName: c3
    containers: [{name: report, resources: {requests: {cpu: 500m, memory: 1Gi}}}]
    volumes: [{name: scratch, emptyDir: {}}]
