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
	"evenkeel.dev/evenkeel/services/internal/decide/list"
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
	// OutOfStock says that some group has just run out of the same machines.
	OutOfStock bool
	// Ungrowable is why a further machine would be in vain, and Unshrinkable why a removal would, if that is so.
	Ungrowable, Unshrinkable *events.Reason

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
	kind := "on-demand"
	if g.Spot() {
		kind = "spot"
	}
	return fmt.Sprintf("%s %s in zone %q", kind, groups.MachineType(g.Template.Labels), g.Zone)
}

// seen says whether this cluster has ever shown a node of the group.
func (g *Group) seen() bool {
	return len(g.Nodes) > 0 || g.Template != nil && g.Template.Source == groups.FromMemory
}

// joinGroups gives the groups their templates and similar sets.
func (r *reading) joinGroups() {
	s := r.state
	r.byID = make(map[string]*Group, len(s.NodeGroups))
	for _, id := range slices.Sorted(maps.Keys(s.NodeGroups)) {
		known := s.NodeGroups[id]
		g := &Group{
			NodeGroup: known, From: known.Target, Zone: known.Zone,
			ProvisionTime: ptr.Deref(known.Options.ProvisionTime, s.Settings.Nodes.ProvisionTime),
			StartupTime:   ptr.Deref(known.Options.StartupTime, s.Settings.Nodes.StartupTime),
		}
		g.Similar = []*Group{g}
		r.Groups, r.byID[id] = append(r.Groups, g), g
	}
	for i, t := range s.Grouping.Templates {
		g := r.byID[t.NodeGroup]
		if g == nil {
			continue
		}
		g.Template, g.Zone = &s.Grouping.Templates[i], cmp.Or(groups.Zone(t.Labels), g.Zone)
		for _, name := range t.DaemonSets {
			if d := s.DaemonSets[name]; d != nil {
				g.Daemons = append(g.Daemons, &d.Shape)
			}
		}
	}
	for _, similar := range s.Grouping.SimilarSets {
		set := list.Keep(r.Groups, func(g *Group) bool { return slices.Contains(similar.NodeGroups, g.ID) })
		for _, g := range set {
			g.Similar = set
		}
	}
}
