// Package nominate steers pending pods to the nodes that were bought for them: it writes their
// nominations, and then lifts the taint that has kept each new node closed.
package nominate

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	utilcache "k8s.io/apimachinery/pkg/util/cache"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
	"evenkeel.dev/evenkeel/services/internal/kube"
	"evenkeel.dev/evenkeel/services/internal/service/async"
)

const (
	// parallelWrites is how many writes are under way at once. The scheduler clears
	// nominations one request at a time, so it undoes about one in this many.
	parallelWrites = 32
	// forbiddenPause is how long no nomination is tried after one was forbidden.
	forbiddenPause = time.Minute
)

// Nominator carries out the nominations of one leader's plans. It shares the Opener's client and settings.
type Nominator struct {
	*Opener
	// seen holds the IDs of the plans that have been added, until they are too old to be.
	seen    *utilcache.Expiring
	waiting async.Latest[[]nominees]
}

// NewNominator returns one that writes nothing until it runs.
func NewNominator(opener *Opener) *Nominator {
	return &Nominator{Opener: opener, seen: utilcache.NewExpiring(), waiting: async.NewLatest[[]nominees]()}
}

// nominees are a plan's pods for one node, with what the log showed when it came.
type nominees struct {
	events.Placement
	// missing are the pods that had neither a node nor a nomination.
	missing []string
	// until is when the node is open anyway, and the plan's picture of it is old.
	until time.Time
}

// Add puts a plan's nominations with those that wait. A node's later ones replace its
// earlier ones, so that a slow API server gets fewer and larger batches instead of a backlog.
func (n *Nominator) Add(s *state.State, plan *events.Plan) {
	until := plan.Time.Std().Add(state.PlacingLimit)
	if _, seen := n.seen.Get(plan.ID); seen || len(plan.Placements) == 0 || time.Now().After(until) {
		return
	}
	n.seen.Set(plan.ID, nil, time.Until(until))
	pods, replaced := s.Pods, map[string]bool{}
	for _, p := range plan.Placements {
		replaced[p.Node] = true
	}
	batch := slices.DeleteFunc(n.waiting.Take(), func(p nominees) bool { return replaced[p.Node] })
	for _, p := range plan.Placements {
		missing := slices.DeleteFunc(slices.Clone(p.Pods), func(name string) bool {
			return pods[name] == nil || pods[name].Node != "" || pods[name].NominatedNode != ""
		})
		batch = append(batch, nominees{p, missing, until})
	}
	n.waiting.Put(batch)
}

// Run writes the nominations until ctx ends.
func (n *Nominator) Run(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case batch := <-n.waiting:
			n.steer(ctx, slices.DeleteFunc(batch, func(p nominees) bool { return time.Now().After(p.until) }))
		}
	}
}

// nomination is a pod, and the node that its status.nominatedNodeName should name or cease to.
type nomination struct{ pod, node string }

func nominations(batch []nominees, pods func(nominees) []string) (all []nomination) {
	for _, p := range batch {
		for _, pod := range pods(p) {
			all = append(all, nomination{pod, p.Node})
		}
	}
	return all
}

// steer writes every nomination before it opens any node: the first to open makes the scheduler try all pods.
func (n *Nominator) steer(ctx context.Context, batch []nominees) {
	ctx, span := otel.Tracer("evenkeel.dev/evenkeel/services/actuator").Start(ctx, "steer")
	defer span.End()
	closed := slices.DeleteFunc(slices.Clone(batch), func(p nominees) bool { return !p.Open })
	nominate := func(one nomination) error { return n.renominate(ctx, one.pod, nil, &one.node) }
	var errs [4]error
	var withdrawn, written, repaired, opened int
	withdrawn, errs[0] = each(nominations(batch, func(p nominees) []string { return p.Withdrawn }),
		func(one nomination) error { return n.renominate(ctx, one.pod, &one.node, nil) })
	written, errs[1] = each(nominations(batch, func(p nominees) []string { return p.missing }), nominate)
	if written > parallelWrites && len(closed) > 0 {
		// That took long enough for the scheduler to have tried some of them in vain.
		repaired, errs[2] = each(n.cleared(ctx, nominations(closed, func(p nominees) []string { return p.Pods })), nominate)
	}
	opened, errs[3] = each(closed, func(p nominees) error { return n.open(ctx, p.Node) })

	span.SetAttributes(attribute.Int("evenkeel.nominations", written+repaired))
	if err := errors.Join(errs[:]...); err != nil && ctx.Err() == nil {
		n.logger.Warn("cannot steer every pod", "error", err)
	}
	if withdrawn+written+opened > 0 {
		n.logger.Info("steered", "nominated", written, "repaired", repaired, "withdrawn", withdrawn, "opened", opened)
	}
}

// each makes the writes side by side, and returns how many took effect and the first failure.
func each[T any](all []T, write func(T) error) (int, error) {
	var writes errgroup.Group
	var done atomic.Int64
	writes.SetLimit(parallelWrites)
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
func (n *Nominator) cleared(ctx context.Context, wanted []nomination) []nomination {
	// The server's cache has an index of the pods without a node. It may lag, which the patch's tests allow for.
	unbound, err := n.client.CoreV1().Pods("").List(ctx, metav1.ListOptions{FieldSelector: "spec.nodeName=", ResourceVersion: "0"})
	if err != nil {
		n.logger.Warn("cannot check the nominations; opening their nodes", "error", err)
		return nil
	}
	free := make(map[string]bool, len(unbound.Items))
	for i := range unbound.Items {
		pod := &unbound.Items[i]
		free[pod.Namespace+"/"+pod.Name] = pod.Status.NominatedNodeName == ""
	}
	return slices.DeleteFunc(wanted, func(one nomination) bool { return !free[one.pod] })
}

// errPassedOver says that a write was not needed, or not allowed.
var errPassedOver = errors.New("passed over")

// renominate changes a pod's nomination if it has no node, and the nomination is the expected one. Nil is none.
func (n *Nominator) renominate(ctx context.Context, pod string, from, to *string) error {
	if n.forbidden() {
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
	options := metav1.PatchOptions{FieldManager: kube.Nominator}
	_, err := n.client.CoreV1().Pods(namespace).Patch(ctx, name, types.JSONPatchType, patch, options, "status")
	switch {
	case apierrors.IsForbidden(err):
		if n.forbiddenAt.Swap(new(time.Now())) == nil {
			n.logger.Warn("may not patch pods/status, so pods are not steered to the nodes bought for them; "+
				"grant that, or give --steer-pods=false", "error", err)
		}
		return errPassedOver
	case apierrors.IsInvalid(err) || apierrors.IsNotFound(err): // a failed test is "invalid"
		return errPassedOver
	}
	return err
}
