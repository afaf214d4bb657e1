package status

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/reason"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
	"evenkeel.dev/evenkeel/services/internal/simulate/scenario"
)

// stateOf plans for sets of three groups of full nodes. The last set is uneven.
func stateOf(t testing.TB, groups, nodes int) *state.State {
	var script strings.Builder
	for i := range groups {
		fmt.Fprintf(&script, "group set%02d-%d zone=%d cpu=%d nodes=%d max=99 price=0.5 full\n",
			i/3, i%3, i%3, 4+4*(i/3), nodes+2*(i/(groups-1)))
	}
	c := scenario.New(1)
	c.Do(t, script.String())
	c.Apply(c.Plan(), c.Now)
	return c.State
}

func TestALargeClusterPutsTroubleFirstAndCountsWhatThePlanCut(t *testing.T) {
	s := stateOf(t, 60, 5)
	o := describe(s, past{whole: s.Plan}, s.Heard)
	if first := o.Sets[0]; first.Name != "set19" || first.Skew != 2 || o.Unremarkable != 302 || o.Unlisted != 0 {
		t.Errorf("the first set is %+v; %d nodes are unremarkable and %d unlisted", first, o.Unremarkable, o.Unlisted)
	}
}

func TestChartsWorkBackThroughAppliedOrders(t *testing.T) {
	s := stateOf(t, 2, 4) // of 4 and 6 nodes
	ago := func(minutes int) events.Time { return s.Heard.Add(-time.Duration(minutes)*time.Minute + time.Second) }
	nodes, price := charts(s, past{since: s.Heard.Add(-2 * time.Hour), orders: []order{
		{Verb: grow, NodeGroup: "set00-0", From: 0, To: 5, At: ago(90), Result: events.Applied},
		{Verb: grow, NodeGroup: "deleted", From: 0, To: 5, At: ago(80), Result: events.Applied},
		{Verb: grow, NodeGroup: "set00-1", From: 1, To: 9, At: ago(60), Result: events.Refused},
		{Verb: grow, NodeGroup: "set00-1", From: 6, To: 20, At: ago(50), Result: events.Applied},
		{Verb: cancel, NodeGroup: "set00-1", Node: "never-ran", At: ago(40), Result: events.Applied},
		{Verb: remove, NodeGroup: "set00-0", Node: "gone", At: ago(30), Result: events.Applied},
	}}, s.Heard)
	// 10 nodes now, 11 from half an hour ago, and 6 from an hour and a half ago.
	if want := "120,5.4 90,5.4 90,2.0 30,2.0 30,18.8 0,18.8"; nodes.Line != want || nodes.Peak != 11 || price.Peak != 5.5 {
		t.Errorf("got %+v and %+v, want the line %s", nodes, price, want)
	}
}

func TestWhatWasSpentLeavesOutNodesThatAreComingAndCountsThoseOfADeletedGroup(t *testing.T) {
	s := stateOf(t, 2, 4) // 10 nodes, at 5.00 an hour
	for _, g := range s.NodeGroups {
		g.Target += 10
	}
	removal := order{Verb: remove, NodeGroup: "deleted", Node: "gone", NodePrice: 1, Result: events.Applied}
	removal.At = s.Heard.Add(-time.Hour + time.Second)
	_, price := charts(s, past{since: s.Heard.Add(-2 * time.Hour), orders: []order{removal}}, s.Heard)
	if got := fmt.Sprintf("%.2f spent, peak %.2f", price.Spent, price.Peak); got != "11.00 spent, peak 15.00" {
		t.Error(got)
	}
}

func TestSavingsAreOfTheNodesThatThePlannerFindsUnneededOrHeldBack(t *testing.T) {
	c := scenario.New(1)
	c.Do(t, "group a nodes=4 cpu=4 price=0.5\npods busy cpu=3 on=a-1\npods bare cpu=100m on=a-2 owner=none")
	whole := c.Plan()
	got := describe(c.State, past{whole: whole}, c.Now).Savings
	if want := "&{{[a-3 a-4] 1 0} {[a-2] 0.5 0}}"; fmt.Sprint(got) != want {
		t.Errorf("got %v, want %s", got, want)
	}
}

func TestAScaleUpIsNotReadyBeforeItsNodesAre(t *testing.T) {
	s := stateOf(t, 2, 4)
	g := s.NodeGroups["set00-0"]
	s.Memory.ScaleUps = []state.ScaleUp{{Order: "1", Open: true}}
	p := past{orders: []order{{ID: "1", Verb: grow, NodeGroup: g.ID, From: 4, To: 5, Result: events.Applied}}}
	for _, c := range []struct {
		target, ready int
		want          string
	}{{4, 4, "nodes coming"}, {5, 4, "nodes coming"}, {5, 5, "ready"}} {
		g.Target = c.target
		listed := listOrders(s, p, map[string]int{g.ID: c.ready}, decisions{})
		if got := listed.Orders[0].Ending().Word; got != c.want {
			t.Errorf("%+v: got %q", c, got)
		}
	}
}

func TestAHistoryThatIsHalfReadClaimsNothing(t *testing.T) {
	s := stateOf(t, 2, 1)
	var out strings.Builder
	if err := templates.ExecuteTemplate(&out, "page.html", &page{Overview: describe(s, past{}, s.Heard)}); err != nil {
		t.Fatal(err)
	}
	_, fromPlans, _ := strings.Cut(out.String(), `id="staying"`)
	if strings.Contains(fromPlans, "None") || strings.Count(out.String(), "Reading the log") != 3 {
		t.Error(out.String())
	}
}

func TestAFullGPUNodeIsFullAndAnUnreadyNodeIsNamed(t *testing.T) {
	c := scenario.New(1)
	c.Do(t, "group gpu nodes=2 cpu=32 has=nvidia.com/gpu:1\nnode gpu-2 unready")
	c.Do(t, "pods train cpu=100m memory=1Gi wants=nvidia.com/gpu:1 on=gpu-1")
	o := describe(c.State, past{}, c.Now)
	if full := o.Fullness.Buckets[9].Nodes; full != 1 || fmt.Sprint(o.Unready) != "[gpu-2]" {
		t.Errorf("%d nodes are full, and %v unready", full, o.Unready)
	}
}

func TestAServiceIsSilentOnceItOwesAnOrderOrAnOutcome(t *testing.T) {
	c := scenario.New(1)
	c.Do(t, "group a\npods huge cpu=64")
	silentAfter := func(seconds int) (silent bool) {
		var watch plannerWatch
		for second := range seconds {
			silent = watch.isSilent(c.State, c.Now.Add(time.Duration(second)*time.Second))
		}
		return silent
	}
	c.Apply(c.Plan(), c.Now)
	if silentAfter(25) {
		t.Error("the planner owes nothing to a pod that fits no group")
	}
	c.Do(t, "pods web")
	c.Scheduler.Schedule()
	if silentAfter(10) || !silentAfter(25) {
		t.Error("the planner is silent once a pod has waited for its order, and not before")
	}

	p := past{orders: []order{{Verb: grow, At: c.Now}}}
	if actuatorIsSilent(p, c.Now.Add(time.Second)) || !actuatorIsSilent(p, c.Now.Add(overdue)) {
		t.Error("the actuator is silent once an order has waited for its outcome, and not before")
	}
	if p.orders = append(p.orders, order{Verb: remove, Result: events.Applied}); actuatorIsSilent(p, c.Now.Add(time.Hour)) {
		t.Error("the actuator has answered a later order")
	}
}

func TestASlowCreationIsNoSilenceAndALaterBackOffIsNoFailureOfAnOldOrder(t *testing.T) {
	var p past
	start := events.At(time.Now())
	p.addPlan(&events.Plan{
		Time: start, CreateGroups: []events.CreateGroup{{Order: "1", NodeGroup: "a"}}, ScaleUp: []events.ScaleUp{{NodeGroup: "a", To: 1}},
	})
	if actuatorIsSilent(p, start.Add(2*time.Minute)) || !actuatorIsSilent(p, start.Add(time.Hour)) {
		t.Error("a creation may take minutes, but not an hour")
	}
	p.addPlan(&events.Plan{
		Time: start.Add(3 * time.Hour), Backoffs: []events.Backoff{{NodeGroup: "a"}}, Cancel: []events.Cancel{{NodeGroup: "a"}},
	})
	if len(p.orders) != 3 || p.orders[1].Failure != nil {
		t.Errorf("the orders are %+v", p.orders)
	}
}

func TestAFallbackEndsWithTheFirstGroupThatDelivers(t *testing.T) {
	var p past
	grow := func(at events.Time, group string, failed ...string) {
		why := events.Reason{Code: reason.PendingPods, Message: "another group has failed"}
		plan := &events.Plan{Time: at, ScaleUp: []events.ScaleUp{
			{NodeGroup: group, To: 1, For: []events.Demand{{Owner: "web"}}, Reasons: []events.Reason{why}},
		}}
		for _, group := range failed {
			plan.Backoffs = append(plan.Backoffs, events.Backoff{NodeGroup: group})
		}
		p.addPlan(plan)
		p.orders[len(p.orders)-1].Result = events.Applied
	}
	grow(1000, "spot-a")
	grow(2000, "spot-b", "spot-a")
	grow(3000, "on-demand", "spot-a", "spot-b")
	grow(4000, "later")
	if got := fmt.Sprint(p.orders[0].FellBackTo, p.orders[1].FellBackTo); got != "[spot-b on-demand] [on-demand]" {
		t.Errorf("the pods fell back to %s", got)
	}
	if failed := listOrders(state.New(), p, nil, decisions{Filter: "failed"}); failed.Total != 2 {
		t.Errorf("these have failed: %+v", failed.Orders)
	}
}
