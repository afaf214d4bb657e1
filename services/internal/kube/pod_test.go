package kube_test

import (
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"pgregory.net/rapid"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/kube"
)

func shapeOf(t *testing.T, rest string, others ...string) events.Shape {
	t.Helper()
	return convert(t, append(others, object("v1", "Pod", "name: p, labels: {hash: h1}", rest))...).Shapes[0]
}

func TestRequests(t *testing.T) {
	cpu := func(amount string) string { return "resources: {requests: {cpu: " + amount + "}}" }
	for rest, want := range map[string]int64{
		"spec: {containers: [{resources: {limits: {cpu: 2}}}, {" + cpu("500m") + "}]}":                                                  2500,
		"spec: {containers: [{resources: {requests: {cpu: 0}, limits: {cpu: 2}}}]}":                                                     0,
		"spec: {initContainers: [{restartPolicy: Always, " + cpu("1") + "}, {" + cpu("3") + "}], containers: [{" + cpu("2") + "}]}":     4000,
		"spec: {overhead: {cpu: 100m}, " + cpu("4") + ", containers: [{" + cpu("1") + "}]}":                                             4100,
		"spec: {resources: {limits: {cpu: 4}}, containers: [{}]}":                                                                       4000,
		"spec: {resources: {limits: {cpu: 4}}, containers: [{" + cpu("1") + "}]}":                                                       1000,
		"spec: {containers: [{name: c, " + cpu("1") + "}]}, status: {phase: Running, containerStatuses: [{name: c, " + cpu("3") + "}]}": 3000,
		"spec: {containers: [{" + cpu("'1e999999999'") + "}, {" + cpu("1m") + "}]}":                                                     1 << 45,
	} {
		if got := shapeOf(t, rest).Requests["cpu"]; got != want {
			t.Errorf("%s: got %d, want %d", rest, got, want)
		}
	}
}

func TestAHandWrittenPodGetsTheServersDefaults(t *testing.T) {
	got := shapeOf(t, "spec: {priorityClassName: low, hostNetwork: true, schedulerName: default-scheduler, "+
		"containers: [{ports: [{containerPort: 80, hostIP: 0.0.0.0}]}]}",
		object("scheduling.k8s.io/v1", "PriorityClass", "name: low", "value: -20"))
	equal(t, got, events.Shape{
		ID: got.ID, Rules: got.Rules, Namespace: "default", Labels: map[string]string{"hash": "h1"},
		Priority: new(int32(-20)), HostPorts: []events.HostPort{{Protocol: "TCP", Port: 80}},
	})
}

func TestLabelKeysAreMergedOnce(t *testing.T) {
	for selector, want := range map[string]string{"{}": "h1", "{matchExpressions: [{key: hash, operator: In, values: [h0]}]}": "h0"} {
		term := "topologyKey: zone, matchLabelKeys: [hash, absent], labelSelector: " + selector
		got := shapeOf(t, `spec: {affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{`+term+`}]}},
			topologySpreadConstraints: [{maxSkew: 1, whenUnsatisfiable: DoNotSchedule, `+term+`},
				{maxSkew: 2, whenUnsatisfiable: ScheduleAnyway, `+term+`}]}`)
		merged := &events.Selector{Requirements: []events.Requirement{{Key: "hash", Operator: "In", Values: []string{want}}}}
		equal(t, got.Spread, []events.Spread{{TopologyKey: "zone", MaxSkew: 1, Selector: merged}})
		equal(t, got.AntiAffinity, []events.PodTerm{{TopologyKey: "zone", Selector: merged, Namespaces: []string{"default"}}})
	}
}

func TestADaemonSetsPodsShareAShape(t *testing.T) {
	pod := func(node, owner string) string {
		return object("v1", "Pod", "name: "+node+", ownerReferences: [{kind: "+owner+", name: d, controller: true}]",
			"spec: {affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: "+
				"{nodeSelectorTerms: [{matchFields: [{key: metadata.name, operator: In, values: ["+node+"]}]}]}}}}")
	}
	equal(t, len(convert(t, pod("a", "DaemonSet"), pod("b", "DaemonSet")).Shapes), 1)
	equal(t, len(convert(t, pod("a", "Job"), pod("b", "Job")).Shapes), 2)
}

func TestPods(t *testing.T) {
	got := convert(t,
		object("v1", "Pod", "name: bare", "spec: {}"),
		object("v1", "Pod", "name: unjudged", "status: {phase: Pending}"),
		object("v1", "Pod", "name: gated", "spec: {schedulingGates: [{name: g}]}"),
		object("v1", "Pod", "name: done", "status: {phase: Succeeded}"),
		object("v1", "Pod", `name: delayed, creationTimestamp: "1970-01-01T00:00:01Z",
			annotations: {cluster-autoscaler.kubernetes.io/pod-scale-up-delay: 2s}`,
			`status: {conditions: [{type: PodScheduled, status: "False", reason: Unschedulable, message: full}]}`),
		object("v1", "Pod", `name: bound, annotations: {cluster-autoscaler.kubernetes.io/safe-to-evict: "False",
			cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes: "a, b"}`,
			`spec: {nodeName: one, volumes: [{name: b, emptyDir: {}}, {name: c, hostPath: {}}, {name: d, emptyDir: {medium: Memory}},
				{name: e, ephemeral: {}}, {name: f, persistentVolumeClaim: {claimName: data}}]}`)).Pods
	for i := range got {
		got[i].Shape = ""
	}
	equal(t, got, []events.Pod{
		{Name: "default/bare", Refused: true}, {Name: "default/unjudged"}, {Name: "default/gated", Gated: true},
		{Name: "default/delayed", Created: 1000, NotBefore: 3000, Refused: true, Refusal: "full"},
		{Name: "default/bound", Node: "one", SafeToEvict: "false", EphemeralClaims: &[]string{"default/bound-e"}, LocalVolumes: []string{"c"},
			Claims: []string{"default/bound-e", "default/data"}},
	})
}

func TestAShapesIDFollowsMeaningAndNotOrder(t *testing.T) {
	identify := func(keys []string, label string) events.Shape {
		var pod corev1.Pod
		var term corev1.NodeSelectorTerm
		pod.Labels = map[string]string{"app": label}
		for _, key := range keys {
			pod.Spec.Tolerations = append(pod.Spec.Tolerations, corev1.Toleration{Key: key})
			term.MatchExpressions = append(term.MatchExpressions, corev1.NodeSelectorRequirement{Key: key, Operator: "In", Values: keys})
		}
		pod.Spec.Affinity = &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{
			RequiredDuringSchedulingIgnoredDuringExecution: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{term}},
		}}
		_, shape, _ := kube.Pod(&pod)
		return shape
	}
	set := func(keys []string) []string { return slices.Compact(slices.Sorted(slices.Values(keys))) }
	rapid.Check(t, func(t *rapid.T) {
		keys := rapid.SliceOfN(rapid.SampledFrom([]string{"a", "b", "c"}), 0, 5)
		first, second, label := keys.Draw(t, "first"), keys.Draw(t, "second"), rapid.SampledFrom([]string{"x", "y"}).Draw(t, "label")
		a, b, alike := identify(first, "x"), identify(second, label), slices.Equal(set(first), set(second))
		if (a.Rules == b.Rules) != alike || (a.ID == b.ID) != (alike && label == "x") {
			t.Fatalf("%+v and %+v", a, b)
		}
	})
}

func TestABudgetLetsUnreadyPodsGoAsTheEvictionAPIDoes(t *testing.T) {
	for rest, want := range map[string]bool{
		"spec: {unhealthyPodEvictionPolicy: AlwaysAllow}, status: {currentHealthy: 0, desiredHealthy: 1}": true,
		"status: {currentHealthy: 2, desiredHealthy: 2}":                                                  true,
		"status: {currentHealthy: 1, desiredHealthy: 2}":                                                  false,
		"status: {currentHealthy: 0, desiredHealthy: 0}":                                                  false,
	} {
		if got := convert(t, object("policy/v1", "PodDisruptionBudget", "name: b", rest)).Budgets[0].AllowsUnready; got != want {
			t.Errorf("%s: got %t", rest, got)
		}
	}
}
