package fit

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/reason"
	"evenkeel.dev/evenkeel/services/internal/decide/selector"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
	"evenkeel.dev/evenkeel/services/internal/decide/storage"
)

// whereBindable returns the nodes on which an unbound claim can get a volume (no terms: all), or why none can.
func (b *volumeBinder) whereBindable(claim *events.VolumeClaim, class *events.StorageClass) (terms []events.NodeTerm, fault string) {
	if claim.SelectedNode != "" {
		return whereSelected(claim, class)
	}
	var options [][]events.NodeTerm
	if class.Driver != "" {
		options = append(options, class.AllowedTopologies)
	}
	for _, volume := range b.freeVolumesFor(claim) {
		options = append(options, volume.NodeAffinity)
	}
	switch {
	case len(options) == 0:
		return nil, "matches no free volume, and storage class " + class.Name + " provisions none"
	case slices.ContainsFunc(options, func(o []events.NodeTerm) bool { return len(o) == 0 }):
		return nil, ""
	}
	return slices.Concat(options...), ""
}

// whereSelected is for a claim whose provisioning has begun. The scheduler no longer looks for a free volume.
func whereSelected(claim *events.VolumeClaim, class *events.StorageClass) (terms []events.NodeTerm, fault string) {
	if class.Driver == "" {
		return nil, "waits for a volume on node " + claim.SelectedNode + ", but storage class " + class.Name + " provisions none"
	}
	if terms = slices.Clone(class.AllowedTopologies); len(terms) == 0 {
		terms = make([]events.NodeTerm, 1)
	}
	for i := range terms {
		terms[i].Fields = []events.Requirement{{Key: "metadata.name", Operator: "In", Values: []string{claim.SelectedNode}}}
	}
	return terms, ""
}

// unboundClaim is a claim that a free volume can serve, or whose class has only so much capacity.
type unboundClaim struct {
	*events.VolumeClaim
	free []freeVolume // smallest first
	// provisions is nil if the claim's class makes no volumes, and capacity if the scheduler does not check that.
	provisions selector.NodeMatcher
	capacity   *storage.Class
}

type freeVolume struct {
	name    string
	reaches selector.NodeMatcher
}

// unboundClaims are those of one pod, smallest first.
type unboundClaims []unboundClaim

// unboundClaims is empty unless capacity is checked, or two of the claims could want the same free volume.
func (b *volumeBinder) unboundClaims(p *state.Pod, names []string) (all unboundClaims) {
	for _, name := range names {
		claim := b.claimFor(p, name)
		if claim.Volume != "" {
			continue
		}
		u := unboundClaim{VolumeClaim: claim}
		if claim.Bytes > 0 {
			u.capacity = b.capacityOf(claim.Class)
		}
		if claim.SelectedNode == "" && (len(names) > 1 || u.capacity != nil) {
			for _, volume := range b.freeVolumesFor(claim) {
				u.free = append(u.free, freeVolume{volume.Name, selector.Nodes(nil, volume.NodeAffinity)})
			}
		}
		if len(u.free) == 0 && u.capacity == nil {
			continue
		}
		if class := b.cluster.StorageClasses[claim.Class]; class.Driver != "" {
			u.provisions = selector.Nodes(nil, class.AllowedTopologies)
		}
		all = append(all, u)
	}
	if len(all) == 1 && all[0].capacity == nil {
		return nil
	}
	slices.SortStableFunc(all, func(a, b unboundClaim) int { return cmp.Compare(a.Bytes, b.Bytes) })
	return all
}

func (all unboundClaims) key() string {
	var text strings.Builder
	for _, u := range all {
		fmt.Fprintf(&text, " %q:", u.Class)
		if u.capacity != nil {
			fmt.Fprintf(&text, "%d:", u.Bytes)
		}
		for _, volume := range u.free {
			text.WriteString(volume.name + ",")
		}
	}
	return text.String()
}

// unserved follows the scheduler: each claim in turn takes the smallest free volume that is left, or has one provisioned.
// It returns the first that gets neither.
func (all unboundClaims) unserved(n *Node) *unboundClaim {
	var taken []string
	for i := range all {
		u := &all[i]
		at := slices.IndexFunc(u.free, func(v freeVolume) bool { return !slices.Contains(taken, v.name) && v.reaches(n.Name, n.Labels) })
		if at >= 0 {
			taken = append(taken, u.free[at].name)
		} else if !u.provisionsOn(n) || u.capacity != nil && n.storage(u.capacity).Largest < u.Bytes {
			return u
		}
	}
	return nil
}

func (u *unboundClaim) provisionsOn(n *Node) bool {
	return u.provisions != nil && u.provisions(n.Name, n.Labels)
}

// why explains an unserved claim.
func (all unboundClaims) why(u *unboundClaim, n *Node) events.Reason {
	if !u.provisionsOn(n) {
		return reason.Because(reason.VolumeTopology, "the node has too few free volumes for the pod's %s",
			reason.Count(len(all), "unbound claim"))
	}
	has := "no CSIStorageCapacity covers the node"
	if room := n.storage(u.capacity); room.Reported {
		has = "the node has room for " + bytesText(room.Largest)
	}
	return reason.Because(reason.VolumeCapacity, "the pod needs a volume of %s in storage class %s; %s", bytesText(u.Bytes), u.Class, has)
}

// storage returns what the node can get of a class.
func (n *Node) storage(class *storage.Class) (room storage.Room) {
	if !n.Planned {
		room = class.On(n.Labels)
	}
	if !room.Reported && n.Template != nil {
		return class.OnNew(n.Template)
	}
	return room
}

// capacityOf returns nil for a class whose capacity the scheduler does not check.
func (b *volumeBinder) capacityOf(class string) *storage.Class {
	if b.capacities == nil {
		b.capacities = storage.Classes(b.cluster)
	}
	return b.capacities[class]
}

// freeVolumesFor returns the volumes that can serve an unbound claim, smallest first.
func (b *volumeBinder) freeVolumesFor(claim *events.VolumeClaim) (volumes []*events.Volume) {
	if b.freeVolumes == nil {
		b.freeVolumes = map[string][]*events.Volume{}
		free := maps.Clone(b.cluster.Volumes)
		maps.DeleteFunc(free, func(_ string, v *events.Volume) bool {
			claim := b.cluster.VolumeClaims[v.Claim]
			return v.Claim != "" && (claim == nil || claim.Volume != "")
		})
		smaller := func(a, b *events.Volume) int {
			return cmp.Or(cmp.Compare(a.Bytes, b.Bytes), cmp.Compare(a.Name, b.Name))
		}
		for _, v := range slices.SortedFunc(maps.Values(free), smaller) {
			b.freeVolumes[v.Class] = append(b.freeVolumes[v.Class], v)
		}
	}
	for _, v := range b.freeVolumes[claim.Class] {
		if serves(v, claim) {
			volumes = append(volumes, v)
		}
	}
	return volumes
}

func serves(v *events.Volume, claim *events.VolumeClaim) bool {
	if v.Bytes < claim.Bytes || v.Block != claim.Block {
		return false
	}
	if v.Claim != "" {
		return v.Claim == claim.Name
	}
	lacks := func(mode string) bool { return !slices.Contains(v.AccessModes, mode) }
	selected := claim.Selector == nil || selector.Matches(claim.Selector, v.Labels)
	return v.Available && selected && !slices.ContainsFunc(claim.AccessModes, lacks)
}
