package actuator

import (
	"context"
	"errors"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/tools/pager"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/fit"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
	"evenkeel.dev/evenkeel/services/internal/provider"
)

// providerPatience is how long one group that the provider cannot settle holds up the others.
const providerPatience = 10 * time.Second

// recover ends the drains that an earlier actuator left, and returns the nodes that have our soft taint.
func (t *term) recover(ctx context.Context) sets.Set[string] {
	settled := make(chan struct{})
	t.tasks.Go(func() {
		defer close(settled)
		_ = t.persist(ctx, "cannot look for interrupted removals; retrying", func() error { return t.Provider.Recover(ctx) }) // fails only as ctx ends
	})
	select {
	case <-settled:
	case <-time.After(providerPatience):
	}
	softTainted := sets.New[string]()
	nodes := pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		return t.kube.CoreV1().Nodes().List(ctx, options)
	})
	err := t.persist(ctx, "cannot look for interrupted drains; retrying", func() error {
		return nodes.EachListItem(ctx, metav1.ListOptions{}, func(o runtime.Object) error {
			node := o.(*corev1.Node)
			if metav1.HasAnnotation(node.ObjectMeta, unneededKey) {
				softTainted.Insert(node.Name)
			}
			t.adopt(ctx, node)
			return nil
		})
	})
	if err == nil {
		close(t.recovered)
	}
	return softTainted
}

// noticeNodes catches a taint that an earlier actuator's last request wrote after we had looked.
func (t *term) noticeNodes(ctx context.Context, changes *events.Changes) {
	if slices.ContainsFunc(changes.Removed, func(ref events.Ref) bool { return ref.Field == state.FieldNodes }) {
		t.drains.forgetRemoved(func(node string) bool { return t.log.State().Nodes[node] == nil })
	}
	for _, n := range changes.Nodes {
		if t.dryRun || !slices.ContainsFunc(n.Taints, func(taint events.Taint) bool { return taint.Key == fit.DrainTaint }) || t.drains.has(n.Name) {
			continue
		}
		t.tasks.Go(func() {
			_ = t.persist(ctx, "cannot read a tainted node; retrying", func() error { // fails only as ctx ends
				node, err := t.node(ctx, n.Name)
				if err == nil {
					t.adopt(ctx, node)
				} else if !errors.Is(err, errNodeGone) {
					return err
				}
				return nil
			})
		})
	}
}

// adopt ends the drain that a node's mark names, unless a task has the node.
func (t *term) adopt(ctx context.Context, node *corev1.Node) {
	mark, marked := markOf(node)
	d := &drain{order: order{plan: mark.Plan, id: mark.Order, group: mark.NodeGroup, node: node.Name}, machine: mark.Machine}
	if !marked || t.drains.add(d) != nil {
		return
	}
	t.start(ctx, "recover", d.order, "deleted machine "+d.machine, func(ctx context.Context) error {
		err := t.resume(ctx, d)
		t.drains.end(d, err == nil)
		return err
	})
}

// resume finishes an interrupted drain if its machine is going already, and otherwise undoes it.
func (t *term) resume(ctx context.Context, d *drain) error {
	var leaving bool
	err := t.persist(ctx, "cannot tell whether a drained node's machine is going; retrying", func() (err error) {
		if leaving, err = t.Provider.Spare(ctx, d.group, d.machine); errors.Is(err, provider.ErrRefused) {
			return nil
		}
		return err
	})
	switch {
	case err != nil:
		return errHandedOver
	case leaving:
		return t.settle(ctx, d, t.Provider.Remove(ctx, d.group, d.machine, d.node))
	}
	return t.undo(ctx, d, refuse("the drain was interrupted, and has been undone"))
}
