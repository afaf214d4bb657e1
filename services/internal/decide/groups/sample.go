package groups

import (
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/reason"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
)

// residentsFrom is how many nodes are searched for DaemonSet and static pods.
const residentsFrom = 3

// sample returns what a group's nodes have in common, and the labels that it leaves out.
func sample(c *state.State, g *events.NodeGroup, nodes []Member) (events.Sample, []events.LabelNote) {
	s := events.Sample{
		NodeGroup: g.ID, Revision: g.Revision, Taints: sharedTaints(c, g, nodes),
		Capacity: maps.Clone(nodes[0].Capacity), Allocatable: maps.Clone(nodes[0].Allocatable),
	}
	for _, n := range nodes {
		lower(s.Capacity, n.Capacity)
		lower(s.Allocatable, n.Allocatable)
		if limits := c.AttachLimits[n.Name]; limits != nil {
			s.AttachLimits = tighter(s.AttachLimits, limits.Limits)
		}
	}
	// A device that has failed on one node says nothing about the next.
	for _, n := range nodes {
		for name, amount := range n.Allocatable {
			if IsDevice(name) && amount > s.Allocatable[name] {
				s.Capacity[name], s.Allocatable[name] = max(n.Capacity[name], amount), amount
			}
		}
	}
	for _, n := range nodes[:min(len(nodes), residentsFrom)] {
		for owner, requests := range residents(c.Cluster, n.Name) {
			if s.Residents == nil {
				s.Residents = map[string]events.Resources{}
			}
			s.Residents[owner] = higher(s.Residents[owner], requests)
		}
	}
	var omitted []events.LabelNote
	s.Labels, omitted = sharedLabels(nodes)
	guessZone(s.Labels, nodes)
	return s, omitted
}

// guessZone puts the next node of a group that spans zones in its emptiest, as
// the clouds do. With no zone at all, it would refuse every pod that spreads over them.
func guessZone(labels map[string]string, nodes []Member) {
	counts := map[string]int{}
	for _, n := range nodes {
		counts[n.Labels[corev1.LabelTopologyZone]]++
	}
	if len(counts) < 2 || counts[""] > 0 {
		return
	}
	zone := slices.MinFunc(slices.Sorted(maps.Keys(counts)), func(a, b string) int { return counts[a] - counts[b] })
	inZone, _ := sharedLabels(slices.DeleteFunc(slices.Clone(nodes),
		func(n Member) bool { return n.Labels[corev1.LabelTopologyZone] != zone }))
	for key, value := range inZone {
		// Storage drivers and clouds repeat the zone in labels of their own, some under another name for it.
		aboutZone := value == zone || strings.Contains(strings.ToLower(key), "zone")
		if aboutZone && !slices.ContainsFunc(nodes, func(n Member) bool { return !has(n.Labels, key) }) {
			labels[key] = value
		}
	}
}

func lower(least, other events.Resources) {
	for name, amount := range least {
		if least[name] = min(amount, other[name]); least[name] == 0 {
			delete(least, name)
		}
	}
}

func higher(a, b events.Resources) events.Resources {
	most := events.Resources{}
	maps.Copy(most, a)
	for name, amount := range b {
		most[name] = max(most[name], amount)
	}
	return most
}

func tighter(limits, more map[string]int) map[string]int {
	for driver, limit := range more {
		if limits == nil {
			limits = map[string]int{}
		}
		if known, ok := limits[driver]; !ok || limit < known {
			limits[driver] = limit
		}
	}
	return limits
}

// residents adds up a node's DaemonSet pods by owner, and its static pods under "".
func residents(c *state.Cluster, node string) map[string]events.Resources {
	all := map[string]events.Resources{}
	for _, p := range c.PodsOn(node) {
		if p.GoneBy != 0 || !p.Mirror && !p.Daemon {
			continue
		}
		requests := higher(p.Spec.Requests, onePod)
		if owner := daemonOwner(p); owner != "" {
			all[owner] = higher(all[owner], requests) // a DaemonSet that surges has two pods here for a while
			continue
		}
		if all[""] == nil {
			all[""] = events.Resources{}
		}
		state.Add(all[""], requests, 1)
	}
	return all
}

func sharedLabels(nodes []Member) (map[string]string, []events.LabelNote) {
	type tally struct {
		value       string
		agree       int
		hand, mixed bool
	}
	tallies := map[string]*tally{}
	for _, n := range nodes {
		for key, value := range n.Labels {
			t := tallies[key]
			if t == nil {
				t = &tally{value: value}
				tallies[key] = t
			}
			switch {
			case slices.Contains(n.HandLabels, key):
				t.hand = true
			case value == t.value:
				t.agree++
			default:
				t.mixed = true
			}
		}
	}
	delete(tallies, corev1.LabelHostname)
	shared := map[string]string{}
	var omitted []events.LabelNote
	for _, key := range slices.Sorted(maps.Keys(tallies)) {
		switch t := tallies[key]; {
		case t.agree == len(nodes):
			shared[key] = t.value
		case t.hand:
			omitted = append(omitted, events.LabelNote{Label: key, Code: reason.HandLabel, Message: "set by hand, with kubectl"})
		case t.mixed:
			omitted = append(omitted, events.LabelNote{Label: key, Code: reason.NotShared,
				Message: "its value differs between the group's nodes"})
		default:
			omitted = append(omitted, events.LabelNote{Label: key, Code: reason.NotShared,
				Message: "only some of the group's nodes have it"})
		}
	}
	return shared, omitted
}

// sharedTaints trusts managedFields only for a lone node: the whole list has
// one owner, so among several nodes agreement is the better evidence.
// Whoever cordons a node often taints it too, so such a node is no evidence.
func sharedTaints(c *state.State, g *events.NodeGroup, nodes []Member) []events.Taint {
	nodes = slices.DeleteFunc(slices.Clone(nodes), func(n Member) bool { return n.Cordoned })
	if len(nodes) == 0 {
		if earlier := remembered(c, g); earlier != nil {
			return earlier.Taints
		}
		return nil
	}
	if len(nodes) == 1 && nodes[0].HandTaints {
		return nil
	}
	shared := Lasting(c.Settings.Nodes, nodes[0].Taints)
	for _, n := range nodes[1:] {
		shared = slices.DeleteFunc(shared, func(t events.Taint) bool { return !slices.Contains(n.Taints, t) })
	}
	return sortedTaints(shared)
}

func sortedTaints(taints []events.Taint) []events.Taint {
	if len(taints) == 0 {
		return nil
	}
	slices.SortFunc(taints, func(a, b events.Taint) int { return strings.Compare(a.Key+" "+a.Effect, b.Key+" "+b.Effect) })
	return taints
}
