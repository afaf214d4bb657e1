package drain

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/actuator/internal/apiserver"
	"evenkeel.dev/evenkeel/services/actuator/internal/order"
	"evenkeel.dev/evenkeel/services/internal/decide/cause"
	"evenkeel.dev/evenkeel/services/internal/decide/reason"
	"evenkeel.dev/evenkeel/services/internal/kube"
	"evenkeel.dev/evenkeel/services/internal/kube/clientset"
)

// lastGrace is how long before a spot machine stops its pods are evicted, with a successor or without.
const lastGrace = 30 * time.Second

// surger starts successors for the pods of one node.
type surger struct {
	node   *target
	orders *order.Runner
	// deadline is when the cloud stops a node that has a notice.
	deadline events.Time
}

// surge moves one ReplicaSet's pods off a node: it has their successors started, and evicts each once one is available.
type surge struct {
	surger
	events.Surge
	// left are the pods that it has yet to evict, by UID.
	left map[string]bool
	// wanted is how many pods were available before, and progressed when a pod was last superseded or evicted.
	wanted     int
	progressed time.Time
}

// surgeAll returns once those of some pods that the order lists for it have been evicted, or may be like any other.
func (r surger) surgeAll(ctx context.Context, pods []pod) error {
	bySet := map[string]*surge{}
	for _, p := range pods {
		if rules, listed := r.node.surges[p.Name]; listed && p.GoneBy == 0 {
			if bySet[p.Owner] == nil {
				bySet[p.Owner] = &surge{surger: r, Surge: rules, left: map[string]bool{}, progressed: time.Now()}
			}
			bySet[p.Owner].left[p.UID] = true
		}
	}
	if len(bySet) == 0 {
		return nil
	}
	return poll(ctx, func(ctx context.Context) (bool, error) {
		found, err := r.node.inspect(ctx, latest)
		if err != nil || r.node.cause == cause.SpotInterruption && time.Until(r.deadline.Std()) < lastGrace {
			return true, err
		}
		for _, owner := range slices.Sorted(maps.Keys(bySet)) {
			s := bySet[owner]
			own := slices.DeleteFunc(slices.Clone(found.pods), func(p pod) bool { return !s.left[p.UID] || p.GoneBy != 0 })
			if len(own) == 0 {
				delete(bySet, owner)
			} else if err := s.step(ctx, own); err != nil {
				return false, err
			}
		}
		return len(bySet) == 0, nil
	})
}

// step evicts the pods whose successors are available, and supersedes as many more as the Deployment allows.
func (s *surge) step(ctx context.Context, own []pod) error {
	set, err := readSet(ctx, s.node.client, own[0])
	if err != nil {
		return s.cannot(ctx, own[0], err)
	}
	held := slices.DeleteFunc(slices.Clone(own), func(p pod) bool { return !p.Superseded })
	// An earlier leader may have superseded a pod already.
	s.wanted = cmp.Or(s.wanted, set.available+len(held))
	// A successor that the namespace's quota refuses can start only once the old pod has gone.
	overQuota := set.overQuota() && !s.Required
	if len(held) > 0 && (set.available+len(held) > min(s.wanted, set.replicas) || overQuota) {
		if evicted := s.evict(ctx, held[0]); evicted {
			s.progressed = time.Now()
			delete(s.left, held[0].UID)
			return nil
		}
	}
	late := time.Since(s.progressed) > s.Timeout
	if late && len(held) > 0 {
		return s.giveUp(held[0], reason.NoSuccessor, fmt.Errorf("was not replaced by an available successor within %s", s.Timeout))
	}
	s.wanted = max(s.wanted, set.available+len(held))
	for _, p := range own {
		// One that serves nobody needs no successor first. If its budget refuses for long, the drain deals with that.
		if !p.Superseded && !isAvailable(p.live, 0) {
			if evicted := s.evict(ctx, p); evicted || late {
				delete(s.left, p.UID)
			}
			continue
		}
		// Other drains count against maxSurge too, but not for ever.
		if p.Superseded || set.superseded >= s.MaxSurge && !late {
			continue
		}
		switch err := supersede(ctx, s.node.client, p.live, set.ReplicaSet); {
		case err == nil:
			set.superseded, s.progressed, late = set.superseded+1, time.Now(), false
		case !apiserver.Transient(err) && !apierrors.IsNotFound(err) || late:
			return s.cannot(ctx, p, err)
		}
	}
	return nil
}

func (s *surge) evict(ctx context.Context, p pod) (evicted bool) {
	return evictOne(ctx, s.node.client, p, s.node.rules.Load().Drain.MaxGraceSeconds) == nil
}

// cannot ends a surge that the API server does not allow.
func (s *surge) cannot(ctx context.Context, p pod, err error) error {
	switch {
	case apierrors.IsNotFound(err): // the ReplicaSet is gone, and its pods are going
		clear(s.left)
		return nil
	case apiserver.Transient(err) && time.Since(s.progressed) <= s.Timeout:
		return nil
	case !apierrors.IsForbidden(err) || hasRights(ctx, s.node.client): // a webhook or a policy speaks for its own pods only
		return s.giveUp(p, reason.NoSuccessor, fmt.Errorf("cannot have its successor started: %w", err))
	case s.Required:
		return s.giveUp(p, reason.SurgeForbidden, fmt.Errorf("must not be unavailable, and cannot have its successor started: %w", err))
	}
	clear(s.left)
	return s.orders.Publish(ctx, s.node.Order, events.Outcome{
		Result: events.Evicting, Code: reason.SurgeForbidden, Message: fmt.Sprintf("pod %s goes before its successor starts: %v", p.Name, err),
	})
}

// hasRights says that the actuator's roles let it start successors in every namespace.
func hasRights(ctx context.Context, client clientset.Interface) bool {
	for _, right := range []authorizationv1.ResourceAttributes{
		{Verb: "patch", Resource: "pods"}, {Verb: "get", Group: appsv1.GroupName, Resource: "replicasets"},
	} {
		question := &authorizationv1.SelfSubjectAccessReview{Spec: authorizationv1.SelfSubjectAccessReviewSpec{ResourceAttributes: &right}}
		answer, err := client.AuthorizationV1().SelfSubjectAccessReviews().Create(ctx, question, metav1.CreateOptions{})
		if err == nil && !answer.Status.Allowed {
			return false
		}
	}
	return true
}

// giveUp stops the drain, unless the node is lost anyway.
func (s *surge) giveUp(p pod, code string, err error) error {
	if s.node.cause == cause.SpotInterruption {
		clear(s.left)
		return nil
	}
	return &order.PodError{Pod: p.Name, Code: code, Err: err}
}

// liveSet is a ReplicaSet with its pods counted afresh, since its status lags behind a pod that it has just lost.
type liveSet struct {
	*appsv1.ReplicaSet
	replicas, available, superseded int
}

func readSet(ctx context.Context, client clientset.Interface, of pod) (set liveSet, err error) {
	namespace, name := of.live.Namespace, of.Owner[strings.LastIndexByte(of.Owner, '/')+1:]
	set.ReplicaSet, err = apiserver.Retry(func() (*appsv1.ReplicaSet, error) {
		return client.AppsV1().ReplicaSets(namespace).Get(ctx, name, metav1.GetOptions{})
	})
	if err != nil {
		return set, err
	}
	selected := metav1.ListOptions{LabelSelector: metav1.FormatLabelSelector(set.Spec.Selector)}
	list, err := apiserver.Retry(func() (*corev1.PodList, error) { return client.CoreV1().Pods(namespace).List(ctx, selected) })
	if err != nil {
		return set, err
	}
	set.replicas = int(ptr.Deref(set.Spec.Replicas, 1))
	for i := range list.Items {
		switch p := &list.Items[i]; {
		case p.DeletionTimestamp != nil:
		case kube.SupersededIn(p) == name:
			set.superseded++
		case metav1.IsControlledBy(p, set.ReplicaSet) && isAvailable(p, time.Duration(set.Spec.MinReadySeconds)*time.Second):
			set.available++
		}
	}
	return set, nil
}

func isAvailable(p *corev1.Pod, minReady time.Duration) bool {
	return slices.ContainsFunc(p.Status.Conditions, func(c corev1.PodCondition) bool {
		longEnough := minReady == 0 || time.Since(c.LastTransitionTime.Time) >= minReady
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue && longEnough
	})
}

func (set liveSet) overQuota() bool {
	return slices.ContainsFunc(set.Status.Conditions, func(c appsv1.ReplicaSetCondition) bool {
		return c.Type == appsv1.ReplicaSetReplicaFailure && c.Status == corev1.ConditionTrue && strings.Contains(c.Message, "exceeded quota")
	})
}
