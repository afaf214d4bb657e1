package faults_test

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"evenkeel.dev/evenkeel/services/internal/service/async"
)

// controllers play kube-scheduler and kube-controller-manager, as far as the load needs them. The sandbox plays the kubelets.
type controllers struct {
	kube    kubernetes.Interface
	witness *witness
}

func (k controllers) run(ctx context.Context) {
	for range k.witness.changed {
		time.Sleep(50 * time.Millisecond)
		var err error
		for _, set := range byName(k.witness.snapshot().sets) {
			err = errors.Join(err, k.syncSet(ctx, set))
		}
		for _, pod := range k.witness.snapshot().podsOn("") {
			err = errors.Join(err, k.schedule(ctx, pod))
		}
		if errors.Join(err, k.countReady(ctx)) != nil {
			time.Sleep(time.Second)
			async.Signal(k.witness.changed)
		}
	}
}

func controlledBy(owner metav1.Object, kind string) metav1.OwnerReference {
	return *metav1.NewControllerRef(owner, appsv1.SchemeGroupVersion.WithKind(kind))
}

func (c cluster) controlled(set *appsv1.ReplicaSet) []*corev1.Pod {
	return keep(c.podsOf(set.Name), func(p *corev1.Pod) bool { return metav1.IsControlledBy(p, set) })
}

// syncSet ends the least ready pods first, as Kubernetes does, and then the oldest.
func (k controllers) syncSet(ctx context.Context, set *appsv1.ReplicaSet) error {
	pods, client := k.witness.snapshot().controlled(set), k.kube.CoreV1().Pods(namespace)
	for range int(*set.Spec.Replicas) - len(pods) {
		pod := &corev1.Pod{ObjectMeta: set.Spec.Template.ObjectMeta, Spec: set.Spec.Template.Spec}
		pod.GenerateName, pod.Status.Phase = set.Name+"-", corev1.PodPending
		pod.OwnerReferences = []metav1.OwnerReference{controlledBy(set, "ReplicaSet")}
		if _, err := client.Create(ctx, pod, metav1.CreateOptions{}); err != nil {
			return err
		}
	}
	progress := func(p *corev1.Pod) int { return slices.Index([]bool{p.Spec.NodeName == "", !isReady(p), true}, true) }
	slices.SortStableFunc(pods, func(a, b *corev1.Pod) int {
		return cmp.Or(cmp.Compare(progress(a), progress(b)), a.CreationTimestamp.Compare(b.CreationTimestamp.Time))
	})
	for _, pod := range pods[:max(len(pods)-int(*set.Spec.Replicas), 0)] {
		k.witness.dismiss(pod.Name)
		if err := client.Delete(ctx, pod.Name, metav1.DeleteOptions{}); err != nil {
			return err
		}
	}
	return nil
}

// schedule takes the nominated node, or else the emptiest.
func (k controllers) schedule(ctx context.Context, pod *corev1.Pod) (err error) {
	c, client := k.witness.snapshot(), k.kube.CoreV1().Pods(namespace)
	nodes := keep(byName(c.nodes), func(n *corev1.Node) bool {
		closed := slices.ContainsFunc(n.Spec.Taints, func(t corev1.Taint) bool { return t.Effect == corev1.TaintEffectNoSchedule })
		return !closed && !n.Spec.Unschedulable && n.Labels["pool"] == pod.Spec.NodeSelector["pool"] && c.room(n, pod) >= milliCPU(pod)
	})
	pod = pod.DeepCopy()
	switch nominated := c.nodes[pod.Status.NominatedNodeName]; {
	case slices.Contains(nodes, nominated):
		pod.Spec.NodeName = nominated.Name
	case len(nodes) > 0:
		pod.Spec.NodeName = slices.MaxFunc(nodes, func(a, b *corev1.Node) int { return cmp.Compare(c.room(a, pod), c.room(b, pod)) }).Name
	case len(pod.Status.Conditions) > 0:
		return nil
	default:
		pod.Status.Conditions = []corev1.PodCondition{{
			Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Reason: corev1.PodReasonUnschedulable, LastTransitionTime: metav1.Now(),
		}}
		_, err = client.UpdateStatus(ctx, pod, metav1.UpdateOptions{})
		return err
	}
	_, err = client.Update(ctx, pod, metav1.UpdateOptions{})
	return err
}

func milliCPU(p *corev1.Pod) int64 { return p.Spec.Containers[0].Resources.Requests.Cpu().MilliValue() }

// room is what a node has for a pod, beside the others that are bound or nominated to it.
func (c cluster) room(node *corev1.Node, pod *corev1.Pod) int64 {
	room := node.Status.Allocatable.Cpu().MilliValue()
	for _, other := range c.pods {
		if other.Name != pod.Name && cmp.Or(other.Spec.NodeName, other.Status.NominatedNodeName) == node.Name {
			room -= milliCPU(other)
		}
	}
	return room
}

// countReady keeps the status of the disruption budget and of the Deployment.
func (k controllers) countReady(ctx context.Context) (err error) {
	c := k.witness.snapshot()
	if budget := c.budgets[guarded].DeepCopy(); budget != nil {
		ready, wanted := int32(len(keep(c.podsOf(guarded), isReady))), budget.Spec.MinAvailable.IntVal
		if old := budget.Status; old.ObservedGeneration == 0 || old.CurrentHealthy != ready || old.DisruptionsAllowed != max(ready-wanted, 0) {
			budget.Status = policyv1.PodDisruptionBudgetStatus{
				ObservedGeneration: budget.Generation, CurrentHealthy: ready, DesiredHealthy: wanted, DisruptionsAllowed: max(ready-wanted, 0),
			}
			_, err = k.kube.PolicyV1().PodDisruptionBudgets(namespace).UpdateStatus(ctx, budget, metav1.UpdateOptions{})
		}
	}
	if deployment, set := c.deployments[lone].DeepCopy(), c.sets[lone]; set != nil && err == nil {
		if ready := int32(len(keep(c.controlled(set), isReady))); deployment.Status.AvailableReplicas != ready {
			deployment.Status.AvailableReplicas = ready
			_, err = k.kube.AppsV1().Deployments(namespace).UpdateStatus(ctx, deployment, metav1.UpdateOptions{})
		}
	}
	return err
}
