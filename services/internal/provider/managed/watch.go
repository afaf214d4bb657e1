package managed

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/provider"
	"evenkeel.dev/evenkeel/services/internal/service/async"
)

const parallelReads = 8

// poller is what one Watch knows. What cannot be read again is kept as it was.
type poller struct {
	*Provider
	listed  reading[[]Group]
	byID    map[string]*polledGroup
	ledgers reading[records]
	prepaid reading[prepaid]
	notices notices
	// whole is when everything was last read. In between, only the groups that are changing are.
	whole time.Time
}

// reading is the last good value of something, and the error of the last attempt.
type reading[T any] struct {
	value T
	at    time.Time
	err   error
}

func (r *reading[T]) take(value T, err error) {
	if r.err = err; err == nil {
		r.value, r.at = value, time.Now()
	}
}

type polledGroup struct {
	group    Group
	bounds   Bounds
	declared events.NodeGroup
	faults   []string
	members  reading[Members]
	// horizon is that of the listing from which members were read.
	horizon time.Time
}

type prepaid struct {
	reservations []events.Reservation
	commitments  []events.Commitment
	targets      map[string]string // group ID to its reservation
}

// Watch implements provider.Source. It polls slowly at rest, and quickly once the ledger shows a request.
func (p *Provider) Watch(ctx context.Context, report func(provider.Inventory)) error {
	written := make(chan struct{}, 1)
	defer async.Start(ctx, func(ctx context.Context) { p.followLedger(ctx, written) })()

	s := &poller{Provider: p, byID: map[string]*polledGroup{}}
	noticed := make(chan struct{}, 1)
	// Notices are read only after the first report, with which a command that just looks ends.
	listening := make(chan struct{})
	listen := sync.OnceFunc(func() { close(listening) })
	defer async.Start(ctx, func(ctx context.Context) { s.followNotices(ctx, listening, noticed) })()
	for delay := p.delays(); ; {
		s.refresh(ctx)
		switch {
		case ctx.Err() != nil:
			return nil
		case !s.listed.at.IsZero():
			s.notices.keepFor(s.byID)
			report(s.inventory())
			listen()
		case errors.Is(s.listed.err, ErrRejected) || errors.Is(s.listed.err, ErrFailed) || errors.Is(s.listed.err, ErrUnreachable):
			return s.listed.err
		}
		wait := time.Until(s.whole.Add(p.timing.Rest))
		if s.changing() {
			wait = delay()
		}
		for due := time.After(wait); due != nil; {
			select {
			case <-ctx.Done():
				return nil
			case <-noticed:
				report(s.inventory())
			case <-due:
				due = nil
			case <-written:
				delay, due = p.delays(), nil
				// The request follows its entry, and a plan's other orders come with it.
				pause(ctx, p.timing.Soon/2, nil)
			}
		}
	}
}

func (p *Provider) followLedger(ctx context.Context, written chan<- struct{}) {
	for warned := false; ; {
		delay := p.timing.Soon
		if err := p.ledger.follow(ctx, written); err != nil && ctx.Err() == nil {
			if delay = p.timing.Active; !warned {
				p.logger.Warn("cannot follow the ledger, so resizes show late; retrying", "error", err)
			}
			warned = true
		}
		if !pause(ctx, delay, nil) {
			return
		}
	}
}

func (s *poller) refresh(ctx context.Context) {
	s.ledgers.take(s.ledger.read(ctx))
	failing := s.listed.err != nil
	found, err := s.groups(ctx)
	if s.listed.take(found.all, err); err != nil {
		if !failing && ctx.Err() == nil {
			s.logger.Warn("cannot read the cloud", "error", s.listed.err)
		}
		return
	}
	whole := time.Since(s.whole) >= s.timing.Rest
	if whole {
		s.whole = time.Now()
	}
	known := s.byID
	s.byID = map[string]*polledGroup{}
	var reads errgroup.Group
	reads.SetLimit(parallelReads)
	for _, group := range s.listed.value {
		id := group.Spec().ID
		bounds, _ := s.scope.bounds(group.Spec()) // inventory reports it
		if bounds.Max == 0 || s.hidden(group.Spec()) {
			continue
		}
		g := known[id]
		if g == nil {
			g = &polledGroup{}
		}
		g.group, g.bounds, s.byID[id] = group, bounds, g
		if whole || s.unsettled(g) {
			reads.Go(func() error { return s.read(ctx, g, found.horizon) })
		}
	}
	_ = reads.Wait() // each group keeps its own error
	if cloud, ok := s.cloud.(Prepayer); ok && whole {
		s.prepaid.take(s.readPrepaid(ctx, cloud))
	}
	// A request that was accepted meanwhile must not be hidden by a read from before it.
	s.ledgers.take(s.ledger.read(ctx))
}

func (s *poller) read(ctx context.Context, g *polledGroup, horizon time.Time) error {
	if g.members.take(s.members(ctx, g.group)); g.members.err == nil {
		g.horizon = horizon
	}
	ctx, cancel := context.WithTimeout(ctx, s.timing.Request)
	defer cancel()
	g.declared, g.faults = g.group.Describe(ctx)
	return g.members.err
}

func (s *poller) readPrepaid(ctx context.Context, cloud Prepayer) (prepaid, error) {
	var groups []*Described
	for _, id := range slices.Sorted(maps.Keys(s.byID)) {
		g := s.byID[id]
		groups = append(groups, &Described{Group: g.group, Declared: g.declared, Members: g.members.value})
	}
	found := prepaid{targets: map[string]string{}}
	err := s.call(ctx, "prepaid", func(ctx context.Context) (err error) {
		found.reservations, found.commitments, err = cloud.Prepaid(ctx, groups)
		return err
	})
	for _, g := range groups {
		found.targets[g.Group.Spec().ID] = g.Declared.Reservation
	}
	return found, err
}

// hidden keeps a pool that we make out of the inventory until it can be grown.
func (s *poller) hidden(spec Spec) bool { return spec.Unfinished && s.scope.owns(spec) }

func (s *poller) changing() bool {
	for id, r := range s.ledgers.value {
		if s.byID[id] == nil && r.Creation.Accepted && r.Deletion.At.IsZero() && time.Since(r.Creation.At) < s.timing.Lag {
			return true
		}
	}
	return s.listed.err != nil || slices.ContainsFunc(slices.Collect(maps.Values(s.byID)), s.unsettled)
}

func (s *poller) unsettled(g *polledGroup) bool {
	m := g.members.value
	// One poll past the horizon shows the group as the cloud alone has it.
	asked := s.ledgers.value.of(g.group.Spec().ID).last()
	return g.members.err != nil || !g.horizon.After(asked) || m.Busy || m.Size != len(m.Machines) ||
		slices.ContainsFunc(m.Machines, func(m Machine) bool { return m.Deleting || !m.Running && m.Failure == "" })
}
