package actuator

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
)

const (
	softTaint = "DeletionCandidateOfClusterAutoscaler"
	// unneededKey holds the value of the soft taint, if that is ours.
	unneededKey = "evenkeel.dev/unneeded"
	// softTaintPeriod is the time that the bulk limits apply to: one loop of Cluster Autoscaler.
	softTaintPeriod = 10 * time.Second
	// cleanUpCount is the bulk limit for taking soft taints off once they are switched off.
	cleanUpCount = 10
)

// keepSoftTaints steers new pods away from the nodes that the last plan found unneeded.
func (t *term) keepSoftTaints(ctx context.Context, tainted sets.Set[string]) {
	var unneeded []string
	var again <-chan time.Time
	var began time.Time
	var writes int
	var spent time.Duration
	for {
		select {
		case <-ctx.Done():
			return
		case unneeded = <-t.unneeded:
		case <-again:
		}
		if time.Since(began) >= softTaintPeriod {
			began, writes, spent = time.Now(), 0, 0
		}
		limits, wanted := t.rules.Load().Drain, sets.New(unneeded...)
		if limits.SoftTaintCount == 0 {
			clear(wanted)
		}
		// Nodes that are needed again come first.
		for _, node := range slices.Concat(sets.List(tainted.Difference(wanted)), sets.List(wanted.Difference(tainted))) {
			if writes >= cmp.Or(limits.SoftTaintCount, cleanUpCount) || spent > limits.SoftTaintTime {
				break
			}
			start := time.Now()
			t.flipSoftTaint(ctx, node, tainted)
			writes, spent = writes+1, spent+time.Since(start)
		}
		if again = nil; !tainted.Equal(wanted) {
			again = time.After(softTaintPeriod - time.Since(began))
		}
	}
}

func (t *term) flipSoftTaint(ctx context.Context, node string, tainted sets.Set[string]) {
	edit, note := addSoftTaint, tainted.Insert
	if tainted.Has(node) {
		edit, note = removeSoftTaint, tainted.Delete
	}
	if err := t.editNode(ctx, node, edit); err == nil || errors.Is(err, errNodeGone) {
		note(node)
	} else if ctx.Err() == nil {
		t.logger.Warn("cannot change a soft taint; retrying", "node", node, "error", err)
	}
}

func addSoftTaint(node *corev1.Node) (bool, error) {
	if hasTaint(node, softTaint) {
		return false, nil
	}
	value := taintValue()
	metav1.SetMetaDataAnnotation(&node.ObjectMeta, unneededKey, value)
	node.Spec.Taints = append(node.Spec.Taints, corev1.Taint{Key: softTaint, Value: value, Effect: corev1.TaintEffectPreferNoSchedule})
	return true, nil
}

func removeSoftTaint(node *corev1.Node) (bool, error) {
	value, ours := node.Annotations[unneededKey]
	delete(node.Annotations, unneededKey)
	node.Spec.Taints = slices.DeleteFunc(node.Spec.Taints, isTaint(softTaint, value))
	return ours, nil
}
