package bench_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/workqueue"

	"evenkeel.dev/evenkeel/test/harness"
)

const gpu = "nvidia.com/gpu"

// newCluster returns a cluster, on a control plane of its own, whose nodes each run a DaemonSet's pod, and its groups.
func newCluster(b *testing.B, listed []machineType, size int) (*harness.Cluster, []harness.Group) {
	b.Cleanup(harness.Discard)
	c := harness.New(b, "--boot-time=0", "--ready-time=0", "--catalogue="+writeCatalogue(b))
	c.Create(harness.DaemonSet("agent", "100m", requesting(corev1.ResourceMemory, "128Mi"), harness.Tolerating("")))
	var groups []harness.Group
	for _, t := range listed {
		// Every real group names an infrastructure template, which an autoscaler has to read.
		c.AddTemplate(t.name, t.name)
		g := t.group()
		g.Max = size + 2000
		groups = append(groups, g.InZones()...)
	}
	for i := range size {
		groups[i%3].Replicas++
	}
	c.AddGroups(groups...)
	for _, g := range groups {
		awaitCount(c, "nodes", g.Replicas, func() int { return readyMachines(c, g) })
	}
	registered := c.WaitNodes("", size)
	// The peer takes no node for a template until it has been ready for a while.
	aged := fmt.Appendf(nil, `{"status":{"conditions":[{"type":"Ready","lastTransitionTime":%q}]}}`,
		time.Now().Add(-time.Hour).Format(time.RFC3339))
	inParallel(c, registered, func(ctx context.Context, node corev1.Node) error {
		_, err := c.Kube.CoreV1().Nodes().Patch(ctx, node.Name, types.StrategicMergePatchType, aged, metav1.PatchOptions{}, "status")
		return err
	})
	return c, groups
}

func readyMachines(c *harness.Cluster, g harness.Group) int {
	live, err := c.ClusterAPI("MachineDeployment").Get(c.T.Context(), g.Name, metav1.GetOptions{})
	c.Must(err)
	return count(live, "status", "readyReplicas")
}

// awaitCount has patience for as long as the count keeps changing.
func awaitCount(c *harness.Cluster, what string, want int, read func() int) {
	var pause time.Duration
	for last := read(); last != want; {
		c.Eventually(fmt.Sprintf("there are %d %s", want, what), func() error {
			time.Sleep(pause)
			began := time.Now()
			now := read()
			pause = min(20*time.Since(began), 5*time.Second) // counting must not slow what is counted
			if now == last {
				return harness.Equal(now, want)
			}
			last = now
			return nil
		})
	}
}

func requesting(name corev1.ResourceName, amount string) harness.PodOption {
	return func(p *corev1.PodTemplateSpec) {
		p.Spec.Containers[0].Resources.Requests[name] = resource.MustParse(amount)
	}
}

// replicaSet creates a ReplicaSet that no controller serves, and returns the pods that it calls for.
func replicaSet(c *harness.Cluster, template corev1.PodTemplateSpec, replicas int) (pods []*corev1.Pod) {
	name := template.Labels["app"]
	set, err := c.Kube.AppsV1().ReplicaSets(harness.Namespace).Create(c.T.Context(), &appsv1.ReplicaSet{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec: appsv1.ReplicaSetSpec{Replicas: new(int32(replicas)),
			Selector: metav1.SetAsLabelSelector(template.Labels), Template: template},
	}, metav1.CreateOptions{})
	c.Must(err)
	for i := range replicas {
		pod := &corev1.Pod{ObjectMeta: template.ObjectMeta, Spec: template.Spec}
		pod.Name = fmt.Sprintf("%s-%d", name, i)
		pod.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(set, appsv1.SchemeGroupVersion.WithKind("ReplicaSet"))}
		pods = append(pods, pod)
	}
	return pods
}

func createPods(c *harness.Cluster, pods ...*corev1.Pod) {
	inParallel(c, pods, func(ctx context.Context, pod *corev1.Pod) error {
		_, err := c.Kube.CoreV1().Pods(harness.Namespace).Create(ctx, pod, metav1.CreateOptions{})
		return err
	})
}

func inParallel[T any](c *harness.Cluster, all []T, do func(context.Context, T) error) {
	const requests = 16
	ctx, fail := context.WithCancelCause(c.T.Context())
	defer fail(nil)
	workqueue.ParallelizeUntil(ctx, requests, len(all), func(i int) {
		if err := do(ctx, all[i]); err != nil {
			fail(err)
		}
	})
	c.Must(context.Cause(ctx))
}
