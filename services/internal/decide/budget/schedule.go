package budget

import (
	"errors"
	"math"
	"strings"
	"time"

	"github.com/robfig/cron/v3"

	"evenkeel.dev/evenkeel/pkg/events"
)

// CheckSchedule says what is wrong with a schedule, if anything is.
func CheckSchedule(text string) error {
	_, err := parse(text)
	return err
}

func parse(text string) (*cron.SpecSchedule, error) {
	if strings.Contains(text, "TZ=") {
		return nil, errors.New("its time zone belongs in timeZone")
	}
	parsed, err := cron.ParseStandard(text)
	if err != nil {
		return nil, err
	}
	spec, fixed := parsed.(*cron.SpecSchedule)
	if !fixed {
		return nil, errors.New("it must name times of day")
	}
	if spec.Location = time.UTC; spec.Next(time.Unix(0, 0)).IsZero() {
		return nil, errors.New("it names a day that never comes")
	}
	return spec, nil
}

// period is when a budget holds, now or next. From is zero if it always does.
type period struct{ from, until events.Time }

// periodOf takes a schedule that cannot be read for one that always holds.
func periodOf(b *events.NodeBudget, now events.Time) period {
	spec, err := parse(b.Schedule)
	if err != nil {
		return period{}
	}
	from := nextStart(spec, b.Offsets, now.Add(-b.Duration))
	return period{from, from.Add(b.Duration)}
}

// nextStart returns the schedule's first time after a given one. As in cron, a time of day that the clocks skip does not come.
func nextStart(spec *cron.SpecSchedule, offsets []events.ZoneOffset, after events.Time) events.Time {
	const never = events.Time(math.MaxInt64 / 2)
	if len(offsets) == 0 {
		offsets = []events.ZoneOffset{{}}
	}
	for i, offset := range offsets {
		end := never
		if i+1 < len(offsets) {
			end = offsets[i+1].From
		}
		if end <= after {
			continue
		}
		spec.Location = time.FixedZone("", offset.Seconds)
		if start := events.At(spec.Next(after.Std())); start != 0 && start < end {
			return start
		}
		after = end - 1
	}
	return never
}
