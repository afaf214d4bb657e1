package plan

import (
	"math/rand/v2"
	"slices"
)

const (
	// otherScores is how far the scheduler's other wishes may move a node's score.
	otherScores    = 300
	softTaintScore = 3000
)

// scheduler plays kube-scheduler on some nodes. Its queues hold a demand once for each pod.
type scheduler struct {
	*planner
	hosts []*node
	// bias is added to a node's score for its resources.
	bias func(*node) int64
}

// drainScheduler avoids the nodes with a soft taint, and has wishes that no plan knows.
func (p *planner) drainScheduler(hosts []*node, random *rand.Rand) scheduler {
	return scheduler{p, hosts, func(n *node) int64 {
		bias := random.Int64N(otherScores)
		if _, unneeded := p.memory.Unneeded[n.Name]; unneeded && p.Settings.Drain.SoftTaintCount > 0 {
			bias -= softTaintScore
		}
		return bias
	}}
}

func queueOf(demands []*demand) (queue []*demand) {
	for _, d := range demands {
		queue = append(queue, slices.Repeat([]*demand{d}, d.waiting())...)
	}
	return queue
}

// bindAll returns the pods that stay pending.
func (s scheduler) bindAll(queue []*demand) []*demand {
	for waiting := -1; waiting != len(queue); {
		waiting, queue = len(queue), keep(queue, func(d *demand) bool { return !s.bind(d) })
	}
	return queue
}

// bind puts one pod on the node that scores best, if any takes it.
func (s scheduler) bind(d *demand) bool {
	var best *node
	var bestScore int64
	for _, n := range s.hosts {
		if !s.world.Fits(d.class, n.Node) {
			continue
		}
		if score := s.world.Score(d.class, n.Node) + s.bias(n); best == nil || score > bestScore {
			best, bestScore = n, score
		}
	}
	return best != nil && s.put(d, best, 1) == 1
}
