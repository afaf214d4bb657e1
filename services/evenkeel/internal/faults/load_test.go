package faults_test

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/yaml"

	"evenkeel.dev/evenkeel/services/internal/service/async"
)

const (
	namespace = "default"

	// A batch pod fills a node, so that the right number of them is known.
	batch = "batch"
	// A large pod fits only a group that is created for it.
	large = "large"
	// Web pods share their nodes with the rest, so that drains evict. Any of them may be annotated as not safe to evict.
	web = "web"
	// All but one of the guarded pods must stay ready, by a disruption budget.
	guarded, guardedPods = "guarded", 3
	// The lone pod is a Deployment's only one, so its successor must start first.
	lone = "lone"

	// maxNodes is less than all peaks together take, and so is the maximum of the web pool.
	maxNodes   = 9
	nodeBudget = 2

	safeToEvict = "cluster-autoscaler.kubernetes.io/safe-to-evict"
)

var (
	maximums = map[string]int{"batch-a": 10, "batch-b": 10, "web-a": 2, "web-b": 3, "large-a": 10}

	machineDeployments = schema.GroupVersionResource{Group: "cluster.x-k8s.io", Version: "v1beta2", Resource: "machinedeployments"}
	machineTemplates   = schema.GroupVersionResource{
		Group: "infrastructure.cluster.x-k8s.io", Version: "v1beta2", Resource: "sandboxmachinetemplates",
	}
)

const groupManifest = `
apiVersion: cluster.x-k8s.io/v1beta2
kind: MachineDeployment
metadata:
  name: %[1]s-%[2]s
  labels: {cluster.x-k8s.io/cluster-name: test}
  annotations:
    cluster.x-k8s.io/cluster-api-autoscaler-node-group-min-size: "0"
    cluster.x-k8s.io/cluster-api-autoscaler-node-group-max-size: "%[3]d"
    capacity.cluster-autoscaler.kubernetes.io/cpu: "4"
    capacity.cluster-autoscaler.kubernetes.io/memory: 16Gi
    capacity.cluster-autoscaler.kubernetes.io/labels: pool=%[1]s,topology.kubernetes.io/zone=%[2]s
    sandbox.evenkeel.dev/taints: evenkeel.dev/placing:NoSchedule
spec:
  clusterName: test
  replicas: 0
  selector: {matchLabels: {group: %[1]s-%[2]s}}
  template:
    metadata: {labels: {group: %[1]s-%[2]s}}
    spec: {clusterName: test, failureDomain: %[2]s, infrastructureRef: %[4]s}
`

// load raises and lowers the numbers of pods.
type load struct {
	*world
	dice *dice
}

func newLoad(ctx context.Context, w *world) load {
	create := func(kind schema.GroupVersionResource, manifest string) {
		var o unstructured.Unstructured
		check(yaml.Unmarshal([]byte(manifest), &o))
		must(w.custom.Resource(kind).Namespace(namespace).Create(ctx, &o, metav1.CreateOptions{}))
	}
	create(machineTemplates, `{kind: SandboxMachineTemplate, metadata: {name: large}, spec: {template: {spec: {instanceType: cores-4}}}}`)
	// Only a group with a template can be copied.
	templates := map[string]string{large: "{apiGroup: " + machineTemplates.Group + ", kind: SandboxMachineTemplate, name: large}"}
	for _, group := range slices.Sorted(maps.Keys(maximums)) {
		pool, zone, _ := strings.Cut(group, "-")
		create(machineDeployments, fmt.Sprintf(groupManifest, pool, zone, maximums[group], templates[pool]))
	}
	must(w.kube.CoreV1().ConfigMaps("kube-system").Create(ctx, &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Name: "evenkeel"}, Data: map[string]string{"budgets": fmt.Sprintf("[{nodes: %d}]", nodeBudget)},
	}, metav1.CreateOptions{}))
	must(w.kube.PolicyV1().PodDisruptionBudgets(namespace).Create(ctx, &policyv1.PodDisruptionBudget{
		ObjectMeta: metav1.ObjectMeta{Name: guarded},
		Spec:       policyv1.PodDisruptionBudgetSpec{Selector: selectorOf(guarded), MinAvailable: new(intstr.FromInt(guardedPods - 1))},
	}, metav1.CreateOptions{}))
	deployment := must(w.kube.AppsV1().Deployments(namespace).Create(ctx, &appsv1.Deployment{
		ObjectMeta: metav1.ObjectMeta{Name: lone}, Spec: appsv1.DeploymentSpec{Replicas: new(int32(1)), Selector: selectorOf(lone)},
	}, metav1.CreateOptions{}))
	loneSet := replicaSet(lone, web, 1, "100m")
	loneSet.OwnerReferences = append(loneSet.OwnerReferences, controlledBy(deployment, "Deployment"))
	for _, set := range []*appsv1.ReplicaSet{
		replicaSet(batch, batch, 0, "3"), replicaSet(large, large, 0, "6"), replicaSet(web, web, 0, "1"),
		replicaSet(guarded, web, guardedPods, "100m"), loneSet,
	} {
		must(w.kube.AppsV1().ReplicaSets(namespace).Create(ctx, set, metav1.CreateOptions{}))
	}
	return load{w, w.dice.fork()}
}

func selectorOf(app string) *metav1.LabelSelector {
	return &metav1.LabelSelector{MatchLabels: map[string]string{"app": app}}
}

func replicaSet(app, pool string, replicas int32, cpu string) *appsv1.ReplicaSet {
	requests := corev1.ResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse(cpu)}}
	return &appsv1.ReplicaSet{ObjectMeta: metav1.ObjectMeta{Name: app}, Spec: appsv1.ReplicaSetSpec{
		Replicas: &replicas, Selector: selectorOf(app), Template: corev1.PodTemplateSpec{
			ObjectMeta: metav1.ObjectMeta{
				Labels:      selectorOf(app).MatchLabels,
				Annotations: map[string]string{"sandbox.evenkeel.dev/start-time": "2s", "sandbox.evenkeel.dev/stop-time": "2s"},
			},
			Spec: corev1.PodSpec{NodeSelector: map[string]string{"pool": pool}, Containers: []corev1.Container{{Name: app, Resources: requests}}},
		},
	}}
}

// run makes waves until ctx ends. The pools are out of step, so that one grows while another shrinks.
func (l load) run(ctx context.Context) {
	for {
		for _, step := range []func(){
			func() { l.scale(web, 9+l.dice.below(9)) },
			func() { l.scale(batch, 2+l.dice.below(3)); l.reschedule(pick(l.dice, lone, guarded)) },
			func() { l.scale(web, 1+l.dice.below(4)); l.scale(large, l.dice.below(2)) },
			l.protectOne,
			func() { l.scale(batch, l.dice.below(2)) },
		} {
			step()
			if async.Sleep(ctx, l.dice.between(time.Second, 30*time.Second)) != nil {
				return
			}
		}
	}
}

// settle leaves a load that takes exactly restingNodes.
func (l load) settle() {
	l.scale(batch, 2)
	l.scale(web, 0)
	l.scale(large, 0)
}

var restingNodes = map[string]int{batch: 2, web: 1}

func (l load) scale(app string, pods int64) {
	insist(func(ctx context.Context) error {
		patch := fmt.Appendf(nil, `{"spec":{"replicas":%d}}`, pods)
		_, err := l.kube.AppsV1().ReplicaSets(namespace).Patch(ctx, app, types.MergePatchType, patch, metav1.PatchOptions{})
		return err
	})
}

// reschedule has an app's pods spread again, which drains have brought together: it adds as many, and then ends the older ones.
func (l load) reschedule(app string) {
	pods := map[string]int64{lone: 1, guarded: guardedPods}[app]
	l.scale(app, 2*pods)
	time.Sleep(5 * time.Second)
	l.scale(app, pods)
}

// protectOne annotates a web pod just as a plan may be taking its node.
func (l load) protectOne() {
	pods := l.witness.snapshot().podsOf(web)
	if len(pods) == 0 {
		return
	}
	name, patch := pick(l.dice, pods...).Name, fmt.Appendf(nil, `{"metadata":{"annotations":{%q:"false"}}}`, safeToEvict)
	insist(func(ctx context.Context) error {
		_, err := l.kube.CoreV1().Pods(namespace).Patch(ctx, name, types.MergePatchType, patch, metav1.PatchOptions{})
		return err
	})
}

// insist repeats a write while etcd is full.
func insist(write func(context.Context) error) {
	for apierrors.IsInternalError(write(context.Background())) {
		time.Sleep(time.Second)
	}
}
