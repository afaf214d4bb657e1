// Verdicts reads a dump of a cluster on stdin, and prints for each pending pod
// and each node the code of the rule that parts them, or "" if none does. The
// suite in test/scheduler compares this with kube-scheduler. With the argument
// "choices" it prints the simulated scheduler's choices instead.
package main

import (
	"encoding/json"
	"fmt"
	"log"
	"os"
	"slices"
	"strings"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/fit"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
	"evenkeel.dev/evenkeel/services/internal/kube"
	"evenkeel.dev/evenkeel/services/internal/kube/manifest"
	"evenkeel.dev/evenkeel/services/internal/provider"
	"evenkeel.dev/evenkeel/services/internal/simulate"
)

func main() {
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() error {
	objects, err := manifest.Read([]string{"-"}, os.Stdin)
	if err != nil {
		return err
	}
	snapshot, err := kube.FromManifests(objects, events.Settings{}, provider.Inventory{})
	if err != nil {
		return err
	}
	if slices.Contains(os.Args, "choices") {
		return json.NewEncoder(os.Stdout).Encode(choices(snapshot))
	}
	cluster := state.Of(snapshot, 1).Cluster
	world := fit.NewWorld(cluster)
	var nodes []*fit.Node
	for _, node := range cluster.Nodes {
		nodes = append(nodes, world.Add(fit.Registered(cluster, node)))
	}
	verdicts := map[string]map[string]string{}
	for _, pods := range cluster.Unbound {
		for name, pod := range pods {
			class := world.Class(pod)
			verdicts[name] = map[string]string{}
			for _, node := range nodes {
				why, refused := world.Why(class, node)
				if refused == world.Fits(class, node) {
					return fmt.Errorf("pod %s, node %s: Fits is %t, but Why says %q", name, node.Name, refused, why.Message)
				}
				verdicts[name][node.Name] = why.Code
			}
		}
	}
	return json.NewEncoder(os.Stdout).Encode(verdicts)
}

// choices binds the pods again in the order of their names, and returns the nodes that the simulator might have picked for each.
func choices(objects *events.Changes) map[string]map[string]bool {
	const draws = 200
	pods := slices.SortedFunc(slices.Values(objects.Pods), func(a, b events.Pod) int { return strings.Compare(a.Name, b.Name) })
	objects.Pods = nil
	simulation, picked := simulate.New(1, 1), map[string]map[string]bool{}
	simulation.Publish(objects)
	for _, pod := range pods {
		pending := pod
		pending.Node, picked[pod.Name] = "", map[string]bool{}
		for range draws {
			simulation.Publish(&events.Changes{Pods: []events.Pod{pending}})
			simulation.Run(0)
			picked[pod.Name][simulation.Pods[pod.Name].Node] = true
		}
		simulation.Publish(&events.Changes{Pods: []events.Pod{pod}})
	}
	return picked
}
