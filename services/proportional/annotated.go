package proportional

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/reason"
	"evenkeel.dev/evenkeel/services/internal/decide/replicas"
	"evenkeel.dev/evenkeel/services/internal/service/async"
	"evenkeel.dev/evenkeel/services/internal/service/controller"
)

const annotation = "evenkeel.dev/proportional"

// request is what is kept of an annotated workload.
type request struct {
	uid        types.UID
	generation int64
	rules      string
	// subset says that a UnitedDeployment decides its count.
	subset bool
}

// requestOf returns nil for a workload that is not to be scaled.
func requestOf(k kind, o metav1.Object) *request {
	rules, asked := o.GetAnnotations()[annotation]
	owner := metav1.GetControllerOfNoCopy(o)
	// A Deployment copies its annotations to its ReplicaSets.
	if !asked || o.GetDeletionTimestamp() != nil || (k.name == "ReplicaSet" && owner != nil) {
		return nil
	}
	return &request{o.GetUID(), o.GetGeneration(), rules, owner != nil && owner.Kind == "UnitedDeployment"}
}

func (r request) goal(nodes iter.Seq[*events.Node]) (g goal, err error) {
	rules, err := replicas.ParseAnnotation(r.rules)
	switch {
	case r.subset:
		err = errors.New("it has no effect, because a UnitedDeployment decides this count")
	case err == nil:
		g, err = goalOf(rules, nodes)
	}
	if err != nil {
		return g, fmt.Errorf("annotation %s: %w", annotation, err)
	}
	return g, nil
}

// view is the cluster as last seen, in a form that any goroutine may read.
type view struct {
	nodes  []*events.Node
	dryRun bool
	// expires is when the nodes are too old to act on, or zero.
	expires time.Time
}

func (v *view) stale() bool { return v == nil || (!v.expires.IsZero() && time.Now().After(v.expires)) }

// annotated scales every workload that carries the annotation.
type annotated struct {
	*scaler
	view      atomic.Pointer[view]
	queue     controller.Queue[Target]
	workloads map[kind]*controller.Cache[*request]
	// settled spares a request for each node event that changes nothing.
	settled sync.Map // of Target to settlement
}

type settlement struct {
	request
	want   int
	dryRun bool
}

func newAnnotated(ctx context.Context, s *scaler) *annotated {
	a := &annotated{scaler: s, queue: controller.NewQueue[Target](ctx, time.Minute), workloads: map[kind]*controller.Cache[*request]{}}
	for _, k := range annotatedKinds {
		a.workloads[k] = controller.NewCache(s.Metadata.Resource(k.resource), a.spec(k), s.logger)
	}
	return a
}

func (a *annotated) spec(k kind) controller.Spec[*metav1.PartialObjectMetadata, *request] {
	return controller.Spec[*metav1.PartialObjectMetadata, *request]{
		What: k.resource.Resource,
		Keep: func(o *metav1.PartialObjectMetadata) *request { return requestOf(k, o) },
		Index: func(_ cache.ObjectName, r *request) string {
			if r == nil {
				return ""
			}
			return annotation
		},
		Changed: func(at cache.ObjectName, before, after **request) {
			if (before != nil && *before != nil) || (after != nil && *after != nil) {
				a.queue.Add(Target{k, at})
			}
		},
	}
}

// Run implements controller.Service.
func (a *annotated) Run(ctx context.Context) {
	for _, c := range a.workloads {
		defer async.Start(ctx, c.Run)()
	}
	a.queue.Work(ctx, a.logger, a.visit)
}

func (a *annotated) wakeAll() {
	for k, c := range a.workloads {
		for at := range c.Under(annotation) {
			a.queue.Add(Target{k, at})
		}
	}
}

func (a *annotated) visit(ctx context.Context, t Target) (next time.Time, err error) {
	r, _ := a.workloads[t.kind].Get(t.at)
	v := a.view.Load()
	before, _ := a.settled.LoadAndDelete(t)
	if r == nil || v.stale() {
		return next, nil
	}
	warn := func(code, message string) {
		on := corev1.ObjectReference{
			APIVersion: t.kind.resource.GroupVersion().String(), Kind: t.kind.name, Namespace: t.at.Namespace, Name: t.at.Name, UID: r.uid,
		}
		a.warner.Warn(ctx, on, code, message, v.dryRun)
	}
	g, fault := r.goal(slices.Values(v.nodes))
	if fault != nil {
		warn(reason.InvalidSpec, fault.Error())
		return time.Now().Add(controller.Reminder), nil
	}
	for _, note := range g.rules.Notes {
		warn(note.Code, note.Message)
	}
	now := settlement{*r, g.want, v.dryRun}
	if before != now {
		next, err = a.approach(ctx, t, g, v.dryRun)
	}
	if err == nil && next.IsZero() {
		a.settled.Store(t, now)
	}
	return next, controller.IgnoreNotFound(err)
}
