package managed

import (
	"context"
	"errors"
	"time"

	"k8s.io/apimachinery/pkg/util/uuid"

	"evenkeel.dev/evenkeel/services/internal/provider"
)

// Grow implements provider.Resizer. It returns once the cloud has accepted the growth.
func (p *Provider) Grow(ctx context.Context, group string, from, to int) error {
	if to <= from {
		return provider.Refuse("%d to %d is no growth", from, to)
	}
	var unanswered bool
	err := p.persist(ctx, func(ctx context.Context) error {
		return p.inTurn(ctx, group, func() error { return p.tryGrow(ctx, group, from, to, &unanswered) })
	})
	if errors.Is(err, ErrBusy) && !unanswered {
		return provider.Refuse("%s: %v", group, err)
	}
	return provider.GrowthError(group, err)
}

// tryGrow sets unanswered if it leaves a request without a verdict.
func (p *Provider) tryGrow(ctx context.Context, id string, from, to int, unanswered *bool) error {
	g, err := p.look(ctx, id)
	if err != nil {
		return err
	}
	var before, intent growth
	var reached bool
	err = p.ledger.update(ctx, id, func(r *record) (err error) {
		before = r.Growth
		reached, err = r.beginGrowth(g, from, to, time.Now())
		intent = r.Growth
		return err
	})
	if err != nil || reached {
		return err
	}
	err = p.call(ctx, "write "+id, func(ctx context.Context) error { return g.group.Grow(ctx, g.Members, intent.Growth) })
	*unanswered = *unanswered || err != nil && !unapplied(err)
	p.note(ctx, id, func(r *record) {
		switch {
		case r.Growth.Token != intent.Token || r.Growth.Accepted: // by another process
		case err == nil:
			r.acceptGrowth(g.Members, time.Now(), g.horizon)
		case unapplied(err):
			r.Growth = before
		default:
			r.Growth.At = time.Now() // it may have arrived only now
		}
	})
	return err
}

// beginGrowth notes the intent to grow, unless the group has the size already or must not get it.
func (r *record) beginGrowth(g live, from, to int, now time.Time) (reached bool, err error) {
	size := r.correct(g.Members, g.horizon).Size
	unanswered := !r.Growth.Accepted && r.Growth.At.After(g.horizon)
	if unanswered && size == r.Growth.To {
		r.acceptGrowth(Members{Size: r.Growth.From}, now, g.horizon)
		unanswered = false
	}
	switch {
	case g.barred != nil:
		return false, g.barred
	case r.Deletion.At.After(g.horizon):
		return false, provider.Refuse("%s is being deleted", g.ID)
	case size == to:
		return true, nil
	case size != from:
		return false, provider.Refuse("%s has %d machines, not %d", g.ID, size, from)
	case to > g.bounds.Max:
		return false, provider.Refuse("%d is over the maximum of %s, which is %d", to, g.ID, g.bounds.Max)
	case unanswered && (r.Growth.From != from || r.Growth.To != to):
		return false, provider.Refuse("%s may yet grow from %d to %d, on a request that got no answer", g.ID, r.Growth.From, r.Growth.To)
	case g.Busy:
		return false, ErrBusy
	case !unanswered:
		r.Growth = growth{Growth: Growth{From: from, To: to, Token: string(uuid.NewUUID())}, Version: g.Version}
	}
	r.Growth.At = now
	return false, nil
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
