package nominate

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/cache"

	"evenkeel.dev/evenkeel/services/actuator/internal/apiserver"
	"evenkeel.dev/evenkeel/services/internal/decide/groups"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
	"evenkeel.dev/evenkeel/services/internal/kube/clientset"
	"evenkeel.dev/evenkeel/services/internal/service/async"
	"evenkeel.dev/evenkeel/services/internal/service/controller"
)

// settingsPatience is how long a starting actuator waits to hear whether the cluster is in dry-run.
const settingsPatience = 3 * time.Second

// Opener lifts placing taints. It lasts as long as the process, and works whether or not that leads.
type Opener struct {
	client clientset.Interface
	logger *slog.Logger
	// forbiddenAt is when a nomination was last forbidden, if one ever was.
	forbiddenAt atomic.Pointer[time.Time]
	// dryRun and steeringOff are the log's last word on --dry-run and --steer-pods. heard has a token once there is one.
	dryRun, steeringOff atomic.Bool
	heard               chan struct{}
}

// NewOpener returns one that has not heard the cluster's settings yet.
func NewOpener(client clientset.Interface, logger *slog.Logger) *Opener {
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
func (o *Opener) OpenOverdue(ctx context.Context, watches clientset.Interface) {
	select {
	case <-o.heard:
	case <-time.After(settingsPatience):
	case <-ctx.Done():
		return
	}
	queue := controller.NewQueue[cache.ObjectName](ctx, 2*time.Second)
	nodes := controller.NewCache(watches.CoreV1().Nodes(), controller.Spec[*corev1.Node, placing]{
		What: "nodes",
		Keep: func(node *corev1.Node) placing {
			return placing{apiserver.HasTaint(node, groups.PlacingTaint), node.CreationTimestamp.Time}
		},
		Changed: func(name cache.ObjectName, _, node *placing) {
			if node != nil && node.tainted {
				queue.AddAfter(name, o.grace(node.created)) // the earliest time wins
			}
		},
	}, o.logger)
	defer async.Start(logr.NewContextWithSlogLogger(ctx, o.logger), nodes.Run)()
	queue.Workers, queue.Warning = parallelWrites, "cannot lift a placing taint; retrying"
	queue.Work(ctx, o.logger, func(ctx context.Context, name cache.ObjectName) (time.Time, error) {
		if node, _ := nodes.Get(name); !node.tainted {
			return time.Time{}, nil
		}
		return o.openLate(ctx, name.Name)
	})
}

// placing is what is kept of a node.
type placing struct {
	tainted bool
	created time.Time
}

// grace is how much longer a plan has to open the node.
func (o *Opener) grace(created time.Time) time.Duration {
	if o.steeringOff.Load() || o.forbidden() {
		return 0
	}
	// A creation time is cut to whole seconds, and comes from another clock.
	return min(time.Until(created.Add(time.Second+state.PlacingLimit)), state.PlacingLimit)
}

func (o *Opener) openLate(ctx context.Context, node string) (again time.Time, err error) {
	if o.dryRun.Load() {
		return time.Now().Add(state.PlacingLimit), nil // the dry run may end
	}
	if err = o.open(ctx, node); err == nil {
		o.logger.Info("opened a node without waiting for its nominations", "node", node)
	} else if errors.Is(err, errPassedOver) {
		err = nil
	}
	return time.Time{}, err
}

func (o *Opener) forbidden() bool {
	at := o.forbiddenAt.Load()
	return at != nil && time.Since(*at) < forbiddenPause
}
