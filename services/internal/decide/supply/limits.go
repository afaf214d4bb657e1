package supply

import (
	"maps"
	"slices"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/groups"
	"evenkeel.dev/evenkeel/services/internal/decide/inventory"
	"evenkeel.dev/evenkeel/services/internal/decide/reason"
	"evenkeel.dev/evenkeel/services/internal/decide/settings"
)

const mebibyte = 1 << 20

// Limit is something that new nodes use up.
type Limit struct {
	Left int64
	// Why explains an offering that it stops, or a node that it pays for.
	Why events.Reason
	// Quota names the CapacityQuota that it is part of, if it is.
	Quota string
}

// Draw is what one node takes of a limit.
type Draw struct {
	*Limit
	Amount int64
}

// Draws is all that one node takes.
type Draws []Draw

// Spend takes it for so many nodes. A negative number gives it back.
func (all Draws) Spend(nodes int64) {
	for _, d := range all {
		d.Left -= d.Amount * nodes
	}
}

// Lacking returns the first limit that has no room for one more node, or nil.
func (all Draws) Lacking() *Limit {
	for _, d := range all {
		if d.Left < d.Amount {
			return d.Limit
		}
	}
	return nil
}

// measure says what a node counts for.
type measure func(labels map[string]string, capacity events.Resources) int64

func oneNode(map[string]string, events.Resources) int64               { return 1 }
func millicores(_ map[string]string, capacity events.Resources) int64 { return capacity["cpu"] }
func mebibytes(_ map[string]string, capacity events.Resources) int64 {
	return capacity["memory"] / mebibyte
}

func gpusOf(kind string) measure {
	return func(labels map[string]string, capacity events.Resources) int64 {
		if name, count := groups.GPUs(capacity); kind == groups.GPUType(labels) || kind == name {
			return count
		}
		return 0
	}
}

// Floor is a lower bound on the whole cluster.
type Floor struct {
	// Spare is how much may go before it is broken.
	Spare   int64
	Why     events.Reason
	measure measure
}

// Amount is what a registered node counts for.
func (f *Floor) Amount(n *inventory.Node) int64 { return f.measure(n.Member.Labels, n.Member.Capacity) }

// clusterLimit is a flag's bounds on the whole cluster.
type clusterLimit struct {
	*Limit
	measure measure
	floor   *Floor // nil if it has none
}

func clusterLimits(flags settings.Limits, inv *inventory.Inventory) (all []clusterLimit) {
	if flags.Nodes > 0 {
		all = append(all, newClusterLimit(inv, "max-nodes-total", settings.Range{Max: int64(flags.Nodes)}, 1, oneNode))
	}
	all = append(all, newClusterLimit(inv, "cores-total", flags.Cores, 1000, millicores))
	all = append(all, newClusterLimit(inv, "memory-total", flags.MemoryGiB, 1024, mebibytes))
	for _, gpu := range slices.Sorted(maps.Keys(flags.GPUs)) {
		all = append(all, newClusterLimit(inv, "gpu-total for "+gpu, flags.GPUs[gpu], 1, gpusOf(gpu)))
	}
	return all
}

func newClusterLimit(inv *inventory.Inventory, flag string, bounds settings.Range, unit int64, amount measure) clusterLimit {
	var staying, all int64
	for _, n := range inv.Nodes {
		if n.Member.Virtual {
			continue
		}
		all += amount(n.Member.Labels, n.Capacity())
		if bounds.Min > 0 && !n.BeingRemoved() && !n.Departing() {
			staying += amount(n.Member.Labels, n.Member.Capacity)
		}
	}
	for _, g := range inv.Groups {
		if g.Template != nil {
			all += amount(g.Template.Labels, g.Template.Capacity) * int64(g.Coming)
		}
	}
	why := reason.Because(reason.ClusterLimit, "another node would exceed the maximum of %d in --%s", bounds.Max, flag)
	l := clusterLimit{Limit: &Limit{Left: bounds.Max*unit - all, Why: why}, measure: amount}
	if bounds.Min > 0 {
		why := reason.Because(reason.AtMinimum, "the cluster would fall below the minimum of %d in --%s", bounds.Min, flag)
		l.floor = &Floor{staying - bounds.Min*unit, why, amount}
	}
	return l
}

// limitsOf returns what each new node of a group takes of its own bounds and of the cluster's.
func limitsOf(g *inventory.Group, mostPerPlan int, limits []clusterLimit) Draws {
	own := &Limit{Left: int64(g.Max - g.From), Why: reason.Because(reason.AtMaximum, "the group is at its maximum of %d", g.Max)}
	if most := int64(mostPerPlan); most > 0 && most < own.Left {
		why := reason.Because(reason.ClusterLimit, "--max-nodes-per-scaleup allows %s in one plan", reason.Count(int(most), "node"))
		own = &Limit{Left: most, Why: why}
	}
	draws := Draws{{own, 1}}
	for _, l := range limits {
		if amount := l.measure(g.Template.Labels, g.Template.Capacity); amount > 0 {
			draws = append(draws, Draw{l.Limit, amount})
		}
	}
	return draws
}

// CapCores bounds the cores that one plan buys of some offerings together.
func CapCores(offerings []*Offering, most *Limit) {
	for _, o := range offerings {
		o.Limits = append(slices.Clip(o.Limits), Draw{most, o.Template.Capacity["cpu"]})
	}
}

// ClusterDraws returns what a node would take of each of the cluster's limits.
func (s *Supply) ClusterDraws(t *events.Template) (draws Draws) {
	for _, l := range s.limits {
		draws = append(draws, Draw{l.Limit, l.measure(t.Labels, t.Capacity)})
	}
	return draws
}
