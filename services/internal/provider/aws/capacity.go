package aws

import (
	"context"
	"fmt"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/autoscaling"

	"evenkeel.dev/evenkeel/services/internal/provider/managed"
)

// freshRead is the most time that may pass between a read and a capacity that is set from it.
const freshRead = 5 * time.Second

// raiseCapacity sets an absolute number, which would end machines if it were lower than the true one.
// The activities are a second witness, in case the group's read lags behind someone else's resize.
func (g *group) raiseCapacity(ctx context.Context, growth managed.Growth) error {
	read := time.Now()
	now, unlisted, err := g.rereadWithLaunches(ctx)
	if err != nil {
		return err
	}
	if unlisted > 0 && now.staying()+unlisted > growth.To {
		return fmt.Errorf("%w: it does not list %d of its new machines yet", managed.ErrBusy, unlisted)
	}
	return now.setCapacity(ctx, growth, read)
}

// rereadWithLaunches also counts the machines that only the activities show.
func (g *group) rereadWithLaunches(ctx context.Context) (now *group, unlisted int, err error) {
	since := time.Now().Add(-g.timing.Lag)
	recent, err := g.activities(ctx)
	if err != nil {
		return nil, 0, unsent(err)
	}
	if now, err = g.reread(ctx); err != nil {
		return nil, 0, err
	}
	return now, recent.unlisted(now.asg.Instances, since), nil
}

// setCapacity goes by the group alone, as it was read at the given time, and not by what the ledger adds to that.
func (g *group) setCapacity(ctx context.Context, change managed.Growth, read time.Time) error {
	switch size := int(value(g.asg.DesiredCapacity)); {
	case size != change.From:
		return fmt.Errorf("%w: its desired capacity reads %d, not %d", managed.ErrBusy, size, change.From)
	case time.Since(read) > freshRead:
		return fmt.Errorf("%w: the last read of its desired capacity is too old", managed.ErrBusy)
	}
	ctx, cancel := context.WithDeadline(ctx, read.Add(2*freshRead)) // which also bounds the wait for our own rate limit
	defer cancel()
	_, err := g.autoscaling.SetDesiredCapacity(ctx, &autoscaling.SetDesiredCapacityInput{
		AutoScalingGroupName: &g.name, DesiredCapacity: new(int32(change.To)), HonorCooldown: new(false),
	})
	return err
}

// Retract implements managed.Retractable. Nothing can keep AWS from launching at the same moment, after which it would end
// a machine of its choosing. So it waits until no launch is under way, and puts the capacity back if one has come in between.
func (g *group) Retract(ctx context.Context, _ managed.Members, change managed.Growth) error {
	read := time.Now()
	now, unlisted, err := g.rereadWithLaunches(ctx)
	if err != nil {
		return err
	}
	if now.staying() > change.To || unlisted > 0 {
		return fmt.Errorf("%w: a machine is being launched", managed.ErrBusy)
	}
	if err := now.setCapacity(ctx, change, read); err != nil {
		return err
	}
	read = time.Now()
	after, err := g.reread(ctx)
	if err != nil || after.staying() <= change.To {
		return nil //nolint:nilerr // The capacity is lowered, whether or not it can be read.
	}
	restored := managed.Growth{From: int(value(after.asg.DesiredCapacity)), To: after.staying()}
	if restored.From < restored.To {
		err = after.setCapacity(ctx, restored, read)
	}
	if err != nil {
		return fmt.Errorf("%w: a machine was launched as the capacity was lowered, which cannot be undone: %s", managed.ErrFailed, err.Error())
	}
	return fmt.Errorf("%w: a machine was launched as the capacity was lowered, which is undone", managed.ErrFailed)
}

func (g *group) staying() int { return managed.Members{Machines: g.machines()}.Staying() }
