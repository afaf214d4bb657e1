package fit

import (
	"maps"
	"math"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
)

const (
	podsResource = "pods"
	// attachPrefix makes a resource of a CSI driver's attach limit. No real name has a space.
	attachPrefix = "volumes of "
	// diskPrefix makes one of a storage class's capacity.
	diskPrefix = "in storage class "
	unlimited  = math.MaxInt32
)

// The dimensions that every world has.
const (
	podsDim = iota
	cpuDim
	memoryDim
)

type request struct {
	dim    int
	amount int64
}

// dim returns a resource's index in every node's free room.
func (w *World) dim(name string) int {
	if d := slices.Index(w.dims, name); d >= 0 {
		return d
	}
	w.dims = append(w.dims, name)
	w.outdate()
	for _, n := range w.nodes {
		n.free = append(n.free, w.room(n, name))
	}
	return len(w.dims) - 1
}

// room is what a node's own pods leave of a resource. Expendable pods take none.
func (w *World) room(n *Node, name string) int64 {
	if driver, ok := strings.CutPrefix(name, attachPrefix); ok {
		limit, limited := n.AttachLimits[driver]
		if !limited {
			return unlimited
		}
		return int64(limit - w.volumes.attached(n, driver))
	}
	if class, ok := strings.CutPrefix(name, diskPrefix); ok {
		return n.storage(w.volumes.capacityOf(class)).Total
	}
	used := int64(len(n.load.Pods))
	if name != podsResource {
		used = n.load.Requested.Of(name)
	}
	return n.Allocatable[name] - max(used-w.expendableUse(n, name), n.Overhead[name])
}

func (w *World) expendableUse(n *Node, name string) (used int64) {
	for _, shape := range w.expendable[n.Name] {
		if used += shape.Requests[name]; name == podsResource {
			used++
		}
	}
	return used
}

// expendableByNode returns the shapes of the bound pods below the priority cut-off.
func expendableByNode(c *state.Cluster) map[string][]*events.Shape {
	byNode := map[string][]*events.Shape{}
	for _, alike := range c.Prioritised {
		if !c.Expendable(alike[0]) {
			continue
		}
		for _, shape := range alike {
			for _, p := range c.Bound[shape.ID] {
				byNode[p.Node] = append(byNode[p.Node], shape)
			}
		}
	}
	return byNode
}

func (w *World) requestsOf(all events.Resources) []request {
	requests := []request{{podsDim, 1}}
	for _, name := range slices.Sorted(maps.Keys(all)) {
		if all[name] > 0 {
			requests = append(requests, request{w.dim(name), all[name]})
		}
	}
	return requests
}

// needs is what a pod takes from this node: a volume that is attached already is free.
func (w *World) needs(c *PodClass, n *Node) []request {
	if len(c.volumes.shared) == 0 {
		return c.requests
	}
	needs := slices.Clone(c.requests)
	for _, claim := range c.volumes.shared {
		if w.volumes.mounts(n, claim.name) {
			dim := w.dim(attachPrefix + claim.driver)
			needs[slices.IndexFunc(needs, func(r request) bool { return r.dim == dim })].amount--
		}
	}
	return needs
}

// shortOf returns the first request that the node has no room for.
func (w *World) shortOf(c *PodClass, n *Node) (request, bool) {
	for _, r := range w.needs(c, n) {
		free := n.free[r.dim]
		if c.Shape.NeverPreempts {
			free -= w.expendableUse(n, w.dims[r.dim])
		}
		if r.amount > 0 && r.amount > free {
			return r, true
		}
	}
	return request{}, false
}

// HasRoom applies the limits on resources, volumes and devices alone.
func (w *World) HasRoom(c *PodClass, n *Node) bool {
	if !c.plainRoom {
		_, short := w.shortOf(c, n)
		return !short && w.devices.fit(c, n)
	}
	for _, r := range c.requests {
		if r.amount > n.free[r.dim] {
			return false
		}
	}
	return true
}

// Holds returns how many pods of a class the node's room would take.
func (w *World) Holds(c *PodClass, n *Node) int {
	if !c.plainRoom && !w.HasRoom(c, n) {
		return 0
	}
	most := int64(unlimited)
	for _, r := range c.own {
		most = min(most, max(n.free[r.dim], 0)/r.amount)
	}
	return w.devices.holds(c, n, int(most))
}

// Score is how much the scheduler likes a node for its resources, from about 0
// to 2000: the emptier the better, and CPU and memory used alike.
func (w *World) Score(c *PodClass, n *Node) int64 {
	cpu, memory := (n.free[cpuDim]-c.cpu)*1000/n.cpu, (n.free[memoryDim]-c.memory)*1000/n.memory
	return (cpu+memory)/2 + 1000 - max(cpu-memory, memory-cpu)/2
}

// Size returns what each pod of a class takes, in the order of Room. It leaves out the volumes that they share.
func (w *World) Size(c *PodClass) []int64 {
	size := make([]int64, len(w.dims))
	for _, r := range c.own {
		size[r.dim] = r.amount
	}
	return append(size, w.devices.size(c)...)
}

// Room returns what is free on a node, for each resource that a class asks for.
func (w *World) Room(n *Node) []int64 {
	room := slices.Clone(n.free)
	for d := range room {
		room[d] = max(room[d], 0)
	}
	return append(room, w.devices.room(n)...)
}

// Amount writes an amount of a resource as Kubernetes does.
func Amount(name string, amount int64) string {
	switch {
	case name == "cpu":
		return resource.NewMilliQuantity(amount, resource.DecimalSI).String()
	case name == "memory" || name == "ephemeral-storage" || strings.HasPrefix(name, "hugepages-") || strings.HasPrefix(name, diskPrefix):
		return bytesText(amount)
	default:
		return resource.NewQuantity(amount, resource.DecimalSI).String()
	}
}

func bytesText(amount int64) string {
	if amount < 1<<20 {
		return resource.NewQuantity(amount, resource.DecimalSI).String()
	}
	return resource.NewQuantity(amount&^(1<<20-1), resource.BinarySI).String()
}
