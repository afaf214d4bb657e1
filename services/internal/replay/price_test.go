package replay

import (
	"testing"

	"evenkeel.dev/evenkeel/pkg/events"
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
			got = b.add(plans[0], plans[1])
		}
		if got != test.want {
			t.Errorf("%s: got %v, want %v", name, got, test.want)
		}
	}
}
