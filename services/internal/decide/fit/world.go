// Package fit is kube-scheduler's hard rules, evaluated per class of pod, on a
// cluster that a plan can change and change back.
package fit

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/devices"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
)

// DrainTaint keeps pods off a node that is being removed.
const DrainTaint = "ToBeDeletedByClusterAutoscaler"

// World is a cluster as one plan imagines it. It never writes to the state.
type World struct {
	cluster *state.Cluster
	nodes   []*Node
	byName  map[string]*Node
	dims    []string // the resources that some class asks for
	// expendable holds the shapes of the pods below the priority cut-off, by node.
	expendable map[string][]*events.Shape
	classes
	topology
	volumes volumeBinder
	devices deviceClaims
	profiles
	undo []func()
}

// Node is a registered node, or one that a plan expects.
type Node struct {
	// What every check reads comes first, to share a cache line or two.
	free []int64 // by dimension
	// firstDims saves free an allocation.
	firstDims [4]int64
	// domains caches those of the first axes.
	domains [4]domain
	closed  bool
	// deleted says that a closed node no longer counts as a host that pods spread over.
	deleted bool
	// Planned nodes share their Labels, so their Name stands for their hostname.
	Planned bool
	// cpu and memory are its allocatable amounts, and at least 1.
	cpu, memory int64
	profile     int

	Name         string
	Labels       map[string]string
	Taints       []events.Taint
	Allocatable  events.Resources
	AttachLimits map[string]int
	// Overhead is the least that the node's own pods take, their number included.
	Overhead events.Resources
	// Daemons are pods that will be there, but are not in the state yet.
	Daemons []*events.Shape
	// Template is set if the node is planned or starting. It stands in for the storage and devices that the node has not published.
	Template *events.Template

	// zone, if set, saves looking up that label.
	zone   string
	load   *state.Load
	placed []ClassedPod
	// devices is nil until a pod with a claim asks.
	devices *devices.Node
}

// ClassedPod is a pod that the plan has put on a node.
type ClassedPod struct {
	Pod   *state.Pod
	Class *PodClass
}

// NewWorld returns a world without nodes. Pods bound to a node appear with it.
func NewWorld(c *state.Cluster) *World {
	return &World{
		cluster: c, byName: make(map[string]*Node, len(c.Nodes)), expendable: expendableByNode(c),
		nodes: make([]*Node, 0, len(c.Nodes)), dims: []string{podsDim: podsResource, cpuDim: "cpu", memoryDim: "memory"},
		classes:  classes{examples: map[modelKey]*PodClass{}, byNeeds: map[classKey]*PodClass{}, byPod: map[*state.Pod]*PodClass{}},
		topology: newTopology(c), volumes: volumeBinder{cluster: c}, devices: deviceClaims{cluster: c},
		profiles: profiles{lookedAt: map[string]bool{}},
	}
}

// Registered describes a node as the scheduler sees it now.
func Registered(c *state.Cluster, n *events.Node) *Node {
	node := &Node{}
	node.describe(c, state.Host{Node: n})
	return node
}

// Hosts is Registered for all the state's Hosts, and quicker.
func Hosts(c *state.Cluster) []Node {
	nodes := make([]Node, len(c.Hosts))
	for i, host := range c.Hosts {
		nodes[i].describe(c, host)
	}
	return nodes
}

func (n *Node) describe(c *state.Cluster, host state.Host) {
	n.Name, n.Labels, n.Taints, n.Allocatable, n.load, n.zone = host.Name, host.Labels, host.Taints, host.Allocatable, host.Load, host.Zone
	if host.Cordoned {
		n.Taints = withTaint(n.Taints, corev1.TaintNodeUnschedulable)
	}
	if limits := c.AttachLimits[n.Name]; limits != nil {
		n.AttachLimits = limits.Limits
	}
}

func withTaint(taints []events.Taint, key string) []events.Taint {
	return append(slices.Clip(taints), events.Taint{Key: key, Effect: string(corev1.TaintEffectNoSchedule)})
}

// Placed returns the pods that the plan has put on the node.
func (n *Node) Placed() []ClassedPod { return n.placed }

// Closed says whether the plan has emptied the node.
func (n *Node) Closed() bool { return n.closed }

// Domain returns the node's value of a topology key.
func (n *Node) Domain(key string) (string, bool) {
	if n.Planned && key == corev1.LabelHostname {
		return n.Name, true
	}
	if n.zone != "" && key == corev1.LabelTopologyZone {
		return n.zone, true
	}
	value, ok := n.Labels[key]
	return value, ok
}

// Trial is a moment of a world, to which it can be put back.
type Trial struct {
	world *World
	start int
}

// Try begins a trial. What is done from now on stays, unless the trial or an earlier one is undone.
func (w *World) Try() Trial { return Trial{w, len(w.undo)} }

// Undo takes back all that was done since the trial began. The trial goes on, and can be undone again.
func (t Trial) Undo() {
	for w := t.world; len(w.undo) > t.start; {
		last := w.undo[len(w.undo)-1]
		w.undo = w.undo[:len(w.undo)-1]
		last()
	}
}

// OnUndo lets the caller's own bookkeeping be undone with the world.
func (w *World) OnUndo(undo func()) { w.undo = append(w.undo, undo) }

var noLoad state.Load

// Add puts a node in the world, which then owns it. Registered nodes come first, and no trial takes them out.
func (w *World) Add(n *Node) *Node {
	if n.free = n.firstDims[:0]; n.load == nil {
		n.load = cmp.Or(w.cluster.Loads[n.Name], &noLoad)
	}
	n.cpu, n.memory = max(n.Allocatable["cpu"], 1), max(n.Allocatable["memory"], 1)
	for _, name := range w.dims {
		n.free = append(n.free, w.room(n, name))
	}
	w.nodes = append(w.nodes, n)
	w.byName[n.Name] = n
	if w.register(n, 1); !n.Planned {
		w.outdate()
		return n
	}
	w.OnUndo(func() {
		w.register(n, -1)
		delete(w.byName, n.Name)
		w.nodes = w.nodes[:len(w.nodes)-1]
	})
	return n
}

// AddDomains makes the zone and the other wide domains of an imagined node count for spread. The node itself takes no pod.
func (w *World) AddDomains(n *Node) {
	n.closed, n.deleted = true, true
	w.Add(n)
}

// Place puts a pod on a node without asking whether it fits.
func (w *World) Place(g ClassedPod, n *Node) {
	if claims := g.Class.claims; claims != nil {
		w.OnUndo(w.devices.all().Allocate(claims, w.devices.on(n)))
	}
	taken := w.needs(g.Class, n)
	for _, r := range taken {
		n.free[r.dim] -= r.amount
	}
	n.placed = append(n.placed, g)
	g.Class.kin.settle(n, 1)
	w.OnUndo(func() {
		g.Class.kin.settle(n, -1)
		n.placed = n.placed[:len(n.placed)-1]
		for _, r := range taken {
			n.free[r.dim] += r.amount
		}
	})
}

// Close taints and empties a node, as a drain does. It stays a topology
// domain, because its pods must find their place before it is deleted.
func (w *World) Close(n *Node) {
	if n.closed {
		return
	}
	taints := n.Taints
	become := func(closed bool, taints []events.Taint) {
		w.register(n, -1)
		n.closed, n.Taints = closed, taints
		w.register(n, 1)
	}
	become(true, withTaint(taints, DrainTaint))
	w.OnUndo(func() { become(false, taints) })
}

// Delete takes a closed node out of the hosts that pods spread over. Its zone still counts:
// the scheduler would let a workload leave that zone altogether, which is not what its owner meant.
func (w *World) Delete(n *Node) {
	become := func(deleted bool) {
		w.register(n, -1)
		n.deleted = deleted
		w.register(n, 1)
	}
	was := n.deleted
	become(true)
	w.OnUndo(func() { become(was) })
}

// Linger counts a pod of a closed node for spread and affinity again, or with -1 stops that.
func (w *World) Linger(c *PodClass, n *Node, sign int) {
	c.kin.settle(n, sign)
	w.OnUndo(func() { c.kin.settle(n, -sign) })
}

// register adds a node and its pods to every count, or with -1 takes them out.
func (w *World) register(n *Node, sign int) {
	for _, s := range w.scopes {
		s.add(n, sign)
	}
	if n.closed {
		return
	}
	if len(w.counters) > 0 {
		for _, p := range n.load.Pods {
			if kin := w.kins[p.Spec]; kin != nil && len(kin.feeds) > 0 && !w.cluster.Expendable(p.Spec) {
				kin.count(n, sign, p.GoneBy != 0)
			}
		}
	}
	for _, shape := range n.Daemons {
		w.kinOf(shape).settle(n, sign)
	}
	for _, g := range n.placed {
		g.Class.kin.settle(n, sign)
	}
}

// Nodes returns the world's nodes, in the order that they were added.
func (w *World) Nodes() []*Node { return w.nodes }
