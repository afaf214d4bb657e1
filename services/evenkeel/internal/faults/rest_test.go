package faults_test

import (
	"fmt"
	"strings"
	"time"

	"evenkeel.dev/evenkeel/services/internal/kube"
)

const (
	// restWithin is how long the cluster may take to come to rest, and restFor how long it is then watched.
	restWithin = 20 * time.Minute
	restFor    = 30 * time.Second
)

// awaitRest returns once the cluster has just what the load needs and nothing is written to it any more, or says why it never has.
func (w *witness) awaitRest() {
	for began := time.Now(); ; time.Sleep(5 * time.Second) {
		var quiet time.Duration
		w.locked(func() { quiet = time.Since(w.lastWrite) })
		broken, what := w.snapshot().unrest()
		if what == "" && quiet < restFor {
			broken, what = noRest, "the actuator keeps writing"
		}
		switch {
		case what == "":
			return
		case time.Since(began) > restWithin:
			w.complain(broken, "%s", what)
			return
		}
	}
}

// unrest says what is left half done, or else how the cluster differs from what the load needs.
func (c cluster) unrest() (_ invariant, what string) {
	for name, pod := range c.pods {
		if kube.SupersededIn(pod) != "" {
			return leftBehind, "the superseded pod " + name
		}
	}
	for name, node := range c.nodes {
		if node.Spec.Unschedulable || len(node.Spec.Taints) > 0 || isDraining(node) {
			return leftBehind, fmt.Sprintf("node %s, with %+v and the annotations %v", name, node.Spec, node.Annotations)
		}
	}
	for name, machine := range c.machines {
		if len(machine.GetAnnotations()) > 0 {
			return leftBehind, fmt.Sprintf("machine %s, with the annotations %v", name, machine.GetAnnotations())
		}
	}
	for name := range c.groups {
		if _, declared := maximums[name]; !declared {
			return leftBehind, "the created group " + name
		}
	}
	for name := range c.templates {
		if name != large {
			return leftBehind, "the created template " + name
		}
	}
	for name, pod := range c.pods {
		if !isReady(pod) {
			return noRest, "pod " + name + " is not ready"
		}
	}
	for _, pool := range []string{batch, web, large} {
		nodes := 0
		for name := range c.nodes {
			if strings.HasPrefix(name, pool) {
				nodes++
			}
		}
		if want := restingNodes[pool]; nodes != want || c.size(pool) != want {
			return noRest, fmt.Sprintf("the pool %s has a size of %d and %d nodes, where it needs %d", pool, c.size(pool), nodes, want)
		}
	}
	return "", ""
}
