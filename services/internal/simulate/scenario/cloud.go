package scenario

import (
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/selector"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
)

var longAgo = Start.Add(-24 * time.Hour)

// cloud is what really happens when a group grows.
type cloud struct {
	node   events.Node
	attach int
	boot   time.Duration
	// stock is how many more machines come up, or -1 for all. The others fail, unless silent.
	stock           int
	silent, refuses bool
	// givesUp means that a growth is accepted, and fails without leaving a machine.
	givesUp bool
	// holdsBack means that a growth raises the target and makes no machine, with or without a reason.
	holdsBack bool
	reason    string
	// replacesAfter is when a health check replaces a machine that has no node, if one does.
	replacesAfter time.Duration
	// restoresEvery is how often a GitOps tool sets the target to declared, if one does.
	restoresEvery time.Duration
	declared      int
	made          int
	booting       []events.Machine
}

// setCloud changes what the cloud does with a group's orders. With target=, someone else sets that and nothing follows.
func (c *Cluster) setCloud(l *line) {
	sky, g := c.clouds[l.name()], *c.NodeGroups[l.name()]
	sky.stock, sky.silent, sky.refuses = l.number("stock", -1), l.flag("silent"), l.flag("refuses")
	sky.givesUp, sky.holdsBack, sky.reason = l.flag("gives-up"), l.flag("holds-back"), l.text("because", "")
	sky.replacesAfter, sky.restoresEvery = l.duration("replaces-after", "0s"), l.duration("restores-every", "0s")
	g.Target, g.Retractable, g.Reclaims = l.number("target", g.Target), l.flag("retractable"), l.flag("reclaims")
	sky.declared = g.Target
	c.apply(events.Changes{NodeGroups: []events.NodeGroup{g}})
}

func (c *Cluster) newMachine(group string, created events.Time) events.Machine {
	c.clouds[group].made++
	return events.Machine{ID: fmt.Sprint(group, "-", c.clouds[group].made), NodeGroup: group, Created: created}
}

func (c *Cluster) resize(group string, by int) {
	g := *c.NodeGroups[group]
	g.Target, g.HeldBack = g.Target+by, ""
	if by > 0 {
		g.HeldBack = c.clouds[group].reason
	}
	c.apply(events.Changes{NodeGroups: []events.NodeGroup{g}})
}

func (c *Cluster) grow(order events.ScaleUp) events.Result {
	sky := c.clouds[order.NodeGroup]
	switch {
	case c.NodeGroups[order.NodeGroup].Target != order.From:
		return events.Refused
	case sky.refuses:
		return events.OutOfStock
	case sky.givesUp:
		g := *c.NodeGroups[order.NodeGroup]
		g.Failure = &events.GrowthFailure{At: c.Now, Message: "no capacity", OutOfStock: true}
		c.apply(events.Changes{NodeGroups: []events.NodeGroup{g}})
		return events.Applied
	}
	c.resize(order.NodeGroup, order.To-order.From)
	if !sky.holdsBack {
		c.launch(order.NodeGroup, order.To-order.From)
	}
	return events.Applied
}

func (c *Cluster) launch(group string, count int) {
	sky := c.clouds[group]
	for range count {
		m := c.newMachine(group, c.Now)
		switch {
		case sky.stock != 0:
			sky.stock, sky.booting = max(sky.stock-1, -1), append(sky.booting, m)
		case !sky.silent:
			m.Failure, m.OutOfStock = "no capacity", true
		}
		c.apply(events.Changes{Machines: []events.Machine{m}})
	}
}

// cancel carries out an order. As with Cluster API, a rollout's machines cannot be deleted.
func (c *Cluster) cancel(order events.Cancel) events.Result {
	switch {
	case c.NodeGroups[order.NodeGroup].RollingOut:
		return events.Refused
	case order.Replica > 0:
		c.resize(order.NodeGroup, -1)
	default:
		c.deleteMachine(order.Machine)
	}
	return events.Applied
}

// meddle does what other controllers do to a group.
func (c *Cluster) meddle(group string) {
	sky := c.clouds[group]
	if sky.replacesAfter == 0 && sky.restoresEvery == 0 {
		return
	}
	restores := sky.restoresEvery > 0 && c.Now.Sub(Start)%sky.restoresEvery == 0
	for _, id := range slices.Backward(slices.Sorted(maps.Keys(c.Machines))) {
		switch m := c.Machines[id]; {
		case m.NodeGroup != group:
		case restores && c.NodeGroups[group].Target > sky.declared:
			c.deleteMachine(id)
		case sky.replacesAfter > 0 && m.Node == "" && c.Now >= m.Created.Add(sky.replacesAfter):
			c.remove(state.FieldMachines, id)
			c.launch(group, 1)
		}
	}
	if missing := sky.declared - c.NodeGroups[group].Target; restores && missing > 0 {
		c.resize(group, missing)
		c.launch(group, missing)
	}
}

// boot registers the machines whose time has come.
func (c *Cluster) boot() {
	for _, group := range slices.Sorted(maps.Keys(c.clouds)) {
		c.meddle(group)
		sky := c.clouds[group]
		for len(sky.booting) > 0 && c.Now >= sky.booting[0].Created.Add(sky.boot) {
			if c.Machines[sky.booting[0].ID] != nil {
				c.register(sky.booting[0])
			}
			sky.booting = sky.booting[1:]
		}
	}
}

func (c *Cluster) register(m events.Machine) string {
	sky := c.clouds[m.NodeGroup]
	n := sky.node
	n.Name, n.Created, n.Labels, m.Node = m.ID, m.Created.Add(sky.boot), maps.Clone(n.Labels), m.ID
	n.Labels[corev1.LabelHostname] = n.Name
	changes := events.Changes{Machines: []events.Machine{m}, Nodes: []events.Node{n}}
	if sky.attach > 0 {
		changes.AttachLimits = []events.AttachLimits{{Node: n.Name, Limits: map[string]int{driver: sky.attach}}}
	}
	c.apply(changes)
	c.startDaemons(&n)
	return n.Name
}

func (c *Cluster) startDaemons(n *events.Node) {
	for name, d := range c.DaemonSets {
		if _, tainted := selector.Untolerated(n.Taints, d.Shape.Tolerations); !tainted && selector.Nodes(d.Shape.NodeSelector, nil)(n.Name, n.Labels) {
			pod := events.Pod{Name: name + "-" + n.Name, Shape: d.Shape.ID, Owner: "DaemonSet/" + name, Node: n.Name, Daemon: true}
			c.apply(events.Changes{Shapes: []events.Shape{d.Shape}, Pods: []events.Pod{pod}})
		}
	}
}

func (c *Cluster) deleteMachine(id string) {
	m := c.Machines[id]
	c.resize(m.NodeGroup, -1)
	c.remove(state.FieldMachines, id)
	c.deleteNode(m.Node)
}

func (c *Cluster) deleteNode(name string) {
	for _, pod := range c.podsWhere(func(p *state.Pod) bool { return name != "" && p.Node == name }) {
		c.evict(pod)
	}
	c.remove(state.FieldNodes, name)
}

// evict deletes a pod, and lets its controller make another.
func (c *Cluster) evict(pod *state.Pod) {
	c.remove(state.FieldPods, pod.Name)
	if pod.Owner == "" || pod.Daemon || pod.Mirror {
		return
	}
	next := pod.Pod
	c.serial++
	next.Name, next.Node, next.Created = fmt.Sprint(pod.Spec.Namespace, "/", pod.Spec.Labels["app"], "-", c.serial), "", c.Now
	c.apply(events.Changes{Pods: []events.Pod{next}})
}
