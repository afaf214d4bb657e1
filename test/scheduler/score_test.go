package scheduler_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"evenkeel.dev/evenkeel/test/harness"
)

// The real scheduler binds pods one after the other. Each node that it picks must be among the simulator's best.
func TestTheSimulatorScoresAsTheSchedulerDoes(t *testing.T) {
	const nodes, workloads, pods = 12, 10, 300
	c := harness.Bare(t)
	w := &world{Cluster: c, Rand: rand.New(rand.NewPCG(1, 0))}
	for i := range nodes {
		labels := map[string]string{zoneKey: zones[i%len(zones)], "disk": pick(w, "ssd", "hdd"), "rack": pick(w, "r1", "r2", "r3")}
		if i == 0 {
			delete(labels, zoneKey)
		}
		node := harness.Node(w.name("node"), pick(w, "16", "32", "48"), pick(w, "32Gi", "64Gi", "200G"), labels)
		for _, key := range []string{"old", "slow", "dear"}[:pick(w, 0, 0, 1, 2, 3)] {
			node.Spec.Taints = append(node.Spec.Taints, corev1.Taint{Key: key, Effect: corev1.TaintEffectPreferNoSchedule})
		}
		w.Create(node)
	}
	var templates []*corev1.Pod
	for i := range workloads {
		templates = append(templates, w.scoredWorkload(i))
	}
	c.StartScheduler(fmt.Sprintf("profiles: [{schedulerName: %s}]", judge))
	for i := range pods {
		pod := pick(w, templates...).DeepCopy()
		pod.Name = fmt.Sprintf("pod-%03d", i)
		w.Create(pod)
		// Once the scheduler has bound the first, it takes the others as they come.
		if i == 0 || i == pods-1 {
			c.Eventually("every pod is bound", func() error { return allBound(c) })
		}
	}

	var best map[string]map[string]bool
	c.Must(json.Unmarshal(runOnDump(c, c.Build("verdicts", "./services/internal/simulate/verdicts"), "choices"), &best))
	sure := 0
	for _, pod := range c.Pods("") {
		if choices := best[nameOf(&pod)]; !choices[pod.Spec.NodeName] {
			t.Errorf("%s of %s is on %s; the simulator picks %v", pod.Name, pod.Labels["app"], pod.Spec.NodeName, choices)
		} else if len(choices) == 1 {
			sure++
		}
	}
	if t.Logf("the simulator had one best node for %d of %d pods", sure, pods); sure < pods/2 {
		t.Error("there are too many ties for the test to show anything")
	}
}

func allBound(c *harness.Cluster) error {
	for _, pod := range c.Pods("") {
		if pod.Spec.NodeName == "" {
			return fmt.Errorf("%s is pending", pod.Name)
		}
	}
	return nil
}

// scoredWorkload returns a pod with some of all that the scores depend on. Most belong to a ReplicaSet, and so spread by default.
func (w *world) scoredWorkload(i int) *corev1.Pod {
	app := map[string]string{"app": w.name("app")}
	pod := harness.Pod(app["app"], pick(w, "100m", "400m", "1"))
	pod.Labels, pod.Spec.SchedulerName = app, judge
	pod.Spec.Containers[0].Resources.Requests[corev1.ResourceMemory] = resource.MustParse(pick(w, "200Mi", "1Gi", "3Gi"))
	for _, key := range []string{"old", "slow", "dear"}[:i%4] {
		pod.Spec.Tolerations = append(pod.Spec.Tolerations, corev1.Toleration{Key: key, Operator: corev1.TolerationOpExists})
	}
	prefer := func(weight int32, key, value string) corev1.PreferredSchedulingTerm {
		in := corev1.NodeSelectorRequirement{Key: key, Operator: corev1.NodeSelectorOpIn, Values: []string{value}}
		term := corev1.NodeSelectorTerm{MatchExpressions: []corev1.NodeSelectorRequirement{in}}
		return corev1.PreferredSchedulingTerm{Weight: weight, Preference: term}
	}
	switch i % 5 {
	case 1:
		pod.Spec.Containers[0].Resources.Requests = nil
	case 2:
		wishes := []corev1.PreferredSchedulingTerm{prefer(10, "disk", "ssd"), prefer(3, "rack", "r1")}
		pod.Spec.Affinity = &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{PreferredDuringSchedulingIgnoredDuringExecution: wishes}}
	case 3:
		pod.Spec.NodeSelector = map[string]string{"disk": "hdd"}
	case 4:
		pod.Spec.TopologySpreadConstraints = []corev1.TopologySpreadConstraint{{
			TopologyKey: zoneKey, MaxSkew: 2, WhenUnsatisfiable: corev1.DoNotSchedule, LabelSelector: &metav1.LabelSelector{MatchLabels: app},
		}}
	}
	if i > 0 {
		set := &appsv1.ReplicaSet{ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name}}
		set.Spec.Selector = &metav1.LabelSelector{MatchLabels: app}
		set.Spec.Template = corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: app}, Spec: pod.Spec}
		w.Create(set)
		pod.OwnerReferences = []metav1.OwnerReference{
			{APIVersion: "apps/v1", Kind: "ReplicaSet", Name: set.Name, UID: "any", Controller: new(true)},
		}
	}
	return pod
}
