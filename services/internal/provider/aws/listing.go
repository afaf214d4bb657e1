package aws

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
	"github.com/aws/aws-sdk-go-v2/service/eks"
	ekstypes "github.com/aws/aws-sdk-go-v2/service/eks/types"

	"evenkeel.dev/evenkeel/services/internal/provider/managed"
)

const (
	// pageSize is the most that AWS allows, of records and of names.
	pageSize = 100
	// createdPrefix begins the name of each node group that evenkeel makes. Only their tags can tell for sure.
	createdPrefix = "ek"
)

// listing gathers the groups of one round, which come with their instances.
type listing struct {
	*account
	// groups are by the name of the Auto Scaling group, or of a node group that has none yet.
	groups map[string]*group
	// nodegroupCounts are by cluster. One whose node groups we may not list has none.
	nodegroupCounts map[string]int
}

// Groups implements managed.Cloud.
func (a *account) Groups(ctx context.Context) ([]managed.Group, error) {
	l := &listing{account: a, groups: map[string]*group{}, nodegroupCounts: map[string]int{}}
	if err := l.addSelected(ctx); err != nil {
		return nil, err
	}
	for _, cluster := range l.clusters(func(g *group) bool { return g.nodegroup.name != "" }) {
		if err := l.addCreatedNodegroups(ctx, cluster); err != nil {
			return nil, err
		}
	}
	var all []managed.Group
	for _, name := range slices.Sorted(maps.Keys(l.groups)) {
		l.groups[name].noteRollout(ctx)
		all = append(all, l.groups[name])
	}
	return all, nil
}

// clusters names those of the matching groups.
func (l *listing) clusters(matches func(*group) bool) (names []string) {
	for _, g := range l.groups {
		if g.spec.Cluster != "" && g.spec.Unsupported == "" && matches(g) {
			names = append(names, g.spec.Cluster)
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(names)))
}

func (l *listing) addSelected(ctx context.Context) error {
	if filters := l.selection.filters(); len(filters) > 0 {
		if err := l.add(ctx, nil, filters...); err != nil {
			return err
		}
	}
	if cluster := l.selection.cluster; cluster != "" {
		if err := l.add(ctx, nil, tagFilter(clusterTagPrefix+cluster, "")); err != nil {
			return err
		}
	}
	if err := l.addNamed(ctx, l.selection.names); err != nil {
		return err
	}
	// Copies have their model's tags, but a model that is only named has none to find them by.
	for _, cluster := range l.clusters(func(g *group) bool { return slices.Contains(l.selection.names, g.name) }) {
		if err := l.add(ctx, nil, tagFilter(clusterTagPrefix+cluster, ""), tagFilter(copiedTag, "")); err != nil {
			return err
		}
	}
	return nil
}

func (l *listing) addNamed(ctx context.Context, names []string) error {
	names = slices.DeleteFunc(slices.Clone(names), func(name string) bool { return l.groups[name] != nil })
	for chunk := range slices.Chunk(names, pageSize) {
		if err := l.add(ctx, chunk); err != nil {
			return err
		}
	}
	return nil
}

func (l *listing) add(ctx context.Context, names []string, filters ...types.Filter) error {
	found, err := l.describeGroups(ctx, names, filters)
	for _, each := range found {
		l.groups[value(each.AutoScalingGroupName)] = newGroup(l, each)
	}
	return err
}

func (a *account) describeGroups(ctx context.Context, names []string, filters []types.Filter) ([]types.AutoScalingGroup, error) {
	request := &autoscaling.DescribeAutoScalingGroupsInput{AutoScalingGroupNames: names, Filters: filters, MaxRecords: new(int32(pageSize))}
	return allPages(ctx, autoscaling.NewDescribeAutoScalingGroupsPaginator(a.autoscaling, request),
		func(page *autoscaling.DescribeAutoScalingGroupsOutput) []types.AutoScalingGroup {
			return page.AutoScalingGroups
		})
}

// addCreatedNodegroups finds them through EKS, which gives an Auto Scaling group none of its node group's tags.
func (l *listing) addCreatedNodegroups(ctx context.Context, cluster string) error {
	names, err := allPages(ctx, eks.NewListNodegroupsPaginator(l.eks, &eks.ListNodegroupsInput{ClusterName: &cluster}),
		func(page *eks.ListNodegroupsOutput) []string { return page.Nodegroups })
	if errors.Is(err, managed.ErrRejected) {
		return nil // as under Cluster Autoscaler's policy; then no node group is a model
	} else if err != nil {
		return err
	}
	l.nodegroupCounts[cluster] = len(names)
	var created []*ekstypes.Nodegroup
	var behind []string
	for _, name := range slices.DeleteFunc(names, func(name string) bool { return !strings.HasPrefix(name, createdPrefix) }) {
		found, err := l.currentNodegroup(ctx, nodegroupName{cluster, name})
		if err != nil {
			return fmt.Errorf("read the node group %s: %w", name, err)
		}
		if found != nil && managed.WasCreated(found.Tags) {
			created, behind = append(created, found), append(behind, groupsBehind(found)...)
		}
	}
	if err := l.addNamed(ctx, behind); err != nil {
		return err
	}
	for _, each := range created {
		l.markCreated(each)
	}
	return nil
}

func (l *listing) markCreated(created *ekstypes.Nodegroup) {
	name := nodegroupName{value(created.ClusterName), value(created.NodegroupName)}
	for _, g := range l.groups {
		if g.nodegroup == name {
			g.markCreated(created)
			return
		}
	}
	g := newGroup(l, types.AutoScalingGroup{MaxSize: value(created.ScalingConfig).MaxSize})
	g.nodegroup, g.spec.Cluster = name, name.cluster
	g.markCreated(created)
	l.groups[name.cluster+":"+name.name] = g
}
