package scenario

import (
	"slices"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/fit"
	"evenkeel.dev/evenkeel/services/internal/decide/groups"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
)

// place carries out a placement, as the actuator would.
func (c *Cluster) place(p events.Placement) {
	nominate := func(names []string, from, to string) {
		for _, name := range names {
			if pod := c.Pods[name]; pod.Node == "" && pod.NominatedNode == from {
				changed := pod.Pod
				changed.NominatedNode, changed.Steered = to, to != ""
				c.apply(events.Changes{Pods: []events.Pod{changed}})
			}
		}
	}
	nominate(p.Withdrawn, p.Node, "")
	nominate(p.Pods, "", p.Node)
	if p.Open {
		n := *c.Nodes[p.Node]
		n.Taints = slices.DeleteFunc(slices.Clone(n.Taints), func(t events.Taint) bool { return t.Key == groups.PlacingTaint })
		c.apply(events.Changes{Nodes: []events.Node{n}})
	}
}

// nominations is the scheduler's memory of the steered pods, by node.
type nominations map[string][]*state.Pod

func nominationsOf(pods []*state.Pod) nominations {
	all := nominations{}
	for _, pod := range pods {
		if pod.Steered {
			all[pod.NominatedNode] = append(all[pod.NominatedNode], pod)
		}
	}
	return all
}

// try forgets a pod's nomination, which either serves or is cleared now.
func (all nominations) try(pod *state.Pod) {
	all[pod.NominatedNode] = slices.DeleteFunc(all[pod.NominatedNode], func(other *state.Pod) bool { return other == pod })
}

// fits makes kube-scheduler's two passes: without the node's nominees, and with them.
func (all nominations) fits(world *fit.World, class *fit.PodClass, n *fit.Node) bool {
	if !world.Fits(class, n) {
		return false
	}
	defer world.Try().Undo()
	for _, pod := range all[n.Name] {
		world.Place(fit.ClassedPod{Pod: pod, Class: world.Class(pod)}, n)
	}
	return len(all[n.Name]) == 0 || world.Fits(class, n)
}
