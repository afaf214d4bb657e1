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

// resources keeps count of what is free on each node, of the resources that some class asks for.
type resources struct {
	nodes   *nodeList
	volumes *volumeBinder
	dims    []string
	// expendable holds the shapes of the pods below the priority cut-off, by node.
	expendable map[string][]*events.Shape
}

func newResources(c *state.Cluster, nodes *nodeList, volumes *volumeBinder) resources {
	return resources{nodes, volumes, []string{podsDim: podsResource, cpuDim: "cpu", memoryDim: "memory"}, expendableByNode(c)}
}

// dim returns a resource's index in every node's free room.
func (all *resources) dim(name string) int {
	if d := slices.Index(all.dims, name); d >= 0 {
		return d
	}
	all.dims = append(all.dims, name)
	for _, n := range all.nodes.all {
		n.free = append(n.free, all.room(n, name))
	}
	return len(all.dims) - 1
}

// measure gives a new node its room in every dimension.
func (all *resources) measure(n *Node) {
	pods, cpu, memory := n.Allocatable[podsResource], n.Allocatable["cpu"], n.Allocatable["memory"]
	n.cpu, n.memory = max(cpu, 1), max(memory, 1)
	n.free = append(n.firstDims[:0], pods-all.taken(n, podsResource), cpu-all.taken(n, "cpu"), memory-all.taken(n, "memory"))
	for _, name := range all.dims[len(n.free):] {
		n.free = append(n.free, all.room(n, name))
	}
}

// room is what a node's own pods leave of a resource. Expendable pods take none.
func (all *resources) room(n *Node, name string) int64 {
	if driver, ok := strings.CutPrefix(name, attachPrefix); ok {
		limit, limited := n.AttachLimits[driver]
		if !limited {
			return unlimited
		}
		return int64(limit - all.volumes.attached(n, driver))
	}
	if class, ok := strings.CutPrefix(name, diskPrefix); ok {
		return n.storage(all.volumes.capacityOf(class)).Total
	}
	return n.Allocatable[name] - all.taken(n, name)
}

func (all *resources) taken(n *Node, name string) int64 {
	used := int64(len(n.load.Pods))
	if name != podsResource {
		used = n.load.Requested.Of(name)
	}
	if len(all.expendable)+len(n.Overhead) == 0 {
		return used
	}
	return max(used-all.expendableUse(n, name), n.Overhead[name])
}

func (all *resources) expendableUse(n *Node, name string) (used int64) {
	for _, shape := range all.expendable[n.Name] {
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

func (all *resources) requestsOf(amounts events.Resources) []request {
	requests := []request{{podsDim, 1}}
	for _, name := range slices.Sorted(maps.Keys(amounts)) {
		if amounts[name] > 0 {
			requests = append(requests, request{all.dim(name), amounts[name]})
		}
	}
	return requests
}

// needs is what a pod takes from this node: a volume that is attached already is free.
func (all *resources) needs(c *PodClass, n *Node) []request {
	if len(c.volumes.shared) == 0 {
		return c.requests
	}
	needs := slices.Clone(c.requests)
	for _, claim := range c.volumes.shared {
		if all.volumes.mounts(n, claim.name) {
			dim := all.dim(attachPrefix + claim.driver)
			needs[slices.IndexFunc(needs, func(r request) bool { return r.dim == dim })].amount--
		}
	}
	return needs
}

// shortOf returns the first request that the node has no room for.
func (all *resources) shortOf(c *PodClass, n *Node) (request, bool) {
	for _, r := range all.needs(c, n) {
		free := n.free[r.dim]
		if c.Shape.NeverPreempts {
			free -= all.expendableUse(n, all.dims[r.dim])
		}
		if r.amount > 0 && r.amount > free {
			return r, true
		}
	}
	return request{}, false
}

// Score is how much the scheduler likes a node for its resources, from about 0
// to 2000: the emptier the better, and CPU and memory used alike.
func Score(c *PodClass, n *Node) int64 {
	cpu, memory := (n.free[cpuDim]-c.cpu)*1000/n.cpu, (n.free[memoryDim]-c.memory)*1000/n.memory
	return (cpu+memory)/2 + 1000 - max(cpu-memory, memory-cpu)/2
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
