package watcher

import (
	"encoding/json"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/kube"
	"evenkeel.dev/evenkeel/services/internal/provider"
)

const (
	// maxObjectBytes is what one object may take of an event. Plans and groupings quote objects, and must fit in one too.
	maxObjectBytes = events.MaxBytes / 4
	// An object of at most smallBytes needs no measuring, and a stand-in keeps the fields that are no larger.
	smallBytes = 16 << 10
	// maxTextBytes is what is kept of a message.
	maxTextBytes = 4 << 10
	tooLarge     = "it is too large for the log"
)

// standIn is what is said of an object in place of all that it holds.
type standIn struct {
	ref     events.Ref
	Objects events.Changes
}

func (s standIn) Ref() events.Ref { return s.ref }

func (s standIn) AddTo(c *events.Changes) {
	c.Pods, c.Nodes = append(c.Pods, s.Objects.Pods...), append(c.Nodes, s.Objects.Nodes...)
	c.Budgets = append(c.Budgets, s.Objects.Budgets...)
}

func fits(objects events.Changes) bool {
	e, err := events.Encode(&objects, "0", "/", time.Now())
	return err == nil && len(e.Data()) <= maxObjectBytes
}

// ifSmall returns the zero value in place of a large one.
func ifSmall[T any](value T) (kept T) {
	if encoded, err := json.Marshal(value); err == nil && len(encoded) <= smallBytes {
		return value
	}
	return kept
}

func shorten(text string) string {
	return strings.ToValidUTF8(text[:min(len(text), maxTextBytes)], "")
}

// withinLimit gives an object that is too large a stand-in, which holds only what the object itself
// could hold, and a problem. Both are the object's own facts, and so go when it goes or shrinks.
func withinLimit(kind kube.Kind) kube.Kind {
	limited := kind
	limited.Convert = func(o kube.Object) kube.Converted { return convert(kind, o) }
	return limited
}

func convert(kind kube.Kind, o kube.Object) kube.Converted {
	converted := kind.Convert(o)
	if sized, ok := o.(interface{ Size() int }); ok && sized.Size() <= smallBytes {
		return converted
	}
	var whole events.Changes
	for i, fact := range converted.Facts {
		var alone events.Changes
		if fact.AddTo(&alone); len(alone.Problems) > 0 { // it may quote the object
			alone.Problems[0].Message = shorten(alone.Problems[0].Message)
			converted.Facts[i] = kube.ProblemFact(alone.Problems[0])
		}
	}
	if kube.AddAll(&whole, converted.Facts); converted.Shape != nil {
		whole.Shapes = []events.Shape{*converted.Shape}
	}
	if fits(whole) {
		return converted
	}
	less, consequence := reduce(converted.Facts[0].Ref(), whole)
	name := kind.Name + "/" + strings.TrimPrefix(o.GetNamespace()+"/"+o.GetName(), "/")
	less.Facts = append(less.Facts, kube.ProblemFact(events.Problem{Object: name, Message: tooLarge + ", so " + consequence}))
	return less
}

func reduce(ref events.Ref, whole events.Changes) (less kube.Converted, consequence string) {
	only := func(objects events.Changes) []kube.Fact { return []kube.Fact{standIn{ref, objects}} }
	switch {
	case len(whole.Pods) > 0 && whole.Pods[0].Node == "":
		return less, "no node is added for it"
	case len(whole.Pods) > 0:
		pod, shape := reducePod(whole.Pods[0], whole.Shapes[0])
		return kube.Converted{Shape: &shape, Facts: only(events.Changes{Pods: []events.Pod{pod}})}, "its node stays"
	case len(whole.Nodes) > 0:
		return kube.Converted{Facts: only(events.Changes{Nodes: []events.Node{reduceNode(whole.Nodes[0])}})}, "it counts as suspended"
	case len(whole.Budgets) > 0:
		budgets := []events.Budget{reduceBudget(whole.Budgets[0])}
		return kube.Converted{Facts: only(events.Changes{Budgets: budgets})}, "no pod that it may cover is evicted"
	}
	return less, "it is left out"
}

// reducePod keeps what other pods must reckon with.
func reducePod(p events.Pod, s events.Shape) (events.Pod, events.Shape) {
	id := "part-of-" + s.ID
	shape := events.Shape{
		ID: id, Rules: id, Namespace: s.Namespace, Priority: s.Priority, Requests: reduceResources(s.Requests),
		Labels: ifSmall(s.Labels), HostPorts: ifSmall(s.HostPorts), AntiAffinity: ifSmall(s.AntiAffinity),
	}
	return events.Pod{
		Name: p.Name, UID: p.UID, Shape: id, Owner: ifSmall(p.Owner), Node: p.Node, Created: p.Created, GoneBy: p.GoneBy,
		Claims: ifSmall(p.Claims), Daemon: p.Daemon, Mirror: p.Mirror, TooLarge: true,
	}, shape
}

func reduceResources(all events.Resources) events.Resources {
	if kept := ifSmall(all); kept != nil {
		return kept
	}
	return events.Resources{"cpu": all["cpu"], "memory": all["memory"]}
}

// reduceNode gives a suspended node, which is neither removed, nor given pods, nor taken as a pattern for new ones.
func reduceNode(n events.Node) events.Node {
	labels := map[string]string{}
	for _, key := range []string{corev1.LabelHostname, corev1.LabelTopologyZone, corev1.LabelTopologyRegion} {
		if value, has := n.Labels[key]; has {
			labels[key] = value
		}
	}
	return events.Node{
		Name: n.Name, ProviderID: ifSmall(n.ProviderID), Machine: ifSmall(n.Machine), Created: n.Created, Labels: labels,
		Capacity: reduceResources(n.Capacity), Allocatable: reduceResources(n.Allocatable),
		Deleting: n.Deleting, Virtual: n.Virtual, Cordoned: true, Suspended: true,
	}
}

// reduceBudget drops requirements, which can only make a budget cover more.
func reduceBudget(b events.Budget) events.Budget {
	var kept []events.Requirement
	if b.Selector != nil {
		kept = slices.DeleteFunc(slices.Clone(b.Selector.Requirements), func(r events.Requirement) bool { return ifSmall(&r) == nil })
	}
	return events.Budget{Name: b.Name, Selector: &events.Selector{Requirements: ifSmall(kept)}}
}

// fitInventory is withinLimit for what a provider has. A group that is too large is paused.
func fitInventory(inventory provider.Inventory) provider.Inventory {
	groups, machines, problems := slices.Clone(inventory.NodeGroups), slices.Clone(inventory.Machines), slices.Clone(inventory.Problems)
	for i, g := range groups {
		if ifSmall(&g) == nil && !fits(events.Changes{NodeGroups: groups[i : i+1]}) {
			groups[i] = events.NodeGroup{ID: g.ID, Name: g.Name, Min: g.Min, Max: g.Max, Target: g.Target, Paused: tooLarge}
			problems = append(problems, events.Problem{Object: g.ID, Message: tooLarge + ", so it is left alone"})
		}
	}
	for i := range machines {
		m := &machines[i]
		m.Failure, m.ProviderID, m.Node = shorten(m.Failure), shorten(m.ProviderID), shorten(m.Node)
		if m.Notice != nil {
			m.Notice = &events.Notice{Kind: m.Notice.Kind, Deadline: m.Notice.Deadline, Message: shorten(m.Notice.Message)}
		}
	}
	for i := range problems {
		problems[i].Message = shorten(problems[i].Message)
	}
	inventory.NodeGroups, inventory.Machines, inventory.Problems = groups, machines, problems
	return inventory
}
