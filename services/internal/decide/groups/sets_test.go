package groups

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/settings"
)

func randomSubject(random *rand.Rand, name string, keys []string) subject {
	oneOf := func(all ...string) string { return all[random.IntN(len(all))] }
	g := &events.NodeGroup{ID: name, Name: name, Labels: map[string]string{}}
	size := events.Resources{"cpu": 4000, "memory": 1000 + 10*random.Int64N(3)}
	t := &events.Template{NodeGroup: name, Source: oneOf(FromNodes, FromDeclaration), Labels: map[string]string{}}
	t.Capacity, t.Allocatable = size, size
	for _, key := range keys {
		if value := oneOf("", "spot", "a", name, name); value != "" {
			t.Labels[key] = value
			if random.IntN(2) == 0 {
				g.Labels[key] = value
			}
		}
	}
	return subjectOf(t, g)
}

func TestSetsAndNearMissesAreThoseOfComparingEveryPair(t *testing.T) {
	keys := []string{"team", "tenant", "lifecycle", corev1.LabelTopologyZone, corev1.LabelArchStable, corev1.LabelInstanceTypeStable}
	for seed := range uint64(1000) {
		random, rules := rand.New(rand.NewPCG(seed, 1)), settings.Default().Balancing
		random.Shuffle(len(keys), func(i, j int) { keys[i], keys[j] = keys[j], keys[i] })
		switch seed % 5 {
		case 0:
			rules.Labels = keys[:1]
		case 1:
			rules.IgnoreLabels = keys[:1]
		}
		var subjects []subject
		var want [][]subject
		for i := range 2 + random.IntN(14) {
			s := randomSubject(random, fmt.Sprint("g", i), keys[:1+seed%3])
			unlike := func(member subject) bool { return !alike(rules, member, s) }
			home := slices.IndexFunc(want, func(set []subject) bool { return !slices.ContainsFunc(set, unlike) })
			if home < 0 {
				home, want = len(want), append(want, nil)
			}
			subjects, want[home] = append(subjects, s), append(want[home], s)
		}
		if got := formSets(rules, subjects); !reflect.DeepEqual(got, want) {
			t.Fatalf("seed %d: %d sets, which differ from the %d of comparing every pair", seed, len(got), len(want))
		}
		for _, miss := range nearMisses(rules, want) {
			at := slices.IndexFunc(want, func(set []subject) bool { return set[0].NodeGroup == miss.NodeGroups[1] })
			s := want[at][0]
			others := slices.DeleteFunc(slices.Concat(want[:at]...), func(other subject) bool { return useOf(other) != useOf(s) })
			if nearest := nearestMiss(rules, s, others, 1); !slices.Equal(nearest.NodeGroups, miss.NodeGroups) {
				t.Fatalf("seed %d: got %v, want %v", seed, miss, nearest)
			}
		}
	}
}
