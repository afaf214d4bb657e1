package order

import (
	"errors"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/provider"
)

func TestEachErrorHasItsOutcome(t *testing.T) {
	stuck := &PodError{Pod: "a/b", Err: errors.New("has not ended")}
	unanswered := provider.GrowthError("a", errors.New("timeout"), true)
	thenRefused := provider.GrowthError("a", provider.Refuse("it is paused"), true)
	for err, want := range map[error]events.Outcome{
		nil:                                   {Result: events.Applied, Message: "done"},
		errDryRun:                             {Result: events.NotApplied, Message: "dry run"},
		provider.Refuse("too late"):           {Result: events.Refused, Message: "too late"},
		fmt.Errorf("%w: needed", ErrReleased): {Result: events.Released, Message: "needed"},
		errors.New("pod a/b is in the words"): {Result: events.Failed, Message: "pod a/b is in the words"},
		stuck:                                 {Result: events.Failed, Message: "pod a/b has not ended", Pod: "a/b"},
		unanswered:                            {Result: events.Failed, Message: "resize a: timeout", Unanswered: true},
		thenRefused:                           {Result: events.Failed, Message: "refused: it is paused", Unanswered: true},
	} {
		if got := outcomeOf(err, "done"); got != want {
			t.Errorf("%v gives %+v", err, got)
		}
	}
}

func TestAnOrderIsLateByANewerPlanThoughOurClockIsBehind(t *testing.T) {
	planned := time.Now().Add(time.Hour)
	plan := &events.Plan{Time: events.At(planned)}
	for gap, late := range map[time.Duration]bool{0: false, time.Second: false, 30 * time.Second: true} {
		aged := Aged(plan, &events.Plan{Time: events.At(planned.Add(gap))})
		if err := Of(aged, "1", "", "", "").Late(); (err != nil) != late {
			t.Errorf("%s before the newest plan, Late gives %v", gap, err)
		}
	}
}

func TestALateScaleUpIsRefusedOnlyOnceNoRequestCanLand(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		planned := time.Now().Add(-21 * time.Second)
		o := Order{Planned: events.At(planned)}
		if err := o.refuseOnceSettled(t.Context(), o.Late()); !errors.Is(err, provider.ErrRefused) || time.Since(planned) != 30*time.Second {
			t.Errorf("got %v, %s after the plan", err, time.Since(planned))
		}
	})
}
