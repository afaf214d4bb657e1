package groups

import (
	"cmp"
	"maps"
	"slices"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/devices"
	"evenkeel.dev/evenkeel/services/internal/decide/list"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
	"evenkeel.dev/evenkeel/services/internal/decide/storage"
)

// publishing is about what drivers publish of a node some time after it is Ready. Until it has had its time, a lack proves nothing.
type publishing struct {
	state   *state.State
	now     events.Time
	disks   storage.Disks
	devices devices.Sampler
	samples map[string]*events.Sample
}

// addPublished completes the samples, and then the templates.
func addPublished(s *state.State, now events.Time, members map[string][]Member, result *events.Grouping) {
	p := publishing{s, now, storage.DisksOf(s.Cluster), devices.PublishedIn(s.Cluster).Sampler(), map[string]*events.Sample{}}
	for i := range result.Samples {
		learnt := &result.Samples[i]
		p.samples[learnt.NodeGroup] = learnt
		p.sample(learnt, members[learnt.NodeGroup])
	}
	for i := range result.Templates {
		t := &result.Templates[i]
		t.Storage, t.Devices = p.storageOf(t, result.Samples), p.devicesOf(t, result.Samples)
	}
}

func (p publishing) sample(learnt *events.Sample, members []Member) {
	earlier := cmp.Or(remembered(p.state, p.state.NodeGroups[learnt.NodeGroup]), &events.Sample{})
	if len(p.disks.Classes)+len(p.state.ResourceSlices)+len(earlier.Devices) == 0 {
		return
	}
	ready := list.Keep(members, func(m Member) bool { return m.Phase == Ready && !m.Machine.Outdated })
	settled := list.Count(ready, func(m Member) bool { return p.now >= m.StartedBy })
	var nodes []*events.Node
	for _, m := range ready {
		nodes = append(nodes, m.Node)
	}
	sizes := p.disks.Sample(nodes)
	for class := range p.disks.Classes {
		if size, known := earlier.Storage[class]; sizes[class] == 0 && settled > 0 {
			sizes[class] = 0
		} else if sizes[class] == 0 && known {
			sizes[class] = size
		}
	}
	if learnt.Storage = nil; len(sizes) > 0 {
		learnt.Storage = sizes
	}
	// A driver that only a few nodes run was not put there by the group.
	learnt.Devices = p.devices.Sample(nodes, (settled+1)/2)
	if sampled := devices.Counts(learnt.Devices); settled == 0 {
		lacking := list.Keep(earlier.Devices, func(s events.ResourceSlice) bool { return sampled[s.Driver] == 0 })
		learnt.Devices = append(learnt.Devices, lacking...)
	}
}

// devicesOf adds the declared drivers that the group's nodes have not shown. Other nodes of its machine type may know their attributes.
func (p publishing) devicesOf(t *events.Template, all []events.Sample) []events.ResourceSlice {
	known := slices.Clip(cmp.Or(p.samples[t.NodeGroup], &events.Sample{}).Devices)
	declared := p.state.NodeGroups[t.NodeGroup].Devices
	for _, driver := range slices.Sorted(maps.Keys(declared)) {
		if devices.Counts(known)[driver] > 0 {
			continue
		}
		alike := func(s events.Sample) bool {
			return sameMachineType(t, s) && devices.Counts(s.Devices)[driver] == declared[driver]
		}
		if at := slices.IndexFunc(all, alike); at >= 0 {
			known = append(known, list.Keep(all[at].Devices, func(s events.ResourceSlice) bool { return s.Driver == driver })...)
		} else {
			known = append(known, devices.Declared(driver, declared[driver]))
		}
	}
	return known
}

func sameMachineType(t *events.Template, s events.Sample) bool {
	return MachineType(t.Labels) != "" && MachineType(s.Labels) == MachineType(t.Labels)
}

func (p publishing) storageOf(t *events.Template, all []events.Sample) map[string]int64 {
	sizes := map[string]int64{}
	for name, class := range p.disks.Classes {
		size, known := cmp.Or(p.samples[t.NodeGroup], &events.Sample{}).Storage[name]
		if !known {
			size = guessStorage(class, t, all)
		}
		sizes[name] = size
	}
	if maps.DeleteFunc(sizes, func(_ string, size int64) bool { return size == 0 }); len(sizes) == 0 {
		return nil
	}
	return sizes
}

// guessStorage is for a group whose own nodes have not shown a class. If nothing else tells, only a node can, so one is worth buying.
func guessStorage(class *storage.Class, t *events.Template, all []events.Sample) int64 {
	hasDisks := func(s events.Sample) bool {
		return s.Storage[class.Name] > 0 && s.Storage[class.Name] < storage.Unlimited
	}
	if at := slices.IndexFunc(all, func(s events.Sample) bool { return hasDisks(s) && sameMachineType(t, s) }); at >= 0 {
		return all[at].Storage[class.Name]
	}
	if class.ForTemplates || slices.ContainsFunc(all, hasDisks) {
		return 0
	}
	return storage.Unlimited
}
