package clusterapi

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/provider/hint"
)

const (
	capacityPrefix = "capacity.cluster-autoscaler.kubernetes.io/"
	priceKey       = "evenkeel.dev/hourly-price"
	policyKey      = "evenkeel.dev/location-policy"
	reservationKey = "evenkeel.dev/reservation"
	vouchKey       = "evenkeel.dev/deletes-marked-machines"
)

// bounds returns a group's least and greatest size. A greatest size of 0 means unmanaged.
func (s scope) bounds(o *object) (least, most int, err error) {
	a := &hint.Set{Noun: "annotation", Values: o.Annotations}
	least = ptr.Deref(hint.Read(a, s.key(minSizeKey), hint.Count), 0)
	most = ptr.Deref(hint.Read(a, s.key(maxSizeKey), hint.Count), 0)
	switch {
	case o.fault != "":
		return 0, 0, errors.New(o.fault)
	case len(a.Faults) > 0:
		return 0, 0, errors.New(strings.Join(a.Faults, "; "))
	case most < least:
		return 0, 0, fmt.Errorf("annotation %s: %d is under the minimum of %d", s.key(maxSizeKey), most, least)
	}
	return least, most, nil
}

// unguardedMinimum warns of a group that Cluster API would reset: it keeps an omitted count only if both bounds are annotated.
func (s scope) unguardedMinimum(o *object) []string {
	if _, annotated := o.Annotations[s.key(minSizeKey)]; annotated {
		return nil
	}
	return []string{fmt.Sprintf("annotation %s is missing, so Cluster API would reset the group to 1 replica, and end busy nodes, "+
		`if it were applied or replaced without spec.replicas; set it, to "0" if need be`, s.key(minSizeKey))}
}

// paused says why a group must be left alone, if it must. The cluster may be nil.
func (s scope) paused(f family, cluster *object) string {
	o := f.group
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
	case s.topologySetsReplicas(o, cluster):
		return "the topology of its Cluster sets its replicas, and would undo any resize; take replicas out of spec.topology.workers"
	case f.pausedMidway():
		return "spec.paused holds it in the middle of a rollout, so a new Machine could have either template"
	}
	return ""
}

// topologySetsReplicas goes by the Cluster, or where that cannot be seen, by who wrote the count.
func (s scope) topologySetsReplicas(o, cluster *object) bool {
	if cluster == nil {
		return o.replicasByTopology
	}
	entries, label := cluster.Spec.Topology.Workers.Deployments, "deployment-name"
	if o.Kind == kindPool {
		entries, label = cluster.Spec.Topology.Workers.Pools, "pool-name"
	}
	name := o.Labels["topology."+s.key(label)]
	return slices.ContainsFunc(entries, func(e topologyEntry) bool { return e.Name == name && e.Replicas != nil })
}

// deletesMarked says whether a lower count takes the Machine that has the delete annotation.
// For a MachinePool that is up to its infrastructure provider, and most let the cloud choose.
func deletesMarked(group *object) bool {
	if group.Kind != kindPool {
		return true
	}
	if vouched, given := group.Annotations[vouchKey]; given {
		return vouched == "true"
	}
	return group.infrastructure().kind == "AzureMachinePool"
}

// withoutPromises drops the annotations that may describe a template which is not in force. Taints can only keep pods away.
func withoutPromises(annotations map[string]string) map[string]string {
	annotations = maps.Clone(annotations)
	maps.DeleteFunc(annotations, func(key, _ string) bool {
		return strings.HasPrefix(key, capacityPrefix) && key != capacityPrefix+"taints"
	})
	return annotations
}

// describe returns what a group declares, and the faults of the values that it leaves out.
func (s scope) describe(o *object, template hardware) (events.NodeGroup, []string) {
	a := &hint.Set{Noun: "annotation", Values: o.Annotations}
	g := events.NodeGroup{
		ID: o.id(), Name: o.Name,
		Zone:           o.Spec.Template.Spec.FailureDomain,
		MachineType:    template.machineType,
		Capacity:       declaredCapacity(a, template),
		Labels:         declaredLabels(a, o, template),
		Taints:         declaredTaints(a, o),
		AttachLimits:   declaredAttachLimits(a),
		Devices:        declaredDevices(a),
		DefaultLabels:  map[string]string{corev1.LabelOSStable: "linux", corev1.LabelArchStable: s.arch},
		PriceMicros:    hint.Read(a, priceKey, hint.Micros),
		LocationPolicy: ptr.Deref(hint.Read(a, policyKey, hint.LocationPolicy), ""),
		Reservation:    strings.TrimSpace(o.Annotations[reservationKey]),
		Options:        hint.Options(a, s.key(optionsPrefix)),
	}
	if len(o.Spec.FailureDomains) == 1 {
		g.Zone = o.Spec.FailureDomains[0]
	}
	spec := o.Spec.Template.Spec
	sum := sha256.Sum256(fmt.Appendln(nil, o.infrastructure(), spec.Bootstrap.ConfigRef.in(o.Namespace), spec.Version,
		g.Zone, g.MachineType, g.Capacity, g.Labels, g.Taints, g.AttachLimits))
	g.Revision = fmt.Sprintf("%x", sum[:8])
	return g, a.Faults
}

func declaredCapacity(a *hint.Set, template hardware) events.Resources {
	capacity := events.Resources{}
	for name, q := range template.Capacity {
		hint.SetCapacity(capacity, name, &q)
	}
	hint.SetCapacity(capacity, corev1.ResourceCPU, hint.Read(a, capacityPrefix+"cpu", hint.Quantity))
	hint.SetCapacity(capacity, corev1.ResourceMemory, hint.Read(a, capacityPrefix+"memory", hint.Quantity))
	hint.SetCapacity(capacity, corev1.ResourceEphemeralStorage, hint.Read(a, capacityPrefix+"ephemeral-disk", hint.Quantity))
	if pods := hint.Read(a, capacityPrefix+"maxPods", hint.Count); pods != nil && *pods > 0 {
		capacity[string(corev1.ResourcePods)] = int64(*pods)
	}
	gpu, count := hint.Read(a, capacityPrefix+"gpu-type", hint.ResourceName), hint.Read(a, capacityPrefix+"gpu-count", hint.Count)
	switch {
	case count == nil || *count == 0:
	case gpu != nil:
		capacity[*gpu] = int64(*count)
	case a.Values[capacityPrefix+"gpu-type"] == "" && a.Values[capacityPrefix+"dra-driver"] == "":
		a.Faults = append(a.Faults, "annotation "+capacityPrefix+"gpu-count: needs "+capacityPrefix+"gpu-type beside it")
	}
	return orNil(capacity)
}

func declaredDevices(a *hint.Set) map[string]int {
	driver := strings.TrimSpace(a.Values[capacityPrefix+"dra-driver"])
	if driver == "" {
		return nil
	}
	count, err := hint.Count(a.Values[capacityPrefix+"gpu-count"]) // declaredCapacity reports a bad one
	if err != nil || count == 0 {
		return nil
	}
	return map[string]int{driver: count}
}

func declaredLabels(a *hint.Set, o *object, template hardware) map[string]string {
	node := template.NodeInfo
	labels := map[string]string{corev1.LabelArchStable: node.Architecture, corev1.LabelOSStable: node.OperatingSystem}
	maps.DeleteFunc(labels, func(_, value string) bool { return value == "" })
	for key, value := range o.Spec.Template.Metadata.Labels {
		if reachesNodes(key) {
			labels[key] = value
		}
	}
	for _, label := range hint.ReadList(a, capacityPrefix+"labels", hint.Label) {
		labels[label.Key] = label.Value
	}
	return orNil(labels)
}

// reachesNodes says whether Cluster API copies a Machine's label to its node.
func reachesNodes(key string) bool {
	domain, _, _ := strings.Cut(key, "/")
	within := func(parent string) bool { return domain == parent || strings.HasSuffix(domain, "."+parent) }
	return domain == "node-role.kubernetes.io" || within("node-restriction.kubernetes.io") || within("node.cluster.x-k8s.io")
}

func declaredTaints(a *hint.Set, o *object) []events.Taint {
	var taints []events.Taint
	for _, taint := range slices.Concat(o.Spec.Template.Spec.Taints, hint.ReadList(a, capacityPrefix+"taints", hint.Taint)) {
		taints = hint.AddTaint(taints, taint)
	}
	return taints
}

func declaredAttachLimits(a *hint.Set) map[string]int {
	limits := map[string]int{}
	for _, limit := range hint.ReadList(a, capacityPrefix+"csi-driver", hint.AttachLimit) {
		if limit.Value > 0 {
			limits[limit.Key] = limit.Value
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
