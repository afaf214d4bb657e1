package status

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
	"evenkeel.dev/evenkeel/services/internal/simulate/scenario"
)

// stateOf plans for sets of three groups of full nodes. The last set is uneven.
func stateOf(t testing.TB, groups, nodes int) *state.State {
	var script strings.Builder
	for i := range groups {
		fmt.Fprintf(&script, "group set%02d-%d zone=%d cpu=%d nodes=%d max=99 price=0.5 full\n", i/3, i%3, i%3, 4+4*(i/3), nodes+2*(i/(groups-1)))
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
		{NodeGroup: "set00-0", From: 0, To: 5, At: ago(90), Result: events.Applied},
		{NodeGroup: "deleted", From: 0, To: 5, At: ago(80), Result: events.Applied},
		{NodeGroup: "set00-1", From: 1, To: 9, At: ago(60), Result: events.Refused},
		{NodeGroup: "set00-0", Node: "gone", At: ago(30), Result: events.Applied},
	}}, s.Heard)
	// 10 nodes now, 11 from half an hour ago, and 6 from an hour and a half ago.
	if want := "120,5.4 90,5.4 90,2.0 30,2.0 30,18.8 0,18.8"; nodes.Line != want || nodes.Peak != 11 || price.Peak != 5.5 {
		t.Errorf("got %+v and %+v, want the line %s", nodes, price, want)
	}
}
