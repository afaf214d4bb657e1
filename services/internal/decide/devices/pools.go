package devices

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"evenkeel.dev/evenkeel/services/internal/decide/reason"

	corev1 "k8s.io/api/core/v1"

	resourcev1 "k8s.io/api/resource/v1"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/dynamic-resource-allocation/structured"
	"k8s.io/utils/ptr"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/list"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
)

type poolID struct{ driver, name string }

// pool is the slices of one pool's newest generation, by name. It never changes.
type pool struct {
	poolID
	slices []*events.ResourceSlice
	// node is set if all are that node's.
	node string
}

func (p *pool) complete() bool { return len(p.slices) == cmp.Or(p.slices[0].PoolSize, len(p.slices)) }

func (p *pool) devices() (count int) {
	for _, s := range p.slices {
		count += len(s.Devices)
	}
	return count
}

// poolsOf sorts slices into pools, in the allocator's order.
func poolsOf(all []*events.ResourceSlice) (sorted []*pool) {
	slices.SortFunc(all, func(a, b *events.ResourceSlice) int {
		if order := cmp.Or(strings.Compare(a.Driver, b.Driver), strings.Compare(a.Pool, b.Pool)); order != 0 {
			return order
		}
		return cmp.Or(cmp.Compare(b.Generation, a.Generation), strings.Compare(a.Name, b.Name))
	})
	var last *pool
	for _, s := range all {
		switch id := (poolID{s.Driver, s.Pool}); {
		case last == nil || last.poolID != id:
			last = &pool{poolID: id, slices: []*events.ResourceSlice{s}, node: s.Node}
			sorted = append(sorted, last)
		case s.Generation == last.slices[0].Generation:
			if last.slices = append(last.slices, s); s.Node != last.node {
				last.node = ""
			}
		}
	}
	return sorted
}

// Published is the pools of a cluster.
type Published struct {
	cluster *state.Cluster
	byNode  map[string][]*pool
	// attached are those that are not one node's.
	attached []*pool
	specs    map[string]*resourcev1.ResourceSliceSpec
}

// PublishedIn indexes a cluster's slices.
func PublishedIn(c *state.Cluster) *Published {
	p := &Published{cluster: c, byNode: map[string][]*pool{}, specs: map[string]*resourcev1.ResourceSliceSpec{}}
	for _, one := range poolsOf(slices.Collect(maps.Values(c.ResourceSlices))) {
		if one.node == "" {
			p.attached = append(p.attached, one)
		} else {
			p.byNode[one.node] = append(p.byNode[one.node], one)
		}
	}
	return p
}

// spec has a device for each of the slice's, without attributes. It is shared, and must not be changed.
func (p *Published) spec(s *events.ResourceSlice) *resourcev1.ResourceSliceSpec {
	spec := p.specs[s.Spec]
	if spec == nil {
		spec = &resourcev1.ResourceSliceSpec{}
		_ = json.Unmarshal([]byte(s.Spec), spec) // a slice that cannot be decoded offers nothing
		p.specs[s.Spec] = spec
	}
	if len(spec.Devices) != len(s.Devices) {
		return &resourcev1.ResourceSliceSpec{}
	}
	return spec
}

// Awaited returns the template's slices of the drivers for which a node has no complete pool of devices yet.
func (p *Published) Awaited(node string, t *events.Template) (awaited []*events.ResourceSlice) {
	for i, s := range t.Devices {
		published := func(own *pool) bool { return own.driver == s.Driver && own.complete() && own.devices() > 0 }
		if !slices.ContainsFunc(p.byNode[node], published) {
			awaited = append(awaited, &t.Devices[i])
		}
	}
	return awaited
}

// pools is Published with what is allocated of each pool.
type pools struct {
	*Published
	usages *usages
	held   map[poolID][]events.AllocatedDevice
	inUse  map[*pool]*poolInUse
	// templates has the view that the new nodes of each template share.
	templates map[*events.Template]*view
}

// poolInUse is a pool's usage now. The nodes that reach an attached pool share it.
type poolInUse struct{ *usage }

func newPools(c *state.Cluster) *pools {
	p := &pools{
		Published: PublishedIn(c), usages: newUsages(), held: map[poolID][]events.AllocatedDevice{},
		inUse: map[*pool]*poolInUse{}, templates: map[*events.Template]*view{},
	}
	for _, claim := range c.ResourceClaims {
		if claim.Allocation != nil {
			for _, d := range claim.Allocation.Devices {
				id := poolID{d.Driver, d.Pool}
				p.held[id] = append(p.held[id], d)
			}
		}
	}
	return p
}

// Node is the devices that one node can use.
type Node struct {
	name   string
	labels map[string]string
	*view
	inUse []*poolInUse // by pool
}

// view is the pools that a node reaches, its own first.
type view struct {
	*Published
	node  *corev1.Node
	pools []*pool
	own   int
	// reach says which slices and devices of the attached pools it can use.
	reach string
	// layouts has its layout's number, or 0, for each set of attributes that a request reads.
	layouts []int
}

func (p *pools) registered(name string, labels map[string]string, t *events.Template) *Node {
	own := p.byNode[name]
	if t != nil {
		awaited := poolsOf(p.Awaited(name, t))
		own = append(list.Keep(own, (*pool).complete), awaited...)
	}
	return p.nodeOf(name, labels, p.viewOf(name, labels, own))
}

func (p *pools) planned(name string, labels map[string]string, t *events.Template) *Node {
	if t == nil {
		return p.nodeOf(name, labels, p.viewOf(name, labels, nil))
	}
	if p.templates[t] == nil {
		p.templates[t] = p.viewOf(name, labels, poolsOf(p.Awaited("", t)))
	}
	return p.nodeOf(name, labels, p.templates[t])
}

func (p *pools) viewOf(name string, labels map[string]string, own []*pool) *view {
	v := &view{Published: p.Published, pools: slices.Clip(own), own: len(own)}
	v.node = &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: labels}}
	for i, attached := range p.attached {
		if reach := v.reachOf(attached); strings.Contains(reach, strconv.FormatBool(true)) {
			v.pools, v.reach = append(v.pools, attached), fmt.Sprint(v.reach, i, ":", reach)
		}
	}
	return v
}

func (v *view) reachOf(p *pool) string {
	var reach []byte
	note := func(name *string, all *bool, nodes *corev1.NodeSelector) {
		// A selector that does not parse matches nothing.
		matches, _ := structured.NodeMatches(features, v.node, ptr.Deref(name, ""), ptr.Deref(all, false), nodes)
		reach = strconv.AppendBool(reach, matches)
	}
	for _, s := range p.slices {
		spec := v.spec(s)
		if note(&s.Node, spec.AllNodes, spec.NodeSelector); ptr.Deref(spec.PerDeviceNodeSelection, false) {
			for _, d := range spec.Devices {
				note(d.NodeName, d.AllNodes, d.NodeSelector)
			}
		}
	}
	return string(reach)
}

func (p *pools) nodeOf(name string, labels map[string]string, v *view) *Node {
	n := &Node{name: name, labels: labels, view: v, inUse: make([]*poolInUse, len(v.pools))}
	for i, one := range v.pools {
		switch {
		case i < v.own && one.node == "": // a template's
			n.inUse[i] = &poolInUse{p.usages.of(nil)}
		case i < v.own:
			n.inUse[i] = &poolInUse{p.usages.of(p.held[one.poolID])}
		default:
			if p.inUse[one] == nil {
				p.inUse[one] = &poolInUse{p.usages.of(p.held[one.poolID])}
			}
			n.inUse[i] = p.inUse[one]
		}
	}
	return n
}

// use sets the usage of each pool, and returns what it was. Nil changes nothing.
func (n *Node) use(next []*usage) (before []*usage) {
	before = make([]*usage, len(next))
	for i, u := range next {
		before[i], n.inUse[i].usage = n.inUse[i].usage, u
	}
	return before
}

// free counts the devices that no claim holds whole.
func (n *Node) free() (count int) {
	for i, p := range n.pools {
		for _, s := range p.slices {
			count += list.Count(s.Devices, func(d events.Device) bool { return !n.inUse[i].holdsWhole(d.Name) })
		}
	}
	return count
}

// divisible says that counting devices tells little, since some are parts of others or serve several claims.
func (v *view) divisible() bool {
	divisible := func(d resourcev1.Device) bool {
		return len(d.ConsumesCounters) > 0 || ptr.Deref(d.AllowMultipleAllocations, false)
	}
	return slices.ContainsFunc(v.pools, func(p *pool) bool {
		return slices.ContainsFunc(p.slices, func(s *events.ResourceSlice) bool {
			return slices.ContainsFunc(v.spec(s).Devices, divisible)
		})
	})
}

func (n *Node) describe() string {
	var parts []string
	for i, p := range n.pools {
		text := fmt.Sprintf("%s of %s, %d allocated", reason.Count(p.devices(), "device"), p.driver, n.inUse[i].count())
		if !p.complete() {
			text += ", in a pool that lacks some of its slices"
		}
		parts = append(parts, text)
	}
	if len(parts) == 0 {
		return "the node has no devices"
	}
	return "the node has " + strings.Join(parts[:min(len(parts), 4)], ", and ")
}
