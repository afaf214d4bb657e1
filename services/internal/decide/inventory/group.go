package inventory

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"k8s.io/utils/ptr"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/groups"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
)

// Group is a node group as one plan sees it.
type Group struct {
	*events.NodeGroup
	Template *events.Template // nil if unknown
	Daemons  []*events.Shape
	// Zone is the label of its nodes, or else its failure domain.
	Zone string
	// Similar is the groups like this one, itself included.
	Similar []*Group
	Nodes   []*Node
	// PriceMicros is its own or the catalogue's, or nil.
	PriceMicros *int64
	// Creation is set if the group does not exist, and is created if this plan buys from it.
	Creation *state.Creation
	// ProvisionTime and StartupTime are its own, or the cluster's.
	ProvisionTime, StartupTime time.Duration

	// From is the larger of its target and its open order.
	From int
	// Coming counts the nodes that have yet to register.
	Coming int
	// Leaving counts what is in From, but is being removed or will never come.
	Leaving int
	// Unready counts the unready nodes that are not leaving.
	Unready int
	// Ordered counts what this plan buys, and Tried what it is considering. Package placement keeps them.
	Ordered, Tried int

	Backoff *state.Backoff // nil unless it is in force
	// FailedLast says that it has given no machine since a failure that is not forgiven yet.
	FailedLast bool
	// OutOfStock says that some group has just run out of the same machines.
	OutOfStock bool
	// Ungrowable is why a further machine would be in vain, and Unshrinkable why a removal would, if that is so.
	Ungrowable, Unshrinkable *events.Reason

	// shown is when a group that was just created first showed, or now if it has not.
	shown events.Time
	// surging says that a rollout has given it more machines than its target.
	surging bool
}

// Size is how many nodes the group will have once all that is decided has happened.
func (g *Group) Size() int { return g.From + g.Ordered + g.Tried - g.Leaving }

// Spot says whether its nodes can be taken away.
func (g *Group) Spot() bool { return g.Template != nil && groups.Spot(g.Template.Labels) }

// Stock names what the cloud can run out of, or nothing if the machine type is unknown.
func (g *Group) Stock() string {
	if g.Template == nil || groups.MachineType(g.Template.Labels) == "" {
		return ""
	}
	return Stock(groups.MachineType(g.Template.Labels), g.Zone, g.Spot())
}

// Stock names one kind of machine that a cloud can run out of.
func Stock(machineType, zone string, spot bool) string {
	kind := "on-demand"
	if spot {
		kind = "spot"
	}
	return fmt.Sprintf("%s %s in zone %q", kind, machineType, zone)
}

// seen says whether this cluster has ever shown a node of the group.
func (g *Group) seen() bool {
	return len(g.Nodes) > 0 || g.Template != nil && g.Template.Source == groups.FromMemory
}

// newGroup takes a template that may be nil.
func newGroup(c *state.Cluster, known *events.NodeGroup, t *events.Template) *Group {
	g := &Group{
		NodeGroup: known, From: known.Target, Zone: known.Zone, PriceMicros: known.PriceMicros,
		ProvisionTime: ptr.Deref(known.Options.ProvisionTime, c.Settings.Nodes.ProvisionTime),
		StartupTime:   ptr.Deref(known.Options.StartupTime, c.Settings.Nodes.StartupTime),
	}
	g.Similar = []*Group{g}
	if t != nil {
		g.setTemplate(c, t)
	}
	return g
}

func (g *Group) setTemplate(c *state.Cluster, t *events.Template) {
	g.Template, g.Zone, g.PriceMicros = t, cmp.Or(groups.Zone(t.Labels), g.Zone), groups.Price(c, g.NodeGroup, t)
	for _, name := range t.DaemonSets {
		if d := c.DaemonSets[name]; d != nil {
			g.Daemons = append(g.Daemons, &d.Shape)
		}
	}
}

// joinGroups gives the groups their templates and similar sets.
func (r *reading) joinGroups() {
	s, templates := r.state, map[string]*events.Template{}
	for i, t := range s.Grouping.Templates {
		templates[t.NodeGroup] = &s.Grouping.Templates[i]
	}
	r.byID = make(map[string]*Group, len(s.NodeGroups))
	for _, id := range slices.Sorted(maps.Keys(s.NodeGroups)) {
		g := newGroup(s.Cluster, s.NodeGroups[id], templates[id])
		r.Groups, r.byID[id] = append(r.Groups, g), g
	}
	for _, similar := range s.Grouping.SimilarSets {
		var set []*Group
		for _, id := range similar.NodeGroups {
			if g := r.byID[id]; g != nil {
				set = append(set, g)
			}
		}
		for _, g := range set {
			g.Similar = set
		}
	}
}
