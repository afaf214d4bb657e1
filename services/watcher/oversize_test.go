package watcher

import (
	"crypto/rand"
	"fmt"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
	"evenkeel.dev/evenkeel/services/internal/kube"
	"evenkeel.dev/evenkeel/services/internal/provider"
)

// manyLabels take 900 KB, and cannot be compressed to fit an event.
func manyLabels() map[string]string {
	labels := map[string]string{}
	for range 9000 {
		labels[rand.Text()+rand.Text()] = rand.Text() + rand.Text()
	}
	return labels
}

func TestAnObjectThatIsTooLargeHasAStandInAndAProblemWhileItLasts(t *testing.T) {
	labels := manyLabels()
	named, labelled := metav1.ObjectMeta{Name: "x", Namespace: "ns"}, metav1.ObjectMeta{Name: "x", Labels: labels}
	app := metav1.LabelSelectorRequirement{Key: "app", Operator: "In", Values: []string{"db"}}
	others := metav1.LabelSelectorRequirement{Key: "id", Operator: "NotIn", Values: strings.Fields(fmt.Sprint(labels))}
	selector := &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{app, others}}
	for _, c := range []struct {
		kind    string
		object  kube.Object
		problem string
		holds   func(*state.State) bool
	}{
		{"Pod", &corev1.Pod{ObjectMeta: named, Spec: corev1.PodSpec{NodeName: "n", NodeSelector: labels}}, "Pod/ns/x", func(s *state.State) bool {
			return s.Pods["ns/x"].TooLarge && s.Pods["ns/x"].Node == "n"
		}},
		{"Pod", &corev1.Pod{ObjectMeta: named, Spec: corev1.PodSpec{NodeSelector: labels}}, "Pod/ns/x", func(s *state.State) bool {
			return len(s.Pods) == 0
		}},
		{"Node", &corev1.Node{ObjectMeta: labelled}, "Node/x", func(s *state.State) bool { return s.Nodes["x"].Suspended }},
		{"PodDisruptionBudget", &policyv1.PodDisruptionBudget{
			ObjectMeta: named, Status: policyv1.PodDisruptionBudgetStatus{DisruptionsAllowed: 1},
			Spec: policyv1.PodDisruptionBudgetSpec{Selector: selector},
		}, "PodDisruptionBudget/ns/x", func(s *state.State) bool {
			return s.Budgets["ns/x"].Allowed == 0 && fmt.Sprint(s.Budgets["ns/x"].Selector.Requirements) == "[{app In [db]}]"
		}},
		{"DaemonSet", &appsv1.DaemonSet{
			ObjectMeta: named, Spec: appsv1.DaemonSetSpec{Template: corev1.PodTemplateSpec{ObjectMeta: labelled}},
		}, "DaemonSet/ns/x", func(s *state.State) bool { return len(s.DaemonSets) == 0 }},
	} {
		m, folded := newMirror(), state.New()
		store := m.newStore()
		m.takeAll()
		publish := func(object kube.Converted) {
			store.put("x", object)
			var batch events.Changes
			facts, _ := m.takeChanges()
			if kube.AddAll(&batch, facts); !fits(batch) {
				t.Fatalf("%s does not fit", c.problem)
			}
			folded.Apply(&batch, 1)
		}
		kind := kube.Kinds[slices.IndexFunc(kube.Kinds, func(k kube.Kind) bool { return k.Name == c.kind })]
		publish(withinLimit(kind).Convert(c.object))
		if p := folded.Problems[c.problem]; len(folded.Problems) != 1 || p == nil || p.StopsScaleDown || !c.holds(folded) {
			t.Errorf("%s: the wrong stand-in, or the wrong problem %v", c.problem, p)
		}
		publish(kube.Converted{})
		if len(folded.Problems)+len(folded.Pods)+len(folded.Shapes)+len(folded.Nodes)+len(folded.Budgets) > 0 {
			t.Errorf("%s has left something behind", c.problem)
		}
	}
}

func TestAGroupThatIsTooLargeIsPausedAlone(t *testing.T) {
	labels := manyLabels()
	got := fitInventory(provider.Inventory{
		NodeGroups: []events.NodeGroup{{ID: "large", Labels: labels, Target: 2}, {ID: "small", Zone: "a"}},
		Machines:   []events.Machine{{ID: "m", Failure: fmt.Sprint(labels)}},
	})
	var batch events.Changes
	kube.AddAll(&batch, kube.InventoryFacts(got))
	if large, small := got.NodeGroups[0], got.NodeGroups[1]; !fits(batch) || large.Paused == "" || large.Target != 2 || small.Zone != "a" {
		t.Errorf("the groups are %.200v", got.NodeGroups)
	}
	if len(got.Problems) != 1 || got.Problems[0].Object != "large" {
		t.Errorf("the problems are %v", got.Problems)
	}
}
