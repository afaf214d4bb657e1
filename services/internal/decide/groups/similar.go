package groups

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/devices"
	"evenkeel.dev/evenkeel/services/internal/decide/reason"
	"evenkeel.dev/evenkeel/services/internal/decide/settings"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
)

// subject is one side of a comparison.
type subject struct {
	*events.Template
	group *events.NodeGroup
	spot  bool
}

func subjectOf(t *events.Template, g *events.NodeGroup) subject { return subject{t, g, Spot(t.Labels)} }

// comparison is how two groups differ.
type comparison struct {
	sameSize bool
	apart    []string // labels that keep them apart
	ignored  []events.LabelNote
}

// alike says that a comparison would find the same size and no label apart. It stops at the first such label.
func alike(rules settings.Balancing, a, b subject) bool {
	for _, side := range []subject{a, b} {
		for key := range side.Labels {
			if differsIn(key, a.Labels, b.Labels) {
				if code, _ := excuse(rules, key, a, b); code == "" {
					return false
				}
			}
		}
	}
	return sizesAgree(rules, a, b)
}

func sizesAgree(rules settings.Balancing, a, b subject) bool {
	if len(rules.Labels) > 0 {
		return slices.ContainsFunc(rules.Labels, func(key string) bool { return has(a.Labels, key) || has(b.Labels, key) })
	}
	return sameSize(rules, a, b)
}

func compare(rules settings.Balancing, a, b subject) comparison {
	c := comparison{sameSize: sizesAgree(rules, a, b)}
	if !c.sameSize {
		return c
	}
	for _, key := range differing(a.Labels, b.Labels) {
		if code, why := excuse(rules, key, a, b); code != "" {
			c.ignored = append(c.ignored, events.LabelNote{Label: key, Code: code, Message: why})
		} else {
			c.apart = append(c.apart, key)
		}
	}
	return c
}

func has(labels map[string]string, key string) bool {
	_, ok := labels[key]
	return ok
}

func differsIn(key string, a, b map[string]string) bool {
	return a[key] != b[key] || has(a, key) != has(b, key)
}

func differing(a, b map[string]string) []string {
	var keys []string
	for _, side := range []map[string]string{a, b} {
		for key := range side {
			if differsIn(key, a, b) {
				keys = append(keys, key)
			}
		}
	}
	slices.Sort(keys)
	return slices.Compact(keys)
}

// excuse says why a label in which two groups differ does not keep them apart.
func excuse(rules settings.Balancing, key string, a, b subject) (code, why string) {
	switch {
	case slices.Contains(rules.Labels, key):
		return "", ""
	case len(rules.Labels) > 0:
		return reason.IgnoredByFlag, "--balancing-label does not name it"
	case slices.Contains(rules.IgnoreLabels, key):
		return reason.IgnoredByFlag, "--balancing-ignore-label names it"
	case key == corev1.LabelArchStable, key == corev1.LabelOSStable:
		return "", ""
	case a.spot != b.spot && (marksSpot(a.Labels, key) || marksSpot(b.Labels, key)):
		return "", ""
	case slices.Contains(placeLabels, key):
		return reason.WellKnown, "it is a well-known zone or pool label"
	case slices.Contains(typeLabels, key):
		return reason.WellKnown, "it names the machine type, and the sizes agree"
	case a.namesItself(key) && b.namesItself(key):
		return reason.NamesItself, "its value is the group's own zone or name"
	case a.cannotKnow(key, b) || b.cannotKnow(key, a):
		return reason.NotSeenYet, "no group declares it, and one of the groups has had no node yet"
	}
	return "", ""
}

func (s subject) namesItself(key string) bool {
	value, ok := s.Labels[key]
	return !ok || value != "" && slices.Contains([]string{s.group.Name, s.group.Zone, Zone(s.Labels)}, value)
}

// firmLabels returns those of its labels that any group like it has too, unless that has not shown a node.
func (s subject) firmLabels(rules settings.Balancing) (firm []state.Label) {
	unlabelled := subject{Template: &events.Template{Source: FromNodes}, group: s.group, spot: s.spot}
	for key, value := range s.Labels {
		if code, _ := excuse(rules, key, s, unlabelled); code == "" {
			firm = append(firm, state.Label{Key: key, Value: value})
		}
	}
	return firm
}

// bindsUnseen says that a group without a node cannot plead ignorance of one of its labels.
func (s subject) bindsUnseen(key string) bool { return !seen(s.Template) || has(s.group.Labels, key) }

// cannotKnow says whether only a node could show if s has a label that the other's nodes have.
func (s subject) cannotKnow(key string, other subject) bool {
	return !seen(s.Template) && !has(s.Labels, key) && seen(other.Template) && !has(other.group.Labels, key)
}

func sameSize(rules settings.Balancing, a, b subject) bool {
	names := slices.Concat(slices.Collect(maps.Keys(a.Capacity)), slices.Collect(maps.Keys(b.Capacity)))
	if slices.ContainsFunc(names, func(name string) bool { return IsDevice(name) && a.Capacity[name] != b.Capacity[name] }) {
		return false
	}
	if len(a.Devices)+len(b.Devices) > 0 && !maps.Equal(devices.Counts(a.Devices), devices.Counts(b.Devices)) {
		return false
	}
	if declared := a.group.Capacity; declared["cpu"] > 0 && declared["memory"] > 0 && maps.Equal(declared, b.group.Capacity) {
		return true
	}
	for _, name := range names {
		if a.Capacity[name] == 0 && !seen(a.Template) || b.Capacity[name] == 0 && !seen(b.Template) {
			continue // not declared, so not known
		}
		capacityRatio := 0
		if name == "memory" {
			capacityRatio = rules.MemoryRatio
		}
		if !Within(a.Capacity[name], b.Capacity[name], capacityRatio) ||
			!Within(a.Allocatable[name], b.Allocatable[name], rules.AllocatableRatio) ||
			!Within(a.Allocatable[name]-a.Overhead[name], b.Allocatable[name]-b.Overhead[name], rules.FreeRatio) {
			return false
		}
	}
	return true
}

// Within says whether two amounts differ by at most so many thousandths of the larger.
func Within(a, b int64, thousandths int) bool {
	larger := max(a, b)
	allowed := larger/1000*int64(thousandths) + larger%1000*int64(thousandths)/1000
	return larger-min(a, b) <= max(allowed, 0)
}
