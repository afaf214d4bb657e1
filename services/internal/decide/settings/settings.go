// Package settings holds the flags that decide how one cluster is scaled. They
// travel in the log as they were given, and every service parses them alike.
package settings

import "time"

// Settings are a cluster's flags, parsed. Ratios are in thousandths.
type Settings struct {
	// Namespace holds the ConfigMaps and the Lease.
	Namespace string
	DryRun    bool
	Balancing Balancing
	Nodes     Nodes
	Limits    Limits
	Up        Up
	Down      Down
	Eviction  Eviction
	Drain     Drain
	Replace   Replace
	Renew     Renew
	Repair    Repair
	Create    Create
	Ahead     Ahead
}

// Balancing decides which groups are alike.
type Balancing struct {
	Enabled                                  bool
	Labels, IgnoreLabels                     []string
	MemoryRatio, AllocatableRatio, FreeRatio int
	PriceBand                                int
	LocationPolicy                           string
}

// Nodes decides when a node counts as starting, ready or lost.
type Nodes struct {
	ProvisionTime, StartupTime                        time.Duration
	StartupTaints, StartupTaintPrefixes, StatusTaints []string
	OKUnready                                         int
	MaxUnready                                        int
}

// Limits bound the whole cluster.
type Limits struct {
	Nodes            int // 0 is no limit
	Cores, MemoryGiB Range
	GPUs             map[string]Range // by the value of the accelerator label
}

// Range is a lower and an upper bound.
type Range struct{ Min, Max int64 }

// Up decides which pods get nodes, and from where.
type Up struct {
	Expanders                                []string
	Seed                                     uint64
	PodDelay                                 time.Duration
	PriorityCutoff                           int32
	BypassedSchedulers                       []string
	EnforceMinSize, FromZero, Steer          bool
	MaxNodes                                 int // in one plan, for one group
	InitialBackoff, MaxBackoff, BackoffReset time.Duration
}

// Down decides which nodes go, and when.
type Down struct {
	Enabled, UnreadyEnabled             bool
	Threshold, GPUThreshold             int
	UnneededTime, UnreadyTime           time.Duration
	AfterAdd, AfterDelete, AfterFailure time.Duration
	AfterOutage                         time.Duration
	LocalDelays                         bool
	Recheck                             time.Duration
	IgnoreDaemonSets, IgnoreMirrorPods  bool
	Parallelism                         int
	// EvictionCost is in tenths of a pod's price.
	EvictionCost int
}

// Eviction decides which pods keep their node.
type Eviction struct {
	SkipSystemPods, SkipLocalStorage, SkipCustomControllers bool
	Surge                                                   bool
	SystemPodTimeout                                        time.Duration
	MinReplicas                                             int
}

// Drain is how the actuator empties a node.
type Drain struct {
	Parallelism                       int
	MaxGraceSeconds                   int
	Tiers                             []DrainTier // lowest priority first
	EvictionTime, AfterTaint, MaxHold time.Duration
	Cordon                            bool
	DaemonSetsOnEmpty                 bool
	DaemonSetsOnOccupied              bool
	SoftTaintCount                    int
	SoftTaintTime                     time.Duration
}

// DrainTier caps the grace period of the pods from this priority up to the next tier's.
type DrainTier struct {
	Priority     int32
	GraceSeconds int
}

// Replace bounds the swapping of nodes for cheaper or more preferred ones.
type Replace struct {
	Enabled          bool
	MinSaving        int
	MaxNodes         int
	EvictionsPerHour int
	// Migrate moves pods back to a better tier, unless their class says otherwise.
	Migrate bool
}

// Renew decides which nodes are replaced for being out of date. Durations of 0 are off.
type Renew struct {
	Drifted               bool
	MaxAge, OverrideAfter time.Duration
}

// Repair decides which nodes are replaced for being sick, or about to be stopped.
type Repair struct {
	Enabled, Notices bool
	UnreadyTime      time.Duration
	// Conditions has how long each type may last.
	Conditions map[string]time.Duration
}

// Create decides which groups may be created, and what machines cost.
type Create struct {
	// ForAllPods lets any pod have a group created, and not only those of a ComputeClass that says so.
	ForAllPods bool
	MaxGroups  int
	EmptyTime  time.Duration
	// Allow and Deny are patterns of machine types and families.
	Allow, Deny []string
	Cores       Range
	Spot        bool
	// Discounts are in thousandths, by pattern.
	Discounts map[string]int
}

// Ahead decides which of the kinds that ask for room, or limit it, are acted on.
type Ahead struct {
	Buffers, BufferStatus, Quotas, Requests bool
	// Instance makes this the autoscaler for the capacity checks that name it, and for no other request.
	Instance string
}
