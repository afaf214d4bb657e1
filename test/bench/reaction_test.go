package bench_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"evenkeel.dev/evenkeel/test/harness"
)

func measureReaction(b *testing.B, s setting) result {
	c, groups := newCluster(b, listedTypes[:1], 3)
	fill(c, 2)
	setBootTime(c, groups, quickBoots.boot)
	a, cutOff := start(c, s, quickBoots)
	if cutOff != "" {
		return result{cutOff: cutOff}
	}
	var r result
	a.react(&r, smallReaction, *trials)
	return r
}

func setBootTime(c *harness.Cluster, groups []harness.Group, d time.Duration) {
	for _, g := range groups {
		c.SetCloud(g.Name, "boot-time", d.String())
	}
}

// react times pods that each need a node, one after another. It begins none once its patience is used up.
func (a *autoscaler) react(r *result, m *measure, most int) {
	w, random, began := newWitness(a.c, a.program == karpenter), rand.New(rand.NewPCG(*seed, 0)), time.Now()
	var took []time.Duration
	for _, pod := range replicaSet(a.c, harness.Template("probe-"+a.name, "3", witnessed), most) {
		if time.Since(began) > *patience {
			break
		}
		time.Sleep(time.Duration(random.Int64N(int64(a.period))))
		created := time.Now()
		createPods(a.c, pod)
		if !a.await(*patience, w.allBound(pod)) {
			a.c.Delete(pod) // or the next setting would find it
			r.cutOff = fmt.Sprintf("a pod had no node after %s", *patience)
			return
		}
		if d, needed := w.reaction(pod, created); needed {
			took = append(took, d)
		}
	}
	if len(took) == 0 {
		a.c.T.Fatal("no pod needed a node")
	}
	a.c.T.Log("reactions:", took)
	slices.Sort(took)
	r.set(m, (took[(len(took)-1)/2]+took[len(took)/2]).Seconds()/2)
}
