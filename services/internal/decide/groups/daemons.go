package groups

import (
	"maps"
	"slices"
	"strings"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/selector"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
)

var onePod = events.Resources{"pods": 1}

// daemon is a DaemonSet, or another controller that puts a pod on every node.
type daemon struct {
	// owner is its key in a sample's Residents, and name is empty unless it is a DaemonSet of the state.
	owner, name string
	shape       *events.Shape
	selects     selector.NodeMatcher
	// requests are those of its pod after admission.
	requests events.Resources
}

type daemons struct {
	all []daemon
	// readable says that some DaemonSet is known, so that one which is not has been deleted.
	readable bool
}

// daemonOwner keeps the DaemonSets of other API groups apart from Kubernetes' own. It is empty for a static pod.
func daemonOwner(p *state.Pod) string {
	if p.Mirror {
		return ""
	}
	if p.OwnerGroup != "" {
		return p.OwnerGroup + "/" + p.Owner
	}
	return p.Owner
}

// runningDaemon is the pods of one owner.
type runningDaemon struct {
	shape *events.Shape
	least events.Resources
	nodes map[string]bool
}

func daemonsOf(c *state.Cluster, members []Member) daemons {
	running := runningDaemons(c, members)
	d := daemons{readable: len(c.DaemonSets) > 0}
	for _, name := range slices.Sorted(maps.Keys(c.DaemonSets)) {
		set := c.DaemonSets[name]
		known := newDaemon("DaemonSet/"+name, &set.Shape, Admitted(c, &set.Shape, set.Unstated, set.UnstatedAtInit))
		known.name = name
		// Admission can add more, such as a sidecar, to all of its pods.
		if pods := running[known.owner]; pods != nil {
			known.requests = higher(known.requests, pods.least)
			delete(running, known.owner)
		}
		d.all = append(d.all, known)
	}
	for _, owner := range slices.Sorted(maps.Keys(running)) {
		// A pod does not show its template's node affinity, so only an owner that skips no node is expected on a new one.
		pods := running[owner]
		inferred := newDaemon(owner, pods.shape, pods.least)
		skips := func(m Member) bool {
			return m.Phase == Ready && !m.Virtual && !pods.nodes[m.Name] && inferred.runsOn(m.Labels, m.Taints, m.Allocatable)
		}
		if !slices.ContainsFunc(members, skips) {
			d.all = append(d.all, inferred)
		}
	}
	d.all = slices.DeleteFunc(d.all, func(one daemon) bool { return c.Expendable(one.shape) })
	return d
}

func newDaemon(owner string, shape *events.Shape, requests events.Resources) daemon {
	return daemon{owner: owner, shape: shape, selects: selector.Nodes(shape.NodeSelector, shape.NodeAffinity),
		requests: higher(requests, onePod)}
}

func runningDaemons(c *state.Cluster, members []Member) map[string]*runningDaemon {
	running := map[string]*runningDaemon{}
	for _, m := range members {
		for _, p := range c.Loads[m.Name].Daemons {
			if p.GoneBy != 0 || daemonOwner(p) == "" {
				continue
			}
			pods := running[daemonOwner(p)]
			if pods == nil {
				pods = &runningDaemon{shape: p.Spec, least: maps.Clone(p.Spec.Requests), nodes: map[string]bool{}}
				running[daemonOwner(p)] = pods
			}
			if p.Spec != pods.shape {
				lower(pods.least, p.Spec.Requests)
			}
			if p.Spec.ID < pods.shape.ID { // pods come in no fixed order
				pods.shape = p.Spec
			}
			pods.nodes[m.Name] = true
		}
	}
	return running
}

// Admitted returns the requests of a template's pod once its namespace's LimitRanges have filled them in.
func Admitted(c *state.Cluster, shape *events.Shape, unstated map[string]int, unstatedAtInit []string) events.Resources {
	var defaults events.Resources
	for name, limits := range c.LimitRanges {
		if strings.HasPrefix(name, shape.Namespace+"/") {
			defaults = higher(defaults, limits.DefaultRequests) // which of several wins is not defined
		}
	}
	requests := higher(shape.Requests, nil)
	for name, amount := range defaults {
		requests[name] += amount * int64(unstated[name])
		if slices.Contains(unstatedAtInit, name) {
			requests[name] = max(requests[name], amount)
		}
	}
	return requests
}

func (d daemon) runsOn(labels map[string]string, taints []events.Taint, allocatable events.Resources) bool {
	_, tainted := selector.Untolerated(taints, d.shape.Tolerations)
	fits := d.requests["cpu"] <= allocatable["cpu"] && d.requests["memory"] <= allocatable["memory"]
	return fits && !tainted && d.selects(newHostname, labels)
}

// addTo gives a template the pods that come with a node. The sample is nil if the group has shown no node.
func (d daemons) addTo(t *events.Template, sample *events.Sample) {
	pods := map[string]events.Resources{}
	for _, one := range d.all {
		if (one.name != "" || sample == nil) && one.runsOn(t.Labels, t.Taints, t.Allocatable) {
			pods[one.owner] = one.requests
			if one.name != "" {
				t.DaemonSets = append(t.DaemonSets, one.name)
			}
		}
	}
	if sample != nil {
		for owner, requests := range sample.Residents {
			if pods[owner] != nil || !strings.HasPrefix(owner, "DaemonSet/") || !d.readable || d.inferred(owner) {
				pods[owner] = higher(pods[owner], requests)
			}
		}
	}
	t.Overhead = events.Resources{}
	for _, requests := range pods {
		state.Add(t.Overhead, requests, 1)
	}
}

func (d daemons) inferred(owner string) bool {
	return slices.ContainsFunc(d.all, func(one daemon) bool { return one.owner == owner && one.name == "" })
}
