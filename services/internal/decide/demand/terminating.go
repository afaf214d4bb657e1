package demand

import (
	"maps"
	"slices"
	"time"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/evict"
	"evenkeel.dev/evenkeel/services/internal/decide/fit"
	"evenkeel.dev/evenkeel/services/internal/decide/inventory"
	"evenkeel.dev/evenkeel/services/internal/decide/list"
	"evenkeel.dev/evenkeel/services/internal/decide/reason"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
)

const (
	// shortGrace is Kubernetes' default grace period. A node seldom boots faster.
	shortGrace = 30 * time.Second
	// graceSlack covers the kubelet's cleaning up, and the API server's clock.
	graceSlack = 5 * time.Second
	// longestWait ends the wait of a pod whose room keeps going to others.
	longestWait = time.Minute
)

// vacancy is a node from which terminating pods are about to go.
type vacancy struct {
	node   *inventory.Node
	goneBy events.Time
}

// awaitTerminations takes the pods out of their demands that will get the room of terminating ones.
// Without it, a rollout that stops a pod before it starts the next would buy nodes that are never used.
func (g *gathering) awaitTerminations() {
	if len(g.result.Demands) == 0 || len(g.Cluster.Terminating) == 0 {
		return
	}
	world := g.Inventory.World
	trial := world.Try()
	vacancies := g.endTerminatingPods()
	if len(vacancies) == 0 {
		return
	}
	var waiting []fit.ClassedPod
	awaits := map[*state.Pod]vacancy{}
	for _, d := range NotHeld(g.result.Demands) {
		pods := list.Keep(d.Pods, g.mayWait)
		// A spread can open a node that refused a pod before, so this goes round until no pod moves.
		for left := -1; left != len(pods); {
			left = len(pods)
			for _, v := range vacancies {
				for ; len(pods) > 0 && world.Fits(d.Class, v.node.Node); pods = pods[1:] {
					world.Place(pods[0], v.node.Node)
					waiting, awaits[pods[0].Pod] = append(waiting, pods[0]), v
				}
			}
		}
	}
	trial.Undo()

	for _, pod := range waiting {
		v := awaits[pod.Pod]
		world.Place(pod, v.node.Node)
		why := reason.Because(reason.Terminating, "node %s will have room for it once its terminating pods have gone", v.node.Name)
		why.Until = min(v.goneBy.Add(graceSlack), pod.Pod.Created.Add(longestWait))
		g.result.Skipped = append(g.result.Skipped, Skipped{pod.Pod, why})
		g.result.Timers.Add(why.Until)
	}
	for _, d := range g.result.Demands {
		d.Pods = list.Keep(d.Pods, func(pod fit.ClassedPod) bool { return awaits[pod.Pod].node == nil })
	}
	g.result.Demands = list.Keep(g.result.Demands, func(d *Demand) bool { return len(d.Pods) > 0 })
}

// mayWait leaves out a steered pod, whose node is starting already.
func (g *gathering) mayWait(p fit.ClassedPod) bool {
	return !p.Pod.Steered && g.Now < p.Pod.Created.Add(longestWait)
}

// endTerminatingPods takes the pods out of the world that will soon have gone for good, and returns their nodes.
func (g *gathering) endTerminatingPods() (vacancies []vacancy) {
	successors := evict.NewSuccessors(evict.NewJudge(g.Cluster, g.Now))
	goneBy := map[string]events.Time{}
	for _, pod := range g.Cluster.Terminating {
		soon := pod.GoneBy <= g.Now.Add(shortGrace+graceSlack) && g.Now < pod.GoneBy.Add(graceSlack)
		comesBack := pod.Daemon || pod.Mirror || successors.Of(pod) != nil
		n := g.Inventory.Node(pod.Node)
		if soon && !comesBack && n != nil && n.Ready() && n.Usable() && n.Removal == nil {
			g.Inventory.World.End(pod, n.Node)
			goneBy[n.Name] = max(goneBy[n.Name], pod.GoneBy)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(goneBy)) {
		vacancies = append(vacancies, vacancy{g.Inventory.Node(name), goneBy[name]})
	}
	return vacancies
}
