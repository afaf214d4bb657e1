package scenario

import (
	"maps"
	"slices"
	"time"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/simulate"
)

var shortages = map[string]simulate.Shortage{
	"refuses": simulate.ScaleUpRefused, "gives-up": simulate.ScaleUpFails, "holds-back": simulate.NoMachines,
}

// setCloud changes what the cloud does with a group's orders. With target=, someone else sets that and nothing follows.
func (c *Cluster) setCloud(l *line) {
	cloud, g := c.Cloud.Groups[l.name()], *c.NodeGroups[l.name()]
	cloud.Stock, cloud.Shortage, cloud.HeldBack = nil, simulate.MachinesFail, l.text("because", "")
	if stock := l.number("stock", -1); stock >= 0 {
		cloud.Stock = &stock
	}
	if l.flag("silent") {
		cloud.Shortage = simulate.MachinesHang
	}
	for option, shortage := range shortages {
		if l.flag(option) {
			cloud.Stock, cloud.Shortage = new(0), shortage
		}
	}
	g.Target, g.Retractable, g.Reclaims = l.number("target", g.Target), l.flag("retractable"), l.flag("reclaims")
	c.apply(events.Changes{NodeGroups: []events.NodeGroup{g}})

	c.cloudLines[g.ID] = l
	if patience := l.duration("replaces-after", "0s"); patience > 0 {
		c.every(l, time.Second, func() { c.checkHealth(g.ID, patience) })
	}
	if period := l.duration("restores-every", "0s"); period > 0 {
		c.every(l, period, func() { c.restoreTarget(g.ID, g.Target) })
	}
}

// every repeats what a line about a group's cloud does, until there is another.
func (c *Cluster) every(l *line, period time.Duration, do func()) {
	c.After(period, func() {
		if c.cloudLines[l.name()] == l {
			do()
			c.every(l, period, do)
		}
	})
}

// checkHealth replaces the machines that have had no node for too long, as a MachineHealthCheck does.
func (c *Cluster) checkHealth(group string, patience time.Duration) {
	for _, id := range slices.Sorted(maps.Keys(c.Machines)) {
		if m := c.Machines[id]; m.NodeGroup == group && m.Node == "" && !m.Deleting && c.Now >= m.Created.Add(patience) {
			c.Cloud.DeleteMachine(id)
			c.Cloud.Grow(group, 1)
		}
	}
}

// restoreTarget puts a group's size back, as a GitOps tool does.
func (c *Cluster) restoreTarget(group string, target int) {
	for _, id := range slices.Backward(slices.Sorted(maps.Keys(c.Machines))) {
		if c.Machines[id].NodeGroup == group && c.NodeGroups[group].Target > target {
			c.Cloud.DeleteMachine(id)
		}
	}
	if missing := target - c.NodeGroups[group].Target; missing > 0 {
		c.Cloud.Grow(group, missing)
	}
}
