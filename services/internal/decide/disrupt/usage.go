package disrupt

import (
	"fmt"

	"k8s.io/utils/ptr"

	"evenkeel.dev/evenkeel/services/internal/decide/groups"
	"evenkeel.dev/evenkeel/services/internal/decide/inventory"
	"evenkeel.dev/evenkeel/services/internal/decide/placement"
)

// Usage is how full a node is, in thousandths, by the resource that decides.
type Usage struct {
	Resource         string
	Share, Threshold int
}

func (u Usage) String() string {
	return fmt.Sprintf("%d%% of its %s is requested", (u.Share+5)/10, u.Resource)
}

// UsageOf takes a node of a group.
func UsageOf(c *placement.Cluster, n *inventory.Node) Usage {
	flags, options := c.State.Settings.Down, c.Supply.Of(n.Group).ScaleDownOptions()
	resources, threshold := []string{"cpu", "memory"}, ptr.Deref(options.Threshold, flags.Threshold)
	u := deviceUsage(c, n)
	if u.Resource != "" {
		resources, threshold = nil, ptr.Deref(options.GPUThreshold, flags.GPUThreshold)
	}
	if gpu, count := groups.GPUs(n.Member.Allocatable); count > 0 {
		resources, threshold = []string{gpu}, ptr.Deref(options.GPUThreshold, flags.GPUThreshold)
	}
	if u.Threshold = threshold; u.Resource == "" {
		u.Resource = resources[0]
	}
	for _, resource := range resources {
		var requested int64
		total := n.Member.Allocatable[resource]
		for _, pod := range c.State.PodsOn(n.Name) {
			switch amount := pod.Spec.Requests[resource]; {
			case pod.Daemon && ptr.Deref(options.IgnoreDaemonSets, flags.IgnoreDaemonSets) || pod.Mirror && flags.IgnoreMirrorPods:
				total -= amount
			case !c.Judge.Stuck(pod) && !c.State.Expendable(pod.Spec):
				requested += amount
			}
		}
		// Rounding up keeps a node that is just over the threshold.
		if share := int((min(requested, 1<<50)*1000 + total - 1) / max(total, 1)); total > 0 && share > u.Share {
			u.Resource, u.Share = resource, share
		}
	}
	return u
}

// deviceUsage is that of a node's fullest pool, if any counts. Idle devices that are no accelerators, such as network cards, do not.
func deviceUsage(c *placement.Cluster, n *inventory.Node) (u Usage) {
	for _, pool := range c.World.DeviceUtilisation(n.Node) {
		if (pool.Share > 0 || groups.IsAcceleratorDriver(pool.Driver)) && (u.Resource == "" || pool.Share > u.Share) {
			u = Usage{Resource: pool.Driver + " capacity", Share: pool.Share}
		}
	}
	return u
}
