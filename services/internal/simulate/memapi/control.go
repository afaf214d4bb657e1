package memapi

import (
	"cmp"
	"context"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/utils/ptr"
)

// control runs the controllers after every change. Their writes can fail only
// because another came first, and that change runs them again.
func control(ctx context.Context, s *store) {
	for {
		_, changed, _ := s.since(0)
		for _, deployment := range listAs[appsv1.Deployment](s, deployments) {
			deploy(s, deployment)
		}
		all := listAs[corev1.Pod](s, pods)
		for _, set := range listAs[appsv1.ReplicaSet](s, replicaSets) {
			replicate(s, set, all)
		}
		schedule(s)
		select {
		case <-ctx.Done():
			return
		case <-changed:
			time.Sleep(10 * time.Millisecond) // Changes come in crowds.
		}
	}
}

// deploy keeps one ReplicaSet like its Deployment. There are no rollouts.
func deploy(s *store, d *appsv1.Deployment) {
	set := &appsv1.ReplicaSet{
		ObjectMeta: childOf(d, deployments),
		Spec:       appsv1.ReplicaSetSpec{Replicas: d.Spec.Replicas, Selector: d.Spec.Selector, Template: d.Spec.Template},
	}
	set.Name = d.Name
	if _, err := s.get(replicaSets.of(set)); err != nil {
		add(s, replicaSets, set)
	} else {
		replace(s, replicaSets, set)
	}
}

func replicate(s *store, set *appsv1.ReplicaSet, all []*corev1.Pod) {
	own := slices.DeleteFunc(slices.Clone(all), func(p *corev1.Pod) bool { return !metav1.IsControlledBy(p, set) || p.DeletionTimestamp != nil })
	wanted := max(int(ptr.Deref(set.Spec.Replicas, 1)), 0)
	for range wanted - len(own) {
		pod := &corev1.Pod{ObjectMeta: childOf(set, replicaSets), Spec: set.Spec.Template.Spec}
		pod.Labels, pod.Annotations = set.Spec.Template.Labels, set.Spec.Template.Annotations
		add(s, pods, pod)
	}
	// Unbound pods go first, then the youngest.
	slices.SortStableFunc(own, func(a, b *corev1.Pod) int {
		return cmp.Or(cmp.Compare(min(len(a.Spec.NodeName), 1), min(len(b.Spec.NodeName), 1)), b.CreationTimestamp.Compare(a.CreationTimestamp.Time))
	})
	for _, pod := range own[:max(len(own)-wanted, 0)] {
		_, _ = s.delete(pods.of(pod), metav1.DeleteOptions{})
	}
}

func childOf(parent metav1.Object, r resource) metav1.ObjectMeta {
	return metav1.ObjectMeta{
		Namespace: parent.GetNamespace(), GenerateName: parent.GetName() + "-",
		OwnerReferences: []metav1.OwnerReference{*metav1.NewControllerRef(parent, r.groupVersionKind())},
	}
}

func add(s *store, r resource, typed metav1.Object) {
	if o, err := untyped(typed); err == nil {
		_, _ = s.create(r.of(typed), o)
	}
}

func replace(s *store, r resource, typed metav1.Object) {
	_, _ = s.update(r.of(typed), func(*object) (*object, error) { return untyped(typed) })
}

func untyped(typed metav1.Object) (*object, error) {
	content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(typed)
	return &object{Object: content}, err
}
