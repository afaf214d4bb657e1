package placement

import (
	"slices"

	"evenkeel.dev/evenkeel/services/internal/decide/demand"
	"evenkeel.dev/evenkeel/services/internal/decide/fit"
	"evenkeel.dev/evenkeel/services/internal/decide/inventory"
)

// Hosts are the nodes to try for a demand, in order.
type Hosts struct {
	nodes []*inventory.Node
	// room, if set, indexes the nodes, and from is the first of them to try.
	room *fit.RoomIndex
	from int
}

// Plain returns hosts that are all visited, which is quickest for a single demand.
func Plain(nodes []*inventory.Node) Hosts { return Hosts{nodes: nodes} }

// Indexed returns hosts for many demands to go through. It resets the index.
func Indexed(nodes []*inventory.Node, room *fit.RoomIndex) Hosts {
	room.Reset(len(nodes), func(at int) *fit.Node { return nodes[at].Node })
	return Hosts{nodes: nodes, room: room}
}

// Split returns the hosts before a position, and the others.
func (h Hosts) Split(at int) (before, rest Hosts) {
	return Hosts{h.nodes[:at], h.room, h.from}, Hosts{h.nodes, h.room, at}
}

func (h Hosts) next(c *fit.PodClass, at int) int {
	if h.room == nil {
		return at
	}
	return h.room.NextWithRoom(c, at, len(h.nodes))
}

// FirstFitOne is FirstFit for one demand.
func FirstFitOne(c *Cluster, d *demand.Demand, hosts Hosts) {
	c.roomy = slices.Grow(c.roomy, len(hosts.nodes))
	for placed := -1; placed != d.Placed && d.Unplaced() && d.Class.Unusable() == ""; {
		placed = d.Placed
		roomy := c.roomy[:0]
		for at := hosts.next(d.Class, hosts.from); at < len(hosts.nodes); at = hosts.next(d.Class, at+1) {
			n := hosts.nodes[at]
			hasRoom := c.World.HasRoom(d.Class, n.Node)
			if hasRoom {
				Put(c, d, n, d.Waiting())
			}
			if hosts.room != nil {
				hosts.room.Visited(at)
			}
			if !d.Unplaced() {
				return
			}
			if hasRoom && !d.Class.Independent() {
				roomy = append(roomy, n)
			}
		}
		hosts = Plain(roomy)
	}
}
