package actuator

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"

	"evenkeel.dev/evenkeel/pkg/events"
)

const (
	holdPrefix = "delay-deletion.cluster-autoscaler.kubernetes.io/"
	// lastCall is the scheduler's time to bind a round's pods, and the planner's to release the node should one be stranded.
	lastCall = 2 * time.Second
)

// errHandedOver means that another task reports on the order.
var errHandedOver = errors.New("handed over")

// drain is the removal of one node.
type drain struct {
	order
	machine string
	// movable names the pods that the plan found room for, and controllers are theirs.
	movable     sets.Set[string]
	controllers []events.Controller
	// ahead names the pods of the rounds before the last, which the convoy evicts in step.
	ahead  []events.Round
	convoy *convoy

	// callOff is nil once the drain can no longer be released. Both fields are guarded by drains.mu.
	callOff context.CancelCauseFunc
	removed bool
}

// drains gives each node to one drain at most, until that is undone or the node is gone.
type drains struct {
	mu     sync.Mutex
	byNode map[string]*drain
}

// add returns the drain that has the node already, or nil.
func (all *drains) add(d *drain) *drain {
	all.mu.Lock()
	defer all.mu.Unlock()
	if other := all.byNode[d.node]; other != nil {
		return other
	}
	all.byNode[d.node] = d
	return nil
}

func (all *drains) has(node string) bool {
	all.mu.Lock()
	defer all.mu.Unlock()
	return all.byNode[node] != nil
}

func (all *drains) end(d *drain, removed bool) {
	all.mu.Lock()
	defer all.mu.Unlock()
	if d.removed = removed; !removed {
		delete(all.byNode, d.node)
	}
}

func (all *drains) forgetRemoved(gone func(node string) bool) {
	all.mu.Lock()
	defer all.mu.Unlock()
	maps.DeleteFunc(all.byNode, func(node string, d *drain) bool { return d.removed && gone(node) })
}

func (all *drains) release(chosen func(*drain) bool, why string) {
	all.mu.Lock()
	defer all.mu.Unlock()
	for _, d := range all.byNode {
		if d.callOff != nil && chosen(d) {
			d.callOff(fmt.Errorf("%w: %s", errReleased, why))
		}
	}
}

// commit passes the point of no release, unless waiting has been called off.
func (all *drains) commit(waiting context.Context, d *drain) error {
	all.mu.Lock()
	defer all.mu.Unlock()
	d.callOff = nil
	return context.Cause(waiting)
}

// drainNodes starts a plan's drains. None goes on until all are tainted, or one's pods could move to another.
func (t *term) drainNodes(ctx context.Context, plan *events.Plan) {
	var tainting sync.WaitGroup
	tainting.Add(1)
	defer tainting.Done()
	convoy := newConvoy()
	for _, down := range plan.ScaleDown {
		o, ok := t.admit(ctx, plan, down.Order, down.NodeGroup, down.Node)
		if !ok {
			continue
		}
		waiting, callOff := context.WithCancelCause(ctx)
		d := &drain{
			order: o, machine: down.Machine, movable: sets.New(down.Evictions...), controllers: t.controllersOf(down.Evictions),
			ahead: down.Ahead, convoy: convoy, callOff: callOff,
		}
		convoy.note(d, 0)
		other := t.drains.add(d)
		tainting.Add(1)
		tainted := sync.OnceFunc(tainting.Done)
		t.start(ctx, "drain", o, "deleted machine "+d.machine, func(ctx context.Context) (err error) {
			defer callOff(nil)
			stepAside := func() {
				tainted()
				convoy.leave(d)
			}
			defer stepAside()
			switch {
			case other != nil && other.id == d.id:
				return errHandedOver
			case other != nil:
				return refuse("order %s is already removing the node", other.id)
			}
			defer func() { t.drains.end(d, err == nil) }()
			if removed, err := t.prepare(ctx, d, stepAside); removed || err != nil {
				return err
			}
			tainted()
			tainting.Wait()
			return t.finish(ctx, waiting, d)
		})
	}
}

func (t *term) controllersOf(pods []string) []events.Controller {
	var controllers []events.Controller
	s := t.log.State()
	for _, name := range pods {
		if pod := s.Pods[name]; pod != nil && s.Controllers[pod.Owner] != nil {
			controllers = append(controllers, *s.Controllers[pod.Owner])
		}
	}
	return controllers
}

// prepare taints the node, unless the order is refused or an earlier actuator has
// begun it. It calls stepAside before anything that the plan's other drains must not wait for.
func (t *term) prepare(ctx context.Context, d *drain, stepAside func()) (removed bool, err error) {
	select {
	case <-t.recovered:
	case <-ctx.Done():
		return false, ctx.Err()
	}
	if node, err := t.node(ctx, d.node); errors.Is(err, errNodeGone) {
		stepAside()
		return true, t.unlessLeaving(ctx, d.order, d.machine, refuse("%v", err))
	} else if err != nil {
		return false, err
	} else if mark, _ := markOf(node); mark.Order == d.id {
		stepAside()
		return true, t.resume(ctx, d)
	}
	if err := errors.Join(d.late(), t.halted()); err != nil {
		return false, err
	}
	if err := t.removable(ctx, d); err != nil {
		return false, err
	}
	if err := t.taint(ctx, d); err != nil {
		stepAside()
		return false, t.undo(ctx, d, err)
	}
	return false, nil
}

func (t *term) halted() error {
	if halt := t.rules.Load().halt; halt != "" {
		return refuse("%s", halt)
	}
	return nil
}

// removable asks the provider first, so that no pod is evicted for a removal that it would refuse.
func (t *term) removable(ctx context.Context, d *drain) error {
	leaving, err := t.Provider.Check(ctx, d.group, d.machine, d.node)
	if leaving {
		return refuse("machine %s is already being deleted, or gone", d.machine)
	}
	return err
}

// finish takes a tainted node to its end, or puts it back.
func (t *term) finish(ctx, waiting context.Context, d *drain) error {
	found, err := t.empty(ctx, waiting, d)
	if err != nil {
		d.convoy.leave(d) // an undo is retried for as long as it takes
		return t.undo(ctx, d, err)
	}
	asked := false
	lastCheck := func() error { return t.clearToDelete(ctx, waiting, d, found) }
	err = t.deletions.do(waiting, d.group, lastCheck, func() error {
		asked = true
		return t.Provider.Remove(ctx, d.group, d.machine, d.node)
	})
	if !asked {
		return t.undo(ctx, d, err)
	}
	return t.settle(ctx, d, err)
}

// settle ends a drain by the provider's answer to its deletion.
func (t *term) settle(ctx context.Context, d *drain, err error) error {
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return errHandedOver // the machine may yet go, so the node must stay closed
	}
	return t.undo(ctx, d, err)
}

// undo puts the node back, and returns what to report.
func (t *term) undo(ctx context.Context, d *drain, cause error) error {
	if ctx.Err() != nil {
		cause = refuse("the actuator stopped during the drain")
	} else if errors.Is(cause, errNodeGone) {
		cause = refuse("%v", cause)
	}
	ctx, cancel := outlive(ctx)
	defer cancel()
	if t.untaint(ctx, d) != nil {
		return errHandedOver
	}
	return cause
}

// empty returns once nothing that matters is left on the node, with the check that allowed the evictions.
func (t *term) empty(ctx, waiting context.Context, d *drain) (inspection, error) {
	if err := sleep(waiting, t.rules.Load().Drain.AfterTaint); err != nil {
		return inspection{}, err
	}
	if err := t.outages.await(waiting, t.rules.Load().Down.AfterOutage); err != nil {
		return inspection{}, err
	}
	found, err := t.evictInRounds(ctx, waiting, d)
	if err != nil {
		return found, err
	}
	if err := t.awaitHolds(waiting, d); err != nil {
		return found, cmp.Or(context.Cause(waiting), err)
	}
	return found, t.outages.await(waiting, t.rules.Load().Down.AfterOutage)
}

// clearToDelete passes the point of no release, and looks at the node one last time.
func (t *term) clearToDelete(ctx, waiting context.Context, d *drain, found inspection) error {
	if err := t.drains.commit(waiting, d); err != nil {
		return err
	}
	// Until here the node could be kept, and would need its DaemonSet pods.
	if err := t.evictWaves(ctx, d, found, true); err != nil {
		return err
	}
	found, err := t.inspect(ctx, d, latest)
	switch {
	case err != nil:
		return err
	case len(found.moving) > 0:
		return refuse("pod %s has landed on the node", found.moving[0].Name)
	case t.outages.left(t.rules.Load().Down.AfterOutage) > 0:
		return refuse("the API server has just been out of reach, so the scheduler may not have seen the taint")
	}
	return nil
}

// clearToEvict is the check just before the first eviction.
func (t *term) clearToEvict(ctx, waiting context.Context, d *drain) (inspection, error) {
	if err := t.removable(ctx, d); err != nil {
		return inspection{}, err
	}
	found, err := t.inspect(ctx, d, latest)
	if released := context.Cause(waiting); released != nil {
		return found, released
	}
	if err != nil {
		return found, err
	}
	return found, errors.Join(t.halted(), found.spentBudget)
}

// awaitHolds gives those who annotated the node their time, and goes on when that is up.
func (t *term) awaitHolds(ctx context.Context, d *drain) error {
	deadline := time.Now().Add(t.rules.Load().Drain.MaxHold)
	return polls().Until(ctx, true, true, func(ctx context.Context) (bool, error) {
		node, err := t.node(ctx, d.node)
		if err != nil {
			return false, err
		}
		held := slices.ContainsFunc(slices.Collect(maps.Keys(node.Annotations)), func(key string) bool { return strings.HasPrefix(key, holdPrefix) })
		return !held || time.Now().After(deadline), nil
	})
}

// polls paces the waits of a drain.
func polls() wait.DelayFunc {
	return wait.Backoff{Duration: 100 * time.Millisecond, Factor: 1.3, Steps: 20, Cap: 5 * time.Second}.DelayFunc()
}
