package plan_test

import (
	"fmt"
	"strings"
	"testing"

	"evenkeel.dev/evenkeel/services/internal/decide/groups"
	"evenkeel.dev/evenkeel/services/internal/decide/plan"
	"evenkeel.dev/evenkeel/services/internal/simulate/scenario"
)

// axis is one way in which a cluster can grow. Once has # for the number of repeats, and repeated for the number of each.
type axis struct {
	name, once, repeated string
	times                int
}

// tenant is a group that only its own pods may use, and ownPods are the rules of those.
const (
	tenant  = "group g# label=tenant:t# taint=t#"
	ownPods = " select=tenant:t# tolerate=t#"
)

var axes = []axis{
	{"budgets", "group g nodes=# max=#", "pods w# count=3 cpu=300m on=g-#\nbudget w# allows=1", 500},
	{"namespaces", "group g nodes=# max=#", "pods w# count=3 cpu=300m on=g-# namespace=n#", 500},
	{"chart-copies", "group g nodes=# max=#", "pods w# count=3 cpu=300m on=g-# namespace=n# app=web spread=zone apart=host:db", 500},
	{"full-nodes", "group g nodes=# max=#", "pods w# cpu=1900m on=g-#", 500},
	{"tenants", "flags", tenant + "\npods w#" + ownPods, 100},
	{"tenants-random", "flags --expander=random", tenant + "\npods w#" + ownPods, 100},
	{"tenants-random-shared", "flags --expander=random\ngroup shared max=#", tenant + "\npods w# cpu=3 tolerate=t#", 100},
	{"tenants-least-nodes", "flags --expander=least-nodes,least-waste", tenant + "\npods w# cpu=#m" + ownPods, 100},
	{"tenants-requests", "flags", tenant + "\ntemplate w#" + ownPods + "\nrequest r# set=w#:2", 100},
	{"tenants-gangs", "flags", tenant + "\ngang w# min=2\npods w# count=2 gang=w#" + ownPods, 100},
	{"tenants-near", "flags", tenant + "\npods w# count=2 near=host" + ownPods, 100},
	{"tenants-spread", "flags", tenant + "\npods w# count=2 spread=host" + ownPods, 100},
	{"tenants-idle", "flags", tenant + " nodes=2\npods w# on=g#-1" + ownPods, 100},
	{"alike-groups", "pods w count=30 cpu=3", "group g#", 100},
	{"daemonsets", "group g nodes=10 max=99\npods w count=30 cpu=3", "daemon d# cpu=1m select=pool:p#", 100},
	{"volumes", "group g nodes=# max=# attach=25", "pods w# count=3 cpu=300m on=g-# disk=zone:a", 500},
	{"storage-classes", "group g max=#", "storage s# zone=a\npods w# cpu=1 claim=s#", 100},
	{"compute-classes", "flags", "rule c# pool=g#\ngroup g# label=class:c#\npods w# select=class:c#", 100},
	{
		"catalogue-types", "flags --node-autoprovisioning-enabled=true\ngroup g copiable\npods w count=30 cpu=6",
		"type f#.8 cpu=8 memory=32Gi price=1.#", 100,
	},
	{"buffers", "group g max=#", "template t# cpu=1#m\nbuffer b# template=t# replicas=1", 200},
	{
		"device-claims", "group g nodes=# max=#0\nclaim one",
		"devices g-# count=2\npods r# on=g-# device=one\npods w# count=2 device=one", 100,
	},
	{"disruptions", "group g nodes=# max=#0", "pods w# count=3 cpu=1 on=g-#\nnotice g-#", 100},
}

// cluster returns one that has been grouped. Its notices have been acted on, so that their disruptions are under way.
func (a axis) cluster(t scenario.TB, times int) *scenario.Cluster {
	c := scenario.New(1)
	c.Do(t, strings.ReplaceAll(a.once, "#", fmt.Sprint(times)))
	for i := range times {
		c.Do(t, strings.ReplaceAll(a.repeated, "#", fmt.Sprint(i+1)))
	}
	c.Apply(groups.Compute(c.State, c.Now), c.Now)
	if strings.Contains(a.repeated, "notice") {
		c.Heard = c.Now
		_, memory := plan.Make(c.State, c.Now, plan.Options{ID: "first"})
		c.Remember(memory)
	}
	return c
}

// BenchmarkGrowth shows what ten times the input costs a grouping and a preview.
func BenchmarkGrowth(b *testing.B) {
	for _, a := range axes {
		for _, times := range []int{a.times, 10 * a.times} {
			b.Run(fmt.Sprint(a.name, "/", times), func(b *testing.B) {
				c := a.cluster(b, times)
				scenario.Measure(b, func() {
					made := plan.Preview(c.State, c.Now)
					if len(made.Unplaced) > 0 || len(made.ScaleUp)+len(made.ScaleDown)+len(made.Disruptions) == 0 {
						b.Fatalf("no order, or pods left over: %.600s", fmt.Sprint(made.Unplaced))
					}
				})
			})
		}
	}
}
