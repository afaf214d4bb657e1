package replay

import (
	"slices"
	"testing"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/groups"
	"evenkeel.dev/evenkeel/services/internal/decide/plan"
	"evenkeel.dev/evenkeel/services/internal/service"
	"evenkeel.dev/evenkeel/services/internal/simulate/scenario"
)

func TestTheTotalCountsEachOrderOnce(t *testing.T) {
	grow := func(price float64) *events.Plan {
		return &events.Plan{ScaleUp: []events.ScaleUp{{NodeGroup: "a", Price: price}}}
	}
	remove := &events.Plan{ScaleDown: []events.ScaleDown{{Node: "n", Saving: 1}}}
	none, quick := &events.Plan{}, &events.Plan{ScaleUpOnly: true}
	for name, test := range map[string]struct {
		recordedAndReplayed [][2]*events.Plan
		want                float64
	}{
		"two purchases that are not made":  {[][2]*events.Plan{{grow(1), none}, {grow(1), none}}, -2},
		"a purchase that is repeated":      {[][2]*events.Plan{{grow(1), grow(3)}, {none, grow(2)}, {none, grow(2)}}, 2},
		"a purchase that is only earlier":  {[][2]*events.Plan{{none, grow(1)}, {grow(1), grow(1)}}, 0},
		"a purchase for each of two waves": {[][2]*events.Plan{{none, grow(1)}, {none, none}, {none, grow(1)}}, 2},
		"a removal that is repeated":       {[][2]*events.Plan{{none, remove}, {quick, quick}, {none, remove}}, -1},
	} {
		var b bill
		var got float64
		for _, plans := range test.recordedAndReplayed {
			got = b.add(decision{Body: plans[0]}, decision{Body: plans[1]})
		}
		if got != test.want {
			t.Errorf("%s: got %v, want %v", name, got, test.want)
		}
	}
}

func TestAReplacementIsPricedWithTheNodeThatItRemoves(t *testing.T) {
	const cluster = "\ngroup large cpu=16 memory=64Gi price=0.8 nodes=1\ngroup small price=0.2\npods api count=3 cpu=1 on=large-1"
	const thrifty, idle = "flags --autoscaling-profile=optimize-utilization", "flags --scale-down-enabled=false"
	for name, test := range map[string]struct {
		recorded, replayed string
		rounds             int
		want               float64
	}{
		"only the replay replaces, again and again": {idle, thrifty, 3, -0.6},
		"the replay is a dry run":                   {idle, thrifty + " --dry-run=true", 3, -0.6},
		"only the recording replaces":               {thrifty, idle, 1, 0.6},
	} {
		was, now := scenario.New(1), scenario.New(1)
		was.Do(t, test.recorded+cluster)
		now.Do(t, test.replayed+cluster)
		now.Grouping = groups.Compute(now.State, now.Now)
		r := &replayer{Result: Result{Flags: map[string][]string{"any": nil}}, fold: service.NewFold(), answers: map[uint64]decision{}}
		for round := range 2 * test.rounds {
			r.fold.State = now.State
			r.answers[0] = r.answer(question{kind: events.KindPlan, time: now.Now, options: plan.Options{ScaleUpOnly: round%2 == 1}})
			recorded := was.Plan()
			recorded.Staying, r.fold.State = nil, was.State // as if it had been cut
			if err := r.compare(service.Entry{Body: recorded}); err != nil {
				t.Fatal(err)
			}
		}
		first := r.Differences[0]
		named := slices.Contains(slices.Concat(first.Recorded, first.Replayed), "replace large-1")
		if first.PriceChange != test.want || r.PriceChange != test.want || !named {
			t.Errorf("%s: got %+v, want %v", name, r.Result, test.want)
		}
	}
}
