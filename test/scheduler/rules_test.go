package scheduler_test

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

type step = func(*world, *corev1.Pod)

// rule is one of the scheduler's. It decided a pair if the verdict differs with and without change.
type rule struct {
	name   string
	change step
	given  []step
}

func when(name string, change step, given ...step) rule { return rule{name, change, given} }

var rules = []rule{
	when("pod count", nil),
	when("requests", requests),
	when("extended resources", extendedResource),
	when("init containers", initContainer, requests),
	when("sidecars", sidecar, requests, initContainer),
	when("overhead", overhead, requests),
	when("pod-level requests", podLevelRequests, requests),
	when("node selector", nodeSelector),
	when("node affinity", nodeAffinity),
	when("taints", tolerateSome),
	when("cordons", func(_ *world, p *corev1.Pod) { p.Spec.Tolerations = tolerating("dedicated", "spot") }),
	when("host ports", hostPort),

	when("spread", spread),
	when("spread: second key", spread, spread),
	when("spread: minDomains", minDomains, spreadWidely),
	when("spread: matchLabelKeys", spreadByVersion, spread),
	when("spread: nodeAffinityPolicy", ignoreAffinity, spreadWidely, nodeSelector),
	when("spread: nodeTaintsPolicy", honorTaints, spreadWidely, tolerateSome),

	when("affinity", attracted),
	when("affinity: second term", attracted, attracted),
	when("affinity: to itself", func(_ *world, p *corev1.Pod) { p.Labels["app"] = "new" }, attractedToNew),
	when("affinity: namespaces", otherNamespaces, attracted),
	when("affinity: matchLabelKeys", termsByVersion, attracted),
	when("anti-affinity", repelled),
	when("anti-affinity: namespaces", otherNamespaces, repelled),
	when("anti-affinity: matchLabelKeys", termsByVersion, repelled),
	when("anti-affinity: of other pods", func(w *world, p *corev1.Pod) { p.Labels["noise"] = pick(w, "loud", "low") }),

	when("volumes: bound", zonalVolume),
	when("volumes: zone labels", labelledVolume),
	when("volumes: unbound, static", staticClaim),
	when("volumes: second static", staticClaim, staticClaim),
	when("volumes: unusable", unusableClaim),
	when("volumes: allowedTopologies", zonalClaim),
	when("volumes: selected node", selectedClaim),
	when("volumes: attach limits", attachments),
	when("volumes: shared", mounting(corev1.ReadWriteMany)),
	when("volumes: ReadWriteOncePod", mounting(corev1.ReadWriteOncePod)),
	when("volumes: capacity", sizedClaim),
	when("volumes: capacity, second claim", sizedClaim, sizedClaim),

	when("devices: count", claiming(someDevices)),
	when("devices: second claim", claiming(someDevices), claiming(someDevices)),
	when("devices: selectors", claiming(selectedDevices)),
	when("devices: all", claiming(allDevices)),
	when("devices: firstAvailable", claiming(firstAvailable)),
	when("devices: constraints", claiming(matchingDevices)),
	when("devices: admin access", claiming(adminAccess)),
	when("devices: attached", claiming(attachedDevices)),
	when("devices: allocated claim", allocatedClaim),
	when("devices: unusable", unusableDevices),
}

func (w *world) amounts(names ...corev1.ResourceName) corev1.ResourceRequirements {
	choices := map[corev1.ResourceName][]string{
		"cpu": {"0", "100m", "500m", "1", "1900m", "2"}, "memory": {"0", "512Mi", "1G", "2Gi", "4Gi"},
		"ephemeral-storage": {"0", "0", "10Gi", "20Gi"},
	}
	list := corev1.ResourceList{}
	for _, name := range names {
		list[name] = resource.MustParse(pick(w, choices[name]...))
	}
	return corev1.ResourceRequirements{Requests: list}
}

func (w *world) container(resources corev1.ResourceRequirements) corev1.Container {
	return corev1.Container{Name: w.name("container"), Image: "registry.k8s.io/pause:3.10", Resources: resources}
}

func requests(w *world, p *corev1.Pod) {
	p.Spec.Resources = nil // It might no longer cover the containers.
	p.Spec.Containers = append(p.Spec.Containers, w.container(w.amounts("cpu", "memory", "ephemeral-storage")))
}

func extendedResource(w *world, p *corev1.Pod) {
	limits := corev1.ResourceList{gpu: resource.MustParse(pick(w, "1", "1", "3"))}
	p.Spec.Containers = append(p.Spec.Containers, w.container(corev1.ResourceRequirements{Limits: limits}))
}

func initContainer(w *world, p *corev1.Pod) {
	c := w.container(w.amounts("memory"))
	// It counts only where it asks for more than the containers do.
	c.Resources.Requests["cpu"] = resource.MustParse(pick(w, "500m", "2", "3", "4"))
	p.Spec.Resources, p.Spec.InitContainers = nil, append(p.Spec.InitContainers, c)
}

func sidecar(w *world, p *corev1.Pod) {
	c := w.container(w.amounts("cpu", "memory"))
	c.RestartPolicy, p.Spec.Resources = new(corev1.ContainerRestartPolicyAlways), nil
	p.Spec.InitContainers = slices.Insert(p.Spec.InitContainers, w.IntN(len(p.Spec.InitContainers)+1), c)
}

func overhead(w *world, p *corev1.Pod) { p.Spec.Overhead = w.amounts("cpu", "memory").Requests }

// podLevelRequests asks for more than the containers do together, as it must.
func podLevelRequests(w *world, p *corev1.Pod) {
	name := pick[corev1.ResourceName](w, "cpu", "memory")
	total := w.amounts(name).Requests[name]
	for _, c := range slices.Concat(p.Spec.InitContainers, p.Spec.Containers) {
		total.Add(c.Resources.Requests[name])
	}
	p.Spec.Resources = &corev1.ResourceRequirements{Requests: corev1.ResourceList{name: total}}
}

func nodeSelector(w *world, p *corev1.Pod) {
	p.Spec.NodeSelector = pick(w, map[string]string{zoneKey: pick(w, zones...)}, map[string]string{"disk": pick(w, "ssd", "hdd", "")})
}

func (w *world) nodeTerm() (term corev1.NodeSelectorTerm) {
	type requirement = corev1.NodeSelectorRequirement
	membership := func() corev1.NodeSelectorOperator {
		return pick(w, corev1.NodeSelectorOpIn, corev1.NodeSelectorOpNotIn)
	}
	for range pick(w, 0, 1, 1, 1, 2) {
		term.MatchExpressions = append(term.MatchExpressions, pick(w,
			requirement{Key: zoneKey, Operator: membership(), Values: []string{pick(w, zones...), pick(w, zones...)}},
			requirement{Key: "disk", Operator: pick(w, corev1.NodeSelectorOpExists, corev1.NodeSelectorOpDoesNotExist)},
			requirement{Key: "generation", Operator: pick(w, corev1.NodeSelectorOpGt, corev1.NodeSelectorOpLt), Values: []string{"5"}},
		))
	}
	if w.oneIn(4) {
		term.MatchFields = []requirement{{Key: "metadata.name", Operator: membership(), Values: []string{pick(w, w.nodes...)}}}
	}
	return term
}

func affinityOf(p *corev1.Pod) *corev1.Affinity {
	if p.Spec.Affinity == nil {
		p.Spec.Affinity = &corev1.Affinity{PodAffinity: new(corev1.PodAffinity), PodAntiAffinity: new(corev1.PodAntiAffinity)}
	}
	return p.Spec.Affinity
}

func nodeAffinity(w *world, p *corev1.Pod) {
	terms := []corev1.NodeSelectorTerm{w.nodeTerm(), w.nodeTerm()}[:1+w.IntN(2)]
	affinityOf(p).NodeAffinity = &corev1.NodeAffinity{
		RequiredDuringSchedulingIgnoredDuringExecution: &corev1.NodeSelector{NodeSelectorTerms: terms},
	}
}

func tolerating(keys ...string) (tolerations []corev1.Toleration) {
	for _, key := range keys {
		tolerations = append(tolerations, corev1.Toleration{Key: key, Operator: corev1.TolerationOpExists})
	}
	return tolerations
}

func tolerateSome(w *world, p *corev1.Pod) {
	p.Spec.Tolerations = tolerating(corev1.TaintNodeUnschedulable)
	for range w.IntN(3) {
		t := pick(w, tolerating("dedicated", "spot", "")...)
		if t.Effect = pick[corev1.TaintEffect](w, "", "NoSchedule", "NoExecute"); t.Key != "" && w.oneIn(2) {
			t.Operator, t.Value = pick(w, corev1.TolerationOpEqual, ""), pick(w, "", "x", "y")
		}
		p.Spec.Tolerations = append(p.Spec.Tolerations, t)
	}
}

// hostPort opens one in a container, a sidecar or an init container, where it does not count.
func hostPort(w *world, p *corev1.Pod) {
	if slices.ContainsFunc(p.Spec.Containers, func(c corev1.Container) bool { return len(c.Ports) > 0 }) {
		return
	}
	c, port := w.container(corev1.ResourceRequirements{}), pick[int32](w, 80, 80, 443)
	c.Ports = []corev1.ContainerPort{{
		ContainerPort: port, HostPort: port, HostIP: pick(w, "", "0.0.0.0", "192.0.2.1", "192.0.2.2"),
		Protocol: pick[corev1.Protocol](w, "", "TCP", "UDP"),
	}}
	switch w.IntN(6) {
	case 0:
		c.RestartPolicy = new(corev1.ContainerRestartPolicyAlways)
		fallthrough
	case 1:
		p.Spec.InitContainers = append(p.Spec.InitContainers, c)
	default:
		p.Spec.Containers = append(p.Spec.Containers, c)
	}
}

func (w *world) podSelector() *metav1.LabelSelector {
	expression := func(operator metav1.LabelSelectorOperator, values ...string) *metav1.LabelSelector {
		return &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{{Key: "app", Operator: operator, Values: values}}}
	}
	if w.oneIn(8) {
		return pick(w, nil, new(metav1.LabelSelector), expression("DoesNotExist"))
	}
	return pick(w, matching("app", pick(w, apps...)), expression("In", "web", "db"), expression("NotIn", pick(w, apps...)),
		expression("Exists"))
}

func matching(key, value string) *metav1.LabelSelector {
	return &metav1.LabelSelector{MatchLabels: map[string]string{key: value}}
}

func spread(w *world, p *corev1.Pod) {
	w.label(p)
	w.addSpread(p, pick(w, zoneKey, hostKey, "rack"), w.podSelector())
}

// spreadWidely counts so many pods that few domains are empty, which is when it matters which domains count.
func spreadWidely(w *world, p *corev1.Pod) {
	w.label(p)
	w.addSpread(p, pick(w, zoneKey, "rack"),
		&metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{{Key: "app", Operator: "Exists"}}})
}

func (w *world) addSpread(p *corev1.Pod, key string, selector *metav1.LabelSelector) {
	others := slices.DeleteFunc(p.Spec.TopologySpreadConstraints, func(c corev1.TopologySpreadConstraint) bool { return c.TopologyKey == key })
	p.Spec.TopologySpreadConstraints = slices.Insert(others, 0, corev1.TopologySpreadConstraint{
		TopologyKey: key, MaxSkew: pick[int32](w, 1, 1, 2), WhenUnsatisfiable: corev1.DoNotSchedule, LabelSelector: selector,
	})
}

func minDomains(w *world, p *corev1.Pod) {
	p.Spec.TopologySpreadConstraints[0].MinDomains = new(pick[int32](w, 3, 4, 5))
}

func spreadByVersion(_ *world, p *corev1.Pod) {
	if c := &p.Spec.TopologySpreadConstraints[0]; c.LabelSelector != nil {
		c.MatchLabelKeys = []string{"version", "absent"}
	}
}

func ignoreAffinity(_ *world, p *corev1.Pod) {
	p.Spec.TopologySpreadConstraints[0].NodeAffinityPolicy = new(corev1.NodeInclusionPolicyIgnore)
}

func honorTaints(_ *world, p *corev1.Pod) {
	p.Spec.TopologySpreadConstraints[0].NodeTaintsPolicy = new(corev1.NodeInclusionPolicyHonor)
}

func (w *world) addTerm(terms *[]corev1.PodAffinityTerm, selector *metav1.LabelSelector) {
	*terms = append(*terms, corev1.PodAffinityTerm{TopologyKey: pick(w, zoneKey, hostKey, hostKey, "rack"), LabelSelector: selector})
}

func attractions(p *corev1.Pod) *[]corev1.PodAffinityTerm {
	return &affinityOf(p).PodAffinity.RequiredDuringSchedulingIgnoredDuringExecution
}

func repulsions(p *corev1.Pod) *[]corev1.PodAffinityTerm {
	return &affinityOf(p).PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution
}

func attracted(w *world, p *corev1.Pod) {
	w.label(p)
	w.addTerm(attractions(p), w.podSelector())
}

func attractedToNew(w *world, p *corev1.Pod) { w.addTerm(attractions(p), matching("app", "new")) }

func repelled(w *world, p *corev1.Pod) {
	w.label(p)
	w.addTerm(repulsions(p), w.podSelector())
}

// repelling is for the pods that are there already.
func repelling(w *world, p *corev1.Pod) {
	w.addTerm(repulsions(p), matching("noise", pick(w, "loud", "low")))
	if w.oneIn(2) {
		otherNamespaces(w, p)
	}
}

func eachTerm(p *corev1.Pod, visit func(*corev1.PodAffinityTerm)) {
	for _, terms := range [][]corev1.PodAffinityTerm{*attractions(p), *repulsions(p)} {
		for i := range terms {
			visit(&terms[i])
		}
	}
}

func otherNamespaces(w *world, p *corev1.Pod) {
	eachTerm(p, func(t *corev1.PodAffinityTerm) {
		t.Namespaces = pick(w, nil, nil, []string{pick(w, namespaces...)})
		t.NamespaceSelector = pick(w, nil, new(metav1.LabelSelector), matching("team", "blue"), matching("tenant", "yes"),
			matching(corev1.LabelMetadataName, "default"))
	})
}

func termsByVersion(w *world, p *corev1.Pod) {
	eachTerm(p, func(t *corev1.PodAffinityTerm) {
		if t.MatchLabelKeys, t.MismatchLabelKeys = nil, nil; t.LabelSelector != nil {
			*pick(w, &t.MatchLabelKeys, &t.MismatchLabelKeys) = []string{"version"}
		}
	})
}
