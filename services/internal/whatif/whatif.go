// Package whatif works out what applying manifests to a cluster would change.
package whatif

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/component-helpers/storage/volume"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/kube"
	"evenkeel.dev/evenkeel/services/internal/manifest"
	"evenkeel.dev/evenkeel/services/internal/provider"
	"evenkeel.dev/evenkeel/services/internal/state"
)

// maxPods is the most that Kubernetes supports in one cluster.
const maxPods = 150_000

// Workload is a workload's pods, before and after.
type Workload struct {
	Workload string `json:"workload"`
	From     int    `json:"from"`
	To       int    `json:"to"`
	// Replaced says that the new pods ask for more, so all the old ones give way.
	Replaced bool `json:"replaced,omitempty"`
}

// Apply changes s as `kubectl apply` of the added objects would, with new pods
// refused by the scheduler. Known are the manifests that s was made from, if any.
func Apply(s *state.State, given events.Settings, known, added []manifest.Object) ([]Workload, error) {
	admission, err := kube.NewAdmission(slices.Concat(known, added))
	if err != nil {
		return nil, err
	}
	var others []manifest.Object
	var workloads []*workload
	for _, o := range added {
		w, err := decode(o)
		if err != nil {
			return nil, err
		}
		if w == nil {
			others = append(others, o)
			continue
		}
		if err := admission.AdmitSpec(&w.template.Spec, w.specPath()); err != nil {
			return nil, fmt.Errorf("%s: %w", o, err)
		}
		workloads = append(workloads, w)
	}
	changes, err := kube.FromManifests(others, given, provider.Inventory{})
	if err != nil {
		return nil, err
	}
	// A manifest has no status, so it must not replace an object whose status counts.
	changes.VolumeClaims = slices.DeleteFunc(changes.VolumeClaims, func(c events.VolumeClaim) bool { return s.VolumeClaims[c.Name] != nil })
	changes.Volumes = slices.DeleteFunc(changes.Volumes, func(v events.Volume) bool { return s.Volumes[v.Name] != nil })
	changes.Budgets = slices.DeleteFunc(changes.Budgets, func(b events.Budget) bool { return s.Budgets[b.Name] != nil })
	s.Apply(changes, s.Heard)
	a := &applier{state: s, running: byWorkload(s), defaultClass: defaultClass(s)}
	a.classify(changes, others)
	result := []Workload{}
	for _, w := range workloads {
		applied, err := a.apply(w)
		if err != nil {
			return nil, err
		}
		result = append(result, applied)
	}
	return result, nil
}

type applier struct {
	state        *state.State
	running      map[string][]*state.Pod // by workload, the oldest first
	defaultClass string
	pods         int
}

// classify gives the cluster's default class to added claims that name none.
func (a *applier) classify(changes *events.Changes, objects []manifest.Object) {
	isNew := map[string]bool{}
	for _, c := range changes.VolumeClaims {
		isNew[c.Name] = c.Volume == ""
	}
	for _, o := range objects {
		var claim corev1.PersistentVolumeClaim
		if o.Kind == "PersistentVolumeClaim" && o.Decode(&claim) == nil && isNew[kube.VolumeClaim(&claim).Name] {
			a.state.Apply(&events.Changes{VolumeClaims: []events.VolumeClaim{a.claim(&claim)}}, a.state.Heard)
		}
	}
}

func (a *applier) claim(c *corev1.PersistentVolumeClaim) events.VolumeClaim {
	claim := kube.VolumeClaim(c)
	if !volume.PersistentVolumeClaimHasClass(c) {
		claim.Class = a.defaultClass
	}
	return claim
}

func defaultClass(s *state.State) string {
	for _, name := range slices.Sorted(maps.Keys(s.StorageClasses)) {
		if s.StorageClasses[name].Default {
			return name
		}
	}
	return ""
}

// byWorkload finds a Deployment's pods by the hash in the name of their ReplicaSet.
func byWorkload(s *state.State) map[string][]*state.Pod {
	all := map[string][]*state.Pod{}
	for _, name := range slices.Sorted(maps.Keys(s.Pods)) {
		p := s.Pods[name]
		if p.GoneBy != 0 {
			continue
		}
		all["Pod/"+name], all[p.Owner] = []*state.Pod{p}, append(all[p.Owner], p)
		set, inSet := strings.CutPrefix(p.Owner, "ReplicaSet/")
		if deployment, hashed := strings.CutSuffix(set, "-"+p.Spec.Labels[appsv1.DefaultDeploymentUniqueLabelKey]); inSet && hashed {
			all["Deployment/"+deployment] = append(all["Deployment/"+deployment], p)
		}
	}
	for _, pods := range all {
		slices.SortStableFunc(pods, func(a, b *state.Pod) int { return cmp.Compare(a.Created, b.Created) })
	}
	return all
}

func (a *applier) apply(w *workload) (Workload, error) {
	running := a.running[w.id()]
	result := Workload{Workload: w.id(), From: len(running), To: max(len(running), 1)}
	if w.replicas != nil {
		result.To = int(*w.replicas)
	}
	if a.pods += result.To; a.pods > maxPods {
		return result, fmt.Errorf("%s: the added workloads have more than the limit of %d pods", w.id(), maxPods)
	}
	revision := "new"
	if len(running) > 0 {
		newest := running[len(running)-1].Spec
		if result.Replaced = asksMore(w, newest); !result.Replaced {
			revision = cmp.Or(newest.Labels[appsv1.DefaultDeploymentUniqueLabelKey], newest.Labels[appsv1.ControllerRevisionHashLabelKey], revision)
		}
	}
	var gone, fresh events.Changes
	kept := survivors(w, running, result)
	for _, p := range running {
		if !kept[p.Name] {
			gone.Removed = append(gone.Removed, events.Ref{Field: state.FieldPods, Key: p.Name})
		}
	}
	a.state.Apply(&gone, a.state.Heard)
	for i := 0; len(kept)+len(fresh.Pods) < result.To; i++ {
		if !kept[w.namespace+"/"+w.podName(i)] {
			a.addPod(&fresh, w, i, revision, result.To)
		}
	}
	a.state.Apply(&fresh, a.state.Heard)
	return result, nil
}

// asksMore looks only for growth, because admission may have added sidecars to the running pods.
func asksMore(w *workload, running *events.Shape) bool {
	p, _ := w.pod(0, "")
	_, wanted, _ := kube.Pod(p)
	for name, amount := range wanted.Requests {
		if amount > running.Requests[name] {
			return true
		}
	}
	return false
}

// survivors are a StatefulSet's lowest ordinals, and otherwise bound pods before pending ones.
func survivors(w *workload, running []*state.Pod, change Workload) map[string]bool {
	kept := map[string]bool{}
	if change.Replaced {
		return kept
	}
	ordinals := map[string]bool{}
	for i := range change.To {
		ordinals[w.namespace+"/"+w.podName(i)] = true
	}
	for _, bound := range []bool{true, false} {
		for _, p := range running {
			if (p.Node != "") == bound && len(kept) < change.To && (w.kind != "StatefulSet" || ordinals[p.Name]) {
				kept[p.Name] = true
			}
		}
	}
	return kept
}

func (a *applier) addPod(to *events.Changes, w *workload, index int, revision string, replicas int) {
	p, claims := w.pod(index, revision)
	pod, shape, _ := kube.Pod(p)
	pod.Refused = pod.Node == "" && !pod.Gated
	if len(to.Pods) == 0 && pod.Owner != "" {
		to.Controllers = []events.Controller{{ID: pod.Owner, Replicas: replicas}}
	}
	if len(to.Shapes) == 0 || to.Shapes[len(to.Shapes)-1].ID != shape.ID {
		to.Shapes = append(to.Shapes, shape)
	}
	to.Pods = append(to.Pods, pod)
	for i := range claims {
		if claim := a.claim(&claims[i]); a.state.VolumeClaims[claim.Name] == nil {
			to.VolumeClaims = append(to.VolumeClaims, claim)
		}
	}
}
