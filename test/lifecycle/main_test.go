// Package lifecycle_test replaces and removes nodes under Kubernetes' own controllers and scheduler.
package lifecycle_test

import (
	"fmt"
	"slices"
	"sync"
	"testing"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/tools/cache"

	"evenkeel.dev/evenkeel/test/harness"
)

func TestMain(m *testing.M) {
	harness.Main(m, "deployment", "replicaset", "disruption", "garbagecollector", "horizontalpodautoscaling", "endpointslice")
}

var quickly = []string{
	"--scale-down-unneeded-time=1s", "--scale-down-delay-after-add=0s", "--scale-down-delay-after-failure=0s",
	"--unremovable-node-recheck-timeout=0s", "--node-delete-delay-after-taint=200ms",
}

// run starts evenkeel with short timers.
func run(c *harness.Cluster, flags ...string) *harness.Process {
	return c.Run(slices.Concat(quickly, []string{"--leader-elect=false"}, flags)...)
}

func startsIn(length string) harness.PodOption {
	return harness.Annotated("sandbox.evenkeel.dev/start-time", length)
}

// witness sees every change to pods and endpoints, and notes the apps that were left without.
type witness struct {
	mu sync.Mutex
	// ready has, by app, the pods or EndpointSlices that serve it.
	ready   map[string]map[string]bool
	outages []string
	// fewest is the least that an app has fallen to, and most its peak.
	fewest, most map[string]int
}

func newWitness(c *harness.Cluster) *witness {
	w := &witness{ready: map[string]map[string]bool{}, fewest: map[string]int{}, most: map[string]int{}}
	factory := informers.NewSharedInformerFactoryWithOptions(c.Kube, 0, informers.WithNamespace(harness.Namespace))
	pods, endpoints := factory.Core().V1().Pods().Informer(), factory.Discovery().V1().EndpointSlices().Informer()
	for _, informer := range []cache.SharedIndexInformer{pods, endpoints} {
		_, err := informer.AddEventHandler(cache.ResourceEventHandlerFuncs{
			AddFunc:    func(o any) { w.saw(o, false) },
			UpdateFunc: func(_, o any) { w.saw(o, false) },
			DeleteFunc: func(o any) { w.saw(o, true) },
		})
		c.Must(err)
	}
	factory.Start(c.T.Context().Done())
	factory.WaitForCacheSync(c.T.Context().Done())
	return w
}

func (w *witness) saw(object any, gone bool) {
	switch o := object.(type) {
	case *corev1.Pod:
		w.note("pods of "+o.Labels["app"], o.Name, !gone && o.DeletionTimestamp == nil && isReady(o))
	case *discoveryv1.EndpointSlice:
		serves := slices.ContainsFunc(o.Endpoints, func(e discoveryv1.Endpoint) bool { return *e.Conditions.Ready })
		w.note("endpoints of "+o.Labels[discoveryv1.LabelServiceName], o.Name, !gone && serves)
	}
}

func (w *witness) note(app, name string, serves bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.ready[app] == nil {
		w.ready[app] = map[string]bool{}
	}
	if serves {
		w.ready[app][name] = true
		w.most[app] = max(w.most[app], len(w.ready[app]))
	} else if w.ready[app][name] {
		if delete(w.ready[app], name); len(w.ready[app]) == 0 {
			w.outages = append(w.outages, app)
		}
		if fewest, known := w.fewest[app]; !known || len(w.ready[app]) < fewest {
			w.fewest[app] = len(w.ready[app])
		}
	}
}

func (w *witness) sawOutagesOf(apps ...string) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	return harness.Equal(slices.Compact(slices.Sorted(slices.Values(w.outages))), apps)
}

func (w *witness) serves(what string) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if len(w.ready[what]) == 0 {
		return fmt.Errorf("there are no ready %s", what)
	}
	return nil
}

func (w *witness) readyBetween(what string) [2]int {
	w.mu.Lock()
	defer w.mu.Unlock()
	return [2]int{w.fewest[what], w.most[what]}
}

func isReady(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	})
}

// ordersFor counts the scale-ups and removals that plans have ordered with a reason code.
func ordersFor(c *harness.Cluster, code string) (up, down int) {
	has := func(o harness.Order) bool {
		return slices.ContainsFunc(o.Reasons, func(r harness.Reason) bool { return r.Code == code && r.NodeGroup == "" })
	}
	for _, plan := range c.Plans() {
		up += len(slices.DeleteFunc(plan.ScaleUp, func(o harness.Order) bool { return !has(o) }))
		down += len(slices.DeleteFunc(plan.ScaleDown, func(o harness.Order) bool { return !has(o) }))
	}
	return up, down
}

func waitStaying(c *harness.Cluster, code string) {
	c.T.Helper()
	c.WaitPlan("keeps a node for "+code, func(p harness.Plan) bool {
		for _, node := range p.Staying {
			if slices.ContainsFunc(node.Blockers, func(r harness.Reason) bool { return r.Code == code }) {
				return true
			}
		}
		return false
	})
}
