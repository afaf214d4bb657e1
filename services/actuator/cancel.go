package actuator

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/provider"
)

func (t *term) cancelMachines(ctx context.Context, plan *events.Plan) {
	if len(plan.Cancel) == 0 {
		return
	}
	// A node registers a moment before its Machine names it.
	s, nodeOf := t.log.State(), map[string]string{}
	for _, node := range s.Nodes {
		if machine := s.MachineOf(node); machine != nil {
			nodeOf[machine.ID] = node.Name
		}
	}
	for _, cancel := range plan.Cancel {
		if cancel.Replica > 0 {
			continue
		}
		o, ok := t.admit(ctx, plan, cancel.Order, cancel.NodeGroup, cancel.Node)
		if !ok {
			continue
		}
		t.start(ctx, "cancel", o, "deleted machine "+cancel.Machine, func(ctx context.Context) error {
			if node := nodeOf[cancel.Machine]; node != "" {
				return refuse("machine %s has a node now, %s", cancel.Machine, node)
			}
			if err := o.late(); err != nil {
				return t.unlessLeaving(ctx, o, cancel.Machine, err)
			}
			lastCheck := func() error { return t.nodeIsGone(ctx, cancel) }
			return t.deletions.do(ctx, o.group, lastCheck, func() error { return t.Provider.Remove(ctx, o.group, cancel.Machine, o.node) })
		})
	}
}

func (t *term) nodeIsGone(ctx context.Context, cancel events.Cancel) error {
	if cancel.Node == "" {
		return nil
	}
	if _, err := t.node(ctx, cancel.Node); !errors.Is(err, errNodeGone) {
		return cmp.Or(err, refuse("node %s of machine %s exists", cancel.Node, cancel.Machine))
	}
	return nil
}

// retractReplicas takes back the replicas that never got a machine, with one write for each group.
func (t *term) retractReplicas(ctx context.Context, plan *events.Plan) {
	byGroup := map[string][]events.Cancel{}
	for _, cancel := range plan.Cancel {
		if cancel.Replica > 0 {
			byGroup[cancel.NodeGroup] = append(byGroup[cancel.NodeGroup], cancel)
		}
	}
	for group, cancels := range byGroup {
		from := 0
		for _, cancel := range cancels {
			from = max(from, cancel.Replica)
		}
		to := from - len(cancels)
		retract := sync.OnceValue(func() error {
			retractor, can := t.Provider.(provider.Retractor)
			if !can {
				return refuse("the provider cannot lower a target")
			}
			if err := (order{planned: plan.Time}).late(); err != nil {
				return err
			}
			return retractor.Retract(ctx, group, from, to)
		})
		for _, cancel := range cancels {
			if o, ok := t.admit(ctx, plan, cancel.Order, group, ""); ok {
				t.start(ctx, "cancel", o, fmt.Sprintf("lowered from %d to %d", from, to), func(context.Context) error { return retract() })
			}
		}
	}
}
