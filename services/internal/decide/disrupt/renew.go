package disrupt

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/cause"
	"evenkeel.dev/evenkeel/services/internal/decide/groups"
	"evenkeel.dev/evenkeel/services/internal/decide/inventory"
	"evenkeel.dev/evenkeel/services/internal/decide/list"
	"evenkeel.dev/evenkeel/services/internal/decide/reason"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
	"evenkeel.dev/evenkeel/services/internal/decide/supply"
)

// driftPause is how long drift is left alone in a group whose new nodes have it too.
const driftPause = 24 * time.Hour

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
	s.offerTypesFor(free)
	destinations := list.Keep(s.destinations, func(n *inventory.Node) bool { return whyDue[n].Code == "" })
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
		only := func(o *supply.Offering) bool { return r.cause == cause.Repair || noWorse(o, old) }
		p := r.secured(r.try(old, destinations, only), func(*replacement) bool { return true })
		if p == nil {
			c.waits = append(c.waits, reason.Because(reason.NoRoom, "no node can be bought that would take its place"))
			continue
		}
		r.start(p, whyDue[c.Node])
	}
	return nil
}

// dueForRenewal returns the nodes that have drifted or expired.
func (s *search) dueForRenewal() (all []due) {
	flags, drifted := s.State.Settings.Renew, s.findDrift()
	for _, c := range s.all {
		if c.Group == nil || c.Removal != nil {
			continue
		}
		d := due{candidate: c}
		if how := drifted[c]; how != "" {
			d.why, d.since = reason.Because(reason.Drifted, "%s", how), s.found.Memory.Drifted[c.Name]
		}
		if expiry := c.Member.Created.Add(flags.MaxAge); flags.MaxAge > 0 && c.Member.Created != 0 {
			if s.found.Timers.Add(expiry); s.Now >= expiry && (d.since == 0 || expiry < d.since) {
				d.why, d.since = reason.Because(reason.Expired, "the node is more than %s old", flags.MaxAge), expiry
			}
		}
		if d.since == 0 {
			continue
		}
		if deadline := d.since.Add(flags.OverrideAfter); flags.OverrideAfter > 0 && s.Now >= deadline {
			d.why = reason.Because(reason.Overdue, "%s, and it has been due for replacement for %s", d.why.Message, flags.OverrideAfter)
		} else if flags.OverrideAfter > 0 {
			c.waits = append(c.waits, s.rules.startTimer(reason.Overdue, deadline, "after --override-budgets-after it goes despite budgets"))
		}
		all = append(all, d)
	}
	return all
}

// findDrift says how each drifted node has. It leaves a group to the platform while that rolls it out.
func (s *search) findDrift() map[*candidate]string {
	memory, drifted := &s.found.Memory, map[*candidate]string{}
	memory.Drifted, memory.Renewed = state.Times{}, memory.Renewed.Clone()
	maps.DeleteFunc(memory.Renewed, func(_ string, at events.Time) bool { return s.Now >= at.Add(driftPause) })
	if !s.State.Settings.Renew.Drifted {
		return nil
	}
	candidates := list.Keep(s.all, func(c *candidate) bool { return c.Group != nil && c.Ready() && !c.Group.RollingOut })
	persists := map[*inventory.Group]bool{}
	for _, c := range candidates {
		switch renewed := memory.Renewed[c.Group.ID]; {
		case renewed == 0 || c.Member.Created < renewed:
		case differs(c.Node) == "":
			delete(memory.Renewed, c.Group.ID)
			delete(persists, c.Group)
		default:
			persists[c.Group] = true
			s.found.Timers.Add(renewed.Add(driftPause))
		}
	}
	for _, c := range candidates {
		how := differs(c.Node)
		if how != "" && persists[c.Group] {
			c.waits = append(c.waits, reason.Because(reason.DriftPersists, "%s, but the group's new nodes differ too, so it is not replaced", how))
			continue
		}
		if how = cmp.Or(how, s.outsideClass(c)); how != "" {
			drifted[c], memory.Drifted[c.Name] = how, cmp.Or(s.Memory.Drifted[c.Name], s.Now)
		}
	}
	return drifted
}

// differs says how a node does from what its group would make now, if it does.
func differs(n *inventory.Node) string {
	if n.Member.Machine.Outdated {
		return "its machine was made from an earlier template"
	}
	declared, labels := n.Group.NodeGroup, n.Member.Labels
	if has := groups.MachineType(labels); has != "" && declared.MachineType != "" && !strings.EqualFold(has, declared.MachineType) {
		return fmt.Sprintf("it is of type %s, and its group now makes %s", has, declared.MachineType)
	}
	for _, key := range slices.Sorted(maps.Keys(declared.Labels)) {
		if has, labelled := labels[key]; labelled && has != declared.Labels[key] && !slices.Contains(n.Member.HandLabels, key) {
			return fmt.Sprintf("its label %s is %q, and its group now declares %q", key, has, declared.Labels[key])
		}
	}
	return ""
}

func (s *search) outsideClass(c *candidate) string {
	if c.offering.Class == nil {
		return ""
	}
	for _, pod := range c.pods {
		if why := s.Supply.WhyForbidden(pod.Spec, c.offering); why != nil && why.Code == reason.NotInClass {
			return "its group no longer matches a priority of ComputeClass " + c.offering.Class.Name
		}
	}
	return ""
}
