// Package census holds the sums that metrics, explanations and the status page must agree on.
package census

import (
	"cmp"
	"maps"
	"slices"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/groups"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
)

// Group is a node group with the zone of its next node.
type Group struct {
	*events.NodeGroup
	Zone string
	// Template is nil if the size of its nodes is unknown.
	Template *events.Template
}

// Set is groups that are kept level, or one that is like no other.
type Set []Group

// Sets puts every group in one set, in the order of their IDs.
func Sets(s *state.State) []Set {
	grouping := cmp.Or(s.Grouping, &events.Grouping{})
	templates, leader := map[string]*events.Template{}, map[string]string{}
	for i, t := range grouping.Templates {
		templates[t.NodeGroup] = &grouping.Templates[i]
	}
	for _, set := range grouping.SimilarSets {
		for _, id := range set.NodeGroups {
			leader[id] = set.NodeGroups[0]
		}
	}
	var sets []Set
	places, priced := map[string]int{}, Priced(s)
	for _, id := range slices.Sorted(maps.Keys(priced)) {
		g := Group{NodeGroup: priced[id], Zone: priced[id].Zone, Template: templates[id]}
		if g.Template != nil {
			g.Zone = cmp.Or(groups.Zone(g.Template.Labels), g.Zone)
		}
		key := cmp.Or(leader[id], id)
		if _, known := places[key]; !known {
			places[key], sets = len(sets), append(sets, nil)
		}
		sets[places[key]] = append(sets[places[key]], g)
	}
	return sets
}

// Zones adds up the target sizes by zone.
func (set Set) Zones() map[string]int {
	sizes := map[string]int{}
	for _, g := range set {
		sizes[g.Zone] += g.Target
	}
	return sizes
}

// Skew is the largest zone minus the smallest.
func (set Set) Skew() int {
	sizes := slices.Collect(maps.Values(set.Zones()))
	return slices.Max(sizes) - slices.Min(sizes)
}

// Price returns what the groups cost an hour at their target sizes, and how many nodes have no price.
func Price(s *state.State) (hourly float64, unpriced int) {
	var micros int64
	for _, g := range Priced(s) {
		if g.PriceMicros == nil {
			unpriced += g.Target
		} else {
			micros += *g.PriceMicros * int64(g.Target)
		}
	}
	return float64(micros) / 1e6, unpriced
}

// Priced returns the groups by ID, with the catalogue's price on those that have none of their own.
func Priced(s *state.State) map[string]*events.NodeGroup {
	if len(s.MachineTypes) == 0 || s.Grouping == nil {
		return s.NodeGroups
	}
	all := maps.Clone(s.NodeGroups)
	for i, t := range s.Grouping.Templates {
		if known := all[t.NodeGroup]; known != nil {
			priced := *known
			priced.PriceMicros = groups.Price(s.Cluster, known, &s.Grouping.Templates[i])
			all[known.ID] = &priced
		}
	}
	return all
}

// NodePrice is what one node of a group from Priced or Sets costs an hour, or zero if that is unknown.
func NodePrice(g *events.NodeGroup) float64 {
	if g == nil || g.PriceMicros == nil {
		return 0
	}
	return float64(*g.PriceMicros) / 1e6
}

// Waiting returns the pods that want a node now, in no order. It visits no bound pod.
func Waiting(c *state.Cluster) []*state.Pod {
	var all []*state.Pod
	for _, pods := range c.Unbound {
		for _, pod := range pods {
			if !pod.Gated && !pod.Daemon && pod.GoneBy == 0 {
				all = append(all, pod)
			}
		}
	}
	return all
}

// Owner is the name under which plans count a pod.
func Owner(pod *events.Pod) string { return cmp.Or(pod.Owner, "Pod/"+pod.Name) }
