package groups

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/devices"
	"evenkeel.dev/evenkeel/services/internal/decide/reason"
	"evenkeel.dev/evenkeel/services/internal/decide/settings"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
)

// subject is one side of a comparison.
type subject struct {
	*events.Template
	group *events.NodeGroup
}

// comparison is how two groups differ.
type comparison struct {
	sameSize bool
	apart    []string // labels that keep them apart
	ignored  []events.LabelNote
}

// alike says that a comparison would find the same size and no label apart. It stops at the first such label.
func alike(rules settings.Balancing, a, b subject) bool {
	for _, side := range []subject{a, b} {
		for key := range side.Labels {
			if differsIn(key, a.Labels, b.Labels) {
				if code, _ := excuse(rules, key, a, b); code == "" {
					return false
				}
			}
		}
	}
	return sizesAgree(rules, a, b)
}

// likeness is equal for groups that compare alike with every other: they differ at most in their zone and pool labels.
func likeness(rules settings.Balancing, s subject) string {
	labels := maps.Clone(s.Labels)
	var namesItself []string
	for _, key := range slices.Sorted(maps.Keys(labels)) {
		if slices.Contains(placeLabels, key) && !slices.Contains(rules.Labels, key) {
			delete(labels, key)
		} else if s.namesItself(key) {
			namesItself = append(namesItself, key)
		}
	}
	declared := slices.Sorted(maps.Keys(s.group.Labels))
	return fmt.Sprintf("%q %q %q %v", labels, namesItself, declared, seen(s.Template)) +
		fmt.Sprint(s.Capacity, s.Allocatable, s.Overhead, s.group.Capacity, devices.Counts(s.Devices))
}

// similarity forms sets in the order of the groups' IDs. Tolerances are not
// transitive, so a group joins a set only if it is like every member.
func similarity(c *state.Cluster, templates []events.Template) ([]events.SimilarSet, []events.NearMiss) {
	rules := c.Settings.Balancing
	// distinct has one member of each likeness, by set.
	var sets, distinct [][]subject
	homes := map[string]int{}
	for i := range templates {
		s := subject{&templates[i], c.NodeGroups[templates[i].NodeGroup]}
		key := likeness(rules, s)
		home, known := homes[key]
		if !known || !alike(rules, s, s) {
			unlike := func(member subject) bool { return !alike(rules, member, s) }
			if home = slices.IndexFunc(distinct, func(set []subject) bool { return !slices.ContainsFunc(set, unlike) }); home < 0 {
				home, sets, distinct = len(sets), append(sets, nil), append(distinct, nil)
			}
			homes[key], distinct[home] = home, append(distinct[home], s)
		}
		sets[home] = append(sets[home], s)
	}
	var similar []events.SimilarSet
	for _, set := range sets {
		if len(set) > 1 {
			similar = append(similar, describeSet(rules, set))
		}
	}
	return similar, nearMisses(rules, sets)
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

// nearMisses pairs each set with the earlier one that it misses by the fewest
// labels. That names every set with a near miss, without listing every pair.
func nearMisses(rules settings.Balancing, sets [][]subject) []events.NearMiss {
	if len(rules.Labels) > 0 {
		return nil // groups that --balancing-label keeps apart are apart on purpose
	}
	var misses []events.NearMiss
	// earlier has the groups of the sets so far by their use, since only those of one use are compared.
	earlier := map[string][]subject{}
	for _, set := range sets {
		nearest := nearestMiss(rules, set[0], earlier[useOf(set[0])])
		for _, s := range set {
			use := useOf(s)
			earlier[use] = append(earlier[use], s)
		}
		if nearest.Labels == nil {
			continue
		}
		for _, key := range nearest.Labels {
			nearest.Flags = append(nearest.Flags, "--balancing-ignore-label="+key)
		}
		nearest.Message = fmt.Sprintf("%s and %s are not kept level, because they differ in %s; %s would make them similar",
			nearest.NodeGroups[0], nearest.NodeGroups[1], strings.Join(nearest.Labels, ", "), strings.Join(nearest.Flags, " "))
		misses = append(misses, nearest)
	}
	return misses
}

func nearestMiss(rules settings.Balancing, s subject, others []subject) (nearest events.NearMiss) {
	for _, other := range others {
		c := compare(rules, other, s)
		platform := slices.Contains(c.apart, corev1.LabelArchStable) || slices.Contains(c.apart, corev1.LabelOSStable)
		if c.sameSize && len(c.apart) > 0 && !platform && (nearest.Labels == nil || len(c.apart) < len(nearest.Labels)) {
			nearest = events.NearMiss{NodeGroups: []string{other.NodeGroup, s.NodeGroup}, Labels: c.apart}
		}
		if len(nearest.Labels) == 1 {
			break
		}
	}
	return nearest
}

// useOf is equal for groups that could serve the same pods. The labels of others differ on purpose,
// and advice to ignore them would do harm.
func useOf(s subject) string {
	return fmt.Sprintf("%v %q", Spot(s.Labels), slices.Compact(sortedTaints(slices.Clone(s.Taints))))
}

func sizesAgree(rules settings.Balancing, a, b subject) bool {
	if len(rules.Labels) > 0 {
		return slices.ContainsFunc(rules.Labels, func(key string) bool { return has(a.Labels, key) || has(b.Labels, key) })
	}
	return sameSize(rules, a, b)
}

func compare(rules settings.Balancing, a, b subject) comparison {
	c := comparison{sameSize: sizesAgree(rules, a, b)}
	if !c.sameSize {
		return c
	}
	for _, key := range differing(a.Labels, b.Labels) {
		if code, why := excuse(rules, key, a, b); code != "" {
			c.ignored = append(c.ignored, events.LabelNote{Label: key, Code: code, Message: why})
		} else {
			c.apart = append(c.apart, key)
		}
	}
	return c
}

func has(labels map[string]string, key string) bool {
	_, ok := labels[key]
	return ok
}

func differsIn(key string, a, b map[string]string) bool {
	return a[key] != b[key] || has(a, key) != has(b, key)
}

func differing(a, b map[string]string) []string {
	var keys []string
	for _, side := range []map[string]string{a, b} {
		for key := range side {
			if differsIn(key, a, b) {
				keys = append(keys, key)
			}
		}
	}
	slices.Sort(keys)
	return slices.Compact(keys)
}

// excuse says why a label in which two groups differ does not keep them apart.
func excuse(rules settings.Balancing, key string, a, b subject) (code, why string) {
	switch {
	case slices.Contains(rules.Labels, key):
		return "", ""
	case len(rules.Labels) > 0:
		return reason.IgnoredByFlag, "--balancing-label does not name it"
	case slices.Contains(rules.IgnoreLabels, key):
		return reason.IgnoredByFlag, "--balancing-ignore-label names it"
	case key == corev1.LabelArchStable, key == corev1.LabelOSStable:
		return "", ""
	case Spot(a.Labels) != Spot(b.Labels) && (marksSpot(a.Labels, key) || marksSpot(b.Labels, key)):
		return "", ""
	case slices.Contains(placeLabels, key):
		return reason.WellKnown, "it is a well-known zone or pool label"
	case slices.Contains(typeLabels, key):
		return reason.WellKnown, "it names the machine type, and the sizes agree"
	case a.namesItself(key) && b.namesItself(key):
		return reason.NamesItself, "its value is the group's own zone or name"
	case a.cannotKnow(key, b) || b.cannotKnow(key, a):
		return reason.NotSeenYet, "no group declares it, and one of the groups has had no node yet"
	}
	return "", ""
}

func (s subject) namesItself(key string) bool {
	value, ok := s.Labels[key]
	return !ok || value != "" && slices.Contains([]string{s.group.Name, s.group.Zone, Zone(s.Labels)}, value)
}

// cannotKnow says whether only a node could show if s has a label that the other's nodes have.
func (s subject) cannotKnow(key string, other subject) bool {
	return !seen(s.Template) && !has(s.Labels, key) && seen(other.Template) && !has(other.group.Labels, key)
}

func sameSize(rules settings.Balancing, a, b subject) bool {
	names := slices.Concat(slices.Collect(maps.Keys(a.Capacity)), slices.Collect(maps.Keys(b.Capacity)))
	if slices.ContainsFunc(names, func(name string) bool { return IsDevice(name) && a.Capacity[name] != b.Capacity[name] }) {
		return false
	}
	if len(a.Devices)+len(b.Devices) > 0 && !maps.Equal(devices.Counts(a.Devices), devices.Counts(b.Devices)) {
		return false
	}
	if declared := a.group.Capacity; declared["cpu"] > 0 && declared["memory"] > 0 && maps.Equal(declared, b.group.Capacity) {
		return true
	}
	for _, name := range names {
		if a.Capacity[name] == 0 && !seen(a.Template) || b.Capacity[name] == 0 && !seen(b.Template) {
			continue // not declared, so not known
		}
		capacityRatio := 0
		if name == "memory" {
			capacityRatio = rules.MemoryRatio
		}
		if !Within(a.Capacity[name], b.Capacity[name], capacityRatio) ||
			!Within(a.Allocatable[name], b.Allocatable[name], rules.AllocatableRatio) ||
			!Within(a.Allocatable[name]-a.Overhead[name], b.Allocatable[name]-b.Overhead[name], rules.FreeRatio) {
			return false
		}
	}
	return true
}

// Within says whether two amounts differ by at most so many thousandths of the larger.
func Within(a, b int64, thousandths int) bool {
	larger := max(a, b)
	allowed := larger/1000*int64(thousandths) + larger%1000*int64(thousandths)/1000
	return larger-min(a, b) <= max(allowed, 0)
}
