package drain

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/actuator/internal/apiserver"
)

// reclaimer sees to the superseded pods that no drain has: one whose drain was not allowed to give it back,
// or one that an earlier leader's last request superseded late.
type reclaimer struct {
	Config
	rules  *atomic.Pointer[rules]
	active *registry
	// followed has the UIDs of the pods that a task follows.
	followed sync.Map
}

// see follows a superseded pod until it has been given back or is ending.
func (r *reclaimer) see(ctx context.Context, p *events.Pod) {
	if !staysSuperseded(p) {
		return
	}
	name, uid, node := p.Name, p.UID, p.Node
	if _, followed := r.followed.LoadOrStore(uid, true); followed {
		return
	}
	r.Tasks.Go(func() {
		defer r.followed.Delete(uid)
		_ = persist(ctx, r.Logger.With("pod", name), "cannot give a superseded pod back; retrying", func() error {
			if err := poll(ctx, func(context.Context) (bool, error) { return !r.active.has(node), nil }); err != nil {
				return err
			}
			return r.reclaim(ctx, name)
		})
	})
}

// reclaim gives a pod back, or evicts it if that is refused.
func (r *reclaimer) reclaim(ctx context.Context, podName string) error {
	namespace, name, _ := strings.Cut(podName, "/")
	named := metav1.ListOptions{FieldSelector: fields.OneTermEqualSelector("metadata.name", name).String()}
	pods, err := listPods(ctx, r.Client, namespace, named)
	if len(pods) == 0 || !staysSuperseded(&pods[0].Pod.Pod) {
		return err
	}
	refusal := giveBack(ctx, r.Client, pods[0].live)
	switch {
	case refusal == nil || apierrors.IsNotFound(refusal):
		return nil
	case apiserver.Transient(refusal):
		return refusal
	}
	if err := r.evictIfReplaced(ctx, pods[0]); err != nil {
		return fmt.Errorf("%w; it is not evicted either: %w", refusal, err)
	}
	r.Logger.Warn("evicted a superseded pod that has been replaced, since it cannot be given back", "pod", podName, "error", refusal)
	return nil
}

// evictIfReplaced ends a pod that its ReplicaSet no longer needs. Left alone, it would outlast every rollout.
func (r *reclaimer) evictIfReplaced(ctx context.Context, p pod) error {
	undisturbed := p.DoNotDisrupt && (p.DoNotDisruptUntil == 0 || time.Now().Before(p.DoNotDisruptUntil.Std()))
	if undisturbed || p.SafeToEvict == "false" || p.SafeToEvict == "on-completion" {
		return errors.New("an annotation protects it")
	}
	set, err := readSet(ctx, r.Client, p)
	if err != nil {
		return err
	}
	if set.available < set.replicas {
		return errors.New("its successor is not available")
	}
	return evictOne(ctx, r.Client, p, r.rules.Load().Drain.MaxGraceSeconds)
}
