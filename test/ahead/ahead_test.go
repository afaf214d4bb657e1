// Package ahead_test runs buffers, quotas and provisioning requests on a real control plane. The tests play Kueue's part;
// test/kueue runs the real one.
package ahead_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"evenkeel.dev/evenkeel/test/harness"
)

func TestMain(m *testing.M) { harness.Main(m, "deployment", "replicaset", "job") }

const (
	group = "autoscaling.x-k8s.io"
	crds  = "deploy/crds/autoscaling/*.yaml"
)

var (
	buffers  = schema.GroupVersionResource{Group: group, Version: "v1beta1", Resource: "capacitybuffers"}
	quotas   = schema.GroupVersionResource{Group: group, Version: "v1beta1", Resource: "capacityquotas"}
	requests = schema.GroupVersionResource{Group: group, Version: "v1", Resource: "provisioningrequests"}
)

// run starts evenkeel with Cluster Autoscaler's rights, and those that the manual adds for these kinds.
func run(c *harness.Cluster) *harness.Process {
	kubeconfig := c.KubeconfigFor("evenkeel", append(harness.AutoscalerRules(),
		harness.Allow("list watch", "apps", "deployments"),
		harness.Allow("list watch", "", "podtemplates resourcequotas"),
		harness.Allow("get list watch", group, "capacitybuffers capacityquotas provisioningrequests"),
		harness.Allow("update", group, "capacitybuffers/status capacityquotas/status provisioningrequests/status"))...)
	return c.Run("--kubeconfig", kubeconfig, "--leader-elect=false", "--node-delete-delay-after-taint=200ms")
}

type status struct {
	Conditions []metav1.Condition `json:"conditions"`
	Replicas   int                `json:"replicas"`
	Used       struct {
		Resources map[string]string `json:"resources"`
	} `json:"used"`
}

func statusOf(c *harness.Cluster, resource schema.GroupVersionResource, name string) status {
	c.T.Helper()
	namespace := harness.Namespace
	if resource == quotas {
		namespace = ""
	}
	live, err := c.Dynamic.Resource(resource).Namespace(namespace).Get(c.T.Context(), name, metav1.GetOptions{})
	c.Must(err)
	var object struct {
		Status status `json:"status"`
	}
	c.Must(runtime.DefaultUnstructuredConverter.FromUnstructured(live.Object, &object))
	return object.Status
}

// waitCondition waits for one that is written as Type=Status/Reason.
func waitCondition(c *harness.Cluster, resource schema.GroupVersionResource, name, want string) {
	c.T.Helper()
	c.Eventually(name+" has "+want, func() error {
		conditions := statusOf(c, resource, name).Conditions
		if !slices.ContainsFunc(conditions, func(c metav1.Condition) bool { return c.Type+"="+string(c.Status)+"/"+c.Reason == want }) {
			return fmt.Errorf("it has %v", conditions)
		}
		return nil
	})
}

func readyNodes(c *harness.Cluster) (names []string) {
	ready := func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
	}
	for _, node := range c.Nodes("") {
		if slices.ContainsFunc(node.Status.Conditions, ready) {
			names = append(names, node.Name)
		}
	}
	return names
}

// mustRunOn fails unless an app's pods all come to run on nodes that were ready before they existed.
func mustRunOn(c *harness.Cluster, app string, count int, nodes []string) {
	c.T.Helper()
	for _, pod := range c.WaitRunning(app, count) {
		if !slices.Contains(nodes, pod.Spec.NodeName) {
			c.T.Fatalf("%s had to wait for %s, which is not among %v", pod.Name, pod.Spec.NodeName, nodes)
		}
	}
}

func mustNotComplain(c *harness.Cluster, evenkeel *harness.Process) {
	c.T.Helper()
	if evenkeel.Said("cannot write the status of a custom resource") {
		c.T.Fatal("a status could not be written")
	}
}

func TestABurstTakesABuffersRoomAndTheBufferRefillsUpToAQuota(t *testing.T) {
	c := harness.New(t, "--boot-time=2s")
	c.AddGroups(harness.Group{Name: "web"})
	evenkeel := run(c)
	c.WaitPlan("is made before the CRDs exist", func(harness.Plan) bool { return true })
	c.ApplyFiles(crds)
	c.Create(harness.Deployment("shop", 0, "1500m"))
	c.Apply(`---
{apiVersion: autoscaling.x-k8s.io/v1beta1, kind: CapacityBuffer, metadata: {name: spare},
 spec: {scalableRef: {apiGroup: apps, kind: Deployment, name: shop}, replicas: 4}}
---
{apiVersion: autoscaling.x-k8s.io/v1beta1, kind: CapacityBuffer, metadata: {name: lost}, spec: {podTemplateRef: {name: none}, replicas: 1}}
---
{apiVersion: autoscaling.x-k8s.io/v1beta1, kind: CapacityQuota, metadata: {name: all}, spec: {limits: {resources: {cpu: 16}}}}
---
{apiVersion: autoscaling.x-k8s.io/v1beta1, kind: CapacityQuota, metadata: {name: bad},
 spec: {selector: {matchExpressions: [{key: pool, operator: Is}]}, limits: {resources: {cpu: 1}}}}`)
	waitCondition(c, buffers, "spare", "CapacityAvailable=True/NodesAreReady")
	waitCondition(c, buffers, "lost", "ReadyForProvisioning=False/InvalidSpec")
	waitCondition(c, quotas, "bad", "cluster-autoscaler.kubernetes.io/valid=False/Invalid")
	spare := readyNodes(c)
	c.Must(harness.Equal([]int{len(spare), statusOf(c, buffers, "spare").Replicas}, []int{2, 4}))

	burst := time.Now()
	c.Scale("shop", 4)
	mustRunOn(c, "shop", 4, spare)
	t.Logf("the burst ran after %s", time.Since(burst))
	c.WaitNodes("web", 4)
	waitCondition(c, buffers, "spare", "CapacityAvailable=True/NodesAreReady")
	t.Logf("the buffer was whole after %s", time.Since(burst))

	c.Scale("shop", 6)
	c.WaitRunning("shop", 6)
	waitCondition(c, buffers, "spare", "CapacityAvailable=False/CapacityIsNotFound")
	c.Eventually("the quota is used up", func() error { return harness.Equal(statusOf(c, quotas, "all").Used.Resources["cpu"], "16") })
	c.Must(c.HasSizes(map[string]int{"web": 4}))
	mustNotComplain(c, evenkeel)
}

// request does what Kueue does once it has reserved quota for a Job.
func request(c *harness.Cluster, name, class string, count int, pod corev1.PodTemplateSpec) {
	c.T.Helper()
	c.Create(&corev1.PodTemplate{ObjectMeta: metav1.ObjectMeta{Name: name}, Template: pod})
	c.Apply(fmt.Sprintf(`apiVersion: autoscaling.x-k8s.io/v1
kind: ProvisioningRequest
metadata: {name: %s}
spec: {provisioningClassName: %s.autoscaling.x-k8s.io, podSets: [{podTemplateRef: {name: %[1]s}, count: %[3]d}]}`, name, class, count))
}

func TestAJobStartsWholeAndAStockOutLeavesNoNode(t *testing.T) {
	const atomic = "best-effort-atomic-scale-up"
	c := harness.New(t, "--boot-time=1s")
	c.ApplyFiles(crds)
	c.AddGroups(harness.Group{Name: "batch", Labels: map[string]string{"pool": "batch"}},
		harness.Group{Name: "scarce", Labels: map[string]string{"pool": "scarce"}, Cloud: map[string]string{"stock": "2"}})
	evenkeel := run(c)

	pod := harness.Template("train", "3", harness.Selecting("pool", "batch"))
	pod.Spec.RestartPolicy = corev1.RestartPolicyNever
	c.Create(&batchv1.Job{
		ObjectMeta: metav1.ObjectMeta{Name: "train"}, Spec: batchv1.JobSpec{Suspend: new(true), Parallelism: new(int32(3)), Template: pod},
	})
	request(c, "train", atomic, 3, pod)
	request(c, "foreign", "queued", 3, pod)
	waitCondition(c, requests, "train", "Provisioned=True/CapacityIsProvisioned")
	booked := readyNodes(c)
	c.Must(harness.Equal(len(booked), 3))
	const admit = `{"spec": {"suspend": false, "template": {"metadata": {"annotations": {
		"autoscaling.x-k8s.io/consume-provisioning-request": "train"}}}}}`
	admitted := time.Now()
	jobs := c.Kube.BatchV1().Jobs(harness.Namespace)
	_, err := jobs.Patch(t.Context(), "train", types.MergePatchType, []byte(admit), metav1.PatchOptions{})
	c.Must(err)
	mustRunOn(c, "train", 3, booked)
	t.Logf("the Job ran %s after its admission", time.Since(admitted))

	request(c, "check", "check-capacity", 1, pod)
	waitCondition(c, requests, "check", "Provisioned=False/CapacityIsNotFound")
	request(c, "large", atomic, 4, harness.Template("large", "3", harness.Selecting("pool", "scarce")))
	waitCondition(c, requests, "large", "Failed=True/CapacityIsNotFound")
	failed := time.Now()
	c.Eventually("its nodes are given back", func() error {
		left := len(c.Machines("scarce")) + len(c.Nodes("scarce"))
		return errors.Join(c.HasSizes(map[string]int{"batch": 3, "scarce": 0}), harness.Equal(left, 0))
	})
	t.Logf("its nodes were gone %s after it failed", time.Since(failed))

	var orders []string
	for _, order := range c.ScaleUps() {
		orders = append(orders, fmt.Sprint(order.NodeGroup[strings.LastIndex(order.NodeGroup, "/")+1:], " to ", order.To))
	}
	c.Must(harness.Equal(orders, []string{"batch to 3", "scarce to 4"}))
	c.Must(harness.Equal(len(statusOf(c, requests, "foreign").Conditions), 0))
	mustNotComplain(c, evenkeel)
}
