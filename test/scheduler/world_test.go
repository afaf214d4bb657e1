package scheduler_test

import (
	"fmt"
	"math/rand/v2"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"evenkeel.dev/evenkeel/test/harness"
)

const (
	zoneKey = corev1.LabelTopologyZone
	hostKey = corev1.LabelHostname
	gpu     = "example.com/gpu"
	driver  = "disk.example.com"
)

var (
	namespaces = []string{"default", "default", "default", "blue", "green"}
	zones      = []string{"a", "b", "c"}
	apps       = []string{"web", "web", "db", "cache"}
	versions   = []string{"v1", "v2"}
)

// world makes one random cluster. Its values come from small sets, so that they often meet.
type world struct {
	*harness.Cluster
	*rand.Rand
	nodes []string
	// mounted are the claims of the pods that run in the namespace "default".
	mounted map[corev1.PersistentVolumeAccessMode][]string
	// allocated are the device claims that hold something.
	allocated []string
	serial    int
}

func pick[T any](w *world, options ...T) T { return options[w.IntN(len(options))] }

func (w *world) oneIn(n int) bool { return w.IntN(n) == 0 }

func (w *world) name(prefix string) string {
	w.serial++
	return fmt.Sprint(prefix, "-", w.serial)
}

func newWorld(c *harness.Cluster, seed uint64) *world {
	w := &world{Cluster: c, Rand: rand.New(rand.NewPCG(seed, 0)), mounted: map[corev1.PersistentVolumeAccessMode][]string{}}
	for _, name := range []string{"blue", "green"} {
		c.Create(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{"team": name, "tenant": "yes"}}})
	}
	for i := range 10 {
		w.addNode(i)
	}
	w.addStorage()
	w.addStorageCapacity()
	w.addDevices()
	for _, node := range w.nodes {
		for range w.IntN(6) {
			w.addResident(node)
		}
	}
	return w
}

func (w *world) addNode(i int) {
	labels := map[string]string{
		zoneKey: zones[i%len(zones)], "rack": pick(w, "r1", "r2", "r3", "r4"), "disk": pick(w, "ssd", "hdd", ""),
		"generation": pick(w, "3", "5", "7", "new"),
	}
	for _, key := range []string{zoneKey, "rack", "disk", "generation"} {
		if w.oneIn(8) {
			delete(labels, key)
		}
	}
	node := harness.Node(w.name("node"), pick(w, "2", "3900m", "8"), pick(w, "4Gi", "8Gi", "16G"), labels)
	node.Status.Allocatable[corev1.ResourcePods] = resource.MustParse(pick(w, "3", "110", "110", "110", "110"))
	node.Status.Allocatable[corev1.ResourceEphemeralStorage] = resource.MustParse(pick(w, "10Gi", "100Gi"))
	if w.oneIn(2) {
		node.Status.Allocatable[gpu] = resource.MustParse(pick(w, "1", "4"))
	}
	node.Spec.Unschedulable = w.oneIn(7)
	for _, key := range []string{"dedicated", "spot"} {
		if w.oneIn(3) {
			node.Spec.Taints = append(node.Spec.Taints, corev1.Taint{
				Key: key, Value: pick(w, "", "x", "y"), Effect: pick[corev1.TaintEffect](w, "NoSchedule", "NoExecute", "PreferNoSchedule"),
			})
		}
	}
	w.Create(node)
	w.nodes = append(w.nodes, node.Name)
	if !w.oneIn(8) {
		attach := storagev1.CSINodeDriver{Name: driver, NodeID: node.Name}
		if !w.oneIn(5) {
			attach.Allocatable = &storagev1.VolumeNodeResources{Count: new(pick[int32](w, 0, 1, 2, 3, 8))}
		}
		w.Create(&storagev1.CSINode{
			ObjectMeta: metav1.ObjectMeta{Name: node.Name}, Spec: storagev1.CSINodeSpec{Drivers: []storagev1.CSINodeDriver{attach}},
		})
	}
}

// plainPod asks for nothing and tolerates everything.
func (w *world) plainPod() *corev1.Pod {
	pod := harness.Pod(w.name("pod"), "0", harness.Tolerating(""))
	pod.Labels, pod.Spec.SchedulerName = map[string]string{}, judge
	return pod
}

func (w *world) label(pod *corev1.Pod) {
	pod.Labels["app"], pod.Labels["version"] = pick(w, apps...), pick(w, versions...)
}

// addResident binds a pod, whether or not it fits. Some are on their way out, or have finished.
func (w *world) addResident(node string) {
	pod := w.plainPod()
	pod.Namespace, pod.Spec.NodeName = pick(w, namespaces...), node
	w.label(pod)
	pod.Spec.Containers[0].Resources = w.amounts("cpu", "memory")
	for _, feature := range []step{extendedResource, sidecar, overhead, hostPort, hostPort, repelling} {
		if w.oneIn(5) {
			feature(w, pod)
		}
	}
	if w.oneIn(2) {
		mode := pick(w, corev1.ReadWriteMany, corev1.ReadWriteOncePod)
		claim := w.boundClaim(pod.Namespace, w.volume(), mode)
		if mount(pod, claim); pod.Namespace == "default" {
			w.mounted[mode] = append(w.mounted[mode], claim)
		}
	}
	w.Create(pod)
	switch w.IntN(12) {
	case 0:
		w.Delete(pod)
	case 1:
		_, err := w.Kube.CoreV1().Pods(pod.Namespace).Patch(w.T.Context(), pod.Name, types.MergePatchType,
			[]byte(`{"status":{"phase":"Succeeded"}}`), metav1.PatchOptions{}, "status")
		w.Must(err)
	}
}

// trial is a pod under a rule and, if the rule can be lifted, its twin without it.
type trial struct {
	rule string
	pods []*corev1.Pod
}

func (w *world) trials() (trials []trial) {
	for range 3 {
		for _, r := range rules {
			pod := w.plainPod()
			for _, step := range r.given {
				step(w, pod)
			}
			t := trial{r.name, []*corev1.Pod{pod}}
			if r.change != nil {
				twin := pod.DeepCopy()
				twin.Name = w.name("twin")
				r.change(w, pod)
				t.pods = append(t.pods, twin)
			}
			trials = append(trials, t)
		}
	}
	for range 40 {
		trials = append(trials, trial{"several rules at once", []*corev1.Pod{w.mixedPod()}})
	}
	for _, t := range trials {
		for _, pod := range t.pods {
			w.Create(pod)
		}
	}
	return trials
}

func (w *world) mixedPod() *corev1.Pod {
	pod := w.plainPod()
	pod.Namespace = pick(w, namespaces...)
	for _, i := range w.Perm(len(rules))[:3] {
		for _, step := range rules[i].given {
			step(w, pod)
		}
		if rules[i].change != nil {
			rules[i].change(w, pod)
		}
	}
	return pod
}
