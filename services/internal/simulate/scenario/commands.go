package scenario

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
	"evenkeel.dev/evenkeel/services/internal/kube"
	"evenkeel.dev/evenkeel/services/internal/simulate"
)

var commands = map[string]func(*Cluster, *line){
	"flags": (*Cluster).setFlags, "pause": (*Cluster).pause, "blind": (*Cluster).blind,

	"group": (*Cluster).addGroup, "cloud": (*Cluster).setCloud, "node": (*Cluster).editNode, "machine": (*Cluster).addMachine,

	"pods": (*Cluster).addPods, "daemon": (*Cluster).addDaemon, "delete": (*Cluster).deletePods, "kubelets": (*Cluster).setKubelets,
	"budget": (*Cluster).addBudget, "storage": (*Cluster).addStorageClass, "limits": (*Cluster).addLimitRange, "churn": (*Cluster).churn,

	"type": (*Cluster).addType, "catalogue": (*Cluster).addCatalogue, "creation": (*Cluster).setCreation,
	"deployment": (*Cluster).addDeployment, "node-budgets": (*Cluster).setNodeBudgets,
	"actuator": (*Cluster).limitActuator, "notice": (*Cluster).giveNotice, "machines": (*Cluster).markMachines,

	"capacity": (*Cluster).addStorageCapacity, "devices": (*Cluster).addDevices, "claim": (*Cluster).addClaim,

	"priority": (*Cluster).addPriority, "rule": (*Cluster).addRule,
	"commitment": (*Cluster).addCommitment, "reservation": (*Cluster).addReservation,

	"template": (*Cluster).addTemplate, "buffer": (*Cluster).addBuffer, "quota": (*Cluster).addQuota,
	"request": (*Cluster).addRequest, "gang": (*Cluster).addGang, "room": (*Cluster).printRoom,

	"preview": (*Cluster).preview, "groups": (*Cluster).printGroups, "run": (*Cluster).runFor, "sizes": (*Cluster).printSizes,
}

func (c *Cluster) setFlags(l *line) {
	for i, word := range l.words {
		name, value, _ := strings.Cut(strings.TrimPrefix(word, "--"), "=")
		c.flags.Flags[name], l.used[i] = append(c.flags.Flags[name], value), true
	}
	c.apply(events.Changes{Settings: &c.flags})
	if problem := c.Problems["Settings"]; problem != nil {
		l.fail("%s", problem.Message)
	}
}

func (l *line) resourceList(key, cpu, memory string) corev1.ResourceList {
	list := corev1.ResourceList{}
	for name, amount := range l.pairs(key) {
		list[corev1.ResourceName(name)] = l.quantity(amount)
	}
	if cpu != "" {
		list["cpu"], list["memory"] = l.quantity(l.text("cpu", cpu)), l.quantity(l.text("memory", memory))
	}
	return list
}

func (l *line) taints(key string) []events.Taint {
	var taints []events.Taint
	for _, name := range l.all(key) {
		name, effect, _ := strings.Cut(name, ":")
		taints = append(taints, events.Taint{Key: name, Effect: cmp.Or(effect, "NoSchedule")})
	}
	return taints
}

// addGroup declares a group. Options that begin with "real" show only on its nodes.
func (c *Cluster) addGroup(l *line) {
	g := events.NodeGroup{
		ID: l.name(), Name: l.text("name", l.name()), Min: l.number("min", 0), Max: l.number("max", 10), Target: l.number("nodes", 0),
		Zone: l.text("zone", "a"), MachineType: l.text("type", ""), Labels: l.pairs("label"), Taints: l.taints("taint"),
		Capacity: kube.Resources(l.resourceList("has", "4", "16Gi")), DefaultLabels: map[string]string{corev1.LabelArchStable: "amd64"},
		RollingOut: l.flag("rolling-out"), Paused: l.text("paused", ""), Revision: l.text("revision", ""), Alias: l.text("alias", ""),
		LocationPolicy: l.text("location", ""), Reservation: l.text("reservation", ""),
	}
	if price := l.text("price", ""); price != "" {
		g.PriceMicros = new(new(l.quantity(price)).ScaledValue(-6))
	}
	if l.text("unneeded", "") != "" {
		g.Options.UnneededTime = new(l.duration("unneeded", ""))
	}
	if l.flag("ignores-daemons") {
		g.Options.IgnoreDaemonSets = new(true)
	}
	if l.text("provision", "") != "" {
		g.Options.ProvisionTime = new(l.duration("provision", ""))
	}
	if l.flag("copiable") {
		g.Model = &copiable
	}
	cloud := cloudOf(l, g)
	if reserved := l.resourceList("reserves", "", ""); len(reserved) > 0 {
		g.Reserved = kube.Resources(reserved)
	}
	if l.flag("undeclared") {
		g.Capacity = nil
	}
	if count := l.number("declares-devices", 0); count > 0 {
		g.Devices = map[string]int{deviceDriver(l): count}
	}
	if l.flag("declares-attach") {
		g.AttachLimits = cloud.AttachLimits
	}
	c.Cloud.Groups[g.ID] = cloud
	c.apply(events.Changes{NodeGroups: []events.NodeGroup{g}})
	full := l.flag("full")
	for range g.Target {
		machine := c.Cloud.NewMachine(g.ID, longAgo)
		c.Cloud.Register(machine, longAgo.Add(cloud.Boot))
		if full {
			busy := fmt.Sprintf("busy-%s on=%[1]s cpu=%dm", machine.ID, cloud.Node.Allocatable["cpu"]-500)
			c.addPods(&line{words: strings.Fields(busy), used: map[int]bool{}})
		}
	}
}

// cloudOf reads what the cloud delivers for a group, and how soon.
func cloudOf(l *line, g events.NodeGroup) *simulate.Group {
	node := events.Node{
		Labels: map[string]string{corev1.LabelTopologyZone: g.Zone}, Taints: slices.Concat(g.Taints, l.taints("real-taint")),
		Capacity: events.Resources{"pods": 110}, Tracked: true,
	}
	if g.MachineType != "" {
		node.Labels[corev1.LabelInstanceTypeStable] = g.MachineType
	}
	for _, labels := range []map[string]string{g.DefaultLabels, g.Labels, l.pairs("real-label")} {
		maps.Copy(node.Labels, labels)
	}
	for _, key := range l.all("really-lacks") {
		delete(node.Labels, key)
	}
	maps.Copy(node.Capacity, g.Capacity)
	maps.Copy(node.Capacity, kube.Resources(l.resourceList("really-has", "", "")))
	node.Allocatable = maps.Clone(node.Capacity)
	node.Allocatable["cpu"] -= 80
	node.Allocatable["memory"] -= 512 << 20
	cloud := &simulate.Group{
		Node: node, Boot: l.duration("boot", "1m"), Jitter: l.duration("jitter", "0s"),
		Ready: l.duration("ready", "2s"), Delete: l.duration("delete", "2s"),
	}
	if attach := l.number("attach", 0); attach > 0 {
		cloud.AttachLimits = map[string]int{driver: attach}
	}
	return cloud
}

// addMachine adds a machine that has no node.
func (c *Cluster) addMachine(l *line) {
	g := *c.NodeGroups[l.name()]
	g.Target++
	m := c.Cloud.NewMachine(g.ID, c.Now.Add(-l.duration("age", "1m")))
	m.Failure, m.OutOfStock = l.text("failure", ""), l.flag("out-of-stock")
	c.apply(events.Changes{NodeGroups: []events.NodeGroup{g}, Machines: []events.Machine{m}})
}

// editNode changes a node, or adds one that is in no group.
func (c *Cluster) editNode(l *line) {
	size := events.Resources{"cpu": 64000, "memory": 256 << 30, "pods": 110}
	n := events.Node{Name: l.name(), Ready: true, Created: longAgo, Capacity: size, Allocatable: size}
	if known := c.Nodes[n.Name]; known != nil {
		n = *known
	}
	if l.flag("vanishes") {
		c.Cloud.DeleteNode(n.Name)
		return
	}
	labels, byHand := map[string]string{}, l.pairs("hand-label")
	for _, more := range []map[string]string{n.Labels, l.pairs("label"), byHand} {
		maps.Copy(labels, more)
	}
	n.Labels, n.HandLabels, n.HandTaints = labels, slices.Sorted(maps.Keys(byHand)), len(l.all("hand-taint")) > 0
	n.Taints = slices.Concat(n.Taints, l.taints("taint"), l.taints("hand-taint"))
	n.Ready, n.Cordoned, n.Virtual = !l.flag("unready"), l.flag("cordoned"), l.flag("virtual")
	n.Pinned, n.Tracked = l.text("pinned", ""), !l.flag("untracked")
	if l.flag("young") {
		n.Created = c.Now.Add(-l.duration("age", "0s"))
	}
	if n.NotReadySince = 0; !n.Ready {
		n.NotReadySince = c.Now
	}
	n.Conditions = nil
	for _, name := range l.all("condition") {
		n.Conditions = append(n.Conditions, events.Condition{Type: name, Since: c.Now})
	}
	n.Capacity, n.Allocatable = maps.Clone(n.Capacity), maps.Clone(n.Allocatable)
	for _, name := range l.all("lacks") {
		delete(n.Capacity, longKey(name))
		delete(n.Allocatable, longKey(name))
	}
	c.apply(events.Changes{Nodes: []events.Node{n}})
}

// setKubelets says how long pods take to start, and to stop.
func (c *Cluster) setKubelets(l *line) {
	c.Workloads.StartTime, c.Workloads.StopTime = l.duration("start", "0s"), l.duration("stop", "0s")
}

func (c *Cluster) addBudget(l *line) {
	selector := &events.Selector{Requirements: []events.Requirement{{Key: "app", Operator: "In", Values: []string{l.name()}}}}
	budget := events.Budget{Name: "default/" + l.name(), Selector: selector}
	budget.Allowed, budget.AllowsUnready = l.number("allows", 0), l.flag("allows-unready")
	budget.AllowsSurge = l.flag("allows-surge")
	c.apply(events.Changes{Budgets: []events.Budget{budget}})
}

func inZone(key, zone string) []events.NodeTerm {
	return []events.NodeTerm{{Labels: []events.Requirement{{Key: longKey(key), Operator: "In", Values: []string{zone}}}}}
}

func (c *Cluster) addStorageClass(l *line) {
	class := events.StorageClass{Name: l.name(), Driver: driver, WaitsForPod: !l.flag("immediate")}
	if l.text("default-since", "") != "" {
		class.Default, class.Created = true, c.Now.Add(-l.duration("default-since", ""))
	}
	for _, zone := range l.all("zone") {
		class.AllowedTopologies = append(class.AllowedTopologies, inZone("zone", zone)...)
	}
	c.apply(events.Changes{StorageClasses: []events.StorageClass{class}})
}

func (c *Cluster) addPriority(l *line) {
	tier := events.PriorityTier{Priority: parsed(l, l.name(), strconv.Atoi), Patterns: l.all("match")}
	c.apply(events.Changes{Priorities: &events.Priorities{Tiers: append(slices.Clone(c.Priorities.Tiers), tier)}})
}

// addRule appends a rule to a ComputeClass.
func (c *Cluster) addRule(l *line) {
	class := events.ComputeClass{Object: "ComputeClass.evenkeel.dev/" + l.name(), Name: l.name()}
	if known := c.ComputeClasses[class.Object]; known != nil {
		class = *known
	}
	rule := events.ClassRule{
		Tier: l.number("tier", len(class.Rules)), MachineFamily: l.text("family", ""), MachineType: l.text("type", ""),
		MinCores: int64(l.number("cores", 0)), MinMemoryGiB: int64(l.number("gib", 0)),
		NodePools: l.all("pool"), Zones: l.all("zone"), LocationPolicy: l.text("location", ""),
		ReservationAffinity: l.text("affinity", ""), Reservations: l.all("reservation"),
	}
	if spot := l.text("spot", ""); spot != "" {
		rule.Spot = new(parsed(l, spot, strconv.ParseBool))
	}
	class.Rules = append(slices.Clone(class.Rules), rule)
	class.ScaleUpAnyway, class.ActiveMigration = l.flag("anyway") || class.ScaleUpAnyway, l.flag("migrate") || class.ActiveMigration
	class.AutoCreation = l.flag("creates") || class.AutoCreation
	class.NoMigration = l.flag("no-migration") || class.NoMigration
	c.apply(events.Changes{ComputeClasses: []events.ComputeClass{class}})
}

func (c *Cluster) addCommitment(l *line) {
	c.apply(events.Changes{Commitments: []events.Commitment{{
		Name: l.name(), MachineFamily: l.text("family", ""), Cores: int64(l.number("cores", 0)), MemoryGiB: int64(l.number("gib", 0)),
	}}})
}

func (c *Cluster) addReservation(l *line) {
	c.apply(events.Changes{Reservations: []events.Reservation{{
		Name: l.name(), MachineType: l.text("type", ""), Zone: l.text("zone", ""), Count: l.number("count", 0),
	}}})
}

func (c *Cluster) pause(l *line) {
	c.apply(events.Changes{Pause: &events.Pause{ScaleUp: l.flag("up"), ScaleDown: l.flag("down")}})
}

// blind makes a kind unreadable, or with "no-more" readable again.
func (c *Cluster) blind(l *line) {
	if l.flag("no-more") {
		c.Remove(state.FieldProblems, l.name())
		return
	}
	c.apply(events.Changes{Problems: []events.Problem{{Object: l.name(), Message: "forbidden", StopsScaleDown: true}}})
}
