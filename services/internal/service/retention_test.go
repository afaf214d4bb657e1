package service_test

import (
	"crypto/rand"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"evenkeel.dev/evenkeel/pkg/bus"
	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/service"
	"evenkeel.dev/evenkeel/services/internal/service/servicetest"
)

func (s *script) count(name string, kind events.Kind) uint64 {
	return must(s.stream.Info(s.t.Context())).State.Subjects[bus.Subject("test", name, kind)]
}

// noise is text that takes about n bytes once compressed.
func noise(n int) string {
	var text strings.Builder
	for text.Len() < n*8/5 {
		text.WriteString(rand.Text())
	}
	return text.String()
}

func TestExpiryKeepsWhatTheLastSnapshotNeeds(t *testing.T) {
	t.Parallel()
	for decisions, plans := range map[time.Duration]uint64{time.Hour: 4, time.Nanosecond: 2} {
		link := servicetest.Link(t)
		link.Retention = service.Retention{State: time.Nanosecond, Decisions: decisions, MaxBytes: 1 << 30}
		s, old := newScript(t, link), follow(t, link)
		for i := range 3 {
			s.say("grouper", &events.Grouping{Templates: []events.Template{{NodeGroup: fmt.Sprint(i)}}})
			s.await("open", fmt.Sprint(i))
			s.say("planner", &events.Plan{ID: fmt.Sprint(i)})
			if i == 0 {
				s.say("actuator", &events.Outcome{Order: "open", Result: events.Applied})
			}
			s.snapshot(fmt.Sprint("n", i))
		}
		s.await("open")
		s.say("planner", &events.Plan{ID: "last"})
		watchers, _ := start(t, service.Announce, link, "watcher")
		foldTo(t, old, must(receive(t, watchers).Publish(t.Context(), &events.Heartbeat{})))

		got := fmt.Sprint(s.count("watcher", events.KindSnapshotChunk), s.count("grouper", events.KindGrouping),
			s.count("planner", events.KindCheckpoint), s.count("planner", events.KindPlan))
		if want := fmt.Sprint(1, 1, 2, plans); got != want {
			t.Errorf("snapshots, groupings, checkpoints and plans: got %s, want %s", got, want)
		}
		if diff := difference(old, follow(t, link)); diff != "" {
			t.Errorf("(-before +after)\n%s", diff)
		}
		s.say("planner", &events.Plan{}) // its claim, the oldest message, still holds
	}
}

func TestNearTheCapStateGoesBeforePlans(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ planBytes, leastPlans, mostPlans, leastSnapshots, mostSnapshots int }{
		{planBytes: 10, leastPlans: 20, mostPlans: 20, leastSnapshots: 5, mostSnapshots: 8},
		{planBytes: 50_000, leastPlans: 4, mostPlans: 10, leastSnapshots: 1, mostSnapshots: 1},
	} {
		link := servicetest.Link(t)
		link.Retention = service.Retention{State: time.Hour, Decisions: time.Hour, MaxBytes: 1 << 20}
		s := newScript(t, link)
		for range 20 {
			s.snapshot(noise(100_000))
			s.say("planner", &events.Plan{ID: noise(c.planBytes)})
		}
		watchers, _ := start(t, service.Announce, link, "watcher")
		receive(t, watchers)
		plans, snapshots := int(s.count("planner", events.KindPlan)), int(s.count("watcher", events.KindSnapshotEnd))
		size := must(s.stream.Info(t.Context())).State.Bytes
		if plans < c.leastPlans || plans > c.mostPlans || snapshots < c.leastSnapshots || snapshots > c.mostSnapshots || size > 1<<20 {
			t.Errorf("%+v: %d plans and %d snapshots stay, in %d bytes", c, plans, snapshots, size)
		}
		if got := follow(t, link).State(); !got.Synced || len(got.Problems) > 0 {
			t.Errorf("%+v: synced: %t, problems: %v", c, got.Synced, got.Problems)
		}
	}
}

func TestAStreamWithItsOwnLimitNeverStopsAWriter(t *testing.T) {
	t.Parallel()
	link := servicetest.Link(t)
	config := must(must(link.Create(t.Context())).Info(t.Context())).Config
	config.MaxBytes = 1 << 20
	must(link.Bus.JetStream().UpdateStream(t.Context(), config))
	watchers, _ := start(t, service.Announce, link, "watcher")
	log := receive(t, watchers)
	for range 40 {
		if err := snapshot(t.Context(), log, nodes(noise(100_000))); err != nil {
			t.Fatal(err)
		}
	}
}

func TestTheWatcherStartsOverWhenReadersNeedASnapshot(t *testing.T) {
	t.Parallel()
	for name, cause := range map[string]func(*script, jetstream.Stream) error{
		"its chunks are purged": func(s *script, stream jetstream.Stream) error {
			return stream.Purge(s.t.Context(), jetstream.WithPurgeSubject(bus.Subject("test", "watcher", events.KindSnapshotChunk)))
		},
		"plans after it fill the log": func(s *script, _ jetstream.Stream) error {
			claims := s.count("watcher", events.KindClaim)
			for range 1000 {
				if s.say("planner", &events.Plan{ID: noise(10_000)}); s.count("watcher", events.KindClaim) > claims {
					return nil
				}
				time.Sleep(20 * time.Millisecond)
			}
			return nil
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			link := servicetest.Link(t)
			link.Retention = service.Retention{State: time.Hour, Decisions: time.Hour, MaxBytes: 1 << 20}
			s := newScript(t, link)
			watchers, _ := start(t, service.Announce, link, "watcher")
			if err := snapshot(t.Context(), receive(t, watchers), nodes("a")); err != nil {
				t.Fatal(err)
			}
			if err := cause(s, must(link.Bus.JetStream().Stream(t.Context(), s.stream.Name()))); err != nil {
				t.Fatal(err)
			}
			receive(t, watchers)
		})
	}
}
