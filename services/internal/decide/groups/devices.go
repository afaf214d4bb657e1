package groups

import (
	"maps"
	"slices"
	"strings"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
)

var gpuResources = []string{"nvidia.com/gpu", "amd.com/gpu", "gpu.intel.com/xe", "gpu.intel.com/i915", "habana.ai/gaudi",
	"microsoft.com/directx"}

// acceleratorWords are found in the names of the resources that make a machine dear.
var acceleratorWords = []string{
	"gpu", "nvidia.com/", "/tpu", "neuron", "gaudi", "fpga", "directx", "ascend", "/npu", "/dcu", "/mlu", "/ipu", "accelerator",
}

// IsDevice says whether a resource is an extended one, such as a GPU.
func IsDevice(resource string) bool {
	return strings.Contains(resource, "/") && !strings.Contains(resource, "kubernetes.io/")
}

// GPUs returns a node's GPU resource and how many it has.
func GPUs(resources events.Resources) (name string, count int64) {
	for _, name := range gpuResources {
		if resources[name] > 0 {
			return name, resources[name]
		}
	}
	return "", 0
}

// IsAccelerator tells GPUs and their like from the resources that nodes list at no cost, such as KubeVirt's or addresses.
func IsAccelerator(resource string) bool {
	return IsDevice(resource) && slices.ContainsFunc(acceleratorWords, func(word string) bool {
		return strings.Contains(strings.ToLower(resource), word)
	})
}

// IsAcceleratorDriver is IsAccelerator for a driver of dynamic resource allocation. It goes by the first part of the name.
func IsAcceleratorDriver(driver string) bool {
	kind, _, _ := strings.Cut(driver, ".")
	return IsAccelerator("driver/"+kind) || strings.Contains(kind, "accel")
}

// PricedCapacity is a template's capacity, and the accelerators that it publishes as devices.
func PricedCapacity(t *events.Template) events.Resources {
	if len(t.Devices) == 0 || HasAccelerator(t.Capacity) {
		return t.Capacity
	}
	all := maps.Clone(t.Capacity)
	for _, slice := range t.Devices {
		if IsAcceleratorDriver(slice.Driver) {
			all["devices/accelerator"] += int64(len(slice.Devices))
		}
	}
	return all
}

// HasAccelerator says whether one of the resources is an accelerator.
func HasAccelerator(resources events.Resources) bool {
	for name := range resources {
		if IsAccelerator(name) {
			return true
		}
	}
	return false
}

// deviceExpectations is what nodes must list before they count as started.
type deviceExpectations struct {
	cluster *state.Cluster
	// ofGroup are those that a group declares or its nodes list, for the groups with a young node.
	ofGroup map[*events.NodeGroup][]string
	// labelled says that some node has an accelerator label.
	labelled bool
	// dynamic are the nodes that publish devices in a ResourceSlice.
	dynamic map[string]bool
}

func expectedDevices(c *state.Cluster, members []Member, now events.Time) deviceExpectations {
	d := deviceExpectations{cluster: c, ofGroup: map[*events.NodeGroup][]string{}, dynamic: map[string]bool{}}
	for _, m := range members {
		if now < m.StartedBy && m.Group != nil {
			d.ofGroup[m.Group] = withDevices(nil, m.Group.Capacity)
		}
	}
	for _, m := range members {
		if known, young := d.ofGroup[m.Group]; young && !m.Machine.Outdated {
			d.ofGroup[m.Group] = withDevices(known, m.Allocatable)
		}
	}
	d.labelled = slices.ContainsFunc(gpuLabels, func(key string) bool { return c.NodeLabels[key] > 0 })
	for _, slice := range c.ResourceSlices {
		d.dynamic[slice.Node] = d.dynamic[slice.Node] || len(slice.Devices) > 0
	}
	return d
}

func (d deviceExpectations) missing(m Member, now events.Time) bool {
	lacksAccelerator := d.labelled && GPUType(m.Labels) != "" && !listsAccelerator(m.Allocatable)
	if now < m.StartedBy && m.Group != nil && !m.Machine.Outdated {
		for _, name := range d.ofGroup[m.Group] {
			if m.Allocatable[name] > 0 {
				continue
			}
			if !IsAccelerator(name) {
				return true
			}
			lacksAccelerator = true
		}
	}
	return lacksAccelerator && !d.allocatesDynamically(m)
}

// allocatesDynamically goes by pods too, for a cluster whose ResourceSlices cannot be read.
func (d deviceExpectations) allocatesDynamically(m Member) bool {
	return d.dynamic[m.Name] || slices.ContainsFunc(d.cluster.PodsOn(m.Name),
		func(p *state.Pod) bool { return len(p.Spec.DeviceClaims) > 0 })
}

// listsAccelerator takes a few of any device for the one that a node's label promises.
func listsAccelerator(allocatable events.Resources) bool {
	const few = 16
	for name, amount := range allocatable {
		if IsAccelerator(name) || IsDevice(name) && amount <= few {
			return true
		}
	}
	return false
}

// withDevices adds the devices among some resources to a list of names.
func withDevices(names []string, resources events.Resources) []string {
	for name := range resources {
		if IsDevice(name) && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names
}
