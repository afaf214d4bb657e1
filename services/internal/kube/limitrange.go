package kube

import (
	"maps"

	corev1 "k8s.io/api/core/v1"
	podresource "k8s.io/component-helpers/resource"
	"k8s.io/utils/ptr"

	"evenkeel.dev/evenkeel/pkg/events"
)

// LimitRange converts a LimitRange. As in the API server, a missing default request is the default limit, the maximum or the minimum.
func LimitRange(r *corev1.LimitRange) events.LimitRange {
	requests, limits := corev1.ResourceList{}, corev1.ResourceList{}
	for _, item := range r.Spec.Limits {
		if item.Type != corev1.LimitTypeContainer {
			continue
		}
		for _, stronger := range []corev1.ResourceList{item.Min, item.Max, item.Default, item.DefaultRequest} {
			maps.Copy(requests, stronger)
		}
		maps.Copy(limits, item.Max)
		maps.Copy(limits, item.Default)
	}
	return events.LimitRange{Name: nameOf(r), DefaultRequests: amounts(requests, maxRequest), DefaultLimits: amounts(limits, maxRequest)}
}

// statedLimits adds up a pod's limits as a ResourceQuota does. It cuts the absurd ones in place.
func statedLimits(p *corev1.Pod) events.Resources {
	stated := false
	note := func(limits corev1.ResourceList) {
		cut(limits)
		stated = stated || len(limits) > 0
	}
	for _, containers := range [][]corev1.Container{p.Spec.InitContainers, p.Spec.Containers} {
		for i := range containers {
			note(containers[i].Resources.Limits)
		}
	}
	if p.Spec.Resources != nil {
		note(p.Spec.Resources.Limits)
	}
	if !stated {
		return nil
	}
	return amounts(podresource.PodLimits(p, podresource.PodResourcesOptions{}), maxRequest)
}

// unstatedRequests finds the requests that a LimitRange would fill in.
func unstatedRequests(spec *corev1.PodSpec) (running map[string]int, atInit []string) {
	running = map[string]int{}
	for _, name := range []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory, corev1.ResourceEphemeralStorage} {
		if _, stated := ptr.Deref(spec.Resources, corev1.ResourceRequirements{}).Requests[name]; stated {
			continue
		}
		for _, c := range spec.Containers {
			if _, stated := c.Resources.Requests[name]; !stated {
				running[string(name)]++
			}
		}
		for _, c := range spec.InitContainers {
			switch _, stated := c.Resources.Requests[name]; {
			case stated:
			case ptr.Deref(c.RestartPolicy, "") == corev1.ContainerRestartPolicyAlways:
				running[string(name)]++
			default:
				atInit = append(atInit, string(name))
			}
		}
	}
	if len(running) == 0 {
		running = nil
	}
	return running, sorted(atInit)
}
