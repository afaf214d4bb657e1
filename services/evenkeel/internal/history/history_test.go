package history_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"evenkeel.dev/evenkeel/pkg/bus"
	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/evenkeel/internal/history"
	"evenkeel.dev/evenkeel/services/internal/present/audit"
	"evenkeel.dev/evenkeel/services/internal/present/explain"
	"evenkeel.dev/evenkeel/services/internal/service/servicetest"
	"evenkeel.dev/evenkeel/services/internal/simulate/scenario"
)

// night has one node for an hour. Then three pods wait ten minutes of a pause, meet a stock-out of spot, and get two nodes.
// An hour after that only one is left, and is evicted to the first node.
func night(t *testing.T) history.Log {
	c := scenario.New(1)
	c.Do(t, `group base nodes=1 min=1 max=1 price=1
		group cheap price=0.1 label=spot:true
		cloud cheap stock=0
		group dear price=2 boot=1m
		pods big on=base-1 cpu=3500m`)
	log := c.Record(t, 1)
	c.Do(t, "run 1h\npause up\npods web count=3 cpu=1500m\nrun 10m")
	log.Snapshot()
	c.Do(t, "pause\nrun 50m\ndelete big\ndelete web count=2\nrun 1h")
	log.Add(&events.Heartbeat{})
	return history.Log{Start: 1, Messages: log.All}
}

func after(d time.Duration) time.Time { return scenario.Start.Add(d).Std() }

func TestTheSummaryAddsUpANight(t *testing.T) {
	s, err := history.Summarise(night(t), time.Time{}, time.Time{})
	if err != nil {
		t.Fatal(err)
	}
	got := fmt.Sprintf("%.1f %.1f %d %d %v %v %v %d %.0f", s.Cost, s.NodeHours, s.NodesStarted, s.Evictions,
		s.Added, s.Removed, s.StockOuts, s.Waits.Pods, s.Waits.Longest/60)
	if want := "7.0 5.0 2 1 map[PendingPods:4] map[Empty:1 Underused:1] map[cheap:1] 4 11"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	if len(s.Pauses) != 1 || s.Pauses[0].Of != "scale-up" || s.Pauses[0].To.Sub(s.Pauses[0].From) != 10*time.Minute {
		t.Errorf("got the pauses %v", s.Pauses)
	}
}

func TestASummaryCountsOnlyItsStretch(t *testing.T) {
	s, err := history.Summarise(night(t), after(80*time.Minute), after(110*time.Minute))
	if err != nil || s.Cost != 2.5 || s.NodesStarted != 0 || len(s.Pauses) > 0 || s.Groups[0].NodeGroup != "dear" {
		t.Errorf("got %+v, %v", s, err)
	}
	if _, err := history.Summarise(night(t), after(48*time.Hour), time.Time{}); err == nil {
		t.Error("a stretch after the log has a summary")
	}
}

func TestThePastExplainsAPodThatIsLongGone(t *testing.T) {
	log := night(t)
	for at, want := range map[time.Duration]string{
		-time.Minute:                    "no state from as early as",
		65 * time.Minute:                "scale-up is paused",
		70*time.Minute + 30*time.Second: "waits for a node of dear, which was ordered 30s ago",
		90 * time.Minute:                "is on node dear-",
		5 * time.Hour:                   "the log ends at",
	} {
		var answer *explain.Answer
		s, then, err := log.StateAt(after(at))
		if err == nil {
			answer, err = explain.Ask(s, then, explain.Question{Kind: "pod", Name: "web-2"})
		}
		if got := fmt.Sprint(answer, err); !strings.Contains(got, want) {
			t.Errorf("after %s: got %s, want %q", at, got, want)
		}
	}
}

func TestAuditFollowsOnePod(t *testing.T) {
	var out strings.Builder
	if err := audit.List(night(t).Messages, audit.Config{Filter: audit.Filter{Pod: "web-2"}, Out: &out, Notes: &out}); err != nil {
		t.Fatal(err)
	}
	rest := out.String()
	for _, want := range []string{
		"scale-up is paused", "pod default/web-2 waits for a node", "no node for", "scale-up is resumed", "grow  cheap", "grow  dear",
		"pod default/web-2 is on node dear-", "pod default/web-2 is gone",
	} {
		var found bool
		if _, rest, found = strings.Cut(rest, want); !found {
			t.Fatalf("%q is missing or out of order in:\n%s", want, &out)
		}
	}
}

// BenchmarkExplainAt asks a NATS server that holds a week of 200 nodes and 4,000 pods, of which one changes every 5 s.
// It asks about the end of an hour, where the last snapshot is furthest back.
func BenchmarkExplainAt(b *testing.B) {
	c := scenario.New(1)
	c.Do(b, "group g cpu=32 memory=128Gi nodes=200 max=300\npods web count=4000 cpu=1")
	c.Run(time.Minute)
	nats := servicetest.NewServer(b, &server.Options{})
	stream, err := servicetest.Connect(b, nats.ClientURL(), "a").Create(b.Context())
	if err != nil {
		b.Fatal(err)
	}
	info, err := stream.Info(b.Context())
	if err != nil {
		b.Fatal(err)
	}
	log, snapshot := c.Record(b, info.State.LastSeq+1), c.Objects()
	for i := range 7 * 24 * 720 {
		c.Now = c.Now.Add(5 * time.Second)
		if log.Add(&events.Changes{Pods: snapshot.Pods[i%4000:][:1]}); i%720 == 719 {
			log.Snapshot()
		}
	}
	publish(b, nats.ClientURL(), log.Messages)

	at := after(100*time.Hour + 55*time.Second)
	for b.Loop() {
		past, err := history.OfStream(b.Context(), stream, at)
		if err != nil {
			b.Fatal(err)
		}
		s, then, err := past.StateAt(at)
		if err == nil {
			_, err = explain.Ask(s, then, explain.Question{Kind: "node", Name: "g-7"})
		}
		if err != nil {
			b.Fatal(err)
		}
	}
}

// publish stores messages with their own times, which a bus.Writer would replace.
func publish(b *testing.B, url string, messages []bus.Message) {
	conn, err := nats.Connect(url)
	if err != nil {
		b.Fatal(err)
	}
	defer conn.Close()
	for _, m := range messages {
		header := nats.Header{}
		for name, value := range m.Attributes {
			header.Set("ce-"+name, value)
		}
		if _, err := conn.RequestMsg(&nats.Msg{Subject: m.Subject, Header: header, Data: m.Data}, time.Minute); err != nil {
			b.Fatal(err)
		}
	}
}
