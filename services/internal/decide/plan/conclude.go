package plan

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"k8s.io/utils/ptr"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/inventory"
	"evenkeel.dev/evenkeel/services/internal/decide/list"
	"evenkeel.dev/evenkeel/services/internal/decide/provision"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
	"evenkeel.dev/evenkeel/services/internal/decide/supply"
	"evenkeel.dev/evenkeel/services/internal/decide/timer"
)

// conclusion is a plan's event and the next memory, in the making. Only it numbers orders.
type conclusion struct {
	*stages
	plan   *events.Plan
	memory state.Memory
	next   timer.Set
	orders int
}

func (p *stages) conclude() (*events.Plan, state.Memory) {
	c := &conclusion{stages: p, plan: p.event(), next: p.timers(), memory: state.Memory{
		ScaleUps: slices.Clone(p.cluster.ScaleUps), Resting: p.found.Underway.Resting, NeededAgain: p.found.Underway.NeededAgain,
		Added: p.added, Steering: p.nominated.Steering,
		InventoryMemory: p.inventory.Memory, DemandMemory: p.pending.Memory, DisruptMemory: p.found.Memory,
	}}
	c.memory.Unneeded, c.memory.Unreplaceable = c.memory.Unneeded.Clone(), c.memory.Unreplaceable.Clone()
	if p.acts() {
		c.memory.AheadMemory = p.ahead.Memory
	}
	c.nameDisruptions()
	c.orderCancels()
	c.orderDrains()
	c.orderScaleUps()
	c.reportDisruptions()
	c.orderGroups()
	c.forget()
	c.plan.NextAt = c.next.Next
	return c.plan, c.memory
}

// event returns all of the plan but its orders.
func (p *stages) event() *events.Plan {
	grouping := p.state.Grouping
	classes, classWarnings := supply.ReviewClasses(p.supply)
	made := &events.Plan{
		ID: p.ID, Time: p.now, ScaleUpOnly: p.ScaleUpOnly,
		ScaleUp: []events.ScaleUp{}, ScaleDown: []events.ScaleDown{}, Workloads: []events.WorkloadChange{},
		Release: p.found.Underway.Released, Placements: p.nominated.Placements,
		Unplaced: p.report.Unplaced, Awaiting: p.report.Awaiting,
		Unneeded: p.found.Unneeded, Staying: p.found.Staying, StayingCount: len(p.found.Staying),
		SimilarSets: append([]events.SimilarSet{}, grouping.SimilarSets...), NearMisses: grouping.NearMisses,
		Buffers: p.ahead.Buffers, Requests: p.ahead.Requests, Gangs: p.ahead.Gangs, Quotas: p.supply.Quotas,
		Backoffs: p.inventory.Backoffs(), Classes: classes,
		Problems: append([]events.Problem{}, slices.Concat(grouping.Problems, p.inventory.Problems, p.ahead.Problems)...),
	}
	warned := map[events.Reason]bool{}
	for _, why := range slices.Concat(p.supply.Warnings, p.pending.Warnings, p.report.Warnings, p.resumed.Warnings, classWarnings) {
		if !warned[why] {
			warned[why], made.Warnings = true, append(made.Warnings, why)
		}
	}
	for _, problem := range p.state.Problems {
		made.Problems = append(made.Problems, *problem)
	}
	slices.SortFunc(made.Problems, func(a, b events.Problem) int {
		return cmp.Or(strings.Compare(a.Object, b.Object), strings.Compare(a.Message, b.Message))
	})
	return made
}

// nextOrder returns an ID, or nothing in a preview.
func (c *conclusion) nextOrder() string {
	if c.preview {
		return ""
	}
	c.orders++
	return fmt.Sprintf("%s/%d", c.ID, c.orders)
}

// orderScaleUps turns what the plan has bought into one order for each group.
func (c *conclusion) orderScaleUps() {
	var added int64
	orders, justifier := c.cluster.Orders(), provision.NewJustifier(c.cluster)
	for _, g := range c.inventory.Groups {
		bought := orders[g]
		if len(bought) == 0 {
			continue
		}
		if g.Creation != nil {
			c.orderCreation(*g.Creation)
		}
		price := ptr.Deref(g.PriceMicros, 0) * int64(len(bought))
		order := events.ScaleUp{
			Order: c.nextOrder(), NodeGroup: g.ID, From: g.From, To: g.From + len(bought), Zone: g.Zone, Price: supply.Hourly(price),
		}
		order.For, order.Reasons = justifier.Justify(bought)
		c.plan.ScaleUp, added = append(c.plan.ScaleUp, order), added+price
		noteReplacement(order.Order, bought)
		if !c.acts() {
			continue
		}
		up := state.ScaleUp{Order: order.Order, NodeGroup: g.ID, From: order.From, To: order.To, At: c.now, Open: true}
		for _, p := range bought {
			up.Nodes = append(up.Nodes, state.PlannedNode{Assignments: p.Assignments, Spare: p.Spare})
		}
		c.memory.ScaleUps = append(c.memory.ScaleUps, up)
		c.next.Add(c.now.Add(inventory.OrderSilence))
	}
	c.plan.AddedPrice = supply.Hourly(added)
}

// forget drops what no later plan can need.
func (c *conclusion) forget() {
	m := &c.memory
	for _, machine := range c.found.Underway.Retryable {
		delete(m.Unreplaceable, machine)
	}
	for _, times := range []state.Times{m.Resting, m.Unreplaceable} {
		maps.DeleteFunc(times, func(_ string, until events.Time) bool { return until <= c.now })
	}
	maps.DeleteFunc(m.Added, func(id string, _ events.Time) bool { return c.inventory.Group(id) == nil })
	m.Replacements = list.Keep(m.Replacements, func(r state.Replacement) bool { return c.now < r.At.Add(time.Hour) })
}
