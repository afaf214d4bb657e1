package scenario

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/fit"
	"evenkeel.dev/evenkeel/services/internal/decide/groups"
	"evenkeel.dev/evenkeel/services/internal/decide/plan"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
)

const (
	tick = 5 * time.Second
	// plansPerTick lets time pass even if the planner never settles.
	plansPerTick = 10
)

// Step is a plan that was made, or the eviction of a pod.
type Step struct {
	At   events.Time
	Plan *events.Plan
	// Memory is the checkpoint that came with the plan.
	Memory  []byte
	Evicted *state.Pod
}

// drain is a removal that the actuator has begun.
type drain struct {
	events.ScaleDown
	plan string
	at   events.Time // of the taint, then of the latest evictions
	// rounds counts those that have been evicted.
	rounds int
}

// Run plays the scheduler, the cloud and the actuator around the real planner.
func (c *Cluster) Run(length time.Duration) {
	for end := c.Now.Add(length); ; c.Now = c.Now.Add(tick) {
		c.boot()
		c.drain()
		for plans := 0; plans < plansPerTick && (c.changed || c.due != 0 && c.Now >= c.due); plans++ {
			c.Schedule()
			c.Act(c.Plan())
		}
		if c.Now >= end {
			return
		}
	}
}

// Plan groups and plans as the services would, and remembers through a checkpoint.
func (c *Cluster) Plan() *events.Plan {
	c.Apply(&events.Heartbeat{}, c.Now)
	c.Apply(groups.Compute(c.State, c.Now), c.Now)
	made, memory := plan.Make(c.State, c.Now, plan.Options{ID: fmt.Sprint(len(c.History))})
	checkpoint, _ := memory.Checkpoint() // plain data always encodes
	c.Apply(checkpoint, c.Now)
	c.changed, c.due, c.History = false, made.NextAt, append(c.History, Step{At: c.Now, Plan: made, Memory: checkpoint.Memory})
	return made
}

func (c *Cluster) report(order string, result events.Result) {
	c.Apply(&events.Outcome{Order: order, Result: result, Message: string(result)}, c.Now)
	c.changed = true
}

// Act carries out a plan, as the actuator and the cloud would.
func (c *Cluster) Act(p *events.Plan) {
	if c.Settings.DryRun {
		return
	}
	for _, order := range p.ScaleUp {
		c.report(order.Order, c.grow(order))
	}
	for _, order := range p.Cancel {
		c.report(order.Order, c.cancel(order))
	}
	for _, order := range p.Release {
		if at := slices.IndexFunc(c.drains, func(d *drain) bool { return d.Order == order.Order }); at >= 0 {
			c.taint(order.Node, false)
			c.drains = slices.Delete(c.drains, at, at+1)
			c.report(order.Order, events.Released)
		}
	}
	for _, placement := range p.Placements {
		c.place(placement)
	}
	for _, order := range p.ScaleDown {
		c.taint(order.Node, true)
		c.drains = append(c.drains, &drain{ScaleDown: order, plan: p.ID, at: c.Now})
	}
}

func (c *Cluster) taint(name string, on bool) {
	n := *c.Nodes[name]
	n.Taints = slices.DeleteFunc(slices.Clone(n.Taints), func(t events.Taint) bool { return t.Key == fit.DrainTaint })
	if on {
		n.Taints = append(n.Taints, events.Taint{Key: fit.DrainTaint, Effect: "NoSchedule"})
	}
	c.apply(events.Changes{Nodes: []events.Node{n}})
}

// drain trusts the plan, unlike the real actuator, so that a test sees whatever the planner lets through.
func (c *Cluster) drain() {
	c.drains = slices.DeleteFunc(c.drains, func(d *drain) bool {
		empty := d.rounds > len(d.Ahead) && c.Now > d.at
		if empty {
			c.deleteMachine(d.Machine)
			c.report(d.Order, events.Applied)
		}
		return empty
	})
	behind := map[string]int{}
	for _, d := range c.drains {
		if least, ok := behind[d.plan]; !ok || d.rounds < least {
			behind[d.plan] = d.rounds
		}
	}
	evicting := 0
	for _, d := range c.drains {
		pods := c.podsWhere(func(p *state.Pod) bool {
			return p.Node == d.Node && !p.Daemon && !p.Mirror && (d.rounds >= len(d.Ahead) || slices.Contains(d.Ahead[d.rounds].Pods, p.Name))
		})
		early := d.rounds == 0 && c.Now < d.at.Add(c.Settings.Drain.AfterTaint+tick) || d.rounds > behind[d.plan]
		if early || len(pods) > 0 && evicting == c.Settings.Drain.Parallelism {
			continue
		}
		if d.rounds == 0 {
			c.report(d.Order, events.Evicting)
		}
		d.rounds, d.at, evicting = d.rounds+1, c.Now, evicting+min(len(pods), 1)
		for _, pod := range pods {
			c.History = append(c.History, Step{At: c.Now, Evicted: pod})
			c.evict(pod)
		}
	}
}

// Schedule binds pods in random order, each to the emptiest node that takes it, as kube-scheduler does.
func (c *Cluster) Schedule() {
	pods := c.podsWhere(func(p *state.Pod) bool { return p.Node == "" && !p.Gated })
	if len(pods) == 0 {
		return
	}
	c.random.Shuffle(len(pods), func(i, j int) { pods[i], pods[j] = pods[j], pods[i] })
	world := fit.NewWorld(c.Cluster)
	var nodes []*fit.Node
	for _, name := range slices.Sorted(maps.Keys(c.Nodes)) {
		if c.Nodes[name].Ready {
			nodes = append(nodes, world.Add(fit.Registered(c.Cluster, c.Nodes[name])))
		}
	}
	var changes events.Changes
	nominated := nominationsOf(pods)
	for before := -1; before != len(pods); {
		before = len(pods)
		pods = slices.DeleteFunc(pods, func(pod *state.Pod) bool {
			class := world.Class(pod)
			nominated.try(pod)
			n := c.favourite(world, pod, nodes, nominated)
			if n == nil || c.shunned[pod.Owner] {
				return false
			}
			world.Place(fit.ClassedPod{Pod: pod, Class: class}, n)
			bound := pod.Pod
			bound.Node, bound.Refused, bound.Refusal, bound.NominatedNode, bound.Steered = n.Name, false, "", "", false
			changes.Pods = append(changes.Pods, bound)
			return true
		})
	}
	for _, pod := range pods {
		refused := pod.Pod
		refused.Refused, refused.Refusal = true, "0 nodes are available"
		if pod.Steered && !pod.Spec.NeverPreempts {
			refused.NominatedNode, refused.Steered = "", false
		}
		changes.Pods = append(changes.Pods, refused)
	}
	c.apply(changes)
}

// favourite shuns the unneeded nodes, as their soft taint makes the scheduler do.
func (c *Cluster) favourite(world *fit.World, pod *state.Pod, nodes []*fit.Node, nominated nominations) (best *fit.Node) {
	// Image locality and soft spreading also move a score.
	const otherScores = 200
	var bestScore int64
	class := world.Class(pod)
	for _, n := range nodes {
		if !nominated.fits(world, class, n) {
			continue
		}
		if pod.Steered && pod.NominatedNode == n.Name {
			return n
		}
		score := world.Score(class, n) + c.random.Int64N(otherScores)
		if _, unneeded := c.Memory.Unneeded[n.Name]; unneeded {
			score -= 10000
		}
		if best == nil || score > bestScore {
			best, bestScore = n, score
		}
	}
	return best
}
