package whatif

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
	"evenkeel.dev/evenkeel/services/internal/kube"
	"evenkeel.dev/evenkeel/services/internal/provider"
)

// maxPods is the most that Kubernetes supports in one cluster.
const maxPods = 150_000

// applier changes a state as `kubectl apply` would, with new pods refused by the scheduler.
type applier struct {
	state       *state.State
	running     running
	autoscalers map[string]autoscaler
	// atMaximum gives each autoscaled workload its most replicas.
	atMaximum bool

	pods      int
	workloads []Workload
	problems  problems
}

func (a *applier) applyAll(added *additions, given events.Settings) error {
	s := a.state
	changes, err := kube.FromManifests(added.others, given, provider.Inventory{})
	if err != nil {
		return err
	}
	// A manifest has no status, so it must not replace an object whose status counts.
	changes.VolumeClaims = slices.DeleteFunc(changes.VolumeClaims, func(c events.VolumeClaim) bool { return s.VolumeClaims[c.Name] != nil })
	changes.Volumes = slices.DeleteFunc(changes.Volumes, func(v events.Volume) bool { return s.Volumes[v.Name] != nil })
	changes.Budgets = slices.DeleteFunc(changes.Budgets, func(b events.Budget) bool { return s.Budgets[b.Name] != nil })
	exists := func(c events.ResourceClaim) bool { return s.ResourceClaims[c.Name] != nil }
	changes.ResourceClaims = slices.DeleteFunc(changes.ResourceClaims, exists)
	daemonSets := maps.Clone(s.DaemonSets)
	s.Apply(changes, s.Heard)
	classify(s, changes, added.others)
	a.running, a.autoscalers, a.workloads = runningIn(s), maps.Clone(added.autoscalers), []Workload{}
	for _, set := range changes.DaemonSets {
		a.workloads = append(a.workloads, a.applyDaemonSet(set, daemonSets[set.Name]))
	}
	for _, w := range added.workloads {
		if err := a.apply(*w); err != nil {
			return err
		}
		delete(a.autoscalers, w.id())
	}
	for _, target := range slices.Sorted(maps.Keys(a.autoscalers)) {
		if err := a.applyAutoscaler(a.autoscalers[target]); err != nil {
			return err
		}
	}
	return nil
}

// size holds a workload within its autoscaler's bounds, and all within maxPods.
func (a *applier) size(w *workload, running int) (Workload, error) {
	result := Workload{Workload: w.id(), From: running, To: max(running, 1)}
	if w.replicas != nil {
		result.To = int(*w.replicas)
	}
	// No replicas at all turn a HorizontalPodAutoscaler off.
	if scaler, scaled := a.autoscalers[w.id()]; scaled && (result.To > 0 || strings.HasPrefix(scaler.id, "ScaledObject/")) {
		result.To, result.Max = min(max(result.To, scaler.min), scaler.max), scaler.max
		result.note(fmt.Sprintf("%s keeps it between %d and %d", scaler.id, scaler.min, scaler.max))
		if a.atMaximum {
			result.To = scaler.max
		}
	}
	if a.pods += min(result.To, maxPods+1); a.pods > maxPods {
		return result, fmt.Errorf("%s: the added workloads have more than the limit of %d pods", w.id(), maxPods)
	}
	return result, nil
}

// countable reports a workload whose number of new pods cannot be known.
func (a *applier) countable(w *workload, running []*state.Pod) bool {
	_, scaled := a.autoscalers[w.id()]
	switch {
	case w.partOf != "" && len(a.running[w.partOf]) > 0:
		a.problems.add(w.partOf, "it runs already, so changes to %s are not counted", w.name)
	case w.custom && w.replicas == nil && !scaled && (len(running) == 0 || running[0].Daemon):
		a.problems.add(idOf(w.source), "%s: the pods of %s are not counted, since it has no replicas beside it", w.source, w.specPath)
	default:
		return true
	}
	return false
}

// apply takes a copy, since admission changes the template.
func (a *applier) apply(w workload) error {
	running := a.running.of(&w)
	if !a.countable(&w, running) {
		return nil
	}
	result, err := a.size(&w, len(running))
	if err != nil {
		return err
	}
	w.template = *w.template.DeepCopy()
	stated, revision := w.shape(), "new"
	if len(running) > 0 {
		newest := running[len(running)-1]
		replaced, why := rollout(a.state, stated, newest)
		result.note(why)
		if result.Replaced = replaced; !replaced {
			labels := newest.Spec.Labels
			revision = cmp.Or(labels[appsv1.DefaultDeploymentUniqueLabelKey], labels[appsv1.ControllerRevisionHashLabelKey], revision)
		}
	}
	a.admit(&w, stated.Requests, running)
	if w.suspended {
		result.note("it is suspended")
	} else if len(w.shape().Requests) == 0 {
		result.note("its pods request nothing")
	}
	kept := a.keep(&w, running, result)
	var fresh events.Changes
	for i := 0; len(kept)+len(fresh.Pods) < result.To; i++ {
		if !kept[w.namespace+"/"+w.podName(i)] {
			a.addPod(&fresh, &w, i, revision)
		}
	}
	if len(fresh.Pods) > 0 && fresh.Pods[0].Owner != "" {
		controller := ptr.Deref(a.state.Controllers[fresh.Pods[0].Owner], events.Controller{ID: fresh.Pods[0].Owner})
		controller.Replicas, controller.Requests = result.To, stated.Requests
		if w.kind == "Deployment" {
			controller.Deployment = w.namespace + "/" + w.name
		}
		fresh.Controllers = []events.Controller{controller}
	}
	if result.To == 0 { // a buffer then has no pod to copy
		name := &metav1.ObjectMeta{Namespace: w.namespace, Name: w.name}
		fresh.PodTemplates = []events.PodTemplate{kube.PodTemplate(w.kind, name, &w.template)}
	}
	a.state.Apply(&fresh, a.state.Heard)
	a.setReplicas(&w, result.To)
	a.workloads = append(a.workloads, result)
	return nil
}

// setReplicas resizes a workload that the cluster has already, since a buffer may be a percentage of it.
func (a *applier) setReplicas(w *workload, replicas int) {
	var resized events.Changes
	if d := a.state.Deployments[w.namespace+"/"+w.name]; d != nil && w.kind == "Deployment" {
		resized.Deployments = []events.Deployment{*d}
		resized.Deployments[0].Replicas = replicas
	}
	if controller := a.state.Controllers[w.id()]; controller != nil {
		resized.Controllers = []events.Controller{*controller}
		resized.Controllers[0].Replicas = replicas
	}
	a.state.Apply(&resized, a.state.Heard)
}

func (a *applier) admit(w *workload, stated events.Resources, running []*state.Pod) {
	if len(running) > 0 {
		if newest := running[len(running)-1]; a.state.Controllers[newest.Owner] != nil {
			admitLike(&w.template.Spec, stated, newest, a.state.Controllers[newest.Owner])
			return
		}
	}
	admitDefaults(&w.template.Spec, a.state, w.namespace)
}

// applyAutoscaler resizes a workload that only the cluster has, with copies of its newest pod.
func (a *applier) applyAutoscaler(scaler autoscaler) error {
	if !scaler.added {
		return nil
	}
	parts := strings.SplitN(scaler.target, "/", 3)
	w := &workload{kind: parts[0], namespace: parts[1], name: parts[2], custom: true}
	running := a.running.of(w)
	if len(running) == 0 || len(running[0].Claims) > 0 {
		a.problems.add(scaler.id, "it is not counted without the manifest of %s", scaler.target)
		return nil
	}
	result, err := a.size(w, len(running))
	if err != nil {
		return err
	}
	newest := running[len(running)-1]
	kept, fresh := a.keep(w, running, result), events.Changes{Shapes: []events.Shape{*newest.Spec}}
	for i := 0; len(kept)+len(fresh.Pods) < result.To; i++ {
		if name := w.namespace + "/" + w.podName(i); !kept[name] {
			fresh.Pods = append(fresh.Pods, events.Pod{Name: name, Shape: newest.Shape, Owner: newest.Owner, Refused: true})
		}
	}
	a.state.Apply(&fresh, a.state.Heard)
	a.setReplicas(w, result.To)
	a.workloads = append(a.workloads, result)
	return nil
}

// keep removes the pods that do not survive a change, and returns the names of the others.
func (a *applier) keep(w *workload, running []*state.Pod, change Workload) map[string]bool {
	kept := survivors(w, running, change)
	a.remove(slices.DeleteFunc(slices.Clone(running), func(p *state.Pod) bool { return kept[p.Name] }))
	return kept
}

func (a *applier) remove(pods []*state.Pod) {
	var gone events.Changes
	for _, p := range pods {
		gone.Removed = append(gone.Removed, events.Ref{Field: state.FieldPods, Key: p.Name})
	}
	a.state.Apply(&gone, a.state.Heard)
}

func (a *applier) addPod(to *events.Changes, w *workload, index int, revision string) {
	p, claims := w.pod(index, revision)
	pod, shape, _ := kube.Pod(p)
	pod.Refused = pod.Node == "" && !pod.Gated
	if len(to.Shapes) == 0 || to.Shapes[len(to.Shapes)-1].ID != shape.ID {
		to.Shapes = append(to.Shapes, shape)
	}
	to.Pods = append(to.Pods, pod)
	for i := range claims {
		if claim := claimIn(a.state, &claims[i]); a.state.VolumeClaims[claim.Name] == nil {
			to.VolumeClaims = append(to.VolumeClaims, claim)
		}
	}
}
