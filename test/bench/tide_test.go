package bench_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"evenkeel.dev/evenkeel/test/harness"
)

// tidePercents are the shares of the burst's pods that are wanted, step by step. The last holds for the rest.
var tidePercents = []int{100, 40, 70, 40}

func measureTide(b *testing.B, s setting) result {
	c, pods, a, cutOff := startBurst(b, s, *unneededTime)
	if cutOff != "" {
		return result{cutOff: cutOff}
	}
	load, random := newLoad(c, pods), rand.New(rand.NewPCG(*seed, 2))
	began, cpu := time.Now(), a.cpu()
	var cost, price float64
	sampled := began
	for step := range len(tidePercents) + *restSteps {
		load.scale(len(pods)*tidePercents[min(step, len(tidePercents)-1)]/100, random)
		for time.Since(began) < time.Duration(step+1)**stepTime {
			load.reconcile()
			if time.Since(sampled) > time.Second {
				price = a.hourlyPrice()
				cost, sampled = cost+price*time.Since(sampled).Hours(), time.Now()
			}
			time.Sleep(50 * time.Millisecond)
		}
		b.Logf("step %d: %.2f an hour, %d evictions so far", step+1, price, load.evictions)
	}
	var r result
	r.set(tideCost, cost)
	r.set(tidePrice, price)
	r.set(tideEvictions, float64(load.evictions))
	r.set(tidePending, load.pending().Seconds())
	r.set(tideCPU, a.cpu()-cpu)
	return r
}

// load plays the ReplicaSet controller, but deletes pods at random, so that every autoscaler faces the same demand.
type load struct {
	c         *harness.Cluster
	witness   *witness
	replicas  []*replica
	created   map[string]time.Time
	evictions int
}

type replica struct {
	template *corev1.Pod
	wanted   bool
	// pod is nil if it has none.
	pod *corev1.Pod
}

func newLoad(c *harness.Cluster, pods []*corev1.Pod) *load {
	l := &load{c: c, witness: newWitness(c, false), created: map[string]time.Time{}}
	for _, pod := range pods {
		l.replicas = append(l.replicas, &replica{template: pod})
	}
	return l
}

// scale changes as few replicas as it can.
func (l *load) scale(count int, random *rand.Rand) {
	random.Shuffle(len(l.replicas), func(i, j int) { l.replicas[i], l.replicas[j] = l.replicas[j], l.replicas[i] })
	var wanted, others []*replica
	for _, r := range l.replicas {
		if r.wanted {
			wanted = append(wanted, r)
		} else {
			others = append(others, r)
		}
	}
	for i, r := range append(wanted, others...) {
		r.wanted = i < count
	}
}

func (l *load) reconcile() {
	var missing, surplus []*corev1.Pod
	for _, r := range l.replicas {
		if r.pod != nil && l.witness.isGone(r.pod.Name) {
			r.pod = nil
			l.evictions++
		}
		switch {
		case r.wanted && r.pod == nil:
			r.pod = r.template.DeepCopy()
			r.pod.Name += fmt.Sprint("-", len(l.created))
			missing, l.created[r.pod.Name] = append(missing, r.pod), time.Now()
		case !r.wanted && r.pod != nil:
			surplus, r.pod = append(surplus, r.pod), nil
		}
	}
	createPods(l.c, missing...)
	inParallel(l.c, surplus, func(ctx context.Context, pod *corev1.Pod) error {
		if err := l.c.Kube.CoreV1().Pods(harness.Namespace).Delete(ctx, pod.Name, metav1.DeleteOptions{}); !apierrors.IsNotFound(err) {
			return err
		}
		return nil
	})
}

// pending adds up how long each pod was without a node.
func (l *load) pending() (total time.Duration) {
	for name, created := range l.created {
		total += l.witness.pendingUntil(name).Sub(created)
	}
	return total
}
