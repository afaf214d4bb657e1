package events

// WorkloadChange is a workload's replica count before and after, with the reason.
type WorkloadChange struct {
	Workload string         `json:"workload"`
	From     int            `json:"from"`
	To       int            `json:"to"`
	Subsets  []SubsetChange `json:"subsets,omitempty"`
	Reasons  []Reason       `json:"reasons,omitempty"`
	// DryRun says that the change was not made.
	DryRun bool `json:"dryRun,omitempty"`
}

// SubsetChange is one subset of a UnitedDeployment.
type SubsetChange struct {
	Name string `json:"name"`
	From int    `json:"from"`
	To   int    `json:"to"`
}
