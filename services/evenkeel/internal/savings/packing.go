package savings

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/evict"
	"evenkeel.dev/evenkeel/services/internal/decide/groups"
	"evenkeel.dev/evenkeel/services/internal/decide/inventory"
	"evenkeel.dev/evenkeel/services/internal/decide/list"
	"evenkeel.dev/evenkeel/services/internal/decide/plan"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
)

// purchasing says what may be bought for the pods of one platform.
type purchasing struct {
	offer    offer
	platform platform
}

func (b purchasing) allows(labels map[string]string) bool {
	other := platformOf(labels)
	if b.offer.spot && other.spot {
		other.spot = b.platform.spot
	}
	return other == b.platform
}

// packing is new places for the pods of some nodes.
type packing struct {
	from    *layout
	emptied []state.Host
	// moving has, by name, the successor of each pod that needs a place. Its node is still the old one.
	moving map[string]*state.Pod
	// targets are the nodes on which they are placed. One without a Member is bought.
	targets []*inventory.Node
}

// pack asks the planner about a cluster in which the nodes are gone, and their pods pending.
func pack(l *layout, hosts []state.Host, buying purchasing) *packing {
	p := &packing{from: l, emptied: hosts, moving: map[string]*state.Pod{}}
	objects, successors := l.without(hosts), evict.NewSuccessors(evict.NewJudge(l.state.Cluster, l.now))
	for _, host := range hosts {
		for _, pod := range l.state.PodsOn(host.Name) {
			successor := successors.Of(pod)
			if successor == nil {
				continue
			}
			p.moving[pod.Name] = successor
			pending := moved(&objects, successor, "")
			pending.Refused, pending.Created = true, 0
			objects.Pods = append(objects.Pods, pending)
		}
	}
	restrict(&objects, l, buying)

	s := state.Of(&objects, l.now)
	s.Grouping = l.state.Grouping
	placed := plan.Inquire(s, l.now, false, plan.Options{ScaleUpOnly: true}).Hosts()
	p.targets = list.Keep(placed, func(n *inventory.Node) bool { return len(n.Placed()) > 0 })
	return p
}

// moved returns a pod's successor on another node, and adds its shape to the objects if that is a new one.
func moved(objects *events.Changes, successor *state.Pod, node string) events.Pod {
	pod := successor.Pod
	if pod.Shape != successor.Spec.ID {
		objects.Shapes = append(objects.Shapes, *successor.Spec)
	}
	pod.Shape, pod.Node, pod.GoneBy = successor.Spec.ID, node, 0
	return pod
}

// restrict closes the groups that may not be bought from, and the nodes of other platforms.
func restrict(objects *events.Changes, l *layout, buying purchasing) {
	objects.Pause = nil
	spot := buying.offer.spot || buying.platform.spot
	objects.Settings = withFlags(objects.Settings, map[string]bool{
		"node-autoprovisioning-enabled": buying.offer.catalogue, "create-spot-groups": spot,
	})
	for i := range objects.NodeGroups {
		g := &objects.NodeGroups[i]
		t := l.template(g.ID)
		if t == nil || !buying.allows(t.Labels) {
			g.Paused = "it is of another platform"
		} else if groups.Price(l.state.Cluster, g, t) == nil {
			g.Max = g.Target
		}
		if !buying.offer.catalogue {
			g.Model = nil
		} else if g.Model != nil && !spot {
			g.Model = new(*g.Model)
			g.Model.Spot = nil
		}
	}
	for i, n := range objects.Nodes {
		objects.Nodes[i].Cordoned = n.Cordoned || !buying.allows(n.Labels)
	}
}

// stuck names the nodes of the pods that got no place.
func (p *packing) stuck() map[string]bool {
	left := maps.Clone(p.moving)
	for _, n := range p.targets {
		for _, placed := range n.Placed() {
			delete(left, placed.Pod.Name)
		}
	}
	nodes := map[string]bool{}
	for _, pod := range left {
		nodes[pod.Node] = true
	}
	return nodes
}

// carryOut returns the layout in which every pod is in its place.
func (p *packing) carryOut() *layout {
	names := p.standIns()
	kept := map[string]bool{}
	for _, name := range names {
		kept[name] = true
	}
	objects := p.from.without(list.Keep(p.emptied, func(host state.Host) bool { return !kept[host.Name] }))
	for _, n := range p.targets {
		if n.Member != nil {
			names[n] = n.Name
		} else if names[n] == "" {
			names[n] = p.addNode(&objects, n.Group)
		}
	}
	homes := p.homes(names)
	objects.Pods = slices.DeleteFunc(objects.Pods, func(pod events.Pod) bool { return p.moving[pod.Name] != nil })
	evicted, bare := map[string]int{}, []*state.Pod(nil)
	for _, name := range slices.Sorted(maps.Keys(homes)) {
		pod := moved(&objects, p.moving[name], homes[name])
		objects.Pods = append(objects.Pods, pod)
		if pod.Node == p.moving[name].Node {
			continue
		}
		if evicted[pod.Owner]++; pod.Owner == "" {
			bare = append(bare, p.moving[name])
		}
	}
	objects.Controllers, objects.Budgets = afterEvictions(objects.Controllers, evicted), p.from.budgetsWithout(bare)
	return newLayout(objects, p.from.now, p.from)
}

func afterEvictions(controllers []events.Controller, evicted map[string]int) []events.Controller {
	controllers = slices.Clone(controllers)
	for i, c := range controllers {
		if c.Retries != nil {
			controllers[i].Retries = new(*c.Retries)
			controllers[i].Retries.Left = max(c.Retries.Left-evicted[c.ID], 0)
		}
	}
	return controllers
}

// budgetsWithout returns the disruption budgets once some pods have gone for good.
func (l *layout) budgetsWithout(pods []*state.Pod) []events.Budget {
	judge, lost := evict.NewJudge(l.state.Cluster, l.now), map[string]int{}
	for _, pod := range pods {
		for _, allowance := range judge.Allowances(pod) {
			lost[allowance.Name]++
		}
	}
	budgets := slices.Clone(l.objects.Budgets)
	for i, b := range budgets {
		budgets[i].Allowed = max(b.Allowed-lost[b.Name], 0)
	}
	return budgets
}

// addNode adds a group's next node with what comes with it, and the group if that is new. It returns the node's name.
func (p *packing) addNode(objects *events.Changes, g *inventory.Group) string {
	at := slices.IndexFunc(objects.NodeGroups, func(other events.NodeGroup) bool { return other.ID == g.ID })
	if at < 0 {
		created := *g.NodeGroup
		created.Capacity, created.PriceMicros = g.Template.Capacity, g.PriceMicros
		at, objects.NodeGroups = len(objects.NodeGroups), append(objects.NodeGroups, created)
	}
	objects.NodeGroups[at].Target++

	t, name := g.Template, ""
	taken := func(n events.Node) bool { return n.Name == name }
	for serial := objects.NodeGroups[at].Target; name == "" || slices.ContainsFunc(objects.Nodes, taken); serial++ {
		name = fmt.Sprintf("%s%s-%s-%d", addedPrefix, cmp.Or(groups.MachineType(t.Labels), g.Name), g.Zone, serial)
	}
	node := events.Node{Name: name, Labels: maps.Clone(t.Labels), Taints: t.Taints, Capacity: t.Capacity, Allocatable: t.Allocatable}
	node.Ready, node.Labels[corev1.LabelHostname] = true, name
	objects.Nodes = append(objects.Nodes, node)
	objects.Machines = append(objects.Machines, events.Machine{ID: name, NodeGroup: g.ID, Node: name})
	objects.AttachLimits = append(objects.AttachLimits, events.AttachLimits{Node: name, Limits: t.AttachLimits})

	rest := maps.Clone(t.Overhead)
	for _, set := range t.DaemonSets {
		if daemon := p.from.state.DaemonSets[set]; daemon != nil {
			objects.Shapes = append(objects.Shapes, daemon.Shape)
			pod := events.Pod{Name: set + "-" + name, Shape: daemon.Shape.ID, Owner: "DaemonSet/" + set, Node: name, Daemon: true}
			objects.Pods = append(objects.Pods, pod)
			state.Add(rest, daemon.Shape.Requests, -1)
		}
	}
	if maps.DeleteFunc(rest, func(resource string, amount int64) bool { return resource == "pods" || amount <= 0 }); len(rest) > 0 {
		id := "static pods of " + g.ID
		objects.Shapes = append(objects.Shapes, events.Shape{ID: id, Rules: id, Namespace: "kube-system", Requests: rest})
		objects.Pods = append(objects.Pods, events.Pod{Name: "kube-system/static-" + name, Shape: id, Node: name, Mirror: true})
	}
	return name
}

// addedPrefix begins the names of the nodes that would be bought.
const addedPrefix = "evenkeel-new-"
