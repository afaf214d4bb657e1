// Package sandbox plays Cluster API, a cloud and the kubelets against any API
// server, so that an autoscaler has something to scale.
package sandbox

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	expiring "k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/workqueue"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/kube"
	"evenkeel.dev/evenkeel/services/internal/kube/clientset"
	"evenkeel.dev/evenkeel/services/internal/kube/manifest"
)

// Config says where to play, and how the cloud behaves for groups that do not say.
type Config struct {
	// Kube is where the nodes register.
	Kube *rest.Config
	// Management holds the Cluster API objects. Nil means Kube.
	Management *rest.Config
	// Version is the Cluster API version to serve: v1beta2 (the default) or v1beta1.
	Version string
	Timing  Timing
	// Groups are Cluster API objects to create at the start, unless they exist.
	Groups []manifest.Object
	// MachineTypes say what a machine is whose template names one of them.
	MachineTypes []events.MachineType
	// VirtualNodes are the names of virtual-kubelet nodes to register.
	VirtualNodes []string
	// NodeLeases keeps a node lifecycle controller from declaring the nodes unreachable.
	NodeLeases bool
	Logger     *slog.Logger
	// Ready, if set, is called once groups can be created.
	Ready func()
}

// Timing is how long each step in a machine's life takes.
type Timing struct {
	Boot      time.Duration // from launch until the node registers
	Ready     time.Duration // from then until it is Ready
	BootTaint time.Duration // from then until its boot taints are lifted
	Delete    time.Duration // from the deletion timestamp until it is gone
}

const workers = 8

// key names one object to bring up to date.
type key struct{ kind, namespace, name string }

func (k key) String() string { return k.kind + "/" + k.cacheKey() }

func (k key) cacheKey() string {
	if k.namespace == "" {
		return k.name
	}
	return k.namespace + "/" + k.name
}

type sandbox struct {
	Config
	kube  clientset.Interface
	api   clusterAPI
	seen  caches
	queue workqueue.TypedRateLimitingInterface[key]
	// timers holds when each wait began. A restart begins them again.
	timers *expiring.Expiring
	// goneNodes holds the names of our nodes that were deleted lately.
	goneNodes *expiring.Expiring
}

// Run plays until ctx ends. It refuses a cluster that has a real Cluster API.
func Run(ctx context.Context, config Config) error {
	s, err := connect(config)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	var running sync.WaitGroup
	defer running.Wait()
	defer s.queue.ShutDown()
	defer cancel()

	if err := s.start(ctx, &running); err != nil && ctx.Err() == nil {
		return err
	}
	<-ctx.Done()
	return nil
}

func connect(config Config) (*sandbox, error) {
	config.Version = cmp.Or(config.Version, v1beta2)
	if config.Version != v1beta1 && config.Version != v1beta2 {
		return nil, fmt.Errorf("the Cluster API version is %q; want %s or %s", config.Version, v1beta2, v1beta1)
	}
	config.Logger = cmp.Or(config.Logger, slog.Default())
	typed := unthrottled(config.Kube)
	if typed.ContentType == "" {
		typed = kube.Protobuf(typed)
	}
	client, err := clientset.New(typed)
	if err != nil {
		return nil, err
	}
	management, err := dynamic.NewForConfig(unthrottled(cmp.Or(config.Management, config.Kube)))
	if err != nil {
		return nil, err
	}
	retries := workqueue.NewTypedItemExponentialFailureRateLimiter[key](10*time.Millisecond, 10*time.Second)
	return &sandbox{
		Config: config, kube: client, api: clusterAPI{management, config.Version},
		queue: workqueue.NewTypedRateLimitingQueue(retries), timers: expiring.NewExpiring(), goneNodes: expiring.NewExpiring(),
	}, nil
}

// unthrottled leaves the pace to the number of workers: one client stands for every kubelet.
func unthrottled(config *rest.Config) *rest.Config {
	config = rest.CopyConfig(config)
	config.QPS, config.RateLimiter = -1, nil
	config.UserAgent = "evenkeel-sandbox"
	return config
}

func (s *sandbox) start(ctx context.Context, running *sync.WaitGroup) error {
	if err := s.installCRDs(ctx); err != nil {
		return err
	}
	if err := s.watch(ctx, running); err != nil {
		return err
	}
	for _, o := range s.Groups {
		if err := s.seed(ctx, o); err != nil {
			return fmt.Errorf("%s: create %s %s: %w", o.File, o.Kind, o.Name, err)
		}
	}
	for _, name := range s.VirtualNodes {
		if err := s.registerNode(ctx, virtualNode(name), nil); err != nil {
			return fmt.Errorf("register the virtual node %s: %w", name, err)
		}
	}
	for range workers {
		running.Go(func() { s.work(ctx) })
	}
	s.Logger.Info("the sandbox is ready", "clusterAPI", s.Version)
	if s.Ready != nil {
		s.Ready()
	}
	return nil
}

func (s *sandbox) work(ctx context.Context) {
	for {
		k, stopped := s.queue.Get()
		if stopped {
			return
		}
		if err := s.sync(ctx, k); err == nil || ctx.Err() != nil {
			s.queue.Forget(k)
		} else {
			// The first two only mean that a cache is behind.
			if !apierrors.IsConflict(err) && !apierrors.IsNotFound(err) {
				s.Logger.Warn("the sandbox will try again", "object", k.String(), "error", err)
			}
			s.queue.AddRateLimited(k)
		}
		s.queue.Done(k)
	}
}

func (s *sandbox) sync(ctx context.Context, k key) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	switch k.kind {
	case kindPod:
		return s.syncPod(ctx, k)
	case kindNode:
		return s.syncNode(ctx, k)
	case kindLease:
		return s.renewLease(ctx, k)
	case kindMachine:
		return s.syncMachine(ctx, k)
	default:
		return s.syncGroup(ctx, k)
	}
}

// waited reports whether d has passed since it was first asked about this step.
// If not, k is looked at again when it has. A change to d counts at once.
func (s *sandbox) waited(k key, step string, d time.Duration) bool {
	if d <= 0 {
		return true
	}
	began := time.Now()
	if earlier, ok := s.timers.Get(step); ok {
		began, _ = earlier.(time.Time)
	}
	s.timers.Set(step, began, d+time.Minute)
	left := d - time.Since(began)
	if left > 0 {
		s.queue.AddAfter(k, left)
	}
	return left <= 0
}

func unlessGone(err error) error {
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}

func unlessThere(err error) error {
	if apierrors.IsAlreadyExists(err) {
		return nil
	}
	return err
}
