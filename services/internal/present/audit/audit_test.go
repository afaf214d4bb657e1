package audit_test

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/cloudevents/sdk-go/v2/event"
	"github.com/google/go-cmp/cmp"

	"evenkeel.dev/evenkeel/pkg/bus"
	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/present/audit"
	"evenkeel.dev/evenkeel/services/internal/present/report"
)

var noon = time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC)

func init() { time.Local = time.UTC }

func list(t *testing.T, config audit.Config) (out, notes string) {
	t.Helper()
	stuck := []events.Unplaced{{Owner: "Job/ml/train", Count: 2, Reasons: []events.Reason{{NodeGroup: "MachineSet/x/a", Message: "no GPU"}}}}
	log := []struct {
		sequence, second int
		service          string
		body             events.Body
	}{
		{10, 0, "watcher", &events.Heartbeat{}},
		{11, 1, "planner", &events.Plan{ID: "p1", AddedPrice: 1.5, Unplaced: stuck, ScaleUp: []events.ScaleUp{{
			Order: "o1", NodeGroup: "MachineSet/x/a", To: 3, Price: 1.5,
			For: []events.Demand{{Owner: "ReplicaSet/shop/web-6d4b9"}}, Reasons: []events.Reason{{Message: "cheapest\x1b[2J"}},
		}}}},
		{12, 2, "actuator", &events.Outcome{Plan: "p1", Order: "o1", NodeGroup: "MachineSet/x/a", Result: events.Applied}},
		{13, 3, "planner", &events.Plan{ID: "p2", Unplaced: stuck}},
		{17, 300, "watcher", &events.Heartbeat{}},
		{18, 301, "planner", &events.Plan{ID: "p3", ScaleDown: []events.ScaleDown{
			{Order: "o2", Node: "n1", NodeGroup: "MachineSet/x/b", Evictions: []string{"shop/db-0"}},
		}}},
		{19, 302, "actuator", &events.Outcome{
			Plan: "p3", Order: "o2", Node: "n1", NodeGroup: "MachineSet/x/b", Result: events.Failed, Message: "budget",
		}},
		{20, 303, "proportional", &events.WorkloadChange{Workload: "Deployment/kube-system/dns", From: 2, To: 3}},
		{21, 600, "watcher", &events.Heartbeat{}},
		{22, 900, "store", &events.Repair{
			Message: "damaged files: msgs/1.blk", KeptIn: "/aside", Lost: []events.Loss{{Before: events.At(noon), Events: 3}},
		}},
		{23, 901, "watcher", &events.Heartbeat{}},
	}
	var stdout, stderr strings.Builder
	config.Out, config.Notes = &stdout, &stderr
	err := audit.List(func(yield func(bus.Message, error) bool) {
		for _, l := range log {
			at := noon.Add(time.Duration(l.second) * time.Second)
			e, err := events.Encode(l.body, "1", "/test", at)
			m := bus.Message{Sequence: uint64(l.sequence), Subject: bus.Subject("c", l.service, l.body.Kind()), Data: e.Data()}
			m.Attributes = map[string]string{
				"specversion": "1.0", "id": "1", "source": "/test", "type": e.Type(),
				"datacontenttype": e.DataContentType(), "time": at.Format(time.RFC3339),
			}
			if !yield(m, err) {
				return
			}
		}
	}, config)
	if err != nil {
		t.Fatal(err)
	}
	return stdout.String(), stderr.String()
}

func TestTheTableTellsWhatHappenedAndWhatIsMissing(t *testing.T) {
	const want = `2026-01-01T12:00:00.000Z  gap: the log holds nothing from 2026-01-01T11:00:00.000Z until here
2026-01-01T12:00:01.000Z  plan p1, adding 1.50 an hour
  grow         MachineSet/x/a  0 → 3
    cheapest\x1b[2J
  no node for  Job/ml/train    2 pods
    MachineSet/x/a: no GPU
2026-01-01T12:00:02.000Z  applied: grow MachineSet/x/a 0 → 3 (plan p1)
2026-01-01T12:05:00.000Z  gap: events 14 to 16 are missing
2026-01-01T12:05:01.000Z  plan p3
  remove  n1  of MachineSet/x/b
    evicts shop/db-0
2026-01-01T12:05:02.000Z  failed: remove n1 of MachineSet/x/b (plan p3): budget
2026-01-01T12:05:03.000Z  workload change
  scale  Deployment/kube-system/dns  2 → 3
2026-01-01T12:10:00.000Z  gap: the watcher said nothing for the 5m0s since 2026-01-01T12:05:00.000Z
2026-01-01T12:15:00.000Z  gap: the log was repaired: damaged files: msgs/1.blk; kept in /aside
2026-01-01T12:15:00.000Z  gap: the disk lost up to 3 events between the start of the log and 2026-01-01T12:00:00.000Z
`
	got, _ := list(t, audit.Config{Filter: audit.Filter{Since: noon.Add(-time.Hour)}})
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestWhatRetentionRemovedIsNoGap(t *testing.T) {
	if got, _ := list(t, audit.Config{Whole: 17}); strings.Contains(got, "12:05:00.000Z  gap") {
		t.Error(got)
	}
}

func TestFiltersChooseEventsWhichAreOneCloudEventALine(t *testing.T) {
	for _, c := range []struct {
		filter audit.Filter
		all    bool
		want   string
	}{
		{want: "11 12 18 19 20"},
		{all: true, want: "11 12 13 18 19 20"},
		{filter: audit.Filter{Group: "a"}, want: "11 12"},
		{filter: audit.Filter{Group: "MachineSet/x/b"}, want: "18 19"},
		{filter: audit.Filter{Node: "n1"}, want: "18 19"},
		{filter: audit.Filter{Node: "1"}, want: ""},
		{filter: audit.Filter{Workload: "Deployment/shop/web"}, want: "11 12"},
		{filter: audit.Filter{Workload: "shop/db"}, want: "18 19"},
		{filter: audit.Filter{Pod: "db-0"}, want: "18 19"},
		{filter: audit.Filter{Pod: "db"}, want: ""},
		{filter: audit.Filter{Namespace: "shop"}, want: "11 12 18 19"},
		{filter: audit.Filter{Namespace: "shop", Pod: "db-0"}, want: "18 19"},
		{filter: audit.Filter{Namespace: "shop", Workload: "dns"}, want: ""},
		{filter: audit.Filter{Namespace: "sho", Pod: "db-0"}, want: ""},
		{filter: audit.Filter{Workload: "train"}, want: "11"},
		{filter: audit.Filter{Workload: "dns"}, want: "20"},
		{filter: audit.Filter{Since: noon.Add(2 * time.Second), Until: noon.Add(301 * time.Second)}, want: "12 13 18"},
	} {
		out, notes := list(t, audit.Config{Filter: c.filter, Options: report.Options{Format: "json", All: c.all}})
		var sequences []string
		for line := range strings.Lines(out) {
			var e event.Event
			if err := json.Unmarshal([]byte(line), &e); err != nil {
				t.Fatal(err)
			}
			if _, err := events.Decode(e); err != nil || !strings.Contains(line, `"data":{`) {
				t.Errorf("%s: %v", line, err)
			}
			sequences = append(sequences, e.Extensions()["sequence"].(string))
		}
		if got := strings.Join(sequences, " "); got != c.want || !strings.Contains(notes, "14 to 16") {
			t.Errorf("%+v: got %q, with notes %q", c, got, notes)
		}
	}
}
