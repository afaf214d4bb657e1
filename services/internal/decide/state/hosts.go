package state

import (
	"slices"
	"strings"

	"evenkeel.dev/evenkeel/pkg/events"
)

// Host is a registered node with its machine, which is nil if none or several claim it.
type Host struct {
	*events.Node
	Machine *events.Machine
	Load    *Load
	// Zone is its label topology.kubernetes.io/zone.
	Zone string
}

// hosts keeps nodes and machines joined.
type hosts struct {
	Nodes    table[events.Node]
	Machines table[events.Machine]
	// Hosts has every node, by name.
	Hosts []Host
	// NodeLabels counts the nodes that have each label key.
	NodeLabels map[string]int
	// Live counts each group's machines that are not being deleted, and Nodeless has those of them that no real node is joined with.
	Live     map[string]int
	Nodeless table[events.Machine]

	// joined counts the real nodes that are joined with each machine.
	joined                             map[*events.Machine]int
	machinesByNode, machinesByProvider lists[string, events.Machine]
	nodesByMachine, nodesByProvider    lists[string, events.Node]
}

func newHosts() hosts {
	return hosts{
		Nodes: table[events.Node]{}, Machines: table[events.Machine]{}, NodeLabels: map[string]int{},
		Live: map[string]int{}, Nodeless: table[events.Machine]{}, joined: map[*events.Machine]int{},
		machinesByNode: lists[string, events.Machine]{}, machinesByProvider: lists[string, events.Machine]{},
		nodesByMachine: lists[string, events.Node]{}, nodesByProvider: lists[string, events.Node]{},
	}
}

func (h *hosts) position(name string) (int, bool) {
	return slices.BinarySearchFunc(h.Hosts, name, func(host Host, name string) int { return strings.Compare(host.Name, name) })
}

func (h *hosts) putNode(host Host) {
	n := host.Node
	n.Name, host.Load.registered, host.Machine = host.Load.node, true, h.MachineOf(n)
	at, known := h.position(n.Name)
	if known {
		h.countJoin(h.Hosts[at], -1)
		h.indexNode(h.Hosts[at].Node, -1, lists[string, events.Node].remove)
	} else {
		h.Hosts = slices.Insert(h.Hosts, at, Host{})
	}
	h.Nodes[n.Name], h.Hosts[at] = n, host
	h.countJoin(host, 1)
	h.indexNode(n, 1, lists[string, events.Node].put)
}

func (h *hosts) removeNode(name string, all loads) {
	if at, known := h.position(name); known {
		h.countJoin(h.Hosts[at], -1)
		h.indexNode(h.Hosts[at].Node, -1, lists[string, events.Node].remove)
		h.Hosts[at].Load.registered = false
		all.closeIfIdle(h.Hosts[at].Load)
		h.Hosts = slices.Delete(h.Hosts, at, at+1)
		delete(h.Nodes, name)
	}
}

func (h *hosts) indexNode(n *events.Node, sign int, change func(lists[string, events.Node], string, *events.Node)) {
	for key := range n.Labels {
		count(h.NodeLabels, key, sign)
	}
	if n.Machine != "" {
		change(h.nodesByMachine, n.Machine, n)
	}
	if n.ProviderID != "" {
		change(h.nodesByProvider, ProviderKey(n.ProviderID), n)
	}
}

func (h *hosts) putMachine(m *events.Machine) {
	h.removeMachine(m.ID)
	h.Machines[m.ID] = m
	if !m.Deleting {
		h.Nodeless[m.ID] = m
		count(h.Live, m.NodeGroup, 1)
	}
	h.indexMachine(m, lists[string, events.Machine].put)
}

func (h *hosts) removeMachine(id string) {
	if m := h.Machines[id]; m != nil {
		delete(h.Machines, id)
		delete(h.Nodeless, id)
		if !m.Deleting {
			count(h.Live, m.NodeGroup, -1)
		}
		h.indexMachine(m, lists[string, events.Machine].remove)
	}
}

// indexMachine also joins anew every node that the machine may have a claim to.
func (h *hosts) indexMachine(m *events.Machine, change func(lists[string, events.Machine], string, *events.Machine)) {
	claimed := slices.Clone(h.nodesByMachine[m.ID])
	if m.Node != "" {
		change(h.machinesByNode, m.Node, m)
	}
	if n := h.Nodes[m.Node]; n != nil {
		claimed = append(claimed, n)
	}
	if m.ProviderID != "" {
		change(h.machinesByProvider, ProviderKey(m.ProviderID), m)
		claimed = append(claimed, h.nodesByProvider[ProviderKey(m.ProviderID)]...)
	}
	for _, n := range claimed {
		at, _ := h.position(n.Name)
		h.countJoin(h.Hosts[at], -1)
		h.Hosts[at].Machine = h.MachineOf(n)
		h.countJoin(h.Hosts[at], 1)
	}
}

func (h *hosts) countJoin(host Host, sign int) {
	m := host.Machine
	if m == nil || host.Virtual {
		return
	}
	count(h.joined, m, sign)
	if h.joined[m] > 0 {
		delete(h.Nodeless, m.ID)
	} else if h.Machines[m.ID] == m && !m.Deleting {
		h.Nodeless[m.ID] = m
	}
}

// MachineOf returns the machine behind a node, or nil if none or several claim it.
func (h *hosts) MachineOf(n *events.Node) *events.Machine {
	var claimants []*events.Machine
	if n.ProviderID != "" {
		claimants = h.machinesByProvider[ProviderKey(n.ProviderID)]
	}
	if len(claimants) != 1 {
		claimants = h.machinesByNode[n.Name]
	}
	if len(claimants) == 1 {
		return claimants[0]
	}
	return h.Machines[n.Machine]
}

// ProviderKey is the part of a provider ID on which clouds and kubelets agree.
// Azure numbers a scale set's instances from 0, so there it takes the whole ID.
func ProviderKey(id string) string {
	if lower := strings.ToLower(id); strings.Contains(lower, "/virtualmachinescalesets/") {
		return lower
	}
	return id[strings.LastIndexByte(id, '/')+1:]
}
