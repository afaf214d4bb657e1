package aks

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/provider/hint"
)

const (
	labelPrefix = "kubernetes.azure.com/"
	diskDriver  = "disk.csi.azure.com"
	// hintPrefix begins Cluster Autoscaler's tags.
	hintPrefix = "k8s.io_cluster-autoscaler_node-template_"

	mebibyte, gibibyte = 1 << 20, 1 << 30
)

// tagKey undoes the spelling of a key in a tag's name, which cannot hold a slash.
var tagKey = strings.NewReplacer("_", "/", "~2", "_")

// partitions is how many GPUs a multi-instance profile makes of one.
var partitions = map[string]int64{"MIG1g": 7, "MIG2g": 3, "MIG3g": 2}

// deprecatedLabels repeat a current one, and old charts and volumes still select them.
var deprecatedLabels = map[string]string{
	"beta.kubernetes.io/os": corev1.LabelOSStable, "beta.kubernetes.io/arch": corev1.LabelArchStable,
	corev1.LabelInstanceType:          corev1.LabelInstanceTypeStable,
	corev1.LabelFailureDomainBetaZone: corev1.LabelTopologyZone, corev1.LabelFailureDomainBetaRegion: corev1.LabelTopologyRegion,
}

// Describe implements managed.Group.
func (p *pool) Describe(ctx context.Context) (events.NodeGroup, []string) {
	region := strings.ToLower(value(p.set.Location))
	tags := &hint.Set{Noun: "tag", Values: p.spec.Tags}
	g := events.NodeGroup{MachineType: value(p.VMSize), Labels: p.labels(region), Capacity: events.Resources{}}
	g.Options = hint.Options(tags, hintPrefix+"autoscaling-options_")
	p.place(&g, region)
	faults := p.addTaints(&g)
	for name, amount := range map[string]int64{"pods": int64(value(p.MaxPods)), "ephemeral-storage": int64(value(p.OSDiskSizeGB)) * gibibyte} {
		if amount > 0 {
			g.Capacity[name] = amount
		}
	}
	hinted := events.Resources{}
	addHints(&g, hinted, tags)
	// Before the size is looked up, so that a failure of that is no new revision.
	g.Revision = fmt.Sprint(g.Labels, g.Taints, g.Capacity, hinted, value(p.CurrentOrchestratorVersion))
	if size, err := p.sizes.of(ctx, region, g.MachineType); err != nil {
		faults = append(faults, err.Error())
	} else {
		p.addSize(&g, size)
	}
	maps.Copy(g.Capacity, hinted)
	for old, current := range deprecatedLabels {
		g.DefaultLabels[old] = cmp.Or(g.Labels[current], g.DefaultLabels[current])
	}
	return g, append(faults, tags.Faults...)
}

// labels are the pool's own, and those that AKS puts on each of its nodes.
func (p *pool) labels(region string) map[string]string {
	labels := values(p.NodeLabels)
	maps.Copy(labels, map[string]string{
		"agentpool": p.name, labelPrefix + "agentpool": p.name, labelPrefix + "role": "agent",
		labelPrefix + "mode":           strings.ToLower(cmp.Or(string(value(p.Mode)), "User")),
		corev1.LabelOSStable:           strings.ToLower(cmp.Or(string(value(p.OSType)), "Linux")),
		corev1.LabelInstanceTypeStable: value(p.VMSize), corev1.LabelTopologyRegion: region,
	})
	if p.spot() {
		maps.Copy(labels, spotMarks.Labels)
	}
	if value(p.EnableFIPS) {
		labels[labelPrefix+"fips_enabled"] = "true"
	}
	return labels
}

// place sets the zone, and the labels that a node may yet overrule.
func (p *pool) place(g *events.NodeGroup, region string) {
	// Without zones, the label holds a fault domain. With several, Azure chooses.
	// A disk outside the zones asks for an empty one.
	zone, diskZone := noZone, ""
	if len(p.AvailabilityZones) > 0 {
		zone = region + "-" + value(p.AvailabilityZones[0])
		diskZone = zone
	}
	g.DefaultLabels = map[string]string{
		corev1.LabelTopologyZone: zone, "topology.disk.csi.azure.com/zone": diskZone, corev1.LabelArchStable: "amd64",
		labelPrefix + "cluster": p.nodeGroup, labelPrefix + "nodepool-type": string(value(p.Type)),
	}
	disk := value(value(value(value(p.set.Properties).VirtualMachineProfile).StorageProfile).OSDisk)
	for name, text := range map[string]string{
		"storageprofile": strings.ToLower(string(value(p.OSDiskType))), "storagetier": string(value(value(disk.ManagedDisk).StorageAccountType)),
	} {
		if text != "" {
			g.DefaultLabels[name], g.DefaultLabels[labelPrefix+name] = text, text
		}
	}
	if len(p.AvailabilityZones) == 1 {
		g.Zone, g.Labels[corev1.LabelTopologyZone] = zone, zone
	}
	if p.OSSKU != nil {
		g.DefaultLabels[labelPrefix+"os-sku"], g.DefaultLabels[labelPrefix+"os-sku-requested"] = string(*p.OSSKU), string(*p.OSSKU)
	}
	if !p.spot() {
		g.DefaultLabels[labelPrefix+"priority"] = "regular"
	}
}

func (p *pool) addTaints(g *events.NodeGroup) (faults []string) {
	if p.spot() {
		g.Taints = slices.Clone(spotMarks.Taints)
	}
	for _, text := range p.NodeTaints {
		if taint, err := hint.Taint(value(text)); err != nil {
			faults = append(faults, fmt.Sprintf("nodeTaints: %.80q %v", value(text), err))
		} else {
			g.Taints = hint.AddTaint(g.Taints, taint)
		}
	}
	return faults
}

func addHints(g *events.NodeGroup, capacity events.Resources, tags *hint.Set) {
	for _, tag := range slices.Sorted(maps.Keys(tags.Values)) {
		if key, ok := strings.CutPrefix(tag, hintPrefix+"label_"); ok {
			g.Labels[tagKey.Replace(key)] = tags.Values[tag]
		} else if key, ok := strings.CutPrefix(tag, hintPrefix+"taint_"); ok {
			parse := func(text string) (events.Taint, error) { return hint.Taint(tagKey.Replace(key) + "=" + text) }
			if taint := hint.Read(tags, tag, parse); taint != nil {
				g.Taints = hint.AddTaint(g.Taints, *taint)
			}
		} else if key, ok := strings.CutPrefix(tag, hintPrefix+"resources_"); ok {
			name := strings.NewReplacer("_", "/", "~2", "/").Replace(key)
			hint.SetCapacity(capacity, corev1.ResourceName(name), hint.Read(tags, tag, hint.Quantity))
		}
	}
}

func (p *pool) addSize(g *events.NodeGroup, s size) {
	g.Capacity["cpu"], g.Capacity["memory"] = s.cores*1000, s.memory
	g.DefaultLabels[corev1.LabelArchStable], g.DefaultLabels[labelPrefix+"sku-cpu"] = s.arch, strconv.FormatInt(s.cores, 10)
	if s.nvidia > 0 {
		g.Capacity["nvidia.com/gpu"] = s.nvidia * cmp.Or(partitions[string(value(p.GpuInstanceProfile))], 1)
		g.Labels[labelPrefix+"accelerator"], g.DefaultLabels["accelerator"] = "nvidia", "nvidia"
	}
	if s.disks > 0 {
		g.AttachLimits = map[string]int{diskDriver: s.disks}
	}
	g.Reserved = reserved(s, cmp.Or(g.Capacity["pods"], 110), g.Labels[corev1.LabelOSStable] == "windows")
	if disk := g.Capacity["ephemeral-storage"]; disk > 0 {
		g.Reserved["ephemeral-storage"] = disk / 8 // the eviction threshold's tenth, and the file system's own
	}
}

// reserved follows AKS's rules since 1.29. The 3% of memory is an estimate of the kernel's share.
func reserved(s size, pods int64, windows bool) events.Resources {
	cpu := 60 + 40*min(s.cores-1, 1) + 20*min(max(s.cores-2, 0), 2) + 10*max(s.cores-4, 0)
	memory := min((20*pods+50)*mebibyte, s.memory/4) + 100*mebibyte + s.memory*3/100
	if windows {
		memory += 2 * gibibyte
	}
	return events.Resources{"cpu": cpu, "memory": memory}
}
