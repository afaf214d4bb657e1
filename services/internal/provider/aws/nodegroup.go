package aws

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/eks"
	ekstypes "github.com/aws/aws-sdk-go-v2/service/eks/types"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/provider/managed"
)

// nodegroupName is that of a managed node group. It is zero for a group that EKS does not manage.
type nodegroupName struct{ cluster, name string }

// effects has EKS's spelling of each effect of a taint.
var effects = map[string]ekstypes.TaintEffect{
	"NoSchedule": ekstypes.TaintEffectNoSchedule, "PreferNoSchedule": ekstypes.TaintEffectPreferNoSchedule,
	"NoExecute": ekstypes.TaintEffectNoExecute,
}

func taintsOf(n ekstypes.Nodegroup) (taints []events.Taint) {
	for _, taint := range n.Taints {
		for effect, spelling := range effects {
			if taint.Effect == spelling {
				taints = append(taints, events.Taint{Key: value(taint.Key), Value: value(taint.Value), Effect: effect})
			}
		}
	}
	return taints
}

// readNodegroup returns nil if there is no such group.
func (a *account) readNodegroup(ctx context.Context, of nodegroupName, maxAge time.Duration) (*ekstypes.Nodegroup, error) {
	return a.nodegroups.Get(of, maxAge, func() (*ekstypes.Nodegroup, error) {
		found, err := a.eks.DescribeNodegroup(ctx, &eks.DescribeNodegroupInput{ClusterName: &of.cluster, NodegroupName: &of.name})
		if answerIn(err).code == "ResourceNotFoundException" {
			return nil, nil
		}
		return value(found).Nodegroup, err
	})
}

// currentNodegroup follows a node group more closely unless it is active.
func (a *account) currentNodegroup(ctx context.Context, of nodegroupName) (*ekstypes.Nodegroup, error) {
	found, err := a.readNodegroup(ctx, of, a.timing.Rest)
	if err == nil && value(found).Status != ekstypes.NodegroupStatusActive {
		return a.readNodegroup(ctx, of, a.timing.Active)
	}
	return found, err
}

func groupsBehind(nodegroup *ekstypes.Nodegroup) (names []string) {
	for _, each := range value(nodegroup.Resources).AutoScalingGroups {
		names = append(names, value(each.Name))
	}
	return names
}

// noteRollout asks EKS only if some instance is outdated, which it can also be long after an update.
func (g *group) noteRollout(ctx context.Context) {
	if g.nodegroup.name != "" && slices.ContainsFunc(g.machines(), func(m managed.Machine) bool { return m.Outdated }) {
		found, _ := g.currentNodegroup(ctx, g.nodegroup) // Describe reports it
		g.spec.RollingOut = value(found).Status == ekstypes.NodegroupStatusUpdating
	}
}

// markCreated gives the group the tags of the node group that we made, and its name as ID.
func (g *group) markCreated(created *ekstypes.Nodegroup) {
	g.spec.ID, g.spec.Name = g.nodegroup.name, g.nodegroup.name
	maps.Copy(g.spec.Tags, created.Tags)
	switch created.Status {
	case ekstypes.NodegroupStatusCreateFailed:
		var issues []string
		for _, issue := range value(created.Health).Issues {
			issues = append(issues, string(issue.Code)+": "+value(issue.Message))
		}
		g.spec.Unfinished, g.spec.PoolFailure = true, cmp.Or(strings.Join(issues, "; "), "EKS gives no reason")
	case ekstypes.NodegroupStatusDeleting:
		g.spec.Deleting, g.spec.Paused = true, "its node group is being deleted"
	case ekstypes.NodegroupStatusCreating:
		g.spec.Unfinished = true
	}
	g.spec.Unfinished = g.spec.Unfinished || g.name == ""
}
