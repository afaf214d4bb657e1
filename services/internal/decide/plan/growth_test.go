package plan_test

import (
	"fmt"
	"strings"
	"testing"

	"evenkeel.dev/evenkeel/services/internal/decide/groups"
	"evenkeel.dev/evenkeel/services/internal/decide/plan"
	"evenkeel.dev/evenkeel/services/internal/simulate/scenario"
)

// Each axis repeats some commands, with # for the repeat's number, so many times and ten times as often.
var axes = []struct {
	name, once, repeated string
	times                int
}{
	{"budgets", "group g nodes=# max=#", "pods w# count=3 cpu=300m on=g-#\nbudget w# allows=1", 500},
	{"namespaces", "group g nodes=# max=#", "pods w# count=3 cpu=300m on=g-# namespace=n#", 500},
	{"tenants", "flags", "group g# label=tenant:t# taint=t#\npods w# select=tenant:t# tolerate=t#", 100},
	{"alike-groups", "pods w count=30 cpu=3", "group g#", 100},
	{"daemonsets", "group g nodes=10 max=99\npods w count=30 cpu=3", "daemon d# cpu=1m select=pool:p#", 100},
}

// BenchmarkGrowth shows what ten times the input costs a grouping and a preview.
func BenchmarkGrowth(b *testing.B) {
	for _, axis := range axes {
		for _, times := range []int{axis.times, 10 * axis.times} {
			b.Run(fmt.Sprint(axis.name, "/", times), func(b *testing.B) {
				c := scenario.New(1)
				c.Do(b, strings.ReplaceAll(axis.once, "#", fmt.Sprint(times)))
				for i := range times {
					c.Do(b, strings.ReplaceAll(axis.repeated, "#", fmt.Sprint(i+1)))
				}
				scenario.Measure(b, func() {
					c.Apply(groups.Compute(c.State, c.Now), c.Now)
					if made := plan.Preview(c.State, c.Now); len(made.Unplaced) > 0 || len(made.ScaleUp)+len(made.ScaleDown) == 0 {
						b.Fatalf("no order, or pods left over: %.600s", fmt.Sprint(made.Unplaced))
					}
				})
			})
		}
	}
}
