package events

// Grouping is what new nodes will look like, and which groups are alike. The
// latest one never expires: it is also the grouper's memory.
type Grouping struct {
	Time Time `json:"time,omitempty"`
	// InputSequence is that of the last event that it was made from.
	InputSequence uint64 `json:"inputSequence,omitempty"`

	Templates   []Template   `json:"templates,omitempty"`
	SimilarSets []SimilarSet `json:"similarSets,omitempty"`
	NearMisses  []NearMiss   `json:"nearMisses,omitempty"`
	Problems    []Problem    `json:"problems,omitempty"`
	// Samples outlive the nodes that they were taken from.
	Samples []Sample `json:"samples,omitempty"`
}

// Template describes a group's next node.
type Template struct {
	NodeGroup string `json:"nodeGroup"`
	// Source is where the size came from: "nodes", "remembered", "machine-type", "catalogue" or "declared".
	Source       string            `json:"source"`
	Labels       map[string]string `json:"labels,omitempty"`
	Taints       []Taint           `json:"taints,omitempty"`
	Capacity     Resources         `json:"capacity"`
	Allocatable  Resources         `json:"allocatable"`
	AttachLimits map[string]int    `json:"attachLimits,omitempty"`
	DaemonSets   []string          `json:"daemonSets,omitempty"`
	// Overhead is what DaemonSet and static pods take, their number included.
	Overhead Resources `json:"overhead,omitempty"`
	// Reserve is how much of a declared Allocatable a node is likely to hold back, going by the other nodes.
	Reserve Resources `json:"reserve,omitempty"`
	// Omitted are labels of the group's nodes that a new one will lack.
	Omitted []LabelNote `json:"omitted,omitempty"`
	// Storage is the bytes that it can get of each storage class whose capacity is reported: 2^60 where that is not its own disk, or unknown.
	Storage map[string]int64 `json:"storage,omitempty"`
	// LargestVolumes has the classes of Storage in which one volume cannot have all of that, with the bytes that it can.
	LargestVolumes map[string]int64 `json:"largestVolumes,omitempty"`
	// Devices are the slices that it will publish. They name no node.
	Devices []ResourceSlice `json:"devices,omitempty"`
}

// Sample is what a group's own nodes have in common.
type Sample struct {
	NodeGroup    string            `json:"nodeGroup"`
	Revision     string            `json:"revision,omitempty"`
	Labels       map[string]string `json:"labels,omitempty"`
	Taints       []Taint           `json:"taints,omitempty"`
	Capacity     Resources         `json:"capacity"`
	Allocatable  Resources         `json:"allocatable"`
	AttachLimits map[string]int    `json:"attachLimits,omitempty"`
	// Residents is the requests of each DaemonSet's pod, by owner; static pods are under "".
	Residents map[string]Resources `json:"residents,omitempty"`
	// Storage is as in a Template, with 0 for a class that the nodes turned out to lack.
	Storage        map[string]int64 `json:"storage,omitempty"`
	LargestVolumes map[string]int64 `json:"largestVolumes,omitempty"`
	Devices        []ResourceSlice  `json:"devices,omitempty"`
}

// LabelNote says why a label does not count.
type LabelNote struct {
	Label   string `json:"label"`
	Code    string `json:"code"`
	Message string `json:"message"`
}

// SimilarSet is two or more groups that are kept level.
type SimilarSet struct {
	NodeGroups []string `json:"nodeGroups"`
	// Ignored are the labels in which the groups differ.
	Ignored []LabelNote `json:"ignored,omitempty"`
}

// NearMiss is two groups that only labels keep apart.
type NearMiss struct {
	NodeGroups []string `json:"nodeGroups"`
	Labels     []string `json:"labels"`
	// Flags would make them similar.
	Flags   []string `json:"flags"`
	Message string   `json:"message"`
}
