package kube

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/kube/manifest"
)

// WhyEmpty gives the usual causes of a file or folder without objects.
const WhyEmpty = "a command that failed leaves an empty file, and a folder gives only its .yaml, .yml and .json files"

// FromDump is FromManifests for files that are meant to hold a whole cluster. Gaps say what they lack, and stop scale-down.
func FromDump(input manifest.Input, given events.Settings) (snapshot *events.Changes, gaps []events.Problem, err error) {
	converted, err := convertManifests(input.Objects, given)
	if err != nil {
		return nil, nil, err
	}
	snapshot = snapshotOf(converted, given)
	gap := func(object, message string) {
		if message != "" {
			gaps = append(gaps, events.Problem{Object: object, Message: message, StopsScaleDown: true})
		}
	}
	for _, path := range input.Empty {
		gap(path, "it holds no Kubernetes object: "+WhyEmpty)
	}
	// An example that was written by hand may well have no nodes, or no pods.
	dumped := slices.ContainsFunc(input.Objects, func(o manifest.Object) bool { return bytes.Contains(o.JSON, []byte(`"uid":`)) })
	gap("Nodes", missingNodes(snapshot, dumped))
	gap("Pods", missingPods(input.Objects, converted, dumped && len(snapshot.Nodes) > 0))
	return snapshot, gaps, nil
}

func missingNodes(snapshot *events.Changes, expected bool) string {
	const remedy = "; add `kubectl get nodes -o json`"
	missing := map[string]bool{}
	for _, p := range snapshot.Pods {
		if p.Node != "" && p.GoneBy == 0 {
			missing[p.Node] = true
		}
	}
	for _, n := range snapshot.Nodes {
		delete(missing, n.Name)
	}
	switch {
	case len(snapshot.Nodes) == 0 && (expected || len(missing) > 0):
		return "the input has no nodes" + remedy
	case len(missing) > 0:
		return fmt.Sprintf("the input lacks %d of the nodes that its pods are on, such as %s%s", len(missing), first(missing), remedy)
	}
	return ""
}

// podCount is what an object says of a controller's pods: a pod that there is one, and the controller how many are running.
type podCount struct {
	controller       string
	present, running int32
}

// countOf takes the ready pods as the running ones. Others come and go between the lists of one kubectl command.
func countOf(object Object) podCount {
	switch o := object.(type) {
	case *corev1.Pod:
		owner := ptr.Deref(metav1.GetControllerOfNoCopy(o), metav1.OwnerReference{})
		return podCount{controller: owner.Kind + "/" + namespaceOf(o) + "/" + owner.Name, present: 1}
	case *appsv1.ReplicaSet:
		return podCount{controller: "ReplicaSet/" + nameOf(o), running: o.Status.ReadyReplicas}
	case *appsv1.StatefulSet:
		return podCount{controller: "StatefulSet/" + nameOf(o), running: o.Status.ReadyReplicas}
	case *corev1.ReplicationController:
		return podCount{controller: "ReplicationController/" + nameOf(o), running: o.Status.ReadyReplicas}
	case *appsv1.DaemonSet:
		return podCount{controller: "DaemonSet/" + nameOf(o), running: o.Status.NumberReady}
	case *batchv1.Job:
		return podCount{controller: "Job/" + nameOf(o), running: ptr.Deref(o.Status.Ready, o.Status.Active)}
	}
	return podCount{}
}

func missingPods(objects []manifest.Object, converted []fileObject, expected bool) string {
	const remedy = "; add `kubectl get pods -A -o json`, or dump again if pods were starting meanwhile"
	missing, present := map[string]int{}, 0
	for _, c := range converted {
		missing[c.controller] += int(c.running - c.present)
		present += int(c.present)
	}
	if !slices.ContainsFunc(objects, func(o manifest.Object) bool { return o.Kind == "ReplicaSet" }) {
		countDeployments(objects, missing)
	}
	maps.DeleteFunc(missing, func(_ string, count int) bool { return count <= 0 })
	total := 0
	for _, count := range missing {
		total += count
	}
	switch {
	case total > 0:
		example := first(missing)
		return fmt.Sprintf("the input lacks %d of the pods that its controllers count as running, such as %d of %s%s",
			total, missing[example], example, remedy)
	case present == 0 && expected:
		return "the input has nodes but no pods" + remedy
	}
	return ""
}

// countDeployments makes up for a dump without ReplicaSets, which are named after their Deployments.
func countDeployments(objects []manifest.Object, missing map[string]int) {
	for controller, count := range maps.Clone(missing) {
		if name, isSet := strings.CutPrefix(controller, "ReplicaSet/"); isSet {
			missing["Deployment/"+name] += count
			missing["Deployment/"+name[:max(strings.LastIndexByte(name, '-'), 0)]] += count
		}
	}
	for _, o := range objects {
		if o.Kind != "Deployment" || o.Group() != appsv1.GroupName {
			continue
		}
		if d := new(appsv1.Deployment); o.Decode(d) == nil {
			missing["Deployment/"+nameOf(d)] += int(d.Status.ReadyReplicas)
		}
	}
}

func first[T any](byName map[string]T) string { return slices.Min(slices.Collect(maps.Keys(byName))) }
