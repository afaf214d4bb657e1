package fit

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/selector"
)

// scansBeforeProfiles is how many times over the nodes are asked one by one, before sorting them starts to pay.
const scansBeforeProfiles = 4

// profiles sorts the registered nodes by their taints and by the labels that
// classes look at, so that pods with selectors do not cost pods × nodes label matches.
// It changes no answer.
type profiles struct {
	nodes     *nodeList
	resources *resources
	lookedAt  map[string]bool
	// sorting is nil until it pays, and again once it is outdated. asked counts the nodes asked meanwhile.
	sorting *sorting
	asked   int
}

type sorting struct{ profiles []profile }

// profile is nodes that no class tells apart, but for their room.
type profile struct {
	example *Node
	// most is, by dimension, the most that any of them has free without placed.
	most []int64
}

// verdicts are a class's answers from Accepts, by profile.
type verdicts struct {
	of       *sorting
	accepted []bool
}

func (p *profiles) outdate() { p.sorting, p.asked = nil, 0 }

// lookAt notes the labels that a class selects by, and returns false if it looks at single nodes.
func (p *profiles) lookAt(c *PodClass) bool {
	if len(c.volumes.unbound) > 0 {
		return false
	}
	keys, terms := slices.Collect(maps.Keys(c.Shape.NodeSelector)), slices.Clone(c.Shape.NodeAffinity)
	for _, volume := range c.volumes.topologies {
		terms = append(terms, volume.terms...)
	}
	for _, t := range terms {
		for _, r := range t.Labels {
			keys = append(keys, r.Key)
		}
	}
	byName := func(t events.NodeTerm) bool { return len(t.Fields) > 0 }
	if slices.Contains(keys, corev1.LabelHostname) || slices.ContainsFunc(terms, byName) {
		return false
	}
	for _, key := range keys {
		if !p.lookedAt[key] {
			p.lookedAt[key] = true
			p.outdate()
		}
	}
	return true
}

// accepts is PodClass.Accepts for a node that is not closed.
func (p *profiles) accepts(c *PodClass, n *Node) bool {
	if !c.selectsNodes && len(n.Taints) == 0 {
		return c.volumes.unusable == ""
	}
	if n.Planned || !p.sortedFor(c, 1) {
		return c.Accepts(n)
	}
	return c.verdicts.accepted[n.profile]
}

// sortedFor says whether the class has its verdicts. If not, so many nodes will be asked instead.
func (p *profiles) sortedFor(c *PodClass, nodes int) bool {
	if c.verdicts == nil {
		return false
	}
	if p.sorting == nil {
		if p.asked += nodes; p.asked < scansBeforeProfiles*len(p.nodes.all) {
			return false
		}
		p.sortNodes()
	}
	if v := c.verdicts; v.of != p.sorting {
		v.of, v.accepted = p.sorting, make([]bool, len(p.sorting.profiles))
		for i, alike := range p.sorting.profiles {
			v.accepted[i] = c.Accepts(alike.example)
		}
	}
	return true
}

func (p *profiles) sortNodes() {
	p.sorting = &sorting{}
	ids := map[string]int{}
	var name []byte
	var keys []string
	for _, n := range p.nodes.all {
		if n.Planned {
			continue
		}
		taints := n.Taints
		if n.closed {
			taints = taints[:len(taints)-1] // it may be opened again
		}
		keys, name = keys[:0], name[:0]
		for key := range n.Labels {
			if p.lookedAt[key] {
				keys = append(keys, key)
			}
		}
		slices.Sort(keys)
		for _, key := range keys {
			name = selector.AppendTexts(name, key, n.Labels[key])
		}
		for _, t := range taints {
			name = selector.AppendTexts(append(name, '!'), t.Key, t.Value, t.Effect)
		}
		id, known := ids[string(name)]
		if !known {
			id = len(ids)
			ids[string(name)] = id
			example := &Node{Name: n.Name, Labels: n.Labels, Taints: taints}
			p.sorting.profiles = append(p.sorting.profiles, profile{example, make([]int64, len(p.resources.dims))})
		}
		n.profile = int32(id)
		most := p.sorting.profiles[id].most
		for d, resource := range p.resources.dims {
			most[d] = max(most[d], p.resources.room(n, resource))
		}
	}
}

// refuseAll says that no profile takes a pod of the class. It is false if they are not sorted.
func (p *profiles) refuseAll(c *PodClass) bool {
	if !p.sortedFor(c, len(p.nodes.all)/2) {
		return false
	}
	for i, alike := range p.sorting.profiles {
		short := func(r request) bool { return r.amount > alike.most[r.dim] }
		if c.verdicts.accepted[i] && (len(c.volumes.shared) > 0 || !slices.ContainsFunc(c.requests, short)) {
			return false
		}
	}
	return true
}
