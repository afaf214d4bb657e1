package kube

import (
	"bytes"

	corev1 "k8s.io/api/core/v1"

	"evenkeel.dev/evenkeel/pkg/events"
)

// shapedPod is what is left of a pod without all that tells it from the others of its workload, and its shape.
type shapedPod struct {
	// pod is scratch space. Encoded is the last one as protobuf, which compares several times faster than reflection does.
	pod     corev1.Pod
	encoded []byte
	daemon  bool
	shape   events.Shape
}

// shapeOf is identifiedShape for a pod that nobody will change. A dump lists a workload's
// pods together, and comparing one with the last costs a fraction of shaping it.
func (last *shapedPod) shapeOf(p *corev1.Pod, daemon bool) events.Shape {
	last.pod.Namespace, last.pod.Labels, last.pod.Spec, last.pod.Status = p.Namespace, p.Labels, sharedSpec(p.Spec), resizeStatus(&p.Status)
	encoded, err := last.pod.Marshal()
	if err != nil || last.daemon != daemon || !bytes.Equal(last.encoded, encoded) {
		last.encoded, last.daemon, last.shape = encoded, daemon, identifiedShape(&last.pod, daemon)
	}
	return last.shape
}

func sharedSpec(spec corev1.PodSpec) corev1.PodSpec {
	unmounted := func(c corev1.Container) corev1.Container {
		c.VolumeMounts, c.Env = nil, nil
		return c
	}
	spec.NodeName, spec.Hostname, spec.Volumes = "", "", nil
	spec.Containers, spec.InitContainers = convertAll(spec.Containers, unmounted), convertAll(spec.InitContainers, unmounted)
	return spec
}

// resizeStatus keeps what says how much a pod has been given.
func resizeStatus(s *corev1.PodStatus) corev1.PodStatus {
	given := func(c corev1.ContainerStatus) corev1.ContainerStatus {
		return corev1.ContainerStatus{Name: c.Name, Resources: c.Resources, AllocatedResources: c.AllocatedResources}
	}
	kept := corev1.PodStatus{
		Resources: s.Resources, AllocatedResources: s.AllocatedResources,
		ContainerStatuses: convertAll(s.ContainerStatuses, given), InitContainerStatuses: convertAll(s.InitContainerStatuses, given),
	}
	for _, c := range s.Conditions {
		if c.Type == corev1.PodResizePending {
			kept.Conditions = append(kept.Conditions, corev1.PodCondition{Type: c.Type, Status: c.Status, Reason: c.Reason})
		}
	}
	return kept
}
