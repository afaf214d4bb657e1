# Written by `make generate` from services/internal/kube/kinds.go.
workload:
  - {apiGroups: [""], resources: [limitranges, namespaces, nodes, persistentvolumeclaims, persistentvolumes, pods, podtemplates, replicationcontrollers, resourcequotas], verbs: [list, watch]}
  - {apiGroups: ["apps"], resources: [daemonsets, deployments, replicasets, statefulsets], verbs: [list, watch]}
  - {apiGroups: ["autoscaling.x-k8s.io"], resources: [capacitybuffers, capacityquotas, provisioningrequests], verbs: [list, watch]}
  - {apiGroups: ["batch"], resources: [jobs], verbs: [list, watch]}
  - {apiGroups: ["cloud.google.com"], resources: [computeclasses], verbs: [list, watch]}
  - {apiGroups: ["evenkeel.dev"], resources: [commitments, computeclasses, reservations], verbs: [list, watch]}
  - {apiGroups: ["policy"], resources: [poddisruptionbudgets], verbs: [list, watch]}
  - {apiGroups: ["resource.k8s.io"], resources: [deviceclasses, resourceclaims, resourceclaimtemplates, resourceslices], verbs: [list, watch]}
  - {apiGroups: ["scheduling.k8s.io"], resources: [podgroups], verbs: [list, watch]}
  - {apiGroups: ["storage.k8s.io"], resources: [csidrivers, csinodes, csistoragecapacities, storageclasses], verbs: [list, watch]}
local:
  - {apiGroups: [""], resources: [configmaps], resourceNames: [evenkeel], verbs: [list, watch]}
  - {apiGroups: [""], resources: [configmaps], resourceNames: [cluster-autoscaler-priority-expander], verbs: [list, watch]}
