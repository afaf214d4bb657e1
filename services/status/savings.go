package status

import (
	"slices"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/census"
	"evenkeel.dev/evenkeel/services/internal/decide/groups"
	"evenkeel.dev/evenkeel/services/internal/decide/reason"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
	"evenkeel.dev/evenkeel/services/internal/present/report"
)

// savings adds up what a plan has already said, and so takes no search of its own.
type savings struct {
	// Unneeded nodes can all go together. Kept ones are under the threshold, but no plan has found room for their pods.
	Unneeded, Kept bill
}

// bill is some nodes, and the hourly price of those that have one.
type bill struct {
	Nodes    []string
	Price    float64
	Unpriced int
}

// inUse are the blockers which say that a node is needed, or not evenkeel's to remove.
var inUse = []string{
	reason.Busy, reason.NoRoom, reason.Awaited, reason.Starting, reason.NeededAgain, reason.Buffer, reason.Request,
	reason.Unmanaged, reason.Virtual,
}

// savingsInReach takes the last plan that looked at scale-down, and the very last.
func savingsInReach(s *state.State, members []groups.Member, whole, last *events.Plan) *savings {
	if whole == nil {
		return nil
	}
	var found savings
	billOf := map[string]*bill{}
	for _, node := range whole.Staying {
		if !slices.ContainsFunc(node.Blockers, func(why events.Reason) bool { return slices.Contains(inUse, why.Code) }) {
			billOf[node.Node] = &found.Kept
		}
	}
	for _, node := range whole.Unneeded {
		billOf[node] = &found.Unneeded
	}
	// A node that is replaced does not save its price.
	for _, d := range slices.Concat(whole.Disruptions, last.Disruptions) {
		for _, node := range d.Nodes {
			if report.Replaces(d) {
				delete(billOf, node)
			}
		}
	}
	priced := census.Priced(s)
	for _, m := range members {
		if b := billOf[m.Name]; b != nil {
			b.add(m.Name, census.NodePrice(priced[groupID(m)]))
		}
	}
	return &found
}

func (b *bill) add(node string, price float64) {
	b.Nodes, b.Price = append(b.Nodes, node), b.Price+price
	if price == 0 {
		b.Unpriced++
	}
}
