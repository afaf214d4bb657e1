package pools_test

import (
	"fmt"
	"slices"
	"testing"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/provider/pools"
)

func TestAPoolIsAGroupInEachZone(t *testing.T) {
	const zone, machineType = "topology.kubernetes.io/zone", "node.kubernetes.io/instance-type"
	nodes := []events.Node{
		{Name: "1", Labels: map[string]string{"cloud.google.com/gke-nodepool": "web", zone: "a", "team": "x"}},
		{Name: "2", Labels: map[string]string{"cloud.google.com/gke-nodepool": "web", zone: "a"}},
		{Name: "3", Labels: map[string]string{"cloud.google.com/gke-nodepool": "web", zone: "b"}},
		{Name: "4", Labels: map[string]string{"kubernetes.azure.com/agentpool": "db"}},
		{Name: "5", Labels: map[string]string{"agentpool": "virtual"}, Virtual: true},
		{Name: "6"},
		{Name: "7", Labels: map[string]string{pools.KarpenterLabel: "any", zone: "a", machineType: "m.4"}},
		{Name: "8", Labels: map[string]string{pools.KarpenterLabel: "any", zone: "a", machineType: "m.8"}},
		{Name: "9", Labels: map[string]string{pools.KarpenterLabel: "any", zone: "a", machineType: "m.8", "lifecycle": "spot"}},
	}
	check := func(labels []string, want ...string) {
		var got []string
		for _, g := range pools.Inventory(nodes, labels).NodeGroups {
			got = append(got, fmt.Sprint(g.ID, " ", g.Target))
		}
		if !slices.Equal(got, want) {
			t.Errorf("by %v: got %q, want %q", labels, got, want)
		}
	}
	check(nil, "NodePool/any/a/m.4 1", "NodePool/any/a/m.8 1", "NodePool/any/a/m.8/spot 1",
		"NodePool/db 1", "NodePool/web/a 2", "NodePool/web/b 1")
	check([]string{"team"}, "NodePool/x/a 1")
}
