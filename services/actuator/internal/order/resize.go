package order

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/actuator/internal/apiserver"
	"evenkeel.dev/evenkeel/services/internal/decide/cause"
	"evenkeel.dev/evenkeel/services/internal/decide/inventory"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
	"evenkeel.dev/evenkeel/services/internal/kube/clientset"
	"evenkeel.dev/evenkeel/services/internal/provider"
	"evenkeel.dev/evenkeel/services/internal/service/async"
)

const (
	// lastWrite is how long a resize may go on past its order's lifetime.
	lastWrite = 3 * time.Second
	// nodeCheckLifetime is how long a cancellation trusts that its machine had no node.
	nodeCheckLifetime = time.Second
)

// Resizer carries out the orders that evict nothing: scale-ups and cancellations.
type Resizer struct {
	orders    *Runner
	deletions *Deletions
	groups    *Groups
	provider  provider.Resizer
	client    clientset.Interface
	paused    atomic.Bool
	// growing holds, by group, what closes when its last scale-up ends.
	growing map[string]chan struct{}
}

// NewResizer returns a resizer with no order under way.
func NewResizer(orders *Runner, deletions *Deletions, groups *Groups, p provider.Resizer, client clientset.Interface) *Resizer {
	return &Resizer{orders: orders, deletions: deletions, groups: groups, provider: p, client: client, growing: map[string]chan struct{}{}}
}

// See notes whether scale-up is paused.
func (r *Resizer) See(s *state.State) { r.paused.Store(s.Pause.ScaleUp) }

// Grow starts a plan's scale-ups. Each waits for the earlier ones of its group, and for the group to be created.
func (r *Resizer) Grow(ctx context.Context, s *state.State, plan *events.Plan) {
	for _, up := range plan.ScaleUp {
		o := Of(plan, up.Order, up.NodeGroup, "", "")
		if !r.orders.Admit(o) {
			continue
		}
		earlier, done := r.scaleUpsOf(o.Group), make(chan struct{})
		r.growing[o.Group] = done
		reached := s.NodeGroups[o.Group] != nil && s.NodeGroups[o.Group].Target == up.To
		creation := r.groups.of(plan, o.Group)
		r.orders.Start(ctx, "resize", o, fmt.Sprintf("grown from %d to %d", up.From, up.To), func(ctx context.Context) error {
			defer close(done)
			<-earlier
			o, err := creation.await(ctx, o)
			if err != nil {
				return err
			}
			switch err := o.Late(); {
			case err != nil && reached:
				return nil // by a leader that did not live to say so
			case err != nil:
				return o.refuseOnceSettled(ctx, err)
			case r.paused.Load() && !slices.ContainsFunc(up.Reasons, cause.IsNotice):
				return provider.Refuse("scale-up is paused")
			}
			// Soon after this the planner gives the order up, and may buy the same nodes elsewhere.
			ctx, cancel := context.WithDeadline(ctx, o.Planned.Std().Add(state.OrderLifetime+lastWrite))
			defer cancel()
			return r.provider.Grow(ctx, o.Group, up.From, up.To)
		})
	}
}

// scaleUpsOf returns what closes when the group's scale-ups so far have ended. Cancellations wait for it too:
// a scale-up that lost its answer reads the size again, and can tell what happened only if that was not lowered.
func (r *Resizer) scaleUpsOf(group string) <-chan struct{} {
	if last, exists := r.growing[group]; exists {
		return last
	}
	none := make(chan struct{})
	close(none)
	return none
}

// refuseOnceSettled holds a late scale-up's refusal back while an earlier leader's request may still land,
// since on a refusal the planner buys the nodes elsewhere at once.
func (o Order) refuseOnceSettled(ctx context.Context, refusal error) error {
	if async.Sleep(ctx, time.Until(o.Planned.Std().Add(inventory.OrderSilence))) != nil {
		return ErrHandedOver
	}
	return refusal
}

// DeleteMachines starts a plan's cancellations of machines that have no node.
func (r *Resizer) DeleteMachines(ctx context.Context, s *state.State, plan *events.Plan) {
	if len(plan.Cancel) == 0 {
		return
	}
	// A node registers a moment before its Machine names it.
	nodeOf := map[string]string{}
	for _, node := range s.Nodes {
		if machine := s.MachineOf(node); machine != nil {
			nodeOf[machine.ID] = node.Name
		}
	}
	for _, cancel := range plan.Cancel {
		o := Of(plan, cancel.Order, cancel.NodeGroup, cancel.Node, cancel.Machine)
		if cancel.Replica > 0 || !r.orders.Admit(o) {
			continue
		}
		scaleUps := r.scaleUpsOf(o.Group)
		r.orders.Start(ctx, "cancel", o, "deleted machine "+o.Machine, func(ctx context.Context) error {
			if node := nodeOf[o.Machine]; node != "" {
				return provider.Refuse("machine %s has a node now, %s", o.Machine, node)
			}
			select {
			case <-scaleUps:
			case <-time.After(nodeCheckLifetime):
				return provider.Refuse("a scale-up of the group is under way, and machine %s may have a node by now", o.Machine)
			}
			if err := o.Late(); err != nil {
				return r.deletions.UnlessLeaving(ctx, o, err)
			}
			_, err := r.deletions.Delete(ctx, ctx, o, func() error { return r.nodeIsGone(ctx, o) })
			return err
		})
	}
}

func (r *Resizer) nodeIsGone(ctx context.Context, o Order) error {
	if o.Node == "" {
		return nil
	}
	if _, err := apiserver.Node(ctx, r.client, o.Node); err != nil {
		return apiserver.IgnoreGone(err)
	}
	return provider.Refuse("node %s of machine %s exists", o.Node, o.Machine)
}

// RetractReplicas starts a plan's cancellations of replicas that never got a machine, with one write for each group.
func (r *Resizer) RetractReplicas(ctx context.Context, plan *events.Plan) {
	byGroup, highest := map[string][]Order{}, map[string]int{}
	for _, cancel := range plan.Cancel {
		if group := cancel.NodeGroup; cancel.Replica > 0 {
			byGroup[group] = append(byGroup[group], Of(plan, cancel.Order, group, "", ""))
			highest[group] = max(highest[group], cancel.Replica)
		}
	}
	for group, orders := range byGroup {
		from, to := highest[group], highest[group]-len(orders)
		scaleUps := r.scaleUpsOf(group)
		retract := sync.OnceValue(func() error {
			retractor, can := r.provider.(provider.Retractor)
			if !can {
				return provider.Refuse("the provider cannot lower a target")
			}
			<-scaleUps
			if err := orders[0].Late(); err != nil {
				return err
			}
			return retractor.Retract(ctx, group, from, to)
		})
		for _, o := range orders {
			if r.orders.Admit(o) {
				r.orders.Start(ctx, "cancel", o, fmt.Sprintf("lowered from %d to %d", from, to), func(context.Context) error { return retract() })
			}
		}
	}
}
