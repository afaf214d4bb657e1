package groups

import (
	"maps"
	"slices"
	"strings"

	"evenkeel.dev/evenkeel/services/internal/decide/state"

	corev1 "k8s.io/api/core/v1"
)

// placeLabels say where a node is, or which pool it is in, on some cloud.
var placeLabels = []string{
	corev1.LabelHostname, corev1.LabelTopologyZone, corev1.LabelTopologyRegion,
	corev1.LabelFailureDomainBetaZone, corev1.LabelFailureDomainBetaRegion,
	"beta.kubernetes.io/fluentd-ds-ready", "kops.k8s.io/instancegroup",

	"alpha.eksctl.io/instance-id", "alpha.eksctl.io/nodegroup-name", "eks.amazonaws.com/nodegroup",
	"k8s.amazonaws.com/eniConfig", "lifecycle", "topology.ebs.csi.aws.com/zone", "topology.k8s.aws/zone-id",

	"agentpool", "kubernetes.azure.com/agentpool", "topology.disk.csi.azure.com/zone", "aksEngineVersion", "creationSource",
	"poolName", "resourceNameSuffix", "kubernetes.azure.com/node-image-version", "kubernetes.azure.com/consolidated-additional-properties",

	"topology.gke.io/zone", "cloud.google.com/gke-nodepool",

	"topology.diskplugin.csi.alibabacloud.com/zone",
	"ibm-cloud.kubernetes.io/worker-id", "ibm-cloud.kubernetes.io/vpc-instance-id", "vpc-block-csi-driver-labels",
}

var (
	typeLabels = []string{corev1.LabelInstanceTypeStable, corev1.LabelInstanceType}
	zoneLabels = []string{corev1.LabelTopologyZone, corev1.LabelFailureDomainBetaZone}
	gpuLabels  = []string{"cluster-api/accelerator", "cloud.google.com/gke-accelerator", "k8s.amazonaws.com/accelerator",
		"kubernetes.azure.com/accelerator"}

	familyLabels = []string{"cloud.google.com/machine-family", "karpenter.k8s.aws/instance-family", "karpenter.azure.com/sku-family",
		"kubernetes.azure.com/sku-family"}
)

// kubeletLabels maps a label to its older name, which every kubelet sets beside it.
var kubeletLabels = map[string]string{corev1.LabelOSStable: "beta.kubernetes.io/os", corev1.LabelArchStable: "beta.kubernetes.io/arch"}

// SpotLabel marks a spot group whose nodes have no label that says so.
const SpotLabel = "evenkeel.dev/spot"

// spotLabels maps a label to the values, in lower case, that mean spot capacity.
var spotLabels = map[string][]string{
	SpotLabel:                               {"true"},
	"cluster.x-k8s.io/interruptible":        {"", "true"},
	"cloud.google.com/gke-spot":             {"true"},
	"cloud.google.com/gke-preemptible":      {"true"},
	"cloud.google.com/gke-provisioning":     {"spot", "preemptible"},
	"eks.amazonaws.com/capacityType":        {"spot"},
	"karpenter.sh/capacity-type":            {"spot"},
	"kubernetes.azure.com/scalesetpriority": {"spot"},
	"kubernetes.azure.com/priority":         {"spot"},
	"node.alibabacloud.com/spot-strategy":   {"spotaspricego", "spotwithpricelimit"},
	"node.kubernetes.io/lifecycle":          {"spot"},
	"lifecycle":                             {"spot", "ec2spot"},
}

var spotKeys = slices.Sorted(maps.Keys(spotLabels))

func firstOf(labels map[string]string, keys []string) string {
	for _, key := range keys {
		if value := labels[key]; value != "" {
			return value
		}
	}
	return ""
}

// Zone returns the zone that a node's labels give.
func Zone(labels map[string]string) string { return firstOf(labels, zoneLabels) }

// ZoneOf is Zone for a host, and quicker.
func ZoneOf(host state.Host) string {
	if host.Zone != "" {
		return host.Zone
	}
	return Zone(host.Labels)
}

// MachineType returns the machine type that a node's labels give.
func MachineType(labels map[string]string) string { return firstOf(labels, typeLabels) }

// GPUType returns the value of a node's accelerator label.
func GPUType(labels map[string]string) string { return firstOf(labels, gpuLabels) }

// Family returns a node's machine family: n4 for n4-standard-8, m5 for m5.large, Dsv5 for Standard_D8s_v5.
func Family(labels map[string]string) string {
	if family := firstOf(labels, familyLabels); family != "" {
		return family
	}
	machineType := strings.TrimPrefix(MachineType(labels), "ecs.")
	if size, azure := strings.CutPrefix(machineType, "Standard_"); azure {
		start := max(strings.IndexAny(size, "0123456789"), 0)
		return strings.ReplaceAll(size[:start]+strings.TrimLeft(size[start:], "0123456789-"), "_", "")
	}
	if family, _, dotted := strings.Cut(machineType, "."); dotted {
		return family
	}
	family, _, _ := strings.Cut(machineType, "-")
	return family
}

func marksSpot(labels map[string]string, key string) bool {
	value, ok := labels[key]
	return ok && slices.Contains(spotLabels[key], strings.ToLower(value))
}

// Spot says whether a node's labels mark it as capacity that can be taken away.
func Spot(labels map[string]string) bool {
	return slices.ContainsFunc(spotKeys, func(key string) bool { return marksSpot(labels, key) })
}
