// Package plan decides which groups grow and which nodes go. A plan is a pure
// function of the folded state and a time.
package plan

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/evict"
	"evenkeel.dev/evenkeel/services/internal/decide/fit"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
)

// Options say what kind of plan to make. A published plan records them.
type Options struct {
	// ID names the plan, and so its orders.
	ID string
	// ScaleUpOnly leaves out the search for nodes to remove or replace.
	ScaleUpOnly bool
}

// planner is one plan in the making.
type planner struct {
	*state.State
	now events.Time
	// preview counts timers as passed, and cuts no list.
	preview bool
	plan    *events.Plan
	memory  state.Memory
	judge   *evict.Judge
	world   *fit.World

	groups []*group // by ID
	byID   map[string]*group
	nodes  []*node // registered, by name
	byName map[string]*node
	market
	// upStop is why no group may grow now, if that is so.
	upStop *events.Reason
	// demands are the pending pods, and the pods of nodes that are being drained.
	demands []*demand
	// seating is the nodes, there or coming, on which scaleUp has left them.
	seating  []*node
	unplaced map[string]*events.Unplaced
	serial   int
	// untouched marks the world before any pod was moved or seated.
	untouched fit.Trial
	// vacant marks it with the coming nodes of the last seating, still empty.
	vacant fit.Trial
	// haste divides the effort of packings that are only trials.
	haste int
	// urgent is set in an Attempt, and interrupted during the search.
	urgent      func(timer events.Time) bool
	interrupted func() bool
	// roomy is scratch space for seatOne.
	roomy []*node
}

// Make plans for a live cluster, and returns what to remember for the next plan.
// The state needs a grouping, and is not changed.
func Make(s *state.State, now events.Time, o Options) (*events.Plan, state.Memory) {
	return Attempt(s, now, o, nil)
}

// Preview groups and plans a state, with scale-down timers and pod delays counted as passed.
func Preview(s *state.State, now events.Time) *events.Plan {
	made := Inquire(s, now, true, Options{}).Plan
	made.NextAt = 0
	return made
}

func newPlanner(s *state.State, now events.Time, o Options) *planner {
	return &planner{
		State: s, now: now, memory: recall(s.Memory), judge: evict.NewJudge(s.Cluster, now), world: fit.NewWorld(s.Cluster),
		unplaced: map[string]*events.Unplaced{},
		plan: &events.Plan{
			ID: o.ID, Time: now, ScaleUpOnly: o.ScaleUpOnly,
			ScaleUp: []events.ScaleUp{}, ScaleDown: []events.ScaleDown{}, Unplaced: []events.Unplaced{}, Workloads: []events.WorkloadChange{},
			SimilarSets: append([]events.SimilarSet{}, s.Grouping.SimilarSets...), NearMisses: s.Grouping.NearMisses,
		},
	}
}

// recall copies a memory deeply enough for a plan to change it.
func recall(m state.Memory) state.Memory {
	m.ScaleUps, m.Removals, m.Backoffs, m.Replacements = slices.Clone(m.ScaleUps), slices.Clone(m.Removals), slices.Clone(m.Backoffs), slices.Clone(m.Replacements)
	resizes := map[string]state.Resize{}
	maps.Copy(resizes, m.Resizes)
	m.Resizes = resizes
	for i := range m.ScaleUps {
		m.ScaleUps[i].Nodes = slices.Clone(m.ScaleUps[i].Nodes)
	}
	for _, times := range []*state.Times{&m.Unneeded, &m.Resting, &m.Unreplaceable, &m.Added, &m.Deleted, &m.Failed} {
		copied := state.Times{}
		maps.Copy(copied, *times)
		*times = copied
	}
	return m
}

func (p *planner) run() {
	p.meetFleet()
	p.upStop = p.whyNoGrowth()
	p.followOutage()
	p.followRemovals()
	p.followGrowths()
	p.countMachines()
	p.assignBins()
	p.noteArrivals()
	p.openMarket()
	p.addRegistered()
	p.gatherDemands()
	p.scaleUp()
	p.search()
	p.issueGrowths()
	p.reportBackoffs()
	p.reportClasses()
	p.reportProblems()
	p.forget()
}

// wakeAt asks for another plan when a timer ends.
func (p *planner) wakeAt(t events.Time) {
	if t > p.now && (p.plan.NextAt == 0 || t < p.plan.NextAt) {
		p.plan.NextAt = t
	}
}

// running says whether a timer has yet to end, and if so asks for a plan then.
func (p *planner) running(until events.Time) bool {
	p.wakeAt(until)
	return p.now < until
}

func (p *planner) left(until events.Time) time.Duration {
	return max(until.Sub(p.now).Round(time.Second), time.Second)
}

// newOrder returns an ID for an order, or nothing in a preview.
func (p *planner) newOrder() string {
	if p.preview {
		return ""
	}
	return fmt.Sprintf("%s/%d", p.plan.ID, len(p.plan.ScaleUp)+len(p.plan.ScaleDown)+len(p.plan.Cancel)+1)
}

func (p *planner) reportProblems() {
	problems := append([]events.Problem{}, slices.Concat(p.Grouping.Problems, p.plan.Problems)...)
	for _, problem := range p.Problems {
		problems = append(problems, *problem)
	}
	slices.SortFunc(problems, func(a, b events.Problem) int {
		return cmp.Or(strings.Compare(a.Object, b.Object), strings.Compare(a.Message, b.Message))
	})
	p.plan.Problems = problems
}

// forget drops what no later plan can need.
func (p *planner) forget() {
	m := &p.memory
	if len(m.Removals) > 0 || len(m.ScaleUps) > 0 {
		m.Searches = state.Searches{}
	}
	for _, times := range []state.Times{m.Resting, m.Unreplaceable} {
		maps.DeleteFunc(times, func(_ string, until events.Time) bool { return until <= p.now })
	}
	for _, times := range []state.Times{m.Added, m.Deleted, m.Failed} {
		maps.DeleteFunc(times, func(id string, _ events.Time) bool { return p.byID[id] == nil })
	}
	m.Replacements = slices.DeleteFunc(m.Replacements, func(s state.Replacement) bool { return p.now >= s.At.Add(time.Hour) })
}

func keep[T any](all []T, wanted func(T) bool) []T {
	var kept []T
	for i, one := range all {
		if !wanted(one) {
			continue
		}
		if len(kept) == 32 { // it will be a long list, so grow it once
			kept = slices.Grow(kept, len(all)-i)
		}
		kept = append(kept, one)
	}
	return kept
}

// before orders true before false.
func before(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return -1
	}
	return 1
}

func option[T any](own *T, fallback T) T { return *cmp.Or(own, &fallback) }

func plural(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprint(n, " ", noun)
}
