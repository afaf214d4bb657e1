package simulate

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/evict"
	"evenkeel.dev/evenkeel/services/internal/decide/selector"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
)

const (
	defaultGracePeriod = 30 * time.Second
	// deploymentPrefix tells a Deployment that is owed a pod from a budget.
	deploymentPrefix = "Deployment/"
)

// Workloads plays the controllers of pods, the kubelets and the Eviction API. It replaces
// the pods that are evicted, preempted or lost with their node, and none that its caller removes.
type Workloads struct {
	// StartTime is from a pod's binding until it runs, and StopTime from its eviction until it is gone.
	StartTime, StopTime time.Duration
	// OnEviction is told of each pod that a drain evicts.
	OnEviction func(*state.Pod)

	t     *Timeline
	named int
	// owed has, by evicted pod and then by its successor, the budgets that get an eviction back once that runs.
	owed map[string][]string
}

func newWorkloads(t *Timeline) *Workloads {
	w := &Workloads{OnEviction: func(*state.Pod) {}, t: t, owed: map[string][]string{}}
	t.followChanges(w.restoreBudgets)
	return w
}

// NewName returns a name for a pod that it has given no other.
func (w *Workloads) NewName(namespace, workload string) string {
	w.named++
	return fmt.Sprint(namespace, "/", workload, "-", w.named)
}

// StartDaemons gives a node the pods of DaemonSets that it should have and lacks.
func (w *Workloads) StartDaemons(name string) {
	node := w.t.Nodes[name]
	if node == nil {
		return
	}
	for _, set := range slices.Sorted(maps.Keys(w.t.DaemonSets)) {
		shape := w.t.DaemonSets[set].Shape
		pod := events.Pod{Name: set + "-" + name, Shape: shape.ID, Owner: "DaemonSet/" + set, Node: name, Daemon: true}
		_, tainted := selector.Untolerated(node.Taints, shape.Tolerations)
		runs := slices.ContainsFunc(w.t.PodsOn(name), func(other *state.Pod) bool { return other.Owner == pod.Owner })
		if !tainted && !runs && selector.Nodes(shape.NodeSelector, shape.NodeAffinity)(name, node.Labels) {
			w.t.Publish(&events.Changes{Shapes: []events.Shape{shape}, Pods: []events.Pod{pod}})
		}
	}
}

// bound returns a pod as it is once it has a node, and has the kubelet start it.
func (w *Workloads) bound(pod events.Pod, node string) events.Pod {
	pod.Node, pod.Refused, pod.Refusal, pod.NominatedNode, pod.Steered = node, false, "", "", false
	if pod.Unstarted = w.StartTime > 0; pod.Unstarted {
		w.t.After(w.StartTime, func() {
			if current := w.t.Pods[pod.Name]; current != nil && current.Node == node {
				running := current.Pod
				running.Unstarted = false
				w.t.putPod(running)
			}
		})
	}
	return pod
}

// evict terminates a pod, unless a disruption budget forbids that now.
func (w *Workloads) evict(pod *state.Pod) (evicted bool) {
	judge := evict.NewJudge(w.t.Cluster, w.t.Now)
	deployment := judge.Surge(pod).Deployment
	judge.Surges.Forbidden = math.MaxInt64 // the Eviction API expects no successor
	allowances := judge.Allowances(pod)
	if slices.ContainsFunc(allowances, func(a *evict.Allowance) bool { return a.Evictions <= 0 }) {
		return false
	}
	for _, allowance := range allowances {
		if allowance.Job {
			job := *w.t.Controllers[allowance.Name]
			job.Retries = new(*job.Retries)
			job.Retries.Left--
			w.t.Publish(&events.Changes{Controllers: []events.Controller{job}})
		} else {
			w.allow(allowance.Name, -1)
			w.owed[pod.Name] = append(w.owed[pod.Name], allowance.Name)
		}
	}
	if deployment != nil && !pod.Unstarted && !pod.Unready {
		w.allow(deploymentPrefix+deployment.Name, -1)
		w.owed[pod.Name] = append(w.owed[pod.Name], deploymentPrefix+deployment.Name)
	}
	w.OnEviction(pod)
	w.terminate(pod)
	return true
}

func (w *Workloads) allow(name string, evictions int) {
	if d := w.t.Deployments[strings.TrimPrefix(name, deploymentPrefix)]; d != nil && strings.HasPrefix(name, deploymentPrefix) {
		changed := *d
		changed.Spare += evictions
		w.t.Publish(&events.Changes{Deployments: []events.Deployment{changed}})
	}
	if w.t.Budgets[name] != nil {
		budget := *w.t.Budgets[name]
		budget.Allowed += evictions
		w.t.Publish(&events.Changes{Budgets: []events.Budget{budget}})
	}
}

// restoreBudgets gives an eviction back once the successor runs, or is no longer wanted.
func (w *Workloads) restoreBudgets(changes *events.Changes) {
	for _, name := range podsIn(changes) {
		if pod := w.t.Pods[name]; pod == nil || pod.Node != "" && !pod.Unstarted && pod.GoneBy == 0 {
			for _, budget := range w.owed[name] {
				w.t.After(0, func() { w.allow(budget, 1) })
			}
			delete(w.owed, name)
		}
	}
}

// terminate begins a pod's graceful end.
func (w *Workloads) terminate(pod *state.Pod) { w.terminateIn(pod, w.StopTime) }

func (w *Workloads) terminateIn(pod *state.Pod, stopTime time.Duration) {
	ending := pod.Pod
	ending.GoneBy = w.t.Now.Add(max(stopTime, defaultGracePeriod))
	w.t.putPod(ending)
	if !w.replacedAfterEnd(pod) {
		w.replace(pod, w.takeOwed(pod))
	}
	w.t.After(stopTime, func() {
		if current := w.t.Pods[pod.Name]; current != nil && current.GoneBy == ending.GoneBy {
			w.end(current)
		}
	})
}

// end removes a pod at once.
func (w *Workloads) end(pod *state.Pod) {
	owed := w.takeOwed(pod)
	w.t.Remove(state.FieldPods, pod.Name)
	if pod.GoneBy == 0 || w.replacedAfterEnd(pod) {
		w.replace(pod, owed)
	}
}

func (w *Workloads) takeOwed(pod *state.Pod) []string {
	defer delete(w.owed, pod.Name)
	return w.owed[pod.Name]
}

func (w *Workloads) replacedAfterEnd(pod *state.Pod) bool {
	controller := w.t.ControllerOf(pod)
	return isStateful(pod) || controller != nil && controller.ReplacesAfterEnd
}

func isStateful(pod *state.Pod) bool { return strings.HasPrefix(pod.Owner, "StatefulSet/") }

// replace makes a pod's successor, if it has a controller, and returns its name.
func (w *Workloads) replace(pod *state.Pod, owed []string) string {
	if pod.Owner == "" || pod.Daemon || pod.Mirror || pod.Superseded {
		return ""
	}
	next := pod.Pod
	next.UID, next.Node, next.Created, next.GoneBy, next.Unstarted, next.Unready = "", "", w.t.Now, 0, false, false
	if !isStateful(pod) {
		next.Name = w.NewName(pod.Spec.Namespace, pod.Owner[strings.LastIndexByte(pod.Owner, '/')+1:])
	}
	w.t.putPod(next)
	w.owed[next.Name] = owed
	return next.Name
}

func sortedPodsOn(c *state.Cluster, node string) []*state.Pod {
	return slices.SortedFunc(slices.Values(c.PodsOn(node)), func(a, b *state.Pod) int { return strings.Compare(a.Name, b.Name) })
}
