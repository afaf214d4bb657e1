package gke

import (
	"encoding/json"
	"errors"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/api/compute/v1"
	"google.golang.org/api/container/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/provider/managed"
)

const managers = "https://www.googleapis.com/compute/v1/projects/shop/zones/europe-west1-b/instanceGroupManagers/"

func groupOf(t *testing.T, name, pool string) *group {
	var decoded container.NodePool
	if err := json.Unmarshal([]byte(pool), &decoded); err != nil {
		t.Fatal(err)
	}
	c := &cluster{region: "europe-west1"}
	c.knownAddOns.asked = time.Now().Add(time.Hour)
	c.machineTypes.Store("europe-west1-b/c4a-standard-8", &compute.MachineType{GuestCpus: 8, MemoryMb: 32768, Architecture: "ARM64"})
	c.machineTypes.Store("europe-west1-b/n1-4", &compute.MachineType{GuestCpus: 4, MemoryMb: 16384})
	c.machineTypes.Store("europe-west1-b/bundled", &compute.MachineType{
		GuestCpus: 4, MemoryMb: 16384, BundledLocalSsds: &compute.BundledLocalSsds{PartitionCount: 2},
		Accelerators: []*compute.MachineTypeAccelerators{{GuestAcceleratorType: "nvidia-l4", GuestAcceleratorCount: 1}},
	})
	return newGroup(c, &decoded, managers+name)
}

func TestAnEmptyGroupDescribesItsNodes(t *testing.T) {
	g, faults := groupOf(t, "gke-shop-ml-1-grp",
		`{"name":"ml","maxPodsConstraint":{"maxPodsPerNode":"32"},"config":{"machineType":"c4a-standard-8","spot":true,
		"labels":{"disk":"ssd"},"taints":[{"key":"own","value":"ml","effect":"NO_EXECUTE"}],
		"accelerators":[{"acceleratorType":"nvidia-l4","acceleratorCount":"2",
			"gpuSharingConfig":{"maxSharedClientsPerGpu":"3"}}]}}`).Describe(t.Context())
	diff := cmp.Diff(events.Resources{"cpu": 8000, "memory": 32 * gibibyte, "pods": 32, "nvidia.com/gpu": 6,
		"ephemeral-storage": 96000 * mebibyte}, g.Capacity) +
		cmp.Diff([]events.Taint{{Key: "own", Value: "ml", Effect: "NoExecute"},
			{Key: "kubernetes.io/arch", Value: "arm64", Effect: "NoSchedule"}}, g.Taints) +
		cmp.Diff("ANY", g.LocationPolicy) + cmp.Diff(int64(90), g.Reserved["cpu"]) +
		cmp.Diff("https://www.googleapis.com/compute/v1/projects/shop/zones/europe-west1-b/instanceGroups/gke-shop-ml-1-grp", g.Alias)
	for key, want := range map[string]string{
		"disk": "ssd", "cloud.google.com/gke-nodepool": "ml", "cloud.google.com/gke-spot": "true", "cloud.google.com/machine-family": "c4a",
		"cloud.google.com/gke-accelerator": "nvidia-l4", "kubernetes.io/arch": "arm64", "topology.kubernetes.io/zone": "europe-west1-b",
	} {
		diff += cmp.Diff(want, g.Labels[key])
	}
	if diff != "" || len(faults) > 0 {
		t.Error(diff, faults)
	}
}

func TestGroupsThatMustBeLeftAlone(t *testing.T) {
	for pool, alone := range map[string]bool{
		`{"status":"RUNNING_WITH_ERROR"}`: false,
		`{"status":"STOPPING"}`:           true,
		`{"updateInfo":{"blueGreenInfo":{"blueInstanceGroupUrls":["` + managers + `a-grp"]}}}`:                             true,
		`{"updateInfo":{"blueGreenInfo":{"greenInstanceGroupUrls":["` + managers + `a-grp"]}}}`:                            false,
		`{"updateInfo":{"blueGreenInfo":{"phase":"ROLLBACK_STARTED","blueInstanceGroupUrls":["` + managers + `a-grp"]}}}`:  false,
		`{"updateInfo":{"blueGreenInfo":{"phase":"ROLLBACK_STARTED","greenInstanceGroupUrls":["` + managers + `a-grp"]}}}`: true,
		`{"queuedProvisioning":{"enabled":true}}`:                                                                          true,
		`{"autopilotConfig":{"enabled":true}}`:                                                                             true,
	} {
		if spec := groupOf(t, "a-grp", pool).Spec(); (spec.Paused+spec.Unsupported != "") != alone {
			t.Errorf("%s gives %+v", pool, spec)
		}
	}
}

func TestAHaltedBlueGreenUpgradeIsStillARollout(t *testing.T) {
	if !groupOf(t, "a-grp",
		`{"status":"RUNNING","updateInfo":{"blueGreenInfo":{"greenInstanceGroupUrls":["`+managers+`a-grp"]}}}`).Spec().RollingOut {
		t.Error("its new nodes could be removed")
	}
}

func TestNewNamesHaveTheGroupsFormAndAreFree(t *testing.T) {
	form := regexp.MustCompile(`^gke-1a2b3c-[a-z0-9]{4}$`)
	for token := range 100 {
		growth := managed.Growth{To: maxNodes, Token: strconv.Itoa(token)}
		first := newNames("gke-1a2b3c", managed.Members{}, growth)
		if !slices.Equal(first, newNames("gke-1a2b3c", managed.Members{}, growth)) {
			t.Fatal("a repeat has other names")
		}
		names := newNames("gke-1a2b3c", managed.Members{Machines: []managed.Machine{{Name: first[1], Deleting: true}}}, growth)
		malformed := slices.ContainsFunc(names, func(name string) bool { return !form.MatchString(name) })
		if distinct := sets.New(names...); len(distinct) != maxNodes || distinct.Has(first[1]) || malformed {
			t.Fatalf("%d distinct names, such as %s", len(distinct), names[0])
		}
	}
}

func TestAnswersAreJudged(t *testing.T) {
	for _, c := range []struct {
		status     int
		text, want string
	}{
		{http.StatusForbidden, "rateLimitExceeded: Quota exceeded for quota metric 'Queries'", "throttled"},
		{http.StatusForbidden, "RESOURCE_OPERATION_RATE_EXCEEDED", "throttled"},
		{http.StatusTooManyRequests, "", "throttled"},
		{http.StatusForbidden, "quotaExceeded: Quota 'CPUS' exceeded", "rejected"},
		{http.StatusServiceUnavailable, "ZONE_RESOURCE_POOL_EXHAUSTED", "rejected"},
		{http.StatusBadRequest, "resourceNotReady", "busy"},
		{499, "cancelled", "in doubt"},
		{http.StatusServiceUnavailable, "backendError", "in doubt"},
	} {
		err := judge(c.status, c.text, 0)
		_, throttled := errors.AsType[*managed.ThrottledError](err)
		if throttled != (c.want == "throttled") || errors.Is(err, managed.ErrRejected) != (c.want == "rejected") ||
			errors.Is(err, managed.ErrBusy) != (c.want == "busy") {
			t.Errorf("%d %s: got %v, want %s", c.status, c.text, err, c.want)
		}
	}
}
