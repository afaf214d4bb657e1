package status

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/census"
	"evenkeel.dev/evenkeel/services/internal/decide/groups"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
)

// The charts' coordinates, as in their viewBox.
const chartWidth, chartHeight = 120, 40

// chart is a value over time, as the points of a step line.
type chart struct {
	Line  string
	Peak  float64
	Since events.Time
	// Spent is the area under a price.
	Spent float64
}

// charts works back from the nodes that are there through the applied orders, which spares reading hours of changes to pods.
// A machine that never became a node is not counted.
func charts(s *state.State, p past, now events.Time) (nodes, price chart) {
	since := max(p.since, now.Add(-window))
	if len(p.orders) == mostOrders {
		since = max(since, p.orders[0].At)
	}
	step := max(now.Sub(since)/chartWidth, 250*time.Millisecond)
	sizes, priced := map[string]int{}, census.Priced(s)
	count, cost := float64(len(s.Nodes)), 0.0
	for _, host := range s.Hosts {
		if g := groups.Of(s.Cluster, host); g != nil && !host.Virtual {
			sizes[g.ID]++
			cost += census.NodePrice(priced[g.ID])
		}
	}
	resize := func(o order, size int) {
		change, each := float64(size-sizes[o.NodeGroup]), o.NodePrice
		if g := priced[o.NodeGroup]; g != nil {
			each = census.NodePrice(g)
		}
		sizes[o.NodeGroup], count, cost = size, count+change, cost+change*each
	}
	var counts, costs []float64
	spent := 0.0
	for at, next := now, len(p.orders)-1; len(counts) < chartWidth; at = at.Add(-step) {
		counts, costs = append(counts, count), append(costs, max(cost, 0))
		spent += max(cost, 0) * step.Hours()
		for ; next >= 0 && p.orders[next].At > at.Add(-step); next-- {
			switch o := p.orders[next]; {
			case o.Result != events.Applied:
			case o.Verb == grow:
				resize(o, min(o.From, sizes[o.NodeGroup]))
			case o.Verb == remove && s.Nodes[o.Node] == nil:
				resize(o, sizes[o.NodeGroup]+1)
			}
		}
	}
	// The price beside the chart includes the nodes that are coming.
	ordered, _ := census.Price(s)
	costs[0] = max(costs[0], ordered)
	// Rounding keeps a page that has no news from changing.
	since = events.At(now.Add(-step * chartWidth).Std().Truncate(max(step, 10*time.Second)))
	nodes, price = plot(counts, since), plot(costs, since)
	price.Spent = spent
	return nodes, price
}

// plot takes the newest value first.
func plot(values []float64, since events.Time) chart {
	c := chart{Peak: slices.Max(values), Since: since}
	var line strings.Builder
	for i := 0; i < len(values); {
		from, height := i, chartHeight-1-values[i]/max(c.Peak, 1e-9)*(chartHeight-3)
		for i < len(values) && values[i] == values[from] {
			i++
		}
		fmt.Fprintf(&line, "%d,%.1f %d,%.1f ", chartWidth-from, height, chartWidth-i, height)
	}
	c.Line = strings.TrimSpace(line.String())
	return c
}

// bucket is the nodes whose fullness is in one tenth.
type bucket struct {
	From, Nodes int
	// Height is in the chart's coordinates.
	Height float64
}

// fullness is how much of the nodes is requested.
type fullness struct {
	CPU, Memory int // percent
	Buckets     [10]bucket
}

// measure counts each node by the fullest of its CPU, its memory and its GPUs.
func measure(c *state.Cluster) (f fullness) {
	var requested, allocatable [2]int64 // CPU and memory
	percent := func(part, whole int64) int { return int(100*float64(part)/float64(max(whole, 1)) + 0.5) }
	most := 1
	for _, n := range c.Hosts {
		if n.Virtual {
			continue
		}
		share := 0
		for i, resource := range []string{"cpu", "memory"} {
			part, whole := n.Load.Requested.Of(resource), n.Allocatable[resource]
			requested[i], allocatable[i], share = requested[i]+part, allocatable[i]+whole, max(share, percent(part, whole))
		}
		if gpu, count := groups.GPUs(n.Allocatable); count > 0 {
			share = max(share, percent(n.Load.Requested.Of(gpu), count))
		}
		b := &f.Buckets[min(share/10, len(f.Buckets)-1)]
		b.Nodes++
		most = max(most, b.Nodes)
	}
	for i := range f.Buckets {
		f.Buckets[i].From, f.Buckets[i].Height = 10*i, 1+float64(f.Buckets[i].Nodes)/float64(most)*(chartHeight-3)
	}
	f.CPU, f.Memory = percent(requested[0], allocatable[0]), percent(requested[1], allocatable[1])
	return f
}
