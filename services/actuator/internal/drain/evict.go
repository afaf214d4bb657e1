package drain

import (
	"context"
	"fmt"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"
	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"evenkeel.dev/evenkeel/services/actuator/internal/order"
	"evenkeel.dev/evenkeel/services/internal/decide/settings"
	"evenkeel.dev/evenkeel/services/internal/kube/clientset"
)

const (
	daemonEvictionKey = "cluster-autoscaler.kubernetes.io/enable-ds-eviction"
	parallelEvictions = 16
	// graceMargin is how long past the longest grace period a pod may take to end.
	graceMargin = 30 * time.Second
	// budgetRefund is how long a disruption budget stays charged for an eviction that failed because its pod had changed.
	budgetRefund = 2 * time.Minute
)

// An instrument works even if its name is refused, so the error carries nothing to act on.
var evictedPods, _ = otel.Meter("evenkeel.dev/evenkeel/services/actuator").Int64Counter("cluster_autoscaler.evicted_pods",
	metric.WithDescription("Pods that were evicted, or whose eviction was given up"))

// tier is pods that are evicted together, and have ended before the next tier begins.
type tier struct {
	uids         sets.Set[string]
	graceSeconds int
	// unawaited says that each gets one attempt, and nobody waits for it.
	unawaited bool
}

// tiers puts a node's pods in the order in which they go, and returns apart the DaemonSet pods that go last.
// Pods that are ending already are in a tier to be waited for.
func tiers(rules settings.Drain, found inspection) (awaited []tier, daemons tier) {
	configured := rules.Tiers
	if len(configured) == 0 {
		configured = []settings.DrainTier{{GraceSeconds: rules.MaxGraceSeconds}}
	}
	for _, c := range configured {
		awaited = append(awaited, tier{uids: sets.New[string](), graceSeconds: c.GraceSeconds})
	}
	// Without --drain-priority-config DaemonSet pods go last, since the others may need their network or storage to end.
	daemons = tier{uids: sets.New[string](), graceSeconds: rules.MaxGraceSeconds, unawaited: true}
	for _, p := range found.pods {
		own := 0
		for i, c := range configured {
			if ptr.Deref(p.Spec.Priority, 0) >= c.Priority {
				own = i
			}
		}
		switch {
		case p.Mirror || found.judge.Stuck(&p.Pod):
		case p.Daemon && !evictsDaemon(rules, p, len(found.moving) > 0):
		case p.Daemon && len(rules.Tiers) == 0:
			daemons.uids.Insert(p.UID)
		case p.Daemon || p.GoneBy != 0 || found.judge.Moves(&p.Pod):
			awaited[own].uids.Insert(p.UID)
		}
	}
	return awaited, daemons
}

func evictsDaemon(rules settings.Drain, p pod, occupied bool) bool {
	switch p.live.Annotations[daemonEvictionKey] {
	case "true":
		return true
	case "false":
		return false
	}
	return occupied && rules.DaemonSetsOnOccupied || !occupied && rules.DaemonSetsOnEmpty
}

// evictor evicts a node's pods tier by tier, and waits for them to end.
type evictor struct{ node *target }

// evictTiers evicts the pods that are waited for.
func (e evictor) evictTiers(ctx context.Context, found inspection) error {
	awaited, _ := tiers(e.node.rules.Load().Drain, found)
	for _, next := range awaited {
		if err := e.evictTier(ctx, next); err != nil {
			return err
		}
	}
	return nil
}

func (e evictor) evictDaemons(ctx context.Context, found inspection) error {
	_, daemons := tiers(e.node.rules.Load().Drain, found)
	return e.evictTier(ctx, daemons)
}

// evictTier inspects the node before every attempt, so a pod that gains protection meanwhile is safe.
func (e evictor) evictTier(ctx context.Context, due tier) error {
	if len(due.uids) == 0 {
		return nil
	}
	// A budget that lets pods go one by one may take long over all of them, so each eviction starts the time anew.
	retryFor := e.node.rules.Load().Drain.EvictionTime
	giveUp := time.Now().Add(retryFor)
	patience := time.Duration(due.graceSeconds)*time.Second + graceMargin
	endBy, evicted := time.Now().Add(patience), sets.New[string]()
	version, changed := latest, sets.New[string]()
	return poll(ctx, func(ctx context.Context) (bool, error) {
		found, err := e.node.inspect(ctx, version)
		if err != nil {
			return false, err
		}
		var running, ending []pod
		for _, p := range found.pods {
			switch {
			case !due.uids.Has(p.UID):
			case p.GoneBy == 0 && !evicted.Has(p.UID):
				running = append(running, p)
			// No kubelet will confirm the end of a pod on a dead node.
			case !found.judge.Stuck(&p.Pod) || found.ready && evicted.Has(p.UID):
				ending = append(ending, p)
			}
		}
		if len(running) == 0 {
			version = cached
		}
		for i, err := range evictPods(ctx, e.node.client, running, due.graceSeconds) {
			switch p := running[i]; {
			case err == nil:
				evicted.Insert(p.UID)
				endBy = time.Now().Add(patience)
				if later := time.Now().Add(retryFor); later.After(giveUp) {
					giveUp = later
				}
				countEviction(ctx, "succeeded")
			case p.Daemon && (due.unawaited || time.Now().After(giveUp)):
				due.uids.Delete(p.UID)
				countEviction(ctx, "failed")
			case apierrors.IsConflict(err) && !changed.Has(p.UID):
				changed.Insert(p.UID)
				giveUp = time.Now().Add(budgetRefund + retryFor)
			case time.Now().After(giveUp) && !e.node.notice():
				countEviction(ctx, "failed")
				return false, &order.PodError{Pod: p.Name, Err: fmt.Errorf("could not be evicted within --max-pod-eviction-time: %w", err)}
			}
		}
		if len(running) == 0 && len(ending) > 0 && time.Now().After(endBy) {
			return false, &order.PodError{Pod: ending[0].Name, Err: fmt.Errorf("has not ended after %s", patience)}
		}
		return due.unawaited || len(running)+len(ending) == 0, nil
	})
}

func countEviction(ctx context.Context, result string) {
	evictedPods.Add(ctx, 1, metric.WithAttributes(attribute.String("eviction_result", result)))
}

func evictOne(ctx context.Context, client clientset.Interface, p pod, maxGraceSeconds int) error {
	err := evictPods(ctx, client, []pod{p}, maxGraceSeconds)[0]
	if err == nil {
		countEviction(ctx, "succeeded")
	}
	return err
}

// evictPods asks once for each pod, and returns the answers in order.
func evictPods(ctx context.Context, client clientset.Interface, pods []pod, maxGraceSeconds int) []error {
	answers := make([]error, len(pods))
	var all errgroup.Group
	all.SetLimit(parallelEvictions)
	for i, p := range pods {
		all.Go(func() error {
			asked := ptr.Deref(p.live.Spec.TerminationGracePeriodSeconds, corev1.DefaultTerminationGracePeriodSeconds)
			grace := min(asked, int64(maxGraceSeconds))
			// An eviction can arrive late, when the pod has gained protection, or has been given back to a ReplicaSet that
			// may delete its successor. A DaemonSet's pod has neither, and may get only this one attempt.
			unchanged := metav1.NewUIDPreconditions(p.UID)
			if !p.Daemon {
				unchanged.ResourceVersion = &p.live.ResourceVersion
			}
			err := client.CoreV1().Pods(p.live.Namespace).EvictV1(ctx, &policyv1.Eviction{
				ObjectMeta:    metav1.ObjectMeta{Namespace: p.live.Namespace, Name: p.live.Name},
				DeleteOptions: &metav1.DeleteOptions{GracePeriodSeconds: &grace, Preconditions: unchanged},
			})
			if !apierrors.IsNotFound(err) {
				answers[i] = err
			}
			return nil
		})
	}
	_ = all.Wait() // the answers hold the errors
	return answers
}
