package aws

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
	"github.com/aws/aws-sdk-go-v2/service/eks"
	ekstypes "github.com/aws/aws-sdk-go-v2/service/eks/types"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/groups"
	"evenkeel.dev/evenkeel/services/internal/provider"
	"evenkeel.dev/evenkeel/services/internal/provider/hint"
	"evenkeel.dev/evenkeel/services/internal/provider/managed"
)

const (
	longestName = 63
	// EKS's default quotas, which only Service Quotas could say are raised.
	mostNodegroups, largestNodegroup = 30, 450
)

var notInNames = regexp.MustCompile(`[^a-z0-9]+`)

// model returns nil for a group whose copies would not be what the catalogue says, or could not be found again.
func (g *group) model(ctx context.Context, settings launchSettings, nodegroup *ekstypes.Nodegroup) *events.GroupModel {
	ownImage := func(o types.LaunchTemplateOverrides) bool {
		return o.LaunchTemplateSpecification != nil || o.ImageId != nil
	}
	switch {
	case len(g.asg.AvailabilityZones) != 1 || g.spec.Cluster == "" || g.launchTemplate() == nil:
		return nil
	case settings.revision == "" || settings.particular || slices.ContainsFunc(g.overrides(), ownImage):
		return nil
	case g.spec.Tags[templateTag+"label/kubernetes.io/os"] == "windows":
		return nil
	case g.nodegroup.name != "":
		return g.nodegroupModel(ctx, nodegroup)
	}
	// All of an account's clusters share one space of names.
	words := notInNames.ReplaceAllString(strings.ToLower(g.spec.Cluster), "-")
	sum := sha256.Sum256([]byte(g.spec.Cluster))
	return &events.GroupModel{
		IDPattern: "{name}", NamePrefix: fmt.Sprintf("%.14s%x-", strings.TrimLeft(words+"-", "-"), sum[:2]), LongestName: longestName,
		GroupsLeft: g.readGroupsLeft(ctx), Spot: &events.SpotMarks{Labels: map[string]string{groups.SpotLabel: "true"}},
	}
}

// readGroupsLeft returns nil if that is unknown. AWS then says so when it is asked for one too many.
func (a *account) readGroupsLeft(ctx context.Context) *int {
	left, _ := a.groupsLeft.Get("", a.timing.Rest, func() (*int, error) {
		limits, err := a.autoscaling.DescribeAccountLimits(ctx, &autoscaling.DescribeAccountLimitsInput{})
		if err != nil || limits.MaxNumberOfAutoScalingGroups == nil {
			return nil, err
		}
		return new(int(max(*limits.MaxNumberOfAutoScalingGroups-value(limits.NumberOfAutoScalingGroups), 0))), nil
	})
	return left
}

func (g *group) nodegroupModel(ctx context.Context, n *ekstypes.Nodegroup) *events.GroupModel {
	count, listed := g.nodegroupCounts[g.nodegroup.cluster]
	if n == nil || !listed || strings.HasPrefix(string(n.AmiType), "WINDOWS") {
		return nil
	}
	// EKS refuses instance types beside a template that has one.
	if t := n.LaunchTemplate; t != nil {
		if own, err := g.readLaunchTemplate(ctx, value(t.Id), value(t.Name), value(t.Version)); err != nil || own.instanceType != "" {
			return nil
		}
	}
	model := &events.GroupModel{
		IDPattern: "{name}", LongestName: longestName, LargestGroup: largestNodegroup, GroupsLeft: g.readGroupsLeft(ctx),
		// With an image of its own, a node's labels come from the user data.
		SetsLabels: n.AmiType != ekstypes.AMITypesCustom,
		Spot:       &events.SpotMarks{Labels: map[string]string{capacityTypeLabel: string(ekstypes.CapacityTypesSpot)}},
	}
	if left := mostNodegroups - count; left >= 0 && (model.GroupsLeft == nil || left < *model.GroupsLeft) {
		model.GroupsLeft = &left
	}
	return model
}

// CreateCopy implements managed.Pool. The name is all that keeps a repeat from making a second group.
func (g *group) CreateCopy(ctx context.Context, order events.CreateGroup) error {
	if order.Zone != "" && !slices.Equal(g.asg.AvailabilityZones, []string{order.Zone}) {
		return fmt.Errorf("%w: the model is not in %s", managed.ErrRejected, order.Zone)
	}
	if g.nodegroup.name != "" {
		return g.copyNodegroup(ctx, order)
	}
	if len(order.Labels)+len(order.Taints) > 0 {
		return fmt.Errorf("%w: only the user data can give labels and taints to the nodes of an Auto Scaling group", managed.ErrRejected)
	}
	template, distribution := *g.launchTemplate(), &types.InstancesDistribution{OnDemandPercentageAboveBaseCapacity: new(int32(100))}
	if template.LaunchTemplateId != nil {
		template.LaunchTemplateName = nil
	}
	if order.Spot {
		distribution.OnDemandPercentageAboveBaseCapacity, distribution.SpotAllocationStrategy = new(int32(0)), new("price-capacity-optimized")
	}
	request := &autoscaling.CreateAutoScalingGroupInput{
		AutoScalingGroupName: &order.Name, MinSize: new(int32(0)), DesiredCapacity: new(int32(0)), MaxSize: new(int32(order.Max)),
		VPCZoneIdentifier: g.asg.VPCZoneIdentifier, ServiceLinkedRoleARN: g.asg.ServiceLinkedRoleARN,
		HealthCheckGracePeriod: g.asg.HealthCheckGracePeriod,
		MixedInstancesPolicy: &types.MixedInstancesPolicy{InstancesDistribution: distribution, LaunchTemplate: &types.LaunchTemplate{
			LaunchTemplateSpecification: &template, Overrides: []types.LaunchTemplateOverrides{{InstanceType: &order.MachineType}},
		}},
	}
	tags := g.tagsOfCopy(order, g.spec.Tags)
	for _, key := range slices.Sorted(maps.Keys(tags)) {
		propagated := slices.ContainsFunc(g.asg.Tags, func(t types.TagDescription) bool {
			return value(t.Key) == key && value(t.PropagateAtLaunch)
		})
		request.Tags = append(request.Tags, types.Tag{Key: &key, Value: new(tags[key]), PropagateAtLaunch: &propagated})
	}
	_, err := g.autoscaling.CreateAutoScalingGroup(ctx, request)
	return g.unlessTaken(ctx, order.Name, err)
}

// unlessTaken ends the wait for a group of that name which is not ours, and so would never be listed.
func (g *group) unlessTaken(ctx context.Context, name string, err error) error {
	if answerIn(err).code != "AlreadyExists" {
		return err
	}
	found, _ := g.describeGroups(ctx, []string{name}, nil) // the next attempt reads again
	if len(found) == 1 && !managed.WasCreated(newGroup(g.listing, found[0]).spec.Tags) {
		return fmt.Errorf("%w: the account has another Auto Scaling group named %s", managed.ErrRejected, name)
	}
	return err
}

// tagsOfCopy leaves out AWS's own, and those that describe the model's machines.
func (g *group) tagsOfCopy(order events.CreateGroup, model map[string]string) map[string]string {
	tags := managed.TagsOf(order, model)
	maps.DeleteFunc(tags, func(key, value string) bool {
		label, isLabel := strings.CutPrefix(key, templateTag+"label/")
		resource, isResource := strings.CutPrefix(key, templateTag+"resources/")
		untrue := isLabel && len(provider.Inherited(map[string]string{label: value}, g.spec.Name)) == 0
		return strings.HasPrefix(key, "aws:") || untrue || isResource && resource != disk
	})
	return tags
}

func (g *group) copyNodegroup(ctx context.Context, order events.CreateGroup) error {
	model, err := g.readNodegroup(ctx, g.nodegroup, 0)
	if err != nil || model == nil {
		return unsent(fmt.Errorf("read the model: %w", cmp.Or(err, errors.New("it is gone"))))
	}
	request := &eks.CreateNodegroupInput{
		ClusterName: model.ClusterName, NodegroupName: &order.Name, NodeRole: model.NodeRole, Subnets: model.Subnets,
		InstanceTypes: []string{order.MachineType}, CapacityType: ekstypes.CapacityTypesOnDemand,
		ScalingConfig: &ekstypes.NodegroupScalingConfig{MinSize: new(int32(0)), DesiredSize: new(int32(0)), MaxSize: new(int32(order.Max))},
		Labels:        provider.Inherited(model.Labels, g.spec.Name), Taints: taintsOfCopy(model, order), Tags: g.tagsOfCopy(order, model.Tags),
		UpdateConfig: model.UpdateConfig, NodeRepairConfig: model.NodeRepairConfig,
	}
	maps.Copy(request.Labels, order.Labels)
	if order.Spot {
		request.CapacityType = ekstypes.CapacityTypesSpot
	}
	if model.AmiType != ekstypes.AMITypesCustom {
		request.AmiType, request.Version, request.ReleaseVersion = model.AmiType, model.Version, model.ReleaseVersion
	}
	if t := model.LaunchTemplate; t != nil {
		request.LaunchTemplate = &ekstypes.LaunchTemplateSpecification{Id: t.Id, Version: t.Version}
	} else {
		request.DiskSize, request.RemoteAccess = model.DiskSize, model.RemoteAccess
	}
	g.nodegroups.Forget(nodegroupName{g.nodegroup.cluster, order.Name})
	_, err = g.eks.CreateNodegroup(ctx, request)
	return err
}

func taintsOfCopy(model *ekstypes.Nodegroup, order events.CreateGroup) (all []ekstypes.Taint) {
	taints := taintsOf(*model)
	if model.AmiType != ekstypes.AMITypesCustom {
		for _, taint := range provider.TaintsOf(order) {
			taints = hint.AddTaint(taints, taint)
		}
	}
	for _, taint := range taints {
		all = append(all, ekstypes.Taint{Key: &taint.Key, Value: &taint.Value, Effect: effects[taint.Effect]})
	}
	return all
}

// DeletePool implements managed.Pool. AWS itself keeps an Auto Scaling group that has instances, but EKS would end them.
func (g *group) DeletePool(ctx context.Context, _ managed.Members) error {
	if g.nodegroup.name != "" {
		now, err := g.readNodegroup(ctx, g.nodegroup, 0)
		switch {
		case err != nil:
			return unsent(err)
		case now == nil:
			return nil
		case now.Tags[managed.CreatedTag] != "true":
			return fmt.Errorf("%w: it has been adopted", managed.ErrBusy)
		}
	}
	if g.name != "" {
		now, err := g.reread(ctx)
		if err != nil {
			return err
		}
		if value(now.asg.DesiredCapacity) > 0 || len(now.asg.Instances) > 0 {
			return fmt.Errorf("%w: it has grown", managed.ErrBusy)
		}
	}
	if g.nodegroup.name == "" {
		_, err := g.autoscaling.DeleteAutoScalingGroup(ctx, &autoscaling.DeleteAutoScalingGroupInput{AutoScalingGroupName: &g.name})
		return err
	}
	defer g.nodegroups.Forget(g.nodegroup)
	_, err := g.eks.DeleteNodegroup(ctx, &eks.DeleteNodegroupInput{ClusterName: &g.nodegroup.cluster, NodegroupName: &g.nodegroup.name})
	return err
}
