package memapi

import (
	"errors"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"
)

// finished says that nothing holds a deleted object any longer.
func finished(o *object) bool {
	return o.GetDeletionTimestamp() != nil && len(o.GetFinalizers()) == 0 && ptr.Deref(o.GetDeletionGracePeriodSeconds(), 0) == 0
}

func (s *store) delete(r ref, options metav1.DeleteOptions) (*object, error) {
	return s.update(r, s.deletion(r, options))
}

// deletion leaves an object with finalizers to their owners, and a bound pod to its kubelet.
func (s *store) deletion(r ref, options metav1.DeleteOptions) func(*object) (*object, error) {
	return func(o *object) (*object, error) {
		given := ptr.Deref(options.Preconditions, metav1.Preconditions{})
		if ptr.Deref(given.UID, o.GetUID()) != o.GetUID() || ptr.Deref(given.ResourceVersion, o.GetResourceVersion()) != o.GetResourceVersion() {
			return nil, apierrors.NewConflict(r.GroupResource(), r.name, errors.New("a precondition has failed"))
		}
		var grace int64
		if r.resource == pods && text(o, "spec", "nodeName") != "" {
			grace = ptr.Deref(options.GracePeriodSeconds, corev1.DefaultTerminationGracePeriodSeconds)
		}
		if o.GetDeletionTimestamp() == nil || grace < ptr.Deref(o.GetDeletionGracePeriodSeconds(), 0) {
			o.SetDeletionTimestamp(new(metav1.NewTime(s.clock().Add(time.Duration(grace) * time.Second))))
			o.SetDeletionGracePeriodSeconds(&grace)
		}
		return o, nil
	}
}

// evict deletes a pod if its disruption budget allows that, and charges the budget. It takes every running pod for ready.
func (s *store) evict(r ref, eviction policyv1.Eviction) (*object, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	pod, err := s.find(r)
	if err != nil {
		return nil, err
	}
	budget := s.budgetOf(pod)
	if budget != nil && budget.Status.DisruptionsAllowed <= 0 {
		return nil, apierrors.NewTooManyRequests("Cannot evict pod as it would violate the pod's disruption budget.", 0)
	}
	pod, err = s.replace(r, s.deletion(r, ptr.Deref(eviction.DeleteOptions, metav1.DeleteOptions{})))
	if err != nil || budget == nil {
		return pod, err
	}
	_, err = s.replace(ref{budgets, r.namespace, budget.Name}, func(o *object) (*object, error) {
		return o, unstructured.SetNestedField(o.Object, int64(budget.Status.DisruptionsAllowed-1), "status", "disruptionsAllowed")
	})
	return pod, err
}

// budgetOf returns nil for a pod that no budget covers, or that has not started or is ending.
func (s *store) budgetOf(pod *object) *policyv1.PodDisruptionBudget {
	if text(pod, "status", "phase") != string(corev1.PodRunning) || pod.GetDeletionTimestamp() != nil {
		return nil
	}
	for _, budget := range as[policyv1.PodDisruptionBudget](s.sorted(budgets)...) {
		selector, err := metav1.LabelSelectorAsSelector(budget.Spec.Selector)
		if err == nil && budget.Namespace == pod.GetNamespace() && selector.Matches(labels.Set(pod.GetLabels())) {
			return budget
		}
	}
	return nil
}
