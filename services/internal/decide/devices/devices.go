// Package devices allocates device claims in a plan, with the allocator that kube-scheduler uses.
//
// The allocator is slow, and a cluster has few kinds of node and of claim. So each question is put in terms that leave out which node
// and which pod it is about, and its answer is kept for the rest of the plan.
package devices

import (
	"slices"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/reason"
	"evenkeel.dev/evenkeel/services/internal/decide/selector"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
)

// Cluster is the devices of one plan, with what it has allocated so far. It never writes to the state.
type Cluster struct {
	pools     *pools
	claims    *claimIndex
	allocator *allocator
	// shared has the nodes that can use each shared claim that the plan has allocated.
	shared map[string]location
	packing
}

// location is one node, or else the nodes that match.
type location struct {
	node    *Node
	matches selector.NodeMatcher
}

func (l location) includes(n *Node) bool {
	return l.node == n || l.node == nil && l.matches(n.name, n.labels)
}

// New indexes a cluster's slices and claims.
func New(c *state.Cluster) *Cluster {
	all := newPools(c)
	asks := newAllocator(c, all.usages)
	return &Cluster{pools: all, claims: newClaimIndex(c, asks), allocator: asks, shared: map[string]location{}}
}

// Registered returns the devices that a node can use. The template, if given, stands in for the drivers that have published none yet.
func (c *Cluster) Registered(name string, labels map[string]string, t *events.Template) *Node {
	return c.pools.registered(name, labels, t)
}

// Planned returns those of a new node. The template may be nil.
func (c *Cluster) Planned(name string, labels map[string]string, t *events.Template) *Node {
	return c.pools.planned(name, labels, t)
}

// ClaimsOf returns what a pod needs on its next node.
func (c *Cluster) ClaimsOf(p *state.Pod) *Claims {
	claims := c.claims.of(p)
	c.note(claims.own, c.allocator)
	return claims
}

// unallocated returns the claims to allocate for one more pod on a node, or the name of one that is allocated elsewhere.
func (c *Cluster) unallocated(claims *Claims, n *Node) (r *request, elsewhere string) {
	for _, pinned := range claims.allocated {
		if !pinned.nodes(n.name, n.labels) {
			return nil, pinned.name
		}
	}
	var more []*claim
	for _, shared := range claims.shared {
		switch at, allocated := c.shared[shared.name]; {
		case !allocated:
			more = append(more, shared.claim)
		case !at.includes(n):
			return nil, shared.name
		}
	}
	if len(more) == 0 {
		return claims.own, ""
	}
	return c.allocator.request(slices.Concat(more, claims.own.claims)), ""
}

// Fits says whether a node can serve a pod's claims.
func (c *Cluster) Fits(claims *Claims, n *Node) bool {
	r, _ := c.unallocated(claims, n)
	return claims.Unusable == "" && r != nil && c.allocator.ask(r, n).fits
}

// Why is for claims that do not fit.
func (c *Cluster) Why(claims *Claims, n *Node) events.Reason {
	r, elsewhere := c.unallocated(claims, n)
	if r == nil {
		return reason.Because(reason.Devices, "device claim %s is allocated where this node cannot use it", elsewhere)
	}
	if failure := c.allocator.ask(r, n).failure; failure != "" {
		return reason.Because(reason.DeviceClaimUnusable, "%s", failure)
	}
	return reason.Because(reason.Devices, "the pod claims %s; %s", r.describe(), n.describe())
}

// Allocate gives a pod its devices, if the node has them, and returns how to take that back.
func (c *Cluster) Allocate(claims *Claims, n *Node) (undo func()) {
	if !c.Fits(claims, n) {
		return func() {}
	}
	r, _ := c.unallocated(claims, n)
	given := c.allocator.ask(r, n)
	before := n.use(given.usages)
	var first []string
	for _, shared := range claims.shared {
		if _, allocated := c.shared[shared.name]; !allocated {
			at := location{matches: given.nodes[len(first)]}
			if at.matches == nil {
				at.node = n
			}
			c.shared[shared.name], first = at, append(first, shared.name)
		}
	}
	return func() {
		n.use(before)
		for _, name := range first {
			delete(c.shared, name)
		}
	}
}

// Holds returns for how many such pods a node has devices, up to most.
func (c *Cluster) Holds(claims *Claims, n *Node, most int) int {
	if most == 0 || !c.Fits(claims, n) {
		return 0
	}
	defer c.Allocate(claims, n)()
	return 1 + c.allocator.repeats(claims.own, n, most-1)
}
