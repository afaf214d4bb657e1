package events

// VolumeClaim is a PersistentVolumeClaim.
type VolumeClaim struct {
	Name         string `json:"name"`
	Volume       string `json:"volume,omitempty"` // empty while unbound
	Class        string `json:"class,omitempty"`
	SelectedNode string `json:"selectedNode,omitempty"`
	Deleting     bool   `json:"deleting,omitempty"`
	// AccessModes to Selector decide which free volume can serve the claim.
	AccessModes []string  `json:"accessModes,omitempty"`
	Bytes       int64     `json:"bytes,omitempty"`
	Block       bool      `json:"block,omitempty"`
	Selector    *Selector `json:"selector,omitempty"` // nil accepts any volume
}

// Volume is a PersistentVolume.
type Volume struct {
	Name string `json:"name"`
	// Driver is the CSI driver that attaches it, also for a migrated in-tree volume.
	Driver       string            `json:"driver,omitempty"`
	NodeAffinity []NodeTerm        `json:"nodeAffinity,omitempty"`
	Labels       map[string]string `json:"labels,omitempty"`
	Class        string            `json:"class,omitempty"`
	Claim        string            `json:"claim,omitempty"` // bound to, or set aside for
	Available    bool              `json:"available,omitempty"`
	AccessModes  []string          `json:"accessModes,omitempty"`
	Bytes        int64             `json:"bytes,omitempty"`
	Block        bool              `json:"block,omitempty"`
}

// StorageClass says where, and when, a claim's volume is made.
type StorageClass struct {
	Name string `json:"name"`
	// Driver is empty if the class provisions nothing.
	Driver            string     `json:"driver,omitempty"`
	WaitsForPod       bool       `json:"waitsForPod,omitempty"`
	AllowedTopologies []NodeTerm `json:"allowedTopologies,omitempty"`
	Default           bool       `json:"default,omitempty"`
	// Created is set for a default class, since the newest of several wins.
	Created Time `json:"created,omitempty"`
}

// AttachLimits is how many volumes each CSI driver can attach to a node.
// A driver without a limit is left out.
type AttachLimits struct {
	Node   string         `json:"node"`
	Limits map[string]int `json:"limits,omitempty"`
}

// StorageDriver is a CSIDriver.
type StorageDriver struct {
	Name string `json:"name"`
	// ReportsCapacity says that the scheduler provisions a volume only where a StorageCapacity has room for it.
	ReportsCapacity bool `json:"reportsCapacity,omitempty"`
}

// StorageCapacity is a CSIStorageCapacity: the room that a storage class has for some nodes.
type StorageCapacity struct {
	Name  string    `json:"name"`
	Class string    `json:"class"`
	Nodes *Selector `json:"nodes,omitempty"`
	Bytes int64     `json:"bytes,omitempty"`
	// LargestVolume is the object's maximumVolumeSize, or else its capacity.
	LargestVolume int64 `json:"largestVolume,omitempty"`
}
