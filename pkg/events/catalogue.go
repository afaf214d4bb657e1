package events

// Catalogue says where the machine types come from, and how old their prices are.
type Catalogue struct {
	// Source is the provider's name, or that of a file.
	Source string `json:"source"`
	// Refreshed is when the prices were last read. It is zero for a file.
	Refreshed Time `json:"refreshed,omitempty"`
}

// MachineType is a machine that the cloud sells.
type MachineType struct {
	Name string `json:"name"`
	// Labels and Taints are those that a node has because it is of this type.
	Labels       map[string]string `json:"labels,omitempty"`
	Taints       []Taint           `json:"taints,omitempty"`
	Capacity     Resources         `json:"capacity"`
	Allocatable  Resources         `json:"allocatable"`
	AttachLimits map[string]int    `json:"attachLimits,omitempty"`
	// Burstable types, those with shared cores included, cannot keep their full speed.
	Burstable bool `json:"burstable,omitempty"`
	BareMetal bool `json:"bareMetal,omitempty"`
	// Zones are those in which it is sold.
	Zones []ZonePrice `json:"zones,omitempty"`
}

// ZonePrice is a machine type's hourly prices in one zone, in millionths. Zero means that there is no such offer, or no known price.
type ZonePrice struct {
	// Zone is as in the label topology.kubernetes.io/zone, and empty in a region without zones.
	Zone     string `json:"zone,omitempty"`
	OnDemand int64  `json:"onDemand,omitempty"`
	Spot     int64  `json:"spot,omitempty"`
}

// GroupModel says that a provider can create groups like this one, with its image, network and identity.
type GroupModel struct {
	// IDPattern is a new group's ID, with {name} for its name and {zone} for its zone.
	IDPattern string `json:"idPattern"`
	// NamePrefix begins each name, where several clusters share one space of names.
	NamePrefix string `json:"namePrefix,omitempty"`
	// LongestName counts the prefix. A name has lower-case letters, digits and, unless it is Alphanumeric, hyphens.
	LongestName  int  `json:"longestName"`
	Alphanumeric bool `json:"alphanumeric,omitempty"`
	// GroupsLeft is how many more groups the cloud allows, if it has a limit.
	GroupsLeft *int `json:"groupsLeft,omitempty"`
	// LargestGroup is the most nodes that the cloud allows in one, if it has a limit.
	LargestGroup int `json:"largestGroup,omitempty"`
	// SetsLabels says that a new group's nodes can be given labels and taints of their own.
	SetsLabels bool `json:"setsLabels,omitempty"`
	// Spot is set if a spot group can be made from it.
	Spot *SpotMarks `json:"spot,omitempty"`
}

// SpotMarks are what a cloud puts on its spot nodes.
type SpotMarks struct {
	Labels map[string]string `json:"labels,omitempty"`
	Taints []Taint           `json:"taints,omitempty"`
}

// GroupOrigin is how evenkeel made a group. A provider keeps it with the group, and stops reporting it once someone has adopted that.
type GroupOrigin struct {
	// Offering is the key from which the group's name follows.
	Offering string `json:"offering"`
	// Labels and Taints are those that pods or a ComputeClass asked for, beyond the model's.
	Labels map[string]string `json:"labels,omitempty"`
	Taints []Taint           `json:"taints,omitempty"`
}

// CreateGroup orders an empty group made. The same plan has a ScaleUp of it from 0, to follow once it exists.
// Until the group shows, later plans repeat this order under the same ID, without the ScaleUp.
type CreateGroup struct {
	Order     string `json:"order,omitempty"`
	NodeGroup string `json:"nodeGroup"`
	Name      string `json:"name"`
	// Model is the ID of the group to copy. It is in the same zone, and is no spot group unless this is.
	Model       string `json:"model"`
	MachineType string `json:"machineType"`
	Zone        string `json:"zone,omitempty"`
	Spot        bool   `json:"spot,omitempty"`
	Max         int    `json:"max"`
	GroupOrigin
	// Placing asks that new nodes register with the placing taint, where it can be set and lifted.
	Placing bool `json:"placing,omitempty"`
	// Capacity to AttachLimits are the machine type's, for a provider that must declare them.
	Capacity     Resources         `json:"capacity,omitempty"`
	TypeLabels   map[string]string `json:"typeLabels,omitempty"`
	TypeTaints   []Taint           `json:"typeTaints,omitempty"`
	AttachLimits map[string]int    `json:"attachLimits,omitempty"`
	// Price is that of one node.
	Price   float64  `json:"hourlyPrice,omitempty"`
	Reasons []Reason `json:"reasons,omitempty"`
}

// DeleteGroup orders an empty group that evenkeel made deleted, or what is left of one whose creation failed.
type DeleteGroup struct {
	Order     string `json:"order,omitempty"`
	NodeGroup string `json:"nodeGroup"`
	Reason    Reason `json:"reason"`
}
