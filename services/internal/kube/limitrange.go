package kube

import (
	"maps"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"evenkeel.dev/evenkeel/pkg/events"
)

// LimitRange converts a LimitRange. As in the API server, a missing default request is the default limit, the maximum or the minimum.
func LimitRange(r *corev1.LimitRange) events.LimitRange {
	requests := corev1.ResourceList{}
	for _, item := range r.Spec.Limits {
		if item.Type != corev1.LimitTypeContainer {
			continue
		}
		for _, stronger := range []corev1.ResourceList{item.Min, item.Max, item.Default, item.DefaultRequest} {
			maps.Copy(requests, stronger)
		}
	}
	return events.LimitRange{Name: nameOf(r), DefaultRequests: amounts(requests, maxRequest)}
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
