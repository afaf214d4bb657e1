package aks

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/arm"
	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/compute/armcompute/v9"
	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/containerservice/armcontainerservice/v9"
	"github.com/google/go-cmp/cmp"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/provider/managed"
)

func decode[T any](t *testing.T, text string) *T {
	decoded := new(T)
	if err := json.Unmarshal([]byte(text), decoded); err != nil {
		t.Fatal(err)
	}
	return decoded
}

// poolOf has these properties, and a scale set of capacity 3.
func poolOf(t *testing.T, properties string) *pool {
	c := &cluster{
		id: &arm.ResourceID{}, sizes: sizes{byName: map[string]size{"standard_nc8": {cores: 8, memory: 56 * gibibyte, nvidia: 1, arch: "amd64"}}},
	}
	return newPool(c, "MC_shop",
		decode[armcontainerservice.AgentPool](t, `{"name":"gpu","properties":{"type":"VirtualMachineScaleSets",`+properties+`}}`),
		decode[armcompute.VirtualMachineScaleSet](t, `{"name":"aks-gpu-1-vmss","location":"WestEurope","sku":{"capacity":3},"tags":{"team":"old"},
			"properties":{"virtualMachineProfile":{"osProfile":{"computerNamePrefix":"aksgpu"},
			"storageProfile":{"osDisk":{"managedDisk":{"storageAccountType":"Premium_LRS"}}}}}}`))
}

func TestAnEmptyPoolDescribesItsNodes(t *testing.T) {
	g, faults := poolOf(t,
		`"vmSize":"Standard_NC8","maxPods":30,"availabilityZones":["2"],"scaleSetPriority":"Spot","nodeLabels":{"disk":"ssd"},
		"nodeTaints":["sku=gpu:NoSchedule","kubernetes.azure.com/scalesetpriority=spot:NoSchedule","wrong"],"tags":{
		"k8s.io_cluster-autoscaler_node-template_label_example.com_cost~2centre":"ml",
		"k8s.io_cluster-autoscaler_node-template_taint_example.com_own":"yes:NoExecute",
		"k8s.io_cluster-autoscaler_node-template_resources_nvidia.com_gpu":"7",
		"k8s.io_cluster-autoscaler_node-template_autoscaling-options_scaledownutilizationthreshold":"0.3"}`).Describe(t.Context())
	diff := cmp.Diff(events.Resources{"cpu": 8000, "memory": 56 * gibibyte, "pods": 30, "nvidia.com/gpu": 7}, g.Capacity) +
		cmp.Diff([]events.Taint{
			{Key: "sku", Value: "gpu", Effect: "NoSchedule"}, {Key: "kubernetes.azure.com/scalesetpriority", Value: "spot", Effect: "NoSchedule"},
			{Key: "example.com/own", Value: "yes", Effect: "NoExecute"},
		}, g.Taints) + cmp.Diff(300, *g.Options.Threshold) + cmp.Diff("westeurope-2", g.Zone)
	for key, want := range map[string]string{
		"disk": "ssd", "example.com/cost_centre": "ml", "kubernetes.azure.com/agentpool": "gpu", "topology.kubernetes.io/zone": "westeurope-2",
		"kubernetes.azure.com/scalesetpriority": "spot", "kubernetes.azure.com/accelerator": "nvidia", "kubernetes.io/os": "linux",
	} {
		diff += cmp.Diff(want, g.Labels[key])
	}
	if diff != "" || len(faults) != 1 || !strings.Contains(faults[0], `"wrong"`) {
		t.Error(diff, faults)
	}
}

func TestReservedCPUIsAKSsTable(t *testing.T) {
	for cores, want := range map[int64]int64{1: 60, 2: 100, 4: 140, 8: 180, 16: 260, 32: 420, 64: 740} {
		if got := reserved(size{cores: cores}, 30, false)["cpu"]; got != want {
			t.Errorf("%d cores: got %d, want %d", cores, got, want)
		}
	}
}

func TestSizesAreReadFromCapabilities(t *testing.T) {
	for name, nvidia := range map[string]int64{
		"Standard_NC24ads_A100_v4": 2, "Standard_NV36ads_A10_v5": 2, "Standard_NV8as_v4": 0, "Standard_NP20s": 0,
		"Standard_ND96isr_MI300X_v5": 0, "Standard_NV8ads_V710_v5": 0,
	} {
		got := sizeOf(decode[armcompute.ResourceSKU](t,
			fmt.Sprintf(`{"name":%q,"capabilities":[{"name":"vCPUs","value":"16"},{"name":"vCPUsAvailable","value":"4"},
			{"name":"MemoryGB","value":"3.5"},{"name":"GPUs","value":"2"},{"name":"CpuArchitectureType","value":"Arm64"}]}`, name)))
		if want := (size{cores: 4, memory: 3584 * mebibyte, nvidia: nvidia, arch: "arm64"}); got != want {
			t.Errorf("%s: got %+v, want %+v", name, got, want)
		}
	}
}

func TestTheSizeIsTheCountOnlyWhileAKSPursuesIt(t *testing.T) {
	three, going := make([]managed.Machine, 3), []managed.Machine{{}, {}, {Deleting: true}}
	for _, c := range []struct {
		properties string
		members    managed.Members
		want       int
	}{
		{`"provisioningState":"Scaling"`, managed.Members{Busy: true, Machines: three}, 5},
		{`"provisioningState":"Scaling","scaleSetPriority":"Spot"`, managed.Members{Busy: true, Machines: going}, 5},
		{`"provisioningState":"Updating"`, managed.Members{Busy: true, Machines: going}, 2},
		{`"provisioningState":"Succeeded"`, managed.Members{Machines: three}, 5},
		{`"provisioningState":"Succeeded"`, managed.Members{Machines: make([]managed.Machine, 6)}, 6},
		{`"provisioningState":"Succeeded","scaleSetPriority":"Spot"`, managed.Members{Machines: three}, 3},
		{`"provisioningState":"Failed"`, managed.Members{Failure: "quota", Machines: three[:1]}, 3},
	} {
		if got := poolOf(t, `"count":5,`+c.properties).size(c.members); got != c.want {
			t.Errorf("%s with %+v: got %d, want %d", c.properties, c.members, got, c.want)
		}
	}
}

func TestPoolsThatMustBeLeftAlone(t *testing.T) {
	const failed = `"provisioningState":"Failed","status":{"provisioningError":{"code":`
	for properties, alone := range map[string]bool{
		`"orchestratorVersion":"1.34","currentOrchestratorVersion":"1.34.3"`:    false,
		`"orchestratorVersion":"1.34.3","currentOrchestratorVersion":"1.34.3"`:  false,
		`"orchestratorVersion":"1.34.1","currentOrchestratorVersion":"1.34.10"`: true,
		`"provisioningState":"UpgradingNodeImageVersion"`:                       true,
		`"provisioningState":"Scaling"`:                                         false,
		`"powerState":{"code":"Stopped"}`:                                       true,
		`"mode":"Gateway"`:                                                      true,
		failed + `"Other","details":[{"code":"UpgradeFailed"}]}}`:               true,
		failed + `"QuotaExceeded","message":"Upgrade the offer."}}`:             false,
		`"scaleDownMode":"Deallocate"`:                                          true,
	} {
		if spec := poolOf(t, properties).Spec(); (spec.Paused+spec.Unsupported != "") != alone {
			t.Errorf("%s gives %+v", properties, spec)
		}
	}
}

func TestAPoolWithoutZonesHasTheLabelsThatDisksAndOldChartsSelect(t *testing.T) {
	g, _ := poolOf(t, `"vmSize":"Standard_NC8","osDiskType":"Managed","gpuInstanceProfile":"MIG2g"`).Describe(t.Context())
	for key, want := range map[string]string{
		"topology.disk.csi.azure.com/zone": "", "failure-domain.beta.kubernetes.io/zone": "0", "beta.kubernetes.io/os": "linux",
		"accelerator":                      "nvidia",
		"beta.kubernetes.io/instance-type": "Standard_NC8", "kubernetes.azure.com/storageprofile": "managed", "storagetier": "Premium_LRS",
	} {
		if got, has := g.DefaultLabels[key]; !has || got != want {
			t.Errorf("%s: got %q (%t), want %q", key, got, has, want)
		}
	}
	if got := g.Capacity["nvidia.com/gpu"]; got != 3 {
		t.Errorf("one GPU in thirds counts as %d", got)
	}
}

func TestTheCaseOfATagsNameIsIgnored(t *testing.T) {
	got := poolOf(t, `"tags":{"Evenkeel-Max":"4","Team":"New"}`).Spec().Tags
	if diff := cmp.Diff(map[string]string{"evenkeel-max": "4", "Team": "New"}, got); diff != "" {
		t.Error(diff)
	}
}

func TestMachinesAreReadFromVMs(t *testing.T) {
	const deallocated = `{"instanceId":"1","properties":{"provisioningState":"Succeeded",
			"instanceView":{"statuses":[{"code":"PowerState/deallocated"}]}}}`
	for _, c := range []struct {
		priority, vm, name, instance string
		failed                       bool
	}{
		{"Regular", `{"instanceId":"10","properties":{"vmId":"u","osProfile":{"computerName":"aksgpu00000A"}}}`, "aksgpu00000a", "u", false},
		{"Regular", `{"name":"aksgpu_71","instanceId":"71","properties":{"provisioningState":"Failed"}}`, "aksgpu00001z", "", true},
		{"Regular", deallocated, "aksgpu000001", "", false},
		{"Spot", deallocated, "aksgpu000001", "", true},
	} {
		m := poolOf(t, fmt.Sprintf(`"scaleSetPriority":%q`, c.priority)).machine(decode[armcompute.VirtualMachineScaleSetVM](t, c.vm))
		if m.Name != c.name || m.Instance != c.instance || (m.Failure != "") != c.failed {
			t.Errorf("%s %s gives %+v", c.priority, c.vm, m)
		}
	}
}
