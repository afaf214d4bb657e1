package disrupt

import (
	"fmt"
	"time"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/groups"
	"evenkeel.dev/evenkeel/services/internal/decide/inventory"
	"evenkeel.dev/evenkeel/services/internal/decide/list"
	"evenkeel.dev/evenkeel/services/internal/decide/reason"
)

// sickShare is the part of a group at which its repairs stop.
const sickShare = 5

// dueForRepair returns the nodes whose faults have lasted too long.
func (r rules) dueForRepair(candidates []*candidate) (all []due) {
	flags := r.State.Settings.Repair
	if !flags.Enabled {
		return nil
	}
	for _, c := range candidates {
		fault := c.Fault(flags)
		if c.Group == nil || c.gone || fault == nil {
			continue
		}
		r.timers.Add(fault.Due)
		if r.Now < fault.Due {
			continue
		}
		what := "been unready"
		if fault.Condition != "" {
			what = "had condition " + fault.Condition
		}
		why := reason.Because(reason.Repair, "the node has %s for more than %s", what, fault.Due.Sub(fault.Since).Round(time.Second))
		if stops := r.repairBlockers(c, fault); len(stops) > 0 {
			c.waits = append(c.waits, stops...)
			continue
		}
		all = append(all, due{c, why, fault.Due})
	}
	return all
}

// repairBlockers never stop for a lone sick node, or a group of five could not be repaired.
func (r rules) repairBlockers(c *candidate, fault *inventory.Fault) (all []events.Reason) {
	if fault.Condition == "" && c.Member.Machine.Repaired {
		return []events.Reason{reason.Because(reason.RepairedElsewhere, "it is unready, and a health check or the cloud is to repair it")}
	}
	// Every provider holds a group to its bounds, so neither the new node nor the deletion can come first.
	if g := c.Group; g.Min == g.Max && g.Target == g.Min {
		all = append(all, reason.Because(reason.FixedSize, "it is due for repair, but its group's minimum and maximum are both %d", g.Min))
	}
	sick := func(n *inventory.Node) bool {
		return n.Member.Phase == groups.Unready || n.Fault(r.State.Settings.Repair) != nil
	}
	stop := func(count, total int, where string) {
		all = append(all, reason.Because(reason.TooManySick, "it is not repaired while %d of the %d nodes of %s are faulty",
			count, total, where))
	}
	if count := list.Count(c.Group.Nodes, sick); count > 1 && count*sickShare >= len(c.Group.Nodes) {
		stop(count, len(c.Group.Nodes), "its group")
	}
	zone := groups.Zone(c.Labels)
	inZone := list.Keep(r.Inventory.Nodes, func(n *inventory.Node) bool { return !n.Member.Virtual && groups.Zone(n.Labels) == zone })
	if count := list.Count(inZone, sick); count > 1 && count == len(inZone) {
		stop(count, count, fmt.Sprintf("zone %q", zone))
	}
	return all
}
