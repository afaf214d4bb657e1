package whatif_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/evenkeel/internal/whatif"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
	"evenkeel.dev/evenkeel/services/internal/kube"
	"evenkeel.dev/evenkeel/services/internal/kube/manifest"
	"evenkeel.dev/evenkeel/services/internal/provider"
)

const cluster = `
apiVersion: v1
kind: PodList
items:
- metadata: {name: web-h1-a, labels: {pod-template-hash: h1}, ownerReferences: [{kind: ReplicaSet, name: web-h1, controller: true}]}
  spec: &spec {nodeName: one, containers: [{resources: {requests: {cpu: 1}}}]}
- metadata: {name: web-h1-b, labels: {pod-template-hash: h1}, ownerReferences: [{kind: ReplicaSet, name: web-h1, controller: true}]}
  spec: *spec
- metadata: {name: db-0, ownerReferences: [{kind: StatefulSet, name: db, controller: true}]}
  spec: *spec
---
{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data-db-1}, spec: {volumeName: kept}}
---
{apiVersion: storage.k8s.io/v1, kind: StorageClass,
  metadata: {name: disk, annotations: {storageclass.kubernetes.io/is-default-class: "true"}}}
`

func workload(kind, name, spec, cpu string) string {
	version := map[bool]string{true: "batch/v1", false: "apps/v1"}[kind == "Job"]
	return fmt.Sprintf("{apiVersion: %s, kind: %s, metadata: {name: %s}, "+
		"spec: {template: {spec: {containers: [{resources: {limits: {cpu: %s}}}]}}, %s}}",
		version, kind, name, cpu, spec)
}

func ask(t *testing.T, cluster, added string) (*whatif.Answer, error) {
	t.Helper()
	read := func(text string) manifest.Input {
		input, err := manifest.ReadInput([]string{"-"}, strings.NewReader(text))
		if err != nil {
			t.Fatal(err)
		}
		return input
	}
	known := read(cluster).Objects
	snapshot, err := kube.FromManifests(known, events.Settings{}, provider.Inventory{})
	if err != nil {
		t.Fatal(err)
	}
	return whatif.Ask(snapshot, 1, known, read(added))
}

func apply(t *testing.T, text string) (*state.State, error) {
	t.Helper()
	answer, err := ask(t, cluster, text)
	if err != nil {
		return nil, err
	}
	return answer.State, nil
}

func TestOnlyTheDifferenceIsAdded(t *testing.T) {
	for text, want := range map[string]string{
		workload("Deployment", "api", "", "2"):                                       "api-new-0:2000 db-0 web-h1-a web-h1-b",
		workload("Deployment", "web", "", "1"):                                       "db-0 web-h1-a web-h1-b",
		workload("Deployment", "web", "replicas: 3", "1"):                            "db-0 web-h1-a web-h1-b web-new-0:1000",
		workload("Deployment", "web", "replicas: 1", "1"):                            "db-0 web-h1-a",
		workload("Deployment", "web", "", "3"):                                       "db-0 web-new-0:3000 web-new-1:3000",
		workload("StatefulSet", "db", "replicas: 2", "1"):                            "db-0 db-1:1000 web-h1-a web-h1-b",
		workload("Job", "j", "parallelism: 9, completions: 1", "1"):                  "db-0 j-new-0:1000 web-h1-a web-h1-b",
		workload("Job", "j", "suspend: true", "1"):                                   "db-0 web-h1-a web-h1-b",
		"{apiVersion: v1, kind: Pod, metadata: {name: p}, spec: {containers: [{}]}}": "db-0 p:0 web-h1-a web-h1-b",
	} {
		s, err := apply(t, text)
		if err != nil {
			t.Fatal(err)
		}
		var got []string
		for _, name := range slices.Sorted(maps.Keys(s.Pods)) {
			if p := s.Pods[name]; p.Refused {
				name += fmt.Sprint(":", p.Spec.Requests["cpu"])
			}
			got = append(got, strings.TrimPrefix(name, "default/"))
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%s:\ngot  %v\nwant %s", text, got, want)
		}
	}
}

func TestNewClaimsGetTheDefaultClassAndOldOnesKeepTheirVolume(t *testing.T) {
	s, err := apply(t, workload("StatefulSet", "db", "replicas: 3, volumeClaimTemplates: [{metadata: {name: data}}]", "1")+
		"\n---\n{apiVersion: v1, kind: PersistentVolumeClaimList, items: [{metadata: {name: data-db-1}}, {metadata: {name: shared}}]}")
	if err != nil {
		t.Fatal(err)
	}
	want := map[string]*events.VolumeClaim{
		"default/data-db-1": {Name: "default/data-db-1", Volume: "kept"},
		"default/data-db-2": {Name: "default/data-db-2", Class: "disk"},
		"default/shared":    {Name: "default/shared", Class: "disk"},
	}
	if diff := cmp.Diff(want, map[string]*events.VolumeClaim(s.VolumeClaims)) +
		cmp.Diff([]string{"default/data-db-2"}, s.Pods["default/db-2"].Claims); diff != "" {
		t.Error(diff)
	}
}

func TestBadWorkloadsAreRefused(t *testing.T) {
	for text, want := range map[string]string{
		workload("Deployment", "a", "replicas: 2000000000", "1"): "limit of 150000 pods",
		workload("Deployment", "a", "replicas: -1", "1"):         "negative",
		workload("Deployment", "a", "", "-1"): "stdin: Deployment a: " +
			"spec.template.spec.containers[0].resources.limits.cpu is negative",
		"{apiVersion: apps/v1, kind: Deployment, metadata: {name: a}}": "spec.template.spec.containers is missing",
	} {
		if _, err := apply(t, text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gave %v, want %q", text, err, want)
		}
	}
}

func TestANodeThatNowStaysCountsAsAdded(t *testing.T) {
	got := whatif.Compare(
		&events.Plan{ScaleUp: []events.ScaleUp{{NodeGroup: "a", To: 1, Price: 0.1}}, ScaleDown: []events.ScaleDown{{NodeGroup: "b", Saving: 1}}},
		&events.Plan{ScaleUp: []events.ScaleUp{{NodeGroup: "a", To: 3, Price: 0.3}}, Unplaced: []events.Unplaced{{Count: 4}}})
	want := whatif.Difference{Nodes: 3, Price: 1.2, Unplaced: 4, NodeGroups: []whatif.GroupDelta{
		{NodeGroup: "a", Nodes: 2, Price: 0.2}, {NodeGroup: "b", Nodes: 1, Price: 1},
	}}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestALimitRangeFillsInRequests(t *testing.T) {
	const limits = "{apiVersion: v1, kind: LimitRange, metadata: {name: l}, spec: {limits: [{type: Container, default: {cpu: 2}}]}}"
	const api = "{apiVersion: apps/v1, kind: Deployment, metadata: {name: api}, spec: {template: {spec: {containers: [{name: c}]}}}}"
	for known, added := range map[string]string{cluster + "---\n" + limits: api, cluster: limits + "\n---\n" + api} {
		answer, err := ask(t, known, added)
		if err != nil {
			t.Fatal(err)
		}
		if got := answer.State.Pods["default/api-new-0"].Spec.Requests["cpu"]; got != 2000 {
			t.Errorf("the pod asks for %d millicores", got)
		}
	}
}

func TestAnAddedDeviceClaimKeepsItsAllocation(t *testing.T) {
	const claim = "{apiVersion: resource.k8s.io/v1, kind: ResourceClaim, metadata: {name: model}%s}"
	answer, err := ask(t, cluster+"---\n"+fmt.Sprintf(claim, ", status: {allocation: {}}"), fmt.Sprintf(claim, ""))
	if err != nil || answer.State.ResourceClaims["default/model"].Allocation == nil {
		t.Errorf("the claim is no longer allocated: %v", err)
	}
}
