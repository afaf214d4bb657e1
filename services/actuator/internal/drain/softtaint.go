package drain

import (
	"cmp"
	"context"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/actuator/internal/apiserver"
	"evenkeel.dev/evenkeel/services/internal/decide/settings"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
	"evenkeel.dev/evenkeel/services/internal/kube/clientset"
	"evenkeel.dev/evenkeel/services/internal/service/async"
)

const (
	softTaint = "DeletionCandidateOfClusterAutoscaler"
	// unneededKey holds the value of the soft taint, if that is ours.
	unneededKey = "evenkeel.dev/unneeded"
	// softTaintPeriod is the time that the bulk limits apply to: one loop of Cluster Autoscaler.
	softTaintPeriod = 10 * time.Second
	// cleanUpCount is the bulk limit for taking soft taints off once they are switched off.
	cleanUpCount = 10
)

// SoftTaints keeps new pods away from the nodes that the last plan found unneeded.
type SoftTaints struct {
	client   clientset.Interface
	logger   *slog.Logger
	limits   atomic.Pointer[settings.Drain]
	unneeded async.Latest[[]string]

	// shown has the nodes that the log has lately shown with a soft taint, and showed says that there are some.
	mu     sync.Mutex
	shown  []string
	showed async.Latest[struct{}]
}

// NewSoftTaints returns one that writes nothing until it runs.
func NewSoftTaints(client clientset.Interface, logger *slog.Logger) *SoftTaints {
	return &SoftTaints{client: client, logger: logger, unneeded: async.NewLatest[[]string](), showed: async.NewLatest[struct{}]()}
}

// See takes in the bulk limits.
func (t *SoftTaints) See(s *state.State) { t.limits.Store(new(s.Settings.Drain)) }

// SeeChanges notes the taints of writes that were not answered, or that an earlier leader sent and that landed late.
func (t *SoftTaints) SeeChanges(changes *events.Changes) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, node := range changes.Nodes {
		if slices.ContainsFunc(node.Taints, func(taint events.Taint) bool { return taint.Key == softTaint }) {
			t.shown = append(t.shown, node.Name)
			t.showed.Put(struct{}{})
		}
	}
}

func (t *SoftTaints) takeShown() (nodes []string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	nodes, t.shown = t.shown, nil
	return nodes
}

// Update takes in a plan's unneeded nodes, if it looked for any.
func (t *SoftTaints) Update(plan *events.Plan) {
	if !plan.ScaleUpOnly {
		t.unneeded.Put(plan.Unneeded)
	}
}

// Run writes the taints until ctx ends, given the nodes that have one now.
func (t *SoftTaints) Run(ctx context.Context, tainted sets.Set[string]) {
	var unneeded []string
	var again <-chan time.Time
	var showed async.Latest[struct{}] // nil until a plan has said which nodes are unneeded
	var began time.Time
	var writes int
	var spent time.Duration
	for {
		select {
		case <-ctx.Done():
			return
		case unneeded = <-t.unneeded:
			showed = t.showed
		case <-showed:
		case <-again:
		}
		// One round answers all that has come meanwhile, and never goes by an older plan.
		if len(t.unneeded) > 0 {
			unneeded, showed = t.unneeded.Take(), t.showed
		}
		t.showed.Take()
		tainted.Insert(t.takeShown()...)
		if time.Since(began) >= softTaintPeriod {
			began, writes, spent = time.Now(), 0, 0
		}
		limits, wanted := t.limits.Load(), sets.New(unneeded...)
		if limits.SoftTaintCount == 0 {
			clear(wanted)
		}
		// Nodes that are needed again come first.
		for _, node := range slices.Concat(sets.List(tainted.Difference(wanted)), sets.List(wanted.Difference(tainted))) {
			if writes >= cmp.Or(limits.SoftTaintCount, cleanUpCount) || spent > limits.SoftTaintTime {
				break
			}
			start := time.Now()
			t.flip(ctx, node, tainted)
			writes, spent = writes+1, spent+time.Since(start)
		}
		if again = nil; !tainted.Equal(wanted) {
			again = time.After(softTaintPeriod - time.Since(began))
		}
	}
}

func (t *SoftTaints) flip(ctx context.Context, node string, tainted sets.Set[string]) {
	edit, note := addSoftTaint, tainted.Insert
	if tainted.Has(node) {
		edit, note = removeSoftTaint, tainted.Delete
	}
	if err := apiserver.EditNode(ctx, t.client, node, edit); apiserver.IgnoreGone(err) == nil {
		note(node)
	} else if ctx.Err() == nil {
		t.logger.Warn("cannot change a soft taint; retrying", "node", node, "error", err)
	}
}

func addSoftTaint(node *corev1.Node) (bool, error) {
	if apiserver.HasTaint(node, softTaint) {
		return false, nil
	}
	value := apiserver.TaintValue()
	metav1.SetMetaDataAnnotation(&node.ObjectMeta, unneededKey, value)
	node.Spec.Taints = append(node.Spec.Taints, corev1.Taint{Key: softTaint, Value: value, Effect: corev1.TaintEffectPreferNoSchedule})
	return true, nil
}

func removeSoftTaint(node *corev1.Node) (bool, error) {
	value, ours := node.Annotations[unneededKey]
	delete(node.Annotations, unneededKey)
	node.Spec.Taints = slices.DeleteFunc(node.Spec.Taints, apiserver.IsTaint(softTaint, value))
	return ours, nil
}
