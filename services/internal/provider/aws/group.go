package aws

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"

	"evenkeel.dev/evenkeel/services/internal/provider/managed"
)

const (
	autoscalerTag    = "k8s.io/cluster-autoscaler/"
	clusterTagPrefix = "kubernetes.io/cluster/"
	// copiedTag is on the Auto Scaling groups that we made, adopted or not.
	copiedTag = "evenkeel-origin-0"
)

// group is an Auto Scaling group as it was listed, and a managed.Retractable and Pool.
type group struct {
	*listing
	// name is empty for a node group that has no Auto Scaling group yet.
	name      string
	asg       types.AutoScalingGroup
	nodegroup nodegroupName
	spec      managed.Spec
}

func newGroup(l *listing, asg types.AutoScalingGroup) *group {
	tags := map[string]string{}
	for _, tag := range asg.Tags {
		tags[value(tag.Key)] = value(tag.Value)
	}
	g := &group{listing: l, name: value(asg.AutoScalingGroupName), asg: asg}
	if tags["eks:cluster-name"] != "" && tags["eks:nodegroup-name"] != "" {
		g.nodegroup = nodegroupName{tags["eks:cluster-name"], tags["eks:nodegroup-name"]}
	}
	g.spec = managed.Spec{
		ID: g.name, Name: cmp.Or(g.nodegroup.name, g.name), Tags: tags, Cluster: cmp.Or(g.nodegroup.cluster, clusterOf(tags)),
		Limits: managed.Bounds{Min: int(value(asg.MinSize)), Max: int(value(asg.MaxSize))},
		Traits: managed.Traits{DeletionAddsUp: true, NodeNamesDiffer: true},
	}
	g.spec.Unsupported = g.unsupported()
	if asg.Status != nil { // only a deletion sets it
		g.spec.Deleting, g.spec.Paused = true, "its status is "+*asg.Status
	}
	return g
}

func clusterOf(tags map[string]string) string {
	for _, key := range slices.Sorted(maps.Keys(tags)) {
		if name, is := strings.CutPrefix(key, clusterTagPrefix); is {
			return name
		}
	}
	return ""
}

func (g *group) Spec() managed.Spec { return g.spec }

func (g *group) overrides() []types.LaunchTemplateOverrides {
	return value(value(g.asg.MixedInstancesPolicy).LaunchTemplate).Overrides
}

// launchTemplate returns nil for a group with a launch configuration.
func (g *group) launchTemplate() *types.LaunchTemplateSpecification {
	return cmp.Or(g.asg.LaunchTemplate, value(value(g.asg.MixedInstancesPolicy).LaunchTemplate).LaunchTemplateSpecification)
}

func (g *group) suspended(process string) bool {
	return slices.ContainsFunc(g.asg.SuspendedProcesses, func(p types.SuspendedProcess) bool { return value(p.ProcessName) == process })
}

func (g *group) unsupported() string {
	weighted := func(o types.LaunchTemplateOverrides) bool { return cmp.Or(value(o.WeightedCapacity), "1") != "1" }
	switch ours := g.selection.cluster; {
	case ours != "" && g.spec.Cluster != "" && g.spec.Cluster != ours:
		return "it belongs to the cluster " + g.spec.Cluster
	case value(g.asg.Operator).Principal != nil:
		return *g.asg.Operator.Principal + " operates it"
	case slices.ContainsFunc(g.overrides(), weighted):
		return "its instance types have weights, so its capacity is no count of machines; remove the weights, and give each size a group"
	case cmp.Or(value(g.asg.DesiredCapacityType), "units") != "units":
		return fmt.Sprintf("its capacity counts %s, not machines; set its desired capacity type to units", *g.asg.DesiredCapacityType)
	}
	return ""
}

// Members implements managed.Group. It makes a request only if machines are missing.
func (g *group) Members(ctx context.Context) (managed.Members, error) {
	m := managed.Members{Size: int(value(g.asg.DesiredCapacity)), Machines: g.machines()}
	if m.Size <= m.Staying() {
		return m, nil
	}
	// Without them the machines are still known, and a failure shows only after the provision time.
	if recent, err := g.activities(ctx); err != nil {
		m.Fault = "cannot tell why machines are missing: " + err.Error()
	} else {
		m.Stall = recent.stall()
	}
	return m, nil
}

// machines leaves out the instances that the capacity does not count: those on standby, being detached, or in a warm pool.
func (g *group) machines() (all []managed.Machine) {
	for _, each := range g.asg.Instances {
		state, _, _ := strings.Cut(string(each.LifecycleState), ":")
		if slices.Contains([]string{"Standby", "EnteringStandby", "Detaching", "Detached", "Warmed"}, state) {
			continue
		}
		id := value(each.InstanceId)
		all = append(all, managed.Machine{
			Name: id, ProviderID: fmt.Sprintf("aws:///%s/%s", value(each.AvailabilityZone), id),
			Running: each.LifecycleState != types.LifecycleStatePending, Deleting: strings.HasPrefix(state, "Terminat"),
			Outdated: g.outdated(each), Fixed: g.suspended("Terminate"),
		})
	}
	slices.SortFunc(all, func(a, b managed.Machine) int { return strings.Compare(a.Name, b.Name) })
	return all
}

// outdated cannot tell for a group that follows $Latest or $Default, or has several templates.
func (g *group) outdated(instance types.Instance) bool {
	want, has := value(g.launchTemplate()), value(instance.LaunchTemplate)
	if _, err := strconv.Atoi(value(want.Version)); err != nil || has.Version == nil {
		return false
	}
	return value(has.LaunchTemplateId) == value(want.LaunchTemplateId) && *has.Version != *want.Version
}

// reread returns the group as AWS shows it now, for the last look before a write.
func (g *group) reread(ctx context.Context) (*group, error) {
	found, err := g.describeGroups(ctx, []string{g.name}, nil)
	switch {
	case err != nil:
		return nil, unsent(err)
	case len(found) != 1:
		return nil, fmt.Errorf("%w: the group is gone", managed.ErrBusy)
	}
	return newGroup(g.listing, found[0]), nil
}

// Delete implements managed.Group. To end an instance that is already going could lower
// the capacity a second time, and AWS would then end another of its own choosing.
func (g *group) Delete(ctx context.Context, machines []managed.Machine) error {
	for done, m := range machines {
		if err := g.terminate(ctx, m.Name); err != nil {
			return &managed.PartialError{Done: done, Err: err}
		}
	}
	return nil
}

func (g *group) terminate(ctx context.Context, instance string) error {
	now, err := g.reread(ctx)
	if err != nil {
		return err
	}
	if !slices.ContainsFunc(now.machines(), func(m managed.Machine) bool { return m.Name == instance && !m.Deleting }) {
		return fmt.Errorf("%w: %s is going already", managed.ErrBusy, instance)
	}
	_, err = g.autoscaling.TerminateInstanceInAutoScalingGroup(ctx, &autoscaling.TerminateInstanceInAutoScalingGroupInput{
		InstanceId: &instance, ShouldDecrementDesiredCapacity: new(true),
	})
	return err
}
