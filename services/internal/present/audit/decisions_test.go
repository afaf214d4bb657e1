package audit

import (
	"strings"
	"testing"

	"evenkeel.dev/evenkeel/pkg/bus"
	"evenkeel.dev/evenkeel/pkg/events"
)

func TestAFilteredPlanHasTheOrdersAndThePriceOfWhatMatches(t *testing.T) {
	grow := func(group, owner string, price float64) events.ScaleUp {
		return events.ScaleUp{NodeGroup: group, To: 1, Price: price, For: []events.Demand{{Owner: owner}}}
	}
	plan := &events.Plan{ID: "p", AddedPrice: 15, RemovedPrice: 48, ScaleUp: []events.ScaleUp{
		grow("a", "ReplicaSet/shop/web-on-demand-0a1b2-6d4b9c7f58", 1), grow("b", "StatefulSet/shop/web-spot-x2k4p", 2),
		grow("c", "ReplicaSet/shop/web-page-cache-6d4b9c7f58", 4), grow("d", "Job/shop/report-29384756", 8),
	}, ScaleDown: []events.ScaleDown{
		{Node: "one", NodeGroup: "a", Saving: 16, Evictions: []string{"shop/web-spot-x2k4p-0"}}, {Node: "two", NodeGroup: "b", Saving: 32},
	}}
	for filter, want := range map[Filter]string{
		{}:                                      "plan p, adding 15.00 an hour, saving 48.00 an hour\n",
		{Workload: "UnitedDeployment/shop/web"}: "plan p, adding 3.00 an hour, saving 16.00 an hour\n",
		{Workload: "web", Group: "b"}:           "plan p, adding 2.00 an hour\n",
		{Workload: "CronJob/shop/report"}:       "plan p, adding 8.00 an hour\n",
		{Node: "two"}:                           "plan p, saving 32.00 an hour\n",
	} {
		var out strings.Builder
		a := &auditor{Config: Config{Filter: filter, Out: &out}, orders: map[string]order{}}
		if err := a.plan(bus.Message{}, plan); err != nil || !strings.Contains(out.String(), want) {
			t.Errorf("%+v gave %v and\n%s", filter, err, &out)
		}
	}
}
