package plan_test

import (
	"fmt"
	"strings"
	"testing"

	"evenkeel.dev/evenkeel/services/internal/decide/groups"
	"evenkeel.dev/evenkeel/services/internal/decide/plan"
	"evenkeel.dev/evenkeel/services/internal/simulate/scenario"
)

// deviceCluster has 1,000 nodes of 8 devices in 10 groups, each of its own model. A device has 8 attributes, of which one is unique.
func deviceCluster(b *testing.B, heldOn func(node int) int) *scenario.Cluster {
	const others = "attribute=brand:x attribute=family:y attribute=firmware:1 attribute=bus:pcie attribute=cooling:air attribute=type:gpu"
	var script strings.Builder
	script.WriteString("claim one\n")
	for g := range 10 {
		fmt.Fprintf(&script, "group g%d nodes=100 max=1000 cpu=64 memory=512Gi price=%d\n", g, 10+g)
		for n := 1; n <= 100; n++ {
			fmt.Fprintf(&script, "devices g%d-%d count=8 attribute=model:m%[1]d %[3]s\n", g, n, others)
			fmt.Fprintf(&script, "pods run%d on=g%[1]d-%d count=%d cpu=2 device=one\n", g, n, heldOn(n))
		}
	}
	c := scenario.New(1)
	c.Do(b, script.String())
	c.Apply(groups.Compute(c.State, c.Now), c.Now)
	return c
}

// The 1,000 pending claims come from 1, 40 or 1,000 templates, for 1 to 4 devices of one model.
// Some fit the free devices, and the rest get new nodes.
func BenchmarkDeviceClaims(b *testing.B) {
	for _, templates := range []int{1, 40, 1000} {
		b.Run(fmt.Sprint("templates=", templates), func(b *testing.B) {
			c := deviceCluster(b, func(node int) int { return 8 - node%2 })
			for i := range templates {
				c.Do(b, fmt.Sprintf("claim c%d count=%d where=model:m%d", i, 1+i/10%4, i%10))
				c.Do(b, fmt.Sprintf("pods p%d count=%d cpu=2 device=c%[1]d", i, 1000/templates))
			}
			planUp(b, c, 0)
		})
	}
}

// Each of the 1,000 claims has a selector that no other has. Only the first plan compiles them, which -benchtime 1x shows.
func BenchmarkDistinctDeviceClaims(b *testing.B) {
	c := deviceCluster(b, func(node int) int { return 8 - node%2 })
	for i := range 1000 {
		c.Do(b, fmt.Sprintf("claim c%d count=%d where=model:m%d unless=firmware:old%[1]d", i, 1+i/10%4, i%10))
		c.Do(b, fmt.Sprintf("pods p%d cpu=2 device=c%[1]d", i))
	}
	planUp(b, c, 0)
}

func BenchmarkDeviceScaleDownSearch(b *testing.B) {
	c := deviceCluster(b, func(node int) int { return 1 + node%8 })
	c.Do(b, "flags --scale-down-unneeded-time=0s")
	scenario.Measure(b, func() {
		if made, _ := plan.Make(c.State, c.Now, plan.Options{}); len(made.ScaleDown) == 0 {
			b.Fatal("no node goes")
		}
	})
}
