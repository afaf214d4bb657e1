package clusterapi

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"

	"evenkeel.dev/evenkeel/services/internal/provider"
)

const (
	// markKey stands beside the delete annotation, and says that it is ours.
	markKey        = "evenkeel.dev/removal"
	parallelWrites = 16
	// inFlight is the longest that the API server works on a request.
	inFlight = time.Minute
	// settleTime is how long a controller may go on acting on a count that it read earlier.
	settleTime = 2 * time.Second
)

// mark is stored as JSON. Since our role cannot annotate the group, the group's own
// generation is the record of the decrement: while it is unchanged, none was made.
type mark struct {
	Group      string    `json:"group"`
	Generation int64     `json:"generation"`
	Replicas   int       `json:"replicas"`
	Time       time.Time `json:"time"`
	Node       string    `json:"node,omitempty"`
	// Set names the MachineSet that is lowered in place of the group. Generation and Replicas are then its own.
	Set string `json:"set,omitempty"`
	// Kept says that the delete annotation was there before, and is to stay.
	Kept bool `json:"kept,omitempty"`
}

func (m mark) current(group *object) bool {
	return m.Generation == group.Generation && m.Replicas == group.replicas()
}

func ours(machine *object) bool { return machine.Annotations[markKey] != "" }

// markOn returns the zero mark, which is old and never current, for a damaged one.
func markOn(annotations map[string]string) (m mark) {
	if json.Unmarshal([]byte(annotations[markKey]), &m) != nil {
		return mark{}
	}
	return m
}

// annotationEdit is given the live Machine, and says whether to write the annotations.
type annotationEdit func(live *object, annotations map[string]string) (write bool, err error)

func (p *Provider) annotate(ctx context.Context, machine *object, edit annotationEdit, dryRun ...string) error {
	client, err := p.resource(ctx, p.removing, kindMachine, machine.Namespace)
	if err != nil {
		return err
	}
	return retry.RetryOnConflict(attempts, func() error {
		u, err := client.Get(ctx, machine.Name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		annotations := u.GetAnnotations()
		if annotations == nil {
			annotations = map[string]string{}
		}
		if write, err := edit(p.decode(u.DeepCopy()), annotations); !write {
			return err
		}
		u.SetAnnotations(annotations)
		_, err = client.Update(ctx, u, metav1.UpdateOptions{FieldManager: fieldManager, DryRun: dryRun})
		return err
	})
}

func (p *Provider) mark(ctx context.Context, machine *object, note mark, dryRun ...string) error {
	err := p.annotate(ctx, machine, func(live *object, annotations map[string]string) (bool, error) {
		if live.UID != machine.UID || live.deleting() || live.Status.NodeRef != machine.Status.NodeRef || ours(live) {
			return false, errChanged
		}
		note.Node = live.Status.NodeRef.Name
		if _, note.Kept = annotations[p.key(deleteKey)]; !note.Kept {
			annotations[p.key(deleteKey)] = note.Time.UTC().Format(time.RFC3339)
		}
		encoded, err := json.Marshal(note)
		annotations[markKey] = string(encoded)
		return err == nil, err
	}, dryRun...)
	if apierrors.IsNotFound(err) {
		return errChanged
	} else if err != nil {
		return fmt.Errorf("mark Machine %s: %w", machineID(machine), err)
	}
	return nil
}

// unmarkAll keeps trying until ctx ends: a later decrement would take a Machine that stays marked.
func (p *Provider) unmarkAll(ctx context.Context, machines []*object) error {
	var all errgroup.Group
	all.SetLimit(parallelWrites)
	for _, m := range machines {
		all.Go(func() error {
			return retryDelays().Until(ctx, true, true, func(ctx context.Context) (bool, error) {
				err := p.annotate(ctx, m, func(live *object, annotations map[string]string) (bool, error) {
					if !markOn(annotations).Kept {
						delete(annotations, p.key(deleteKey))
					}
					delete(annotations, markKey)
					return ours(live), nil
				})
				if err != nil && !apierrors.IsNotFound(err) {
					p.logger.Warn("cannot take the mark off a Machine; retrying", "machine", machineID(m), "error", err)
					return false, nil
				}
				return true, nil
			})
		})
	}
	return all.Wait()
}

// confirm waits until the marked Machines are going, or Cluster API owes no more
// deletions. Until then a mark must stay, or another Machine would go in its place.
func (p *Provider) confirm(ctx context.Context, before view, marked []*object) results {
	var after view
	var spared []*object
	owed := time.Now()
	delays := wait.Backoff{Duration: 50 * time.Millisecond, Factor: 1.5, Steps: 20, Cap: 5 * time.Second}.DelayFunc()
	err := delays.Until(ctx, false, true, func(ctx context.Context) (bool, error) {
		var err error
		if after, err = p.view(ctx, before.group.id()); err != nil {
			spared = nil
			return errors.Is(err, provider.ErrRefused), nil // the group is gone, and its Machines with it
		}
		if after.owesDeletion() {
			owed = time.Now()
		}
		spared = after.marked()
		return len(spared) == 0 || time.Since(owed) > settleTime, nil
	})
	if err == nil {
		err = p.unmarkAll(ctx, spared)
	}
	ended := results{}
	for _, m := range marked {
		id := machineID(m)
		ended[id] = err
		if live := after.all[id]; err == nil && live != nil && !live.deleting() {
			ended[id] = fmt.Errorf("the count of %s changed, but Cluster API did not delete Machine %s%s",
				before.group.id(), id, wentInstead(before, after))
		}
	}
	return ended
}

func wentInstead(before, after view) string {
	var went []string
	for _, m := range before.active() {
		if live := after.all[machineID(m)]; live == nil || live.deleting() {
			went = append(went, m.Name)
		}
	}
	if len(went) == 0 {
		return ""
	}
	return "; it deleted " + strings.Join(went, ", ")
}

// resume ends the removals whose marks an earlier process left in a group.
func (p *Provider) resume(ctx context.Context, v view, mayFinish bool) results {
	marked := v.marked()
	note := markOn(marked[0].Annotations)
	counter, err := p.counter(ctx, v, note.Set)
	if err != nil || !note.current(counter.object) {
		return p.confirm(ctx, v, marked)
	}
	// A young mark's decrement may still be on its way, and only making it ourselves shuts
	// that one out. Behind an old mark, the node may have been put to work again.
	if !mayFinish || time.Since(note.Time) > inFlight {
		err = provider.Refuse("the removal was interrupted at %s", note.Time.UTC().Format(time.RFC3339))
	}
	for i, m := range marked {
		if err == nil && markOn(m.Annotations).Node != m.Status.NodeRef.Name {
			err = provider.Refuse("Machine %s has a node now, %s", machineID(m), m.Status.NodeRef.Name)
		}
		if err == nil {
			err = v.objection(machineID(m), m.Status.NodeRef.Name, marked[:i])
		}
	}
	if err == nil {
		if err = p.decrement(ctx, counter, note, len(marked)); err == nil || errors.Is(err, errChanged) {
			return p.confirm(ctx, v, marked)
		}
	}
	err = errors.Join(p.unmarkAll(ctx, marked), err)
	ended := results{}
	for _, m := range marked {
		ended[machineID(m)] = err
	}
	return ended
}

// Recover implements provider.Resizer.
func (p *Provider) Recover(ctx context.Context) error {
	groups := map[string]bool{}
	for _, namespace := range p.namespaces() {
		machines, err := p.list(ctx, kindMachine, namespace, "")
		if err != nil && !errors.Is(err, errNotInstalled) {
			return fmt.Errorf("look for interrupted removals: %w", err)
		}
		for _, m := range machines {
			if ours(m) && !m.deleting() {
				groups[markOn(m.Annotations).Group] = true
			}
		}
	}
	var all errgroup.Group
	for _, namespace := range p.namespaces() {
		all.Go(func() error {
			// Without the rights to create groups there is nothing to clear, or nothing that we can.
			if err := (leftovers{p, namespace}).clearAll(ctx); err != nil && !apierrors.IsForbidden(err) && !errors.Is(err, errNotInstalled) {
				return fmt.Errorf("look for templates without a group: %w", err)
			}
			return nil
		})
	}
	for group := range groups {
		all.Go(func() error { return p.recoverGroup(ctx, group) })
	}
	return all.Wait()
}

func (p *Provider) recoverGroup(ctx context.Context, group string) error {
	release, err := p.removals.Hold(ctx, group)
	if err != nil {
		return err
	}
	defer release()
	v, err := p.view(ctx, group)
	if err != nil && !errors.Is(err, provider.ErrRefused) {
		return err
	}
	// A group that we do not discover belongs to another cluster's evenkeel.
	if err != nil || !p.discovers(v.group) || len(v.marked()) == 0 {
		return nil
	}
	for machine, err := range p.resume(ctx, v, true) {
		p.logger.Info("ended an interrupted removal", "machine", machine, "deleted", err == nil, "error", err)
	}
	return ctx.Err()
}
