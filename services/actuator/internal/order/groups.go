package order

import (
	"context"
	"maps"
	"sync/atomic"
	"time"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
	"evenkeel.dev/evenkeel/services/internal/provider"
	"evenkeel.dev/evenkeel/services/internal/service/async"
)

// deletionTimeout bounds the attempts to have a deletion accepted.
const deletionTimeout = 2 * time.Minute

var errCannotCreate = provider.Refuse("the provider cannot create or delete groups")

// Groups carries out the orders that create and delete node groups.
type Groups struct {
	orders *Runner
	// creator is nil if the provider is none.
	creator provider.Creator
	pause   atomic.Pointer[events.Pause]
	// creating holds the creations under way, by order.
	creating map[string]*creation
}

// creation is one order, which later plans may repeat.
type creation struct {
	group string
	// repeated has a token once a recent plan has the order, and shown once the watcher has seen the group.
	repeated, shown chan struct{}
	// The rest may be read once done is closed.
	done chan struct{}
	err  error
	// wanted says that the planner still waited for the group when its creation began.
	wanted bool
}

// NewGroups returns one with no order under way.
func NewGroups(orders *Runner, p provider.Resizer) *Groups {
	creator, _ := p.(provider.Creator)
	return &Groups{orders: orders, creator: creator, creating: map[string]*creation{}}
}

// See notes the pauses, and which groups have shown.
func (g *Groups) See(s *state.State) {
	g.pause.Store(new(s.Pause))
	maps.DeleteFunc(g.creating, func(_ string, c *creation) bool { return closed(c.done) })
	for _, c := range g.creating {
		if s.NodeGroups[c.group] != nil {
			async.Signal(c.shown)
		}
	}
}

func closed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

// Create starts a plan's new creations. It must come before Resizer.Grow.
func (g *Groups) Create(ctx context.Context, s *state.State, plan *events.Plan) {
	for _, create := range plan.CreateGroups {
		o := Of(plan, create.Order, create.NodeGroup, "", "")
		if g.creating[o.ID] == nil && g.orders.Admit(o) {
			g.start(ctx, s, o, create)
		}
		if c := g.creating[o.ID]; c != nil && o.Late() == nil {
			async.Signal(c.repeated)
		}
	}
}

func (g *Groups) start(ctx context.Context, s *state.State, o Order, create events.CreateGroup) {
	c := &creation{group: o.Group, repeated: make(chan struct{}, 1), shown: make(chan struct{}, 1), done: make(chan struct{})}
	g.creating[o.ID] = c
	if o.Late() != nil && s.NodeGroups[o.Group] != nil {
		async.Signal(c.shown)
	}
	limit := s.Settings.Nodes.ProvisionTime // after which the planner gives the group up
	g.orders.Start(ctx, "create", o, "created with machine type "+create.MachineType, func(ctx context.Context) error {
		defer close(c.done)
		ctx, cancel := context.WithTimeout(ctx, limit)
		defer cancel()
		switch c.err = c.awaitTurn(ctx, o); {
		case c.err != nil:
		case g.creator == nil:
			c.err = errCannotCreate
		case c.wanted && g.pause.Load().ScaleUp:
			c.err = provider.Refuse("scale-up is paused")
		default:
			c.err = g.creator.Create(ctx, create)
		}
		return c.err
	})
}

// awaitTurn holds an old order, which a new leader has found in the log, until there is a sign that it still stands.
func (c *creation) awaitTurn(ctx context.Context, o Order) error {
	select {
	case <-c.repeated:
		c.wanted = true
	case <-c.shown:
	case <-time.After(lookBack):
		return o.Late()
	case <-ctx.Done():
		return ctx.Err()
	}
	return nil
}

// of returns the creation that a plan's scale-up of a group must wait for, or nil.
func (g *Groups) of(plan *events.Plan, group string) *creation {
	for _, create := range plan.CreateGroups {
		if create.NodeGroup == group {
			return g.creating[create.Order]
		}
	}
	return nil
}

// await returns the scale-up that follows a creation. Its time to begin starts only now. The creation may be nil.
func (c *creation) await(ctx context.Context, up Order) (Order, error) {
	if c == nil {
		return up, nil
	}
	<-c.done
	switch {
	case ctx.Err() != nil:
		return up, ErrHandedOver
	case c.err != nil:
		return up, provider.Refuse("the group was not created")
	case c.wanted:
		up.Planned = events.At(time.Now())
	}
	return up, nil
}

// Delete starts a plan's deletions.
func (g *Groups) Delete(ctx context.Context, plan *events.Plan) {
	for _, deletion := range plan.DeleteGroups {
		o := Of(plan, deletion.Order, deletion.NodeGroup, "", "")
		if !g.orders.Admit(o) {
			continue
		}
		g.orders.Start(ctx, "delete", o, "deleted the group", func(ctx context.Context) error {
			switch err := o.Late(); {
			case err != nil:
				return err
			case g.creator == nil:
				return errCannotCreate
			case g.pause.Load().ScaleDown:
				return provider.Refuse("scale-down is paused")
			}
			ctx, cancel := context.WithTimeout(ctx, deletionTimeout)
			defer cancel()
			return g.creator.Delete(ctx, o.Group)
		})
	}
}
