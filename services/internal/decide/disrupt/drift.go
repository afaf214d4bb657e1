package disrupt

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/groups"
	"evenkeel.dev/evenkeel/services/internal/decide/inventory"
	"evenkeel.dev/evenkeel/services/internal/decide/list"
	"evenkeel.dev/evenkeel/services/internal/decide/reason"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
	"evenkeel.dev/evenkeel/services/internal/decide/supply"
)

// driftPause is how long drift is left alone in a group whose new nodes have it too.
const driftPause = 24 * time.Hour

// renewals finds the nodes that no longer match their group, or are too old.
type renewals struct {
	rules
	all []*candidate
	// memory is the next plan's.
	memory *state.DisruptMemory
}

// due returns the nodes that have drifted or expired.
func (r renewals) due() (all []due) {
	flags, drifted := r.State.Settings.Renew, r.findDrift()
	for _, c := range r.all {
		if c.Group == nil || c.Removal != nil {
			continue
		}
		d := due{candidate: c}
		if how := drifted[c]; how != "" {
			d.why, d.since = reason.Because(reason.Drifted, "%s", how), r.memory.Drifted[c.Name]
		}
		if expiry := c.Member.Created.Add(flags.MaxAge); flags.MaxAge > 0 && c.Member.Created != 0 {
			r.timers.Add(expiry)
			if r.Now >= expiry && (d.since == 0 || expiry < d.since) {
				d.why, d.since = reason.Because(reason.Expired, "the node is more than %s old", flags.MaxAge), expiry
			}
		}
		if d.since == 0 {
			continue
		}
		if deadline := d.since.Add(flags.OverrideAfter); flags.OverrideAfter > 0 && r.Now >= deadline {
			d.why = reason.Because(reason.Overdue, "%s, and it has been due for replacement for %s", d.why.Message, flags.OverrideAfter)
		} else if flags.OverrideAfter > 0 {
			c.waits = append(c.waits, r.startTimer(reason.Overdue, deadline, "after --override-budgets-after it goes despite budgets"))
		}
		all = append(all, d)
	}
	return all
}

// findDrift says how each drifted node has. It leaves a group to the platform while that rolls it out.
func (r renewals) findDrift() map[*candidate]string {
	memory, drifted := r.memory, map[*candidate]string{}
	memory.Drifted, memory.Renewed = state.Times{}, memory.Renewed.Clone()
	maps.DeleteFunc(memory.Renewed, func(_ string, at events.Time) bool { return r.Now >= at.Add(driftPause) })
	if !r.State.Settings.Renew.Drifted {
		return nil
	}
	candidates := list.Keep(r.all, func(c *candidate) bool { return c.Group != nil && c.Ready() && !c.Group.RollingOut })
	persists := map[*inventory.Group]bool{}
	for _, c := range candidates {
		switch renewed := memory.Renewed[c.Group.ID]; {
		case renewed == 0 || c.Member.Created < renewed:
		case differs(c.Node) == "":
			delete(memory.Renewed, c.Group.ID)
			delete(persists, c.Group)
		default:
			persists[c.Group] = true
			r.timers.Add(renewed.Add(driftPause))
		}
	}
	for _, c := range candidates {
		how := differs(c.Node)
		if how != "" && persists[c.Group] {
			why := reason.Because(reason.DriftPersists, "%s, but the group's new nodes differ too, so it is not replaced", how)
			c.waits = append(c.waits, why)
			continue
		}
		if how = cmp.Or(how, outsideClass(r.Supply, c)); how != "" {
			drifted[c], memory.Drifted[c.Name] = how, cmp.Or(r.Memory.Drifted[c.Name], r.Now)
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

func outsideClass(offered *supply.Supply, c *candidate) string {
	if c.offering.Class == nil {
		return ""
	}
	for _, pod := range c.pods {
		if why := offered.WhyForbidden(pod.Spec, c.offering); why != nil && why.Code == reason.NotInClass {
			return "its group no longer matches a priority of ComputeClass " + c.offering.Class.Name
		}
	}
	return ""
}
