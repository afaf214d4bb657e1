package bench_test

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"evenkeel.dev/evenkeel/test/harness"
)

// startBurst returns a cluster of three nodes with an autoscaler at work, and the pods that are to come.
func startBurst(b *testing.B, s setting, unneeded time.Duration) (c *harness.Cluster, pods []*corev1.Pod, a *autoscaler, cutOff string) {
	c, groups := newCluster(b, listedTypes, 3)
	setBootTime(c, groups, *bootTime)
	if *bootTaint != "" && s.program == evenkeel {
		for _, g := range groups {
			c.SetCloud(g.Name, "taints", *bootTaint+":NoSchedule")
		}
	}
	// Karpenter does not own the first nodes, so nobody may remove them.
	for _, node := range c.Nodes("") {
		keep := []byte(`{"metadata":{"annotations":{"cluster-autoscaler.kubernetes.io/scale-down-disabled":"true"}}}`)
		_, err := c.Kube.CoreV1().Nodes().Patch(b.Context(), node.Name, types.MergePatchType, keep, metav1.PatchOptions{})
		c.Must(err)
	}
	pods = burst(c)
	a, cutOff = start(c, s, startOptions{boot: *bootTime, unneeded: unneeded})
	return c, pods, a, cutOff
}

func measureBurst(b *testing.B, s setting) result {
	c, pods, a, cutOff := startBurst(b, s, usualUnneededTime)
	if cutOff != "" {
		return result{cutOff: cutOff}
	}
	w := newWitness(c, false)
	began, cpu := time.Now(), a.cpu()
	createPods(c, pods...)
	a.await(*limit-time.Since(began), w.allBound(pods...))

	var r result
	last, unbound := w.lastBound(pods...)
	if unbound > 0 {
		last, r.cutOff = time.Now(), fmt.Sprintf("%d pods were unbound after %s", unbound, *limit)
		r.atLeast = []*measure{burstTime, burstCPU}
	}
	r.set(burstTime, last.Sub(began).Seconds())
	r.set(burstCPU, a.cpu()-cpu)
	r.set(burstPrice, a.hourlyPrice())
	b.Log("sizes:", c.Sizes())
	return r
}

// burstMix is 20 workloads, with the share of the pods that each kind has.
var burstMix = []struct {
	name               string
	workloads, percent int
	rule               harness.PodOption
}{
	{"plain", 8, 50, func(*corev1.PodTemplateSpec) {}},
	{"spread", 6, 38, harness.SpreadOver(corev1.LabelTopologyZone)},
	{"apart", 4, 10, onePerHost},
	{"gpu", 2, 2, withGPU},
}

// burst returns the pods in the order of their arrival.
func burst(c *harness.Cluster) (pods []*corev1.Pod) {
	random := rand.New(rand.NewPCG(*seed, 1))
	millicores := []int{100, 250, 250, 500, 500, 1000, 2000}
	for _, kind := range burstMix {
		total := *burstPods * kind.percent / 100
		for i := range kind.workloads {
			cpu, mebibytesPerMillicore := millicores[random.IntN(len(millicores))], 1<<random.IntN(4)
			template := harness.Template(fmt.Sprint(kind.name, "-", i), fmt.Sprint(cpu, "m"),
				requesting(corev1.ResourceMemory, fmt.Sprint(cpu*mebibytesPerMillicore, "Mi")), witnessed)
			template.Spec.TerminationGracePeriodSeconds = new(int64(0)) // no kubelet ends the pods on Karpenter's nodes
			if !*plainOnly {
				kind.rule(&template)
			}
			pods = append(pods, replicaSet(c, template, (total+i)/kind.workloads)...)
		}
	}
	random.Shuffle(len(pods), func(i, j int) { pods[i], pods[j] = pods[j], pods[i] })
	return pods
}

func onePerHost(p *corev1.PodTemplateSpec) {
	own := corev1.PodAffinityTerm{TopologyKey: corev1.LabelHostname, LabelSelector: metav1.SetAsLabelSelector(p.Labels)}
	p.Spec.Affinity = &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{
		RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{own},
	}}
}

func withGPU(p *corev1.PodTemplateSpec) {
	requesting(gpu, "1")(p)
	harness.Tolerating(gpu)(p)
	resources := &p.Spec.Containers[0].Resources
	resources.Limits = corev1.ResourceList{gpu: resources.Requests[gpu]}
}
