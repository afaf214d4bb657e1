package disrupt

import (
	"cmp"
	"slices"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/cause"
	"evenkeel.dev/evenkeel/services/internal/decide/inventory"
	"evenkeel.dev/evenkeel/services/internal/decide/list"
	"evenkeel.dev/evenkeel/services/internal/decide/reason"
	"evenkeel.dev/evenkeel/services/internal/decide/supply"
)

// due is a node that is to be replaced whatever that saves.
type due struct {
	*candidate
	why   events.Reason
	since events.Time
}

// renew replaces each of some nodes on its own, those that have been due longest first.
func renew(s *search, all []due) error {
	slices.SortStableFunc(all, func(a, b due) int { return cmp.Compare(a.since, b.since) })
	whyDue := map[*inventory.Node]events.Reason{}
	var free []*candidate
	for _, d := range all {
		r := replacer{search: s, cause: cause.Cause(d.why.Code)}
		whyDue[d.Node], d.waits = d.why, append(d.waits, d.why)
		if r.movable(d.candidate) && r.withinBudget(d.candidate) {
			free = append(free, d.candidate)
		}
	}
	offerTypesFor(s.Cluster, free)
	destinations := list.Keep(s.staying, func(n *inventory.Node) bool { return whyDue[n].Code == "" })
	for _, c := range (replacer{search: s}).inTurn(free) {
		if err := s.checkInterrupted(); err != nil {
			return err
		}
		r := replacer{search: s, cause: cause.Cause(whyDue[c.Node].Code)}
		if r.mostNodes() < 1 {
			c.waits = append(c.waits, s.rules.whyNoTurn())
			continue
		}
		if !r.withinBudget(c) || len(s.spent.blockers(c.evictions)) > 0 {
			continue
		}
		old := []*candidate{c}
		only := func(o *supply.Offering) bool {
			return (r.cause == cause.Repair || noWorse(o, old)) && keepsPlatform(r.Supply, o, old)
		}
		p := r.secured(r.try(old, destinations, only, anyCost), func(*replacement) bool { return true })
		if p == nil {
			c.waits = append(c.waits, reason.Because(reason.NoRoom, "no node can be bought that would take its place"))
			continue
		}
		r.start(p, whyDue[c.Node])
	}
	return nil
}
