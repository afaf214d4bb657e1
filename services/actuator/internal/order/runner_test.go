package order

import (
	"errors"
	"fmt"
	"testing"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/provider"
)

func TestEachErrorHasItsOutcome(t *testing.T) {
	stuck := &PodError{Pod: "a/b", Err: errors.New("has not ended")}
	for err, want := range map[error]events.Outcome{
		nil:                                   {Result: events.Applied, Message: "done"},
		errDryRun:                             {Result: events.NotApplied, Message: "dry run"},
		provider.Refuse("too late"):           {Result: events.Refused, Message: "too late"},
		fmt.Errorf("%w: needed", ErrReleased): {Result: events.Released, Message: "needed"},
		errors.New("pod a/b is in the words"): {Result: events.Failed, Message: "pod a/b is in the words"},
		stuck:                                 {Result: events.Failed, Message: "pod a/b has not ended", Pod: "a/b"},
	} {
		if got := outcomeOf(err, "done"); got != want {
			t.Errorf("%v gives %+v", err, got)
		}
	}
}
