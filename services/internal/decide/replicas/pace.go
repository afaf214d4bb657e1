package replicas

import (
	"time"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/reason"
)

// Timing is what pacing needs to know of the clock. Its zero value counts every timer as passed.
type Timing struct {
	Now events.Time
	// Changed is when the workload was last scaled, or zero.
	Changed events.Time
	// Period is the poll period, to which the step limits apply.
	Period time.Duration
}

// Step is the next move towards a wanted count.
type Step struct {
	To int
	// Held says why To is not the wanted count, and until when. It is zero if it is.
	Held events.Reason
}

// Paced says whether a step depends on when the last one was taken.
func (r Rules) Paced() bool {
	c := r.shared()
	return c.DampeningPeriodSeconds > 0 || c.ScaleUpLimit != nil || c.ScaleDownLimit != nil
}

// Rest is the longest that one change can hold back the next.
func (r Rules) Rest(period time.Duration) time.Duration {
	return max(time.Duration(r.shared().DampeningPeriodSeconds)*time.Second, period)
}

// Step moves from one count towards another, as far as dampening and the limits allow.
func (r Rules) Step(from, want int, t Timing) Step {
	if from == want {
		return Step{To: want}
	}
	c := r.shared()
	dampening := time.Duration(c.DampeningPeriodSeconds) * time.Second
	if t.within(dampening) {
		why := reason.Because(reason.Dampened, "dampening allows no change for %s after the last one", dampening)
		return held(from, t.Changed.Add(dampening), why)
	}
	field, limit := "scaleUpLimit", c.ScaleUpLimit
	if want < from {
		field, limit = "scaleDownLimit", c.ScaleDownLimit
	}
	if limit == nil {
		return Step{To: want}
	}
	if t.within(t.Period) {
		return held(from, t.Changed.Add(t.Period), reason.Because(reason.StepLimit, "%s allows one step every %s", field, t.Period))
	}
	stride := max(1, int(float64(from)**limit+slack))
	to := min(max(want, from-stride), from+stride)
	if to == want {
		return Step{To: want}
	}
	why := reason.Because(reason.StepLimit, "%s of %v allows a step of %d from %d towards %d", field, *limit, stride, from, want)
	if t.Now == 0 {
		return held(to, 0, why)
	}
	return held(to, t.Now.Add(r.Rest(t.Period)), why)
}

func (t Timing) within(d time.Duration) bool {
	return d > 0 && t.Changed != 0 && t.Now < t.Changed.Add(d)
}

func held(at int, until events.Time, why events.Reason) Step {
	why.Until = until
	return Step{To: at, Held: why}
}
