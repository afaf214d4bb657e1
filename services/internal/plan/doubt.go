package plan

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/fit"
	"evenkeel.dev/evenkeel/services/internal/reason"
	"evenkeel.dev/evenkeel/services/internal/state"
)

// patience is how long the scheduler gets to bind a pod that fits, and a new
// node to get its labels, before buying for the pod stops.
const patience = 30 * time.Second

// doubt stops the buying for pods that new nodes do not help. It runs before
// anything is placed, so that it sees what the scheduler sees.
func (p *planner) doubt() {
	p.memory.Doubts = map[string]state.Doubt{}
	ready := keep(p.nodes, func(n *node) bool { return n.ready() && n.removal == nil })
	contradictions := p.contradictions()
	for _, d := range p.demands {
		doubt, known := p.memory.Doubts[d.key()]
		if !known {
			doubt = p.reconsider(d, ready, contradictions[d.key()])
		}
		if doubt.Since != 0 || doubt.Strikes > 0 {
			p.memory.Doubts[d.key()] = doubt
		}
		switch {
		case p.now < doubt.Until:
			d.held = &events.Reason{Code: reason.Disagreement, Message: doubt.Message, Until: doubt.Until}
		case contradictions[d.key()] != "":
			d.held = &events.Reason{Code: reason.Disagreement, Message: contradictions[d.key()]}
		}
	}
}

func (p *planner) reconsider(d *demand, ready []*node, contradiction string) state.Doubt {
	witness := slices.MinFunc(d.pods, func(a, b fit.Guest) int {
		return cmp.Or(before(a.Pod.Refused, b.Pod.Refused), cmp.Compare(a.Pod.Created, b.Pod.Created))
	}).Pod
	doubt := p.Memory.Doubts[d.key()]
	if still := p.Pods[doubt.Witness]; still == nil || still.Node != "" || len(d.pods) < doubt.Pending {
		doubt = state.Doubt{Witness: witness.Name} // the scheduler is making progress
	}
	if doubt.Pending = len(d.pods); p.running(doubt.Until) {
		return doubt
	}
	evidence := contradiction
	if evidence == "" && witness.Refused {
		if at := slices.IndexFunc(ready, func(n *node) bool { return p.world.Fits(d.class, n.Node) }); at >= 0 {
			evidence = fmt.Sprintf("pod %s fits node %s by every rule that evenkeel knows, and has not been bound for %s", witness.Name, ready[at].Name, patience)
		}
	}
	if evidence == "" {
		doubt.Since = 0
		return doubt
	}
	if doubt.Since = cmp.Or(doubt.Since, p.now); !p.running(doubt.Since.Add(patience)) {
		doubt.Strikes++
		doubt.Since, doubt.Until = 0, p.now.Add(p.backoffAfter(doubt.Strikes))
		doubt.Message = fmt.Sprintf("%s, so no node is bought for it for now; the scheduler says: %s", evidence, cmp.Or(witness.Refusal, "nothing"))
		p.wakeAt(doubt.Until)
	}
	return doubt
}

// contradictions finds, by class, a node that was bought for it and refuses it, although its template does not.
func (p *planner) contradictions() map[string]string {
	byKey := byKey(p.demands)
	found := map[string]string{}
	for _, growth := range p.memory.Growths {
		for _, bin := range growth.Bins {
			n := p.byName[bin.Node]
			if n == nil || !n.ready() || n.member.Cordoned || draining(n) || n.group == nil || n.group.template == nil {
				continue
			}
			promised := &fit.Node{Labels: n.group.template.Labels, Taints: n.group.template.Taints}
			for _, slot := range bin.Slots {
				if ds := byKey[slot.Key]; len(ds) > 0 && ds[0].class.Accepts(promised) && !ds[0].class.Accepts(n.Node) {
					why, _ := p.world.Why(ds[0].class, n.Node)
					found[slot.Key] = fmt.Sprintf("node %s contradicts what %s promised: %s", n.Name, n.group.ID, why.Message)
				}
			}
		}
	}
	return found
}
