package provision

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/demand"
	"evenkeel.dev/evenkeel/services/internal/decide/fit"
	"evenkeel.dev/evenkeel/services/internal/decide/groups"
	"evenkeel.dev/evenkeel/services/internal/decide/inventory"
	"evenkeel.dev/evenkeel/services/internal/decide/list"
	"evenkeel.dev/evenkeel/services/internal/decide/placement"
	"evenkeel.dev/evenkeel/services/internal/decide/reason"
	"evenkeel.dev/evenkeel/services/internal/decide/selector"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
	"evenkeel.dev/evenkeel/services/internal/decide/supply"
)

const (
	declareLabels = "capacity.cluster-autoscaler.kubernetes.io/labels"
	subsetLabel   = "apps.kruise.io/subset-name"
)

// Report is what has become of the pending pods.
type Report struct {
	Awaiting []events.Demand
	Unplaced []events.Unplaced
	Warnings []events.Reason
}

// ReportPending goes by where the pods are placed now. Owners past the explained number get only one reason.
func ReportPending(c *placement.Cluster, gathered demand.Gathered, nodes []*inventory.Node, explained int) Report {
	defer c.Try().Undo()
	report, unplaced := Report{Awaiting: awaiting(gathered.Demands, nodes)}, unplacedByOwner{}
	for _, skipped := range gathered.Skipped {
		unplaced.add(skipped.Pod, skipped.Why)
	}
	if demand.Waiting(gathered.Demands) > 0 || slices.ContainsFunc(c.Inventory.Groups, (*inventory.Group).Spot) {
		probes := c.Probe(nil)
		for i, d := range gathered.Demands {
			if i < explained {
				report.Warnings = append(report.Warnings, warnOfSpot(c, d, probes)...)
			}
			if d.Unplaced() && !d.Deferred {
				unplaced.addAll(d, WhyUnplaced(c, d, probes, len(unplaced) >= explained))
			}
		}
	}
	report.Unplaced = unplaced.sorted()
	return report
}

// Add reports the pending pods that a later stage has dealt with.
func (r *Report) Add(awaiting []fit.ClassedPod, unplaced []demand.Skipped) {
	r.Awaiting = append(r.Awaiting, countOwners(awaiting)...)
	if len(unplaced) == 0 {
		return
	}
	all := unplacedByOwner{}
	for i, entry := range r.Unplaced {
		all[entry.Owner] = &r.Unplaced[i]
	}
	for _, skipped := range unplaced {
		all.add(skipped.Pod, skipped.Why)
	}
	r.Unplaced = all.sorted()
}

type unplacedByOwner map[string]*events.Unplaced

func (all unplacedByOwner) sorted() []events.Unplaced {
	entries := []events.Unplaced{}
	for _, owner := range slices.Sorted(maps.Keys(all)) {
		slices.Sort(all[owner].Pods)
		entries = append(entries, *all[owner])
	}
	return entries
}

func (all unplacedByOwner) add(pod *state.Pod, reasons ...events.Reason) {
	owner := demand.OwnerOf(pod)
	if all[owner] == nil {
		all[owner] = &events.Unplaced{Owner: owner}
	}
	entry := all[owner]
	entry.Count++
	entry.Pods = append(entry.Pods, pod.Name)
	if len(reasons) > 0 {
		entry.Reasons = firstOfEachCause(append(entry.Reasons, reasons...))
	}
}

// firstOfEachCause keeps one reason for each code and group, in place.
func firstOfEachCause(reasons []events.Reason) []events.Reason {
	seen := make(map[[2]string]bool, len(reasons))
	return slices.DeleteFunc(reasons, func(why events.Reason) bool {
		cause := [2]string{why.Code, why.NodeGroup}
		repeated := seen[cause]
		seen[cause] = true
		return repeated
	})
}

func (all unplacedByOwner) addAll(d *demand.Demand, reasons []events.Reason) {
	explained := map[string]bool{}
	for _, classed := range d.Pods[d.Placed:] {
		if owner := demand.OwnerOf(classed.Pod); explained[owner] {
			all.add(classed.Pod)
		} else {
			all.add(classed.Pod, reasons...)
			explained[owner] = true
		}
	}
}

// WhyUnplaced gives each group's reason, those that come nearest to helping first, or if brief only the first group's.
func WhyUnplaced(c *placement.Cluster, d *demand.Demand, probes placement.Probes, brief bool) []events.Reason {
	switch {
	case d.Held != nil:
		return []events.Reason{*d.Held}
	case d.Class.Unusable() != "":
		return []events.Reason{d.Class.WhyUnusable()}
	case c.Supply.Stop != nil:
		return []events.Reason{*c.Supply.Stop}
	}
	var offerings []*supply.Offering
	for _, o := range c.Supply.Listed {
		if (o.Creation == nil || o.Ordered > 0) && (!brief || offerings == nil) {
			offerings = append(offerings, o.Next())
		}
	}
	var near, far []events.Reason
	if d.NotCreated != nil {
		near = append(near, *d.NotCreated)
	}
	for _, o := range offerings {
		why, _ := whyNot(c, d.Class, o, probes[o])
		if o.Group == d.Avoids {
			why = d.Mismatch
		} else if why.Code == "" {
			why = reason.Because(reason.Spread, "a node would help only if other zones could grow too")
		}
		why.NodeGroup = o.ID
		if probe := probes[o]; why.Code == reason.HandLabel || probe != nil && c.World.FitsHost(d.Class, probe.Node) {
			near = append(near, why)
		} else {
			far = append(far, why)
		}
	}
	return append(near, far...)
}

// whyNot returns why a new node of an offering would not help a pod, or false if it would.
func whyNot(c *placement.Cluster, class *fit.PodClass, o *supply.Offering, probe *inventory.Node) (events.Reason, bool) {
	if probe == nil {
		return *o.WhyClosed(), true
	}
	if !c.World.FitsHost(class, probe.Node) {
		return whyMisfit(c.World, class, o.Template, probe), true
	}
	if why := cmp.Or(c.Supply.WhyForbidden(class.Shape, o), o.WhyClosed()); why != nil {
		return *why, true
	}
	return c.World.Why(class, probe.Node)
}

var sizeSources = map[string]string{
	groups.FromMemory: "its earlier nodes", groups.FromDeclaration: "what it declares",
	groups.FromMachineType: "other nodes of its type", groups.FromCatalogue: "the catalogue",
}

// whyMisfit adds to the failing rule what the group could declare.
func whyMisfit(world *fit.World, class *fit.PodClass, t *events.Template, probe *inventory.Node) events.Reason {
	why, _ := world.Why(class, probe.Node)
	if source := sizeSources[t.Source]; why.Code == reason.Resources && source != "" {
		why.Message += fmt.Sprintf(" (the group has no node, so this comes from %s)", source)
	}
	if why.Code != reason.NodeSelector {
		return why
	}
	for _, unmet := range class.Unmet(probe.Node) {
		if at := slices.IndexFunc(t.Omitted, func(note events.LabelNote) bool { return note.Label == unmet.Key }); at >= 0 {
			return reason.Because(reason.HandLabel, "the pod selects label %s, which a new node will lack (%s); set it on the node pool, "+
				"or with Cluster API in the group's bootstrap configuration and its annotation %s",
				unmet.Key, t.Omitted[at].Message, declareLabels)
		}
	}
	return why
}

// warnOfSpot speaks up when a stock-out could strand the pods.
func warnOfSpot(c *placement.Cluster, d *demand.Demand, probes placement.Probes) []events.Reason {
	shape := d.Class.Shape
	roomy := list.Keep(c.Supply.Next(), func(o *supply.Offering) bool {
		return probes[o] != nil && c.World.HasRoom(d.Class, probes[o].Node)
	})
	usable := list.Keep(roomy, func(o *supply.Offering) bool {
		_, allowed := c.Supply.Rank(shape, o)
		return allowed && c.World.FitsHost(d.Class, probes[o].Node)
	})
	// A subset's pods are confined to it, and their UnitedDeployment falls back through another, with tolerations of its own.
	if !supply.OnlySpot(usable) || shape.Labels[subsetLabel] != "" && !supply.OnlySpot(roomy) {
		return nil
	}
	steady := list.Keep(roomy, func(o *supply.Offering) bool {
		_, tainted := selector.Untolerated(o.Template.Taints, shape.Tolerations)
		return !o.Spot() && !tainted
	})
	fallback := "add an on-demand group like " + usable[0].ID
	if len(steady) > 0 {
		o := slices.MinFunc(steady, func(a, b *supply.Offering) int { return cmp.Compare(a.Price, b.Price) })
		why, _ := whyNot(c, d.Class, o, probes[o])
		fallback = fmt.Sprintf("%s could be the fallback, but %s", o.ID, why.Message)
	}
	return []events.Reason{reason.Because(reason.SpotOnly, "%s fits only spot groups, so a stock-out (%s) leaves it pending; %s",
		demand.OwnerOf(d.Pods[0].Pod), inventory.OutOfResources, fallback)}
}

func awaiting(pending []*demand.Demand, nodes []*inventory.Node) []events.Demand {
	var pods []fit.ClassedPod
	for _, n := range nodes {
		if !n.Ready() {
			pods = append(pods, list.Keep(n.Placed(), func(placed fit.ClassedPod) bool { return placed.Pod.Node == "" })...)
		}
	}
	for _, d := range pending {
		if d.Deferred {
			pods = append(pods, d.Pods[d.Placed:]...)
		}
	}
	return countOwners(pods)
}

// countOwners counts pods by owner, the largest count first.
func countOwners(pods []fit.ClassedPod) (all []events.Demand) {
	counts := map[string]int{}
	for _, classed := range pods {
		counts[demand.OwnerOf(classed.Pod)]++
	}
	for owner, count := range counts {
		all = append(all, events.Demand{Owner: owner, Count: count})
	}
	slices.SortFunc(all, func(a, b events.Demand) int { return cmp.Or(b.Count-a.Count, strings.Compare(a.Owner, b.Owner)) })
	return all
}
