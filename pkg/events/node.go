package events

import "time"

// Node is a registered node.
type Node struct {
	Name       string `json:"name"`
	ProviderID string `json:"providerID,omitempty"`
	// Machine is the ID of the machine that the node's annotations name.
	Machine     string            `json:"machine,omitempty"`
	Created     Time              `json:"created,omitempty"`
	Labels      map[string]string `json:"labels,omitempty"`
	Taints      []Taint           `json:"taints,omitempty"`
	Capacity    Resources         `json:"capacity,omitempty"`
	Allocatable Resources         `json:"allocatable,omitempty"`

	// Tracked says that managedFields were there to fill in HandLabels and HandTaints.
	Tracked    bool     `json:"tracked,omitempty"`
	HandLabels []string `json:"handLabels,omitempty"` // keys set with kubectl
	HandTaints bool     `json:"handTaints,omitempty"` // the list was last written with kubectl

	Ready     bool `json:"ready,omitempty"`
	Impaired  bool `json:"impaired,omitempty"` // disk pressure, or no network
	Suspended bool `json:"suspended,omitempty"`
	Cordoned  bool `json:"cordoned,omitempty"`
	Deleting  bool `json:"deleting,omitempty"`
	Virtual   bool `json:"virtual,omitempty"` // a virtual kubelet
	// NotReadySince is when its Ready condition stopped being true, or when the kubelet first reported it.
	NotReadySince Time `json:"notReadySince,omitempty"`
	// Pinned is the annotation that forbids removing the node, if it has one.
	Pinned string `json:"pinned,omitempty"`
	// Conditions are those but Ready that report a fault.
	Conditions []Condition `json:"conditions,omitempty"`
	// Notice is what its taints or conditions announce.
	Notice *Notice `json:"notice,omitempty"`
}

// Condition is a condition of a node, and since when it has held.
type Condition struct {
	Type  string `json:"type"`
	Since Time   `json:"since,omitempty"`
}

// Taint is Kubernetes' taint.
type Taint struct {
	Key    string `json:"key"`
	Value  string `json:"value,omitempty"`
	Effect string `json:"effect"`
}

// NodeGroup is a set of like machines that a provider can resize.
type NodeGroup struct {
	ID   string `json:"id"`
	Name string `json:"name"` // the short name, as ComputeClass rules list it
	// Alias is Cluster Autoscaler's ID for the group, where that is another. Priority patterns match it too.
	Alias  string `json:"alias,omitempty"`
	Min    int    `json:"min"`
	Max    int    `json:"max"`
	Target int    `json:"target"`
	// Paused says why the group must be left alone, if it must.
	Paused     string `json:"paused,omitempty"`
	RollingOut bool   `json:"rollingOut,omitempty"`
	// HeldBack is the provider's word on why it makes none of the machines that the group lacks.
	HeldBack string `json:"heldBack,omitempty"`
	// Retractable says that the part of Target which has no machines can be taken back.
	Retractable bool `json:"retractable,omitempty"`
	// Reclaims says that the cloud lowers Target by itself when it takes a machine away.
	Reclaims bool `json:"reclaims,omitempty"`
	// Failure is set if the cloud accepted the last growth and then gave up on it, perhaps leaving no machine.
	Failure *GrowthFailure `json:"failure,omitempty"`

	// Model is set if groups can be created from this one, and Origin if evenkeel created this one.
	Model  *GroupModel  `json:"model,omitempty"`
	Origin *GroupOrigin `json:"origin,omitempty"`

	// Revision changes whenever new nodes may differ from earlier ones.
	Revision string `json:"revision,omitempty"`
	// Zone to AttachLimits are what the group declares about its nodes.
	Zone         string            `json:"zone,omitempty"` // its failure domain
	MachineType  string            `json:"machineType,omitempty"`
	Capacity     Resources         `json:"capacity,omitempty"`
	Reserved     Resources         `json:"reserved,omitempty"` // the part of Capacity that pods cannot have
	Labels       map[string]string `json:"labels,omitempty"`
	Taints       []Taint           `json:"taints,omitempty"`
	AttachLimits map[string]int    `json:"attachLimits,omitempty"`
	// StaticPods is what a node's static pods request, their number included. It holds until a node shows them.
	StaticPods Resources `json:"staticPods,omitempty"`
	// DefaultLabels hold where neither Labels nor a node says otherwise.
	DefaultLabels map[string]string `json:"defaultLabels,omitempty"`
	// Devices is how many each driver of dynamic resource allocation publishes on a node.
	Devices map[string]int `json:"devices,omitempty"`

	// PriceMicros is one node's hourly price in millionths; nil if unknown.
	PriceMicros    *int64       `json:"priceMicros,omitempty"`
	LocationPolicy string       `json:"locationPolicy,omitempty"` // BALANCED or ANY
	Reservation    string       `json:"reservation,omitempty"`    // the one it targets
	Options        GroupOptions `json:"options"`
}

// GrowthFailure is the provider's word on why a group did not grow.
type GrowthFailure struct {
	At      Time   `json:"at"` // when the growth was asked for
	Message string `json:"message"`
	// OutOfStock says that it is a shortage, not a quota or a misconfiguration.
	OutOfStock bool `json:"outOfStock,omitempty"`
}

// GroupOptions override the cluster's settings for one group. Thresholds are in
// thousandths and durations in nanoseconds.
type GroupOptions struct {
	Threshold     *int           `json:"threshold,omitempty"`
	GPUThreshold  *int           `json:"gpuThreshold,omitempty"`
	UnneededTime  *time.Duration `json:"unneededTime,omitempty"`
	UnreadyTime   *time.Duration `json:"unreadyTime,omitempty"`
	ProvisionTime *time.Duration `json:"provisionTime,omitempty"`
	StartupTime   *time.Duration `json:"startupTime,omitempty"`
	// IgnoreDaemonSets leaves their pods out of a node's utilisation.
	IgnoreDaemonSets *bool `json:"ignoreDaemonSets,omitempty"`
}

// Machine is a member of a node group, with or without a node.
type Machine struct {
	ID         string `json:"id"`
	NodeGroup  string `json:"nodeGroup"`
	ProviderID string `json:"providerID,omitempty"`
	Node       string `json:"node,omitempty"`
	Created    Time   `json:"created,omitempty"`
	Deleting   bool   `json:"deleting,omitempty"`
	Outdated   bool   `json:"outdated,omitempty"` // made from an earlier revision
	// Fixed says that the provider cannot delete this machine by name.
	Fixed bool `json:"fixed,omitempty"`
	// Repaired says that a MachineHealthCheck, or the cloud, repairs the machine if its node stays unready.
	Repaired bool `json:"repaired,omitempty"`
	// Notice is set once the cloud has said that it will take the machine away, or stop it.
	Notice *Notice `json:"notice,omitempty"`
	// Failure is the provider's word on why the machine will not come up.
	Failure string `json:"failure,omitempty"`
	// OutOfStock says that Failure is a shortage, not a quota or a misconfiguration.
	OutOfStock bool `json:"outOfStock,omitempty"`
}

// Notice is the cloud's word that a machine will not keep running.
type Notice struct {
	Kind NoticeKind `json:"kind"`
	// Deadline is when it will stop, if that is known.
	Deadline Time   `json:"deadline,omitempty"`
	Message  string `json:"message,omitempty"`
}

// NoticeKind is what a notice announces.
type NoticeKind string

// The kinds of notice.
const (
	SpotInterruption NoticeKind = "spot-interruption"
	Maintenance      NoticeKind = "maintenance"
	// Rebalance says only that a spot machine is at a higher risk.
	Rebalance NoticeKind = "rebalance"
)
