// Package pools infers node groups from the labels of nodes, for a look at a
// cluster that has no provider yet. It can resize nothing.
package pools

import (
	"maps"
	"path"
	"slices"
	"strings"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/groups"
	"evenkeel.dev/evenkeel/services/internal/provider"
)

// Headroom is how far a group is taken to be able to grow: nodes do not show their pool's bounds.
const Headroom = 1000

// KarpenterLabel names a node's NodePool.
const KarpenterLabel = "karpenter.sh/nodepool"

const gkeLabel = "cloud.google.com/gke-nodepool"

// managed are the labels with which Karpenter, EKS, AKS, GKE and ACK name a node's pool.
var managed = []string{
	KarpenterLabel,
	"eks.amazonaws.com/nodegroup", "alpha.eksctl.io/nodegroup-name",
	"kubernetes.azure.com/agentpool", "agentpool",
	gkeLabel,
	"alibabacloud.com/nodepool-id",
}

// AutoCreated says that Karpenter, or GKE's node auto-provisioning, has made a node.
func AutoCreated(n events.Node) bool {
	return n.Labels[KarpenterLabel] != "" || strings.HasPrefix(n.Labels[gkeLabel], "nap-")
}

// Inventory makes a group of each pool's nodes in each zone. A node's pool is the
// value of the first of these labels that it has; with none given, of the clouds' own.
// Karpenter's pools mix machines, so there each type and capacity type is a group.
func Inventory(nodes []events.Node, labels []string) provider.Inventory {
	if len(labels) == 0 {
		labels = managed
	}
	var inventory provider.Inventory
	byID := map[string]events.NodeGroup{}
	for _, n := range nodes {
		i := slices.IndexFunc(labels, func(label string) bool { return n.Labels[label] != "" })
		if i < 0 || n.Virtual {
			continue
		}
		pool, zone := n.Labels[labels[i]], groups.Zone(n.Labels)
		id := path.Join("NodePool", pool, zone)
		if labels[i] == KarpenterLabel {
			id = path.Join(id, groups.MachineType(n.Labels))
			if groups.Spot(n.Labels) {
				id = path.Join(id, "spot")
			}
		}
		size := byID[id].Target + 1
		own := map[string]string{labels[i]: pool}
		byID[id] = events.NodeGroup{ID: id, Name: pool, Zone: zone, Target: size, Max: size + Headroom, Labels: own}
		inventory.Machines = append(inventory.Machines, events.Machine{ID: n.Name, NodeGroup: id, Node: n.Name, Created: n.Created})
	}
	for _, id := range slices.Sorted(maps.Keys(byID)) {
		inventory.NodeGroups = append(inventory.NodeGroups, byID[id])
	}
	return inventory
}
