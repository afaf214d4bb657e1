package aws

import (
	"cmp"
	"context"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"

	"evenkeel.dev/evenkeel/services/internal/provider/managed"
)

var instanceID = regexp.MustCompile(`\bi-[0-9a-f]+\b`)

// launches are a group's latest attempts to make a machine, the newest first.
type launches []types.Activity

func (g *group) activities(ctx context.Context) (launches, error) {
	found, err := g.autoscaling.DescribeScalingActivities(ctx, &autoscaling.DescribeScalingActivitiesInput{
		AutoScalingGroupName: &g.name, MaxRecords: new(int32(pageSize)),
	})
	// AWS lists those in progress first.
	all := slices.DeleteFunc(value(found).Activities, func(a types.Activity) bool {
		return !strings.HasPrefix(value(a.Description), "Launching") && !strings.HasPrefix(value(a.Description), "Placing Spot")
	})
	slices.SortStableFunc(all, func(a, b types.Activity) int { return value(b.StartTime).Compare(value(a.StartTime)) })
	return all, err
}

func failed(a types.Activity) bool {
	return a.StatusCode == types.ScalingActivityStatusCodeFailed || a.StatusCode == types.ScalingActivityStatusCodeCancelled
}

// stall is the failure of the newest attempt. Those that began within a few seconds are one, of which a part may have succeeded.
// A group over several zones tries another next, which the newer activity then shows.
func (all launches) stall() managed.Stall {
	const oneAttempt = 3 * time.Second
	at := slices.IndexFunc(all, failed)
	if at < 0 || value(all[0].StartTime).Sub(value(all[at].StartTime)) > oneAttempt {
		return managed.Stall{}
	}
	return managed.Stall{At: value(all[at].StartTime), Message: cmp.Or(value(all[at].StatusMessage), value(all[at].Description))}
}

// unlisted counts the attempts since the given time that have made a machine which is not among these, or still may.
func (all launches) unlisted(instances []types.Instance, since time.Time) (count int) {
	for _, a := range all {
		id := instanceID.FindString(value(a.Description))
		listed := slices.ContainsFunc(instances, func(i types.Instance) bool { return value(i.InstanceId) == id })
		over := a.StatusCode == types.ScalingActivityStatusCodeSuccessful && value(a.StartTime).Before(since)
		if !failed(a) && !listed && !over {
			count++
		}
	}
	return count
}
