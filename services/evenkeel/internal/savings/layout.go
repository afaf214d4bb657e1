package savings

import (
	"maps"
	"slices"
	"strconv"

	"k8s.io/utils/ptr"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/groups"
	"evenkeel.dev/evenkeel/services/internal/decide/list"
	"evenkeel.dev/evenkeel/services/internal/decide/plan"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
	"evenkeel.dev/evenkeel/services/internal/decide/supply"
	"evenkeel.dev/evenkeel/services/internal/provider/pools"
)

// layout is the cluster with its pods on some set of nodes. It is never changed: each step makes another.
type layout struct {
	objects events.Changes
	state   *state.State
	now     events.Time
}

// newLayout takes the layout that it comes from, or nil, to remember the nodes of groups that are now empty.
func newLayout(objects events.Changes, now events.Time, from *layout) *layout {
	l := &layout{objects: objects, state: state.Of(&objects, now), now: now}
	if from != nil {
		l.state.Grouping = from.state.Grouping
	}
	l.state.Grouping = groups.Compute(l.state, now)
	return l
}

func (l *layout) preview() *plan.Inquiry { return plan.Inquire(l.state, l.now, true, plan.Options{}) }

// priceOf is in millionths an hour, and nil if it is unknown.
func priceOf(c *state.Cluster, host state.Host) *int64 {
	return groups.NodePrice(c, groups.Of(c, host), host.Labels)
}

// price adds up the nodes that have one.
func (l *layout) price() (total int64) {
	for _, host := range l.state.Hosts {
		total += ptr.Deref(priceOf(l.state.Cluster, host), 0)
	}
	return total
}

// without returns the objects less some nodes, their machines and their pods.
func (l *layout) without(hosts []state.Host) events.Changes {
	nodes, machines, lost := map[string]bool{}, map[string]bool{}, map[string]int{}
	for _, host := range hosts {
		nodes[host.Name], machines[host.Machine.ID] = true, true
		lost[host.Machine.NodeGroup]++
	}
	objects := l.objects
	objects.Nodes = list.Keep(objects.Nodes, func(n events.Node) bool { return !nodes[n.Name] })
	objects.Machines = list.Keep(objects.Machines, func(m events.Machine) bool { return !machines[m.ID] })
	objects.Pods = list.Keep(objects.Pods, func(p events.Pod) bool { return !nodes[p.Node] })
	objects.NodeGroups = slices.Clone(objects.NodeGroups)
	for i, g := range objects.NodeGroups {
		objects.NodeGroups[i].Target -= lost[g.ID]
	}
	// Callers append to these.
	objects.Shapes, objects.AttachLimits = slices.Clip(objects.Shapes), slices.Clip(objects.AttachLimits)
	return objects
}

func withFlags(given *events.Settings, flags map[string]bool) *events.Settings {
	changed := &events.Settings{Flags: map[string][]string{}}
	if given != nil {
		maps.Copy(changed.Flags, given.Flags)
	}
	for name, on := range flags {
		changed.Flags[name] = []string{strconv.FormatBool(on)}
	}
	return changed
}

// prepare returns the cluster at rest, with groups that the planner can shrink to nothing and copy.
// Pending pods and coming machines are left out, so that both bills are for the same load.
func prepare(snapshot *events.Changes, now events.Time) *layout {
	objects := *snapshot
	objects.Settings = withFlags(objects.Settings, map[string]bool{"dry-run": true, "replace-nodes": false})
	objects.Pods = list.Keep(objects.Pods, func(p events.Pod) bool { return p.Node != "" })
	if given := objects.NodeBudgets; given != nil {
		// Quiet hours end, and the answer must not depend on the hour at which it is asked for.
		objects.NodeBudgets = new(*given)
		objects.NodeBudgets.Budgets = list.Keep(given.Budgets, func(b events.NodeBudget) bool { return b.Schedule == "" })
	}

	read, sizes := state.Of(&objects, now), map[string]int{}
	var autoCreated []events.Node
	objects.Machines = nil
	for _, host := range read.Hosts {
		if g := groups.Of(read.Cluster, host); g != nil {
			objects.Machines = append(objects.Machines, *host.Machine)
			sizes[g.ID]++
		} else if pools.AutoCreated(*host.Node) {
			autoCreated = append(autoCreated, *host.Node)
		}
	}
	objects.NodeGroups = slices.Clone(objects.NodeGroups)
	for i, g := range objects.NodeGroups {
		objects.NodeGroups[i].Target = sizes[g.ID]
	}
	adopted := pools.Inventory(autoCreated, nil)
	objects.NodeGroups, objects.Machines = append(objects.NodeGroups, adopted.NodeGroups...), append(objects.Machines, adopted.Machines...)

	grouped := newLayout(objects, now, nil)
	objects.NodeGroups = slices.Clone(objects.NodeGroups)
	selected := selectedLabels(objects.Shapes)
	for i, g := range objects.NodeGroups {
		if t := grouped.template(g.ID); t != nil && g.Model == nil && g.Origin == nil {
			objects.NodeGroups[i] = pools.Declared(g, t, selected)
			// Nothing is known of a type that has no price, so its last node stays.
			if groups.Price(read.Cluster, &g, t) == nil {
				objects.NodeGroups[i].Capacity = g.Capacity
			}
		}
	}
	return newLayout(objects, now, grouped)
}

func (l *layout) template(group string) *events.Template {
	templates := l.state.Grouping.Templates
	if at := slices.IndexFunc(templates, func(t events.Template) bool { return t.NodeGroup == group }); at >= 0 {
		return &templates[at]
	}
	return nil
}

func selectedLabels(shapes []events.Shape) map[string]bool {
	keys := map[string]bool{}
	for i := range shapes {
		for _, r := range supply.Requirements(&shapes[i]) {
			keys[r.Key] = true
		}
	}
	return keys
}
