package events

// ResourceSlice is devices that a driver publishes for dynamic resource allocation.
type ResourceSlice struct {
	Name   string `json:"name"`
	Driver string `json:"driver"`
	// Node is empty unless the devices are one node's.
	Node string `json:"node,omitempty"`
}
