package aws

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	corev1 "k8s.io/api/core/v1"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/provider/managed"
)

const (
	mebibyte, gibibyte = 1 << 20, 1 << 30
	ebsDriver          = "ebs.csi.aws.com"
	// evictionMemory is the kubelet's hard threshold.
	evictionMemory = 100 * mebibyte
)

var gpuResources = map[string]string{"NVIDIA": "nvidia.com/gpu", "AMD": "amd.com/gpu", "Habana": "habana.ai/gaudi"}

// describeTypes returns those that the region has of these types, in the order given.
func (a *account) describeTypes(ctx context.Context, names []string) ([]ec2types.InstanceTypeInfo, error) {
	return a.instanceTypes.Get(strings.Join(names, " "), 24*time.Hour, func() (all []ec2types.InstanceTypeInfo, err error) {
		for chunk := range slices.Chunk(names, pageSize) {
			// Unlike a list of types, a filter forgives a name that the region lacks.
			found, err := a.listTypes(ctx, []ec2types.Filter{{Name: new("instance-type"), Values: chunk}})
			if err != nil {
				return nil, err
			}
			all = append(all, found...)
		}
		position := func(t ec2types.InstanceTypeInfo) int { return slices.Index(names, string(t.InstanceType)) }
		slices.SortFunc(all, func(a, b ec2types.InstanceTypeInfo) int { return position(a) - position(b) })
		return all, nil
	})
}

func (a *account) listTypes(ctx context.Context, filters []ec2types.Filter, options ...func(*ec2.Options)) (
	[]ec2types.InstanceTypeInfo, error,
) {
	request := &ec2.DescribeInstanceTypesInput{Filters: filters, MaxResults: new(int32(pageSize))}
	return allPages(ctx, ec2.NewDescribeInstanceTypesPaginator(a.ec2, request),
		func(page *ec2.DescribeInstanceTypesOutput) []ec2types.InstanceTypeInfo { return page.InstanceTypes }, options...)
}

// architecture is empty for a type on which no node runs, such as a Mac.
func architecture(info ec2types.InstanceTypeInfo) string {
	switch supported := value(info.ProcessorInfo).SupportedArchitectures; {
	case slices.Contains(supported, ec2types.ArchitectureTypeX8664):
		return "amd64"
	case slices.Contains(supported, ec2types.ArchitectureTypeArm64):
		return "arm64"
	}
	return ""
}

// podsByInterfaces is the limit under the VPC CNI's defaults, which uses only the first network card.
func podsByInterfaces(info ec2types.InstanceTypeInfo) int64 {
	network := value(info.NetworkInfo)
	interfaces := value(network.MaximumNetworkInterfaces)
	for _, card := range network.NetworkCards {
		if value(card.NetworkCardIndex) == value(network.DefaultNetworkCardIndex) && card.MaximumNetworkInterfaces != nil {
			interfaces = *card.MaximumNetworkInterfaces
		}
	}
	return int64(interfaces*(value(network.Ipv4AddressesPerInterface)-1) + 2)
}

// machineTypeOf describes a node on EKS's images. A managed node group caps its pods.
func machineTypeOf(info ec2types.InstanceTypeInfo, capped bool) events.MachineType {
	name, cores, pods := string(info.InstanceType), int64(value(value(info.VCpuInfo).DefaultVCpus)), podsByInterfaces(info)
	t := events.MachineType{
		Name: name, Labels: map[string]string{corev1.LabelInstanceTypeStable: name, corev1.LabelArchStable: architecture(info)},
		Capacity:  events.Resources{"cpu": cores * 1000, "memory": value(value(info.MemoryInfo).SizeInMiB) * mebibyte, "pods": pods},
		Burstable: value(info.BurstablePerformanceSupported), BareMetal: value(info.BareMetal),
	}
	if capped && cores < 30 {
		t.Capacity["pods"] = min(pods, 110)
	} else if capped {
		t.Capacity["pods"] = min(pods, 250)
	}
	for _, gpu := range value(info.GpuInfo).Gpus {
		if resource := gpuResources[value(gpu.Manufacturer)]; resource != "" {
			t.Capacity[resource] += int64(max(value(gpu.Count), 1)) // a share of one has the count 0
		}
	}
	for _, device := range value(info.NeuronInfo).NeuronDevices {
		t.Capacity["aws.amazon.com/neuron"] += int64(value(device.Count))
	}
	// The hypervisor and the kernel keep up to 7.5% of the memory. Some images reserve by the uncapped number of pods.
	memory := t.Capacity["memory"]*75/1000 + (255+11*pods)*mebibyte + evictionMemory
	t.Allocatable = managed.Allocatable(t.Capacity, events.Resources{"cpu": reservedCPU(cores), "memory": memory})
	if volumes := attachableVolumes(value(info.EbsInfo)); volumes > 0 {
		t.AttachLimits = map[string]int{ebsDriver: volumes}
	}
	return t
}

// reservedCPU is 6% of the first core, 1% of the second, 0.5% of the next two and 0.25% of the rest.
func reservedCPU(cores int64) int64 {
	return 60 + 10*min(cores-1, 1) + 5*min(max(cores-2, 0), 2) + 10*max(cores-4, 0)/4
}

// attachableVolumes leaves room for the root volume and, where they share the limit, two network interfaces.
func attachableVolumes(ebs ec2types.EbsInfo) int {
	if ebs.AttachmentLimitType == ec2types.AttachmentLimitTypeShared {
		return int(value(ebs.MaximumEbsAttachments)) - 3
	}
	return int(value(ebs.MaximumEbsAttachments)) - 1
}
