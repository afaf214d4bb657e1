package history

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"time"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/census"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
	"evenkeel.dev/evenkeel/services/internal/decide/supply"
	"evenkeel.dev/evenkeel/services/internal/present/document"
)

// Totals are the figures by which two runs of one load are compared.
type Totals struct {
	Cost      float64 `json:"cost"`
	NodeHours float64 `json:"nodeHours"`
	// UnpricedNodeHours are those of NodeHours that Cost leaves out.
	UnpricedNodeHours float64 `json:"unpricedNodeHours,omitempty"`
	Evictions         int     `json:"evictions"`
	PendingPodSeconds float64 `json:"pendingPodSeconds"`
	NodesStarted      int     `json:"nodesStarted"`
}

// Tally adds up what a state goes through, the same way for a log and for a simulation.
type Tally struct {
	// From is when it began to count, and To its last event.
	From, To events.Time

	pods    Pods
	nodes   map[string]bool
	waiting map[string]events.Time
	waits   []time.Duration

	rates    map[census.Account]census.Rate
	accounts map[census.Account]*Totals
	// prices has each change of the hourly price, which has been charged until the time charged.
	prices  []pricePoint
	charged events.Time

	evictions, nodesStarted int
}

type pricePoint struct {
	at     events.Time
	micros int64
}

// NewTally counts from a time on, starting with the state as it is.
func NewTally(s *state.State, from events.Time) *Tally {
	t := &Tally{
		From: from, To: from, charged: from, nodes: map[string]bool{}, waiting: map[string]events.Time{},
		accounts: map[census.Account]*Totals{},
	}
	t.Add(s, &events.SnapshotEnd{}, from)
	t.nodesStarted = 0
	return t
}

// Add takes an event that has been folded. The clocks of services may differ, so time never goes back.
func (t *Tally) Add(s *state.State, body events.Body, at events.Time) {
	t.To = max(t.To, at)
	for _, change := range t.pods.Changes(s, body) {
		t.notePod(s, change)
	}
	if changesBill(body) {
		t.noteNodes(s)
	}
}

func changesBill(body events.Body) bool {
	switch b := body.(type) {
	case *events.SnapshotEnd, *events.Grouping:
		return true
	case *events.Changes:
		return state.RegroupAfter(b) != state.NoRegroup
	}
	return false
}

func (t *Tally) notePod(s *state.State, change PodChange) {
	if change.Evicted(s) {
		t.evictions++
	}
	name := cmp.Or(change.After, change.Before).Name
	since, waited := t.waiting[name]
	switch waits := Wanted(change.After) && change.After.Node == ""; {
	case waits && !waited:
		t.waiting[name] = t.To
	case waited && !waits:
		t.waits = append(t.waits, t.To.Sub(since))
		delete(t.waiting, name)
	}
}

func (t *Tally) noteNodes(s *state.State) {
	maps.DeleteFunc(t.nodes, func(name string, _ bool) bool { return s.Nodes[name] == nil })
	for _, host := range s.Hosts {
		if !t.nodes[host.Name] {
			t.nodes[host.Name] = true
			t.nodesStarted++
		}
	}
	t.charge()
	t.rates = census.Billed(s)
	point := pricePoint{at: t.To}
	for _, rate := range t.rates {
		point.micros += rate.Micros
	}
	if len(t.prices) == 0 || t.prices[len(t.prices)-1].micros != point.micros {
		t.prices = append(t.prices, point)
	}
}

func (t *Tally) charge() {
	hours := t.To.Sub(t.charged).Hours()
	for account, rate := range t.rates {
		if t.accounts[account] == nil {
			t.accounts[account] = &Totals{}
		}
		sum := t.accounts[account]
		sum.Cost += hours * supply.Hourly(rate.Micros)
		sum.NodeHours += hours * float64(rate.Machines)
		sum.UnpricedNodeHours += hours * float64(rate.Unpriced)
	}
	t.charged = t.To
}

// GroupCost is what the machines of one group and capacity type cost. NodeGroup is empty for the nodes that are in none.
type GroupCost struct {
	NodeGroup         string  `json:"nodeGroup"`
	CapacityType      string  `json:"capacityType"`
	Cost              float64 `json:"cost"`
	NodeHours         float64 `json:"nodeHours"`
	UnpricedNodeHours float64 `json:"unpricedNodeHours,omitempty"`
}

// Groups returns the dearest first.
func (t *Tally) Groups() []GroupCost {
	t.charge()
	all := []GroupCost{}
	for account, sum := range t.accounts {
		one := GroupCost{account.NodeGroup, "on-demand", round(sum.Cost), round(sum.NodeHours), round(sum.UnpricedNodeHours)}
		if account.Spot {
			one.CapacityType = "spot"
		}
		all = append(all, one)
	}
	slices.SortFunc(all, func(a, b GroupCost) int {
		return cmp.Or(cmp.Compare(b.Cost, a.Cost), cmp.Compare(a.NodeGroup, b.NodeGroup), cmp.Compare(a.CapacityType, b.CapacityType))
	})
	return all
}

func round(figure float64) float64 { return math.Round(figure*1e6) / 1e6 }

// Waits returns how long each pod was seen without a node, the shortest first. Those that still wait count until now.
func (t *Tally) Waits() []time.Duration {
	waits := slices.Clone(t.waits)
	for _, since := range t.waiting {
		waits = append(waits, t.To.Sub(since))
	}
	slices.Sort(waits)
	return waits
}

// Totals are those so far.
func (t *Tally) Totals() Totals {
	sum := Totals{Evictions: t.evictions, NodesStarted: t.nodesStarted}
	for _, g := range t.Groups() {
		sum.Cost, sum.NodeHours = round(sum.Cost+g.Cost), round(sum.NodeHours+g.NodeHours)
		sum.UnpricedNodeHours = round(sum.UnpricedNodeHours + g.UnpricedNodeHours)
	}
	for _, wait := range t.Waits() {
		sum.PendingPodSeconds += wait.Seconds()
	}
	sum.PendingPodSeconds = round(sum.PendingPodSeconds)
	return sum
}

// PriceLine returns the hourly price over time, for a chart.
func (t *Tally) PriceLine(label string) document.Line {
	const steps = 325
	line, point := document.Line{Label: label, From: t.From.Std(), To: t.To.Std()}, 0
	for step := range events.Time(steps + 1) {
		for point+1 < len(t.prices) && t.prices[point+1].at <= t.From+(t.To-t.From)*step/steps {
			point++
		}
		line.Values = append(line.Values, supply.Hourly(t.prices[point].micros))
	}
	return line
}
