package events

// DaemonSet describes the pod that a DaemonSet puts on a node, with the
// tolerations that its controller adds.
type DaemonSet struct {
	Name  string `json:"name"`
	Shape Shape  `json:"shape"`
	// Unstated counts, by resource, the containers that state no request and so get a LimitRange's.
	// UnstatedAtInit names the resources for which an init container does.
	Unstated       map[string]int `json:"unstated,omitempty"`
	UnstatedAtInit []string       `json:"unstatedAtInit,omitempty"`
}

// Controller is a ReplicaSet, ReplicationController, StatefulSet or Job.
type Controller struct {
	ID       string `json:"id"` // as in Pod.Owner
	Replicas int    `json:"replicas,omitempty"`
	// Requests and Limits are those of a pod made from its template.
	Requests Resources `json:"requests,omitempty"`
	Limits   Resources `json:"limits,omitempty"`
	// Template is set if some of its pods may be from an earlier one.
	Template *ControllerTemplate `json:"template,omitempty"`
	// ReplacesAfterEnd says that it makes a deleted pod's successor only once that pod has ended.
	ReplacesAfterEnd bool `json:"replacesAfterEnd,omitempty"`
	// InOrder says that it creates a pod only once those with lower ordinals are ready.
	InOrder bool `json:"inOrder,omitempty"`
	// NodeName is the node that its template names, if it does.
	NodeName string `json:"nodeName,omitempty"`
	// Deployment names the one that controls a ReplicaSet.
	Deployment string `json:"deployment,omitempty"`
	// Owner is the controller of a ReplicaSet, as in Pod.Owner, if that is a custom resource.
	Owner string `json:"owner,omitempty"`
	// FirstOrdinal is a StatefulSet's.
	FirstOrdinal int `json:"firstOrdinal,omitempty"`
	// Retries is set for a Job that counts an eviction as a failure.
	Retries *JobRetries `json:"retries,omitempty"`
}

// ControllerTemplate is what a controller's next pod asks of a node, before admission.
type ControllerTemplate struct {
	// Shape has no requests. Those are the Controller's.
	Shape Shape `json:"shape"`
	// Claims names the PersistentVolumeClaims that all its pods mount.
	Claims []string `json:"claims,omitempty"`
	// Revision is the controller-revision-hash of a StatefulSet's pods that were made from it.
	Revision string `json:"revision,omitempty"`
	// Partition is how many of a StatefulSet's first pods come back as they were.
	Partition int `json:"partition,omitempty"`
}

// JobRetries is how many more evictions a Job survives.
type JobRetries struct {
	Left int `json:"left"`
	// PerIndex is its backoffLimitPerIndex.
	PerIndex *int32 `json:"perIndex,omitempty"`
	// FailsByPolicy says that its podFailurePolicy lets the first eviction fail it.
	FailsByPolicy bool `json:"failsByPolicy,omitempty"`
}

// Namespace carries the labels that namespace selectors test.
type Namespace struct {
	Name   string            `json:"name"`
	Labels map[string]string `json:"labels,omitempty"`
}

// Budget is a PodDisruptionBudget.
type Budget struct {
	Name     string    `json:"name"`
	Selector *Selector `json:"selector,omitempty"`
	// Allowed is zero while the status is behind the spec.
	Allowed int `json:"allowed"`
	// AllowsUnready says that a pod which is not Ready may be evicted now, and counts for nothing.
	AllowsUnready bool `json:"allowsUnready,omitempty"`
	// AllowsSurge says that one more Ready pod would allow an eviction, and that the budget is not written to forbid them all.
	AllowsSurge bool `json:"allowsSurge,omitempty"`
}

// LimitRange gives requests and limits to the containers of a namespace that state none.
type LimitRange struct {
	Name            string    `json:"name"`
	DefaultRequests Resources `json:"defaultRequests,omitempty"`
	DefaultLimits   Resources `json:"defaultLimits,omitempty"`
}
