package subsets

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"evenkeel.dev/evenkeel/services/internal/kube/united"
	"evenkeel.dev/evenkeel/services/internal/service/controller"
)

// apply carries out a decision, as far as the first failure: a subset does not shrink if another could not grow.
func (v visit) apply(ctx context.Context, c *united.Checked, d *united.Decision) error {
	if err := v.validate(ctx, c, d.Writes); err != nil {
		return err
	}
	if err := v.keepHistory(ctx, c, d.Status); err != nil {
		return fmt.Errorf("keep revisions: %w", err)
	}
	done, err := v.change(ctx, c, d)
	v.record(ctx, d.Partial(done))
	if err != nil {
		return err
	}
	return v.updatePods(ctx, d)
}

// validate has the API server judge each new shape of workload before anything changes.
func (v visit) validate(ctx context.Context, c *united.Checked, writes []united.Write) error {
	for _, w := range writes {
		if !w.Reshape {
			continue
		}
		err := v.write(ctx, c.WorkloadKind, w, metav1.DryRunAll)
		if apierrors.IsInvalid(err) || apierrors.IsBadRequest(err) {
			return refusal{err}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// change sends the writes and then the deletions, and returns how many of them succeeded.
func (v visit) change(ctx context.Context, c *united.Checked, d *united.Decision) (done int, err error) {
	for _, w := range d.Writes {
		if err := v.write(ctx, c.WorkloadKind, w); err != nil {
			return done, err
		}
		done++
	}
	for _, w := range d.Obsolete {
		same := &metav1.Preconditions{UID: &w.UID}
		options := metav1.DeleteOptions{Preconditions: same, PropagationPolicy: new(metav1.DeletePropagationBackground)}
		err := v.Dynamic.Resource(w.Kind.Resource).Namespace(w.Namespace).Delete(ctx, w.Name, options)
		if controller.IgnoreNotFound(err) != nil {
			return done, err
		}
		done++
	}
	return done, nil
}

func (v visit) write(ctx context.Context, kind *united.Kind, w united.Write, dryRun ...string) (err error) {
	client := v.Dynamic.Resource(kind.Resource).Namespace(v.key.Namespace)
	if w.Create {
		_, err = client.Create(ctx, w.Object, metav1.CreateOptions{DryRun: dryRun})
	} else {
		_, err = client.Update(ctx, w.Object, metav1.UpdateOptions{DryRun: dryRun})
	}
	if err != nil {
		return fmt.Errorf("subset %s: %w", w.Subset, err)
	}
	return nil
}

func (v visit) updatePods(ctx context.Context, d *united.Decision) error {
	pods := v.Core.Pods(v.key.Namespace)
	for _, label := range d.Labels {
		patch := fmt.Appendf(nil, `{"metadata":{"labels":{%q:%q}}}`, united.ReservedLabel, label.Reserved)
		if _, err := pods.Patch(ctx, label.Pod, types.MergePatchType, patch, metav1.PatchOptions{}); controller.IgnoreNotFound(err) != nil {
			return err
		}
	}
	for _, pod := range d.Blockers {
		// The version spares a pod that has become ready since.
		unchanged := &metav1.Preconditions{UID: &pod.UID, ResourceVersion: &pod.ResourceVersion}
		if err := pods.Delete(ctx, pod.Name, metav1.DeleteOptions{Preconditions: unchanged}); controller.IgnoreNotFound(err) != nil {
			return err
		}
	}
	return nil
}

// keepHistory records the template as the newest revision, and prunes the oldest.
func (v visit) keepHistory(ctx context.Context, c *united.Checked, next united.Status) error {
	old := c.Status
	if old.ObservedGeneration == c.Generation && old.CurrentRevision == next.CurrentRevision &&
		old.UpdateStatus.UpdatedRevision == c.Revision {
		return nil
	}
	client := v.Apps.ControllerRevisions(c.Namespace)
	list, err := client.List(ctx, metav1.ListOptions{LabelSelector: c.Selector.String()})
	if err != nil {
		return err
	}
	newest, expired := c.History(list.Items, next.CurrentRevision)
	switch {
	case newest == nil:
	case newest.UID == "":
		_, err = client.Create(ctx, newest, metav1.CreateOptions{})
	default:
		_, err = client.Update(ctx, newest, metav1.UpdateOptions{})
	}
	for i := 0; err == nil && i < len(expired); i++ {
		err = controller.IgnoreNotFound(client.Delete(ctx, expired[i], metav1.DeleteOptions{}))
	}
	return err
}
