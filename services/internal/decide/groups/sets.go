package groups

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/devices"
	"evenkeel.dev/evenkeel/services/internal/decide/selector"
	"evenkeel.dev/evenkeel/services/internal/decide/settings"
	"evenkeel.dev/evenkeel/services/internal/decide/state"

	corev1 "k8s.io/api/core/v1"
)

// similarity forms sets in the order of the groups' IDs. Tolerances are not
// transitive, so a group joins a set only if it is like every member.
func similarity(c *state.Cluster, templates []events.Template) ([]events.SimilarSet, []events.NearMiss) {
	subjects := make([]subject, len(templates))
	for i := range templates {
		subjects[i] = subjectOf(&templates[i], c.NodeGroups[templates[i].NodeGroup])
	}
	rules := c.Settings.Balancing
	sets := formSets(rules, subjects)
	var similar []events.SimilarSet
	for _, set := range sets {
		if len(set) > 1 {
			similar = append(similar, describeSet(rules, set))
		}
	}
	return similar, nearMisses(rules, sets)
}

func formSets(rules settings.Balancing, subjects []subject) (sets [][]subject) {
	index, homes, telling := setIndex{rules: rules, byLabel: map[state.Label][]int{}}, map[string]int{}, tellingKeys(rules, subjects)
	for _, s := range subjects {
		key := likeness(s, telling)
		home, known := homes[key]
		if !known || !alike(rules, s, s) {
			home = index.join(s)
			homes[key] = home
		}
		if home == len(sets) {
			sets = append(sets, nil)
		}
		sets[home] = append(sets[home], s)
	}
	return sets
}

// tellingKeys returns the labels that could keep two of the groups apart. The others are zone and pool labels.
func tellingKeys(rules settings.Balancing, subjects []subject) map[string]bool {
	telling := map[string]bool{}
	for _, key := range slices.Concat(rules.Labels, []string{corev1.LabelArchStable, corev1.LabelOSStable}) {
		telling[key] = true
	}
	for _, s := range subjects {
		for key := range s.Labels {
			if !telling[key] && (spotLabels[key] != nil || !slices.Contains(placeLabels, key) && !s.namesItself(key)) {
				telling[key] = true
			}
		}
	}
	return telling
}

// likeness is equal for groups that compare alike with every other.
func likeness(s subject, telling map[string]bool) string {
	var text []byte
	for _, key := range slices.Sorted(maps.Keys(s.Labels)) {
		if telling[key] {
			text = selector.AppendTexts(text, key, s.Labels[key], strconv.FormatBool(s.namesItself(key)))
		}
	}
	text = selector.AppendTexts(append(text, '|'), slices.Sorted(maps.Keys(s.group.Labels))...)
	return string(fmt.Append(text, seen(s.Template), s.Capacity, s.Allocatable, s.Overhead, s.group.Capacity, devices.Counts(s.Devices)))
}

// setIndex finds the set that a group joins, without comparing it with them all.
type setIndex struct {
	rules settings.Balancing
	// distinct has one member of each likeness, by set.
	distinct [][]subject
	// byLabel has the sets whose first member has a label, and unseen those whose first member has shown no node.
	byLabel     map[state.Label][]int
	all, unseen []int
}

// join returns the first set whose members are all like a group, or else a new one.
func (x *setIndex) join(s subject) (home int) {
	unlike := func(member subject) bool { return !alike(x.rules, member, s) }
	for _, set := range x.candidates(s) {
		if !slices.ContainsFunc(x.distinct[set], unlike) {
			x.distinct[set] = append(x.distinct[set], s)
			return set
		}
	}
	home = len(x.distinct)
	x.distinct, x.all = append(x.distinct, []subject{s}), append(x.all, home)
	if !seen(s.Template) {
		x.unseen = append(x.unseen, home)
	}
	for key, value := range s.Labels {
		label := state.Label{Key: key, Value: value}
		x.byLabel[label] = append(x.byLabel[label], home)
	}
	return home
}

// candidates returns, in order, the sets that the rarest of a group's firm labels allows.
func (x *setIndex) candidates(s subject) []int {
	var ignorant []int
	sharing := x.all
	for _, label := range s.firmLabels(x.rules) {
		unseen := x.unseen
		if s.bindsUnseen(label.Key) {
			unseen = nil
		}
		if len(x.byLabel[label])+len(unseen) < len(sharing)+len(ignorant) {
			sharing, ignorant = x.byLabel[label], unseen
		}
	}
	if len(ignorant) == 0 {
		return sharing
	}
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(sharing, ignorant))))
}

func describeSet(rules settings.Balancing, set []subject) events.SimilarSet {
	var described events.SimilarSet
	for _, s := range set {
		described.NodeGroups = append(described.NodeGroups, s.NodeGroup)
		described.Ignored = append(described.Ignored, compare(rules, set[0], s).ignored...)
	}
	slices.SortStableFunc(described.Ignored, func(a, b events.LabelNote) int { return strings.Compare(a.Label, b.Label) })
	described.Ignored = slices.CompactFunc(described.Ignored, func(a, b events.LabelNote) bool { return a.Label == b.Label })
	return described
}
