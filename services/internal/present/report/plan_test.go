package report_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/present/report"
)

func table(t *testing.T, all bool, plan *events.Plan) string {
	t.Helper()
	var out strings.Builder
	err := report.Write(&out, report.Options{All: all}, plan, func(page *report.Page, plan *events.Plan) {
		page.Plan(plan, map[string]report.Group{"a": {Zone: "zone-a", Size: 1}, "b": {Zone: "zone-b", Size: 3}})
	})
	if err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func TestAPlanAsATable(t *testing.T) {
	got := table(t, false, &events.Plan{
		ScaleUp: []events.ScaleUp{{NodeGroup: "a", Zone: "zone-a", From: 1, To: 3, Price: 1.5}}, AddedPrice: 1.5,
		ScaleDown: []events.ScaleDown{{Node: "node-1", NodeGroup: "b"}},
		Unplaced: []events.Unplaced{{Owner: "Job/x/\x1b[2Jy\n", Count: 2, Reasons: []events.Reason{
			{NodeGroup: "a", Message: "too big"}, {NodeGroup: "b", Message: "too big"},
		}}},
	})
	const want = `Add 2 nodes, for 1.50 an hour
  GROUP  ZONE    SIZE   PRICE
  a      zone-a  1 → 3  1.50

Remove 1 node
  NODE    GROUP  EVICTIONS
  node-1  b      0

Nodes by zone
  zone-a  1 → 3  █++
  zone-b  3 → 2  ██-

Pods that get no node
  OWNER             PODS
  Job/x/\x1b[2Jy\n  2
    a, b: too big
`
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestALargePlanIsShortUnlessAllIsAsked(t *testing.T) {
	var plan events.Plan
	for i := range 2500 {
		plan.ScaleDown = append(plan.ScaleDown, events.ScaleDown{Node: fmt.Sprint("gone-", i), NodeGroup: "a"})
		blockers := []events.Reason{{Code: "Busy"}, {Code: "Busy"}}
		plan.Staying = append(plan.Staying, events.Staying{Node: fmt.Sprint("kept-", i), Blockers: blockers})
	}
	short, long := table(t, false, &plan), table(t, true, &plan)
	if strings.Count(short, "\n") > 30 || !strings.Contains(short, "and 2485 more") || !strings.Contains(short, "Busy     2500") {
		t.Error(short)
	}
	if !strings.Contains(long, "gone-2499") || !strings.Contains(long, "kept-2499") {
		t.Error("--all left out a node")
	}
}
