package bench_test

import (
	"fmt"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"evenkeel.dev/evenkeel/test/harness"
)

const (
	podsPerNode = 30
	// settling keeps the end of an autoscaler's start out of the window.
	settling = 10 * time.Second
	// settledTrials is few, since each takes the peer seconds.
	settledTrials = 5
)

// prepareSettled fills one cluster for all settings. Each leaves it a few full nodes larger.
func prepareSettled(b *testing.B) func(*testing.B, setting) result {
	began := time.Now()
	filled, groups := newCluster(b, listedTypes[:1], *nodes)
	fill(filled, podsPerNode)
	setBootTime(filled, groups, quickBoots.boot)
	b.Logf("%d nodes and %d pods took %.0f s to start", *nodes, *nodes*podsPerNode, time.Since(began).Seconds())
	return func(b *testing.B, s setting) result {
		c := *filled
		c.T = b
		return measureSettled(&c, s)
	}
}

func measureSettled(c *harness.Cluster, s setting) result {
	a, cutOff := start(c, s, quickBoots)
	if cutOff != "" {
		return result{cutOff: cutOff}
	}
	time.Sleep(settling)
	began, cpu := time.Now(), a.cpu()
	time.Sleep(*window)
	var r result
	r.set(settledCPU, (a.cpu()-cpu)/time.Since(began).Minutes())
	r.set(settledMemory, a.memory("VmRSS"))
	a.react(&r, largeReaction, min(*trials, settledTrials))
	r.set(settledPeak, a.memory("VmHWM"))
	return r
}

// fill gives every node this many running pods, the DaemonSet's included, which ask for three of its four cores.
func fill(c *harness.Cluster, perNode int) {
	const replicas = 50
	hosts, apps := c.Nodes(""), perNode-1
	var pods []*corev1.Pod
	for total := len(hosts) * apps; len(pods) < total; {
		template := harness.Template(fmt.Sprint("app-", len(pods)/replicas), fmt.Sprint(2900/apps, "m"),
			requesting(corev1.ResourceMemory, fmt.Sprint(8192/apps, "Mi")))
		pods = append(pods, replicaSet(c, template, min(replicas, total-len(pods)))...)
	}
	for i, pod := range pods {
		pod.Spec.NodeName = hosts[i%len(hosts)].Name
	}
	createPods(c, pods...)
	awaitCount(c, "pending pods", 0, func() int {
		pending, err := c.Kube.CoreV1().Pods("").List(c.T.Context(),
			metav1.ListOptions{FieldSelector: "status.phase=Pending", ResourceVersion: "0"})
		c.Must(err)
		return len(pending.Items)
	})
}
