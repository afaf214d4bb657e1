// Package plan decides which groups grow and which nodes go. A plan is a pure function of the folded state and a time.
// This package calls the stages in order, and turns what they return into an event and the next memory.
package plan

import (
	"math"
	"slices"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/ahead"
	"evenkeel.dev/evenkeel/services/internal/decide/demand"
	"evenkeel.dev/evenkeel/services/internal/decide/disrupt"
	"evenkeel.dev/evenkeel/services/internal/decide/inventory"
	"evenkeel.dev/evenkeel/services/internal/decide/nominate"
	"evenkeel.dev/evenkeel/services/internal/decide/placement"
	"evenkeel.dev/evenkeel/services/internal/decide/provision"
	"evenkeel.dev/evenkeel/services/internal/decide/resume"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
	"evenkeel.dev/evenkeel/services/internal/decide/supply"
	"evenkeel.dev/evenkeel/services/internal/decide/timer"
)

// Options say what kind of plan to make. A published plan records them.
type Options struct {
	// ID names the plan, and so its orders.
	ID string
	// ScaleUpOnly leaves out the search for nodes to remove or replace. Notices are still acted on.
	ScaleUpOnly bool
}

// request is a plan to make.
type request struct {
	Options
	state *state.State
	now   events.Time
	// preview counts every wait as over, and begins nothing.
	preview bool
	// urgent is set in an Attempt.
	urgent func(timer events.Time) bool
}

// stages is what each stage has returned.
type stages struct {
	request
	inventory   *inventory.Inventory
	supply      *supply.Supply
	pending     demand.Gathered
	cluster     *placement.Cluster
	resumed     resume.Resumed
	provisioned provision.Provisioned
	nominated   nominate.Nominated
	report      provision.Report
	ahead       ahead.Provided
	// added is when each group last grew for pods.
	added state.Times
	found disrupt.Found
}

// decide makes a plan. Its only error is disrupt.ErrAbandoned.
func decide(r request) (p *stages, err error) {
	p = &stages{request: r}
	s, now := r.state, r.now

	p.inventory = inventory.Take(s, now, r.whyStale())
	p.supply = supply.Survey(s.Cluster, p.inventory)
	p.pending = demand.Gather(demand.Input{
		Cluster: s.Cluster, Inventory: p.inventory, Memory: s.Memory.DemandMemory, Now: now, SkipWaits: r.preview,
	})
	wanted := ahead.Gather(ahead.Input{State: s, Inventory: p.inventory, Apart: p.pending.Apart, Now: now})
	p.cluster = placement.New(s, now, p.inventory, p.supply)

	// The stages from here on leave their orders in the cluster.
	// Purchases go by a new node's likely room, and refusals by its declared one.
	p.cluster.ExpectReserves(p.pending.Demands, wanted.Demands)
	p.resumed = resume.Resume(p.cluster, p.pending.Demands, now)
	p.provisioned = provision.Provision(p.cluster, p.resumed.Demands, now)
	if r.acts() {
		p.nominated = nominate.Nominate(p.cluster, p.resumed.Demands, p.provisioned.Placement, s.Memory.Steering, now)
	}
	p.cluster.ExpectDeclared()
	p.report = provision.ReportPending(p.cluster, p.pending, p.provisioned.Nodes, r.ownersToExplain())
	p.ahead = ahead.Provide(p.cluster, wanted, p.resumed.Demands, p.provisioned.Placement)
	p.report.Add(p.ahead.Awaiting, p.ahead.Unplaced)
	p.added = p.noteAdded()

	p.ScaleUpOnly = r.ScaleUpOnly || p.cannotWait()
	if !p.ScaleUpOnly {
		p.cluster.ExpectReserves(p.resumed.Demands, p.ahead.Held.Demands)
		defer p.cluster.ExpectDeclared()
	}
	p.found, err = disrupt.Search(disrupt.Input{
		Cluster: p.cluster, Resumed: p.resumed, Memory: s.Memory.DisruptMemory, Added: p.added,
		Held: p.ahead.Held, GivenBack: p.ahead.Memory.GivenBack,
		Now: now, SkipWaits: r.preview, NoticesOnly: p.ScaleUpOnly, Interrupted: p.interruption(),
	})
	return p, err
}

// Make plans for a live cluster, and returns what to remember for the next plan.
// The state needs a grouping, and is not changed.
func Make(s *state.State, now events.Time, o Options) (*events.Plan, state.Memory) {
	return Attempt(s, now, o, nil)
}

// Attempt is Make, but lets no scale-up wait for the search for nodes to remove.
// If it has one to order or to steer, it leaves the search out and its plan is ScaleUpOnly.
// During the search it often asks urgent, with the scale-up's next timer or 0, and at a yes returns no plan.
// A plan that it returns is the one that Make gives for the options which that plan records.
func Attempt(s *state.State, now events.Time, o Options, urgent func(timer events.Time) bool) (*events.Plan, state.Memory) {
	p, err := decide(request{Options: o, state: s, now: now, urgent: urgent})
	if err != nil {
		return nil, state.Memory{}
	}
	made, memory := p.conclude()
	cut(made)
	return made, memory
}

// Preview groups and plans a state, with scale-down timers and pod delays counted as passed.
func Preview(s *state.State, now events.Time) *events.Plan {
	made := Inquire(s, now, true, Options{}).Plan
	made.NextAt = 0
	return made
}

// acts says whether the actuator will carry the plan out.
func (r request) acts() bool { return !r.preview && !r.state.Settings.DryRun }

func (r request) whyStale() string {
	if r.preview {
		return inventory.WhyIncomplete(r.state.Cluster)
	}
	return inventory.WhyStale(r.state, r.now)
}

func (r request) ownersToExplain() int {
	if r.preview {
		return math.MaxInt
	}
	return explainedOwners
}

func (p *stages) noteAdded() state.Times {
	added := p.state.Memory.Added.Clone()
	for g, bought := range p.cluster.Orders() {
		if p.acts() && slices.ContainsFunc(bought, func(one placement.Purchase) bool { return len(one.Replaces) == 0 }) {
			added[g.ID] = p.now
		}
	}
	return added
}

// cannotWait says that an Attempt has something to publish at once. A dry run would buy the same nodes in every plan.
func (p *stages) cannotWait() bool {
	return p.urgent != nil && p.acts() && (p.nominated.Steers() || p.resumed.NewNotice || len(p.cluster.Orders()) > 0)
}

func (p *stages) interruption() func() bool {
	if p.urgent == nil {
		return nil
	}
	next := p.timers().Next
	return func() bool { return p.urgent(next) }
}

// timers joins those of the stages so far.
func (p *stages) timers() timer.Set {
	all := timer.Set{Now: p.now}
	all.Add(p.inventory.Timers.Next, p.pending.Timers.Next, p.provisioned.Timers.Next, p.nominated.Timers.Next, p.found.Timers.Next)
	all.Add(p.resumed.Timers.Next, p.ahead.Timers.Next)
	return all
}
