package state

import (
	"fmt"
	"maps"
	"slices"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	"pgregory.net/rapid"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/selector"
)

func TestARuleFindsEachShapeThatItMatchesOnce(t *testing.T) {
	key, value := rapid.SampledFrom([]string{"app", "team", appsv1.StatefulSetPodNameLabel}), rapid.SampledFrom([]string{"a", "b", ""})
	requirement := rapid.Custom(func(t *rapid.T) events.Requirement {
		operator := rapid.SampledFrom([]string{"In", "NotIn"}).Draw(t, "operator")
		return events.Requirement{Key: key.Draw(t, "key"), Operator: operator, Values: rapid.SliceOfN(value, 1, 3).Draw(t, "values")}
	})
	rapid.Check(t, func(t *rapid.T) {
		index := newShapes(0)
		for i, labels := range rapid.SliceOfN(rapid.MapOfN(key, value, 0, 2), 10, 10).Draw(t, "labels") {
			index.putShape(&events.Shape{ID: fmt.Sprint(i), Namespace: value.Draw(t, "namespace"), Labels: labels})
		}
		rule := &events.Selector{Requirements: rapid.SliceOfN(requirement, 0, 2).Draw(t, "rule")}
		namespaces := rapid.SliceOfN(value, 0, 2).Draw(t, "namespaces")
		found := map[*events.Shape]int{}
		for _, label := range index.RarestLabels(rule, namespaces) {
			for _, shape := range index.Labelled(label) {
				found[shape]++
			}
		}
		for shape := range maps.Values(index.Shapes) {
			if !selector.Matches(rule, shape.Labels) || len(namespaces) > 0 && !slices.Contains(namespaces, shape.Namespace) {
				continue
			}
			anchored := slices.ContainsFunc(slices.Collect(LabelsOf(shape)), func(l Label) bool { return slices.Contains(anchors(rule), l) })
			if found[shape] != 1 || !anchored {
				t.Fatalf("shape %s is found %d times, and has an anchor: %t", shape.ID, found[shape], anchored)
			}
		}
	})
}

func TestARuleIsLookedUpByWhatFewestShapesHave(t *testing.T) {
	index := newShapes(0)
	for i, namespace := range []string{"a", "a", "a", "b"} {
		id := fmt.Sprint(i)
		index.putShape(&events.Shape{ID: id, Namespace: namespace, Labels: map[string]string{"chart": "web", "release": id}})
	}
	chart := events.Requirement{Key: "chart", Operator: "In", Values: []string{"web"}}
	release := events.Requirement{Key: "release", Operator: "In", Values: []string{"1"}}
	for want, required := range map[Label][]events.Requirement{{"release", "1"}: {chart, release}, {Value: "a"}: {chart}} {
		if got := index.RarestLabels(&events.Selector{Requirements: required}, []string{"a"}); !slices.Equal(got, []Label{want}) {
			t.Errorf("got %v, want %v", got, want)
		}
	}
}
