package kube

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-helpers/resource"
	"k8s.io/utils/ptr"

	"evenkeel.dev/evenkeel/pkg/events"
)

// shapeOf leaves the hashes to identify.
func shapeOf(p *corev1.Pod) events.Shape {
	asResized := resource.PodResourcesOptions{UseStatusResources: true, InPlacePodLevelResourcesVerticalScalingEnabled: true}
	requests := resource.PodRequests(p, asResized)
	delete(requests, corev1.ResourcePods)
	return shapeWith(p, amounts(requests, maxRequest))
}

func shapeWith(p *corev1.Pod, requests events.Resources) events.Shape {
	s := events.Shape{
		Namespace: namespaceOf(p), Labels: orNil(p.Labels), Requests: requests,
		Priority: p.Spec.Priority, NodeSelector: orNil(p.Spec.NodeSelector),
		NeverPreempts: ptr.Deref(p.Spec.PreemptionPolicy, "") == corev1.PreemptNever,
		Tolerations:   canonical(convertAll(p.Spec.Tolerations, toleration)),
		HostPorts:     hostPorts(&p.Spec),
		Spread:        spread(p),
		DeviceClaims:  sorted(convertAll(p.Spec.ResourceClaims, func(c corev1.PodResourceClaim) string { return c.Name })),
		DeviceSources: convertAll(p.Spec.ResourceClaims, deviceSource),
	}
	if p.Spec.SchedulerName != corev1.DefaultSchedulerName {
		s.Scheduler = p.Spec.SchedulerName
	}
	affinity := ptr.Deref(p.Spec.Affinity, corev1.Affinity{})
	nodeAffinity := ptr.Deref(affinity.NodeAffinity, corev1.NodeAffinity{})
	s.NodeAffinity = nodeTerms(nodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution)
	s.Preferences = inOrder(convertAll(nodeAffinity.PreferredDuringSchedulingIgnoredDuringExecution, preference))
	s.Affinity = podTerms(p, ptr.Deref(affinity.PodAffinity, corev1.PodAffinity{}).RequiredDuringSchedulingIgnoredDuringExecution)
	s.AntiAffinity = podTerms(p, ptr.Deref(affinity.PodAntiAffinity, corev1.PodAntiAffinity{}).RequiredDuringSchedulingIgnoredDuringExecution)
	return s
}

func identify(s *events.Shape) {
	rules := *s
	rules.Labels = nil
	s.Rules = hash(encode(&rules))
	s.ID = hash(append(encode(s.Labels), s.Rules...))
}

func hash(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:12])
}

// encode is canonical, since JSON sorts the keys of maps.
func encode[T any](value T) []byte {
	encoded, _ := json.Marshal(value) // event data always encodes
	return encoded
}

// inOrder sorts a list whose order means nothing.
func inOrder[T any](items []T) []T { return sortByEncoding(items, false) }

// canonical also drops repeats.
func canonical[T any](items []T) []T { return sortByEncoding(items, true) }

func sortByEncoding[T any](items []T, distinct bool) []T {
	if len(items) < 2 {
		return items
	}
	type encoded struct {
		item T
		json []byte
	}
	all := convertAll(items, func(item T) encoded { return encoded{item, encode(item)} })
	slices.SortFunc(all, func(a, b encoded) int { return bytes.Compare(a.json, b.json) })
	if distinct {
		all = slices.CompactFunc(all, func(a, b encoded) bool { return bytes.Equal(a.json, b.json) })
	}
	return convertAll(all, func(e encoded) T { return e.item })
}

func sorted(values []string) []string { return slices.Compact(slices.Sorted(slices.Values(values))) }

func preference(t corev1.PreferredSchedulingTerm) events.Preference {
	return events.Preference{Weight: int(t.Weight), Term: nodeTerm(t.Preference)}
}

func toleration(t corev1.Toleration) events.Toleration {
	operator := cmp.Or(t.Operator, corev1.TolerationOpEqual)
	return events.Toleration{Key: t.Key, Operator: string(operator), Value: t.Value, Effect: string(t.Effect)}
}

func hostPorts(spec *corev1.PodSpec) []events.HostPort {
	var ports []corev1.ContainerPort
	for i := range spec.InitContainers {
		if c := &spec.InitContainers[i]; ptr.Deref(c.RestartPolicy, "") == corev1.ContainerRestartPolicyAlways {
			ports = append(ports, c.Ports...)
		}
	}
	for i := range spec.Containers {
		ports = append(ports, spec.Containers[i].Ports...)
	}
	var held []events.HostPort
	for _, p := range ports {
		if spec.HostNetwork {
			p.HostPort = cmp.Or(p.HostPort, p.ContainerPort)
		}
		if p.HostIP == "0.0.0.0" {
			p.HostIP = ""
		}
		if p.HostPort > 0 {
			held = append(held, events.HostPort{IP: p.HostIP, Protocol: string(cmp.Or(p.Protocol, corev1.ProtocolTCP)), Port: int(p.HostPort)})
		}
	}
	return canonical(held)
}

func spread(p *corev1.Pod) []events.Spread {
	var hard []events.Spread
	for _, c := range p.Spec.TopologySpreadConstraints {
		if c.WhenUnsatisfiable == corev1.ScheduleAnyway {
			continue
		}
		hard = append(hard, events.Spread{
			TopologyKey: c.TopologyKey, MaxSkew: int(c.MaxSkew), MinDomains: int(ptr.Deref(c.MinDomains, 0)),
			Selector:       withOwnLabels(labelSelector(c.LabelSelector), p.Labels, c.MatchLabelKeys, metav1.LabelSelectorOpIn),
			IgnoreAffinity: ptr.Deref(c.NodeAffinityPolicy, "") == corev1.NodeInclusionPolicyIgnore,
			HonorTaints:    ptr.Deref(c.NodeTaintsPolicy, "") == corev1.NodeInclusionPolicyHonor,
		})
	}
	return canonical(hard)
}

func podTerms(p *corev1.Pod, terms []corev1.PodAffinityTerm) []events.PodTerm {
	return canonical(convertAll(terms, func(t corev1.PodAffinityTerm) events.PodTerm {
		selector := withOwnLabels(labelSelector(t.LabelSelector), p.Labels, t.MatchLabelKeys, metav1.LabelSelectorOpIn)
		term := events.PodTerm{
			TopologyKey: t.TopologyKey, Namespaces: sorted(t.Namespaces), NamespaceSelector: labelSelector(t.NamespaceSelector),
			Selector: withOwnLabels(selector, p.Labels, t.MismatchLabelKeys, metav1.LabelSelectorOpNotIn),
		}
		if len(term.Namespaces) == 0 && term.NamespaceSelector == nil {
			term.Namespaces = []string{namespaceOf(p)}
		}
		return term
	}))
}
