package observe

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	otelprometheus "go.opentelemetry.io/otel/exporters/prometheus"
	"go.opentelemetry.io/otel/sdk/metric"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/reason"
	"evenkeel.dev/evenkeel/services/internal/service"
	"evenkeel.dev/evenkeel/services/internal/simulate/scenario"
)

// metered is a scenario whose metrics can be scraped.
type metered struct {
	*scenario.Cluster
	t        testing.TB
	observer *Observer
	handler  http.Handler
	sequence uint64
}

func newMetered(t testing.TB, script string) *metered {
	registry := prometheus.NewRegistry()
	reader, err := otelprometheus.New(otelprometheus.WithRegisterer(registry), otelprometheus.WithoutScopeInfo())
	if err != nil {
		t.Fatal(err)
	}
	m := &metered{Cluster: scenario.New(1), t: t, handler: promhttp.HandlerFor(registry, promhttp.HandlerOpts{})}
	m.Do(t, script)
	m.Apply(m.Plan(), m.Now)
	m.observer = NewObserver(metric.NewMeterProvider(metric.WithReader(reader)), "prod", m.State)
	return m
}

func (m *metered) enter(after time.Duration, body events.Body) {
	m.Now, m.sequence = m.Now.Add(after), m.sequence+1
	m.observer.Observe(m.t.Context(), m.State, []service.Entry{{Sequence: m.sequence, Time: m.Now, Body: body}}, m.Now.Std())
}

func (m *metered) scrape() string {
	response := httptest.NewRecorder()
	m.handler.ServeHTTP(response, httptest.NewRequest(http.MethodGet, "/metrics", nil))
	return response.Body.String()
}

func (m *metered) expect(lines ...string) {
	m.t.Helper()
	got := m.scrape()
	for _, line := range lines {
		if !strings.Contains(got, "\n"+line+"\n") {
			m.t.Errorf("no line %s", line)
		}
	}
	if m.t.Failed() {
		m.t.Log(got)
	}
}

func TestTheCostGrowsByGroup(t *testing.T) {
	m := newMetered(t, "group web nodes=3 price=0.25\ntype m.4 price=2\ngroup db nodes=1 type=m.4\ngroup odd nodes=1")
	m.enter(0, &events.Heartbeat{})
	m.Do(t, "group web nodes=0 price=0.5")
	m.enter(2*time.Hour, &events.Heartbeat{})
	m.enter(time.Hour, &events.Heartbeat{})
	m.expect(`evenkeel_cost_total{cluster="prod",node_group="web"} 3`, `evenkeel_cost_total{cluster="prod",node_group="db"} 6`)
}

func TestGaugesDescribeTheClusterUntilTheActuatorStops(t *testing.T) {
	m := newMetered(t, `
		flags --max-nodes-total=15
		group web-a zone=a nodes=3 price=0.25
		group web-b zone=b nodes=1 price=0.25 full
		group odd cpu=8 nodes=1 min=1
		node web-a-1 pinned=yes
		pods db on=web-a-2 safe=false
		pods huge count=2 cpu=64
		pods new cpu=65 unjudged
		pods later gated
		pause up`)
	m.enter(0, &events.Heartbeat{})
	m.expect(
		`cluster_autoscaler_cluster_safe_to_autoscale 1`,
		`cluster_autoscaler_nodes_count{state="ready"} 5`,
		`cluster_autoscaler_node_groups_count{node_group_type="autoscaled"} 3`,
		`cluster_autoscaler_unschedulable_pods_count{type="unschedulable"} 2`,
		`cluster_autoscaler_unschedulable_pods_count{type="scheduler_unprocessed"} 1`,
		`cluster_autoscaler_max_nodes_count 15`,
		`cluster_autoscaler_cluster_cpu_current_cores 24`,
		`cluster_autoscaler_unneeded_nodes_count 1`,
		`cluster_autoscaler_unremovable_nodes_count{reason="1"} 1`,
		`cluster_autoscaler_unremovable_nodes_count{reason="4"} 1`,
		`cluster_autoscaler_unremovable_nodes_count{reason="6"} 1`,
		`cluster_autoscaler_unremovable_nodes_count{reason="11"} 1`,
		`cluster_autoscaler_unremovable_nodes_count{reason="15"} 1`,
		`cluster_autoscaler_node_group_target_count{node_group="web-a"} 3`,
		`cluster_autoscaler_scaled_up_nodes_total 0`,
		`evenkeel_zone_nodes{cluster="prod",zone="a"} 4`,
		`evenkeel_zone_skew_nodes{cluster="prod",similar_set="web-a"} 2`,
		`evenkeel_hourly_price{cluster="prod"} 1`,
		`evenkeel_unpriced_nodes{cluster="prod"} 1`,
		`evenkeel_unplaced_pods{cluster="prod",reason="Paused"} 2`,
		`evenkeel_paused{cluster="prod",direction="up"} 1`,
	)
	for _, s := range *m.observer.metrics.reading.Load() {
		if got := s.at(m.Now.Std().Add(time.Hour)); s.gauge == oldestGauge && got != (25*time.Hour).Seconds() {
			t.Errorf("an hour later, the day-old pod is %g s old", got)
		}
	}
	if m.observer.Stop(); strings.Contains(m.scrape(), "nodes_count") {
		t.Error("an actuator that has stopped still serves gauges")
	}
}

func TestVirtualNodesDoNotDecideWhetherTheClusterIsSafe(t *testing.T) {
	for script, safe := range map[string]string{
		"group web nodes=2\nnode v1 virtual unready\nnode v2 virtual unready\nnode v3 virtual unready": "1",
		"group web nodes=2\nnode web-1 unready\nnode v1 virtual\nnode v2 virtual\nnode v3 virtual":     "0",
	} {
		m := newMetered(t, "flags --ok-total-unready-count=0\n"+script)
		m.enter(0, &events.Heartbeat{})
		m.expect("cluster_autoscaler_cluster_safe_to_autoscale " + safe)
		if stopped := strings.Contains(fmt.Sprint(m.State.Plan.Staying), reason.Unhealthy); stopped != (safe == "0") {
			t.Errorf("the planner disagrees: %v", m.State.Plan.Staying)
		}
	}
}

func TestEveryNodeThatStaysCountsUnderItsOwnReason(t *testing.T) {
	m := newMetered(t, `
		group fixed nodes=230 min=230 max=300
		group web nodes=20 max=30 full
		node web-20 pinned=yes
		node unmanaged`)
	m.enter(0, &events.Heartbeat{})
	m.expect(
		`cluster_autoscaler_unremovable_nodes_count{reason="0"} 1`,
		`cluster_autoscaler_unremovable_nodes_count{reason="1"} 1`,
		`cluster_autoscaler_unremovable_nodes_count{reason="6"} 230`,
		`cluster_autoscaler_unremovable_nodes_count{reason="11"} 19`,
	)
}

func TestEachBackoffCountsOnce(t *testing.T) {
	m := newMetered(t, "group web")
	m.enter(0, &events.Heartbeat{})
	m.expect(`evenkeel_backoffs_total{cluster="prod",node_group="web"} 0`)
	for _, after := range []time.Duration{0, time.Second, time.Hour} {
		now := m.Now.Add(after)
		m.enter(after, &events.Plan{Time: now, Backoffs: []events.Backoff{{NodeGroup: "web", Until: now.Add(5 * time.Minute)}}})
	}
	m.expect(`evenkeel_backoffs_total{cluster="prod",node_group="web"} 2`)
}

func TestOrdersCountOnceTheyEnd(t *testing.T) {
	m := newMetered(t, "group web")
	plan := func(p events.Plan) {
		p.Time, p.Input.Sequence = m.Now, m.sequence
		m.enter(250*time.Millisecond, &p)
	}
	growth := func(order string) []events.ScaleUp {
		return []events.ScaleUp{{Order: order, From: 1, To: 4, For: []events.Demand{{Owner: "Job/a/b"}}}}
	}
	refused := &events.Changes{Pods: []events.Pod{{Name: "a/b-1", Owner: "Job/a/b", Refused: true}}}
	m.enter(0, refused)
	plan(events.Plan{ScaleUp: growth("first")})
	m.enter(250*time.Millisecond, &events.Outcome{Order: "first", Result: events.Applied})
	// The same pod, an hour later, says nothing of how fast evenkeel reacts.
	m.enter(time.Hour, refused)
	plan(events.Plan{ScaleUp: growth("again")})
	plan(events.Plan{
		ScaleUp:   append(growth("dry"), growth("short")...),
		ScaleDown: []events.ScaleDown{{Order: "down", Evictions: []string{"a/x", "a/y"}, Reasons: []events.Reason{{Code: reason.Replacement}}}},
		Cancel:    []events.Cancel{{Order: "late", Reason: events.Reason{Code: reason.Unregistered}}},
	})
	m.enter(0, &events.Outcome{Order: "down", Result: events.Evicting})
	for order, result := range map[string]events.Result{"again": events.Applied, "dry": events.NotApplied, "short": events.OutOfStock,
		"down": events.Applied, "late": events.Applied} {
		m.enter(0, &events.Outcome{Order: order, Result: result})
		m.enter(0, &events.Outcome{Order: order, Result: result})
	}
	m.expect(
		`cluster_autoscaler_scaled_up_nodes_total 6`,
		`cluster_autoscaler_scaled_down_nodes_total{reason="underutilized"} 1`,
		`cluster_autoscaler_failed_scale_ups_total{reason="cloudProviderError"} 1`,
		`cluster_autoscaler_failed_scale_ups_total{reason="timeout"} 1`,
		`cluster_autoscaler_old_unregistered_nodes_removed_count 1`,
		`cluster_autoscaler_function_duration_seconds_sum{function="main"} 0.75`,
		`evenkeel_reaction_seconds_sum{cluster="prod"} 0.5`,
		`evenkeel_reaction_seconds_count{cluster="prod"} 1`,
		`evenkeel_evictions_total{cluster="prod",reason="Replacement"} 2`,
		`evenkeel_orders_total{action="scale-up",cluster="prod",result="not-applied"} 1`,
	)
}

func TestEveryGaugeIsDocumented(t *testing.T) {
	page, err := os.ReadFile("../../../../docs/telemetry.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, g := range gauges {
		if !strings.Contains(string(page), "`"+strings.TrimPrefix(g.name, theirs)) {
			t.Errorf("docs/telemetry.md lacks %s", g.name)
		}
	}
}

func BenchmarkReadingOf5000Nodes(b *testing.B) {
	var script strings.Builder
	for i := range 100 {
		fmt.Fprintf(&script, "group g%d zone=z%d nodes=50 max=60 full\n", i, i%3)
	}
	m := newMetered(b, script.String())
	for b.Loop() {
		read(m.State, m.State.Plan, 0, 0, m.Now.Std())
	}
}
