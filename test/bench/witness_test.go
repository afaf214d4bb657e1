package bench_test

import (
	"cmp"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic/dynamicinformer"

	coreinformers "k8s.io/client-go/informers/core/v1"
	"k8s.io/client-go/tools/cache"

	"evenkeel.dev/evenkeel/test/harness"
)

// witnessed labels the pods that are timed.
func witnessed(p *corev1.PodTemplateSpec) { p.Labels["timed"] = "true" }

// witness notes when watches first show a pod refused, bound or gone, and a machine asked for.
type witness struct {
	mu                   sync.Mutex
	refused, bound, gone map[string]time.Time
	grown                []time.Time
}

// newWitness takes the machines from Karpenter's claims, or else from the groups.
func newWitness(c *harness.Cluster, claims bool) *witness {
	w := &witness{refused: map[string]time.Time{}, bound: map[string]time.Time{}, gone: map[string]time.Time{}}
	timed := func(o *metav1.ListOptions) { o.LabelSelector = "timed" }
	pods := coreinformers.NewFilteredPodInformer(c.Kube, harness.Namespace, 0, nil, timed)
	watch(c, pods, handlers[*corev1.Pod]{update: w.seePod, remove: w.losePod})
	if claims {
		watch(c, claimInformer(c), handlers[*unstructured.Unstructured]{add: func(*unstructured.Unstructured) { w.noteGrowth() }})
		return w
	}
	resource := schema.GroupVersionResource{Group: "cluster.x-k8s.io", Version: c.Version, Resource: "machinedeployments"}
	groups := dynamicinformer.NewFilteredDynamicInformer(c.Dynamic, resource, harness.Namespace, 0, nil, nil).Informer()
	watch(c, groups, handlers[*unstructured.Unstructured]{update: w.seeGroup})
	return w
}

// handlers may each be nil.
type handlers[T any] struct {
	add    func(T)
	update func(before, after T)
	remove func(name string)
}

func watch[T any](c *harness.Cluster, informer cache.SharedIndexInformer, on handlers[T]) {
	var untyped cache.ResourceEventHandlerFuncs
	if on.add != nil {
		untyped.AddFunc = func(o any) { on.add(o.(T)) }
	}
	if on.update != nil {
		untyped.UpdateFunc = func(before, after any) { on.update(before.(T), after.(T)) }
	}
	if on.remove != nil {
		untyped.DeleteFunc = func(o any) {
			name, _ := cache.DeletionHandlingObjectToName(o) // an informer's objects have names
			on.remove(name.Name)
		}
	}
	_, err := informer.AddEventHandler(untyped)
	c.Must(err)
	go informer.RunWithContext(c.T.Context())
	cache.WaitForCacheSync(c.T.Context().Done(), informer.HasSynced)
}

func (w *witness) seePod(_, pod *corev1.Pod) {
	w.mu.Lock()
	defer w.mu.Unlock()
	refusal := func(c corev1.PodCondition) bool { return c.Reason == corev1.PodReasonUnschedulable }
	if w.refused[pod.Name].IsZero() && slices.ContainsFunc(pod.Status.Conditions, refusal) {
		w.refused[pod.Name] = time.Now()
	}
	if w.bound[pod.Name].IsZero() && pod.Spec.NodeName != "" {
		w.bound[pod.Name] = time.Now()
	}
}

func (w *witness) losePod(name string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.gone[name] = time.Now()
}

func (w *witness) isGone(name string) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return !w.gone[name].IsZero()
}

// pendingUntil is now for a pod that is neither bound nor gone.
func (w *witness) pendingUntil(name string) time.Time {
	w.mu.Lock()
	defer w.mu.Unlock()
	return cmp.Or(w.bound[name], w.gone[name], time.Now())
}

func (w *witness) seeGroup(before, after *unstructured.Unstructured) {
	if count(after, "spec", "replicas") > count(before, "spec", "replicas") {
		w.noteGrowth()
	}
}

func (w *witness) noteGrowth() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.grown = append(w.grown, time.Now())
}

// text is empty for a field that is missing.
func text(o *unstructured.Unstructured, path ...string) string {
	s, _, _ := unstructured.NestedString(o.Object, path...)
	return s
}

// count is zero for a field that is missing.
func count(o *unstructured.Unstructured, path ...string) int {
	n, _, _ := unstructured.NestedInt64(o.Object, path...)
	return int(n)
}

// lastBound returns how many of the pods are unbound, and when the last of the others was bound.
func (w *witness) lastBound(pods ...*corev1.Pod) (last time.Time, unbound int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, pod := range pods {
		if at := w.bound[pod.Name]; at.IsZero() {
			unbound++
		} else if at.After(last) {
			last = at
		}
	}
	return last, unbound
}

func (w *witness) allBound(pods ...*corev1.Pod) func() bool {
	return func() bool {
		_, unbound := w.lastBound(pods...)
		return unbound == 0
	}
}

// reaction is the time from a pod's refusal until a group first grew after its creation.
// It is false for a pod that found room without that.
func (w *witness) reaction(pod *corev1.Pod, created time.Time) (time.Duration, bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	i := slices.IndexFunc(w.grown, created.Before)
	if i < 0 || w.refused[pod.Name].IsZero() {
		return 0, false
	}
	return w.grown[i].Sub(w.refused[pod.Name]), true
}
