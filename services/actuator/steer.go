package actuator

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
	"evenkeel.dev/evenkeel/services/internal/kube"
)

const (
	// steerers is how many writes are under way at once. The scheduler clears
	// nominations one request at a time, so it undoes about one in this many.
	steerers = 32
	// forbiddenPause is how long no nomination is tried after one was forbidden.
	forbiddenPause = time.Minute
)

// placement is a plan's, with what the log showed when it came.
type placement struct {
	events.Placement
	// missing are those of its pods that had neither a node nor a nomination.
	missing []string
	// until is when the node is open anyway, and the plan's picture of it is old.
	until time.Time
}

// steer adds a plan's placements to those that wait. A node's later placement replaces its
// earlier one, so that a slow API server gets fewer and larger batches instead of a backlog.
func (t *term) steer(plan *events.Plan) {
	until := plan.Time.Std().Add(state.PlacingLimit)
	if _, seen := t.begun[plan.ID]; seen || len(plan.Placements) == 0 || time.Now().After(until) {
		return
	}
	t.begun[plan.ID] = time.Now()
	var batch []placement
	select {
	case batch = <-t.placements:
	default:
	}
	pods, replaced := t.log.State().Pods, map[string]bool{}
	for _, p := range plan.Placements {
		replaced[p.Node] = true
	}
	batch = slices.DeleteFunc(batch, func(p placement) bool { return replaced[p.Node] })
	for _, p := range plan.Placements {
		missing := slices.DeleteFunc(slices.Clone(p.Pods), func(name string) bool {
			return pods[name] == nil || pods[name].Node != "" || pods[name].NominatedNode != ""
		})
		batch = append(batch, placement{p, missing, until})
	}
	t.placements.put(batch)
}

// keepSteering carries out placements until ctx ends.
func (t *term) keepSteering(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case batch := <-t.placements:
			t.place(ctx, slices.DeleteFunc(batch, func(p placement) bool { return time.Now().After(p.until) }))
		}
	}
}

// nomination is a pod, and the node that its status.nominatedNodeName should name or cease to.
type nomination struct{ pod, node string }

func nominations(batch []placement, pods func(placement) []string) (all []nomination) {
	for _, p := range batch {
		for _, pod := range pods(p) {
			all = append(all, nomination{pod, p.Node})
		}
	}
	return all
}

// place writes every nomination before it opens any node: the first to open makes the scheduler try all pods.
func (t *term) place(ctx context.Context, batch []placement) {
	ctx, span := tracer.Start(ctx, "steer")
	defer span.End()
	closed := slices.DeleteFunc(slices.Clone(batch), func(p placement) bool { return !p.Open })
	nominate := func(n nomination) error { return t.renominate(ctx, n.pod, nil, &n.node) }
	var errs [4]error
	var withdrawn, written, repaired, opened int
	withdrawn, errs[0] = each(nominations(batch, func(p placement) []string { return p.Withdrawn }),
		func(n nomination) error { return t.renominate(ctx, n.pod, &n.node, nil) })
	written, errs[1] = each(nominations(batch, func(p placement) []string { return p.missing }), nominate)
	if written > steerers && len(closed) > 0 {
		// That took long enough for the scheduler to have tried some of them in vain.
		repaired, errs[2] = each(t.cleared(ctx, nominations(closed, func(p placement) []string { return p.Pods })), nominate)
	}
	opened, errs[3] = each(closed, func(p placement) error { return t.open(ctx, p.Node) })

	span.SetAttributes(attribute.Int("evenkeel.nominations", written+repaired))
	if err := errors.Join(errs[:]...); err != nil && ctx.Err() == nil {
		t.logger.Warn("cannot steer every pod", "error", err)
	}
	if withdrawn+written+opened > 0 {
		t.logger.Info("steered", "nominated", written, "repaired", repaired, "withdrawn", withdrawn, "opened", opened)
	}
}

// each makes the writes side by side, and returns how many took effect and the first failure.
func each[T any](all []T, write func(T) error) (int, error) {
	var writes errgroup.Group
	var done atomic.Int64
	writes.SetLimit(steerers)
	for _, one := range all {
		writes.Go(func() error {
			err := write(one)
			if err == nil {
				done.Add(1)
			} else if !errors.Is(err, errPassedOver) {
				return err
			}
			return nil
		})
	}
	err := writes.Wait()
	return int(done.Load()), err
}

// cleared returns the nominations whose pods have neither a node nor a nomination.
func (a *actuator) cleared(ctx context.Context, wanted []nomination) []nomination {
	// The server's cache has an index of the pods without a node. It may lag, which the patch's tests allow for.
	unbound, err := a.kube.CoreV1().Pods("").List(ctx, metav1.ListOptions{FieldSelector: "spec.nodeName=", ResourceVersion: "0"})
	if err != nil {
		a.logger.Warn("cannot check the nominations; opening their nodes", "error", err)
		return nil
	}
	free := make(map[string]bool, len(unbound.Items))
	for i := range unbound.Items {
		pod := &unbound.Items[i]
		free[pod.Namespace+"/"+pod.Name] = pod.Status.NominatedNodeName == ""
	}
	return slices.DeleteFunc(wanted, func(n nomination) bool { return !free[n.pod] })
}

// errPassedOver says that a write was not needed, or not allowed.
var errPassedOver = errors.New("passed over")

// renominate changes a pod's nomination if it has no node, and the nomination is the expected one. Nil is none.
func (a *actuator) renominate(ctx context.Context, pod string, from, to *string) error {
	if a.forbidden() {
		return errPassedOver
	}
	type step struct {
		Op    string  `json:"op"`
		Path  string  `json:"path"`
		Value *string `json:"value"`
	}
	const field = "/status/nominatedNodeName"
	patch, _ := json.Marshal([]step{{"test", "/spec/nodeName", nil}, {"test", field, from}, {"add", field, to}}) // strings always encode
	namespace, name, _ := strings.Cut(pod, "/")
	_, err := a.kube.CoreV1().Pods(namespace).Patch(ctx, name, types.JSONPatchType, patch, metav1.PatchOptions{FieldManager: kube.Nominator}, "status")
	switch {
	case apierrors.IsForbidden(err):
		if a.forbiddenAt.Swap(new(time.Now())) == nil {
			a.logger.Warn("may not patch pods/status, so pods are not steered to the nodes bought for them; grant that, or give --steer-pods=false", "error", err)
		}
		return errPassedOver
	case apierrors.IsInvalid(err) || apierrors.IsNotFound(err): // a failed test is "invalid"
		return errPassedOver
	}
	return err
}

func (a *actuator) forbidden() bool {
	at := a.forbiddenAt.Load()
	return at != nil && time.Since(*at) < forbiddenPause
}
