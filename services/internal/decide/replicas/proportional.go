package replicas

import (
	"cmp"
	"errors"
	"fmt"
	"iter"
	"math"
	"slices"

	"k8s.io/apimachinery/pkg/labels"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/reason"
)

// slack absorbs the error of multiplying by a decimal fraction: 30 × 0.1 is 3.
const slack = 1e-9

// Size is how much of a cluster some rules count.
type Size struct {
	Nodes      int
	Millicores int64
}

func (s Size) String() string {
	return reason.Count(s.Nodes, "node") + " with " + reason.Count(s.cores(), "core")
}

// cores rounds the total up, not each node.
func (s Size) cores() int { return int((s.Millicores + 999) / 1000) }

func (s Size) coresPerNode() int {
	if s.Nodes == 0 {
		return 0
	}
	return (s.cores() + s.Nodes - 1) / s.Nodes
}

// Measure counts the nodes that the rules select, and their allocatable CPU.
func (r Rules) Measure(nodes iter.Seq[*events.Node]) Size {
	var size Size
	c := r.shared()
	for n := range nodes {
		usable := n.Ready && !n.Cordoned
		if (usable || c.IncludeUnschedulableNodes) && c.selector.Matches(labels.Set(n.Labels)) {
			size.Nodes++
			size.Millicores += n.Allocatable["cpu"]
		}
	}
	return size
}

// Want returns the count that a size calls for, before limits and dampening.
func (r Rules) Want(size Size) (int, events.Reason, error) {
	count, why := r.replicas(size)
	if count > math.MaxInt32 {
		return 0, why, fmt.Errorf("%s, which is more than a workload can have", why.Message)
	}
	return int(count), why, nil
}

type linear struct {
	common
	CoresPerReplica           float64 `json:"coresPerReplica"`
	NodesPerReplica           float64 `json:"nodesPerReplica"`
	ReplicasPerCore           float64 `json:"replicasPerCore"`
	ReplicasPerNode           float64 `json:"replicasPerNode"`
	BaseReplicas              int     `json:"baseReplicas"`
	Min                       int     `json:"min"`
	Max                       int     `json:"max"`
	PreventSinglePointFailure bool    `json:"preventSinglePointFailure"`
}

func (l *linear) prepare() error {
	l.Min = cmp.Or(l.Min, 1)
	err := cmp.Or(
		notNegative("coresPerReplica", l.CoresPerReplica), notNegative("nodesPerReplica", l.NodesPerReplica),
		notNegative("replicasPerCore", l.ReplicasPerCore), notNegative("replicasPerNode", l.ReplicasPerNode),
		notNegative("baseReplicas", l.BaseReplicas), notNegative("min", l.Min),
	)
	switch {
	case err != nil:
		return err
	case l.Max != 0 && l.Max < l.Min:
		return fmt.Errorf("max (%d) is below min (%d)", l.Max, l.Min)
	case l.CoresPerReplica > 0 && l.ReplicasPerCore > 0:
		return errors.New("set coresPerReplica or replicasPerCore, not both")
	case l.NodesPerReplica > 0 && l.ReplicasPerNode > 0:
		return errors.New("set nodesPerReplica or replicasPerNode, not both")
	case cmp.Or(l.CoresPerReplica, l.NodesPerReplica, l.ReplicasPerCore, l.ReplicasPerNode) == 0:
		return errors.New("set one of coresPerReplica, nodesPerReplica, replicasPerCore and replicasPerNode")
	}
	return nil
}

func (l *linear) replicas(size Size) (float64, events.Reason) {
	count := float64(l.BaseReplicas) + max(
		term(size.cores(), l.CoresPerReplica, l.ReplicasPerCore),
		term(size.Nodes, l.NodesPerReplica, l.ReplicasPerNode),
	)
	why := reason.Because(reason.Linear, "for %s, the rule gives %.0f", size, count)
	if bound := float64(l.Max); l.Max != 0 && count > bound {
		count = bound
		why.Message += fmt.Sprintf(", cut to the max of %d", l.Max)
	}
	if bound := float64(l.Min); count < bound {
		count = bound
		why.Message += fmt.Sprintf(", raised to the min of %d", l.Min)
	}
	if l.PreventSinglePointFailure && size.Nodes > 1 && count < 2 {
		count = 2
		why.Message += ", raised to 2 to prevent a single point of failure"
	}
	return count, why
}

// term divides in floating point, artefacts included, so that a ConfigMap gives
// the count that it gave under cluster-proportional-autoscaler.
func term(amount int, perReplica, factor float64) float64 {
	if perReplica > 0 {
		return math.Ceil(float64(amount) / perReplica)
	}
	return max(0, math.Ceil(float64(amount)*factor-slack))
}

type ladder struct {
	common
	CoresToReplicas        rungs `json:"coresToReplicas"`
	NodesToReplicas        rungs `json:"nodesToReplicas"`
	CoresPerNodeToReplicas rungs `json:"coresPerNodeToReplicas"`
}

func (l *ladder) prepare() error {
	return cmp.Or(
		l.CoresToReplicas.sort("coresToReplicas"),
		l.NodesToReplicas.sort("nodesToReplicas"),
		l.CoresPerNodeToReplicas.sort("coresPerNodeToReplicas"),
	)
}

func (l *ladder) replicas(size Size) (float64, events.Reason) {
	count := max(
		l.CoresToReplicas.at(size.cores()),
		l.NodesToReplicas.at(size.Nodes),
		l.CoresPerNodeToReplicas.at(size.coresPerNode()),
	)
	return float64(count), reason.Because(reason.Ladder, "for %s, %d per node, the ladder gives %d", size, size.coresPerNode(), count)
}

// rungs are pairs of a threshold and a replica count.
type rungs [][2]int

func (r rungs) sort(field string) error {
	for i, rung := range r {
		if min(rung[0], rung[1]) < 0 {
			return fmt.Errorf("%s[%d] must not be negative, but is %v", field, i, rung)
		}
	}
	slices.SortStableFunc(r, func(a, b [2]int) int { return cmp.Compare(a[0], b[0]) })
	return nil
}

// at returns the count of the highest rung reached, or else of the lowest.
func (r rungs) at(amount int) (count int) {
	for i, rung := range r {
		if i == 0 || rung[0] <= amount {
			count = rung[1]
		}
	}
	return count
}
