package supply

import (
	"maps"
	"slices"
)

// Selectable returns, in order, some offerings among which are all that a node selector matches.
// With a group for each tenant, that spares asking every group about every pod.
func (s *Supply) Selectable(nodeSelector map[string]string) []*Offering {
	return s.byLabel.Candidates(nodeSelector)
}

// SelectableSets returns, in order, what is Selectable for any of the node selectors, and the offerings that are alike.
func (s *Supply) SelectableSets(nodeSelectors []map[string]string) []*Offering {
	found := map[*Offering]bool{}
	for _, nodeSelector := range nodeSelectors {
		selectable := s.Selectable(nodeSelector)
		if len(selectable) == len(s.Offerings) {
			return s.Offerings
		}
		for _, o := range selectable {
			if found[o] {
				continue
			}
			for _, alike := range o.Alike {
				found[alike] = true
			}
		}
	}
	return slices.SortedFunc(maps.Keys(found), func(a, b *Offering) int { return a.index - b.index })
}

func (o *Offering) nodeLabels() map[string]string {
	if o.Template == nil {
		return nil
	}
	return o.Template.Labels
}
