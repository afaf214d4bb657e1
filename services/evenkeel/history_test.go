package main

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"
)

const demoRecording = "internal/replay/testdata/demo.evk"

func TestTimesAreReadAsPeopleTypeThem(t *testing.T) {
	start := time.Date(2026, 1, 31, 22, 0, 30, 0, time.Local)
	for text, want := range map[string]time.Time{
		"03:10":                         time.Date(2026, 2, 1, 3, 10, 0, 0, time.Local),
		"23:10:05":                      time.Date(2026, 1, 31, 23, 10, 5, 0, time.Local),
		"2026-01-02":                    time.Date(2026, 1, 2, 0, 0, 0, 0, time.Local),
		"2026-01-02 3:10":               time.Date(2026, 1, 2, 3, 10, 0, 0, time.Local),
		"2026-01-02T03:10Z":             time.Date(2026, 1, 2, 3, 10, 0, 0, time.UTC),
		"2026-01-02T03:10:00.500+02:00": time.Date(2026, 1, 2, 1, 10, 0, 5e8, time.UTC),
	} {
		var m moment
		if err := m.Set(text); err != nil || !m.after(start).Equal(want) {
			t.Errorf("%s: got %s, %v", text, m.after(start), err)
		}
	}
	for text, want := range map[string]time.Duration{"90m": 90 * time.Minute, "1d": 24 * time.Hour, "1w12h": 180 * time.Hour} {
		if age, ok := parseAge(text); !ok || age != want {
			t.Errorf("%s: got %s", text, age)
		}
	}
	for _, text := range []string{"", "-1h", "1d-1h", "25:00", "d", "2026-13-01"} {
		if err := new(moment).Set(text); err == nil {
			t.Errorf("%q is taken for a time", text)
		}
	}
}

func TestASpanOfTheDayIsTheLastThatHasBegun(t *testing.T) {
	var span spanFlags
	now := time.Now()
	err := errors.Join(span.since.Set(now.Add(-5*time.Minute).Format("15:04")), span.until.Set(now.Add(5*time.Minute).Format("15:04")))
	since, until, _ := span.resolve(time.Time{})
	if err != nil || now.Sub(since) > 2*time.Hour || until.Before(now) {
		t.Errorf("got %s to %s, %v", since, until, err)
	}
}

func TestTheCommandsOfHistoryReadARecording(t *testing.T) {
	for line, want := range map[string]string{
		"audit --summary ":                            "Stock-outs",
		"audit --summary -o json ":                    `"nodesStarted"`,
		"audit --summary --pod x ":                    "[pod summary] were all set",
		"explain pod nobody --recording ":             "as of ",
		"explain node x --at 1h -f ":                  "--at needs a log",
		"explain node x --at 2001-01-01 --recording ": "no state from as early as 2001-01-01",
	} {
		if out, err := execute(t.Context(), strings.Fields(line+demoRecording)...); !strings.Contains(fmt.Sprint(out, err), want) {
			t.Errorf("%s: got %s%v, want %q", line, out, err, want)
		}
	}
}
