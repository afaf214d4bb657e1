package groups

import (
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/fit"
	"evenkeel.dev/evenkeel/services/internal/decide/selector"
	"evenkeel.dev/evenkeel/services/internal/decide/settings"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
)

// Phase is where a registered node is in its life.
type Phase int8

// The phases of a node.
const (
	Ready Phase = iota
	Starting
	Unready
	Suspended
	Leaving
)

const autoscalerDomain = "cluster-autoscaler.kubernetes.io/"

// PlacingTaint keeps a new node closed until its pods are nominated for it. The actuator lifts it.
const PlacingTaint = "evenkeel.dev/placing"

var (
	// sickTaints and startTaints make a node unready, or starting while it is young.
	sickTaints = []string{corev1.TaintNodeNotReady, corev1.TaintNodeUnreachable, corev1.TaintNodeDiskPressure,
		corev1.TaintNodeNetworkUnavailable}
	startTaints = []string{"node.cluster.x-k8s.io/uninitialized", "node.cloudprovider.kubernetes.io/uninitialized", PlacingTaint}
	// passingTaints describe a state that a new node will not be in.
	passingTaints = []string{
		fit.DrainTaint, "DeletionCandidateOfClusterAutoscaler",
		corev1.TaintNodeUnschedulable, corev1.TaintNodeMemoryPressure, corev1.TaintNodePIDPressure, corev1.TaintNodeOutOfService,
		"node.cloudprovider.kubernetes.io/shutdown", "cloud.google.com/impending-node-termination", "NodeWithImpairedVolumes",
		"node.cluster.x-k8s.io/outdated-revision", "karpenter.sh/disrupted", "karpenter.sh/disruption",
		"cloud.google.com/impending-node-maintenance", "cloud.google.com/active-node-maintenance",
		"cloud.google.com/maintenance-window-started",
	}
	// passingPrefixes are those of the programs that taint a node which is interrupted, rebooted or repaired.
	passingPrefixes = []string{
		"status-taint." + autoscalerDomain, "aws-node-termination-handler/", "remediator.kubernetes.azure.com/", "weave.works/kured",
		"medik8s.io/", "node.deckhouse.io/disruption", "autoscaling.cast.ai/draining", "node.kubernetes.io/being-",
	}
)

// Member is a registered node with what stands behind it.
type Member struct {
	*events.Node
	// Machine and Group are nil for a node that no group owns.
	Machine *events.Machine
	Group   *events.NodeGroup
	Phase   Phase
	// Announced says that a node of a group, or its machine, has a notice.
	Announced bool
	// StartedBy is when a Starting node becomes Unready.
	StartedBy events.Time
}

// Members returns every node, in the order of the state's Hosts.
func Members(c *state.Cluster, now events.Time) []Member {
	members := make([]Member, len(c.Hosts))
	var last *events.NodeGroup // nodes of a group tend to come together
	for i, host := range c.Hosts {
		m := &members[i]
		if m.Node = host.Node; host.Machine != nil && !m.Virtual {
			if last == nil || last.ID != host.Machine.NodeGroup {
				last = c.NodeGroups[host.Machine.NodeGroup]
			}
			if m.Group = last; m.Group != nil {
				m.Machine, m.Announced = host.Machine, host.Machine.Notice != nil || m.Notice != nil
			}
		}
		m.StartedBy = m.Created.Add(m.startupTime(c.Settings.Nodes))
		m.Phase = m.phase(c, now, false)
	}
	expected := expectedDevices(c, members, now)
	for i, m := range members {
		if expected.missing(m, now) {
			members[i].Phase = m.phase(c, now, true)
		}
	}
	return members
}

func (m Member) startupTime(s settings.Nodes) time.Duration {
	if m.Group != nil && m.Group.Options.StartupTime != nil {
		return *m.Group.Options.StartupTime
	}
	return s.StartupTime
}

func (m Member) phase(c *state.Cluster, now events.Time, lacksDevice bool) Phase {
	sick := !m.Ready || m.Impaired || slices.ContainsFunc(m.Taints, func(t events.Taint) bool { return slices.Contains(sickTaints, t.Key) })
	young := now < m.StartedBy
	unfinished := lacksDevice || slices.ContainsFunc(m.Taints, func(t events.Taint) bool { return startsUp(c.Settings.Nodes, t) }) ||
		young && m.cordonedForDriver(c, lacksDevice)
	switch {
	case m.Deleting || m.Machine != nil && m.Machine.Deleting:
		return Leaving
	case m.Suspended:
		return Suspended
	case !sick && !unfinished:
		return Ready
	case !young || sick && m.died(c, unfinished):
		return Unready
	default:
		return Starting
	}
}

// firstReportSlack covers the difference between the kubelet's clock and the API server's.
const firstReportSlack = 30 * time.Second

// died tells a young node that has been Ready from one that has not started yet. A kubelet first reports as it registers.
// Pods alone prove nothing, since they can be seen before the node's update that let them on.
// The installer of a driver may restart the runtime, so until that is done time alone proves nothing either.
func (m Member) died(c *state.Cluster, unfinished bool) bool {
	tainted := func(key string) bool {
		return slices.ContainsFunc(m.Taints, func(t events.Taint) bool { return t.Key == key })
	}
	fellSick := m.NotReadySince > m.Created || tainted(corev1.TaintNodeDiskPressure)
	return tainted(corev1.TaintNodeUnreachable) || fellSick && m.hasRunPods(c) ||
		!unfinished && m.NotReadySince > m.Created.Add(firstReportSlack)
}

// hasRunPods says that the node has a pod which the scheduler binds only to a Ready node.
func (m Member) hasRunPods(c *state.Cluster) bool {
	notReady := []events.Taint{{Key: corev1.TaintNodeNotReady, Effect: string(corev1.TaintEffectNoSchedule)}}
	return slices.ContainsFunc(c.PodsOn(m.Name), func(p *state.Pod) bool {
		_, waitsForReady := selector.Untolerated(notReady, p.Spec.Tolerations)
		// A pod that a DaemonSet's pod made, to check a driver, has named its node itself.
		return waitsForReady && !p.Unstarted && !p.Daemon && !p.Mirror && c.ControllerOf(p) != nil
	})
}

// cordonedForDriver says that a node with accelerators is cordoned before its first pod, and not because it is going.
func (m Member) cordonedForDriver(c *state.Cluster, lacksDevice bool) bool {
	if !m.Cordoned || !lacksDevice && !HasAccelerator(m.Allocatable) || m.hasRunPods(c) {
		return false
	}
	return !slices.ContainsFunc(m.Taints, func(t events.Taint) bool {
		return t.Key != corev1.TaintNodeUnschedulable && passing(c.Settings.Nodes, t)
	})
}

// StartedTaints returns those that a Starting node will keep, of the taints that the scheduler sees now.
func (m Member) StartedTaints(c *state.Cluster, taints []events.Taint) []events.Taint {
	taints = started(c.Settings.Nodes, taints)
	awaitsDriver := GPUType(m.Labels) != "" || m.Group != nil && HasAccelerator(m.Group.Capacity)
	if m.cordonedForDriver(c, awaitsDriver) {
		taints = slices.DeleteFunc(taints, func(t events.Taint) bool { return t.Key == corev1.TaintNodeUnschedulable })
	}
	return taints
}

func startsUp(s settings.Nodes, t events.Taint) bool {
	begins := func(prefix string) bool { return strings.HasPrefix(t.Key, prefix) }
	return slices.Contains(startTaints, t.Key) || slices.Contains(s.StartupTaints, t.Key) ||
		slices.ContainsFunc(s.StartupTaintPrefixes, begins) ||
		begins("startup-taint."+autoscalerDomain) || begins("ignore-taint."+autoscalerDomain)
}

func started(s settings.Nodes, taints []events.Taint) []events.Taint {
	return slices.DeleteFunc(slices.Clone(taints), func(t events.Taint) bool {
		return slices.Contains(sickTaints, t.Key) || startsUp(s, t)
	})
}

// Lasting returns the taints that say something about new nodes.
func Lasting(s settings.Nodes, taints []events.Taint) []events.Taint {
	return slices.DeleteFunc(started(s, taints), func(t events.Taint) bool { return passing(s, t) })
}

func passing(s settings.Nodes, t events.Taint) bool {
	begins := func(prefix string) bool { return strings.HasPrefix(t.Key, prefix) }
	return slices.Contains(passingTaints, t.Key) || slices.Contains(s.StatusTaints, t.Key) || slices.ContainsFunc(passingPrefixes, begins)
}
