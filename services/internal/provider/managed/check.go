package managed

import (
	"context"
	"errors"
	"path"
	"slices"

	"evenkeel.dev/evenkeel/services/internal/provider"
)

// Check implements provider.Resizer.
func (p *Provider) Check(ctx context.Context, group, machine, node string) (leaving bool, err error) {
	err = p.persist(ctx, func(ctx context.Context) error {
		g, err := p.sharedLook(ctx, group)
		if err != nil {
			return err
		}
		all, err := p.ledger.read(ctx)
		if err != nil {
			return err
		}
		r := all.of(group)
		if leaving, err = r.leaving(g, machine); leaving || err != nil {
			return err
		}
		m, _ := g.find(machine) // leaving has found it
		if err := (&nodeFinder{Provider: p}).objection(ctx, g, *m, node); err != nil || r.spare(g) > 0 {
			return err
		}
		return g.atMinimum()
	})
	return leaving, err
}

// sharedLook shares one look among the drains of a group. Remove looks for itself.
func (p *Provider) sharedLook(ctx context.Context, group string) (live, error) {
	g, err, _ := p.listing.Do("look "+group, func() (any, error) { return p.look(ctx, group) })
	return g.(live), err
}

// Spare implements provider.Resizer. Nothing can recall a request to the cloud, so one that was noted counts as begun.
func (p *Provider) Spare(ctx context.Context, group, machine string) (leaving bool, err error) {
	r, err := p.ledger.fence(ctx, group)
	if err != nil {
		return false, err
	}
	g, err := p.sharedLook(ctx, group)
	if _, asked := r.Removals[path.Base(machine)]; asked && errors.Is(err, provider.ErrRefused) {
		return true, nil // a listing that lacks the group says nothing of the request
	} else if err != nil {
		return false, err
	}
	return r.leaving(g, machine)
}

func (r *record) leaving(g live, machine string) (bool, error) {
	m, err := g.find(machine)
	if m == nil {
		return err == nil, err
	}
	return m.Deleting || !r.asked(*m).At.IsZero(), nil
}

// find returns neither a machine nor an error if the machine is gone.
func (g live) find(machine string) (*Machine, error) {
	name := path.Base(machine)
	if machineID(g.ID, name) != machine {
		return nil, provider.Refuse("%s is not a machine of %s", machine, g.ID)
	}
	if at := slices.IndexFunc(g.Machines, func(m Machine) bool { return m.Name == name }); at >= 0 {
		return &g.Machines[at], nil
	}
	return nil, nil
}

func (g live) atMinimum() error {
	return provider.Refuse("%s would fall below its minimum of %d", g.ID, g.bounds.Min)
}
