package kube

import (
	"cmp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-helpers/storage/volume"
	"k8s.io/utils/ptr"

	"evenkeel.dev/evenkeel/pkg/events"
)

// migration is a CSI driver that took over from a plug-in inside Kubernetes.
type migration struct {
	provisioner, driver string
	// zoneKey replaces the zone label in the node affinity of its volumes.
	zoneKey string
	serves  func(*corev1.PersistentVolumeSpec) bool
}

var migrations = []migration{
	{"kubernetes.io/aws-ebs", "ebs.csi.aws.com", "topology.ebs.csi.aws.com/zone",
		func(s *corev1.PersistentVolumeSpec) bool { return s.AWSElasticBlockStore != nil }},
	{"kubernetes.io/gce-pd", "pd.csi.storage.gke.io", "topology.gke.io/zone",
		func(s *corev1.PersistentVolumeSpec) bool { return s.GCEPersistentDisk != nil }},
	{"kubernetes.io/cinder", "cinder.csi.openstack.org", "topology.cinder.csi.openstack.org/zone",
		func(s *corev1.PersistentVolumeSpec) bool { return s.Cinder != nil }},
	{"kubernetes.io/azure-disk", "disk.csi.azure.com", "",
		func(s *corev1.PersistentVolumeSpec) bool { return s.AzureDisk != nil }},
	{"kubernetes.io/portworx-volume", "pxd.portworx.com", "",
		func(s *corev1.PersistentVolumeSpec) bool { return s.PortworxVolume != nil }},
}

// VolumeClaim converts a PersistentVolumeClaim.
func VolumeClaim(c *corev1.PersistentVolumeClaim) events.VolumeClaim {
	claim := events.VolumeClaim{
		Name: nameOf(c), Class: volume.GetPersistentVolumeClaimClass(c), SelectedNode: c.Annotations[volume.AnnSelectedNode],
		Deleting: c.DeletionTimestamp != nil, AccessModes: accessModes(c.Spec.AccessModes),
		Bytes: amount(c.Spec.Resources.Requests[corev1.ResourceStorage], 0, maxVolumeBytes),
		Block: ptr.Deref(c.Spec.VolumeMode, "") == corev1.PersistentVolumeBlock, Selector: labelSelector(c.Spec.Selector),
	}
	switch {
	case c.Spec.VolumeName == "":
	case metav1.HasAnnotation(c.ObjectMeta, volume.AnnBindCompleted):
		claim.Volume = c.Spec.VolumeName
	default:
		// The scheduler waits for the named volume, whatever the class could provision.
		claim.Class = ""
	}
	return claim
}

// Volume converts a PersistentVolume. Its zone and region labels become part of its node affinity.
func Volume(v *corev1.PersistentVolume) events.Volume {
	converted := events.Volume{
		Name: v.Name, Labels: orNil(v.Labels), Class: volume.GetPersistentVolumeClass(v),
		Available:   v.Status.Phase == corev1.VolumeAvailable && v.DeletionTimestamp == nil,
		AccessModes: accessModes(v.Spec.AccessModes), Bytes: amount(v.Spec.Capacity[corev1.ResourceStorage], 0, maxVolumeBytes),
		Block:        ptr.Deref(v.Spec.VolumeMode, "") == corev1.PersistentVolumeBlock,
		Driver:       ptr.Deref(v.Spec.CSI, corev1.CSIPersistentVolumeSource{}).Driver,
		NodeAffinity: nodeTerms(ptr.Deref(v.Spec.NodeAffinity, corev1.VolumeNodeAffinity{}).Required),
	}
	if ref := v.Spec.ClaimRef; ref != nil {
		converted.Claim = cmp.Or(ref.Namespace, metav1.NamespaceDefault) + "/" + ref.Name
	}
	for _, m := range migrations {
		if m.serves(&v.Spec) {
			converted.Driver, converted.NodeAffinity = m.driver, m.translate(converted.NodeAffinity)
		}
	}
	converted.NodeAffinity = canonical(both(converted.NodeAffinity, labelledTopology(v.Labels)))
	return converted
}

// translate judges nodes that run the driver by its zone label, and the others as written.
func (m migration) translate(terms []events.NodeTerm) []events.NodeTerm {
	isZone := func(r events.Requirement) bool {
		return r.Key == corev1.LabelTopologyZone || r.Key == corev1.LabelFailureDomainBetaZone
	}
	var all []events.NodeTerm
	for _, term := range terms {
		if m.zoneKey == "" || !slices.ContainsFunc(term.Labels, isZone) {
			all = append(all, term)
			continue
		}
		translated := convertAll(term.Labels, func(r events.Requirement) events.Requirement {
			if isZone(r) {
				r.Key = m.zoneKey
			} else if r.Key == corev1.LabelFailureDomainBetaRegion {
				r.Key = corev1.LabelTopologyRegion
			}
			return r
		})
		all = append(all, events.NodeTerm{Labels: translated}, events.NodeTerm{Labels: append(term.Labels, absent(m.zoneKey))})
	}
	return all
}

// labelledTopology is the scheduler's VolumeZone rule: a node must agree with the
// volume's zone and region labels, unless it has no such label at all.
func labelledTopology(labels map[string]string) []events.NodeTerm {
	var terms []events.NodeTerm
	var unlabelled events.NodeTerm
	for _, label := range []struct{ key, successor string }{
		{corev1.LabelFailureDomainBetaZone, corev1.LabelTopologyZone}, {corev1.LabelTopologyZone, ""},
		{corev1.LabelFailureDomainBetaRegion, corev1.LabelTopologyRegion}, {corev1.LabelTopologyRegion, ""},
	} {
		unlabelled.Labels = append(unlabelled.Labels, absent(label.key))
		values := convertAll(strings.Split(labels[label.key], "__"), strings.TrimSpace)
		if slices.Contains(values, "") {
			continue
		}
		either := []events.NodeTerm{{Labels: []events.Requirement{requirement(label.key, corev1.NodeSelectorOpIn, values...)}}}
		if label.successor != "" {
			bySuccessor := requirement(label.successor, corev1.NodeSelectorOpIn, values...)
			either = append(either, events.NodeTerm{Labels: []events.Requirement{bySuccessor, absent(label.key)}})
		}
		terms = both(terms, either)
	}
	if terms == nil {
		return nil
	}
	return append(terms, unlabelled)
}

func absent(key string) events.Requirement {
	return requirement(key, corev1.NodeSelectorOpDoesNotExist)
}

// both returns terms for the nodes that match one of a and one of b.
func both(a, b []events.NodeTerm) []events.NodeTerm {
	if len(a) == 0 || len(b) == 0 {
		return append(a, b...)
	}
	var all []events.NodeTerm
	for _, x := range a {
		if len(x.Labels)+len(x.Fields) == 0 {
			all = append(all, x) // it still matches nothing
			continue
		}
		for _, y := range b {
			all = append(all, events.NodeTerm{Labels: canonical(slices.Concat(x.Labels, y.Labels)), Fields: slices.Concat(x.Fields, y.Fields)})
		}
	}
	return all
}

func accessModes(modes []corev1.PersistentVolumeAccessMode) []string {
	return sorted(convertAll(modes, func(m corev1.PersistentVolumeAccessMode) string { return string(m) }))
}

// StorageClass converts a StorageClass.
func StorageClass(c *storagev1.StorageClass) events.StorageClass {
	class := events.StorageClass{
		Name: c.Name, Driver: c.Provisioner,
		WaitsForPod: ptr.Deref(c.VolumeBindingMode, "") == storagev1.VolumeBindingWaitForFirstConsumer,
		Default: c.Annotations["storageclass.kubernetes.io/is-default-class"] == "true" ||
			c.Annotations["storageclass.beta.kubernetes.io/is-default-class"] == "true",
		AllowedTopologies: convertAll(c.AllowedTopologies, func(t corev1.TopologySelectorTerm) events.NodeTerm {
			return events.NodeTerm{Labels: convertAll(t.MatchLabelExpressions, func(r corev1.TopologySelectorLabelRequirement) events.Requirement {
				return requirement(r.Key, corev1.NodeSelectorOpIn, r.Values...)
			})}
		}),
	}
	if class.Default {
		class.Created = events.At(c.CreationTimestamp.Time)
	}
	if c.Provisioner == volume.NotSupportedProvisioner {
		class.Driver = ""
	}
	for _, m := range migrations {
		if c.Provisioner == m.provisioner {
			class.Driver = m.driver
		}
	}
	return class
}

// AttachLimits converts a CSINode.
func AttachLimits(n *storagev1.CSINode) events.AttachLimits {
	converted := events.AttachLimits{Node: n.Name}
	for _, d := range n.Spec.Drivers {
		if d.Allocatable != nil && d.Allocatable.Count != nil {
			if converted.Limits == nil {
				converted.Limits = map[string]int{}
			}
			converted.Limits[d.Name] = int(*d.Allocatable.Count)
		}
	}
	return converted
}

func storageDriver(d *storagev1.CSIDriver) events.StorageDriver {
	return events.StorageDriver{Name: d.Name, ReportsCapacity: ptr.Deref(d.Spec.StorageCapacity, false)}
}

func storageCapacity(c *storagev1.CSIStorageCapacity) events.StorageCapacity {
	bytes := func(q *resource.Quantity) int64 { return amount(ptr.Deref(q, resource.Quantity{}), 0, maxVolumeBytes) }
	return events.StorageCapacity{
		Name: nameOf(c), Class: c.StorageClassName, Nodes: labelSelector(c.NodeTopology),
		Bytes: bytes(c.Capacity), LargestVolume: bytes(cmp.Or(c.MaximumVolumeSize, c.Capacity)),
	}
}
