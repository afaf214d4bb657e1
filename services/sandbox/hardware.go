package sandbox

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/provider/hint"
)

const (
	declared       = "capacity.cluster-autoscaler.kubernetes.io/"
	providerScheme = "sandbox:///"
)

// hardware is all that decides what a group's next node looks like.
type hardware struct {
	group *object
	// infrastructure is the group's infrastructure template, or an empty object.
	infrastructure *object
	// machineType is the zero one unless the catalogue has the template's.
	machineType events.MachineType
	joinTaints  []corev1.Taint
	terms       terms
}

// node is the machine's node as it registers: not ready yet.
func (h hardware) node(machine *object) *corev1.Node {
	capacity := h.capacity()
	owner, _ := machine.owner()
	node := &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: machine.Name, Labels: h.labels(machine.Name), Annotations: map[string]string{
			machineAnnotation: machine.Name, namespaceAnnotation: machine.Namespace, clusterLabel: machine.Spec.ClusterName,
			apiGroup + "/owner-kind": owner.kind, apiGroup + "/owner-name": owner.name, bootingAnnotation: "true",
		}},
		Spec:   corev1.NodeSpec{ProviderID: machine.Spec.ProviderID, Taints: h.taints()},
		Status: corev1.NodeStatus{Capacity: capacity, Allocatable: h.allocatable(capacity)},
	}
	setReady(node, false)
	return node
}

func (h hardware) capacity() corev1.ResourceList {
	capacity := corev1.ResourceList{
		corev1.ResourceCPU: resource.MustParse("2"), corev1.ResourceMemory: resource.MustParse("8Gi"),
		corev1.ResourceEphemeralStorage: resource.MustParse("100Gi"), corev1.ResourcePods: resource.MustParse("110"),
	}
	maps.Copy(capacity, h.infrastructure.Status.Capacity)
	for annotation, name := range map[string]corev1.ResourceName{
		"cpu": corev1.ResourceCPU, "memory": corev1.ResourceMemory, "ephemeral-disk": corev1.ResourceEphemeralStorage,
		"maxPods": corev1.ResourcePods, "gpu-count": corev1.ResourceName(h.group.Annotations[declared+"gpu-type"]),
	} {
		// A bad declaration is the autoscaler's to report; the cloud does not read it.
		if amount, err := resource.ParseQuantity(h.group.Annotations[declared+annotation]); err == nil && amount.Sign() > 0 && name != "" {
			capacity[name] = amount
		}
	}
	maps.Copy(capacity, quantities(h.machineType.Capacity))
	maps.Copy(capacity, h.terms.capacity)
	return capacity
}

func quantities(amounts events.Resources) corev1.ResourceList {
	list := corev1.ResourceList{}
	for name, amount := range amounts {
		list[corev1.ResourceName(name)] = resource.MustParse(hint.FormatAmount(name, amount))
	}
	return list
}

// allocatable holds back about what managed Kubernetes services do.
func (h hardware) allocatable(capacity corev1.ResourceList) corev1.ResourceList {
	const mebibyte = 1 << 20
	reserved := h.terms.reserved
	if reserved == nil {
		reserved = corev1.ResourceList{
			corev1.ResourceCPU:              *resource.NewMilliQuantity(50+capacity.Cpu().MilliValue()/200, resource.DecimalSI),
			corev1.ResourceMemory:           *resource.NewQuantity((256+capacity.Memory().Value()/mebibyte/25)*mebibyte, resource.BinarySI),
			corev1.ResourceEphemeralStorage: *resource.NewQuantity(capacity.StorageEphemeral().Value()/10, resource.BinarySI),
		}
	}
	allocatable := capacity.DeepCopy()
	for name, amount := range allocatable {
		if amount.Sub(reserved[name]); amount.Sign() < 0 {
			amount = resource.Quantity{}
		}
		allocatable[name] = amount
	}
	if h.terms.reserved == nil && h.terms.capacity == nil {
		maps.Copy(allocatable, quantities(h.machineType.Allocatable))
	}
	return allocatable
}

func (h hardware) labels(name string) map[string]string {
	info, machine := h.infrastructure.Status.NodeInfo, h.group.template()
	labels := map[string]string{
		corev1.LabelOSStable: cmp.Or(info.OperatingSystem, "linux"), corev1.LabelArchStable: cmp.Or(info.Architecture, "amd64"),
		corev1.LabelTopologyZone: machine.Spec.FailureDomain, corev1.LabelInstanceTypeStable: h.infrastructure.template().Spec.InstanceType,
	}
	maps.DeleteFunc(labels, func(_, value string) bool { return value == "" })
	for label, value := range machine.Metadata.Labels {
		if reachesNode(label) {
			labels[label] = value
		}
	}
	maps.Copy(labels, parsePairs(h.group.Annotations[declared+"labels"]))
	maps.Copy(labels, h.machineType.Labels)
	maps.Copy(labels, h.terms.labels)
	for label := range labels {
		if dropped, ok := strings.CutSuffix(label, "-"); ok {
			delete(labels, label)
			delete(labels, dropped)
		}
	}
	labels[corev1.LabelHostname] = name
	return labels
}

// reachesNode reports whether Cluster API copies a Machine's label to its Node.
func reachesNode(label string) bool {
	domain, _, _ := strings.Cut(label, "/")
	return domain == "node-role.kubernetes.io" ||
		strings.HasSuffix("."+domain, ".node-restriction.kubernetes.io") || strings.HasSuffix("."+domain, ".node.cluster.x-k8s.io")
}

func (h hardware) taints() []corev1.Taint {
	annotated, _ := parseTaints(h.group.Annotations[declared+"taints"]) // As with a bad amount.
	for _, t := range h.machineType.Taints {
		annotated = append(annotated, corev1.Taint{Key: t.Key, Value: t.Value, Effect: corev1.TaintEffect(t.Effect)})
	}
	var taints []corev1.Taint
	for _, taint := range slices.Concat(h.group.template().Spec.Taints, h.joinTaints, annotated, h.terms.taints, h.terms.bootTaints) {
		taints = append(slices.DeleteFunc(taints, func(t corev1.Taint) bool { return t.MatchTaint(&taint) }), taint)
	}
	return taints
}

func (h hardware) drivers(node string) []storagev1.CSINodeDriver {
	limits := parsePairs(h.group.Annotations[declared+"csi-driver"])
	maps.Copy(limits, h.terms.attachLimits)
	var drivers []storagev1.CSINodeDriver
	for _, name := range slices.Sorted(maps.Keys(limits)) {
		driver := storagev1.CSINodeDriver{Name: name, NodeID: node}
		if limit, err := strconv.ParseInt(limits[name], 10, 32); err == nil && limit > 0 {
			driver.Allocatable = &storagev1.VolumeNodeResources{Count: new(int32(limit))}
		}
		drivers = append(drivers, driver)
	}
	return drivers
}

func virtualNode(name string) *corev1.Node {
	capacity := corev1.ResourceList{
		corev1.ResourceCPU: resource.MustParse("10000"), corev1.ResourceMemory: resource.MustParse("40Ti"),
		corev1.ResourcePods: resource.MustParse("5000"),
	}
	node := &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{
			"type": "virtual-kubelet", corev1.LabelHostname: name, corev1.LabelOSStable: "linux", corev1.LabelArchStable: "amd64",
		}},
		Spec: corev1.NodeSpec{
			ProviderID: providerScheme + name,
			Taints:     []corev1.Taint{{Key: "virtual-kubelet.io/provider", Value: "sandbox", Effect: corev1.TaintEffectNoSchedule}},
		},
		Status: corev1.NodeStatus{Capacity: capacity, Allocatable: capacity},
	}
	setReady(node, true)
	return node
}
