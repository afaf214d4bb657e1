package storage

import (
	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
)

// Disks works out how large nodes' own disks are when they are empty.
type Disks struct {
	Classes map[string]*Class
	// used is the size of the volumes on single nodes.
	used map[driverOnNode]int64
}

type driverOnNode struct {
	driver string
	node   state.Label
}

// DisksOf adds volumes up by driver, since the classes of one driver often share a disk.
func DisksOf(c *state.Cluster) Disks {
	d := Disks{Classes: Classes(c), used: map[driverOnNode]int64{}}
	if len(d.Classes) == 0 {
		return d
	}
	for _, v := range c.Volumes {
		class := d.Classes[v.Class]
		if class == nil || len(v.NodeAffinity) == 0 {
			continue
		}
		if node, local := nodeLabel(c, v.NodeAffinity[0].Labels); local {
			key := driverOnNode{class.Driver, node}
			d.used[key] = min(d.used[key]+v.Bytes, Unlimited)
		}
	}
	return d
}

// Sample returns what a new node like these will have, for each class that is reported for any of them.
// A disk without volumes shows its size. Otherwise the largest estimate holds, since one that is too small would strand pods.
func (d Disks) Sample(nodes []*events.Node) map[string]int64 {
	sizes := map[string]int64{}
	for name, class := range d.Classes {
		var exact, estimate int64
		for _, n := range nodes {
			room := class.On(n.Labels)
			if !room.Reported {
				continue
			}
			used := d.usedOn(class, n)
			if used == 0 {
				exact = max(exact, room.Total)
			}
			estimate = max(estimate, min(room.Total+used, Unlimited))
		}
		if exact > 0 {
			sizes[name] = exact
		} else if estimate > 0 {
			sizes[name] = estimate
		}
	}
	return sizes
}

// LargestVolume returns how large one volume can be on a new node like these, or 0 if they do not say. Known is an earlier answer.
// A driver's maximumVolumeSize may shrink as a disk fills, so only one without volumes shows it, and the others give an upper bound.
func (d Disks) LargestVolume(class *Class, nodes []*events.Node, known int64) int64 {
	var exact, reported, bound int64
	for _, n := range nodes {
		room := class.On(n.Labels)
		if !room.Reported || room.Total == Unlimited {
			continue
		}
		used := d.usedOn(class, n)
		if used == 0 {
			exact = max(exact, room.Largest)
		}
		reported, bound = max(reported, room.Largest), max(bound, room.Largest+used)
	}
	switch {
	case exact > 0:
		return max(exact, reported)
	case known > 0 && known >= reported:
		return known
	}
	return bound
}

func (d Disks) usedOn(class *Class, n *events.Node) (used int64) {
	for key, value := range n.Labels {
		used = min(used+d.used[driverOnNode{class.Driver, state.Label{Key: key, Value: value}}], Unlimited)
	}
	return used
}
