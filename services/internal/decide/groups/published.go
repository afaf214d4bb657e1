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
		p.addStorage(t, result.Samples)
		t.Devices = p.devicesOf(t, result.Samples)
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
	learnt.LargestVolumes = nil
	for name, class := range p.disks.Classes {
		if size, known := earlier.Storage[name]; sizes[name] == 0 && settled > 0 {
			sizes[name] = 0
		} else if sizes[name] == 0 && known {
			sizes[name] = size
		}
		if largest := p.disks.LargestVolume(class, nodes, earlier.LargestVolumes[name]); largest < sizes[name] {
			learnt.LargestVolumes = withBytes(learnt.LargestVolumes, name, largest)
		}
	}
	if learnt.Storage = nil; len(sizes) > 0 {
		learnt.Storage = sizes
	}
	// A driver that only a few nodes run was not put there by the group.
	learnt.Devices = p.devices.Sample(nodes, (settled+1)/2, earlier.Devices)
	if sampled := devices.Counts(learnt.Devices); settled == 0 {
		lacking := list.Keep(earlier.Devices, func(s events.ResourceSlice) bool { return sampled[s.Driver] == 0 })
		learnt.Devices = append(learnt.Devices, lacking...)
	}
}

// devicesOf adds the declared drivers that the group's nodes have not shown. Other nodes of its machine type may know their attributes.
func (p publishing) devicesOf(t *events.Template, all []events.Sample) []events.ResourceSlice {
	known := slices.Clip(cmp.Or(p.samples[t.NodeGroup], &events.Sample{}).Devices)
	declared := p.state.NodeGroups[t.NodeGroup].Devices
	var unseen []events.ResourceSlice
	for _, driver := range slices.Sorted(maps.Keys(declared)) {
		if devices.Counts(known)[driver] > 0 {
			continue
		}
		alike := func(s events.Sample) bool {
			return sameMachineType(t, s) && devices.Counts(s.Devices)[driver] == declared[driver]
		}
		if at := slices.IndexFunc(all, alike); at >= 0 {
			unseen = append(unseen, list.Keep(all[at].Devices, func(s events.ResourceSlice) bool { return s.Driver == driver })...)
		} else {
			unseen = append(unseen, devices.Declared(driver, declared[driver]))
		}
	}
	return append(known, p.devices.LessDaemons(t, unseen)...)
}

func sameMachineType(t *events.Template, s events.Sample) bool {
	return MachineType(t.Labels) != "" && MachineType(s.Labels) == MachineType(t.Labels)
}

func (p publishing) addStorage(t *events.Template, all []events.Sample) {
	t.Storage, t.LargestVolumes = nil, nil
	own := cmp.Or(p.samples[t.NodeGroup], &events.Sample{})
	for name, class := range p.disks.Classes {
		size, known := own.Storage[name]
		largest := own.LargestVolumes[name]
		if !known {
			size, largest = guessStorage(class, t, all)
		}
		t.Storage, t.LargestVolumes = withBytes(t.Storage, name, size), withBytes(t.LargestVolumes, name, largest)
	}
}

// withBytes adds a class to a map that may be nil, unless it has no bytes.
func withBytes(byClass map[string]int64, class string, bytes int64) map[string]int64 {
	if bytes == 0 {
		return byClass
	}
	if byClass == nil {
		byClass = map[string]int64{}
	}
	byClass[class] = bytes
	return byClass
}

// guessStorage is for a group whose own nodes have not shown a class. If nothing else tells, only a node can, so one is worth buying.
func guessStorage(class *storage.Class, t *events.Template, all []events.Sample) (size, largest int64) {
	hasDisks := func(s events.Sample) bool {
		return s.Storage[class.Name] > 0 && s.Storage[class.Name] < storage.Unlimited
	}
	if at := slices.IndexFunc(all, func(s events.Sample) bool { return hasDisks(s) && sameMachineType(t, s) }); at >= 0 {
		return all[at].Storage[class.Name], all[at].LargestVolumes[class.Name]
	}
	if class.ForTemplates || slices.ContainsFunc(all, hasDisks) {
		return 0, 0
	}
	return storage.Unlimited, 0
}
