package sandbox

import (
	"context"
	"slices"
	"strings"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
)

// unreadyAnnotation, set to "true" on a node, stops its kubelet.
const unreadyAnnotation = prefix + "unready"

// ours reports whether the sandbox is a node's kubelet. No other node is ever touched.
func ours(node *corev1.Node) bool { return strings.HasPrefix(node.Spec.ProviderID, providerScheme) }

func isReady(node *corev1.Node) bool {
	return slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
	})
}

func isNotReadyTaint(t corev1.Taint) bool { return t.Key == corev1.TaintNodeNotReady }

// setReady sets the condition and the taint that go together.
func setReady(node *corev1.Node, ready bool) {
	now := metav1.Now()
	condition := corev1.NodeCondition{
		Type: corev1.NodeReady, Status: corev1.ConditionTrue, Reason: "KubeletReady", LastHeartbeatTime: now, LastTransitionTime: now,
	}
	node.Spec.Taints = slices.DeleteFunc(node.Spec.Taints, isNotReadyTaint)
	if !ready {
		condition.Status, condition.Reason = corev1.ConditionFalse, "KubeletNotReady"
		node.Spec.Taints = append(node.Spec.Taints, corev1.Taint{Key: corev1.TaintNodeNotReady, Effect: corev1.TaintEffectNoSchedule})
	}
	node.Status.Conditions = slices.DeleteFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool { return c.Type == corev1.NodeReady })
	node.Status.Conditions = append(node.Status.Conditions, condition)
}

// writeReady returns the node as it is afterwards.
func (s *sandbox) writeReady(ctx context.Context, node *corev1.Node, ready bool) (_ *corev1.Node, err error) {
	if isReady(node) != ready {
		changed := node.DeepCopy()
		setReady(changed, ready)
		changed.Spec = node.Spec
		if node, err = s.kube.CoreV1().Nodes().UpdateStatus(ctx, changed, metav1.UpdateOptions{}); err != nil {
			return nil, err
		}
	}
	if slices.ContainsFunc(node.Spec.Taints, isNotReadyTaint) != ready {
		return node, nil
	}
	node = node.DeepCopy()
	setReady(node, ready)
	return s.kube.CoreV1().Nodes().Update(ctx, node, metav1.UpdateOptions{})
}

func (s *sandbox) registerNode(ctx context.Context, node *corev1.Node, drivers []storagev1.CSINodeDriver) error {
	storage := &storagev1.CSINode{ObjectMeta: metav1.ObjectMeta{Name: node.Name}, Spec: storagev1.CSINodeSpec{Drivers: drivers}}
	if _, err := s.kube.StorageV1().CSINodes().Create(ctx, storage, metav1.CreateOptions{}); unlessThere(err) != nil {
		return err
	}
	_, err := s.kube.CoreV1().Nodes().Create(ctx, node, metav1.CreateOptions{})
	return unlessThere(err)
}

// removeNode deletes a machine's node. Its pods follow when the deletion is seen.
func (s *sandbox) removeNode(ctx context.Context, machine *object) error {
	name, ok := strings.CutPrefix(machine.Spec.ProviderID, providerScheme)
	if !ok {
		return nil
	}
	if err := s.kube.CoreV1().Nodes().Delete(ctx, name, metav1.DeleteOptions{}); unlessGone(err) != nil {
		return err
	}
	return unlessGone(s.kube.StorageV1().CSINodes().Delete(ctx, name, metav1.DeleteOptions{}))
}

func (s *sandbox) syncNode(ctx context.Context, k key) error {
	node, ok := s.seen.nodes.get(k)
	if !ok || !ours(node) {
		return nil
	}
	if node.Annotations[bootingAnnotation] == "" {
		if _, err := s.writeReady(ctx, node, node.Annotations[unreadyAnnotation] != "true"); err != nil {
			return err
		}
	}
	return s.runDaemons(ctx, node)
}

// renewLease is a node's heartbeat, at half the pace at which it would be missed.
func (s *sandbox) renewLease(ctx context.Context, k key) error {
	leases := s.kube.CoordinationV1().Leases(corev1.NamespaceNodeLease)
	if _, ok := s.seen.nodes.get(k); !ok {
		return unlessGone(leases.Delete(ctx, k.name, metav1.DeleteOptions{}))
	}
	s.queue.AddAfter(k, wait.Jitter(16*time.Second, 0.25))
	lease, err := leases.Get(ctx, k.name, metav1.GetOptions{})
	renewed := coordinationv1.LeaseSpec{HolderIdentity: &k.name, LeaseDurationSeconds: new(int32(40)), RenewTime: new(metav1.NowMicro())}
	switch {
	case apierrors.IsNotFound(err):
		_, err = leases.Create(ctx, &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Name: k.name}, Spec: renewed}, metav1.CreateOptions{})
	case err == nil:
		lease.Spec = renewed
		_, err = leases.Update(ctx, lease, metav1.UpdateOptions{})
	}
	return err
}
