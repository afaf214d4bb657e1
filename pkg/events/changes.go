package events

// Changes is a batch of objects that are new or changed, and of those that are gone.
type Changes struct {
	Settings       *Settings       `json:"settings,omitempty"`
	Pause          *Pause          `json:"pause,omitempty"`
	Priorities     *Priorities     `json:"priorities,omitempty"`
	NodeBudgets    *NodeBudgets    `json:"nodeBudgets,omitempty"`
	Shapes         []Shape         `json:"shapes,omitempty"` // no later than their first pod
	Pods           []Pod           `json:"pods,omitempty"`
	Nodes          []Node          `json:"nodes,omitempty"`
	NodeGroups     []NodeGroup     `json:"nodeGroups,omitempty"`
	Machines       []Machine       `json:"machines,omitempty"`
	DaemonSets     []DaemonSet     `json:"daemonSets,omitempty"`
	Controllers    []Controller    `json:"controllers,omitempty"`
	Deployments    []Deployment    `json:"deployments,omitempty"`
	Namespaces     []Namespace     `json:"namespaces,omitempty"`
	LimitRanges    []LimitRange    `json:"limitRanges,omitempty"`
	ResourceSlices []ResourceSlice `json:"resourceSlices,omitempty"`
	Budgets        []Budget        `json:"budgets,omitempty"`
	VolumeClaims   []VolumeClaim   `json:"volumeClaims,omitempty"`
	Volumes        []Volume        `json:"volumes,omitempty"`
	StorageClasses []StorageClass  `json:"storageClasses,omitempty"`
	AttachLimits   []AttachLimits  `json:"attachLimits,omitempty"`
	ComputeClasses []ComputeClass  `json:"computeClasses,omitempty"`
	Commitments    []Commitment    `json:"commitments,omitempty"`
	Reservations   []Reservation   `json:"reservations,omitempty"`
	Catalogue      *Catalogue      `json:"catalogue,omitempty"`
	MachineTypes   []MachineType   `json:"machineTypes,omitempty"`

	StorageDrivers         []StorageDriver         `json:"storageDrivers,omitempty"`
	StorageCapacities      []StorageCapacity       `json:"storageCapacities,omitempty"`
	DeviceClasses          []DeviceClass           `json:"deviceClasses,omitempty"`
	ResourceClaims         []ResourceClaim         `json:"resourceClaims,omitempty"`
	ResourceClaimTemplates []ResourceClaimTemplate `json:"resourceClaimTemplates,omitempty"`

	PodTemplates         []PodTemplate         `json:"podTemplates,omitempty"`
	CapacityBuffers      []CapacityBuffer      `json:"capacityBuffers,omitempty"`
	ResourceQuotas       []ResourceQuota       `json:"resourceQuotas,omitempty"`
	CapacityQuotas       []CapacityQuota       `json:"capacityQuotas,omitempty"`
	ProvisioningRequests []ProvisioningRequest `json:"provisioningRequests,omitempty"`
	PodGroups            []PodGroup            `json:"podGroups,omitempty"`

	Problems []Problem `json:"problems,omitempty"` // at most one for an object
	Removed  []Ref     `json:"removed,omitempty"`
}

// Ref names an object of Changes: the JSON name of the field that carries it,
// and its first field (its ID or name), which is empty where there is only one.
type Ref struct {
	Field string `json:"field"`
	Key   string `json:"key,omitempty"`
}

// Problem is something wrong with one object. It stops nothing else, unless it says so.
type Problem struct {
	Object  string `json:"object"`
	Message string `json:"message"`
	// StopsScaleDown is set where evenkeel may not see something that protects a pod.
	StopsScaleDown bool `json:"stopsScaleDown,omitempty"`
}

// SnapshotChunk is part of the whole state. Chunks count from 0, and take
// effect together at their SnapshotEnd.
type SnapshotChunk struct {
	Index   int     `json:"index"`
	Objects Changes `json:"objects"`
}

// SnapshotEnd completes a snapshot, which replaces all that the watcher said before.
type SnapshotEnd struct {
	FirstSequence uint64 `json:"firstSequence"`
	Chunks        int    `json:"chunks"`
}

// Heartbeat says that the watcher is in touch with the API server and has nothing to add.
type Heartbeat struct{}

// Checkpoint is what a service must remember across a restart.
type Checkpoint struct {
	Service string `json:"service"`
	// Memory is private to that service.
	Memory []byte `json:"memory"`
}

// Claim makes one replica the service's only writer, and fences the one before.
type Claim struct {
	Replica string `json:"replica"`
}
