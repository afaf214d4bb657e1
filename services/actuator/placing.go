package actuator

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"

	"evenkeel.dev/evenkeel/services/internal/decide/groups"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
)

// settingsPatience is how long a starting actuator waits to hear whether the cluster is in dry-run.
const settingsPatience = 3 * time.Second

// open lifts a node's placing taint.
func (a *actuator) open(ctx context.Context, name string) error {
	err := a.editNode(ctx, name, func(node *corev1.Node) (bool, error) {
		if !hasTaint(node, groups.PlacingTaint) {
			return false, errPassedOver
		}
		node.Spec.Taints = slices.DeleteFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.Key == groups.PlacingTaint })
		return true, nil
	})
	if errors.Is(err, errNodeGone) {
		return errPassedOver
	}
	return err
}

// noteSettings tells openOverdue what the log says.
func (a *actuator) noteSettings(s *state.State) {
	if s.Synced {
		a.writesNothing.Store(s.Settings.DryRun)
		a.steersNothing.Store(!s.Settings.Up.Steer)
		a.heardSettings()
	}
}

// openOverdue lifts every placing taint that no plan has lifted in time. It needs
// neither the bus nor the Lease, so any replica that reaches the API server will do.
func (a *actuator) openOverdue(ctx context.Context, client kubernetes.Interface, settings <-chan struct{}) {
	select {
	case <-settings:
	case <-time.After(settingsPatience):
	case <-ctx.Done():
		return
	}
	queue := workqueue.NewTypedRateLimitingQueue(workqueue.NewTypedItemExponentialFailureRateLimiter[string](100*time.Millisecond, 2*time.Second))
	see := func(object any) {
		if node := object.(*corev1.Node); hasTaint(node, groups.PlacingTaint) {
			queue.AddAfter(node.Name, a.grace(node)) // the earliest time wins
		}
	}
	nodes, informer := cache.NewInformerWithOptions(cache.InformerOptions{
		ListerWatcher: cache.NewListWatchFromClient(client.CoreV1().RESTClient(), "nodes", "", fields.Everything()),
		ObjectType:    &corev1.Node{},
		Transform:     taintsOnly,
		Handler:       cache.ResourceEventHandlerFuncs{AddFunc: see, UpdateFunc: func(_, object any) { see(object) }},
	})
	var workers sync.WaitGroup
	defer workers.Wait()
	defer queue.ShutDown()
	for range steerers {
		workers.Go(func() {
			for name, stopped := queue.Get(); !stopped; name, stopped = queue.Get() {
				if object, exists, _ := nodes.GetByKey(name); exists && hasTaint(object.(*corev1.Node), groups.PlacingTaint) {
					a.openLate(ctx, queue, name)
				} else {
					queue.Forget(name)
				}
				queue.Done(name)
			}
		})
	}
	informer.RunWithContext(logr.NewContextWithSlogLogger(ctx, a.logger))
}

// grace is how much longer a plan has to open the node.
func (a *actuator) grace(node *corev1.Node) time.Duration {
	if a.steersNothing.Load() || a.forbidden() {
		return 0
	}
	// A creation time is cut to whole seconds, and comes from another clock.
	return min(time.Until(node.CreationTimestamp.Add(time.Second+state.PlacingLimit)), state.PlacingLimit)
}

func (a *actuator) openLate(ctx context.Context, queue workqueue.TypedRateLimitingInterface[string], node string) {
	if a.writesNothing.Load() {
		queue.AddAfter(node, state.PlacingLimit) // the dry run may end
		return
	}
	switch err := a.open(ctx, node); {
	case err == nil:
		a.logger.Info("opened a node without waiting for its placement", "node", node)
	case !errors.Is(err, errPassedOver):
		if queue.NumRequeues(node) == 0 && ctx.Err() == nil {
			a.logger.Warn("cannot lift a placing taint; retrying", "node", node, "error", err)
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
