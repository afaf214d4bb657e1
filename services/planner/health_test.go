package planner_test

import (
	"context"
	"crypto/rand"
	"fmt"
	"strings"
	"testing"
	"time"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/grouper"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
	"evenkeel.dev/evenkeel/services/internal/service"
	"evenkeel.dev/evenkeel/services/internal/service/servicetest"
	"evenkeel.dev/evenkeel/services/planner"
)

func TestAPlannerThatCanFinishNoPlanIsNotHealthyUntilItCan(t *testing.T) {
	link := servicetest.Link(t)
	link.Health = &service.Health{ProgressGrace: 500 * time.Millisecond}
	cluster := servicetest.NewCluster(t, link, 1)
	// Each of these fits in an event, and no plan that names them all does.
	var gone events.Changes
	for range 3 {
		var name strings.Builder
		for name.Len() < events.MaxBytes*3/4 {
			name.WriteString(rand.Text())
		}
		cluster.Publish(&events.Changes{Problems: []events.Problem{{Object: name.String()}}})
		gone.Removed = append(gone.Removed, events.Ref{Field: state.FieldProblems, Key: name.String()})
	}
	servicetest.Go(t, func(ctx context.Context) error { return grouper.Run(ctx, grouper.Config{Link: link}) })
	servicetest.Go(t, func(ctx context.Context) error { return planner.Run(ctx, planner.Config{Link: link}) })
	servicetest.Eventually(t, "the planner is not healthy", func() bool {
		return strings.Contains(fmt.Sprint(link.Health.Live()), "planner of test: no progress")
	})
	for _, ref := range gone.Removed {
		cluster.Publish(&events.Changes{Removed: []events.Ref{ref}})
	}
	servicetest.Eventually(t, "it is healthy again", func() bool { return link.Health.Live() == nil && link.Health.Ready() == nil })
}
