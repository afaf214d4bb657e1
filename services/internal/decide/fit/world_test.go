package fit_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/fit"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
	"evenkeel.dev/evenkeel/services/internal/simulate/scenario"
)

func someCluster(t *rapid.T) (c *scenario.Cluster, pending []*state.Pod) {
	oneOf := func(choices ...string) string { return rapid.SampledFrom(choices).Draw(t, "") }
	c = scenario.New(1)
	c.Do(t, "daemon agent cpu=100m tolerate=* "+oneOf("", "apart=host:w1"))
	for i := range 3 {
		c.Do(t, fmt.Sprintf("group g%d nodes=4 zone=%s cpu=%s %s", i, oneOf("a", "b"), oneOf("4", "8"),
			oneOf("", "taint=own", "label=disk:ssd")))
	}
	for i := range 8 {
		app := oneOf("w0", "w1", "w2")
		c.Do(t, strings.Join([]string{
			fmt.Sprint("pods p", i), "app=" + oneOf("w0", "w1", "w2"), oneOf("", "", "on=g0-1", "on=g1-2,g2-4"),
			oneOf("cpu=1", "cpu=3", "cpu=6"),
			oneOf("", "", "tolerate=own", "select=disk:ssd", "select=zone:a", "select=host:g0-2", "disk=zone:b", "port=80", "priority=-20"),
			oneOf("", "spread=zone", "spread=zone honor-taints", "spread=host", "apart=host:"+app, "apart=zone:"+app, "near=zone:"+app),
		}, " "))
	}
	c.Do(t, "pods plain")
	for _, name := range slices.Sorted(maps.Keys(c.Pods)) {
		if c.Pods[name].Node == "" {
			pending = append(pending, c.Pods[name])
		}
	}
	return c, pending
}

func worldOf(c *scenario.Cluster, steps []func(*fit.World)) *fit.World {
	w := fit.NewWorld(c.Cluster)
	nodes := fit.Hosts(c.Cluster)
	for i := range nodes {
		w.Add(&nodes[i])
	}
	for _, step := range steps {
		step(w)
	}
	return w
}

// A world keeps counts and verdicts up to date as it changes and changes back. A new one has none.
func TestAUsedWorldAnswersAsANewOne(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		c, pending := someCluster(t)
		used := worldOf(c, nil)
		var steps []func(*fit.World)
		var marks []fit.Trial
		do := func(step func(*fit.World)) {
			steps, marks = append(steps, step), append(marks, used.Try())
			step(used)
		}
		for range 25 {
			pod, at := rapid.SampledFrom(pending).Draw(t, "pod"), rapid.IntRange(0, len(used.Nodes())-1).Draw(t, "node")
			switch rapid.SampledFrom([]string{"place", "place", "close", "imagine", "undo"}).Draw(t, "step") {
			case "place":
				if !used.Nodes()[at].Closed() {
					do(func(w *fit.World) { w.Place(fit.ClassedPod{Pod: pod, Class: w.Class(pod)}, w.Nodes()[at]) })
				}
			case "close":
				do(func(w *fit.World) { w.Close(w.Nodes()[at]) })
			case "imagine":
				like, name := used.Nodes()[at], fmt.Sprint("new ", len(steps))
				do(func(w *fit.World) {
					daemons := []*events.Shape{&c.DaemonSets["default/agent"].Shape}
					w.Add(&fit.Node{Name: name, Planned: true, Labels: like.Labels, Allocatable: like.Allocatable, Daemons: daemons})
				})
			case "undo":
				if len(steps) > 0 {
					keep := rapid.IntRange(0, len(steps)-1).Draw(t, "keep")
					marks[keep].Undo()
					steps, marks = steps[:keep], marks[:keep]
				}
			}
			compare(t, used, worldOf(c, steps), rapid.SampledFrom(pending).Draw(t, "asked"))
		}
	})
}

func compare(t *rapid.T, used, fresh *fit.World, pod *state.Pod) {
	class := used.Class(pod)
	hopeless := used.FitsNoRegistered(class)
	for i, n := range used.Nodes() {
		want, refused := fresh.Why(fresh.Class(pod), fresh.Nodes()[i])
		if got, _ := used.Why(class, n); got != want {
			t.Fatalf("%s on %s: %q, not %q", pod.Name, n.Name, got.Message, want.Message)
		}
		fits := !refused && !n.Closed()
		if used.Fits(class, n) != fits || fits && hopeless && !n.Planned {
			t.Fatalf("%s on %s: fits %t and hopeless %t, but %q", pod.Name, n.Name, used.Fits(class, n), hopeless, want.Message)
		}
	}
}
