package service_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go/jetstream"

	"evenkeel.dev/evenkeel/pkg/bus"
	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/service"
	"evenkeel.dev/evenkeel/services/internal/service/servicetest"
)

const plannerLease = "planner.clusters.test"

func leases(t *testing.T, link service.Link) jetstream.KeyValue {
	return must(link.Bus.JetStream().KeyValue(t.Context(), "evenkeel-leases"))
}

func TestACleanStopReleasesTheLeaseAndFencesTheWriter(t *testing.T) {
	t.Parallel()
	link := servicetest.Link(t)
	logs, stop := start(t, service.Lead, link, "planner")
	first := receive(t, logs)
	stop()
	if _, err := leases(t, link).Get(t.Context(), plannerLease); !errors.Is(err, jetstream.ErrKeyNotFound) {
		t.Errorf("the lease is still there: %v", err)
	}
	logs, _ = start(t, service.Lead, link, "planner")
	must(receive(t, logs).Publish(t.Context(), &events.Plan{}))
	if _, err := first.Publish(t.Context(), &events.Plan{}); !errors.Is(err, bus.ErrFenced) {
		t.Errorf("the first replica's publish gave %v", err)
	}
}

func TestAProcessDoesNotWaitForItsOwnLease(t *testing.T) {
	t.Parallel()
	link := servicetest.Link(t)
	// These leases never expire.
	bucket := must(link.Bus.JetStream().CreateKeyValue(t.Context(), jetstream.KeyValueConfig{Bucket: "evenkeel-leases"}))
	must(bucket.PutString(t.Context(), plannerLease, link.Replica))
	logs, _ := start(t, service.Lead, link, "planner")
	receive(t, logs)
}

func TestASoleProcessIgnoresLeases(t *testing.T) {
	t.Parallel()
	link := servicetest.Link(t)
	logs, _ := start(t, service.Lead, link, "planner")
	receive(t, logs)
	link.Sole = true
	logs, _ = start(t, service.Lead, link, "planner")
	receive(t, logs) // the first renews its lease for ever
}

func TestWorkStartsOverAfterAnErrorOrAPanic(t *testing.T) {
	t.Parallel()
	link := servicetest.Link(t)
	link.Health = new(service.Health)
	attempts := 0
	err := service.Claim(t.Context(), link, "actuator", func(context.Context, *service.Log) error {
		switch attempts++; attempts {
		case 1:
			return errors.New("failed")
		case 2:
			panic("bad data")
		}
		if err := link.Health.Ready(); err != nil {
			t.Errorf("at work, but not ready: %v", err)
		}
		return nil
	})
	if err != nil || attempts != 3 {
		t.Errorf("%d attempts, error %v", attempts, err)
	}
}

func TestAServiceWithoutALogIsNotReady(t *testing.T) {
	t.Parallel()
	link := servicetest.Link(t)
	link.Cluster, link.Health = "absent", new(service.Health)
	logs, _ := start(t, service.Lead, link, "planner")
	servicetest.Eventually(t, "readiness names the cause", func() bool { return errors.Is(link.Health.Ready(), bus.ErrNoLog) })
	must(link.Create(t.Context()))
	receive(t, logs)
	if err := errors.Join(link.Health.Ready(), link.Health.Live()); err != nil {
		t.Error(err)
	}
}

func TestOnThreeServersAStandbyTakesOverFromADeadReplica(t *testing.T) {
	t.Parallel()
	_, urls := servicetest.ThreeServers(t)
	a, b := servicetest.Connect(t, urls, "a"), servicetest.Connect(t, urls, "b")
	s := newScript(t, b)
	s.snapshot("n")
	logs, _ := start(t, service.Lead, a, "planner")
	must(receive(t, logs).Publish(t.Context(), &events.Plan{ID: "of a"}))
	standby, _ := start(t, service.Lead, b, "planner")
	if holder := must(leases(t, b).Get(t.Context(), plannerLease)).Value(); string(holder) != "a" || len(standby) > 0 {
		t.Fatalf("the lease is with %s", holder)
	}
	r := &roster{active: map[string]string{}}
	must(b.Bus.Create(t.Context(), "other", 3))
	for _, link := range []service.Link{a, b} {
		servicetest.Go(t, func(ctx context.Context) error { return service.Fleet(ctx, link, "grouper", r.serve) })
	}
	r.await(t, map[string]int{"a": 1, "b": 1})
	a.Bus.Close() // it can release nothing, as after a kill
	r.await(t, map[string]int{"b": 2})
	log := receive(t, standby)
	if got := log.State(); got.Plan.ID != "of a" || got.Nodes["n"] == nil {
		t.Errorf("the standby has plan %v and nodes %v", got.Plan, got.Nodes)
	}
}

func TestOnThreeServersNothingIsLostOrRepeatedWhenTheLeaderStops(t *testing.T) {
	t.Parallel()
	servers, urls := servicetest.ThreeServers(t)
	link := servicetest.Connect(t, urls, "a")
	s := newScript(t, link)
	s.snapshot()
	log := follow(t, link)
	info := must(s.stream.Info(t.Context()))
	if info.Config.Replicas != 3 {
		t.Fatalf("the stream has %d replicas", info.Config.Replicas)
	}
	stopped := make(chan struct{})
	var want, got []string
	for i := range 100 {
		if i == 50 {
			go func() {
				defer close(stopped)
				servers[info.Cluster.Leader[1]-'0'].Stop()
			}()
		}
		want = append(want, fmt.Sprint(i))
		s.say("watcher", nodes(want[i]))
	}
	<-stopped
	for _, entry := range foldTo(t, log, s.say("watcher", &events.Heartbeat{})) {
		if changes, ok := entry.Body.(*events.Changes); ok {
			got = append(got, changes.Nodes[0].Name)
		}
	}
	if len(log.State().Nodes) != 100 || len(log.State().Problems) > 0 || s.last != info.State.LastSeq+101 {
		t.Errorf("%d events were stored, and the reader got %s with problems %v", s.last-info.State.LastSeq, strings.Join(got, " "),
			log.State().Problems)
	}
}

func TestAFleetIsSharedFairlyAsReplicasAndClustersComeAndGo(t *testing.T) {
	t.Parallel()
	url := servicetest.NewServer(t, &server.Options{}).ClientURL()
	admin := servicetest.Connect(t, url, "admin")
	for i := range 6 {
		must(admin.Bus.Create(t.Context(), fmt.Sprint("c", i), 1))
	}
	r := &roster{active: map[string]string{}}
	join := func(replica string) (stop func()) {
		link := servicetest.Connect(t, url, replica)
		return servicetest.Go(t, func(ctx context.Context) error { return service.Fleet(ctx, link, "grouper", r.serve) })
	}
	stopA := join("a")
	r.await(t, map[string]int{"a": 6})
	stopB := join("b")
	join("c")
	r.await(t, map[string]int{"a": 2, "b": 2, "c": 2})
	stopA()
	r.await(t, map[string]int{"b": 3, "c": 3})
	stopB()
	must(admin.Bus.Create(t.Context(), "late", 1))
	r.await(t, map[string]int{"c": 7})
	if err := admin.Bus.JetStream().DeleteStream(t.Context(), "evenkeel-c0"); err != nil {
		t.Fatal(err)
	}
	r.await(t, map[string]int{"c": 6})
}

func TestNoLogIsMadeWhileTheNumberOfServersIsUnknown(t *testing.T) {
	t.Parallel()
	nats := servicetest.NewServer(t, &server.Options{})
	link := servicetest.Connect(t, nats.ClientURL(), "a")
	nats.Stop()
	servicetest.Eventually(t, "the connection is lost", link.Bus.JetStream().Conn().IsReconnecting)
	// A request would wait for the next server, which may be one of three, and ask it for a single copy.
	if _, err := link.Create(t.Context()); !strings.Contains(fmt.Sprint(err), "not connected") {
		t.Errorf("got %v", err)
	}
}
