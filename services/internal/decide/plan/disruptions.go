package plan

import (
	"fmt"
	"slices"

	"evenkeel.dev/evenkeel/services/internal/decide/cause"
	"evenkeel.dev/evenkeel/services/internal/decide/disrupt"
	"evenkeel.dev/evenkeel/services/internal/decide/inventory"
	"evenkeel.dev/evenkeel/services/internal/decide/list"
	"evenkeel.dev/evenkeel/services/internal/decide/placement"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
	"evenkeel.dev/evenkeel/services/internal/decide/supply"
)

// resumeDisruptions remembers the earlier ones that this plan has not called off.
func (c *conclusion) resumeDisruptions() {
	c.memory.Disruptions = list.Keep(c.inventory.Disruptions, func(d *state.Disruption) bool { return len(d.Nodes) > 0 })
}

func (c *conclusion) orderCancels() {
	for _, cancel := range c.inventory.Cancels {
		cancel.Order = c.nextOrder()
		c.plan.Cancel = append(c.plan.Cancel, cancel)
		if cancel.Replica == 0 {
			c.remember(&state.Disruption{Cause: cause.Cause(cancel.Reason.Code), At: c.now, Nodes: []*state.Removal{
				{Order: cancel.Order, NodeGroup: cancel.NodeGroup, Machine: cancel.Machine, Stage: state.Ordered, At: c.now},
			}})
		}
	}
}

func (c *conclusion) orderDrains() {
	var saved int64
	for _, drain := range c.found.Drains {
		drain.Order = c.nextOrder()
		drain.Removal.Order = drain.Order
		c.plan.ScaleDown, saved = append(c.plan.ScaleDown, drain.ScaleDown), saved+drain.Price
		if c.acts() {
			c.next.Add(c.now.Add(inventory.RemovalSilence))
			delete(c.memory.Unneeded, drain.Node)
		}
	}
	c.plan.RemovedPrice = supply.Hourly(saved)
}

// beginDisruptions gives the new ones the orders of their replacements, and notes what they spend.
func (c *conclusion) beginDisruptions() {
	for _, d := range c.found.Begun {
		for _, up := range c.plan.ScaleUp {
			if slices.ContainsFunc(d.Bought, func(p placement.Purchase) bool { return p.Offering.ID == up.NodeGroup }) {
				d.Replacements = append(d.Replacements, up.Order)
			}
		}
		c.remember(d.Disruption)
		if c.acts() {
			c.spend(d)
		}
	}
}

func (c *conclusion) spend(d disrupt.Begun) {
	if d.Evictions > 0 {
		c.memory.Replacements = append(slices.Clip(c.memory.Replacements), state.Replacement{At: c.now, Evictions: d.Evictions})
	}
	for _, r := range d.Nodes {
		c.memory.Unreplaceable[r.Machine] = max(c.memory.Unreplaceable[r.Machine], c.now.Add(d.Cause.Rules().Retry))
	}
}

// remember records a disruption that this plan begins. A dry run begins nothing.
func (c *conclusion) remember(d *state.Disruption) {
	if !c.acts() {
		return
	}
	d.ID = fmt.Sprintf("%s/d%d", c.ID, len(c.memory.Disruptions)+1)
	c.memory.Disruptions = append(c.memory.Disruptions, d)
	c.next.Add(c.now.Add(inventory.RemovalSilence))
}
