package chaos_test

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/tools/cache"

	"evenkeel.dev/evenkeel/test/harness"
)

// witness writes down what happens to the cluster. It believes only the API server.
type witness struct {
	c *harness.Cluster

	resizing sync.Mutex // one resize at a time, so that every size is seen
	sizes    map[string]int

	mu      sync.Mutex
	history history
	nodeOf  map[string]string // by pod, for ever
	retired map[string]bool   // the ReplicaSets whose protected pods the load has ended
}

func newWitness(c *harness.Cluster) *witness {
	w := &witness{c: c, sizes: map[string]int{}, nodeOf: map[string]string{}, retired: map[string]bool{}}
	w.history.taints, w.history.nominations = holds{}, holds{}
	factory := informers.NewSharedInformerFactory(c.Kube, 0)
	_, err := factory.Core().V1().Pods().Informer().AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc:    func(pod any) { w.sawPod(pod, false) },
		UpdateFunc: func(_, pod any) { w.sawPod(pod, false) },
		DeleteFunc: func(pod any) { w.sawPod(pod, true) },
	})
	c.Must(err)
	_, err = factory.Core().V1().Nodes().Informer().AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc:    func(node any) { w.sawNode(node, false) },
		UpdateFunc: func(_, node any) { w.sawNode(node, false) },
		DeleteFunc: func(node any) { w.sawNode(node, true) },
	})
	c.Must(err)
	factory.Start(c.T.Context().Done())
	return w
}

func (w *witness) note(change func(*history)) {
	w.mu.Lock()
	defer w.mu.Unlock()
	change(&w.history)
}

func lastSeen(object any) any {
	if missed, ok := object.(cache.DeletedFinalStateUnknown); ok {
		return missed.Obj
	}
	return object
}

func (w *witness) sawNode(object any, gone bool) {
	node := lastSeen(object).(*corev1.Node)
	closed := slices.ContainsFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.Key == placingTaint })
	w.note(func(h *history) { h.taints.note(node.Name, closed && !gone) })
}

func (w *witness) sawPod(object any, gone bool) {
	pod := lastSeen(object).(*corev1.Pod)
	w.note(func(h *history) {
		h.nominations.note(pod.Name, pod.Status.NominatedNodeName != "" && pod.Spec.NodeName == "" && !gone)
		w.nodeOf[pod.Name] = pod.Spec.NodeName
		if set := pod.Labels[setLabel]; gone && isProtected(pod.Name) && !w.retired[set] {
			h.lostPods = append(h.lostPods, pod.Name)
		}
	})
}

func (w *witness) evicted(pod string) {
	w.note(func(h *history) { h.evictions = append(h.evictions, eviction{at: time.Now(), pod: pod}) })
}

// changed notes a write that created or deleted a group. Machines are those that the group had just before.
func (w *witness) changed(group string, deleted bool, machines int) {
	w.note(func(h *history) {
		h.groupChanges = append(h.groupChanges, groupChange{time.Now(), group, deleted, machines})
	})
}

// around looks at the groups before and after a write, which it makes only if the first look succeeds.
func (w *witness) around(write func()) error {
	w.resizing.Lock()
	defer w.resizing.Unlock()
	ctx, cancel := context.WithTimeout(w.c.T.Context(), 10*time.Second)
	defer cancel()
	machines, err := w.c.ClusterAPI("Machine").List(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	write()
	at := time.Now()
	return insist(w.c.T.Context(), "the groups are listed", func(ctx context.Context) error {
		groups, err := w.c.ClusterAPI("MachineDeployment").List(ctx, metav1.ListOptions{})
		if err == nil {
			w.compare(at, groups.Items, machines.Items)
		}
		return err
	})
}

func (w *witness) compare(at time.Time, groups, machines []unstructured.Unstructured) {
	for _, group := range groups {
		size, _, _ := unstructured.NestedInt64(group.Object, "spec", "replicas") // absent is zero
		r := resize{at: at, group: group.GetName(), from: w.sizes[group.GetName()], to: int(size)}
		if r.from == r.to {
			continue
		}
		w.sizes[r.group] = r.to
		r.sizes = maps.Clone(w.sizes)
		for _, m := range slices.DeleteFunc(slices.Clone(machines),
			func(m unstructured.Unstructured) bool { return m.GetDeletionTimestamp() != nil }) {
			r.machines = append(r.machines, m.GetName())
			if m.GetLabels()["cluster.x-k8s.io/deployment-name"] == r.group && m.GetAnnotations()["cluster.x-k8s.io/delete-machine"] != "" {
				r.marked = append(r.marked, m.GetName())
			}
		}
		w.note(func(h *history) { h.resizes = append(h.resizes, r) })
	}
}

// whole returns the history, with the node of each evicted pod.
func (w *witness) whole() (whole history) {
	w.note(func(h *history) {
		for i, e := range h.evictions {
			h.evictions[i].node = w.nodeOf[e.pod]
		}
		whole = *h
		whole.taints, whole.nominations = maps.Clone(h.taints), maps.Clone(h.nominations)
	})
	return whole
}
