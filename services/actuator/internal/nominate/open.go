package nominate

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"

	"evenkeel.dev/evenkeel/services/actuator/internal/apiserver"
	"evenkeel.dev/evenkeel/services/internal/decide/groups"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
	"evenkeel.dev/evenkeel/services/internal/service/async"
)

// settingsPatience is how long a starting actuator waits to hear whether the cluster is in dry-run.
const settingsPatience = 3 * time.Second

// Opener lifts placing taints. It lasts as long as the process, and works whether or not that leads.
type Opener struct {
	client kubernetes.Interface
	logger *slog.Logger
	// forbiddenAt is when a nomination was last forbidden, if one ever was.
	forbiddenAt atomic.Pointer[time.Time]
	// dryRun and steeringOff are the log's last word on --dry-run and --steer-pods. heard has a token once there is one.
	dryRun, steeringOff atomic.Bool
	heard               chan struct{}
}

// NewOpener returns one that has not heard the cluster's settings yet.
func NewOpener(client kubernetes.Interface, logger *slog.Logger) *Opener {
	return &Opener{client: client, logger: logger, heard: make(chan struct{}, 1)}
}

// open lifts a node's placing taint.
func (o *Opener) open(ctx context.Context, name string) error {
	err := apiserver.EditNode(ctx, o.client, name, func(node *corev1.Node) (bool, error) {
		if !apiserver.HasTaint(node, groups.PlacingTaint) {
			return false, errPassedOver
		}
		node.Spec.Taints = slices.DeleteFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.Key == groups.PlacingTaint })
		return true, nil
	})
	if errors.Is(err, apiserver.ErrNodeGone) {
		return errPassedOver
	}
	return err
}

// See takes in the cluster's settings.
func (o *Opener) See(s *state.State) {
	if s.Synced {
		o.dryRun.Store(s.Settings.DryRun)
		o.steeringOff.Store(!s.Settings.Up.Steer)
		async.Signal(o.heard)
	}
}

// OpenOverdue lifts every placing taint that no plan has lifted in time. It needs
// neither the bus nor the Lease, so any replica that reaches the API server will do.
func (o *Opener) OpenOverdue(ctx context.Context, watches kubernetes.Interface) {
	select {
	case <-o.heard:
	case <-time.After(settingsPatience):
	case <-ctx.Done():
		return
	}
	retries := workqueue.NewTypedItemExponentialFailureRateLimiter[string](100*time.Millisecond, 2*time.Second)
	queue := workqueue.NewTypedRateLimitingQueue(retries)
	see := func(object any) {
		if node := object.(*corev1.Node); apiserver.HasTaint(node, groups.PlacingTaint) {
			queue.AddAfter(node.Name, o.grace(node)) // the earliest time wins
		}
	}
	nodes, informer := cache.NewInformerWithOptions(cache.InformerOptions{
		ListerWatcher: cache.NewListWatchFromClient(watches.CoreV1().RESTClient(), "nodes", "", fields.Everything()),
		ObjectType:    &corev1.Node{},
		Transform:     taintsOnly,
		Handler:       cache.ResourceEventHandlerFuncs{AddFunc: see, UpdateFunc: func(_, object any) { see(object) }},
	})
	var workers sync.WaitGroup
	defer workers.Wait()
	defer queue.ShutDown()
	for range parallelWrites {
		workers.Go(func() {
			for name, stopped := queue.Get(); !stopped; name, stopped = queue.Get() {
				if object, exists, _ := nodes.GetByKey(name); exists && apiserver.HasTaint(object.(*corev1.Node), groups.PlacingTaint) {
					o.openLate(ctx, queue, name)
				} else {
					queue.Forget(name)
				}
				queue.Done(name)
			}
		})
	}
	informer.RunWithContext(logr.NewContextWithSlogLogger(ctx, o.logger))
}

// grace is how much longer a plan has to open the node.
func (o *Opener) grace(node *corev1.Node) time.Duration {
	if o.steeringOff.Load() || o.forbidden() {
		return 0
	}
	// A creation time is cut to whole seconds, and comes from another clock.
	return min(time.Until(node.CreationTimestamp.Add(time.Second+state.PlacingLimit)), state.PlacingLimit)
}

func (o *Opener) openLate(ctx context.Context, queue workqueue.TypedRateLimitingInterface[string], node string) {
	if o.dryRun.Load() {
		queue.AddAfter(node, state.PlacingLimit) // the dry run may end
		return
	}
	switch err := o.open(ctx, node); {
	case err == nil:
		o.logger.Info("opened a node without waiting for its nominations", "node", node)
	case !errors.Is(err, errPassedOver):
		if queue.NumRequeues(node) == 0 && ctx.Err() == nil {
			o.logger.Warn("cannot lift a placing taint; retrying", "node", node, "error", err)
		}
		queue.AddRateLimited(node)
		return
	}
	queue.Forget(node)
}

func taintsOnly(object any) (any, error) {
	node := object.(*corev1.Node)
	return &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: node.Name, ResourceVersion: node.ResourceVersion, CreationTimestamp: node.CreationTimestamp},
		Spec:       corev1.NodeSpec{Taints: node.Spec.Taints},
	}, nil
}

func (o *Opener) forbidden() bool {
	at := o.forbiddenAt.Load()
	return at != nil && time.Since(*at) < forbiddenPause
}
