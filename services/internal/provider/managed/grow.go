package managed

import (
	"context"
	"errors"
	"time"

	"k8s.io/apimachinery/pkg/util/uuid"

	"evenkeel.dev/evenkeel/services/internal/provider"
)

// errUnsettled means that only a later read can tell what became of a request.
var errUnsettled = errors.New("the request got no answer, and is not repeated because it could count twice")

// Grow implements provider.Resizer. It returns once the cloud has accepted the growth, or a part of it.
func (p *Provider) Grow(ctx context.Context, group string, from, to int) error {
	if to <= from {
		return provider.Refuse("%d to %d is no growth", from, to)
	}
	r := &resize{Provider: p, id: group, from: from, to: to}
	err := r.run(ctx)
	return provider.GrowthError(group, err, r.unanswered && !errors.Is(err, ErrFailed))
}

// Retract implements provider.Retractor.
func (p *Provider) Retract(ctx context.Context, group string, from, to int) error {
	if to >= from {
		return provider.Refuse("%d to %d lowers nothing", from, to)
	}
	r := &resize{Provider: p, id: group, from: from, to: to}
	return r.run(ctx)
}

// resize is one order to change a group's size.
type resize struct {
	*Provider
	id       string
	from, to int
	// unanswered says that an attempt has left its request without a verdict.
	unanswered bool
	// token names the last attempt's request in the ledger.
	token string
}

func (s *resize) run(ctx context.Context) error {
	err := s.persist(ctx, func(ctx context.Context) error {
		return s.inTurn(ctx, s.id, func() error { return s.try(ctx) })
	})
	if errors.Is(err, ErrBusy) && !s.unanswered {
		return provider.Refuse("%s: %v", s.id, err)
	}
	return err
}

func (s *resize) try(ctx context.Context) error {
	g, err := s.look(ctx, s.id)
	if err != nil {
		return err
	}
	send := g.group.Grow
	if retractable, is := g.group.(Retractable); s.to < s.from && is {
		send = retractable.Retract
	} else if s.to < s.from {
		return provider.Refuse("the size of %s is lowered only by deleting machines", s.id)
	}
	var before, intent growth
	var reached bool
	err = s.ledger.update(ctx, s.id, func(r *record) (err error) {
		// A removal has seen the growth, and may have taken the size back to where it began.
		if reached = s.unanswered && r.Growth.Token == s.token && r.Growth.Accepted; reached {
			return nil
		}
		before = r.Growth
		reached, err = r.beginGrowth(g, s.from, s.to, time.Now())
		intent = r.Growth
		return err
	})
	if err != nil || reached {
		return err
	}
	s.token = intent.Token
	err = s.write(ctx, s.id, intent.At, func(ctx context.Context) error { return send(ctx, g.Members, intent.Growth) })
	if partial, is := errors.AsType[*PartialError](err); is && unapplied(err) {
		if intent.To = intent.From + partial.Done; errors.Is(err, ErrRejected) {
			intent.Shortfall = err.Error()
		}
		err = nil
	}
	s.unanswered = s.unanswered || err != nil && !unapplied(err)
	s.note(ctx, s.id, func(r *record) {
		switch {
		case r.Growth.Token != intent.Token || r.Growth.Accepted: // by another process
		case err == nil:
			r.Growth = intent
			r.acceptGrowth(g.Members, time.Now(), g.horizon)
		case unapplied(err):
			r.Growth = before
		default:
			r.Growth.At = time.Now() // it may have arrived only now
		}
	})
	return err
}

// beginGrowth notes the intent to resize, unless the group has the size already or must not get it.
func (r *record) beginGrowth(g live, from, to int, now time.Time) (reached bool, err error) {
	corrected := r.correct(g.Members, g.horizon)
	size, unanswered := corrected.Size, r.settleGrowth(g, now)
	switch {
	case g.barred != nil:
		return false, g.barred
	case r.Deletion.At.After(g.horizon):
		return false, provider.Refuse("%s is being deleted", g.ID)
	case size == to:
		return true, nil
	case size != from:
		return false, provider.Refuse("the size of %s is %d, not %d", g.ID, size, from)
	case to > max(from, g.bounds.Max):
		return false, provider.Refuse("%d is over the maximum of %s, which is %d", to, g.ID, g.bounds.Max)
	case to < from && to < g.bounds.Min:
		return false, g.atMinimum()
	case to < from && to < corrected.Staying():
		return false, provider.Refuse("lowering %s to %d would delete a machine", g.ID, to)
	case unanswered && (r.Growth.From != from || r.Growth.To != to):
		return false, provider.Refuse("%s may yet go from %d to %d, on a request that got no answer", g.ID, r.Growth.From, r.Growth.To)
	case unanswered && (g.GrowthAddsUp || to < from):
		return false, errUnsettled
	case g.Busy:
		return false, ErrBusy
	case !unanswered:
		r.Growth = growth{Growth: Growth{From: from, To: to, Token: string(uuid.NewUUID())}, Version: g.Version}
	}
	r.Growth.At = now
	return false, nil
}

// settleGrowth accepts an unanswered growth that a read shows, and says whether one is still in doubt.
func (r *record) settleGrowth(g live, now time.Time) (unanswered bool) {
	unanswered = !r.Growth.Accepted && r.Growth.At.After(g.horizon)
	if unanswered && r.correct(g.Members, g.horizon).Size == r.Growth.To {
		r.acceptGrowth(Members{Size: r.Growth.From}, now, g.horizon)
		return false
	}
	return unanswered
}

func (r *record) acceptGrowth(read Members, now, horizon time.Time) {
	r.Growth.request = request{At: now, Accepted: true}
	r.resized(read, r.Growth.To, now, horizon)
}

// note records the cloud's answer, also if ctx has ended. Without it the request stays in doubt, which is safe.
func (p *Provider) note(ctx context.Context, id string, change func(*record)) {
	err := p.ledger.update(context.WithoutCancel(ctx), id, func(r *record) error {
		change(r)
		return nil
	})
	if err != nil {
		p.logger.Warn("cannot record the cloud's answer", "group", id, "error", err)
	}
}
