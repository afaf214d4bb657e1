package workloads_test

import (
	"cmp"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"

	"evenkeel.dev/evenkeel/test/harness"
)

const (
	kruise      = "apps.kruise.io"
	subsetLabel = kruise + "/subset-name"
	ourCRD      = "deploy/crds/uniteddeployments.yaml"
	kruiseCRD   = "deploy/crds/kruise/uniteddeployments.yaml"
)

// united is a UnitedDeployment whose pods are labelled app=NAME.
type united struct {
	c                           *harness.Cluster
	name, group, template       string
	replicas                    int
	image, cpu                  string
	subsets                     []string
	strategy, partitions, extra string // in YAML's flow style
}

func (u united) apiGroup() string { return cmp.Or(u.group, "evenkeel.dev") }

func (u united) yaml() string {
	return fmt.Sprintf(`apiVersion: %[2]s/v1alpha1
kind: UnitedDeployment
metadata: {name: %[1]s}
spec:
  replicas: %[3]d
  revisionHistoryLimit: 1
  selector: {matchLabels: {app: %[1]s}}
  template:
    %[4]s:
      metadata: {labels: {app: %[1]s}}
      spec:
        %[10]s
        template:
          metadata: {labels: {app: %[1]s}}
          spec:
            containers: [{name: main, image: %[5]s, resources: {requests: {cpu: %[6]q}}}]
  topology:
    subsets: [%[7]s]
    scheduleStrategy: {%[8]s}
  updateStrategy: {type: Manual, manualUpdate: {partitions: {%[9]s}}}
`, u.name, u.apiGroup(), u.replicas, cmp.Or(u.template, "deploymentTemplate"), cmp.Or(u.image, "v1"), cmp.Or(u.cpu, "10m"),
		strings.Join(u.subsets, ", "), u.strategy, u.partitions, u.extra)
}

func (u united) apply() {
	u.c.T.Helper()
	u.c.Apply(u.yaml())
}

// in is a subset on the nodes that have a label.
func in(name, label, value, more string) string {
	return fmt.Sprintf("{name: %s, nodeSelectorTerm: {matchExpressions: [{key: %s, operator: In, values: [%s]}]}, %s}", name, label, value,
		more)
}

func pool(name, more string) string { return in(name, harness.GroupLabel, name, more) }

func virtual(more string) string {
	return in("virtual", "type", "virtual-kubelet", "tolerations: [{key: virtual-kubelet.io/provider, operator: Exists}], "+more)
}

func (u united) client() dynamic.ResourceInterface {
	return u.c.Dynamic.Resource(schema.GroupVersionResource{Group: u.apiGroup(), Version: "v1alpha1",
		Resource: "uniteddeployments"}).Namespace(harness.Namespace)
}

func (u united) scale(replicas int) {
	u.c.T.Helper()
	patch := fmt.Appendf(nil, `{"spec":{"replicas":%d}}`, replicas)
	_, err := u.client().Patch(u.c.T.Context(), u.name, types.MergePatchType, patch, metav1.PatchOptions{}, "scale")
	u.c.Must(err)
}

type status struct {
	Replicas             int                `json:"replicas"`
	UpdatedReadyReplicas int                `json:"updatedReadyReplicas"`
	ReservedPods         int                `json:"reservedPods"`
	Conditions           []metav1.Condition `json:"conditions"`
}

func (u united) status() status {
	u.c.T.Helper()
	live, err := u.client().Get(u.c.T.Context(), u.name, metav1.GetOptions{})
	u.c.Must(err)
	var object struct {
		Status status `json:"status"`
	}
	u.c.Must(runtime.DefaultUnstructuredConverter.FromUnstructured(live.Object, &object))
	return object.Status
}

func (u united) waitCondition(kind string, want metav1.ConditionStatus, text string) {
	u.c.T.Helper()
	u.c.Eventually(kind+" is "+string(want), func() error {
		if got := meta.FindStatusCondition(u.status().Conditions, kind); got == nil || got.Status != want ||
			!strings.Contains(got.Message, text) {
			return fmt.Errorf("it is %v", got)
		}
		return nil
	})
}

// runs checks the pods, counted by subset, with "pending" for those that do not run.
func (u united) runs(want string) func() error {
	return u.counted(want, func(pod corev1.Pod) string { return pod.Labels[subsetLabel] })
}

func (u united) counted(want string, by func(corev1.Pod) string) func() error {
	return func() error {
		counts := map[string]int{}
		for _, pod := range u.c.Pods(u.name) {
			if pod.Status.Phase == corev1.PodRunning {
				counts[by(pod)]++
			} else {
				counts["pending"]++
			}
		}
		return harness.Equal(fmt.Sprint(counts), "map["+want+"]")
	}
}

func (u united) waitRuns(want string) {
	u.c.T.Helper()
	u.c.Eventually(u.name+" runs "+want, u.runs(want))
}

// startSubsets runs the service with the rights that its documentation lists, and no planner.
func startSubsets(c *harness.Cluster, settings ...string) *harness.Process {
	const own = "list watch create update delete"
	c.Service("watcher", settings...)
	return c.Service("subsets", "--kubeconfig", c.KubeconfigFor("subsets",
		harness.Allow("list watch", "apiextensions.k8s.io", "customresourcedefinitions"),
		harness.Allow("get list watch", "evenkeel.dev", "uniteddeployments"), harness.Allow("patch", "evenkeel.dev", "uniteddeployments/status"),
		harness.Allow("get list watch", kruise, "uniteddeployments"), harness.Allow("patch", kruise, "uniteddeployments/status"),
		harness.Allow(own, "apps", "deployments statefulsets controllerrevisions"), harness.Allow(own, kruise, "clonesets statefulsets"),
		harness.Allow("list watch patch delete", "", "pods"), harness.Allow("create", "", "events"),
	))
}
