package clusterapi

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"evenkeel.dev/evenkeel/pkg/events"
)

const (
	capacityPrefix = "capacity.cluster-autoscaler.kubernetes.io/"
	priceKey       = "evenkeel.dev/hourly-price"
	policyKey      = "evenkeel.dev/location-policy"
	reservationKey = "evenkeel.dev/reservation"
)

// bounds returns a group's least and greatest size. A greatest size of 0 means unmanaged.
func (s scope) bounds(o *object) (least, most int, err error) {
	a := &annotations{values: o.Annotations}
	least = *cmp.Or(read(a, s.key(minSizeKey), parseCount), new(int))
	most = *cmp.Or(read(a, s.key(maxSizeKey), parseCount), new(int))
	switch {
	case o.fault != "":
		return 0, 0, errors.New(o.fault)
	case len(a.faults) > 0:
		return 0, 0, errors.New(strings.Join(a.faults, "; "))
	case most < least:
		return 0, 0, fmt.Errorf("annotation %s: %d is under the minimum of %d", s.key(maxSizeKey), most, least)
	}
	return least, most, nil
}

// paused says why a group must be left alone, if it must. The cluster may be nil.
func (s scope) paused(o, cluster *object) string {
	annotated := func(o *object) bool { _, ok := o.Annotations[s.key(pausedKey)]; return ok }
	manager, managed := o.Annotations[s.key(managedByKey)]
	switch {
	case o.deleting():
		return "it is being deleted"
	case annotated(o):
		return "it is annotated " + s.key(pausedKey)
	case managed && manager != "false" && o.Kind == kindPool:
		return "it is annotated " + s.key(managedByKey) + ", so its cloud sets its size"
	case cluster != nil && (cluster.Spec.Paused || annotated(cluster)):
		return "its Cluster " + cluster.Name + " is paused"
	}
	return ""
}

// describe returns what a group declares, and the faults of the values that it leaves out.
func (s scope) describe(o *object, template hardware) (events.NodeGroup, []string) {
	a := &annotations{values: o.Annotations}
	option := func(name string) string { return s.key(optionsPrefix + name) }
	g := events.NodeGroup{
		ID: o.id(), Name: o.Name,
		Zone:           o.Spec.Template.Spec.FailureDomain,
		MachineType:    template.machineType,
		Capacity:       declaredCapacity(a, template),
		Labels:         declaredLabels(a, o, template),
		Taints:         declaredTaints(a, o),
		AttachLimits:   declaredAttachLimits(a),
		DefaultLabels:  map[string]string{corev1.LabelOSStable: "linux", corev1.LabelArchStable: s.arch},
		PriceMicros:    read(a, priceKey, parseMicros),
		LocationPolicy: *cmp.Or(read(a, policyKey, parseLocationPolicy), new(string)),
		Reservation:    strings.TrimSpace(o.Annotations[reservationKey]),
		Options: events.GroupOptions{
			Threshold:     read(a, option("scaledownutilizationthreshold"), parseThousandths),
			GPUThreshold:  read(a, option("scaledowngpuutilizationthreshold"), parseThousandths),
			UnneededTime:  read(a, option("scaledownunneededtime"), parseDuration),
			UnreadyTime:   read(a, option("scaledownunreadytime"), parseDuration),
			ProvisionTime: read(a, option("maxnodeprovisiontime"), parseDuration),
			StartupTime:   read(a, option("maxnodestartuptime"), parseDuration),
		},
	}
	if len(o.Spec.FailureDomains) == 1 {
		g.Zone = o.Spec.FailureDomains[0]
	}
	spec := o.Spec.Template.Spec
	sum := sha256.Sum256(fmt.Appendln(nil, o.infrastructure(), spec.Bootstrap.ConfigRef.in(o.Namespace), spec.Version,
		g.Zone, g.MachineType, g.Capacity, g.Labels, g.Taints, g.AttachLimits))
	g.Revision = fmt.Sprintf("%x", sum[:8])
	return g, a.faults
}

func declaredCapacity(a *annotations, template hardware) events.Resources {
	capacity := events.Resources{}
	set := func(name corev1.ResourceName, q *resource.Quantity) {
		switch {
		case q == nil || q.Sign() <= 0:
		case name == corev1.ResourceCPU:
			capacity[string(name)] = q.MilliValue()
		default:
			capacity[string(name)] = q.Value()
		}
	}
	for name, q := range template.Capacity {
		set(name, &q)
	}
	set(corev1.ResourceCPU, read(a, capacityPrefix+"cpu", parseQuantity))
	set(corev1.ResourceMemory, read(a, capacityPrefix+"memory", parseQuantity))
	set(corev1.ResourceEphemeralStorage, read(a, capacityPrefix+"ephemeral-disk", parseQuantity))
	if pods := read(a, capacityPrefix+"maxPods", parseCount); pods != nil && *pods > 0 {
		capacity[string(corev1.ResourcePods)] = int64(*pods)
	}
	gpu, count := read(a, capacityPrefix+"gpu-type", parseResourceName), read(a, capacityPrefix+"gpu-count", parseCount)
	switch {
	case count == nil || *count == 0:
	case gpu != nil:
		capacity[*gpu] = int64(*count)
	case a.values[capacityPrefix+"gpu-type"] == "" && a.values[capacityPrefix+"dra-driver"] == "":
		a.faults = append(a.faults, "annotation "+capacityPrefix+"gpu-count: needs "+capacityPrefix+"gpu-type beside it")
	}
	return orNil(capacity)
}

func declaredLabels(a *annotations, o *object, template hardware) map[string]string {
	labels := map[string]string{corev1.LabelArchStable: template.NodeInfo.Architecture, corev1.LabelOSStable: template.NodeInfo.OperatingSystem}
	maps.DeleteFunc(labels, func(_, value string) bool { return value == "" })
	for key, value := range o.Spec.Template.Metadata.Labels {
		if reachesNodes(key) {
			labels[key] = value
		}
	}
	for _, label := range readList(a, capacityPrefix+"labels", parseLabel) {
		labels[label.key] = label.value
	}
	return orNil(labels)
}

// reachesNodes says whether Cluster API copies a Machine's label to its node.
func reachesNodes(key string) bool {
	domain, _, _ := strings.Cut(key, "/")
	within := func(parent string) bool { return domain == parent || strings.HasSuffix(domain, "."+parent) }
	return domain == "node-role.kubernetes.io" || within("node-restriction.kubernetes.io") || within("node.cluster.x-k8s.io")
}

func declaredTaints(a *annotations, o *object) []events.Taint {
	var taints []events.Taint
	for _, taint := range slices.Concat(o.Spec.Template.Spec.Taints, readList(a, capacityPrefix+"taints", parseTaint)) {
		taints = slices.DeleteFunc(taints, func(t events.Taint) bool { return t.Key == taint.Key && t.Effect == taint.Effect })
		taints = append(taints, taint)
	}
	return taints
}

func declaredAttachLimits(a *annotations) map[string]int {
	limits := map[string]int{}
	for _, limit := range readList(a, capacityPrefix+"csi-driver", parseAttachLimit) {
		if limit.value > 0 {
			limits[limit.key] = limit.value
		}
	}
	return orNil(limits)
}

// orNil gives an empty map the form that it has after a trip through the log.
func orNil[M ~map[string]V, V any](m M) M {
	if len(m) == 0 {
		return nil
	}
	return m
}
