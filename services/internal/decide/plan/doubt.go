package plan

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/fit"
	"evenkeel.dev/evenkeel/services/internal/decide/groups"
	"evenkeel.dev/evenkeel/services/internal/decide/reason"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
)

// patience is how long the scheduler gets to bind a pod that fits, and a new
// node to get its labels, before buying for the pod stops.
const patience = 30 * time.Second

// doubt stops the buying for pods that new nodes do not help. It runs before
// anything is placed, so that it sees what the scheduler sees.
func (p *planner) doubt() {
	p.memory.Mismatches = map[string]state.Mismatch{}
	ready := keep(p.nodes, func(n *node) bool { return n.ready() && n.removal == nil })
	contradictions := p.contradictions()
	for _, d := range p.demands {
		doubt, known := p.memory.Mismatches[d.key()]
		if !known {
			doubt = p.reconsider(d, ready, contradictions[d.key()])
		}
		if doubt.Since != 0 || doubt.Strikes > 0 {
			p.memory.Mismatches[d.key()] = doubt
		}
		d.doubt = events.Reason{Code: reason.Disagreement, Message: doubt.Message, Until: doubt.Until}
		switch contradiction := contradictions[d.key()]; {
		case contradiction.message != "" && doubt.Strikes == 0:
			d.held = &events.Reason{Code: reason.Disagreement, Message: contradiction.message}
		case p.now < doubt.Until && doubt.NodeGroup == "":
			d.held = &d.doubt
		case p.now < doubt.Until || contradiction.message != "":
			d.shuns = p.byID[cmp.Or(contradiction.group, doubt.NodeGroup)]
		}
	}
}

// contradiction is a node that refuses the pods that it was bought for.
type contradiction struct{ group, message string }

func (p *planner) reconsider(d *demand, ready []*node, found contradiction) state.Mismatch {
	witness := slices.MinFunc(d.pods, func(a, b fit.ClassedPod) int {
		return cmp.Or(before(a.Pod.Refused, b.Pod.Refused), cmp.Compare(a.Pod.Created, b.Pod.Created))
	}).Pod
	doubt := p.Memory.Mismatches[d.key()]
	if still := p.Pods[doubt.Witness]; still == nil || still.Node != "" || len(d.pods) < doubt.Pending {
		doubt = state.Mismatch{Witness: witness.Name} // the scheduler is making progress
	}
	if doubt.Pending = len(d.pods); p.running(doubt.Until) {
		return doubt
	}
	evidence := found.message
	if evidence == "" && witness.Refused && !p.world.Hopeless(d.class) {
		if at := slices.IndexFunc(ready, func(n *node) bool { return p.world.Fits(d.class, n.Node) }); at >= 0 {
			evidence = fmt.Sprintf("pod %s fits node %s by every rule that evenkeel knows, and has not been bound for %s", witness.Name, ready[at].Name, patience)
		}
	}
	if evidence == "" {
		doubt.Since = 0
		return doubt
	}
	if doubt.Since = cmp.Or(doubt.Since, p.now); !p.running(doubt.Since.Add(patience)) {
		doubt.Strikes, doubt.NodeGroup = doubt.Strikes+1, found.group
		doubt.Since, doubt.Until = 0, p.now.Add(p.backoffAfter(doubt.Strikes))
		doubt.Message = fmt.Sprintf("%s, so no more such nodes are bought for now; the scheduler says: %s", evidence, cmp.Or(witness.Refusal, "nothing"))
		p.wakeAt(doubt.Until)
	}
	return doubt
}

// contradictions finds, by class, a node that was bought for it and refuses it, although its template does not.
func (p *planner) contradictions() map[string]contradiction {
	byKey := byKey(p.demands)
	found := map[string]contradiction{}
	for _, growth := range p.memory.ScaleUps {
		for _, bin := range growth.Nodes {
			n := p.byName[bin.Node]
			if n == nil || !usable(n) || n.group == nil || n.group.template == nil {
				continue
			}
			t := n.group.template
			for _, slot := range bin.Assignments {
				ds := byKey[slot.Key]
				if len(ds) == 0 || p.refusal(ds[0].class, t.Labels, t.Taints, t.Allocatable) != "" {
					continue
				}
				if why := p.refusal(ds[0].class, n.Labels, groups.Lasting(p.Settings.Nodes, n.Taints), n.Allocatable); why != "" {
					found[slot.Key] = contradiction{n.group.ID, fmt.Sprintf("node %s contradicts what %s promised: %s", n.Name, n.group.ID, why)}
				}
			}
		}
	}
	return found
}

// refusal says why even an empty node of this kind would refuse a class, if it would.
func (p *planner) refusal(c *fit.PodClass, labels map[string]string, taints []events.Taint, allocatable events.Resources) string {
	defer p.world.Try().Undo()
	empty := p.world.Add(&fit.Node{Name: "an empty node", Planned: true, Labels: labels, Taints: taints, Allocatable: allocatable})
	if c.Accepts(empty) && p.world.HasRoom(c, empty) {
		return ""
	}
	why, _ := p.world.Why(c, empty)
	return why.Message
}
