package groups

import (
	"fmt"
	"slices"
	"strings"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/list"
	"evenkeel.dev/evenkeel/services/internal/decide/settings"
	"evenkeel.dev/evenkeel/services/internal/decide/state"

	corev1 "k8s.io/api/core/v1"
)

// nearMisses pairs each set with the earlier one that it misses by the fewest
// labels. That names every set with a near miss, without listing every pair.
func nearMisses(rules settings.Balancing, sets [][]subject) []events.NearMiss {
	if len(rules.Labels) > 0 {
		return nil // groups that --balancing-label keeps apart are apart on purpose
	}
	var misses []events.NearMiss
	// earlier has the groups of the sets so far by their use, since only those of one use are compared.
	earlier, taken := map[string][]subject{}, map[state.Label]bool{}
	for _, set := range sets {
		unique := list.Count(set[0].firmLabels(rules), func(l state.Label) bool { return !taken[l] && set[0].bindsUnseen(l.Key) })
		nearest := nearestMiss(rules, set[0], earlier[useOf(set[0])], max(unique, 1))
		for _, s := range set {
			use := useOf(s)
			earlier[use] = append(earlier[use], s)
			for key, value := range s.Labels {
				taken[state.Label{Key: key, Value: value}] = true
			}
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

// nearestMiss stops at the first that is as near as any can be.
func nearestMiss(rules settings.Balancing, s subject, others []subject, fewest int) (nearest events.NearMiss) {
	for _, other := range others {
		c := compare(rules, other, s)
		platform := slices.Contains(c.apart, corev1.LabelArchStable) || slices.Contains(c.apart, corev1.LabelOSStable)
		if c.sameSize && len(c.apart) > 0 && !platform && (nearest.Labels == nil || len(c.apart) < len(nearest.Labels)) {
			nearest = events.NearMiss{NodeGroups: []string{other.NodeGroup, s.NodeGroup}, Labels: c.apart}
		}
		if len(nearest.Labels) == fewest {
			break
		}
	}
	return nearest
}

// useOf is equal for groups that could serve the same pods. The labels of others differ on purpose,
// and advice to ignore them would do harm.
func useOf(s subject) string {
	return fmt.Sprintf("%v %q", s.spot, slices.Compact(sortedTaints(slices.Clone(s.Taints))))
}
