// Package storage reads CSIStorageCapacity objects as kube-scheduler does, and says what they let a new node expect.
package storage

import (
	"cmp"
	"maps"
	"path"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/selector"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
)

// TemplateLabel is what a vendor's object selects to speak for nodes that do not exist yet.
const TemplateLabel = "cluster-autoscaler.kubernetes.io/template-node"

// Unlimited is the room of storage that is not one node's own, or whose size is unknown.
const Unlimited = 1 << 60

// Class is the capacity that a driver reports for one storage class.
type Class struct {
	Name, Driver string
	// ForTemplates says that some object selects TemplateLabel.
	ForTemplates bool
	// local has the objects of single nodes, by the label that names the node. localKeys are those labels' keys.
	local     map[state.Label][]report
	localKeys []string
	wide      []report
}

type report struct {
	*events.StorageCapacity
	nodes labels.Selector
	// own says that each node has this much for itself.
	own bool
}

// Room is what a node can get of a class.
type Room struct {
	// Reported says that some object speaks for the node.
	Reported bool
	// Largest is the largest volume, and Total what several may add up to.
	Largest, Total int64
}

// Classes returns the classes whose capacity the scheduler checks, by name.
func Classes(c *state.Cluster) map[string]*Class {
	classes := map[string]*Class{}
	for name, class := range c.StorageClasses {
		if driver := c.StorageDrivers[class.Driver]; class.WaitsForPod && driver != nil && driver.ReportsCapacity {
			classes[name] = &Class{Name: name, Driver: class.Driver, local: map[state.Label][]report{}}
		}
	}
	for _, capacity := range c.StorageCapacities {
		if class := classes[capacity.Class]; class != nil && capacity.Nodes != nil {
			class.add(c, capacity)
		}
	}
	return classes
}

// Claimed returns those of the Classes that an unbound claim waits for, in no fixed order.
func Claimed(c *state.Cluster) (claimed []*Class) {
	classes := Classes(c)
	for _, claim := range c.VolumeClaims {
		if class := classes[claim.Class]; class != nil && claim.Volume == "" {
			claimed = append(claimed, class)
			delete(classes, claim.Class)
		}
	}
	return claimed
}

func (c *Class) add(cluster *state.Cluster, capacity *events.StorageCapacity) {
	r := report{StorageCapacity: capacity, nodes: selector.Compile(capacity.Nodes)}
	if node, local := nodeLabel(cluster, capacity.Nodes.Requirements); local {
		r.own = true
		c.local[node] = append(c.local[node], r)
		if !slices.Contains(c.localKeys, node.Key) {
			c.localKeys = append(c.localKeys, node.Key)
		}
		return
	}
	r.own = slices.ContainsFunc(capacity.Nodes.Requirements, func(r events.Requirement) bool {
		return r.Key == TemplateLabel && (r.Operator == "In" || r.Operator == "Exists")
	})
	c.wide, c.ForTemplates = append(c.wide, r), c.ForTemplates || r.own
}

// nodeKeys end the labels by which drivers name a node, such as topology.topolvm.io/node.
var nodeKeys = []string{"node", "nodename", "node-name", "nodeid", "node-id", "host", "hostname"}

// nodeLabel finds the requirement that only one node can meet.
func nodeLabel(c *state.Cluster, all []events.Requirement) (state.Label, bool) {
	for _, r := range all {
		if r.Operator != "In" || len(r.Values) != 1 {
			continue
		}
		if slices.Contains(nodeKeys, strings.ToLower(path.Base(r.Key))) || c.Nodes[r.Values[0]] != nil {
			return state.Label{Key: r.Key, Value: r.Values[0]}, true
		}
	}
	return state.Label{}, false
}

// On returns the room of a registered node.
func (c *Class) On(nodeLabels map[string]string) (room Room) {
	for _, key := range c.localKeys {
		room.widen(c.local[state.Label{Key: key, Value: nodeLabels[key]}], nodeLabels)
	}
	room.widen(c.wide, nodeLabels)
	return room
}

// OnNew returns the room of a node that has yet to report any. The objects of single nodes say nothing about it.
func (c *Class) OnNew(t *events.Template) (room Room) {
	nodeLabels := t.Labels
	if c.ForTemplates {
		nodeLabels = map[string]string{TemplateLabel: "true"}
		maps.Copy(nodeLabels, t.Labels)
	}
	if room.widen(c.wide, nodeLabels); room.Reported {
		return room
	}
	size, expected := t.Storage[c.Name]
	return Room{Reported: expected, Largest: min(cmp.Or(t.LargestVolumes[c.Name], size), size), Total: size}
}

func (room *Room) widen(reports []report, nodeLabels labels.Set) {
	for _, r := range reports {
		if !r.nodes.Matches(nodeLabels) {
			continue
		}
		total := int64(Unlimited)
		if r.own {
			total = min(max(r.Bytes, r.LargestVolume), Unlimited)
		}
		*room = Room{Reported: true, Largest: max(room.Largest, r.LargestVolume), Total: max(room.Total, total)}
	}
}
