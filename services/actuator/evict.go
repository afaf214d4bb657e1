package actuator

import (
	"cmp"
	"context"
	"fmt"
	"slices"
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

	"evenkeel.dev/evenkeel/services/internal/decide/settings"
)

const (
	daemonEvictionKey = "cluster-autoscaler.kubernetes.io/enable-ds-eviction"
	parallelEvictions = 16
	// headroom is how long past the longest grace period a pod may take to end.
	headroom = 30 * time.Second
)

// An instrument works even if its name is refused, so the error carries nothing to act on.
var evictedPods, _ = otel.Meter("evenkeel.dev/evenkeel/services/actuator").Int64Counter("cluster_autoscaler.evicted_pods",
	metric.WithDescription("Pods that were evicted, or whose eviction was given up"))

// wave is pods that are evicted together.
type wave struct {
	uids         sets.Set[string]
	graceSeconds int
	// unawaited says that each gets one attempt, and nobody waits for it.
	unawaited bool
}

// waves puts a node's pods in the order in which they go. Pods that are ending
// already are in it to be waited for.
func waves(rules settings.Drain, found inspection) []wave {
	tiers := rules.Tiers
	if len(tiers) == 0 {
		tiers = []settings.DrainTier{{GraceSeconds: rules.MaxGraceSeconds}}
	}
	var all []wave
	for _, tier := range tiers {
		all = append(all, wave{uids: sets.New[string](), graceSeconds: tier.GraceSeconds})
	}
	// Without tiers DaemonSet pods go last, since the others may need their network or storage to end.
	last := wave{uids: sets.New[string](), graceSeconds: rules.MaxGraceSeconds, unawaited: true}
	for _, p := range found.pods {
		tier := 0
		for i, t := range tiers {
			if *cmp.Or(p.Spec.Priority, new(int32)) >= t.Priority {
				tier = i
			}
		}
		switch {
		case p.Mirror || found.judge.Stuck(&p.Pod):
		case p.Daemon && !evictsDaemon(rules, p, len(found.moving) > 0):
		case p.Daemon && len(rules.Tiers) == 0:
			last.uids.Insert(p.UID)
		case p.Daemon || p.GoneBy != 0 || found.judge.Moves(&p.Pod):
			all[tier].uids.Insert(p.UID)
		}
	}
	return slices.DeleteFunc(append(all, last), func(w wave) bool { return len(w.uids) == 0 })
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

// evictWaves evicts either the waves that are waited for, or the one that is not.
func (t *term) evictWaves(ctx context.Context, d *drain, found inspection, unawaited bool) error {
	for _, w := range slices.DeleteFunc(waves(t.rules.Load().Drain, found), func(w wave) bool { return w.unawaited != unawaited }) {
		if err := t.evictWave(ctx, d, w); err != nil {
			return err
		}
	}
	return nil
}

// evictWave inspects the node before every round of evictions, so a pod that gains protection meanwhile is safe.
func (t *term) evictWave(ctx context.Context, d *drain, w wave) error {
	giveUp := time.Now().Add(t.rules.Load().Drain.EvictionTime)
	patience := time.Duration(w.graceSeconds)*time.Second + headroom
	endBy, evicted := time.Now().Add(patience), sets.New[string]()
	version := latest
	return polls().Until(ctx, true, true, func(ctx context.Context) (bool, error) {
		found, err := t.inspect(ctx, d, version)
		if err != nil {
			return false, err
		}
		var running, ending []pod
		for _, p := range found.pods {
			switch {
			case !w.uids.Has(p.UID):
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
		for i, err := range t.evictPods(ctx, running, w.graceSeconds) {
			switch p := running[i]; {
			case err == nil:
				evicted.Insert(p.UID)
				endBy = time.Now().Add(patience)
				t.countEviction(ctx, "succeeded")
			case p.Daemon && (w.unawaited || time.Now().After(giveUp)):
				w.uids.Delete(p.UID)
				t.countEviction(ctx, "failed")
			case time.Now().After(giveUp):
				t.countEviction(ctx, "failed")
				return false, fmt.Errorf("pod %s could not be evicted within --max-pod-eviction-time: %w", p.Name, err)
			}
		}
		if len(running) == 0 && len(ending) > 0 && time.Now().After(endBy) {
			return false, fmt.Errorf("pod %s has not ended after %s", ending[0].Name, patience)
		}
		return w.unawaited || len(running)+len(ending) == 0, nil
	})
}

func (t *term) countEviction(ctx context.Context, result string) {
	evictedPods.Add(ctx, 1, metric.WithAttributes(attribute.String("eviction_result", result)))
}

// evictPods asks once for each pod, and returns the answers in order.
func (t *term) evictPods(ctx context.Context, pods []pod, maxGraceSeconds int) []error {
	answers := make([]error, len(pods))
	var all errgroup.Group
	all.SetLimit(parallelEvictions)
	for i, p := range pods {
		all.Go(func() error {
			grace := min(*cmp.Or(p.live.Spec.TerminationGracePeriodSeconds, new(int64(corev1.DefaultTerminationGracePeriodSeconds))), int64(maxGraceSeconds))
			err := t.kube.CoreV1().Pods(p.live.Namespace).EvictV1(ctx, &policyv1.Eviction{
				ObjectMeta:    metav1.ObjectMeta{Namespace: p.live.Namespace, Name: p.live.Name},
				DeleteOptions: &metav1.DeleteOptions{GracePeriodSeconds: &grace, Preconditions: metav1.NewUIDPreconditions(p.UID)},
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
