package placement

import (
	"math/rand/v2"
	"slices"

	"evenkeel.dev/evenkeel/services/internal/decide/demand"
	"evenkeel.dev/evenkeel/services/internal/decide/fit"
	"evenkeel.dev/evenkeel/services/internal/decide/inventory"
)

const (
	// SimulationWork bounds the pairs of pod and node that the simulation of one drain looks at.
	SimulationWork = 300_000
	// otherScores is how far the scheduler's other wishes may move a node's score.
	otherScores    = 300
	softTaintScore = 3000
)

// Scheduler simulates kube-scheduler on some nodes. Its queues hold a demand once for each pod.
type Scheduler struct {
	cluster *Cluster
	hosts   []*inventory.Node
	// bias is added to a node's score for its resources.
	bias func(*inventory.Node) int64
}

// NewScheduler goes by resources alone.
func NewScheduler(c *Cluster, hosts []*inventory.Node) Scheduler {
	return Scheduler{c, hosts, func(*inventory.Node) int64 { return 0 }}
}

// NewDrainScheduler also avoids the nodes with a soft taint, and has wishes that no plan knows.
func NewDrainScheduler(c *Cluster, hosts []*inventory.Node, random *rand.Rand) Scheduler {
	return Scheduler{c, hosts, func(n *inventory.Node) int64 {
		bias := random.Int64N(otherScores)
		if _, unneeded := c.Unneeded[n.Name]; unneeded && c.State.Settings.Drain.SoftTaintCount > 0 {
			bias -= softTaintScore
		}
		return bias
	}}
}

// QueueOf lists the pods that have no place.
func QueueOf(demands []*demand.Demand) (queue []*demand.Demand) {
	for _, d := range demands {
		queue = append(queue, slices.Repeat([]*demand.Demand{d}, d.Waiting())...)
	}
	return queue
}

// BindAll returns the pods that stay pending.
func (s Scheduler) BindAll(queue []*demand.Demand) []*demand.Demand {
	for waiting := -1; waiting != len(queue); {
		waiting = len(queue)
		var pending []*demand.Demand
		for _, d := range queue {
			if bound := s.bind(d); !bound {
				pending = append(pending, d)
			}
		}
		queue = pending
	}
	return queue
}

// bind puts one pod on the node that scores best, if any takes it.
func (s Scheduler) bind(d *demand.Demand) (bound bool) {
	var best *inventory.Node
	var bestScore int64
	world := s.cluster.World
	for _, n := range s.hosts {
		if !world.Fits(d.Class, n.Node) {
			continue
		}
		if score := fit.Score(d.Class, n.Node) + s.bias(n); best == nil || score > bestScore {
			best, bestScore = n, score
		}
	}
	if best == nil {
		return false
	}
	return Put(s.cluster, d, best, 1) == 1
}
