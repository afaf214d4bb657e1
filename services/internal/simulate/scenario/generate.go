package scenario

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/groups"
)

// PodsPerNode is how many pods a generated node runs.
const PodsPerNode = 30

// Rules are the kinds of generated workload: a fifth of the pods have each.
var Rules = []string{"", "spread=zone", "spread=host skew=2", "near=zone", "apart=host"}

// Generate returns a settled cluster of 100 groups: pools of ten machine sizes,
// each over three zones. The nodes of the larger sizes are less than half full.
func Generate(t TB, nodes, shapes int) *Cluster { return generate(t, nodes, shapes, PodsPerNode) }

func generate(t TB, nodes, shapes, podsPerNode int) *Cluster {
	c := New(1)
	c.Do(t, "daemon agent cpu=100m")
	for i := range 100 {
		pool, cpu := i/3, 16+4*(i/3%10)
		c.Do(t, fmt.Sprintf("group p%02d-%c zone=%[2]c label=pool:p%[1]d cpu=%[3]d memory=%[4]dGi price=%[5]dm max=%[6]d nodes=%[7]d",
			pool, 'a'+i%3, cpu, cpu*(2+pool%3*3), cpu*(40+pool%3*12)+pool, nodes, nodes/100))
	}
	byZone := map[string][]*events.Node{}
	for _, name := range slices.Sorted(maps.Keys(c.Nodes)) {
		zone := groups.Zone(c.Nodes[name].Labels)
		byZone[zone] = append(byZone[zone], c.Nodes[name])
	}
	random, next := rand.New(rand.NewPCG(1, 1)), map[string]int{}
	each := nodes * (podsPerNode - 1) / shapes
	for i := range shapes {
		rule, on := Rules[i%len(Rules)], ""
		for replica := range each {
			// Going round the nodes of a zone keeps replicas apart, and the load even.
			zone := string(rune('a' + (i+replica)%3))
			if rule == "near=zone" {
				zone = string(rune('a' + i%3))
			}
			on += "," + byZone[zone][next[zone]%len(byZone[zone])].Name
			next[zone]++
		}
		cpu := 300 + random.IntN(400)
		c.Do(t, fmt.Sprintf("pods app%d cpu=%dm memory=%dMi %s on=%s", i, cpu, cpu*2, rule, on[1:]))
	}
	c.Apply(groups.Compute(c.State, c.Now), c.Now)
	return c
}
