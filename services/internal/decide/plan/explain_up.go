package plan

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/fit"
	"evenkeel.dev/evenkeel/services/internal/decide/groups"
	"evenkeel.dev/evenkeel/services/internal/decide/reason"
	"evenkeel.dev/evenkeel/services/internal/decide/selector"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
)

const (
	declareLabels = "capacity.cluster-autoscaler.kubernetes.io/labels"
	subsetLabel   = "apps.kruise.io/subset-name"
)

// leaveUnplaced reports a pod under its owner.
func (p *planner) leaveUnplaced(pod *state.Pod, reasons ...events.Reason) {
	owner := ownerOf(pod)
	entry := p.unplaced[owner]
	if entry == nil {
		entry = &events.Unplaced{Owner: owner}
		p.unplaced[owner] = entry
	}
	entry.Count++
	entry.Pods = append(entry.Pods, pod.Name)
	for _, why := range reasons {
		if !slices.ContainsFunc(entry.Reasons, func(r events.Reason) bool { return r.Code == why.Code && r.NodeGroup == why.NodeGroup }) {
			entry.Reasons = append(entry.Reasons, why)
		}
	}
}

func (p *planner) reportUnplaced() {
	defer p.world.Try().Undo()
	pending := keep(p.demands, func(d *demand) bool { return !d.displaced })
	if slices.ContainsFunc(pending, func(d *demand) bool { return d.waiting() > 0 }) || slices.ContainsFunc(p.groups, (*group).spot) {
		p.explainDemands(pending)
	}
	for _, owner := range slices.Sorted(maps.Keys(p.unplaced)) {
		slices.Sort(p.unplaced[owner].Pods)
		p.plan.Unplaced = append(p.plan.Unplaced, *p.unplaced[owner])
	}
}

func (p *planner) explainDemands(pending []*demand) {
	probes := p.probe(anyGroup)
	for i, d := range pending {
		if p.preview || i < explainedOwners {
			p.warnOfSpot(d, probes)
		}
		if d.waiting() == 0 || d.deferred {
			continue
		}
		reasons := p.whyUnplaced(d, probes)
		explained := map[string]bool{}
		for _, g := range d.pods[d.placed:] {
			if owner := ownerOf(g.Pod); explained[owner] {
				p.leaveUnplaced(g.Pod)
			} else {
				p.leaveUnplaced(g.Pod, reasons...)
				explained[owner] = true
			}
		}
	}
}

// whyUnplaced gives each group's reason, those that come nearest to helping first.
func (p *planner) whyUnplaced(d *demand, probes map[*group]*node) []events.Reason {
	switch {
	case d.held != nil:
		return []events.Reason{*d.held}
	case d.class.Unusable() != "":
		return []events.Reason{{Code: reason.VolumeUnusable, Message: d.class.Unusable()}}
	case p.upStop != nil:
		return []events.Reason{*p.upStop}
	}
	var near, far []events.Reason
	for _, g := range p.groups {
		if !p.preview && len(p.unplaced) >= explainedOwners && len(near)+len(far) > 0 {
			break
		}
		why, _ := p.whyNot(d.class, g, probes[g])
		if g == d.shuns {
			why = d.doubt
		} else if why.Code == "" {
			why = reason.Because(reason.Spread, "a node would help only if other zones could grow too")
		}
		why.NodeGroup = g.ID
		if probe := probes[g]; why.Code == reason.HandLabel || probe != nil && p.world.FitsHost(d.class, probe.Node) {
			near = append(near, why)
		} else {
			far = append(far, why)
		}
	}
	return append(near, far...)
}

// whyNot returns why a new node of the group would not help a pod, or false if it would.
func (p *planner) whyNot(c *fit.PodClass, g *group, probe *node) (events.Reason, bool) {
	if probe == nil {
		return *g.barred, true
	}
	if !p.world.FitsHost(c, probe.Node) {
		return p.whyMisfit(c, g, probe), true
	}
	class := p.classOf(c.Shape)
	if _, allowed := p.rank(class, g); !allowed && len(g.rules) > 0 {
		return reason.Because(reason.NoReservation, "ComputeClass %s allows the group only within reservations, which are used up", class.Name), true
	} else if !allowed {
		return reason.Because(reason.NotInClass, "the group matches no priority of ComputeClass %s, whose whenUnsatisfiable is DoNotScaleUp", class.Name), true
	}
	if why := p.cannotGrow(g); why != nil {
		return *why, true
	}
	return p.world.Why(c, probe.Node)
}

// whyMisfit adds to the failing rule what the group could declare.
func (p *planner) whyMisfit(c *fit.PodClass, g *group, probe *node) events.Reason {
	why, _ := p.world.Why(c, probe.Node)
	if why.Code == reason.Resources && g.template.Source != groups.FromNodes {
		why.Message += fmt.Sprintf(" (the group has no node: its size is %s)", g.template.Source)
	}
	if why.Code != reason.NodeSelector {
		return why
	}
	for _, unmet := range c.Unmet(probe.Node) {
		for _, note := range g.template.Omitted {
			if note.Label == unmet.Key {
				return reason.Because(reason.HandLabel, "the pod selects label %s, which a new node will lack (%s); set it on the node pool, or with Cluster API in the group's bootstrap configuration and its annotation %s",
					note.Label, note.Message, declareLabels)
			}
		}
	}
	return why
}

// warnOfSpot speaks up when a stock-out could strand the pods.
func (p *planner) warnOfSpot(d *demand, probes map[*group]*node) {
	class := p.classOf(d.class.Shape)
	roomy := keep(p.groups, func(g *group) bool { return probes[g] != nil && p.world.HasRoom(d.class, probes[g].Node) })
	usable := keep(roomy, func(g *group) bool {
		_, allowed := p.rank(class, g)
		return allowed && p.world.FitsHost(d.class, probes[g].Node)
	})
	if !onlySpot(usable) {
		return
	}
	steady := keep(roomy, func(g *group) bool {
		_, tainted := selector.Untolerated(g.template.Taints, d.class.Shape.Tolerations)
		return !g.spot() && !tainted
	})
	// A subset's pods are confined to it, and their UnitedDeployment falls back through another, with tolerations of its own.
	if d.class.Shape.Labels[subsetLabel] != "" && !onlySpot(roomy) {
		return
	}
	fallback := "add an on-demand group like " + usable[0].ID
	if len(steady) > 0 {
		g := slices.MinFunc(steady, func(a, b *group) int { return cmp.Compare(a.cost, b.cost) })
		why, _ := p.whyNot(d.class, g, probes[g])
		fallback = fmt.Sprintf("%s could be the fallback, but %s", g.ID, why.Message)
	}
	p.warn(reason.Because(reason.SpotOnly, "%s fits only spot groups, so a stock-out (%s) strands it; %s", ownerOf(d.pods[0].Pod), outOfResources, fallback))
}

func (p *planner) reportAwaiting(nodes []*node) {
	var guests []fit.ClassedPod
	for _, n := range keep(nodes, func(n *node) bool { return !n.ready() }) {
		guests = append(guests, keep(n.Placed(), func(g fit.ClassedPod) bool { return g.Pod.Node == "" })...)
	}
	for _, d := range keep(p.demands, func(d *demand) bool { return d.deferred && !d.displaced }) {
		guests = append(guests, d.pods[d.placed:]...)
	}
	p.plan.Awaiting = countOwners(guests)
}

// countOwners counts pods by owner, the largest count first.
func countOwners(guests []fit.ClassedPod) []events.Demand {
	counts := map[string]int{}
	for _, g := range guests {
		counts[ownerOf(g.Pod)]++
	}
	var all []events.Demand
	for owner, count := range counts {
		all = append(all, events.Demand{Owner: owner, Count: count})
	}
	slices.SortFunc(all, func(a, b events.Demand) int { return cmp.Or(b.Count-a.Count, strings.Compare(a.Owner, b.Owner)) })
	return all
}
