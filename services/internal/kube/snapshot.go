package kube

import (
	"context"
	"errors"

	"golang.org/x/sync/errgroup"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
)

// Snapshot lists every kind once, calling progress from any goroutine for each
// object. A kind that cannot be read is a problem, unless it is required.
func (r *Reader) Snapshot(ctx context.Context, progress func()) (*events.Changes, error) {
	if err := r.Probe(ctx); err != nil {
		return nil, err
	}
	facts := make([][]Fact, len(Kinds))
	lists, listing := errgroup.WithContext(ctx)
	for i, k := range Kinds {
		lists.Go(func() error {
			k, served := r.Served(listing, k)
			if !served {
				return nil
			}
			shapes := Shapes{}
			_, err := r.List(listing, k, func(o Object) {
				facts[i] = append(facts[i], shapes.factsOf(k.Convert(o))...)
				progress()
			})
			if err != nil && k.Need == Required {
				return errors.New(r.Problem(k, err).Message)
			} else if err != nil {
				facts[i] = factsOf(state.Problems, r.Problem(k, err))
			}
			return nil
		})
	}
	if err := errors.Join(lists.Wait(), ctx.Err()); err != nil {
		return nil, err
	}
	snapshot := &events.Changes{}
	for _, ofKind := range facts {
		AddAll(snapshot, ofKind)
	}
	return snapshot, nil
}

// AddAll adds facts to a batch.
func AddAll(to *events.Changes, facts []Fact) {
	for _, fact := range facts {
		fact.AddTo(to)
	}
}

// factsOf adds a pod's shape to its facts, unless it is known.
func (known Shapes) factsOf(c Converted) []Fact {
	if c.Shape == nil || known[c.Shape.ID] != nil {
		return c.Facts
	}
	known[c.Shape.ID] = c.Shape
	return append(c.Facts, ShapeFact(c.Shape))
}
