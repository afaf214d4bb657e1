package clusterapi

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"

	"evenkeel.dev/evenkeel/services/internal/provider"
	"evenkeel.dev/evenkeel/services/internal/service/async"
)

// Cluster API has no call that deletes one Machine and shrinks its group. One marks
// the Machine, lowers the count, and relies on the controller to pick the marked one.

// markDelay lets the controller's cache see a mark before it sees the lower count.
const markDelay = 250 * time.Millisecond

var errChanged = errors.New("the group keeps changing")

// Remove implements provider.Resizer. It returns once the Machine is being
// deleted or has lost its mark again, however long Cluster API takes to decide.
func (p *Provider) Remove(ctx context.Context, group, machine, node string) error {
	return p.removals.Do(ctx, group, machine, node, func(nodes map[string]string) map[string]error { return p.removeAll(ctx, group, nodes) })
}

// Check implements provider.Resizer.
func (p *Provider) Check(ctx context.Context, group, machine, node string) (leaving bool, err error) {
	v, err := p.viewToShrink(ctx, group)
	if err != nil {
		return false, err
	}
	switch m := v.all[machine]; {
	case m == nil:
		err := p.gone(ctx, v, machine)
		return err == nil, err
	case m.deleting() || ours(m):
		return true, nil
	}
	if err := v.objection(machine, node, v.marked()); err != nil {
		return false, err
	}
	return false, p.tryWrites(ctx, v, v.all[machine])
}

// tryWrites makes a removal's two writes as dry runs. The mark needs Cluster API's webhook, so it also shows that the manager is up.
func (p *Provider) tryWrites(ctx context.Context, v view, machine *object) error {
	counter, note, err := p.newMark(ctx, v, machine)
	if err != nil {
		return err
	}
	if err := p.mark(ctx, machine, note, metav1.DryRunAll); errors.Is(err, errChanged) {
		return provider.Refuse("Machine %s has just changed", machineID(machine))
	} else if err != nil {
		return err
	}
	if err := p.setReplicas(ctx, counter, max(note.Replicas-1, 0), metav1.DryRunAll); err != nil && !apierrors.IsConflict(err) {
		return fmt.Errorf("resize %s: %w", counter.id(), err)
	}
	return nil
}

// newMark returns the object whose count must fall for a Machine to go, and the mark that records it.
func (p *Provider) newMark(ctx context.Context, v view, machine *object) (liveGroup, mark, error) {
	set := v.setOf(machine)
	counter, err := p.counter(ctx, v, set)
	if err != nil {
		return counter, mark{}, err
	}
	return counter, mark{Group: v.group.id(), Set: set, Generation: counter.Generation, Replicas: counter.replicas(), Time: time.Now()}, nil
}

// gone returns nil if a machine that is not in the group does not exist at all.
func (p *Provider) gone(ctx context.Context, v view, machine string) error {
	name, ok := strings.CutPrefix(machine, v.group.Namespace+"/")
	if ok && name != "" && !strings.Contains(name, "/") {
		if m, err := p.get(ctx, kindMachine, v.group.Namespace, name); m == nil {
			return err
		}
	}
	return provider.Refuse("%s is not a Machine of %s", machine, v.group.id())
}

// results says, by machine, how each removal ended.
type results map[string]error

// removeAll removes machines, given with their nodes, from one group.
func (p *Provider) removeAll(ctx context.Context, group string, nodes map[string]string) results {
	ended := results{}
	if len(nodes) == 0 {
		return ended
	}
	// A set that is short of Machines is usually just making them.
	again := func(err error) bool {
		return ctx.Err() == nil && (errors.Is(err, errChanged) || errors.Is(err, errShort) || uncertain(err))
	}
	err := retry.OnError(attempts, again, func() error {
		v, err := p.viewToShrink(ctx, group)
		if err != nil {
			return err
		}
		if marked := v.marked(); len(marked) > 0 {
			unasked := slices.ContainsFunc(marked, func(m *object) bool { _, asked := nodes[machineID(m)]; return !asked })
			maps.Copy(ended, p.resume(ctx, v, !unasked))
			if v, err = p.viewToShrink(ctx, group); err != nil {
				return err
			}
		}
		chosen, err := p.choose(ctx, v, nodes, ended)
		if err != nil || len(chosen) == 0 {
			return err
		}
		together := slices.DeleteFunc(slices.Clone(chosen), func(m *object) bool { return v.setOf(m) != v.setOf(chosen[0]) })
		if err := p.shrink(ctx, v, together, ended); err != nil || len(together) == len(chosen) {
			return err
		}
		return errChanged // the other sets' Machines are next
	})
	for machine := range nodes {
		if _, ok := ended[machine]; !ok {
			ended[machine] = err
		}
	}
	return ended
}

// choose returns the Machines that may go, and ends the removals of the others.
func (p *Provider) choose(ctx context.Context, v view, nodes map[string]string, ended results) ([]*object, error) {
	var chosen []*object
	for _, machine := range slices.Sorted(maps.Keys(nodes)) {
		if _, ok := ended[machine]; ok {
			continue
		}
		m := v.all[machine]
		if m == nil {
			ended[machine] = p.gone(ctx, v, machine)
			continue
		} else if m.deleting() {
			ended[machine] = nil
			continue
		}
		switch err := v.objection(machine, nodes[machine], chosen); {
		case errors.Is(err, errShort):
			return nil, err
		case err != nil:
			ended[machine] = err
		default:
			chosen = append(chosen, m)
		}
	}
	return chosen, nil
}

// shrink marks the Machines, lowers the count once, and sees who goes.
func (p *Provider) shrink(ctx context.Context, v view, chosen []*object, ended results) error {
	counter, note, err := p.newMark(ctx, v, chosen[0])
	if err != nil {
		return err
	}
	var marking errgroup.Group
	marking.SetLimit(parallelWrites)
	for _, m := range chosen {
		marking.Go(func() error { return p.markOrFence(ctx, m, note) })
	}
	// A mark that is in doubt would draw another Machine's decrement, so all start over.
	if err := marking.Wait(); err != nil {
		return errors.Join(p.unmarkAll(ctx, chosen), err)
	}
	if err := async.Sleep(ctx, markDelay); err != nil {
		return err
	}
	if err := p.decrement(ctx, counter, note, len(chosen)); err != nil {
		return errors.Join(p.unmarkAll(ctx, chosen), err)
	}
	maps.Copy(ended, p.confirm(ctx, v, chosen))
	if deleted := slices.DeleteFunc(chosen, func(m *object) bool { return ended[machineID(m)] != nil }); note.Set != "" && len(deleted) > 0 {
		if err := p.followSets(ctx, v, deleted); err != nil {
			p.logger.Warn("cannot lower the group after its MachineSet, so Cluster API will replace the Machine", "group", note.Group, "error", err)
		}
	}
	return nil
}

// decrement lowers the count that the mark records, at most once. It returns nil
// if that has or may have happened, and an error only if it surely has not.
//
// Every write names a resourceVersion, so a request that is still on its way
// can do nothing once a later one has had a verdict.
func (p *Provider) decrement(ctx context.Context, g liveGroup, note mark, by int) error {
	unanswered, delay, readAgain := false, retryDelays(), p.managed
	if note.Set != "" {
		readAgain = p.fetch
	}
	for {
		to := note.Replicas - by
		err := p.setReplicas(ctx, g, to)
		switch {
		case err == nil:
			return nil
		case uncertain(err):
			unanswered = true
			p.logger.Warn("no answer to a resize; retrying", "group", g.id(), "error", err)
			if async.Sleep(ctx, delay()) != nil {
				return nil //nolint:nilerr // The count may have been lowered, so the marks must stay.
			}
			continue
		case !apierrors.IsConflict(err) && unanswered:
			return nil
		case !apierrors.IsConflict(err):
			return fmt.Errorf("resize %s: %w", g.id(), err)
		}
		g, err = readAgain(ctx, p.removing, g.id())
		switch {
		case g.object == nil, unanswered && !note.current(g.object):
			return nil
		case g.replicas() < note.Replicas:
			return nil // a proxy may have sent the request twice, so that the conflict is with its first copy
		case err != nil:
			return err
		case !note.current(g.object) || to < g.least:
			return errChanged
		}
		unanswered = false // only the status had changed
	}
}
