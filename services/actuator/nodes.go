package actuator

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"

	"evenkeel.dev/evenkeel/services/internal/decide/fit"
)

const (
	fieldManager = "evenkeel"
	// drainKey holds a drainMark.
	drainKey = "evenkeel.dev/drain"
)

var (
	errNodeGone = errors.New("the node is gone")
	// attempts paces the retries of one request, for about 3 seconds.
	attempts = wait.Backoff{Duration: 10 * time.Millisecond, Factor: 1.8, Jitter: 0.3, Steps: 10}
)

// drainMark is stored as JSON, in the same write as the taint and the cordon that it claims.
type drainMark struct {
	Plan      string `json:"plan"`
	Order     string `json:"order"`
	NodeGroup string `json:"nodeGroup"`
	Machine   string `json:"machine"`
	// Taint is the value of our taint.
	Taint    string `json:"taint"`
	Cordoned bool   `json:"cordoned,omitempty"`
}

func markOf(node *corev1.Node) (mark drainMark, ok bool) {
	err := json.Unmarshal([]byte(node.Annotations[drainKey]), &mark)
	return mark, err == nil && mark.Order != ""
}

func isTaint(key, value string) func(corev1.Taint) bool {
	return func(t corev1.Taint) bool { return t.Key == key && t.Value == value }
}

func hasTaint(node *corev1.Node, key string) bool {
	return slices.ContainsFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.Key == key })
}

// taintValue is the time, as Cluster Autoscaler writes it.
func taintValue() string { return strconv.FormatInt(time.Now().Unix(), 10) }

// passing says that the same request may fare better.
func passing(err error) bool {
	var status apierrors.APIStatus
	if errors.As(err, &status) {
		return status.Status().Code >= 500 || apierrors.IsTooManyRequests(err) || apierrors.IsConflict(err)
	}
	return !errors.Is(err, context.Canceled)
}

// insist retries a request for a few seconds while its errors are passing ones.
func insist[T any](request func() (T, error)) (result T, err error) {
	err = retry.OnError(attempts, passing, func() (err error) {
		result, err = request()
		return err
	})
	return result, err
}

// node reads one node by listing, which every role for Cluster Autoscaler allows.
func (a *actuator) node(ctx context.Context, name string) (*corev1.Node, error) {
	list, err := insist(func() (*corev1.NodeList, error) {
		return a.kube.CoreV1().Nodes().List(ctx, metav1.ListOptions{FieldSelector: fields.OneTermEqualSelector("metadata.name", name).String()})
	})
	if err != nil {
		return nil, err
	}
	if len(list.Items) == 0 {
		return nil, errNodeGone
	}
	return &list.Items[0], nil
}

// editNode updates a node if edit returns true. Cluster Autoscaler's role has no patch on nodes.
func (a *actuator) editNode(ctx context.Context, name string, edit func(*corev1.Node) (bool, error)) error {
	var verdict error
	err := retry.OnError(attempts, passing, func() error {
		var node *corev1.Node
		var write bool
		if node, verdict = a.node(ctx, name); verdict == nil {
			write, verdict = edit(node)
		}
		if !write {
			return nil
		}
		_, err := a.kube.CoreV1().Nodes().Update(ctx, node, metav1.UpdateOptions{FieldManager: fieldManager})
		return err
	})
	if apierrors.IsNotFound(err) {
		return errNodeGone
	}
	return errors.Join(err, verdict)
}

func (t *term) taint(ctx context.Context, d *drain) error {
	return t.editNode(ctx, d.node, func(node *corev1.Node) (bool, error) {
		mark, marked := markOf(node)
		switch {
		case marked && mark.Order == d.id:
			return false, nil // by an attempt whose answer was lost
		case marked || hasTaint(node, fit.DrainTaint):
			return false, refuse("the node is already being removed")
		}
		if err := pinned(node); err != nil {
			return false, err
		}
		mark = drainMark{Plan: d.plan, Order: d.id, NodeGroup: d.group, Machine: d.machine, Taint: taintValue(), Cordoned: t.rules.Load().Drain.Cordon && !node.Spec.Unschedulable}
		encoded, err := json.Marshal(mark)
		metav1.SetMetaDataAnnotation(&node.ObjectMeta, drainKey, string(encoded))
		node.Spec.Taints = append(node.Spec.Taints, corev1.Taint{Key: fit.DrainTaint, Value: mark.Taint, Effect: corev1.TaintEffectNoSchedule})
		node.Spec.Unschedulable = node.Spec.Unschedulable || mark.Cordoned
		return err == nil, err
	})
}

// untaint takes back what the drain's own mark claims, and tries until it has or ctx ends.
func (t *term) untaint(ctx context.Context, d *drain) error {
	return t.persist(ctx, "cannot undo a drain; retrying", func() error {
		err := t.editNode(ctx, d.node, func(node *corev1.Node) (bool, error) {
			mark, _ := markOf(node)
			if mark.Order != d.id {
				return false, nil
			}
			delete(node.Annotations, drainKey)
			node.Spec.Taints = slices.DeleteFunc(node.Spec.Taints, isTaint(fit.DrainTaint, mark.Taint))
			node.Spec.Unschedulable = node.Spec.Unschedulable && !mark.Cordoned
			return true, nil
		})
		if errors.Is(err, errNodeGone) {
			return nil
		}
		return err
	})
}
