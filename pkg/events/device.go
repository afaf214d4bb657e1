package events

// ResourceSlice is devices that a driver publishes for dynamic resource allocation.
type ResourceSlice struct {
	Name   string `json:"name"`
	Driver string `json:"driver"`
	// Node is empty unless the devices are one node's.
	Node string `json:"node,omitempty"`
	// Pool is complete when it has PoolSize slices of its newest Generation.
	Pool       string   `json:"pool,omitempty"`
	Generation int64    `json:"generation,omitempty"`
	PoolSize   int      `json:"poolSize,omitempty"`
	Devices    []Device `json:"devices,omitempty"`
	// Spec is the rest of its resource.k8s.io/v1 spec, in JSON. Alike nodes have the same.
	Spec string `json:"spec,omitempty"`
}

// Device is one device of a slice, in the order of its spec.
type Device struct {
	Name       string                     `json:"name"`
	Attributes map[string]DeviceAttribute `json:"attributes,omitempty"`
}

// DeviceAttribute is a value of type "string", "version", "int" or "bool".
type DeviceAttribute struct {
	Type  string `json:"type"`
	Value string `json:"value"`
}

// DeviceClass is the devices that match all its CEL selectors.
type DeviceClass struct {
	Name      string   `json:"name"`
	Selectors []string `json:"selectors,omitempty"`
}

// ResourceClaimTemplate gives each pod that names it a claim of its own.
type ResourceClaimTemplate struct {
	Name string `json:"name"`
	// Devices is the requests and constraints of a resource.k8s.io/v1 claim, in JSON. It is empty if they are invalid.
	Devices string `json:"devices,omitempty"`
}

// ResourceClaim asks for devices.
type ResourceClaim struct {
	Name string `json:"name"`
	// Devices is as in a ResourceClaimTemplate.
	Devices  string `json:"devices,omitempty"`
	Deleting bool   `json:"deleting,omitempty"`
	// Pod to Entry are set if it was made from a template: for which pod, and for which entry of its resourceClaims.
	Pod    string `json:"pod,omitempty"`
	PodUID string `json:"podUID,omitempty"`
	Entry  string `json:"entry,omitempty"`
	// Allocation is nil until the scheduler has chosen its devices.
	Allocation *DeviceAllocation `json:"allocation,omitempty"`
	// Full says that it is reserved for as many pods as a claim can be.
	Full bool `json:"full,omitempty"`
}

// DeviceAllocation is the devices that a claim holds. It leaves out those held for admin access, which stay free.
type DeviceAllocation struct {
	Devices []AllocatedDevice `json:"devices,omitempty"`
	// Nodes can use them. Without terms, all can.
	Nodes []NodeTerm `json:"nodes,omitempty"`
}

// AllocatedDevice is a device, or a share of one.
type AllocatedDevice struct {
	Driver string `json:"driver"`
	Pool   string `json:"pool"`
	Device string `json:"device"`
	Shared bool   `json:"shared,omitempty"`
	// Consumed is the quantities that a share takes of the device's capacity.
	Consumed map[string]string `json:"consumed,omitempty"`
}

// DeviceSource is an entry of a pod's resourceClaims. It names a claim or a template, in the pod's namespace.
type DeviceSource struct {
	Name     string `json:"name"`
	Claim    string `json:"claim,omitempty"`
	Template string `json:"template,omitempty"`
}
