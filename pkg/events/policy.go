package events

// Settings are the cluster's flags, by name, with the values as they were given.
type Settings struct {
	Flags map[string][]string `json:"flags,omitempty"`
}

// Pause is the state of the pause switches.
type Pause struct {
	ScaleUp   bool `json:"scaleUp,omitempty"`
	ScaleDown bool `json:"scaleDown,omitempty"`
}

// Priorities is the priority expander's ConfigMap.
type Priorities struct {
	Tiers []PriorityTier `json:"tiers,omitempty"`
}

// PriorityTier gives a priority to the groups whose ID matches one of its regular expressions.
type PriorityTier struct {
	Priority int      `json:"priority"`
	Patterns []string `json:"patterns"`
}

// ComputeClass ranks the capacity that its pods may use.
type ComputeClass struct {
	// Object is "ComputeClass.GROUP/NAME", since two API groups have the kind.
	Object string `json:"object"`
	Name   string `json:"name"`
	// Rules are in the manifest's order, with priorityDefaults applied.
	Rules           []ClassRule `json:"rules,omitempty"`
	ScaleUpAnyway   bool        `json:"scaleUpAnyway,omitempty"`
	ActiveMigration bool        `json:"activeMigration,omitempty"`
	// NoMigration says that activeMigration is turned off, and not just left out.
	NoMigration bool `json:"noMigration,omitempty"`
	// AutoCreation lets groups be created for its pods.
	AutoCreation bool `json:"autoCreation,omitempty"`
	// Options come from autoscalingPolicy, and yield to a group's own.
	Options GroupOptions `json:"options"`
}

// ClassRule matches the groups that meet all the fields it sets.
type ClassRule struct {
	// Tier counts from 0, the most preferred. Rules of equal priorityScore share one.
	Tier           int      `json:"tier"`
	MachineFamily  string   `json:"machineFamily,omitempty"`
	MachineType    string   `json:"machineType,omitempty"`
	Spot           *bool    `json:"spot,omitempty"`
	MinCores       int64    `json:"minCores,omitempty"`
	MinMemoryGiB   int64    `json:"minMemoryGiB,omitempty"`
	GPUType        string   `json:"gpuType,omitempty"`
	GPUCount       int64    `json:"gpuCount,omitempty"`
	NodePools      []string `json:"nodePools,omitempty"`
	Zones          []string `json:"zones,omitempty"`
	LocationPolicy string   `json:"locationPolicy,omitempty"`
	// ReservationAffinity is Specific, AnyBestEffort, AnyThenFail or None.
	ReservationAffinity string   `json:"reservationAffinity,omitempty"`
	Reservations        []string `json:"reservations,omitempty"`
}

// Commitment is prepaid on-demand capacity of one machine family.
type Commitment struct {
	Name          string `json:"name"`
	MachineFamily string `json:"machineFamily"`
	Region        string `json:"region,omitempty"`
	Cores         int64  `json:"cores"`
	// MemoryGiB is zero if only cores are committed.
	MemoryGiB int64 `json:"memoryGiB,omitempty"`
}

// Reservation is a number of machines that the cloud holds ready.
type Reservation struct {
	Name        string `json:"name"`
	MachineType string `json:"machineType"`
	Zone        string `json:"zone,omitempty"`
	Count       int    `json:"count"`
}
