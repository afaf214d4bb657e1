package fit

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/devices"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
)

// Node is a registered node, or one that a plan expects.
type Node struct {
	// What every check reads comes first, to share a cache line or two.
	free []int64 // by dimension
	// firstDims saves free an allocation.
	firstDims [4]int64
	// domains caches those of the first topologyKeys.
	domains [4]domain
	closed  bool
	// deleted says that a closed node no longer counts as a host that pods spread over.
	deleted bool
	// Planned nodes share their Labels, so their Name stands for their hostname.
	Planned bool
	profile int32
	// cpu and memory are its allocatable amounts, and at least 1.
	cpu, memory int64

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
