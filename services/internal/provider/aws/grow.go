package aws

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"

	"evenkeel.dev/evenkeel/services/internal/provider"
	"evenkeel.dev/evenkeel/services/internal/provider/managed"
)

const (
	// largestLaunch is the most instances that one LaunchInstances makes.
	largestLaunch = 100
	// launchRetry is how long a group that could not use LaunchInstances does without.
	launchRetry = 10 * time.Minute
)

var overMaximum = regexp.MustCompile(`(?i)max(imum)? ?size`)

// Grow implements managed.Group. LaunchInstances adds to the capacity only what it has made, once for each token, so it
// can neither end a machine nor leave a gap to take back. Where the group or our rights rule it out, the capacity is set.
func (g *group) Grow(ctx context.Context, _ managed.Members, growth managed.Growth) error {
	if !g.launchesAtOnce() {
		return g.raiseCapacity(ctx, growth)
	}
	launched, err := g.launchAll(ctx, growth)
	switch {
	case err == nil:
		return nil
	case launched > 0:
		return &managed.PartialError{Done: launched, Err: err}
	case !launchUnavailable(err):
		return err
	}
	g.logger.Warn("setting the desired capacity, since LaunchInstances cannot be used", "group", g.spec.ID, "error", err)
	g.setsCapacity.Store(g.name, time.Now().Add(launchRetry))
	return g.raiseCapacity(ctx, growth)
}

// launchesAtOnce rules out the kinds of group that AWS documents LaunchInstances not to take, and those for which it has just failed.
func (g *group) launchesAtOnce() bool {
	if until, failed := g.setsCapacity.Load(g.name); failed && time.Now().Before(until.(time.Time)) {
		return false
	}
	return g.launchTemplate() != nil && g.asg.WarmPoolConfiguration == nil && !g.mixesMarkets()
}

// launchUnavailable says whether nothing was launched, for a reason that setting the capacity may not meet.
func launchUnavailable(err error) bool {
	a := answerIn(err)
	// AWS gives each of its errors a code. One without is an emulator's way to lack the action.
	if a.status == http.StatusNotImplemented || a.status == http.StatusInternalServerError && a.code == "" {
		return true
	}
	text := err.Error()
	return errors.Is(err, managed.ErrRejected) && !provider.IsShortage(text) && !provider.IsLimit(text)
}

// launchAll levels the group's zones, and asks the others for what one cannot give.
// A repeat sends the same requests under the same tokens, and so gets the same answers.
func (g *group) launchAll(ctx context.Context, growth managed.Growth) (launched int, err error) {
	sizes := map[string]int{}
	for _, m := range g.machines() {
		if !m.Deleting {
			sizes[strings.Split(m.ProviderID, "/")[3]]++
		}
	}
	open, wanted := slices.Sorted(slices.Values(g.asg.AvailabilityZones)), growth.To-growth.From
	err = fmt.Errorf("%w: the group has no zone", managed.ErrRejected)
	for request := 0; launched < wanted && len(open) > 0; request++ {
		zone, count := nextLaunch(open, sizes, wanted-launched)
		got, shortfall := g.launch(ctx, zone, count, fmt.Sprint(growth.Token, "-", request))
		launched, sizes[zone] = launched+got, sizes[zone]+got
		if shortfall == nil {
			continue
		}
		if err = shortfall; !errors.Is(err, errShortfall) {
			break
		}
		open = slices.DeleteFunc(open, func(other string) bool { return other == zone })
	}
	if launched >= wanted {
		return launched, nil
	}
	return launched, err
}

// nextLaunch returns the emptiest zone, and its share of the machines if they are to level all zones.
func nextLaunch(zones []string, sizes map[string]int, machines int) (zone string, count int) {
	shares := map[string]int{}
	emptiest := func() string {
		return slices.MinFunc(zones, func(a, b string) int { return sizes[a] + shares[a] - sizes[b] - shares[b] })
	}
	zone = emptiest()
	for range machines {
		shares[emptiest()]++
	}
	return zone, min(shares[zone], largestLaunch)
}

// errShortfall means that AWS has answered a launch with fewer instances than were asked for.
var errShortfall = fmt.Errorf("%w", managed.ErrRejected)

func (g *group) launch(ctx context.Context, zone string, count int, token string) (launched int, err error) {
	result, err := g.autoscaling.LaunchInstances(ctx, &autoscaling.LaunchInstancesInput{
		AutoScalingGroupName: &g.name, ClientToken: &token, RequestedCapacity: new(int32(count)),
		AvailabilityZones: []string{zone}, RetryStrategy: types.RetryStrategyNone,
	})
	switch a := answerIn(err); {
	case a.code == "IdempotentParameterMismatch":
		return 0, &a // an earlier attempt did arrive, so the growth stays in doubt
	case overMaximum.MatchString(a.message):
		return 0, fmt.Errorf("%w: %s", managed.ErrBusy, a.message) // someone has resized, and our read lags
	case err != nil:
		return 0, err
	}
	for _, each := range result.Instances {
		launched += len(each.InstanceIds)
	}
	if launched >= count {
		return launched, nil
	}
	var causes []string
	for _, cause := range result.Errors {
		causes = append(causes, value(cause.ErrorCode)+": "+value(cause.ErrorMessage))
	}
	why := strings.Join(slices.Compact(causes), "; ")
	return launched, fmt.Errorf("%w: %d of %d launched in %s: %.1000s", errShortfall, launched, count, zone, why)
}
