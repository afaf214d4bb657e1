// Package kueue_test runs evenkeel against Kueue's own CRDs, webhooks and controllers.
// The module is outside go.work, so run it with GOWORK=off.
package kueue_test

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
	"sigs.k8s.io/controller-runtime/pkg/client"
	kueue "sigs.k8s.io/kueue/apis/kueue/v1beta2"

	"evenkeel.dev/evenkeel/test/harness"
)

const (
	atomic = "best-effort-atomic-scale-up.autoscaling.x-k8s.io"
	check  = "check-capacity.autoscaling.x-k8s.io"
)

// cluster has Kueue and evenkeel. Each part of the test has a queue of its own, for the nodes of one pool.
type cluster struct {
	*harness.Cluster
	api client.Client
}

func TestJobsThatKueueAdmits(t *testing.T) {
	c := cluster{Cluster: harness.New(t, "--boot-time=2s")}
	c.api = install(c.Cluster)
	evenkeel := c.Run("--leader-elect=false", "--node-delete-delay-after-taint=200ms")
	for _, part := range []struct {
		name string
		run  func(cluster)
	}{
		{"a Job starts with all its pods at once", startsWhole},
		{"a stock-out halfway leaves no node", leavesNoNode},
		{"a stock-out halfway moves the whole Job to another group", fallsBackWhole},
		{"a Job that failed for a stock-out is admitted on Kueue's retry", isRetried},
		{"a check adds no node, and passes once there is room", isOnlyChecked},
	} {
		t.Run(part.name, func(t *testing.T) {
			own := *c.Cluster
			own.T = t
			part.run(cluster{Cluster: &own, api: c.api})
		})
	}
	if evenkeel.Said("cannot write the status of a custom resource") {
		t.Error("a status could not be written")
	}
}

func startsWhole(c cluster) {
	c.AddGroups(pool("train", "train", ""))
	c.addQueue("train", atomic, 0)
	c.submit("train", 3)
	c.mustStartWhole("train", 3)
	c.Must(harness.Equal(c.orders("train"), []string{"train to 3"}))
}

func leavesNoNode(c cluster) {
	c.AddGroups(pool("scarce", "scarce", "2"))
	c.addQueue("scarce", atomic, 0)
	c.submit("scarce", 4)
	c.Eventually("Kueue gives the Job up, for evenkeel's reason", func() error {
		said, err := c.Kube.CoreV1().Events(harness.Namespace).List(c.T.Context(),
			metav1.ListOptions{FieldSelector: "reason=AdmissionCheckRejected"})
		c.Must(err)
		if len(said.Items) == 0 || !strings.Contains(said.Items[0].Message, "did not deliver all its nodes") {
			return fmt.Errorf("its Events are %+v", said.Items)
		}
		return nil
	})
	c.waitEmpty("scarce")
	c.Must(errors.Join(harness.Equal(len(c.Pods("scarce")), 0), harness.Equal(c.orders("scarce"), []string{"scarce to 4"})))
}

func fallsBackWhole(c cluster) {
	cheap, dear := pool("either-cheap", "either", "2"), pool("either-dear", "either", "")
	cheap.Price, dear.Price = 0.1, 0.3
	c.AddGroups(cheap, dear)
	c.addQueue("either", atomic, 0)
	c.submit("either", 3)
	c.mustStartWhole("either", 3)
	c.Must(harness.Equal(c.PodsByGroup("either"), map[string]int{"either-dear": 3}))
	c.waitEmpty("either-cheap")
	c.Must(harness.Equal(c.orders("either"), []string{"either-cheap to 3", "either-dear to 3"}))
}

func isRetried(c cluster) {
	c.AddGroups(pool("again-first", "again", "1"))
	c.addQueue("again", atomic, 1)
	c.submit("again", 2)
	// Kueue shows the message of Provisioned only once a request is Accepted.
	c.waitTold("again", "backed off")
	c.waitEmpty("again-first")
	c.AddGroups(pool("again-second", "again", ""))
	c.mustStartWhole("again", 2)
	c.Must(harness.Equal(c.orders("again"), []string{"again-first to 2", "again-second to 2"}))
}

func isOnlyChecked(c cluster) {
	c.AddGroups(pool("checked", "checked", ""))
	c.addQueue("checked", check, 0)
	c.submit("checked", 2)
	c.waitTold("checked", "ready nodes lack room for 2 pods")
	byHand := pool("checked-by-hand", "checked", "")
	byHand.Replicas = 2
	c.AddGroups(byHand)
	c.mustStartWhole("checked", 2)
	c.Must(harness.Equal(len(c.orders("checked")), 0))
}

// pool is a group whose label and taint only Kueue's flavour knows of.
func pool(name, label, stock string) harness.Group {
	g := harness.Group{Name: name, Labels: map[string]string{"pool": label}, Taints: "batch=true:NoSchedule"}
	if stock != "" {
		g.Cloud = map[string]string{"stock": stock}
	}
	return g
}

func (c cluster) addQueue(name, class string, retries int) {
	c.Apply(fmt.Sprintf(`---
{apiVersion: kueue.x-k8s.io/v1beta2, kind: ResourceFlavor, metadata: {name: %[1]s},
 spec: {nodeLabels: {pool: %[1]s}, tolerations: [{key: batch, operator: Exists}]}}
---
{apiVersion: kueue.x-k8s.io/v1beta2, kind: ProvisioningRequestConfig, metadata: {name: %[1]s},
 spec: {provisioningClassName: %[2]s, retryStrategy: {backoffLimitCount: %[3]d, backoffBaseSeconds: 1}}}
---
{apiVersion: kueue.x-k8s.io/v1beta2, kind: AdmissionCheck, metadata: {name: %[1]s}, spec: {
 controllerName: kueue.x-k8s.io/provisioning-request,
 parameters: {apiGroup: kueue.x-k8s.io, kind: ProvisioningRequestConfig, name: %[1]s}}}
---
{apiVersion: kueue.x-k8s.io/v1beta2, kind: ClusterQueue, metadata: {name: %[1]s}, spec: {
 namespaceSelector: {}, admissionChecksStrategy: {admissionChecks: [{name: %[1]s}]},
 resourceGroups: [{coveredResources: [cpu], flavors: [{name: %[1]s, resources: [{name: cpu, nominalQuota: 100}]}]}]}}
---
{apiVersion: kueue.x-k8s.io/v1beta2, kind: LocalQueue, metadata: {name: %[1]s}, spec: {clusterQueue: %[1]s}}`, name, class, retries))
}

// submit puts a Job into the queue of its name. Each pod needs a node.
func (c cluster) submit(name string, pods int32) {
	pod := harness.Template(name, "3")
	pod.Spec.RestartPolicy = corev1.RestartPolicyNever
	c.Create(&batchv1.Job{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{"kueue.x-k8s.io/queue-name": name}},
		Spec:       batchv1.JobSpec{Parallelism: &pods, Completions: &pods, Template: pod},
	})
}

func (c cluster) workload(queue string) (kueue.Workload, error) {
	var all kueue.WorkloadList
	c.Must(c.api.List(c.T.Context(), &all))
	at := slices.IndexFunc(all.Items, func(w kueue.Workload) bool { return string(w.Spec.QueueName) == queue })
	if at < 0 {
		return kueue.Workload{}, errors.New("there is no Workload")
	}
	return all.Items[at], nil
}

// waitTold waits until the admission check of a Workload has the text in its message.
func (c cluster) waitTold(queue, text string) {
	c.T.Helper()
	c.Eventually("the Workload says "+text, func() error {
		w, err := c.workload(queue)
		if checks := w.Status.AdmissionChecks; len(checks) == 0 || !strings.Contains(checks[0].Message, text) {
			return errors.Join(err, fmt.Errorf("its checks are %+v", checks))
		}
		return nil
	})
}

// mustStartWhole fails unless all of a Job's pods run, on nodes that were Ready before the first pod existed.
func (c cluster) mustStartWhole(job string, count int) {
	c.T.Helper()
	pods := c.WaitRunning(job, count)
	first := slices.MinFunc(pods, func(a, b corev1.Pod) int { return a.CreationTimestamp.Compare(b.CreationTimestamp.Time) }).CreationTimestamp
	for _, pod := range pods {
		node, err := c.Kube.CoreV1().Nodes().Get(c.T.Context(), pod.Spec.NodeName, metav1.GetOptions{})
		c.Must(err)
		if !slices.ContainsFunc(node.Status.Conditions, func(condition corev1.NodeCondition) bool {
			return condition.Type == corev1.NodeReady && !first.Before(&condition.LastTransitionTime)
		}) {
			c.T.Fatalf("the first pod was made at %s, and %s has %v", first, node.Name, node.Status.Conditions)
		}
		c.Must(harness.Equal(metav1.HasAnnotation(pod.ObjectMeta, "autoscaling.x-k8s.io/consume-provisioning-request"), true))
	}
	c.T.Logf("all pods ran within %s of the first one's creation", time.Since(first.Time).Round(100*time.Millisecond))
}

func (c cluster) waitEmpty(group string) {
	c.T.Helper()
	c.Eventually("the nodes of "+group+" are given back", func() error {
		return errors.Join(c.HasSizes(map[string]int{group: 0}), harness.Equal(len(c.Machines(group))+len(c.Nodes(group)), 0))
	})
}

// orders lists the scale-ups of the groups whose names begin so.
func (c cluster) orders(prefix string) (all []string) {
	for _, order := range c.ScaleUps() {
		if name := order.NodeGroup[strings.LastIndex(order.NodeGroup, "/")+1:]; strings.HasPrefix(name, prefix) {
			all = append(all, fmt.Sprint(name, " to ", order.To))
		}
	}
	return all
}
