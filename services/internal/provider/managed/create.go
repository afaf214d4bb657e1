package managed

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/provider"
)

// errUnfinished means that the cloud has yet to show the result of a request.
var errUnfinished = errors.New("the cloud has not finished")

// Create implements provider.Creator. It follows the pool itself and not the operation, so any process can take over.
func (p *Provider) Create(ctx context.Context, order events.CreateGroup) error {
	if err := provider.CheckCreation(order); err != nil {
		return err
	}
	if order.NodeGroup != order.Name {
		return provider.Refuse("the ID of a new group is its name, and %s is not %s", order.NodeGroup, order.Name)
	}
	pools, progressed := ownPools{p}, time.Now()
	for delay := p.delays(); ; {
		err := p.inTurn(ctx, order.Name, func() error { return pools.advance(ctx, order) })
		// To wait for the cloud, or for another pool's operation, takes as long as it takes.
		if errors.Is(err, errUnfinished) || errors.Is(err, ErrBusy) {
			progressed = time.Now()
		}
		if final(err) || time.Since(progressed) > p.timing.Lag || !pause(ctx, delay(), err) {
			return provider.CreationError(order.Name, err)
		}
	}
}

// Delete implements provider.Creator. It returns once the cloud has accepted the deletion.
func (p *Provider) Delete(ctx context.Context, group string) error {
	err := p.persist(ctx, func(ctx context.Context) error {
		return p.inTurn(ctx, group, func() error { return ownPools{p}.deleteIfEmpty(ctx, group) })
	})
	switch {
	case errors.Is(err, ErrBusy):
		return provider.Refuse("%s: %v", group, err)
	case err != nil && !errors.Is(err, provider.ErrRefused):
		return fmt.Errorf("delete %s: %w", group, err)
	}
	return err
}

// Recover implements provider.Resizer. A removal is one request, so a crash leaves none half done; but a creation may fail unseen.
func (p *Provider) Recover(ctx context.Context) error {
	found, err := p.groups(ctx)
	for _, g := range found.all {
		if spec := g.Spec(); p.scope.owns(spec) && spec.Unfinished && spec.PoolFailure != "" {
			p.logger.Info("deleting a pool whose creation failed", "group", spec.ID, "error", p.Delete(ctx, spec.ID))
		}
	}
	return err
}

// ownPools creates and deletes pools. Each method is one attempt, in the pool's turn.
type ownPools struct{ *Provider }

func (l listing) find(matches func(Spec) bool) Group {
	if at := slices.IndexFunc(l.all, func(g Group) bool { return matches(g.Spec()) }); at >= 0 {
		return l.all[at]
	}
	return nil
}

// advance takes a creation one step further. It returns nil once the pool can be grown.
func (p ownPools) advance(ctx context.Context, order events.CreateGroup) error {
	found, err := p.groups(ctx)
	if err != nil {
		return err
	}
	g := found.find(func(s Spec) bool { return s.Name == order.Name })
	if g == nil {
		return p.ask(ctx, found, order)
	}
	all, err := p.ledger.read(ctx)
	if err != nil {
		return err
	}
	spec, r := g.Spec(), all.of(order.Name)
	offering, _ := offeringOf(spec.Tags)
	switch ours := p.scope.owns(spec) && offering == order.Offering; {
	// What is left of a pool that we have deleted may have lost its tags.
	case !ours && r.Deletion.At.IsZero():
		return provider.Refuse("pool %s exists, and is not the one that evenkeel would create", order.Name)
	case !ours || spec.Deleting || r.Deletion.At.After(found.horizon):
		return fmt.Errorf("%w deleting an earlier pool of that name", errUnfinished)
	case spec.PoolFailure != "" && r.Growth.At.IsZero():
		if err := p.deleteIfEmpty(ctx, order.Name); err != nil {
			p.logger.Warn("cannot delete a pool whose creation failed", "group", order.Name, "error", err)
		}
		return fmt.Errorf("%w: %s", ErrRejected, spec.PoolFailure)
	case spec.Unfinished:
		return fmt.Errorf("%w creating it", errUnfinished)
	}
	p.note(ctx, order.Name, func(r *record) { r.Creation = request{At: time.Now(), Accepted: true} }) // which wakes the watcher
	return nil
}

// ask sends the request for a pool that the listing lacks.
func (p ownPools) ask(ctx context.Context, found listing, order events.CreateGroup) error {
	listed := found.find(func(s Spec) bool { return s.ID == order.Model })
	model, copyable := listed.(Pool)
	if !copyable || !canBeCopied(ctx, model) || p.scope.owns(model.Spec()) {
		return provider.Refuse("%s has no group %s that can be copied", p.cluster, order.Model)
	}
	if bounds, _ := p.scope.bounds(model.Spec()); bounds.Max == 0 || model.Spec().leftAlone() != "" {
		return provider.Refuse("the model %s is not opted in, or is left alone", order.Model)
	}
	err := p.ledger.update(ctx, order.Name, func(r *record) error {
		if !r.Deletion.At.IsZero() { // the rest is about the earlier pool
			*r = record{}
		}
		if r.Creation.Accepted && r.Creation.At.After(found.horizon) {
			return fmt.Errorf("%w showing it", errUnfinished)
		}
		r.Creation = request{At: time.Now()}
		return nil
	})
	if err != nil {
		return err
	}
	if err := p.call(ctx, "write "+order.Name, func(ctx context.Context) error { return model.CreateCopy(ctx, order) }); err != nil {
		return err
	}
	p.note(ctx, order.Name, func(r *record) { r.Creation = request{At: time.Now(), Accepted: true} })
	return fmt.Errorf("%w creating it", errUnfinished)
}

func canBeCopied(ctx context.Context, g Group) bool {
	if g.Spec().Model != nil {
		return true
	}
	declared, _ := g.Describe(ctx) // the watcher reports its faults
	return declared.Model != nil
}

// deleteIfEmpty notes the deletion in the ledger first. A growth does the same, so the two exclude each other also while reads lag.
func (p ownPools) deleteIfEmpty(ctx context.Context, id string) error {
	found, err := p.groups(ctx)
	g := found.find(func(s Spec) bool { return s.ID == id || s.Name == id })
	if g == nil {
		return err
	}
	pool, deletable := g.(Pool)
	spec := g.Spec()
	switch bounds, _ := p.scope.bounds(spec); {
	case !deletable || !p.scope.owns(spec):
		return provider.Refuse("evenkeel did not create %s, or it has been adopted", id)
	case spec.Deleting:
		return nil
	case bounds.Min > 0:
		return provider.Refuse("%s has a minimum above 0", id)
	}
	members, err := p.members(ctx, g)
	if err != nil {
		return err
	}
	var before request
	err = p.ledger.update(ctx, id, func(r *record) error {
		inDoubt := !r.Growth.Accepted && r.Growth.At.After(found.horizon)
		if now := r.correct(members, found.horizon); now.Size > 0 || len(now.Machines) > 0 || inDoubt {
			return provider.Refuse("%s is not empty", id)
		}
		if before = r.Deletion; !before.Accepted || !before.At.After(found.horizon) {
			r.Deletion = request{At: time.Now()}
		}
		return nil
	})
	if err != nil || before.Accepted && before.At.After(found.horizon) {
		return err
	}
	err = p.call(ctx, "write "+id, func(ctx context.Context) error { return pool.DeletePool(ctx, members) })
	p.note(ctx, id, func(r *record) {
		if r.Deletion = (request{At: time.Now(), Accepted: err == nil}); unapplied(err) {
			r.Deletion = before
		}
	})
	return err
}
