package disrupt

import (
	"fmt"

	"evenkeel.dev/evenkeel/services/internal/decide/inventory"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
)

// largeShare is the most of the spare room that a node counts as taking. So when little is left a large node
// goes before a small one, which would use up the room that the large one needs.
const largeShare = 0.25

// spareRoom is the CPU and memory that no pod has requested, on the nodes that have the same taints.
type spareRoom struct{ cpu, memory int64 }

// spareRooms has the room in which each group has a part.
type spareRooms map[*inventory.Group]*spareRoom

func spareRoomsOf(cluster *state.Cluster, all []*candidate) spareRooms {
	rooms, byTaints := spareRooms{}, map[string]*spareRoom{}
	for _, c := range all {
		if c.Group == nil {
			continue
		}
		if rooms[c.Group] == nil {
			taints := c.Group.Taints
			if c.Group.Template != nil {
				taints = c.Group.Template.Taints
			}
			key := fmt.Sprint(taints)
			if byTaints[key] == nil {
				byTaints[key] = &spareRoom{}
			}
			rooms[c.Group] = byTaints[key]
		}
		if room, requested := rooms[c.Group], &cluster.Loads[c.Name].Requested; c.Ready() {
			room.cpu += c.Member.Allocatable["cpu"] - requested.Of("cpu")
			room.memory += c.Member.Allocatable["memory"] - requested.Of("memory")
		}
	}
	return rooms
}

// shareOf is how much of the spare room would go with a node, by the resource of which it takes most.
func (rooms spareRooms) shareOf(c *candidate) float64 {
	room, size := rooms[c.Group], c.Member.Allocatable
	share := func(taken, spare int64) float64 { return float64(max(taken, 1)) / float64(max(spare, 1)) }
	return min(max(share(size["cpu"], room.cpu), share(size["memory"], room.memory)), largeShare)
}

// remove takes away a node's own spare room, and what its pods need elsewhere.
func (rooms spareRooms) remove(c *candidate) {
	if room := rooms[c.Group]; c.Ready() {
		room.cpu -= c.Member.Allocatable["cpu"]
		room.memory -= c.Member.Allocatable["memory"]
	}
}
