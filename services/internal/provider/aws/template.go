package aws

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	ekstypes "github.com/aws/aws-sdk-go-v2/service/eks/types"
	corev1 "k8s.io/api/core/v1"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/groups"
	"evenkeel.dev/evenkeel/services/internal/provider/hint"
)

const (
	templateTag       = autoscalerTag + "node-template/"
	optionsTag        = templateTag + "autoscaling-options/"
	capacityTypeLabel = "eks.amazonaws.com/capacityType"
	disk              = "ephemeral-storage"
	// defaultDiskGiB is the size of EKS's images.
	defaultDiskGiB = 20
)

// description gathers what a group's next node will be. Each step overrules those before it.
type description struct {
	events.NodeGroup
	faults []string
}

// Describe implements managed.Group.
func (g *group) Describe(ctx context.Context) (events.NodeGroup, []string) {
	d := &description{faults: g.remarks(), NodeGroup: events.NodeGroup{
		Labels: map[string]string{corev1.LabelTopologyRegion: g.region}, Capacity: events.Resources{}, Reserved: events.Resources{},
		DefaultLabels: map[string]string{corev1.LabelOSStable: "linux"},
	}}
	if g.spec.ID != g.name {
		d.Alias = g.name
	}
	if g.suspended("Launch") {
		d.HeldBack = "its process Launch is suspended"
	}
	d.addZones(g.asg.AvailabilityZones)
	settings, err := g.launchSettings(ctx)
	d.note("read its launch template", err)
	if settings.revision != "" {
		d.note("read its instance types", d.addMachines(ctx, g, settings))
	}
	var nodegroup *ekstypes.Nodegroup
	if g.nodegroup.name != "" {
		nodegroup, err = g.readNodegroup(ctx, g.nodegroup, g.slowly())
		d.note("read its node group's labels and taints", err)
		d.addNodegroup(value(nodegroup))
	}
	d.addTags(g.spec.Tags)
	if g.spot(settings) && !groups.Spot(d.Labels) {
		d.Labels[groups.SpotLabel] = "true"
	}
	d.Revision = fmt.Sprint(settings.revision, d.Labels, d.Taints, d.Capacity)
	d.Model = g.model(ctx, settings, nodegroup)
	return d.NodeGroup, d.faults
}

func (d *description) note(what string, err error) {
	if err != nil {
		d.faults = append(d.faults, what+": "+err.Error())
	}
}

// remarks are the settings under which the group is scaled, but not as well as it could be.
func (g *group) remarks() (remarks []string) {
	command := func(verb, process string) string {
		return fmt.Sprintf("aws autoscaling %s-processes --auto-scaling-group-name %q --scaling-processes %s", verb, g.name, process)
	}
	if g.suspended("Launch") {
		remarks = append(remarks, "it cannot grow while Launch is suspended; run: "+command("resume", "Launch"))
	}
	if g.suspended("Terminate") {
		remarks = append(remarks, "it loses no node while Terminate is suspended; run: "+command("resume", "Terminate"))
	}
	// EKS drains the nodes of a managed group first, and keeps its warm instances out of the cluster.
	if g.nodegroup.name == "" && len(g.asg.AvailabilityZones) > 1 && !g.suspended("AZRebalance") {
		remarks = append(remarks, "it spans several zones, which AWS levels by ending undrained nodes; "+
			"give each zone a group, or run: "+command("suspend", "AZRebalance"))
	}
	if g.nodegroup.name == "" && g.asg.WarmPoolConfiguration != nil {
		remarks = append(remarks, "it has a warm pool, whose instances can join the cluster and then be stopped with pods on them; "+
			"start the kubelet only once the instance is InService, or delete the warm pool")
	}
	if others := g.clusters(func(*group) bool { return true }); len(others) > 1 {
		remarks = append(remarks, "the flags select groups of the clusters "+strings.Join(others, ", ")+
			"; name this one with --cloud-cluster")
	}
	return remarks
}

// addZones takes the first of several, as Cluster Autoscaler does, until nodes say otherwise.
func (d *description) addZones(zones []string) {
	if len(zones) == 0 {
		return
	}
	labels, zone := d.DefaultLabels, slices.Min(zones)
	if len(zones) == 1 {
		labels, d.Zone = d.Labels, zone
	}
	labels[corev1.LabelTopologyZone], labels["topology.ebs.csi.aws.com/zone"] = zone, zone
}

// addMachines promises only what each of the group's types has, and names the smallest.
func (d *description) addMachines(ctx context.Context, g *group, settings launchSettings) error {
	names, err := g.typeNames(ctx, settings)
	if len(names) == 0 {
		return err
	}
	infos, err := g.describeTypes(ctx, names)
	if len(infos) == 0 {
		return cmp.Or(err, fmt.Errorf("%s has none of %s", g.region, strings.Join(names, ", ")))
	}
	var all []events.MachineType
	for _, info := range infos {
		all = append(all, machineTypeOf(info, g.nodegroup.name != ""))
	}
	smallest := slices.MinFunc(all, func(a, b events.MachineType) int {
		return cmp.Or(cmp.Compare(a.Capacity["cpu"], b.Capacity["cpu"]), cmp.Compare(a.Capacity["memory"], b.Capacity["memory"]))
	})
	d.MachineType, d.AttachLimits = smallest.Name, smallest.AttachLimits
	maps.Copy(d.Labels, smallest.Labels)
	for name, capacity := range smallest.Capacity {
		allocatable := capacity
		for _, t := range all {
			capacity, allocatable = min(capacity, t.Capacity[name]), min(allocatable, t.Allocatable[name])
		}
		if capacity > 0 {
			d.Capacity[name], d.Reserved[name] = capacity, capacity-allocatable
		}
	}
	d.setDisk(cmp.Or(settings.diskGiB, defaultDiskGiB) * gibibyte)
	return nil
}

// setDisk reserves a tenth against eviction, a GiB for the kubelet and a hundredth for the file system.
func (d *description) setDisk(bytes int64) {
	d.Capacity[disk], d.Reserved[disk] = bytes, min(bytes/100*11+gibibyte, bytes)
}

func (d *description) addNodegroup(n ekstypes.Nodegroup) {
	if n.NodegroupName == nil {
		return
	}
	d.Labels["eks.amazonaws.com/nodegroup"] = *n.NodegroupName
	d.Labels[capacityTypeLabel] = string(cmp.Or(n.CapacityType, ekstypes.CapacityTypesOnDemand))
	maps.Copy(d.Labels, n.Labels)
	if strings.HasPrefix(string(n.AmiType), "WINDOWS") {
		d.Labels[corev1.LabelOSStable] = "windows"
	}
	d.Taints = taintsOf(n)
	d.addTags(n.Tags)
}

// addTags reads Cluster Autoscaler's node-template tags.
func (d *description) addTags(values map[string]string) {
	tags := &hint.Set{Noun: "tag", Values: values}
	for _, key := range slices.Sorted(maps.Keys(values)) {
		if rest, ours := strings.CutPrefix(key, templateTag); ours {
			kind, name, _ := strings.Cut(rest, "/")
			d.addTag(tags, key, kind, name)
		}
	}
	options := hint.Options(tags, optionsTag)
	options.IgnoreDaemonSets = hint.Read(tags, optionsTag+"ignoredaemonsetsutilization", hint.Bool)
	// The node group's tags come first, and those of its Auto Scaling group mostly have no options.
	if options != (events.GroupOptions{}) {
		d.Options = options
	}
	d.faults = append(d.faults, tags.Faults...)
}

func (d *description) addTag(tags *hint.Set, key, kind, name string) {
	switch kind {
	case "label":
		if label, err := hint.Label(name + "=" + tags.Values[key]); err != nil {
			d.note("tag "+key, err)
		} else {
			d.Labels[label.Key] = label.Value
		}
	case "taint":
		if taint, err := hint.Taint(name + "=" + tags.Values[key]); err != nil {
			d.note("tag "+key, fmt.Errorf("%.80q is not VALUE:EFFECT", tags.Values[key]))
		} else {
			d.Taints = hint.AddTaint(d.Taints, taint)
		}
	case "resources":
		amount := hint.Read(tags, key, hint.Quantity)
		if amount == nil {
			return
		}
		// Cluster Autoscaler takes the amount as all allocatable, so users give that.
		delete(d.Capacity, name)
		delete(d.Reserved, name)
		hint.SetCapacity(d.Capacity, corev1.ResourceName(name), amount)
	}
}
