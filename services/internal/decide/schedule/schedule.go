// Package schedule works out when the periods of a cron schedule begin and end.
package schedule

import (
	"errors"
	"math"
	"strings"
	"time"

	"github.com/robfig/cron/v3"

	"evenkeel.dev/evenkeel/pkg/events"
)

// Check says what is wrong with a schedule, if anything is.
func Check(text string) error {
	_, err := parse(text)
	return err
}

func parse(text string) (*cron.SpecSchedule, error) {
	if strings.Contains(text, "TZ=") {
		return nil, errors.New("its time zone must be given separately")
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

// Period returns the one that holds now, or else the next. Both times are zero if the schedule cannot be read.
func Period(s events.Schedule, now events.Time) (from, until events.Time) {
	spec, err := parse(s.Cron)
	if err != nil {
		return 0, 0
	}
	from = nextStart(spec, s.Offsets, now.Add(-s.Duration))
	return from, from.Add(s.Duration)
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
