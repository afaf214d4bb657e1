package simulate

import (
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
)

// Group is what the cloud really does for a node group, which may differ from what the group declares. It can be changed at any time.
type Group struct {
	// Node is each new node as it is once Ready, but for its name and age.
	Node         events.Node
	AttachLimits map[string]int

	Boot   time.Duration // from a machine's creation until its node registers
	Jitter time.Duration // the most that is added to Boot at random
	Ready  time.Duration // from then until the node is Ready
	Delete time.Duration // from a machine's deletion until it and its node are gone

	// Stock is how many more machines come up. Nil is any number.
	Stock    *int
	Shortage Shortage
	// HeldBack is the reason that the provider shows after a scale-up, if any.
	HeldBack string

	made int
}

// Shortage is what becomes of a scale-up past the stock.
type Shortage int

// The ways in which clouds run short.
const (
	MachinesFail   Shortage = iota
	MachinesHang            // they get no node, and no word on why
	NoMachines              // the target rises, and nothing else happens
	ScaleUpFails            // it is accepted, and then given up
	ScaleUpRefused          // at once
)

const outOfStock = "no capacity"

// Cloud makes and deletes machines, and their nodes.
type Cloud struct {
	// Groups is by ID, and must have every node group.
	Groups map[string]*Group
	// SoldOut has the machine types whose new groups get no machine.
	SoldOut map[string]bool
	// RefusesGroups is why no group can be created, if so.
	RefusesGroups string
	// CreationTime is how long a new group takes to exist.
	CreationTime time.Duration

	t         *Timeline
	workloads *Workloads
}

func newCloud(t *Timeline, workloads *Workloads) *Cloud {
	return &Cloud{Groups: map[string]*Group{}, SoldOut: map[string]bool{}, t: t, workloads: workloads}
}

func (c *Cloud) scaleUp(order events.ScaleUp) (events.Result, string) {
	group, count := c.Groups[order.NodeGroup], order.To-order.From
	if declared := c.t.NodeGroups[order.NodeGroup]; group == nil || declared == nil || declared.Target != order.From {
		return events.Refused, fmt.Sprintf("the group is no longer at %d", order.From)
	}
	switch short := count > ptr.Deref(group.Stock, count); {
	case short && group.Shortage == ScaleUpRefused:
		return events.OutOfStock, outOfStock
	case short && group.Shortage == ScaleUpFails:
		failed := *c.t.NodeGroups[order.NodeGroup]
		failed.Failure = &events.GrowthFailure{At: c.t.Now, Message: outOfStock, OutOfStock: true}
		c.t.Publish(&events.Changes{NodeGroups: []events.NodeGroup{failed}})
	default:
		c.Grow(order.NodeGroup, count)
	}
	return events.Applied, fmt.Sprintf("grown from %d to %d", order.From, order.To)
}

// cancel takes back a machine or a replica that has no node. As with Cluster API, a rollout's machines cannot be deleted.
func (c *Cloud) cancel(order events.Cancel) (events.Result, string) {
	switch declared := c.t.NodeGroups[order.NodeGroup]; {
	case declared == nil || declared.RollingOut:
		return events.Refused, "the group is gone, or rolling out"
	case order.Replica > 0:
		c.t.Publish(&events.Changes{NodeGroups: c.resized(order.NodeGroup, -1)})
	default:
		c.DeleteMachine(order.Machine)
	}
	return events.Applied, "deleted machine " + order.Machine
}

func (c *Cloud) resized(id string, by int) []events.NodeGroup {
	declared := *c.t.NodeGroups[id]
	declared.Target, declared.HeldBack = declared.Target+by, ""
	if by > 0 {
		declared.HeldBack = c.Groups[id].HeldBack
	}
	return []events.NodeGroup{declared}
}

// Grow raises a group's target, and starts the machines that are in stock.
func (c *Cloud) Grow(id string, count int) {
	group, changes := c.Groups[id], &events.Changes{NodeGroups: c.resized(id, count)}
	for range count {
		inStock := ptr.Deref(group.Stock, 1) > 0
		if !inStock && group.Shortage == NoMachines {
			break
		}
		machine := c.NewMachine(id, c.t.Now)
		if inStock {
			c.boot(group, machine.ID)
		} else if group.Shortage != MachinesHang {
			machine.Failure, machine.OutOfStock = outOfStock, true
		}
		changes.Machines = append(changes.Machines, machine)
	}
	c.t.Publish(changes)
}

// NewMachine names a group's next machine.
func (c *Cloud) NewMachine(id string, created events.Time) events.Machine {
	for {
		c.Groups[id].made++
		if name := fmt.Sprint(id, "-", c.Groups[id].made); c.t.Machines[name] == nil && c.t.Nodes[name] == nil {
			return events.Machine{ID: name, NodeGroup: id, Created: created}
		}
	}
}

func (c *Cloud) boot(group *Group, id string) {
	if group.Stock != nil {
		group.Stock = new(*group.Stock - 1)
	}
	c.t.After(group.Boot+time.Duration(c.t.Random.Int64N(int64(group.Jitter)+1)), func() {
		if machine := c.t.Machines[id]; machine != nil && !machine.Deleting {
			c.Register(*machine, c.t.Now)
		}
	})
}

// Register gives a machine its node, which has the same name. It is Ready at once if it was created long enough ago.
func (c *Cloud) Register(machine events.Machine, created events.Time) {
	group := c.Groups[machine.NodeGroup]
	node := group.Node
	machine.Node, node.Name, node.Created = machine.ID, machine.ID, created
	node.Labels = map[string]string{corev1.LabelHostname: node.Name}
	maps.Copy(node.Labels, group.Node.Labels)
	starting := created.Add(group.Ready).Sub(c.t.Now)
	if node.Ready = starting <= 0; !node.Ready {
		node.NotReadySince = created
		node.Taints = append(slices.Clip(node.Taints), events.Taint{Key: corev1.TaintNodeNotReady, Effect: "NoSchedule"})
		c.t.After(starting, func() { c.becomeReady(node.Name) })
	}
	changes := &events.Changes{Machines: []events.Machine{machine}, Nodes: []events.Node{node}}
	if len(group.AttachLimits) > 0 {
		changes.AttachLimits = []events.AttachLimits{{Node: node.Name, Limits: group.AttachLimits}}
	}
	c.t.Publish(changes)
	c.workloads.StartDaemons(node.Name)
}

func (c *Cloud) becomeReady(name string) {
	c.t.editNode(name, func(node *events.Node) {
		node.Ready, node.NotReadySince = true, 0
		untaint(node, corev1.TaintNodeNotReady)
	})
	c.workloads.StartDaemons(name)
}

// DeleteMachine lowers the target of a machine's group. Nothing drains its node.
func (c *Cloud) DeleteMachine(id string) {
	if c.t.Machines[id] == nil || c.t.Machines[id].Deleting {
		return
	}
	machine := *c.t.Machines[id]
	machine.Deleting = true
	c.t.Publish(&events.Changes{NodeGroups: c.resized(machine.NodeGroup, -1), Machines: []events.Machine{machine}})
	c.t.After(c.Groups[machine.NodeGroup].Delete, func() {
		c.t.Remove(state.FieldMachines, id)
		if machine.Node != "" {
			c.DeleteNode(machine.Node)
		}
	})
}

// DeleteNode removes a node, and its pods with it.
func (c *Cloud) DeleteNode(name string) {
	for _, pod := range sortedPodsOn(c.t.Cluster, name) {
		c.workloads.end(pod)
	}
	c.t.Remove(state.FieldNodes, name)
}
