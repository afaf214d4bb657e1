package bus_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"go.opentelemetry.io/otel/trace"

	"evenkeel.dev/evenkeel/pkg/bus"
	"evenkeel.dev/evenkeel/pkg/events"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func newLog(t testing.TB) (*bus.Conn, *bus.Stream) {
	t.Helper()
	s := must(server.NewServer(&server.Options{DontListen: true, NoSigs: true, JetStream: true, StoreDir: t.TempDir()}))
	s.Start()
	t.Cleanup(s.Shutdown)
	if !s.ReadyForConnections(time.Minute) {
		t.Fatal("the server did not start")
	}
	conn := must(bus.Connect("", nats.InProcessServer(s)))
	t.Cleanup(conn.Close)
	return conn, must(conn.Create(t.Context(), "prod", 1))
}

func TestAPlainClientSeesACloudEventInBinaryMode(t *testing.T) {
	conn, log := newLog(t)
	subscription := must(conn.JetStream().Conn().SubscribeSync("evenkeel.prod.actuator.outcome"))
	span := trace.NewSpanContext(trace.SpanContextConfig{TraceID: trace.TraceID{1}, SpanID: trace.SpanID{2}})
	writer := must(log.Claim(t.Context(), "actuator", "a"))
	must(writer.Publish(trace.ContextWithSpanContext(t.Context(), span), &events.Outcome{Result: events.Applied}))
	got := must(subscription.NextMsg(time.Minute))
	for header, want := range map[string]string{
		"ce-specversion": "1.0", "ce-type": "dev.evenkeel.outcome.v1", "ce-source": "/evenkeel/prod/actuator",
		"ce-datacontenttype": "application/json", "ce-id": fmt.Sprint(writer.Sequence(), "-1"),
		"ce-traceparent": "00-01000000000000000000000000000000-0200000000000000-00",
	} {
		if value := got.Header.Get(header); value != want {
			t.Errorf("%s is %q, want %q", header, value, want)
		}
	}
	if !strings.Contains(string(got.Data), `"result":"applied"`) {
		t.Errorf("the body is %s", got.Data)
	}
}

func TestAClaimFencesOnlyItsOwnService(t *testing.T) {
	conn, log := newLog(t)
	first, other := must(log.Claim(t.Context(), "planner", "a")), must(log.Claim(t.Context(), "grouper", "a"))
	second := must(log.Claim(t.Context(), "planner", "b"))
	for _, body := range []events.Body{&events.Plan{}, &events.Checkpoint{}} {
		if _, err := first.Publish(t.Context(), body); !errors.Is(err, bus.ErrFenced) {
			t.Errorf("the old writer's %s gave %v", body.Kind(), err)
		}
	}
	must(second.Publish(t.Context(), &events.Plan{}))
	must(other.Publish(t.Context(), &events.Grouping{}))
	if err := conn.JetStream().DeleteStream(t.Context(), log.Name()); err != nil {
		t.Fatal(err)
	}
	if _, err := second.Publish(t.Context(), &events.Plan{}); !errors.Is(err, bus.ErrNoLog) {
		t.Errorf("a deleted log gave %v", err)
	}
}

func TestANameThatWouldChangeASubjectIsRefused(t *testing.T) {
	conn, _ := newLog(t)
	for _, name := range []string{"", "prod.eu", "*", ">", "Prod", "a b", "a\n", "-a", strings.Repeat("a", 64)} {
		if _, err := conn.Create(t.Context(), name, 1); err == nil || !strings.Contains(err.Error(), "DNS label") {
			t.Errorf("%q gave %v", name, err)
		}
	}
	if got := must(conn.Clusters(t.Context())); !slices.Equal(got, []string{"prod"}) {
		t.Errorf("the clusters are %v", got)
	}
}

func TestABodyCountsOnlyOnItsOwnSubject(t *testing.T) {
	_, log := newLog(t)
	grouper := must(log.Claim(t.Context(), "grouper", "a"))
	must(grouper.Publish(t.Context(), &events.Checkpoint{Service: "planner"}))
	if _, err := must(log.Last(t.Context(), "*", "*")).Body(); err == nil {
		t.Error("the grouper wrote the planner's checkpoint")
	}
	must(grouper.Publish(t.Context(), &events.Plan{}))
	plan := must(log.Last(t.Context(), "*", "*"))
	plan.Subject = bus.Subject("prod", "grouper", events.KindGrouping)
	if _, err := plan.Body(); err == nil {
		t.Error("a plan passed as a grouping")
	}
}

func TestBeforeAndReadAgreeWithAScan(t *testing.T) {
	_, log := newLog(t)
	writer := must(log.Claim(t.Context(), "planner", "a"))
	var plans []uint64
	for i := range 60 {
		if i%7 == 3 || i%11 == 4 {
			plans = append(plans, must(writer.Publish(t.Context(), &events.Plan{})))
		} else {
			must(writer.Publish(t.Context(), &events.Heartbeat{}))
		}
	}
	for at := writer.Sequence(); at < writer.Sequence()+63; at++ {
		n, _ := slices.BinarySearch(plans, at)
		if got, want := must(log.Before(t.Context(), "*", events.KindPlan, at)).Sequence, append([]uint64{0}, plans...)[n]; got != want {
			t.Errorf("before %d: got %d, want %d", at, got, want)
		}
		var later []uint64
		for m, err := range log.Read(t.Context(), bus.Query{From: at, Kinds: []events.Kind{events.KindPlan, events.KindOutcome}}) {
			later = append(later, must(m, err).Sequence)
		}
		if !slices.Equal(later, plans[n:]) {
			t.Errorf("from %d: got %v, want %v", at, later, plans[n:])
		}
	}
}
