package inventory

import (
	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/groups"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
	"evenkeel.dev/evenkeel/services/internal/decide/storage"
)

// awaitDrivers counts a young node as starting until its drivers have published what its template has. Else it would be bought again.
func awaitDrivers(c *state.Cluster, nodes []*Node, now events.Time) {
	var claimed []*storage.Class
	indexed := false
	for _, n := range nodes {
		if n.Member.Phase != groups.Ready || now >= n.Member.StartedBy || n.Group == nil || n.Member.Machine.Outdated {
			continue
		}
		t := n.Group.Template
		if t == nil || len(t.Storage) == 0 {
			continue
		}
		if !indexed {
			claimed, indexed = storage.Claimed(c), true
		}
		for _, class := range claimed {
			if t.Storage[class.Name] > 0 && !class.On(n.Labels).Reported {
				n.Member.Phase = groups.Starting
			}
		}
	}
}
