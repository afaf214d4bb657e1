package service_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"go.opentelemetry.io/otel/trace"

	"evenkeel.dev/evenkeel/pkg/bus"
	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/service"
	"evenkeel.dev/evenkeel/services/internal/service/servicetest"
)

func TestFreshAndLongRunningReadersAgree(t *testing.T) {
	t.Parallel()
	for seed := range uint64(4) {
		link := servicetest.Link(t)
		s, old, random := newScript(t, link), follow(t, link), rand.New(rand.NewPCG(seed, 0))
		s.snapshot("first")
		var open []string
		for step := range 60 {
			name := fmt.Sprint("x", step)
			switch random.IntN(8) {
			case 0:
				s.snapshot(name)
			case 1:
				s.say("watcher", &events.SnapshotChunk{Objects: *nodes(name)}) // never completed
			case 2:
				s.say("watcher", nodes(name))
			case 3:
				s.say("grouper", &events.Grouping{Templates: []events.Template{{NodeGroup: name}}})
			case 4, 5:
				open = append(open[random.IntN(len(open)/3+1):], name)
				s.await(open...)
				s.say("planner", &events.Plan{ID: name})
			default:
				if len(open) > 0 {
					s.say("actuator", &events.Outcome{Order: open[random.IntN(len(open))], Message: name})
				}
			}
			foldTo(t, old, s.last)
			logs, stop := start(t, following, link, "")
			if diff := difference(old, receive(t, logs)); diff != "" {
				t.Fatalf("seed %d, step %d: (-long-running +fresh)\n%s", seed, step, diff)
			}
			stop()
		}
	}
}

func TestPeekShowsEachEventOnceAndFoldsNone(t *testing.T) {
	t.Parallel()
	link := servicetest.Link(t)
	s, log := newScript(t, link), follow(t, link)
	s.snapshot("first")
	foldTo(t, log, s.last)
	s.say("watcher", nodes("second"))
	var seen []events.Body
	servicetest.Eventually(t, "the event arrives", func() bool {
		seen = append(seen, log.Peek()...)
		return len(seen) > 0
	})
	if changes, ok := seen[0].(*events.Changes); !ok || changes.Nodes[0].Name != "second" || len(log.Peek()) > 0 ||
		log.State().Nodes["second"] != nil {
		t.Fatalf("saw %+v, and the state has %v", seen, log.State().Nodes)
	}
	if entries := must(log.Next(t.Context(), time.Time{})); len(entries) != 1 || log.State().Nodes["second"] == nil {
		t.Fatalf("folded %+v", entries)
	}
}

func TestAnOutcomeOutlastsLaterCheckpointsAndSnapshots(t *testing.T) {
	t.Parallel()
	link := servicetest.Link(t)
	s := newScript(t, link)
	s.await("a")
	s.say("actuator", &events.Outcome{Order: "a", Result: events.Applied})
	s.await("a", "b")
	s.snapshot("n")
	if got := follow(t, link).State().Outcomes["a"].Result; got != events.Applied {
		t.Errorf("the outcome is %q", got)
	}
}

func TestAReaderThatStartsDuringTheFirstSnapshotGetsAllOfIt(t *testing.T) {
	t.Parallel()
	link := servicetest.Link(t)
	s := newScript(t, link)
	first := s.say("watcher", &events.SnapshotChunk{Objects: *nodes("a")})
	log := follow(t, link)
	s.say("watcher", &events.SnapshotChunk{Index: 1, Objects: *nodes("b")})
	foldTo(t, log, s.say("watcher", &events.SnapshotEnd{FirstSequence: first, Chunks: 2}))
	if got := log.State(); !got.Synced || len(got.Nodes) != 2 {
		t.Errorf("synced: %t, nodes: %v", got.Synced, got.Nodes)
	}
}

func TestSyncFoldsAPublishWithItsTrace(t *testing.T) {
	t.Parallel()
	logs, _ := start(t, service.Lead, servicetest.Link(t), "planner")
	log := receive(t, logs)
	span := trace.NewSpanContext(trace.SpanContextConfig{TraceID: trace.TraceID{1}, SpanID: trace.SpanID{2}, Remote: true})
	sequence := must(log.Publish(trace.ContextWithSpanContext(t.Context(), span), &events.Plan{ID: "p"}))
	entries := must(log.Sync(t.Context()))
	if len(entries) != 1 || entries[0].Sequence != sequence || !entries[0].Span.Equal(span) || log.State().Plan.ID != "p" {
		t.Errorf("got %+v", entries)
	}
	if entries := must(log.Next(t.Context(), time.Now().Add(time.Millisecond))); len(entries) > 0 {
		t.Errorf("a quiet log gave %+v", entries)
	}
}

func TestAnUndecodableEventStopsScaleDownUntilTheNextSnapshot(t *testing.T) {
	t.Parallel()
	link := servicetest.Link(t)
	s, log := newScript(t, link), follow(t, link)
	s.snapshot("a")
	raw := func(kind events.Kind) uint64 {
		header := nats.Header{"ce-specversion": {"1.0"}, "ce-id": {"1"}, "ce-source": {"/x"}, "ce-type": {kind.Type()}}
		return must(link.Bus.JetStream().PublishMsg(t.Context(),
			&nats.Msg{Subject: bus.Subject("test", "watcher", kind), Header: header, Data: []byte("?")})).Sequence
	}
	if foldTo(t, log, raw("of-a-later-release")); len(log.State().Problems) > 0 {
		t.Errorf("an unknown type gave %v", log.State().Problems)
	}
	foldTo(t, log, raw(events.KindChanges))
	if problem := log.State().Problems["Log"]; problem == nil || !problem.StopsScaleDown {
		t.Errorf("a damaged event gave %+v", problem)
	}
	s.snapshot("a")
	if foldTo(t, log, s.last); len(log.State().Problems) > 0 {
		t.Errorf("the snapshot left %v", log.State().Problems)
	}
}

func TestAMissingEventStopsScaleDown(t *testing.T) {
	t.Parallel()
	link := servicetest.Link(t)
	s := newScript(t, link)
	s.snapshot("a")
	lost := s.say("watcher", nodes("b"))
	s.say("watcher", nodes("c"))
	if err := must(link.Bus.JetStream().Stream(t.Context(), s.stream.Name())).DeleteMsg(t.Context(), lost); err != nil {
		t.Fatal(err)
	}
	if problem := follow(t, link).State().Problems["Log"]; problem == nil || !problem.StopsScaleDown ||
		!strings.Contains(problem.Message, fmt.Sprint(lost)) {
		t.Errorf("got %+v", problem)
	}
}

func TestServicesComeBackAfterTheLogIsDeletedOrPurged(t *testing.T) {
	t.Parallel()
	for name, damage := range map[string]func(context.Context, service.Link) error{
		"deleted": func(ctx context.Context, link service.Link) error {
			return link.Bus.JetStream().DeleteStream(ctx, "evenkeel-test")
		},
		"purged": func(ctx context.Context, link service.Link) error {
			return must(link.Bus.JetStream().Stream(ctx, "evenkeel-test")).Purge(ctx)
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			link := servicetest.Link(t)
			watchers, _ := start(t, service.Announce, link, "watcher")
			if err := snapshot(t.Context(), receive(t, watchers), nodes("old")); err != nil {
				t.Fatal(err)
			}
			planners, _ := start(t, service.Lead, link, "planner")
			deposed := receive(t, planners)
			if err := damage(t.Context(), link); err != nil {
				t.Fatal(err)
			}
			if err := snapshot(t.Context(), receive(t, watchers), nodes("new")); err != nil {
				t.Fatal(err)
			}
			if _, err := deposed.Publish(t.Context(), &events.Plan{}); !errors.Is(err, bus.ErrFenced) {
				t.Errorf("the old claim gave %v", err)
			}
			planner := receive(t, planners)
			foldUntil(t, planner, func() bool { return planner.State().Nodes["new"] != nil })
			must(planner.Publish(t.Context(), &events.Plan{}))
		})
	}
}

func TestAReaderNoticesThatTheServerForgotAndReusedSequences(t *testing.T) {
	t.Parallel()
	nats := servicetest.NewServer(t, &server.Options{})
	link := servicetest.Connect(t, nats.ClientURL(), "a")
	s := newScript(t, link)
	s.snapshot("a")
	backup := t.TempDir()
	nats.Stop()
	if err := os.CopyFS(backup, os.DirFS(nats.Options.StoreDir)); err != nil {
		t.Fatal(err)
	}
	nats.Start()
	forgotten := s.say("watcher", nodes("forgotten"))
	log := follow(t, link)
	nats.Stop()

	// The restored store is written to on another port, out of the reader's sight.
	port := nats.Options.Port
	nats.Options.StoreDir, nats.Options.Port = backup, server.RANDOM_PORT
	nats.Start()
	other := newScript(t, servicetest.Connect(t, nats.ClientURL(), "b"))
	if other.say("watcher", nodes("b")) != forgotten+1 {
		t.Fatal("the sequences do not look contiguous")
	}
	nats.Stop()
	nats.Options.Port = port
	nats.Start()
	foldUntil(t, log, func() bool { return log.State().Nodes["b"] != nil })
	if log.State().Nodes["forgotten"] != nil {
		t.Error("the reader kept what the log has lost")
	}
}

// BenchmarkReaction is the bus's part of one scale-up: changes, checkpoint and plan, each stored and folded.
func BenchmarkReaction(b *testing.B) {
	link, logs := servicetest.Link(b), make(chan *service.Log)
	join := func(name string) *service.Log {
		servicetest.Go(b, func(ctx context.Context) error { return service.Claim(ctx, link, name, idle(logs)) })
		return <-logs
	}
	watcher, planner, actuator := must(must(link.Create(b.Context())).Claim(b.Context(), "watcher", "w")), join("planner"), join("actuator")
	reach := func(log *service.Log, sequence uint64) {
		for log.Input().Sequence < sequence {
			must(log.Next(b.Context(), time.Time{}))
		}
	}
	for b.Loop() {
		reach(planner, must(watcher.Publish(b.Context(), nodes("n"))))
		must(planner.Publish(b.Context(), &events.Checkpoint{Service: "planner", Memory: []byte("{}")}))
		reach(actuator, must(planner.Publish(b.Context(), &events.Plan{})))
	}
}
