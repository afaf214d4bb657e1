package groups_test

import (
	"testing"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/groups"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
)

func TestAnEmptyGroupKeepsWhatItDeclaresBesideANodeOfItsMachineType(t *testing.T) {
	size := events.Resources{"cpu": 4000, "memory": 16 << 30, "pods": 110}
	node := events.Node{
		Name: "n", Ready: true, Labels: map[string]string{"node.kubernetes.io/instance-type": "n2"},
		Capacity: size, Allocatable: events.Resources{"cpu": 3920, "memory": 13 << 30, "pods": 110},
	}
	empty := events.NodeGroup{
		ID: "dense", Max: 1, MachineType: "n2", Capacity: size,
		Reserved: events.Resources{"cpu": 480, "memory": 4 << 30}, StaticPods: events.Resources{"cpu": 100, "pods": 1},
	}
	got := groups.Compute(state.Of(&events.Changes{Nodes: []events.Node{node}, NodeGroups: []events.NodeGroup{empty}}, 1), 1).Templates[0]
	if got.Allocatable["cpu"] != 3520 || got.Allocatable["memory"] != 13<<30 || got.Overhead["cpu"] != 100 || got.Overhead["pods"] != 1 {
		t.Errorf("it has %v, of which %v is taken", got.Allocatable, got.Overhead)
	}
}
