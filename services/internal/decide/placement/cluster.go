// Package placement answers where pods would go. Copying a large cluster for each trial would be too slow,
// so the stages of a plan hand one Cluster on, and undo what they have only tried.
package placement

import (
	"cmp"
	"maps"
	"slices"
	"strconv"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/demand"
	"evenkeel.dev/evenkeel/services/internal/decide/evict"
	"evenkeel.dev/evenkeel/services/internal/decide/fit"
	"evenkeel.dev/evenkeel/services/internal/decide/inventory"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
	"evenkeel.dev/evenkeel/services/internal/decide/supply"
)

// Cluster is a cluster to try things on.
type Cluster struct {
	World     *fit.World
	State     *state.Cluster
	Grouping  *events.Grouping
	Inventory *inventory.Inventory
	Supply    *supply.Supply
	Judge     *evict.Judge
	// ScaleUps are the earlier orders, with the packing that each was made for.
	ScaleUps []state.ScaleUp
	// Unneeded are the nodes that a soft taint makes the scheduler avoid.
	Unneeded state.Times

	successors *evict.Successors
	steering   map[string]state.Steering
	orders     []Purchase
	tried      map[*inventory.Node]Purchase
	// expected replaces the templates of groups that are likely to hold back some of their declared room.
	expected map[*inventory.Group]*events.Template
	serial   int
	// retriesFail leaves out the coming nodes of groups whose last growth failed.
	retriesFail bool
	// successorsOn keeps what Successors has worked out, since every trial asks again.
	successorsOn map[*inventory.Node][]*state.Pod
	// room and roomy are scratch space for FirstFit.
	room  fit.RoomIndex
	roomy []*inventory.Node
}

// New takes an inventory's world over.
func New(s *state.State, now events.Time, inv *inventory.Inventory, offered *supply.Supply) *Cluster {
	c := &Cluster{
		World: inv.World, State: s.Cluster, Grouping: s.Grouping, Inventory: inv, Supply: offered, Judge: evict.NewJudge(s.Cluster, now),
		ScaleUps: slices.Clone(inv.ScaleUps), Unneeded: s.Memory.Unneeded, steering: s.Memory.Steering,
		tried: map[*inventory.Node]Purchase{}, successorsOn: map[*inventory.Node][]*state.Pod{},
	}
	c.Judge.Surges, c.successors = inv.Memory.Surges, evict.NewSuccessors(c.Judge)
	for i := range c.ScaleUps {
		c.ScaleUps[i].Nodes = slices.Clone(c.ScaleUps[i].Nodes)
	}
	return c
}

// Try begins a trial. Undoing it takes back the pods placed, the nodes added, ordered or emptied, and what they took of any limit.
func (c *Cluster) Try() fit.Trial { return c.World.Try() }

// Template returns what the next node of a group is taken to be, or nil.
func (c *Cluster) Template(g *inventory.Group) *events.Template {
	return cmp.Or(c.expected[g], g.Template)
}

// ExpectReserves packs a group that has shown no node on the room that one is likely to have.
// That is a guess, so it yields to a pod that needs the declared room.
func (c *Cluster) ExpectReserves(lists ...[]*demand.Demand) {
	demands := slices.Concat(lists...)
	c.expected = map[*inventory.Group]*events.Template{}
	for _, g := range c.Inventory.Groups {
		if g.Template == nil || len(g.Template.Reserve) == 0 {
			continue
		}
		t := *g.Template
		t.Allocatable = maps.Clone(t.Allocatable)
		for name, amount := range t.Reserve {
			room := t.Allocatable[name] - t.Overhead[name]
			needsAll := func(d *demand.Demand) bool {
				return d.Class.Shape.Requests[name] > room-amount && HasRoomFor(g.Template, d)
			}
			if !slices.ContainsFunc(demands, needsAll) {
				t.Allocatable[name] -= amount
			}
		}
		c.expected[g] = &t
	}
}

// ExpectDeclared ends ExpectReserves, so that a refusal is explained by what is known.
func (c *Cluster) ExpectDeclared() { c.expected = nil }

// ExpectRetriesToFail counts on no coming node of a group whose last growth failed, until the trial is undone.
func (c *Cluster) ExpectRetriesToFail() {
	c.retriesFail = true
	c.World.OnUndo(func() { c.retriesFail = false })
}

// HasRoomFor says whether an empty node has the resources for one of the pods.
func HasRoomFor(t *events.Template, d *demand.Demand) bool {
	for name, amount := range d.Class.Shape.Requests {
		if amount > t.Allocatable[name]-t.Overhead[name] {
			return false
		}
	}
	return true
}

// AddNode adds an empty node of a group that has a template, and charges nothing for it.
func (c *Cluster) AddNode(g *inventory.Group) *inventory.Node {
	return &inventory.Node{Group: g, Node: c.World.Add(c.nextNode(g))}
}

// AddDomains makes the zone of a group count for spread, with a node or without.
func (c *Cluster) AddDomains(g *inventory.Group) { c.World.AddDomains(c.nextNode(g)) }

func (c *Cluster) nextNode(g *inventory.Group) *fit.Node {
	c.serial++
	t := c.Template(g)
	return &fit.Node{
		Name: "new node " + strconv.Itoa(c.serial), Planned: true, Labels: t.Labels, Taints: t.Taints,
		Allocatable: t.Allocatable, AttachLimits: t.AttachLimits, Overhead: t.Overhead, Daemons: g.Daemons, Template: t,
	}
}

// Probes are empty nodes, one of each offering, to ask the rules about.
type Probes map[*supply.Offering]*inventory.Node

// Probe adds the probes of the wanted offerings, or of all if that is nil.
func (c *Cluster) Probe(wanted func(*supply.Offering) bool) Probes {
	return c.ProbeAmong(c.Supply.Offerings, wanted)
}

// ProbeAmong is Probe for only some offerings.
func (c *Cluster) ProbeAmong(offerings []*supply.Offering, wanted func(*supply.Offering) bool) Probes {
	probes := Probes{}
	for _, o := range offerings {
		if o.Template != nil && (wanted == nil || wanted(o)) {
			probes[o] = c.AddNode(o.Group)
		}
	}
	return probes
}

// Prober is for probing many times over while no template changes. It adds the same nodes each time, so the last must have been undone.
type Prober struct {
	cluster *Cluster
	made    Probes
}

// NewProber has made no probe yet.
func NewProber(c *Cluster) Prober { return Prober{c, Probes{}} }

// Probe adds the probes of offerings that have a template.
func (p Prober) Probe(offerings []*supply.Offering) Probes {
	probes := make(Probes, len(offerings))
	for _, o := range offerings {
		if p.made[o] == nil {
			p.made[o] = &inventory.Node{Group: o.Group, Node: p.cluster.nextNode(o.Group)}
		}
		probes[o] = p.made[o]
		p.cluster.World.Add(probes[o].Node)
	}
	return probes
}
