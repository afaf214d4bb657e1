package explain

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/census"
	"evenkeel.dev/evenkeel/services/internal/decide/plan"
	"evenkeel.dev/evenkeel/services/internal/decide/reason"
	"evenkeel.dev/evenkeel/services/internal/present/report"
)

func (a *Answer) group(q *plan.Inquiry, g *events.NodeGroup) {
	view, g := q.Group(g.ID), census.Priced(q.State)[g.ID]
	a.fact("size", fmt.Sprintf("%d, between %d and %d", g.Target, g.Min, g.Max))
	if view.Upcoming > 0 {
		a.fact("coming", report.Count(view.Upcoming, "node"))
	}
	if price := census.NodePrice(g); price > 0 {
		a.fact("a node costs", overTime(price))
	}
	for _, set := range census.Sets(q.State) {
		if at := slices.IndexFunc(set, func(o census.Group) bool { return o.ID == g.ID }); at >= 0 {
			a.describeTemplate(q.State, set[at])
			a.level(q, set, view)
		}
	}
	a.orders(q, g.ID)
	if g.Target < g.Min {
		a.belowMinimum(q, g)
	}
	if view.Stop != nil {
		a.blame("Why it can have no more nodes", *view.Stop)
	}
	a.blame("Warnings", slices.DeleteFunc(slices.Clone(q.Plan.Warnings), func(w events.Reason) bool { return !concerns(w, g) })...)
	var problems []events.Reason
	for _, problem := range q.Plan.Problems {
		if problem.Object == g.ID {
			problems = append(problems, events.Reason{Message: problem.Message})
		}
	}
	if a.tell("Problems", problems...); len(problems) > 0 && len(a.Steps) == 0 {
		a.step("Correct what the problems name.")
	}
}

func (a *Answer) belowMinimum(q *plan.Inquiry, g *events.NodeGroup) {
	a.say("is %s below its minimum of %d, and %s", report.Count(g.Min-g.Target, "node"), g.Min, a.Summary)
	reaches := func(up events.ScaleUp) bool { return up.NodeGroup == g.ID && up.To >= g.Min }
	if !q.State.Settings.Up.EnforceMinSize && !slices.ContainsFunc(q.Plan.ScaleUp, reaches) {
		a.step("Turn --enforce-node-group-min-size on, or resize the group: without it, a minimum only stops scale-down.")
	}
}

// concerns picks the warnings that bear on how groups are ranked.
func concerns(warning events.Reason, g *events.NodeGroup) bool {
	return warning.Code == reason.NoPrice && g.PriceMicros == nil || warning.Code == reason.Expander
}

func (a *Answer) orders(q *plan.Inquiry, id string) {
	for _, up := range q.Plan.ScaleUp {
		if up.NodeGroup == id {
			a.fact("the plan", "grows it to "+report.Count(up.To, "node"))
			a.scaleUp(q.Plan, id)
		}
	}
	var going, cancelled []events.Reason
	for _, down := range q.Plan.ScaleDown {
		if down.NodeGroup == id {
			going = append(going, reason.Because(down.Reasons[0].Code, "%s: %s", down.Node, down.Reasons[0].Message))
		}
	}
	for _, c := range q.Plan.Cancel {
		if c.NodeGroup == id {
			cancelled = append(cancelled, c.Reason)
		}
	}
	for _, deletion := range q.Plan.DeleteGroups {
		if deletion.NodeGroup == id {
			a.tell("Why the group is deleted", deletion.Reason)
		}
	}
	a.tell("Nodes that go", going...)
	a.blame("Machines that are deleted without having had a node", cancelled...)
}

// level says whether the group's zones are even, and what keeps them from it.
func (a *Answer) level(q *plan.Inquiry, set census.Set, view plan.GroupView) {
	missed := a.nearMisses(q.Plan, set)
	if len(set) == 1 {
		a.alone(q, missed)
		return
	}
	sizes := set.Zones()
	for _, zone := range slices.Sorted(maps.Keys(sizes)) {
		z := Zone{Name: zone, Nodes: sizes[zone]}
		for _, g := range set {
			if g.Zone == zone {
				z.NodeGroups = append(z.NodeGroups, g.ID)
			}
		}
		a.Zones = append(a.Zones, z)
	}
	if a.say("is one of %d similar groups, whose zones are level", len(set)); set.Skew() > 1 {
		a.say("is one of %d similar groups, whose zones differ by %d nodes", len(set), set.Skew())
		a.uneven(q, set, view)
	}
	for _, similar := range q.Plan.SimilarSets {
		if slices.Contains(similar.NodeGroups, a.Name) {
			a.tell("Labels in which the similar groups may differ", labelReasons(similar.Ignored)...)
		}
	}
}

func (a *Answer) alone(q *plan.Inquiry, missed bool) {
	switch {
	case !q.State.Settings.Balancing.Enabled:
		a.say("is not kept level with any other, because --balance-similar-node-groups is off")
		a.step("Turn --balance-similar-node-groups on to keep zones level.")
	case missed:
		a.say("is not kept level with any other, because of its labels")
	default:
		a.say("has no similar group to be kept level with")
		if len(q.State.NodeGroups) > 1 {
			a.step("If it should be like another, compare their next nodes: labels must agree, and sizes within " +
				"--memory-difference-ratio, --max-allocatable-difference-ratio and --max-free-difference-ratio.")
		}
	}
}

func (a *Answer) nearMisses(p *events.Plan, set census.Set) bool {
	var misses []events.Reason
	for _, miss := range p.NearMisses {
		if slices.ContainsFunc(set, func(g census.Group) bool { return slices.Contains(miss.NodeGroups, g.ID) }) {
			misses = append(misses, events.Reason{Message: miss.Message})
			a.step("To level %s, add %s.", strings.Join(miss.NodeGroups, " and "), strings.Join(miss.Flags, " "))
		}
	}
	a.tell("Near misses", misses...)
	return len(misses) > 0
}

// uneven names what holds the small zones down and the largest up.
func (a *Answer) uneven(q *plan.Inquiry, set census.Set, view plan.GroupView) {
	var apart, stops []events.Reason
	for _, id := range view.OtherTier {
		const why = "it is in another tier, or only one of the two is prepaid"
		apart = append(apart, events.Reason{NodeGroup: id, Code: reason.LowerTier, Message: why})
	}
	for _, id := range view.OtherPrice {
		apart = append(apart, events.Reason{NodeGroup: id, Code: reason.Costlier, Message: "its price is outside --balancing-price-band"})
	}
	a.blame("Similar groups that it is not levelled with", apart...)
	sizes := set.Zones()
	most := slices.Max(slices.Collect(maps.Values(sizes)))
	largest := map[string]bool{}
	for _, g := range set {
		largest[g.ID] = sizes[g.Zone] == most
		if stop := q.Group(g.ID).Stop; stop != nil && !largest[g.ID] && g.ID != a.Name {
			stops = append(stops, events.Reason{NodeGroup: g.ID, Code: stop.Code, Message: stop.Message, Until: stop.Until})
		}
	}
	a.blame("Why smaller zones cannot grow", stops...)
	a.tell("What keeps the nodes of the largest zone", commonest(q.Plan.Staying, largest)...)
	if view.Policy == "ANY" {
		a.step("Set the location policy to BALANCED: ANY prefers zones that last delivered machines.")
	}
	a.step("Zones level out as nodes come and go: the smallest grows first and the largest shrinks first. " +
		"No pod is evicted only to level them, and pods that are tied to a zone keep it larger.")
}

// commonest counts the nodes of some groups by blocker, with an example of each.
func commonest(staying []events.Staying, among map[string]bool) []events.Reason {
	var examples []events.Reason
	counts := map[string]int{}
	for _, node := range staying {
		if !among[node.NodeGroup] {
			continue
		}
		for _, why := range report.OnePerCode(node.Blockers) {
			if counts[why.Code]++; counts[why.Code] == 1 {
				examples = append(examples, reason.Because(why.Code, "%s: %s", node.Node, why.Message))
			}
		}
	}
	slices.SortStableFunc(examples, func(a, b events.Reason) int { return cmp.Compare(counts[b.Code], counts[a.Code]) })
	for i, why := range examples {
		if counts[why.Code] > 1 {
			examples[i].Message = fmt.Sprintf("%d nodes, such as %s", counts[why.Code], why.Message)
		}
	}
	return examples
}

func labelReasons(notes []events.LabelNote) []events.Reason {
	var all []events.Reason
	for _, note := range notes {
		all = append(all, reason.Because(note.Code, "%s: %s", note.Label, note.Message))
	}
	return all
}
