package devices_test

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/dynamic-resource-allocation/cel"
	"k8s.io/dynamic-resource-allocation/structured"
	"pgregory.net/rapid"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/devices"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
	"evenkeel.dev/evenkeel/services/internal/kube"
)

const driver = "gpu.example.com"

type (
	attributes = map[resourcev1.QualifiedName]resourcev1.DeviceAttribute
	counters   = map[string]resourcev1.Counter
)

func sliceOf(node string, all ...resourcev1.Device) *resourcev1.ResourceSlice {
	pool := resourcev1.ResourcePool{Name: node, ResourceSliceCount: 1}
	return &resourcev1.ResourceSlice{
		ObjectMeta: metav1.ObjectMeta{Name: node},
		Spec:       resourcev1.ResourceSliceSpec{Driver: driver, NodeName: &node, Pool: pool, Devices: all},
	}
}

func numbered(count int) (all []resourcev1.Device) {
	for i := range count {
		all = append(all, resourcev1.Device{Name: fmt.Sprint("d", i), Attributes: attributes{"index": {IntValue: new(int64(i))}}})
	}
	return all
}

func asking(count int64, expressions ...string) resourcev1.DeviceRequest {
	exact := &resourcev1.ExactDeviceRequest{DeviceClassName: "any", AllocationMode: resourcev1.DeviceAllocationModeExactCount, Count: count}
	for _, e := range expressions {
		exact.Selectors = append(exact.Selectors, resourcev1.DeviceSelector{CEL: &resourcev1.CELDeviceSelector{Expression: e}})
	}
	return resourcev1.DeviceRequest{Name: "r", Exactly: exact}
}

// clusterOf returns the claims of one pod for each given claim.
func clusterOf(all []*resourcev1.ResourceSlice, asked ...resourcev1.DeviceClaim) (*devices.Cluster, []*devices.Claims) {
	changes := &events.Changes{DeviceClasses: []events.DeviceClass{{Name: "any"}}}
	for _, s := range all {
		changes.ResourceSlices = append(changes.ResourceSlices, kube.ResourceSlice(s))
	}
	var pods []*state.Pod
	for i, one := range asked {
		template := &resourcev1.ResourceClaimTemplate{}
		template.Name, template.Spec.Spec.Devices = fmt.Sprint("t", i), one
		kube.AddAll(changes, kube.ConvertClaimTemplate(template).Facts)
		sources := []events.DeviceSource{{Name: "c", Template: template.Name}}
		pods = append(pods, &state.Pod{Spec: &events.Shape{Namespace: "default", DeviceSources: sources}})
	}
	c := devices.New(state.Of(changes, 1).Cluster)
	var claims []*devices.Claims
	for _, pod := range pods {
		claims = append(claims, c.ClaimsOf(pod))
	}
	return c, claims
}

func claimOf(requests ...resourcev1.DeviceRequest) resourcev1.DeviceClaim {
	return resourcev1.DeviceClaim{Requests: requests}
}

// someSlices gives a node whole, partitioned, shareable or tainted devices, in a pool that may be incomplete or have an old generation.
func someSlices(t *rapid.T, node string) []*resourcev1.ResourceSlice {
	slice := sliceOf(node, numbered(rapid.IntRange(2, 3).Draw(t, "devices"))...)
	kind := rapid.SampledFrom([]string{"whole", "whole", "parts", "shares", "tainted", "incomplete", "renewed"}).Draw(t, "kind")
	model := rapid.SampledFrom([]string{"lark", "heron"}).Draw(t, "model")
	for i := range slice.Spec.Devices {
		d := &slice.Spec.Devices[i]
		d.Attributes["uuid"] = resourcev1.DeviceAttribute{StringValue: new(node + d.Name)}
		d.Attributes[driver+"/model"] = resourcev1.DeviceAttribute{StringValue: &model}
		d.Attributes["bus"] = resourcev1.DeviceAttribute{BoolValue: new(rapid.Bool().Draw(t, "bus"))}
		d.Capacity = map[resourcev1.QualifiedName]resourcev1.DeviceCapacity{"memory": {Value: resource.MustParse("8Gi")}}
		switch kind {
		case "parts":
			takes := counters{"units": {Value: *resource.NewQuantity(int64(3-i), resource.DecimalSI)}}
			d.ConsumesCounters = []resourcev1.DeviceCounterConsumption{{CounterSet: "card", Counters: takes}}
		case "shares":
			d.AllowMultipleAllocations = new(true)
		case "tainted":
			d.Taints = []resourcev1.DeviceTaint{{Key: "hot", Effect: resourcev1.DeviceTaintEffectNoSchedule}}[:i%2]
		}
	}
	other := sliceOf(node)
	other.Name += "-other"
	switch kind {
	case "parts":
		other.Spec.SharedCounters = []resourcev1.CounterSet{{Name: "card", Counters: counters{"units": {Value: resource.MustParse("4")}}}}
		slice.Spec.Pool.ResourceSliceCount, other.Spec.Pool.ResourceSliceCount = 2, 2
		return []*resourcev1.ResourceSlice{slice, other}
	case "incomplete":
		slice.Spec.Pool.ResourceSliceCount = 2
	case "renewed":
		slice.Spec.Pool.Generation, other.Spec.Devices = 1, numbered(8)
		return []*resourcev1.ResourceSlice{other, slice}
	}
	return []*resourcev1.ResourceSlice{slice}
}

func someClaim(t *rapid.T) resourcev1.DeviceClaim {
	const of = `device.attributes["` + driver + `"]`
	request := asking(rapid.Int64Range(1, 2).Draw(t, "count"), rapid.SampledFrom([]string{
		`true`, of + `.model == "lark"`, of + `["index"] > 0`, of + `.uuid == "n1d0"`, of + `.absent`, `"bus" in ` + of,
		of + `.exists(name, name == "uuid")`, `cel.bind(all, ` + of + `, all.model == "heron")`, `[device].all(d, d.driver != "")`,
		of + `.?uuid.orValue("") != "n2d1"`,
	}).Draw(t, "selector"))
	claim := claimOf(request)
	switch rapid.SampledFrom([]string{"plain", "plain", "all", "admin", "share", "same bus"}).Draw(t, "variant") {
	case "all":
		request.Exactly.AllocationMode, request.Exactly.Count = resourcev1.DeviceAllocationModeAll, 0
	case "admin":
		request.Exactly.AdminAccess = new(true)
	case "share":
		some := map[resourcev1.QualifiedName]resource.Quantity{"memory": resource.MustParse("3Gi")}
		request.Exactly.Capacity = &resourcev1.CapacityRequirements{Requests: some}
	case "same bus":
		claim.Constraints = []resourcev1.DeviceConstraint{{MatchAttribute: new(resourcev1.FullyQualifiedName(driver + "/bus"))}}
	}
	return claim
}

type anyClass struct{}

func (anyClass) List() ([]*resourcev1.DeviceClass, error)    { return nil, nil }
func (anyClass) Get(string) (*resourcev1.DeviceClass, error) { return &resourcev1.DeviceClass{}, nil }

// direct is the allocator on the objects as they are, with nothing kept or left out.
type direct struct {
	slices    []*resourcev1.ResourceSlice
	allocated structured.AllocatedState
	cache     *cel.Cache
}

func (d direct) allocate(t *rapid.T, node *corev1.Node, asked resourcev1.DeviceClaim) (fits bool) {
	features := structured.Features{AdminAccess: true, PartitionableDevices: true, DeviceTaints: true, ConsumableCapacity: true}
	allocator, err := structured.NewAllocator(t.Context(), features, d.allocated, anyClass{}, d.slices, d.cache)
	if err != nil {
		t.Fatal(err)
	}
	results, err := allocator.Allocate(t.Context(), node, []*resourcev1.ResourceClaim{{Spec: resourcev1.ResourceClaimSpec{Devices: asked}}})
	if err != nil || results == nil {
		return false
	}
	for _, r := range results[0].Devices.Results {
		switch id := structured.MakeDeviceID(r.Driver, r.Pool, r.Device); {
		case r.AdminAccess != nil:
		case r.ShareID == nil:
			d.allocated.AllocatedDevices.Insert(id)
		default:
			d.allocated.AllocatedSharedDeviceIDs.Insert(structured.MakeSharedDeviceID(id, r.ShareID))
			d.allocated.AggregatedCapacity.Insert(structured.NewDeviceConsumedCapacity(id, r.ConsumedCapacity))
		}
	}
	return true
}

func TestKeptAnswersAreTheAllocatorsOwn(t *testing.T) {
	cache := cel.NewCache(20, cel.Features{EnableConsumableCapacity: true})
	rapid.Check(t, func(t *rapid.T) {
		inRack := corev1.NodeSelectorRequirement{Key: "rack", Operator: corev1.NodeSelectorOpIn, Values: []string{"0"}}
		attached := sliceOf("rack", numbered(2)...)
		attached.Spec.NodeName = nil
		attached.Spec.NodeSelector = &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{
			{MatchExpressions: []corev1.NodeSelectorRequirement{inRack}},
		}}
		all := []*resourcev1.ResourceSlice{attached}
		var nodes []*corev1.Node
		for i := range 6 {
			meta := metav1.ObjectMeta{Name: fmt.Sprint("n", i), Labels: map[string]string{"rack": fmt.Sprint(i % 3)}}
			nodes, all = append(nodes, &corev1.Node{ObjectMeta: meta}), append(all, someSlices(t, meta.Name)...)
		}
		asked := rapid.SliceOfN(rapid.Custom(someClaim), 3, 3).Draw(t, "claims")
		cluster, claims := clusterOf(all, asked...)
		var ours []*devices.Node
		for _, n := range nodes {
			ours = append(ours, cluster.Registered(n.Name, n.Labels, nil))
		}
		theirs := direct{all, structured.AllocatedState{
			AllocatedDevices: sets.New[structured.DeviceID](), AllocatedSharedDeviceIDs: sets.New[structured.SharedDeviceID](),
			AggregatedCapacity: structured.NewConsumedCapacityCollection(),
		}, cache}
		for range 30 {
			pod, at := rapid.IntRange(0, 2).Draw(t, "pod"), rapid.IntRange(0, 5).Draw(t, "node")
			cluster.Holds(claims[pod], ours[at], 4) // it must leave no trace
			if got, want := cluster.Fits(claims[pod], ours[at]), theirs.allocate(t, nodes[at], asked[pod]); got != want {
				t.Fatalf("claim %d on node %d: fits is %t, and the allocator says %t", pod, at, got, want)
			}
			cluster.Allocate(claims[pod], ours[at])
		}
	})
}

// The allocator would try each of 2^31 subsets before it gave up.
func TestAnEndlessSearchEnds(t *testing.T) {
	endless := claimOf(asking(32, `device.attributes["`+driver+`"].index > 0`))
	cluster, claims := clusterOf([]*resourcev1.ResourceSlice{sliceOf("n", numbered(32)...)}, endless, claimOf(asking(32)))
	node := cluster.Registered("n", nil, nil)
	if why := cluster.Why(claims[0], node).Message; cluster.Fits(claims[0], node) || !strings.Contains(why, "steps") {
		t.Errorf("the search ended with %q", why)
	}
	if !cluster.Fits(claims[1], node) {
		t.Error("another pod's claim does not fit")
	}
}

func TestACostlySelectorIsGivenUpAlone(t *testing.T) {
	const hundred = `[0,1,2,3,4,5,6,7,8,9].all(a, [0,1,2,3,4,5,6,7,8,9].all(b, %s))`
	// It reads a serial number, so that no two nodes share an answer.
	costly := fmt.Sprintf(hundred, fmt.Sprintf(hundred, `device.attributes["`+driver+`"].serial >= 0`))
	var all []*resourcev1.ResourceSlice
	for i := range 1000 {
		slice := sliceOf(fmt.Sprint("n", i), numbered(8)...)
		for _, d := range slice.Spec.Devices {
			d.Attributes["serial"] = resourcev1.DeviceAttribute{IntValue: new(int64(i))}
		}
		all = append(all, slice)
	}
	cluster, claims := clusterOf(all, claimOf(asking(1, costly)), claimOf(asking(1)))
	var fits [2]int
	for _, slice := range all {
		node := cluster.Registered(slice.Name, nil, nil)
		for i := range fits {
			if cluster.Fits(claims[i], node) {
				fits[i]++
			}
		}
	}
	if fits[0] == 0 || fits[0] > 20 || fits[1] != len(all) {
		t.Errorf("the costly claim fitted %d nodes, and the other %d", fits[0], fits[1])
	}
	if cluster.Fits(claims[0], cluster.Registered("n0", nil, nil)) {
		t.Error("a claim that was given up still fits a node, so nodes could be bought for it beside those that were not asked")
	}
}

func TestAnInvalidClaimIsAProblem(t *testing.T) {
	for want, request := range map[string]resourcev1.DeviceRequest{
		"requests[0] needs either exactly or firstAvailable": {Name: "r"},
		"requests[0].exactly.count is negative":              asking(-1),
	} {
		claim := &resourcev1.ResourceClaim{Spec: resourcev1.ResourceClaimSpec{Devices: claimOf(request)}}
		var changes events.Changes
		if kube.AddAll(&changes, kube.ConvertClaim(claim).Facts); !strings.Contains(fmt.Sprint(changes.Problems), want) {
			t.Errorf("got problems %v, want %q", changes.Problems, want)
		}
		if _, claims := clusterOf(nil, claimOf(request)); claims[0].Unusable != "device claim c is invalid" {
			t.Errorf("%s: its pod is unusable for %q", want, claims[0].Unusable)
		}
	}
}

func TestAPartitionedCardIsAsFullAsItsCounters(t *testing.T) {
	units := func(n string) counters { return counters{"units": {Value: resource.MustParse(n)}} }
	parts, cards := sliceOf("n", numbered(9)...), sliceOf("n")
	for i := range parts.Spec.Devices {
		parts.Spec.Devices[i].ConsumesCounters = []resourcev1.DeviceCounterConsumption{{CounterSet: "a", Counters: units("6")}}
	}
	cards.Name = "cards"
	cards.Spec.SharedCounters = []resourcev1.CounterSet{{Name: "a", Counters: units("8")}, {Name: "b", Counters: units("8")}}
	held := &events.DeviceAllocation{Devices: []events.AllocatedDevice{{Driver: driver, Pool: "n", Device: "d0"}}}
	cluster := devices.New(state.Of(&events.Changes{
		ResourceSlices: []events.ResourceSlice{kube.ResourceSlice(parts), kube.ResourceSlice(cards)},
		ResourceClaims: []events.ResourceClaim{{Name: "c", Allocation: held}},
	}, 1).Cluster)
	if got := cluster.Utilisation("n"); len(got) != 1 || got[0].Share != 375 {
		t.Errorf("got %v, want three quarters of one card of two", got)
	}
}
