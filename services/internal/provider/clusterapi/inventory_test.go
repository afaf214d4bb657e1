package clusterapi

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/kube/manifest"
	"evenkeel.dev/evenkeel/services/internal/provider"
	"evenkeel.dev/evenkeel/services/internal/provider/hint"
)

// spell expands the long prefixes, so that a case fits on a line.
var spell = strings.NewReplacer(
	"MIN", "cluster.x-k8s.io/"+minSizeKey, "MAX", "cluster.x-k8s.io/"+maxSizeKey, "OPT/", "cluster.x-k8s.io/"+optionsPrefix,
	"CAP/", capacityPrefix, "REVISION", "machinedeployment.clusters.x-k8s.io/revision",
).Replace

// doc is a v1beta2 object in namespace ns, with the rest of its metadata and its other fields in YAML's flow style.
func doc(kind, name, metadata, rest string) string {
	return spell(fmt.Sprintf("---\n{apiVersion: cluster.x-k8s.io/v1beta2, kind: %s, metadata: {name: %s, namespace: ns, %s}, %s}\n", kind,
		name, metadata, rest))
}

func ownedBy(kind, name string) string {
	return fmt.Sprintf("ownerReferences: [{kind: %s, name: %s}]", kind, name)
}

func deployment(annotations, spec string) string {
	if !strings.Contains(annotations, "MIN") {
		annotations = "MIN: '0', " + annotations
	}
	return doc(kindDeployment, "a", "annotations: {MAX: '5', "+annotations+"}", "spec: {"+spec+"}")
}

const (
	usesTemplate = "template: {spec: {infrastructureRef: {apiGroup: infra.example, kind: VMTemplate, name: t}}}"
	template     = `---
{apiVersion: infra.example/v1, kind: VMTemplate, metadata: {name: t, namespace: ns}, spec: {template: {spec: {vmSize: D4}}},
 status: {capacity: {cpu: 4, memory: 1Gi, pods: 30}, nodeInfo: {architecture: arm64}}}
`
)

func load(t testing.TB, text string, discovery ...string) provider.Inventory {
	t.Helper()
	objects, err := manifest.Read([]string{"-"}, strings.NewReader(text))
	if err != nil {
		t.Fatal(err)
	}
	inventory, err := FromManifests(objects, Config{Discovery: discovery})
	if err != nil {
		t.Fatal(err)
	}
	return inventory
}

func ids(inventory provider.Inventory) string {
	var all []string
	for _, g := range inventory.NodeGroups {
		all = append(all, g.ID)
	}
	return strings.Join(all, " ")
}

func TestWhatAGroupDeclares(t *testing.T) {
	for name, test := range map[string]struct {
		text    string
		want    events.NodeGroup
		problem string
	}{
		"nothing is made up": {text: deployment("", "")},
		"a template gives size, type and architecture": {
			text: deployment("", usesTemplate) + template,
			want: events.NodeGroup{MachineType: "D4", Capacity: events.Resources{"cpu": 4000, "memory": 1 << 30, "pods": 30},
				Labels: map[string]string{"kubernetes.io/arch": "arm64"}},
		},
		"annotations win over a v1beta1 reference, resource by resource": {
			text: deployment("CAP/cpu: 1500m, CAP/memory: '0', CAP/ephemeral-disk: 1G, "+
				"CAP/gpu-type: nvidia.com/gpu, CAP/gpu-count: '2', CAP/labels: kubernetes.io/arch=amd64",
				strings.Replace(usesTemplate, "apiGroup: infra.example", "apiVersion: infra.example/v1beta1", 1)) + template,
			want: events.NodeGroup{
				MachineType: "D4", Labels: map[string]string{"kubernetes.io/arch": "amd64"},
				Capacity: events.Resources{"cpu": 1500, "memory": 1 << 30, "pods": 30, "ephemeral-storage": 1e9, "nvidia.com/gpu": 2},
			},
		},
		"only the labels that Cluster API copies to nodes count": {
			text: deployment("CAP/labels: 'a=1, b='",
				"template: {metadata: {labels: {app: x, node-role.kubernetes.io/db: '', "+
					"x.node.cluster.x-k8s.io/p: q, xnode.cluster.x-k8s.io/p: q}}, spec: {failureDomain: z1}}"),
			want: events.NodeGroup{
				Zone: "z1", Labels: map[string]string{"a": "1", "b": "", "node-role.kubernetes.io/db": "", "x.node.cluster.x-k8s.io/p": "q"},
			},
		},
		"an annotated taint replaces the template's of the same key and effect": {
			text: deployment("CAP/taints: 'a=2:NoSchedule,c:NoExecute'",
				"template: {spec: {taints: [{key: a, value: '1', effect: NoSchedule}, {key: a, effect: NoExecute}]}}"),
			want: events.NodeGroup{
				Taints: []events.Taint{{Key: "a", Effect: "NoExecute"}, {Key: "a", Value: "2", Effect: "NoSchedule"}, {Key: "c", Effect: "NoExecute"}},
			},
		},
		"options, price and policy": {
			text: deployment("OPT/scaledownutilizationthreshold: '0.35', OPT/scaledownunneededtime: 2M, "+
				"CAP/csi-driver: 'ebs=25,efs=0', CAP/maxPods: '20', "+
				"evenkeel.dev/hourly-price: '0.192', evenkeel.dev/location-policy: any, evenkeel.dev/reservation: r", ""),
			want: events.NodeGroup{
				Options: events.GroupOptions{Threshold: new(350), UnneededTime: new(2 * time.Minute)}, AttachLimits: map[string]int{"ebs": 25},
				Capacity: events.Resources{"pods": 20}, PriceMicros: new(int64(192000)), LocationPolicy: "ANY", Reservation: "r",
			},
		},
		"a bad quantity is left out": {text: deployment("CAP/cpu: four, CAP/memory: 1Ki", ""),
			want: events.NodeGroup{Capacity: events.Resources{"memory": 1024}}, problem: `CAP/cpu: "four"`},
		"a bad item is left out": {
			text: deployment("CAP/labels: 'a,b=1'", ""), want: events.NodeGroup{Labels: map[string]string{"b": "1"}}, problem: `CAP/labels: "a"`,
		},
		"a price is a number":        {text: deployment("evenkeel.dev/hourly-price: NaN", ""), problem: "evenkeel.dev/hourly-price"},
		"a GPU count needs its type": {text: deployment("CAP/gpu-count: '1'", ""), problem: "CAP/gpu-type"},
		"paused by annotation": {
			text: deployment("cluster.x-k8s.io/paused: ''", ""), want: events.NodeGroup{Paused: "it is annotated cluster.x-k8s.io/paused"},
		},
		"paused with its Cluster": {text: deployment("", "clusterName: c") + doc(kindCluster, "c", "", "spec: {paused: true}"),
			want: events.NodeGroup{Paused: "its Cluster c is paused"}},
		"a paused rollout scales": {text: deployment("", "paused: true")},
	} {
		t.Run(name, func(t *testing.T) {
			got, want := load(t, test.text), test.want
			want.ID, want.Name, want.Max, want.Retractable = "MachineDeployment/ns/a", "a", 5, true
			want.DefaultLabels = map[string]string{"kubernetes.io/os": "linux", "kubernetes.io/arch": "amd64"}
			if diff := cmp.Diff([]events.NodeGroup{want}, got.NodeGroups, cmpopts.IgnoreFields(events.NodeGroup{}, "Revision")); diff != "" {
				t.Error(diff)
			}
			if problems := fmt.Sprint(got.Problems); (test.problem == "") != (len(got.Problems) == 0) ||
				!strings.Contains(problems, spell(test.problem)) {
				t.Errorf("problems are %s, want %q", problems, test.problem)
			}
		})
	}
}

func TestBadBoundsLeaveOutOnlyThatGroup(t *testing.T) {
	for _, bad := range []struct{ annotations, spec, named string }{
		{"MAX: ten", "", "MAX"}, {"MIN: '-1', MAX: '3'", "", "MIN"}, {"MIN: '4', MAX: '3'", "", "MAX"}, {"MIN: '1'", "", "MAX"},
		{"MAX: '99999999999'", "", "MAX"}, {"MAX: '3'", "replicas: many", "spec.replicas"},
	} {
		got := load(t, deployment("", "")+doc(kindPool, "b", "annotations: {"+bad.annotations+"}", "spec: {"+bad.spec+"}"))
		if ids(got) != "MachineDeployment/ns/a" || len(got.Problems) != 1 || got.Problems[0].Object != "MachinePool/ns/b" ||
			!strings.Contains(got.Problems[0].Message, spell(bad.named)) {
			t.Errorf("%v: groups %q, problems %v", bad, ids(got), got.Problems)
		}
	}
}

func TestDiscovery(t *testing.T) {
	const managed = "annotations: {MAX: '1'}"
	text := doc(kindDeployment, "a", managed+", labels: {team: x}", "spec: {clusterName: one}") +
		doc(kindSet, "a-1", managed+", "+ownedBy(kindDeployment, "a"), "") +
		doc(kindSet, "b", managed+", labels: {cluster.x-k8s.io/cluster-name: two}", "") +
		strings.Replace(doc(kindPool, "c", managed, "spec: {clusterName: one}"), "namespace: ns", "namespace: other", 1) +
		doc(kindDeployment, "unmanaged", "annotations: {MAX: '0'}", "")
	for specs, want := range map[string]string{
		"":                                  "MachineDeployment/ns/a MachinePool/other/c MachineSet/ns/b",
		"clusterapi:":                       "MachineDeployment/ns/a MachinePool/other/c MachineSet/ns/b",
		"clusterapi:clusterName=two":        "MachineSet/ns/b",
		"clusterapi:clusterName=one,team=x": "MachineDeployment/ns/a",
		"clusterapi:team=":                  "",
		"clusterapi:namespace=ns,team=x clusterapi:namespace=other": "MachineDeployment/ns/a MachinePool/other/c",
	} {
		if got := ids(load(t, text, strings.Fields(specs)...)); got != want {
			t.Errorf("%q finds %q, want %q", specs, got, want)
		}
	}
	for _, bad := range []string{"asg:tag=a", "clusterapi:namespace", "clusterapi:=a"} {
		if _, err := FromManifests(nil, Config{Discovery: []string{bad}}); err == nil || !strings.Contains(err.Error(), bad) {
			t.Errorf("%q gives the error %v", bad, err)
		}
	}
}

func TestTheEnvironmentMovesTheAPIGroupAndTheArchitecture(t *testing.T) {
	t.Setenv("CAPI_GROUP", "machine.example")
	t.Setenv("CAPI_SCALE_ZERO_DEFAULT_ARCH", "arm64")
	got := load(t, strings.ReplaceAll(doc(kindSet, "b", "annotations: {MAX: '1'}", ""), defaultAPIGroup, "machine.example")+deployment("", ""))
	if ids(got) != "MachineSet/ns/b" || got.NodeGroups[0].DefaultLabels["kubernetes.io/arch"] != "arm64" {
		t.Errorf("got %+v", got)
	}
}

func TestRevisionFollowsOnlyWhatANewNodeWouldBe(t *testing.T) {
	revision := func(text string) string { return load(t, text).NodeGroups[0].Revision }
	base := revision(deployment("", usesTemplate) + template)
	if revision(deployment("MIN: '1', evenkeel.dev/hourly-price: '2', OPT/maxnodestartuptime: 1m",
		"replicas: 3, "+usesTemplate)+template) != base {
		t.Error("it changes with replicas, bounds, price or options")
	}
	for _, other := range []string{
		deployment("CAP/labels: a=b", usesTemplate) + template,
		deployment("", usesTemplate) + strings.Replace(template, "D4", "D8", 1),
		strings.ReplaceAll(deployment("", usesTemplate)+template, "name: t", "name: u"),
	} {
		if revision(other) == base {
			t.Errorf("it does not change for\n%s", other)
		}
	}
}

func TestMachines(t *testing.T) {
	const a = "MachineDeployment/ns/a"
	node := func(name, owner string) string {
		return fmt.Sprintf("---\n{apiVersion: v1, kind: Node, spec: {providerID: 'p://%s'}, "+
			"metadata: {name: %[1]s, annotations: {cluster.x-k8s.io/machine: m-%[1]s, "+
			"cluster.x-k8s.io/cluster-namespace: ns, cluster.x-k8s.io/owner-kind: MachineSet, cluster.x-k8s.io/owner-name: %s}}}\n", name, owner)
	}
	for name, test := range map[string]struct {
		text       string
		want       []events.Machine
		rollingOut bool
		problem    string
	}{
		"a rollout, with revisions compared as numbers": {
			text: deployment("", "") + set("old", "9", "status: {replicas: 1}") + set("new", "10", "") +
				doc(kindMachine, "m1", ownedBy(kindSet, "old")+", deletionTimestamp: '2025-01-01T00:00:00Z'", "status: {nodeRef: {name: n1}}") +
				doc(kindMachine, "m2", ownedBy(kindSet, "new"), "spec: {providerID: 'p://2'}") + doc(kindMachine, "control-plane", "", ""),
			want: []events.Machine{
				{ID: "ns/m1", NodeGroup: a, Node: "n1", Deleting: true, Outdated: true}, {ID: "ns/m2", NodeGroup: a, ProviderID: "p://2"},
			},
			rollingOut: true,
		},
		"a finished rollout": {text: deployment("", "") + set("old", "1", "spec: {replicas: 0}") + set("new", "2", "spec: {replicas: 1}")},
		"a template that no set has yet": {
			text: deployment("", usesTemplate) + set("s", "1", "spec: {"+strings.Replace(usesTemplate, "name: t", "name: before", 1)+"}") +
				doc(kindMachine, "m", ownedBy(kindSet, "s"), ""),
			want: []events.Machine{{ID: "ns/m", NodeGroup: a, Outdated: true}},
		},
		"a pool's members without Machines are fixed": {
			text: doc(kindPool, "p", "annotations: {MIN: '0', MAX: '3', "+vouchKey+": 'true'}", "spec: {providerIDList: ['p://A', 'p://b']}") +
				doc(kindMachine, "m", ownedBy(kindPool, "p"), "spec: {providerID: 'p://a'}"),
			want: []events.Machine{{ID: "ns/m", NodeGroup: "MachinePool/ns/p", ProviderID: "p://a"},
				{ID: "p://b", NodeGroup: "MachinePool/ns/p", ProviderID: "p://b", Fixed: true}},
		},
		"a dump without Machines falls back on nodes": {
			text: deployment("", "replicas: 3") + set("s", "1", "") + node("n1", "s") + node("n2", "a-x7k2p") + node("n3", "b-x7k2p"),
			want: []events.Machine{
				{ID: "ns/m-n1", NodeGroup: a, Node: "n1", ProviderID: "p://n1"}, {ID: "ns/m-n2", NodeGroup: a, Node: "n2", ProviderID: "p://n2"},
			},
			problem: "size is 3 but the input has none of its Machines, and the annotations of nodes account for 2",
		},
	} {
		t.Run(name, func(t *testing.T) {
			got := load(t, test.text)
			if diff := cmp.Diff(test.want, got.Machines); diff != "" {
				t.Error(diff)
			}
			if got.NodeGroups[0].RollingOut != test.rollingOut {
				t.Errorf("RollingOut is not %v", test.rollingOut)
			}
			if problems := fmt.Sprint(got.Problems); (test.problem == "") != (len(got.Problems) == 0) || !strings.Contains(problems, test.problem) {
				t.Errorf("problems are %s, want %q", problems, test.problem)
			}
		})
	}
}

func TestFailures(t *testing.T) {
	const fine, broken, shortage = "fine", "broken", "shortage"
	infrastructure := func(reason, message string) string {
		return fmt.Sprintf("conditions: [{type: InfrastructureReady, status: 'False', reason: %s, message: %q}]", reason, message)
	}
	const olderWarning = ", deprecated: {v1beta1: {conditions: [" +
		"{type: InfrastructureReady, status: 'False', severity: Warning, reason: CloningFailed}]}}"
	for status, want := range map[string]string{
		"phase: Provisioning":                                                          fine,
		"phase: Failed":                                                                broken,
		"failureMessage: x, nodeRef: {name: n1}":                                       fine,
		"failureReason: InvalidConfiguration":                                          broken,
		"failureMessage: ZONE_RESOURCE_POOL_EXHAUSTED":                                 shortage,
		"deprecated: {v1beta1: {failureMessage: SkuNotAvailable}}":                     shortage,
		"conditions: [{type: NodeHealthy, status: 'False', reason: InspectionFailed}]": fine,
		"conditions: [{type: InfrastructureReady, status: 'False', severity: Warning, reason: CloningFailed}]": fine,
		"conditions: [{type: InfrastructureReady, status: 'False', severity: Error, reason: NoImage}]":         broken,
		"conditions: [{type: InfrastructureReady, status: 'False', severity: Info, message: quota-svc-1}]":     fine,
		infrastructure("CloningFailed", "") + olderWarning:                                                     fine,
		infrastructure("WaitingForBootstrapData", ""):                                                          fine,
		infrastructure("InternalError", "Please check controller logs for errors"):                             fine,
		infrastructure("InstanceProvisionFailed", "RequestLimitExceeded: Request limit exceeded"):              fine,
		infrastructure("InstanceProvisionFailed", "InvalidAMIID.NotFound"):                                     broken,
		infrastructure("InstanceProvisionFailed", "VcpuLimitExceeded: more vCPU capacity than your limit"):     broken,
		infrastructure("InstanceProvisionFailed", "InsufficientFreeAddressesInSubnet"):                         broken,
		infrastructure("NotReady", "QUOTA_EXCEEDED: Quota 'CPUS' exceeded"):                                    broken,
		infrastructure("InstanceProvisionFailed", "StatusCode: 500, InsufficientInstanceCapacity"):             shortage,
		"v1beta2: {" + infrastructure("Failed", "ZonalAllocationFailed") + "}":                                 shortage,
	} {
		m := load(t,
			doc(kindSet, "s", "annotations: {MAX: '1'}", "")+doc(kindMachine, "m", ownedBy(kindSet, "s"), "status: {"+status+"}")).Machines[0]
		if (m.Failure != "") != (want != fine) || m.OutOfStock != (want == shortage) {
			t.Errorf("%s: got %+v, want %s", status, m, want)
		}
	}
}

func FuzzAnnotations(f *testing.F) {
	for _, seed := range []string{"", "3", "-1", "0.5", "16Gi", "1e-999999999", "9e99", "10m", "a=b,c", "a=b:NoSchedule,c:x",
		"nvidia.com/gpu", "ebs=25", `{"generation":1}`} {
		f.Add(seed)
	}
	s := scope{apiGroup: defaultAPIGroup}
	keys := strings.Fields(spell("MIN MAX CAP/cpu CAP/memory CAP/ephemeral-disk CAP/maxPods CAP/gpu-type " +
		"CAP/gpu-count CAP/labels CAP/taints CAP/csi-driver " +
		"OPT/scaledownutilizationthreshold OPT/scaledownunneededtime " + priceKey + " " + policyKey))
	f.Fuzz(func(t *testing.T, value string) {
		o := &object{}
		o.Annotations = map[string]string{}
		for _, key := range keys {
			o.Annotations[key] = value
		}
		g, _ := s.describe(o, hardware{})
		least, most, _ := s.bounds(o)
		sound := 0 <= least && least <= most && (g.PriceMicros == nil || *g.PriceMicros >= 0) &&
			(g.Options.Threshold == nil || 0 <= *g.Options.Threshold && *g.Options.Threshold <= 1000) &&
			(g.Options.UnneededTime == nil || *g.Options.UnneededTime >= 0)
		for _, amount := range g.Capacity {
			sound = sound && amount > 0
		}
		for key, value := range g.Labels {
			_, err := hint.Label(key + "=" + value)
			sound = sound && err == nil
		}
		if !sound {
			t.Errorf("%q gives %d to %d of %+v", value, least, most, g)
		}
	})
}
