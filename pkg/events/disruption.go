package events

import "time"

// Disruption is nodes that are going for one cause.
type Disruption struct {
	// ID is empty in a plan that is not carried out.
	ID string `json:"id,omitempty"`
	// Reason has the cause as its code.
	Reason Reason   `json:"reason"`
	Nodes  []string `json:"nodes"`
	// Replacements are the orders of the scale-ups that it needs.
	Replacements []string `json:"replacements,omitempty"`
	// Stage is replacing, ordered, evicting, deleting or undoing: that of the node which has come least far.
	Stage string `json:"stage"`
	Began Time   `json:"began"`
	// Deadline is when the cloud stops a node that has a notice, or else when replacements that are not ready are given up.
	Deadline Time `json:"deadline,omitempty"`
}

// Surge is a pod whose successor must be available before it is evicted.
type Surge struct {
	Pod string `json:"pod"`
	// Required says that the drain stops if no successor can be started. Otherwise the pod is then evicted like any other.
	Required bool `json:"required,omitempty"`
	// MaxSurge and Timeout are its Deployment's.
	MaxSurge int           `json:"maxSurge"`
	Timeout  time.Duration `json:"timeout"`
}

// Deployment is how many of its pods a Deployment can do without, and how many more it may have.
type Deployment struct {
	Name     string `json:"name"`
	Replicas int    `json:"replicas,omitempty"`
	// Spare counts the available pods beyond those that its strategy asks for. With Recreate that is one.
	Spare int `json:"spare,omitempty"`
	// MaxSurge is zero for Recreate.
	MaxSurge int `json:"maxSurge,omitempty"`
	// NeverUnavailable says that maxUnavailable is 0, and not just a percentage that rounds to it.
	NeverUnavailable bool          `json:"neverUnavailable,omitempty"`
	ProgressDeadline time.Duration `json:"progressDeadline,omitempty"`
}

// NodeBudgets limit how many nodes are disrupted at once by choice.
type NodeBudgets struct {
	Budgets []NodeBudget `json:"budgets,omitempty"`
}

// NodeBudget is one limit. An invalid one is given as a budget of no nodes, at all times.
type NodeBudget struct {
	// Nodes is a count, or with Percent a share that is rounded up.
	Nodes   int  `json:"nodes"`
	Percent bool `json:"percent,omitempty"`
	// Reasons, NodeGroups and ComputeClass each narrow it, if they are set.
	Reasons      []string `json:"reasons,omitempty"`
	NodeGroups   []string `json:"nodeGroups,omitempty"`
	ComputeClass string   `json:"computeClass,omitempty"`
	// Schedule, in cron's notation, begins the periods of Duration in which it holds. Without one it always does.
	Schedule string        `json:"schedule,omitempty"`
	Duration time.Duration `json:"duration,omitempty"`
	// Offsets are those of the schedule's time zone, the earliest first, so that a decision depends on no host's zone database.
	Offsets []ZoneOffset `json:"offsets,omitempty"`
}

// ZoneOffset is how far a time zone is ahead of UTC from some time on.
type ZoneOffset struct {
	From    Time `json:"from"`
	Seconds int  `json:"seconds"`
}
