package state

import (
	"cmp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"evenkeel.dev/evenkeel/pkg/events"
)

// intake holds the numerous objects of a snapshot's chunks, or of one batch of changes, until all
// have come. Then a shape may be in any chunk, and a snapshot's tables are made at their final size.
type intake struct {
	shapes   []*events.Shape
	pods     []*Pod
	claims   []*events.VolumeClaim
	volumes  []*events.Volume
	nodes    []*events.Node
	machines []*events.Machine
	removed  []events.Ref

	// packs puts objects and their names in a few large blocks, which the collector marks far faster.
	// One object keeps its block alive until the next snapshot, so short-lived changes are not packed.
	packs bool
	// names last, and references only until they are looked up.
	names, references strings.Builder
}

// take copies a batch's objects, so that the batch, which can be far larger than its fold, need not be held.
func (in *intake) take(b *events.Changes, known *copies) {
	in.shapes = adopt(in.shapes, b.Shapes, in.packs, func(s *events.Shape, given *events.Shape) {
		*s = *given
		in.pack(&in.names, &s.ID)
		s.Labels = in.labels(s.Labels, known)
		known.shareShape(s)
	})
	in.pods = adopt(in.pods, b.Pods, in.packs, func(p *Pod, given *events.Pod) {
		p.Pod = *given
		in.pack(&in.names, &p.Name, &p.UID)
		in.pack(&in.references, &p.Shape, &p.Node)
		p.Owner = known.intern(p.Owner)
	})
	in.claims = adopt(in.claims, b.VolumeClaims, in.packs, func(claim *events.VolumeClaim, given *events.VolumeClaim) {
		*claim = *given
		in.pack(&in.names, &claim.Name, &claim.Volume)
		known.shareClaim(claim)
	})
	in.volumes = adopt(in.volumes, b.Volumes, in.packs, func(v *events.Volume, given *events.Volume) {
		*v = *given
		in.pack(&in.names, &v.Name, &v.Claim)
		known.shareVolume(v)
	})
	for _, n := range b.Nodes {
		n.Capacity, n.Allocatable = known.amounts(n.Capacity), known.amounts(n.Allocatable)
		n.Labels = in.labels(n.Labels, known)
		in.nodes = append(in.nodes, &n)
	}
	for _, m := range b.Machines {
		m.NodeGroup = known.intern(m.NodeGroup)
		in.machines = append(in.machines, &m)
	}
	in.removed = append(in.removed, b.Removed...)
}

// adopt appends a new object for each given one.
func adopt[T, Given any](to []*T, given []Given, inBlock bool, fill func(*T, *Given)) []*T {
	var block []T
	if inBlock {
		block = make([]T, len(given))
	}
	for i := range given {
		if inBlock {
			to = append(to, &block[i])
		} else {
			to = append(to, new(T))
		}
		fill(to[len(to)-1], &given[i])
	}
	return to
}

// together moves objects into one block, in their order. Every plan goes through the nodes and their machines several times.
func together[T any](objects []*T) {
	block := make([]T, len(objects))
	for i, object := range objects {
		block[i], objects[i] = *object, &block[i]
	}
}

func (in *intake) labels(given map[string]string, known *copies) map[string]string {
	if !in.packs || len(given) == 0 {
		return given
	}
	labels := make(map[string]string, len(given))
	for key, value := range given {
		in.pack(&in.names, &value)
		labels[known.intern(key)] = value
	}
	return labels
}

func (in *intake) pack(block *strings.Builder, texts ...*string) {
	const blockSize = 16 << 10
	if !in.packs {
		return
	}
	for _, text := range texts {
		if *text == "" {
			continue
		}
		if block.Cap()-block.Len() < len(*text) {
			block.Reset()
			block.Grow(blockSize)
		}
		block.WriteString(*text)
		*text = block.String()[block.Len()-len(*text):]
	}
}

// makeRoom is for a cluster that has none of the intake's kinds yet.
func (c *Cluster) makeRoom(in *intake) {
	c.shapes, c.pods = newShapes(len(in.shapes)), newPods(in)
	c.VolumeClaims, c.Volumes = make(table[events.VolumeClaim], len(in.claims)), make(table[events.Volume], len(in.volumes))
}

func (c *Cluster) admit(in *intake) {
	for _, s := range in.shapes {
		c.putShape(s)
	}
	// In this order, a snapshot's nodes are only ever appended to Hosts.
	slices.SortStableFunc(in.nodes, func(a, b *events.Node) int { return cmp.Compare(a.Name, b.Name) })
	if in.packs {
		c.Hosts = slices.Grow(c.Hosts, len(in.nodes))
		slices.SortStableFunc(in.machines, func(a, b *events.Machine) int { return cmp.Compare(a.Node, b.Node) })
		together(in.nodes)
		together(in.machines)
	}
	for _, m := range in.machines {
		c.putMachine(m)
	}
	for _, n := range in.nodes {
		c.putNode(Host{Node: n, Load: c.openLoad(n.Name), Zone: c.intern(n.Labels[corev1.LabelTopologyZone])})
	}
	for _, pod := range in.pods {
		if pod.Spec = c.Shapes[pod.Shape]; pod.Spec != nil {
			c.putPod(pod)
		} else {
			c.distrust("Pod/"+pod.Name, "its shape "+pod.Shape+" is not in the log")
		}
	}
	for _, claim := range in.claims {
		c.VolumeClaims[claim.Name] = claim
	}
	for _, v := range in.volumes {
		c.Volumes[v.Name] = v
	}
	for _, ref := range in.removed {
		if f := foldingOf(ref); f != nil {
			f.remove(c, ref.Key)
		}
	}
}
