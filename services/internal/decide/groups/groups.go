// Package groups works out what each group's next node will look like, and
// which groups are alike.
package groups

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
)

// Compute groups a cluster. It remembers through the state's last grouping.
func Compute(s *state.State, now events.Time) *events.Grouping {
	members := Members(s.Cluster, now)
	around := surveyOf(s.Cluster, members)
	daemons := daemonsOf(s.Cluster, members)
	byGroup := make(map[string][]Member, len(s.NodeGroups))
	for id, machines := range s.Live {
		byGroup[id] = make([]Member, 0, machines)
	}
	for _, m := range members {
		if m.Group != nil && m.Allocatable["cpu"] > 0 {
			byGroup[m.Group.ID] = append(byGroup[m.Group.ID], m)
		}
	}
	result := &events.Grouping{}
	for _, id := range slices.Sorted(maps.Keys(s.NodeGroups)) {
		g := s.NodeGroups[id]
		t, learnt := template(s, g, byGroup[id], &around)
		if t.Allocatable["cpu"] == 0 || t.Allocatable["memory"] == 0 {
			const why = "it cannot grow, because it has no node to show how large its machines are: " +
				"with Cluster API, annotate it with capacity.cluster-autoscaler.kubernetes.io/cpu " +
				"and capacity.cluster-autoscaler.kubernetes.io/memory"
			result.Problems = append(result.Problems, events.Problem{Object: id, Message: why})
			continue
		}
		if learnt != nil {
			result.Samples = append(result.Samples, *learnt)
		}
		finish(s.Cluster, g, &t)
		daemons.addTo(&t, learnt)
		if learnt == nil {
			state.Add(t.Overhead, g.StaticPods, 1)
		}
		result.Templates = append(result.Templates, t)
		result.Problems = append(result.Problems, unprovenTaints(g, &t, byGroup[id])...)
	}
	copier := newCopier(s.Cluster, result, &around, daemons)
	for i, t := range result.Templates {
		if inherited, created := copier.inherit(s.NodeGroups[t.NodeGroup]); created && !seen(&t) {
			result.Templates[i] = inherited
		}
	}
	addPublished(s, now, byGroup, result)
	if s.Settings.Balancing.Enabled {
		result.SimilarSets, result.NearMisses = similarity(s.Cluster, result.Templates)
	}
	return result
}

// template tries the sources of a template, strongest first.
func template(s *state.State, g *events.NodeGroup, nodes []Member, around *survey) (events.Template, *events.Sample) {
	fromNodes := func(nodes []Member) (events.Template, *events.Sample) {
		learnt, omitted := sample(s, g, nodes)
		t := sampled(g, &learnt, FromNodes)
		t.Omitted = omitted
		return t, &learnt
	}
	ready := slices.DeleteFunc(slices.Clone(nodes), func(m Member) bool { return m.Phase != Ready || m.Machine.Outdated })
	if len(ready) > 0 {
		return fromNodes(ready)
	}
	if learnt := remembered(s, g); learnt != nil {
		return sampled(g, learnt, FromMemory), learnt
	}
	t := declared(s.Cluster, g, around)
	if len(nodes) > 0 && (t.Allocatable["cpu"] == 0 || t.Allocatable["memory"] == 0) {
		return fromNodes(nodes) // an unready or outdated node is better than no size at all
	}
	return t, nil
}

// remembered returns the last sample of a group's present revision, if there is one.
func remembered(s *state.State, g *events.NodeGroup) *events.Sample {
	if s.Grouping != nil {
		for i, learnt := range s.Grouping.Samples {
			if learnt.NodeGroup == g.ID && learnt.Revision == g.Revision {
				return &s.Grouping.Samples[i]
			}
		}
	}
	return nil
}

// unprovenTaints says so when managedFields would have decided what a new node inherits.
func unprovenTaints(g *events.NodeGroup, t *events.Template, nodes []Member) []events.Problem {
	if len(nodes) != 1 || nodes[0].Tracked || t.Source != FromNodes {
		return nil
	}
	var keys []string
	for _, taint := range t.Taints {
		if !slices.Contains(g.Taints, taint) {
			keys = append(keys, taint.Key)
		}
	}
	if len(keys) == 0 {
		return nil
	}
	return []events.Problem{{Object: g.ID, Message: fmt.Sprintf(
		"new nodes are assumed to have taint %s, because %s has it; dump nodes with --show-managed-fields to show whether it was set by hand",
		strings.Join(keys, ", "), nodes[0].Name)}}
}
