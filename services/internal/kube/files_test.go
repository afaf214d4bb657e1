package kube_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/selector"
	"evenkeel.dev/evenkeel/services/internal/kube"
	"evenkeel.dev/evenkeel/services/internal/kube/manifest"
	"evenkeel.dev/evenkeel/services/internal/provider"
)

func object(apiVersion, kind, metadata, rest string) string {
	return fmt.Sprintf("{apiVersion: %s, kind: %s, metadata: {%s}, %s}", apiVersion, kind, metadata, rest)
}

func tryConvert(documents ...string) (*events.Changes, error) {
	objects, err := manifest.Read([]string{"-"}, strings.NewReader(strings.Join(documents, "\n---\n")))
	if err != nil {
		return nil, err
	}
	return kube.FromManifests(objects, events.Settings{}, provider.Inventory{})
}

func convert(t *testing.T, documents ...string) *events.Changes {
	t.Helper()
	changes, err := tryConvert(documents...)
	if err != nil {
		t.Fatal(err)
	}
	return changes
}

func equal[T any](t *testing.T, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("-want +got:\n%s", diff)
	}
}

func mentions(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q does not mention %q", text, part)
		}
	}
}

func TestAMalformedObjectIsNamedWithItsField(t *testing.T) {
	for spec, want := range map[string]string{
		"containers: [{resources: {limits: {cpu: -1}}}]":   "spec.containers[0].resources.limits.cpu is negative",
		"containers: [{resources: {limits: {cpu: lots}}}]": "spec.containers[0].resources.limits.cpu: cannot be",
		"tolerations: [{operator: exists}]":                `spec.tolerations[0].operator is "exists"`,
		"topologySpreadConstraints: [{whenUnsatisfiable: DoNotSchedule}]": "maxSkew must be at least 1; " +
			"spec.topologySpreadConstraints[0].topologyKey is missing",
	} {
		_, err := tryConvert(object("v1", "Pod", "name: p, namespace: shop", "spec: {"+spec+"}"))
		mentions(t, fmt.Sprint(err), "stdin: Pod shop/p: ", want)
	}
}

func TestKindsOfOtherGroupsAreSkipped(t *testing.T) {
	got := convert(t, object("longhorn.io/v1beta2", "Node", "name: other", "spec: 1"), object("v1", "Service", "name: s", "spec: {}"))
	equal(t, got, &events.Changes{Settings: &events.Settings{}})
}

func TestAKindInTheWrongCaseIsNotSkipped(t *testing.T) {
	_, err := tryConvert(object("v1", "pod", "name: p", "spec: {}"))
	mentions(t, fmt.Sprint(err), "kind must be written Pod")
}

func TestNodes(t *testing.T) {
	got := convert(t, object("v1", "Node", `name: one, uid: u, labels: {team: a, os: linux},
		annotations: {karpenter.sh/do-not-disrupt: "true", cluster.x-k8s.io/machine: m, cluster.x-k8s.io/cluster-namespace: ns},
		managedFields: [
			{manager: kubelet, fieldsV1: {"f:metadata": {"f:labels": {"f:os": {}}}}},
			{manager: kubectl-label, fieldsV1: {"f:metadata": {"f:labels": {".": {}, "f:team": {}}}}},
			{manager: kubectl-taint, fieldsV1: {"f:spec": {"f:taints": {}}}}]`,
		`spec: {taints: [{key: virtual-kubelet.io/provider, effect: NoSchedule}]},
		status: {capacity: {cpu: 1500m, memory: 9Ei, hugepages-2Mi: 0},
			conditions: [{type: Ready, status: "True"}, {type: DiskPressure, status: "True"}]}`))
	size := events.Resources{"cpu": 1500, "memory": 1<<45 - 1}
	equal(t, got.Nodes, []events.Node{{
		Name: "one", Machine: "ns/m", Labels: map[string]string{"team": "a", "os": "linux"}, Capacity: size, Allocatable: size,
		Taints:  []events.Taint{{Key: "virtual-kubelet.io/provider", Effect: "NoSchedule"}},
		Tracked: true, HandLabels: []string{"team"}, HandTaints: true, Ready: true, Impaired: true, Virtual: true,
		Pinned:     "karpenter.sh/do-not-disrupt",
		Conditions: []events.Condition{{Type: "DiskPressure"}},
	}})
}

func TestABudgetAllowsNothingWhileItsStatusIsBehind(t *testing.T) {
	const status = "status: {observedGeneration: 2, disruptionsAllowed: 3}"
	got := convert(t,
		object("policy/v1", "PodDisruptionBudget", "name: current, generation: 2", "spec: {selector: {}}, "+status),
		object("policy/v1", "PodDisruptionBudget", "name: behind, generation: 3", status))
	equal(t, got.Budgets, []events.Budget{{Name: "default/current", Selector: &events.Selector{}, Allowed: 3}, {Name: "default/behind"}})
}

func TestClaims(t *testing.T) {
	claim := func(name, rest string) string { return object("v1", "PersistentVolumeClaim", "name: "+name, rest) }
	got := convert(t,
		object("storage.k8s.io/v1", "StorageClass", `name: disk, annotations: {storageclass.kubernetes.io/is-default-class: "true"}`,
			"provisioner: kubernetes.io/aws-ebs, volumeBindingMode: WaitForFirstConsumer"),
		claim("defaulted", "spec: {}"), claim("classless", `spec: {storageClassName: ""}`),
		claim("bound", "spec: {volumeName: v, storageClassName: disk}, status: {phase: Bound}"),
		claim("binding", "spec: {volumeName: w, storageClassName: disk}, status: {phase: Pending}"))
	equal(t, got.StorageClasses, []events.StorageClass{{Name: "disk", Driver: "ebs.csi.aws.com", WaitsForPod: true, Default: true}})
	equal(t, got.VolumeClaims, []events.VolumeClaim{
		{Name: "default/defaulted", Class: "disk"}, {Name: "default/classless"}, {Name: "default/bound", Volume: "v", Class: "disk"},
		{Name: "default/binding"},
	})
}

func TestLegacyVolumesKeepTheirZone(t *testing.T) {
	const beta, zone, csi = "failure-domain.beta.kubernetes.io/zone", "topology.kubernetes.io/zone", "topology.ebs.csi.aws.com/zone"
	volumes := convert(t,
		object("v1", "PersistentVolume", "name: labelled, labels: {"+beta+": a__b}", "spec: {}"),
		object("v1", "PersistentVolume", "name: migrated", `spec: {awsElasticBlockStore: {volumeID: v},
			nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: `+beta+`, operator: In, values: [a]}]}]}}}`)).Volumes
	equal(t, volumes[1].Driver, "ebs.csi.aws.com")
	for _, c := range []struct {
		labels             map[string]string
		labelled, migrated bool
	}{
		{map[string]string{beta: "a"}, true, true},
		{map[string]string{zone: "b", csi: "b"}, true, false},
		{map[string]string{zone: "a", csi: "a"}, true, true},
		{map[string]string{beta: "c", zone: "a"}, false, false},
		{map[string]string{"topology.kubernetes.io/region": "r"}, false, false},
		{nil, true, false},
	} {
		for i, want := range []bool{c.labelled, c.migrated} {
			if got := selector.Nodes(nil, volumes[i].NodeAffinity)("node", c.labels); got != want {
				t.Errorf("%s on %v: got %t", volumes[i].Name, c.labels, got)
			}
		}
	}
}

func TestPause(t *testing.T) {
	pause := func(namespace, data string) *events.Changes {
		return convert(t, object("v1", "ConfigMap", "name: evenkeel, namespace: "+namespace, "data: {"+data+"}"))
	}
	equal(t, pause("kube-system", `pauseScaleUp: "true", pauseScaleDown: "false"`).Pause, &events.Pause{ScaleUp: true})
	equal(t, pause("elsewhere", `pauseScaleUp: "true"`).Pause, nil)
	for _, data := range []string{`pauseScaleUp: maybe`, `pauseScaledown: "true"`} {
		got := pause("kube-system", data)
		equal(t, got.Pause, &events.Pause{ScaleDown: true})
		mentions(t, fmt.Sprint(got.Problems), "ConfigMap/kube-system/evenkeel", "data."+strings.Split(data, ":")[0])
	}
}

func TestPriorities(t *testing.T) {
	priorities := func(text string) *events.Changes {
		return convert(t, object("v1", "ConfigMap", "name: cluster-autoscaler-priority-expander", fmt.Sprintf("data: {priorities: %q}", text)))
	}
	equal(t, priorities("-5: [.*]\n50:\n- .*spot.*").Priorities.Tiers,
		[]events.PriorityTier{{Priority: 50, Patterns: []string{".*spot.*"}}, {Priority: -5, Patterns: []string{".*"}}})
	for text, want := range map[string]string{"10: ['(']": "priority 10", "high: [a]": "integers", "": "empty"} {
		got := priorities(text)
		equal(t, got.Priorities, nil)
		mentions(t, fmt.Sprint(got.Problems), want)
	}
}

func TestAnObjectHasOneProblem(t *testing.T) {
	got, err := kube.FromManifests(nil, events.Settings{}, provider.Inventory{Problems: []events.Problem{
		{Object: "g", Message: "a"}, {Object: "g", Message: "b", StopsScaleDown: true},
	}})
	if err != nil {
		t.Fatal(err)
	}
	equal(t, got.Problems, []events.Problem{{Object: "g", Message: "a; b", StopsScaleDown: true}})
}
