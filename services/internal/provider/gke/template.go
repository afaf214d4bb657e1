package gke

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"strconv"
	"strings"

	"google.golang.org/api/compute/v1"
	"google.golang.org/api/container/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/cpuset"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/provider/hint"
)

const (
	labelPrefix        = "cloud.google.com/"
	sandboxKey         = "sandbox.gke.io/runtime"
	defaultMaxPods     = 110
	mebibyte, gibibyte = 1 << 20, 1 << 30
)

var effects = map[string]string{"NO_SCHEDULE": "NoSchedule", "PREFER_NO_SCHEDULE": "PreferNoSchedule", "NO_EXECUTE": "NoExecute"}

// Describe implements managed.Group. It goes by the node pool, since the instance template holds the kubelet's secrets.
func (g *group) Describe(ctx context.Context) (events.NodeGroup, []string) {
	d := events.NodeGroup{
		Alias: fmt.Sprintf("https://www.googleapis.com/compute/v1/projects/%s/zones/%s/instanceGroups/%s", g.project, g.zone, g.name),
		Zone:  g.zone, MachineType: g.config.MachineType, Labels: g.labels(), LocationPolicy: g.locationPolicy(),
		Capacity: events.Resources{"pods": cmp.Or(value(g.pool.MaxPodsConstraint).MaxPodsPerNode, defaultMaxPods)}, Reserved: events.Resources{},
		DefaultLabels: map[string]string{corev1.LabelArchStable: "amd64", labelPrefix + "gke-provisioning": "standard"},
	}
	if g.windows() {
		d.Taints = []events.Taint{{Key: "node.kubernetes.io/os", Value: "windows", Effect: "NoSchedule"}}
	}
	if strings.EqualFold(value(g.config.SandboxConfig).Type, "GVISOR") {
		d.Labels[sandboxKey] = "gvisor"
		d.Taints = append(d.Taints, events.Taint{Key: sandboxKey, Value: "gvisor", Effect: "NoSchedule"})
	}
	// These include the taint for GPUs, which GKE adds to some pools and not to others.
	for _, taint := range g.config.Taints {
		d.Taints = hint.AddTaint(d.Taints, events.Taint{Key: taint.Key, Value: taint.Value, Effect: cmp.Or(effects[taint.Effect], "NoSchedule")})
	}
	for _, gpu := range g.config.Accelerators {
		addGPUs(&d, gpu.AcceleratorType, gpu.AcceleratorCount*divide(d.Labels, gpu))
	}
	g.addHugePages(&d)
	var faults []string
	if !g.windows() {
		with, err := g.addOns(ctx)
		if with.addTo(&d); err != nil {
			faults = append(faults, err.Error())
		}
	}
	g.addDisk(&d, 0)
	// Before the machine type is looked up, so that a failure of that is no new revision.
	d.Revision = fmt.Sprint(d.Labels, d.Taints, d.Capacity, g.config.ImageType, g.pool.Version, g.reportedReserve())
	machine, err := g.machineType(ctx)
	if err != nil {
		return d, append(faults, fmt.Sprintf("machine type %s is unknown until the group has a node: %v", d.MachineType, err))
	}
	g.addMachine(&d, machine)
	return d, faults
}

func (g *group) spot() bool { return g.config.Spot || g.config.Preemptible }

func (g *group) windows() bool {
	return strings.HasPrefix(strings.ToUpper(g.config.ImageType), "WINDOWS")
}

func familyOf(machineType string) string {
	family, _, _ := strings.Cut(machineType, "-")
	if family == "custom" {
		return "n1"
	}
	return family
}

// labels are the pool's own, and those that GKE puts on each of its nodes.
func (g *group) labels() map[string]string {
	family := familyOf(g.config.MachineType)
	labels := map[string]string{
		labelPrefix + "gke-nodepool": g.pool.Name, labelPrefix + "machine-family": family, "topology.gke.io/zone": g.zone,
		corev1.LabelTopologyZone: g.zone, corev1.LabelTopologyRegion: g.region,
		corev1.LabelInstanceTypeStable: g.config.MachineType, corev1.LabelOSStable: "linux",
	}
	if g.windows() {
		labels[corev1.LabelOSStable] = "windows"
	}
	if g.config.Spot {
		labels[labelPrefix+"gke-spot"], labels[labelPrefix+"gke-provisioning"] = "true", "spot"
	} else if g.config.Preemptible {
		labels[labelPrefix+"gke-preemptible"], labels[labelPrefix+"gke-provisioning"] = "true", "preemptible"
	}
	for key, on := range map[string]bool{
		labelPrefix + "gke-local-ssd":            g.config.LocalSsdCount > 0,
		labelPrefix + "gke-local-nvme-ssd":       value(g.config.LocalNvmeSsdBlockConfig).LocalSsdCount > 0,
		"iam.gke.io/gke-metadata-server-enabled": value(g.config.WorkloadMetadataConfig).Mode == "GKE_METADATA",
	} {
		if on {
			labels[key] = "true"
		}
	}
	maps.Copy(labels, g.config.Labels)
	return labels
}

// locationPolicy has GKE's default for spot, since a pool may have lost its own when its autoscaler was switched off.
func (g *group) locationPolicy() string {
	if policy, err := hint.LocationPolicy(value(g.pool.Autoscaling).LocationPolicy); err == nil {
		return policy
	}
	if g.spot() {
		return "ANY"
	}
	return ""
}

func addGPUs(d *events.NodeGroup, kind string, count int64) {
	if strings.HasPrefix(kind, "nvidia") && d.Capacity["nvidia.com/gpu"] == 0 {
		d.Capacity["nvidia.com/gpu"], d.Labels[labelPrefix+"gke-accelerator"] = count, kind
	}
}

// divide returns how many devices each GPU shows as, and adds the labels by which pods ask for those.
func divide(labels map[string]string, gpu *container.AcceleratorConfig) int64 {
	devices := int64(1)
	if gpu.GpuPartitionSize != "" {
		labels[labelPrefix+"gke-gpu-partition-size"] = gpu.GpuPartitionSize
		// A GPU has seven compute units, of which 2g.10gb takes two.
		units, _, _ := strings.Cut(gpu.GpuPartitionSize, "g")
		if n, err := strconv.ParseInt(units, 10, 64); err == nil && n > 0 {
			devices = max(7/n, 1)
		}
	}
	if sharing := value(gpu.GpuSharingConfig); sharing.MaxSharedClientsPerGpu > 0 {
		labels[labelPrefix+"gke-max-shared-clients-per-gpu"] = strconv.FormatInt(sharing.MaxSharedClientsPerGpu, 10)
		labels[labelPrefix+"gke-gpu-sharing-strategy"] = "time-sharing"
		if sharing.GpuSharingStrategy == "MPS" {
			labels[labelPrefix+"gke-gpu-sharing-strategy"] = "mps"
		}
		devices *= sharing.MaxSharedClientsPerGpu
	}
	return devices
}

// addHugePages also takes them out of the memory that pods can have, as the kubelet does.
func (g *group) addHugePages(d *events.NodeGroup) {
	pages := value(value(g.config.LinuxNodeConfig).Hugepages)
	sizes := map[string]int64{"hugepages-2Mi": pages.HugepageSize2m * 2 * mebibyte, "hugepages-1Gi": pages.HugepageSize1g * gibibyte}
	for name, bytes := range sizes {
		if bytes > 0 {
			d.Capacity[name] = bytes
			d.Reserved["memory"] += bytes
		}
	}
}

// addDisk follows GKE's rules for the disk that holds ephemeral storage, and its eviction threshold
// of a tenth. What the file system and the boot disk's other partitions take is an estimate.
func (g *group) addDisk(d *events.NodeGroup, bundledSSDs int64) {
	disk := cmp.Or(g.config.DiskSizeGb, value(g.config.BootDisk).SizeGb, 100) * gibibyte
	usable, system := disk*98/100-4352*mebibyte, min(disk/2, 6*gibibyte+disk*35/100, 100*gibibyte)
	if config := g.config.EphemeralStorageLocalSsdConfig; config != nil {
		if ssds := cmp.Or(config.LocalSsdCount, bundledSSDs-config.DataCacheCount); ssds > 0 {
			usable, system = ssds*375*gibibyte*97/100, min(25+25*ssds, 100)*gibibyte
			d.Labels[labelPrefix+"gke-ephemeral-storage-local-ssd"] = "true"
		}
	}
	d.Capacity["ephemeral-storage"], d.Reserved["ephemeral-storage"] = usable, system+usable/10
}

func (g *group) machineKey() string { return g.zone + "/" + g.config.MachineType }

// knownMachineType is nil until machineType has succeeded.
func (g *group) knownMachineType() *compute.MachineType {
	found, _ := g.machineTypes.Load(g.machineKey())
	machine, _ := found.(*compute.MachineType)
	return machine
}

func (g *group) machineType(ctx context.Context) (*compute.MachineType, error) {
	if known := g.knownMachineType(); known != nil {
		return known, nil
	}
	machine, err := g.compute.machineType(ctx, g.inZone(g.config.MachineType))
	if err != nil {
		return nil, classify(err)
	}
	g.machineTypes.Store(g.machineKey(), machine)
	return machine, nil
}

func (g *group) addMachine(d *events.NodeGroup, machine *compute.MachineType) {
	cores := machine.GuestCpus
	if value(g.config.AdvancedMachineFeatures).ThreadsPerCore == 1 && machine.Architecture != "ARM64" {
		cores = max(cores/2, 1)
	}
	d.Capacity["cpu"], d.Capacity["memory"] = cores*1000, machine.MemoryMb*mebibyte
	d.Reserved["cpu"] = g.reservedCPU(cores, machine.IsSharedCpu)
	d.Reserved["memory"] += g.reservedMemory(machine.MemoryMb)
	g.addDisk(d, value(machine.BundledLocalSsds).PartitionCount)
	for _, gpu := range machine.Accelerators {
		addGPUs(d, gpu.GuestAcceleratorType, gpu.GuestAcceleratorCount)
	}
	if machine.Architecture == "ARM64" {
		d.Labels[corev1.LabelArchStable] = "arm64"
		if value(g.config.TaintConfig).ArchitectureTaintBehavior != "NONE" {
			d.Taints = hint.AddTaint(d.Taints, events.Taint{Key: corev1.LabelArchStable, Value: "arm64", Effect: "NoSchedule"})
		}
	}
}

// reserve is what is set aside for system daemons. Zero is unknown.
type reserve struct{ millicores, mebibytes int64 }

// reportedReserve comes before any formula: GKE's depends on the version that the pool was created with.
func (g *group) reportedReserve() reserve {
	kubelet := value(g.config.KubeletConfig)
	given := value(kubelet.ReservedResourcesConfig)
	cpus, _ := cpuset.Parse(kubelet.ReservedSystemCpus) // GKE has checked it
	return reserve{
		millicores: cmp.Or(int64(cpus.Size())*1000, given.EffectiveCpuReservedMillicore, given.CpuReservedMillicore),
		mebibytes:  cmp.Or(given.EffectiveMemoryReservedMib, given.MemoryReservedMib),
	}
}

func tier(amount, from, to int64) int64 { return max(min(amount, to)-from, 0) }

func (g *group) reservedCPU(cores int64, shared bool) int64 {
	tiered := 60 + 10*tier(cores, 1, 2) + 5*tier(cores, 2, 4) + 5*tier(cores, 4, cores)/2
	if shared && strings.HasPrefix(g.config.MachineType, "e2-") {
		tiered = 1060
	}
	if value(g.pool.MaxPodsConstraint).MaxPodsPerNode > defaultMaxPods {
		tiered += 400
	}
	return cmp.Or(g.reportedReserve().millicores, tiered)
}

// reservedMemory includes GKE's eviction threshold, and a high estimate of the kernel's share.
func (g *group) reservedMemory(mebibytes int64) int64 {
	const eviction = 100
	tiered := (25*tier(mebibytes, 0, 4<<10) + 20*tier(mebibytes, 4<<10, 8<<10) + 10*tier(mebibytes, 8<<10, 16<<10) +
		6*tier(mebibytes, 16<<10, 128<<10) + 2*tier(mebibytes, 128<<10, mebibytes)) / 100
	if value(g.config.GcfsConfig).Enabled { // image streaming
		tiered += tiered * 4 / 100
	}
	kernel := 128 + mebibytes*2/100
	return (cmp.Or(g.reportedReserve().mebibytes, max(tiered, 255)) + eviction + kernel) * mebibyte
}
