package groups

import (
	"cmp"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
)

// survey is what the cluster's nodes teach about a group that has none.
type survey struct {
	// zoneOf maps a failure domain to the zone label that its nodes carry.
	zoneOf map[string]string
	// echoZone and echoDomain are the labels that repeat those two on every node.
	echoZone, echoDomain []string
	// typeKeys are the labels in which nodes give their machine type.
	typeKeys []string
	// region holds the region labels on which all nodes agree.
	region map[string]string
	// sizes is the least CPU and memory that each machine type shows.
	sizes   map[string]*size
	reserve reserve
}

type size struct {
	capacity, allocatable events.Resources
	attachLimits          map[string]int
	disk                  int64
}

func surveyOf(c *state.Cluster, members []Member) survey {
	s := survey{zoneOf: map[string]string{}, region: map[string]string{}, sizes: map[string]*size{}}
	ready := slices.DeleteFunc(slices.Clone(members), func(m Member) bool { return m.Phase != Ready || m.Virtual })
	for _, m := range ready {
		s.noteSize(c, m)
		s.reserve.note(m.Node)
	}
	// Control plane nodes often lack the labels that workers get from their drivers.
	if slices.ContainsFunc(ready, func(m Member) bool { return m.Group != nil }) {
		ready = slices.DeleteFunc(ready, func(m Member) bool { return m.Group == nil })
	}
	domainOf := func(m Member) string {
		if m.Group == nil {
			return ""
		}
		return m.Group.Zone
	}
	s.echoZone = echoes(ready, func(m Member) string { return Zone(m.Labels) })
	s.echoDomain = echoes(ready, domainOf)
	s.typeKeys = echoes(ready, func(m Member) string { return MachineType(m.Labels) })
	for _, m := range ready {
		if zone := Zone(m.Labels); zone != "" && domainOf(m) != "" {
			s.zoneOf[domainOf(m)] = zone
		}
	}
	for _, key := range []string{corev1.LabelTopologyRegion, corev1.LabelFailureDomainBetaRegion} {
		if len(ready) > 0 && ready[0].Labels[key] != "" &&
			!slices.ContainsFunc(ready, func(m Member) bool { return m.Labels[key] != ready[0].Labels[key] }) {
			s.region[key] = ready[0].Labels[key]
		}
	}
	return s
}

func (s *survey) noteSize(c *state.Cluster, m Member) {
	machineType := MachineType(m.Labels)
	if machineType == "" && m.Group != nil && !m.Machine.Outdated {
		machineType = m.Group.MachineType
	}
	if machineType == "" || m.Allocatable["cpu"] == 0 || m.Allocatable["memory"] == 0 {
		return
	}
	known := s.sizes[machineType]
	if known == nil {
		known = &size{
			capacity:    events.Resources{"cpu": m.Capacity["cpu"], "memory": m.Capacity["memory"]},
			allocatable: events.Resources{"cpu": m.Allocatable["cpu"], "memory": m.Allocatable["memory"]},
		}
		s.sizes[machineType] = known
	}
	known.disk = min(cmp.Or(known.disk, m.Allocatable[disk]), m.Allocatable[disk])
	lower(known.capacity, m.Capacity)
	lower(known.allocatable, m.Allocatable)
	if limits := c.AttachLimits[m.Name]; limits != nil {
		known.attachLimits = tighter(known.attachLimits, limits.Limits)
	}
}

// echoes returns the labels that have the given value on every node that has such a value.
func echoes(nodes []Member, valueOf func(Member) string) []string {
	var keys []string
	started := false
	for _, m := range nodes {
		value := valueOf(m)
		if value == "" {
			continue
		}
		if !started {
			keys, started = slices.Sorted(maps.Keys(m.Labels)), true
		}
		keys = slices.DeleteFunc(keys, func(key string) bool { return m.Labels[key] != value || slices.Contains(m.HandLabels, key) })
	}
	return keys
}

// labelsFor returns the labels that a group's nodes will have because of where and what they are.
func (s *survey) labelsFor(g *events.NodeGroup) map[string]string {
	labels := maps.Clone(s.region)
	zone := cmp.Or(Zone(g.Labels), s.zoneOf[g.Zone])
	if zone == "" && (len(s.zoneOf) == 0 || slices.Contains(s.echoDomain, corev1.LabelTopologyZone)) {
		zone = g.Zone
	}
	set := func(value string, keys ...string) {
		for _, key := range keys {
			if value != "" {
				labels[key] = value
			}
		}
	}
	set(g.Zone, s.echoDomain...)
	set(zone, s.echoZone...)
	set(zone, corev1.LabelTopologyZone)
	set(g.MachineType, corev1.LabelInstanceTypeStable)
	if slices.Contains(s.typeKeys, corev1.LabelInstanceType) {
		set(cmp.Or(MachineType(g.Labels), g.MachineType), corev1.LabelInstanceType)
	}
	return labels
}
