package scenario

import (
	"maps"
	"slices"

	"evenkeel.dev/evenkeel/pkg/events"
)

func (l *line) bytes(key, fallback string) int64 {
	return new(l.quantity(l.text(key, fallback))).Value()
}

// addStorageCapacity has the driver report free=SIZE and largest=SIZE of a class for the nodes with on=KEY:VALUE.
// Without that, it has reported nothing yet.
func (c *Cluster) addStorageCapacity(l *line) {
	changes := events.Changes{StorageDrivers: []events.StorageDriver{{Name: driver, ReportsCapacity: true}}}
	if labels := l.pairs("on"); len(labels) > 0 {
		capacity := events.StorageCapacity{Name: l.name(), Class: l.name(), Nodes: &events.Selector{}, Bytes: l.bytes("free", "0")}
		capacity.LargestVolume = l.bytes("largest", l.text("free", "0"))
		for _, key := range slices.Sorted(maps.Keys(labels)) {
			capacity.Name += " " + labels[key]
			selects := events.Requirement{Key: key, Operator: "In", Values: []string{labels[key]}}
			capacity.Nodes.Requirements = append(capacity.Nodes.Requirements, selects)
		}
		changes.StorageCapacities = []events.StorageCapacity{capacity}
	}
	c.apply(changes)
}
