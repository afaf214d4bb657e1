// Package apiserver has the requests to the workload cluster that the actuator's parts share.
package apiserver

import (
	"context"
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

	"evenkeel.dev/evenkeel/services/internal/kube/clientset"
)

// FieldManager names the actuator in managedFields.
const FieldManager = "evenkeel"

var (
	// ErrNodeGone says that no node has the name.
	ErrNodeGone = errors.New("the node is gone")
	// Attempts paces the retries of one request, for about 3 seconds.
	Attempts = wait.Backoff{Duration: 10 * time.Millisecond, Factor: 1.8, Jitter: 0.3, Steps: 10}
)

// IsTaint matches a taint by its key and value.
func IsTaint(key, value string) func(corev1.Taint) bool {
	return func(t corev1.Taint) bool { return t.Key == key && t.Value == value }
}

// HasTaint goes by the key alone.
func HasTaint(node *corev1.Node, key string) bool {
	return slices.ContainsFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.Key == key })
}

// TaintValue is the time, as Cluster Autoscaler writes it.
func TaintValue() string { return strconv.FormatInt(time.Now().Unix(), 10) }

// Transient says that the same request may fare better.
func Transient(err error) bool {
	var status apierrors.APIStatus
	if errors.As(err, &status) {
		return status.Status().Code >= 500 || apierrors.IsTooManyRequests(err) || apierrors.IsConflict(err)
	}
	return !errors.Is(err, context.Canceled)
}

// Retry repeats a request for a few seconds while its errors are transient.
func Retry[T any](request func() (T, error)) (result T, err error) {
	err = retry.OnError(Attempts, Transient, func() (err error) {
		result, err = request()
		return err
	})
	return result, err
}

// Node reads one node by listing, which every role for Cluster Autoscaler allows.
func Node(ctx context.Context, client clientset.Interface, name string) (*corev1.Node, error) {
	named := metav1.ListOptions{FieldSelector: fields.OneTermEqualSelector("metadata.name", name).String()}
	list, err := Retry(func() (*corev1.NodeList, error) { return client.CoreV1().Nodes().List(ctx, named) })
	if err != nil {
		return nil, err
	}
	if len(list.Items) == 0 {
		return nil, ErrNodeGone
	}
	return &list.Items[0], nil
}

// EditNode updates a node if edit returns true. Cluster Autoscaler's role has no patch on nodes.
func EditNode(ctx context.Context, client clientset.Interface, name string, edit func(*corev1.Node) (bool, error)) error {
	var verdict error
	err := retry.OnError(Attempts, Transient, func() error {
		var node *corev1.Node
		var write bool
		if node, verdict = Node(ctx, client, name); verdict == nil {
			write, verdict = edit(node)
		}
		if !write {
			return nil
		}
		_, err := client.CoreV1().Nodes().Update(ctx, node, metav1.UpdateOptions{FieldManager: FieldManager})
		return err
	})
	if apierrors.IsNotFound(err) {
		return ErrNodeGone
	}
	return errors.Join(err, verdict)
}

// IgnoreGone is for requests that are moot once their node is gone.
func IgnoreGone(err error) error {
	if errors.Is(err, ErrNodeGone) {
		return nil
	}
	return err
}
