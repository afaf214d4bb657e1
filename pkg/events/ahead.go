package events

import "time"

// PodTemplate is the pod that a PodTemplate would give, or a workload that has no pods now.
type PodTemplate struct {
	// ID is the object's kind, namespace and name.
	ID         string `json:"id"`
	Generation int64  `json:"generation,omitempty"`
	Shape      Shape  `json:"shape"`
	// Limits adds up those that its containers state.
	Limits Resources `json:"limits,omitempty"`
	// Claims names the PersistentVolumeClaims that all its pods mount.
	Claims []string `json:"claims,omitempty"`
	// EphemeralClaims are those that each of its pods gets for itself.
	EphemeralClaims []VolumeClaim `json:"ephemeralClaims,omitempty"`
	// Group is the PodGroup that its pods join.
	Group string `json:"group,omitempty"`
	// Unstated and UnstatedAtInit are as in a DaemonSet.
	Unstated       map[string]int `json:"unstated,omitempty"`
	UnstatedAtInit []string       `json:"unstatedAtInit,omitempty"`
}

// CapacityBuffer asks for spare room, in chunks of one pod each.
type CapacityBuffer struct {
	Name       string `json:"name"`
	UID        string `json:"uid,omitempty"`
	Generation int64  `json:"generation,omitempty"`
	// Fault is why it is invalid, if it is.
	Fault string `json:"fault,omitempty"`
	// Source is the kind, namespace and name of the PodTemplate or the workload that a chunk is a pod of.
	Source     string `json:"source,omitempty"`
	Replicas   *int32 `json:"replicas,omitempty"`
	Percentage *int32 `json:"percentage,omitempty"`
	// Limits cap the requests of all chunks together. They are in the units of Resources, and may be zero.
	Limits   map[string]int64 `json:"limits,omitempty"`
	Schedule *Schedule        `json:"schedule,omitempty"`
}

// Schedule is a period that begins at the times of a cron expression.
type Schedule struct {
	Cron     string        `json:"cron"`
	Duration time.Duration `json:"duration"`
	// Offsets stand for its time zone. Without any it is in UTC.
	Offsets []ZoneOffset `json:"offsets,omitempty"`
}

// ResourceQuota is what is left of a namespace's quota for new pods.
type ResourceQuota struct {
	Name string `json:"name"`
	// Left is in the units of Resources, and may be zero. A name such as limits.cpu is for limits, and any other for requests.
	Left map[string]int64 `json:"left,omitempty"`
}

// CapacityQuota limits the capacity of the nodes that it selects.
type CapacityQuota struct {
	Name       string `json:"name"`
	UID        string `json:"uid,omitempty"`
	Generation int64  `json:"generation,omitempty"`
	// Fault is why it is invalid, if it is.
	Fault    string   `json:"fault,omitempty"`
	Selector Selector `json:"selector"`
	// Limits are in the units of Resources, and may be zero. The key "nodes" counts nodes.
	Limits map[string]int64 `json:"limits,omitempty"`
}

// ProvisioningRequest asks for room for some pods, all or none.
type ProvisioningRequest struct {
	Name    string `json:"name"`
	UID     string `json:"uid,omitempty"`
	Created Time   `json:"created,omitempty"`
	// Fault is why it is invalid, if it is.
	Fault string `json:"fault,omitempty"`
	// CheckOnly is set for the class that buys nothing, and NoRetry if its first miss is final.
	CheckOnly bool `json:"checkOnly,omitempty"`
	NoRetry   bool `json:"noRetry,omitempty"`
	// Instance is the autoscaler that a check is addressed to.
	Instance string   `json:"instance,omitempty"`
	PodSets  []PodSet `json:"podSets,omitempty"`
	// Provisioned is when its condition of that name became true.
	Provisioned Time `json:"provisioned,omitempty"`
	// Ended is the type and message of the condition that has ended it, if one has.
	Ended string `json:"ended,omitempty"`
}

// PodSet is alike pods of a request.
type PodSet struct {
	Template string `json:"template"` // the ID of a PodTemplate
	Count    int    `json:"count"`
}

// PodGroup is pods that the scheduler looks at together.
type PodGroup struct {
	Name string `json:"name"`
	// MinCount is set for a gang: none of its pods is bound until so many fit.
	MinCount int `json:"minCount,omitempty"`
	// TopologyKey is a label of which all its pods' nodes must have the same value.
	TopologyKey string `json:"topologyKey,omitempty"`
}

// RoomStatus says whether a buffer, a request or a gang has the room that it asks for.
type RoomStatus struct {
	Name       string    `json:"name"`
	UID        string    `json:"uid,omitempty"`
	Generation int64     `json:"generation,omitempty"`
	State      RoomState `json:"state"`
	// Pods is how many it asks room for. Ready of them have it on ready nodes, and Coming on nodes that are ordered or starting.
	Pods    int    `json:"pods"`
	Ready   int    `json:"ready"`
	Coming  int    `json:"coming"`
	Message string `json:"message"`
	// TrimmedBy names the ResourceQuota that allows a buffer fewer chunks than it asks for.
	TrimmedBy string `json:"trimmedBy,omitempty"`
	// Until is when a booking ends, or a buffer's schedule begins or ends.
	Until Time `json:"until,omitempty"`
	// Nodes are the registered ones that have its room, and Reasons say why each group adds no more. Events leave both out.
	Nodes   []string `json:"nodes,omitempty"`
	Reasons []Reason `json:"reasons,omitempty"`
}

// RoomState sums a RoomStatus up.
type RoomState string

// The states. Only a request expires or fails, and both are final.
const (
	RoomReady   RoomState = "ready"
	RoomComing  RoomState = "coming"
	RoomMissing RoomState = "missing"
	RoomInvalid RoomState = "invalid"
	RoomExpired RoomState = "expired"
	RoomFailed  RoomState = "failed"
)

// QuotaStatus is what the registered nodes use of a CapacityQuota.
type QuotaStatus struct {
	Name       string `json:"name"`
	UID        string `json:"uid,omitempty"`
	Generation int64  `json:"generation,omitempty"`
	// Fault is why it is invalid, if it is.
	Fault string `json:"fault,omitempty"`
	// Used has the keys of its limits.
	Used map[string]int64 `json:"used,omitempty"`
}
