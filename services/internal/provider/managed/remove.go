package managed

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"time"

	"evenkeel.dev/evenkeel/services/internal/provider"
)

// removalPatience is how long a removal waits for its chance. An operation of the cloud takes minutes.
const removalPatience = 10 * time.Minute

// Remove implements provider.Resizer. It returns once the cloud shows the machine going, or
// surely will not delete it: after an error the actuator opens the node to pods again.
func (p *Provider) Remove(ctx context.Context, group, machine, node string) error {
	// It may wait for minutes behind another batch.
	p.drained.Store(node, time.Now())
	defer p.drained.Delete(node)
	return p.removals.Do(ctx, group, machine, node, func(nodes map[string]string) map[string]error {
		s := &shrink{Provider: p, id: group, open: nodes, ended: map[string]error{}, instances: map[string]string{}}
		return s.run(ctx)
	})
}

// shrink is one batch of removals from a group.
type shrink struct {
	*Provider
	id string
	// open gives the node of each machine that has no result in ended yet.
	open  map[string]string
	ended map[string]error
	// instances has each machine's Instance as it was first read, by name.
	instances map[string]string
	// failure is the cloud's answer to a request that it may have carried out. That one is not made again.
	failure error
}

func (s *shrink) end(machine string, err error) {
	s.ended[machine] = err
	delete(s.open, machine)
}

func (s *shrink) run(ctx context.Context) map[string]error {
	deadline := time.Now().Add(removalPatience)
	for delay := s.delays(); ; {
		err := s.inTurn(ctx, s.id, func() error { return s.try(ctx) })
		if errors.Is(err, ErrFailed) {
			s.failure = err
		}
		if err != nil && (final(err) || time.Now().After(deadline)) {
			s.giveUp(ctx, err)
		}
		if len(s.open) == 0 {
			return s.ended
		}
		if err != nil && !errors.Is(err, ErrBusy) && ctx.Err() == nil {
			s.logger.Warn("cannot delete machines yet; retrying", "group", s.id, "error", err)
		}
		if !pause(ctx, delay(), err) {
			<-ctx.Done() // any earlier, and the node would be opened while its machine may go
			for machine := range s.open {
				s.end(machine, ctx.Err())
			}
			return s.ended
		}
	}
}

// giveUp ends the removals for which no request is noted. Only a read can show that one which is has come to nothing.
func (s *shrink) giveUp(ctx context.Context, cause error) {
	all, err := s.ledger.read(ctx)
	if err != nil {
		return
	}
	if errors.Is(cause, ErrBusy) {
		cause = provider.Refuse("%s: %v", s.id, cause)
	}
	for machine := range s.open {
		if _, asked := all.of(s.id).Removals[path.Base(machine)]; !asked {
			s.end(machine, cause)
		}
	}
}

// gone says whether the cloud has taken the machine that the batch began with.
func (s *shrink) gone(m *Machine) bool {
	if m == nil {
		return true
	}
	s.instances[m.Name] = cmp.Or(s.instances[m.Name], m.Instance)
	return m.Deleting || m.replaces(s.instances[m.Name])
}

// try ends the removals that can be ended, and asks the cloud for those that are due.
func (s *shrink) try(ctx context.Context) error {
	g, err := s.look(ctx, s.id)
	if err != nil {
		return err
	}
	objections, nodes := map[string]error{}, &nodeFinder{Provider: s.Provider}
	for machine, node := range s.open {
		if m, err := g.find(machine); s.gone(m) {
			s.end(machine, err)
		} else if objections[machine] = cmp.Or(nodes.objection(ctx, g, *m, node), s.remade(ctx, node), s.failure); !final(objections[machine]) {
			return objections[machine]
		}
	}
	if len(s.open) == 0 {
		return nil
	}
	var c choice
	err = s.ledger.update(ctx, s.id, func(r *record) error {
		c = r.beginRemovals(g, objections, time.Now())
		return nil
	})
	if err != nil {
		return err
	}
	for machine, err := range c.ended {
		s.end(machine, err)
	}
	switch {
	case len(c.due) == 0:
		return nil
	case g.Busy:
		return ErrBusy
	}
	for i, m := range c.due {
		c.due[i].Node = nodes.found[m.Name]
	}
	return s.request(ctx, g, c)
}

// remade refuses a node that has registered while the removal waited: a cloud
// that repairs a machine keeps its name, and the new node was never drained.
func (s *shrink) remade(ctx context.Context, node string) error {
	found, _ := s.drained.Load(node)
	began, known := found.(time.Time)
	if node == "" || !known || time.Since(began) < s.timing.Active { // no machine boots so fast
		return nil
	}
	nodes, err := s.nodesNamed(ctx, node)
	if len(nodes) > 0 && nodes[0].CreationTimestamp.After(began) {
		return provider.Refuse("node %s has been made again since its drain", node)
	}
	return err
}

func (s *shrink) request(ctx context.Context, g live, c choice) error {
	err := s.write(ctx, s.id, c.noted, func(ctx context.Context) error { return g.group.Delete(ctx, c.due) })
	accepted, sent := 0, len(c.due)
	if partial, is := errors.AsType[*PartialError](err); is {
		accepted, sent = partial.Done, partial.Done+1
	} else if err == nil {
		accepted = sent
	}
	if unapplied(err) {
		sent = accepted
	}
	s.note(ctx, s.id, func(r *record) {
		if accepted > 0 {
			r.resized(g.Members, max(r.correct(g.Members, g.horizon).Size-accepted, 0), time.Now(), g.horizon)
		}
		for i, m := range c.due {
			switch {
			case r.asked(m).Accepted: // by another process
			case i < sent: // without an answer, it may have arrived only now
				r.Removals[m.Name] = g.removalOf(m, request{At: time.Now(), Accepted: i < accepted})
			case c.earlier[m.Name].At.IsZero():
				delete(r.Removals, m.Name)
			default:
				r.Removals[m.Name] = g.removalOf(m, c.earlier[m.Name])
			}
		}
	})
	if err != nil {
		return fmt.Errorf("delete machines of %s: %w", s.id, err)
	}
	return nil
}

// choice is what to do about a batch. A machine that is neither due nor ended is waited for.
type choice struct {
	due   []Machine
	ended map[string]error
	// earlier has the unanswered requests for machines that are due, by name.
	earlier map[string]request
	noted   time.Time
}

// beginRemovals decides on machines that the cloud shows as staying, each given with what speaks
// against its removal. Unless the group is busy, it notes the intent to delete those that are due.
func (r *record) beginRemovals(g live, objections map[string]error, now time.Time) choice {
	c := choice{ended: map[string]error{}, earlier: map[string]request{}, noted: now}
	// Removals wait for a growth that is in doubt, or the size that they leave would be noted too low.
	inDoubt := r.settleGrowth(g, now)
	spare := r.spare(g)
	for _, machine := range slices.Sorted(maps.Keys(objections)) {
		m, _ := g.find(machine) // the caller has found it
		asked, objection, left := r.asked(*m), objections[machine], spare
		pending := asked.pending(g) || asked.Accepted && g.HidesDeletions
		if pending {
			c.earlier[m.Name] = asked
		} else {
			delete(r.Removals, m.Name)
			left-- // spare has counted a pending one
		}
		if left < 0 {
			objection = cmp.Or(objection, g.atMinimum())
		}
		switch {
		case asked.Accepted && g.HidesDeletions:
			c.ended[machine] = nil
		case pending && (asked.Accepted || objection != nil || g.DeletionAddsUp):
		case asked.Accepted:
			c.ended[machine] = fmt.Errorf("the cloud agreed to delete machine %s, but has not: %s", machine, cmp.Or(g.Failure, "it gives no reason"))
		case objection != nil:
			c.ended[machine] = objection
		case inDoubt:
		default:
			c.due, spare = append(c.due, *m), left
			if !g.Busy {
				r.Removals[m.Name] = g.removalOf(*m, request{At: now})
			}
		}
	}
	return c
}

// spare is how many machines the group has over its minimum, if every pending request is carried out.
func (r *record) spare(g live) int {
	corrected := r.correct(g.Members, g.horizon)
	spare := min(corrected.Size, corrected.Staying()) - g.bounds.Min
	for _, m := range corrected.Machines {
		if !m.Deleting && r.asked(m).pending(g) {
			spare--
		}
	}
	return spare
}

// Staying counts the machines that are not being deleted.
func (m Members) Staying() (n int) {
	for _, machine := range m.Machines {
		if !machine.Deleting {
			n++
		}
	}
	return n
}
