package evict

import (
	"maps"
	"slices"
	"strings"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/selector"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
)

// namespaceBudgets are one namespace's disruption budgets, in the order of their names.
type namespaceBudgets struct {
	all []*events.Budget
	// index is made when it is first needed: most plans evict nothing.
	index *selector.Index
}

func budgetsByNamespace(c *state.Cluster) map[string]*namespaceBudgets {
	byNamespace := map[string]*namespaceBudgets{}
	for _, name := range slices.Sorted(maps.Keys(c.Budgets)) {
		namespace, _, _ := strings.Cut(name, "/")
		if byNamespace[namespace] == nil {
			byNamespace[namespace] = &namespaceBudgets{}
		}
		byNamespace[namespace].all = append(byNamespace[namespace].all, c.Budgets[name])
	}
	return byNamespace
}

func (n *namespaceBudgets) covering(shape *events.Shape) (found []*events.Budget) {
	if n.index == nil {
		selectors := make([]*events.Selector, len(n.all))
		for i, budget := range n.all {
			selectors[i] = budget.Selector
		}
		n.index = selector.NewIndex(selectors)
	}
	for _, i := range n.index.Matching(shape.Labels) {
		found = append(found, n.all[i])
	}
	return found
}
