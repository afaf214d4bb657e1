package chaos_test

import (
	"fmt"
	"path"
	"slices"
	"strings"
	"testing"
	"time"

	"evenkeel.dev/evenkeel/pkg/events"
)

// memory is how long ago a pod may have been wanted, or a node ordered away, and still explain a purchase.
const memory = time.Minute

// longestHold is how long a node may keep the placing taint, or a pod one nomination.
// It covers a storm that takes every actuator away, or stops the API server.
const longestHold = 90 * time.Second

// history is what was seen of a run.
type history struct {
	resizes      []resize
	evictions    []eviction
	groupChanges []groupChange
	// lostPods are the protected pods that ended before the load ended them.
	lostPods []string
	demands  []demand
	plans    []*events.Plan
	// taints and nominations are those of steering, by node and by pod.
	taints, nominations holds
}

// holds are the times for which things have held. One that still does has no end.
type holds map[string]struct{ from, until time.Time }

func (h holds) note(name string, holding bool) {
	switch hold, known := h[name]; {
	case holding && (!known || !hold.until.IsZero()):
		hold.from, hold.until = time.Now(), time.Time{}
		h[name] = hold
	case !holding && known && hold.until.IsZero():
		hold.until = time.Now()
		h[name] = hold
	}
}

// stuck returns those that never ended, or took too long.
func (h holds) stuck() (names []string) {
	for name, hold := range h {
		if hold.until.IsZero() || hold.until.Sub(hold.from) > longestHold {
			names = append(names, name)
		}
	}
	return names
}

func (h holds) longest() (longest time.Duration) {
	for _, hold := range h {
		longest = max(longest, hold.until.Sub(hold.from))
	}
	return longest.Round(100 * time.Millisecond)
}

type resize struct {
	at       time.Time
	group    string
	from, to int
	sizes    map[string]int // of all groups, afterwards
	// machines were not being deleted beforehand, and marked are those of the group that were to go first.
	machines, marked []string
}

// groupChange is the creation or deletion of a group.
type groupChange struct {
	at       time.Time
	group    string
	deleted  bool
	machines int
}

type eviction struct {
	at        time.Time
	pod, node string
}

// demand is a number of batch pods, each of which fills a node, and when it last held.
type demand struct {
	pods        int
	from, until time.Time
}

func (r resize) String() string {
	return fmt.Sprintf("at %s %s went from %d to %d", r.at.Format(time.TimeOnly), r.group, r.from, r.to)
}

// violations says how the history breaks the invariants.
func (h history) violations() (found []string) {
	complain := func(format string, args ...any) { found = append(found, fmt.Sprintf(format, args...)) }
	used := map[string]bool{}
	for _, r := range h.resizes {
		if r.to < r.from {
			if ordered := slices.DeleteFunc(slices.Clone(r.marked),
				func(m string) bool { return h.removal(m, r.at) == nil }); len(ordered) < r.from-r.to {
				complain("no plan: %s, with orders for only %v", r, ordered)
			}
			continue
		}
		switch orders := h.growths(r); {
		case len(orders) == 0:
			complain("no plan: %s", r)
		case used[orders[len(orders)-1]]:
			complain("bought twice: %s, by an order that was carried out before", r)
		default:
			used[orders[slices.IndexFunc(orders, func(order string) bool { return !used[order] })]] = true
		}
		if have, need := total(r.sizes, batch), h.need(r); strings.HasPrefix(r.group, batch) && have > need {
			complain("bought twice: %s, which made %d nodes where %d were needed", r, have, need)
		}
		if r.to > maximum(r.group) || total(r.sizes, "") > maxNodes {
			complain("limit passed: %s, which made %v", r, r.sizes)
		}
	}
	for _, change := range h.groupChanges {
		if change.machines > 0 || !strings.HasPrefix(change.group, created) {
			complain("group lost: %+v", change)
		} else if !h.ordered(change) {
			complain("no plan: %+v", change)
		}
	}
	for _, e := range h.evictions {
		if isProtected(e.pod) {
			complain("protected pod evicted: %s", e.pod)
		} else if h.removal(e.node, e.at) == nil {
			complain("no plan: at %s %s was evicted from %s", e.at.Format(time.TimeOnly), e.pod, e.node)
		}
	}
	for _, pod := range h.lostPods {
		complain("protected pod lost: %s", pod)
	}
	for _, node := range h.taints.stuck() {
		complain("node left tainted: %s", node)
	}
	for _, nomination := range h.nominations.stuck() {
		complain("stale nomination: %s", nomination)
	}
	return found
}

// ordered says whether a recent plan asks for a change.
func (h history) ordered(change groupChange) bool {
	return slices.ContainsFunc(h.plans, func(plan *events.Plan) bool {
		creates := slices.ContainsFunc(plan.CreateGroups, func(c events.CreateGroup) bool { return c.Name == change.group })
		deletes := slices.ContainsFunc(plan.DeleteGroups, func(d events.DeleteGroup) bool { return path.Base(d.NodeGroup) == change.group })
		age := change.at.Sub(plan.Time.Std())
		return age >= 0 && age < memory && (creates && !change.deleted || deletes && change.deleted)
	})
}

// growths returns the orders from before a resize that ask for it, oldest first.
func (h history) growths(r resize) (orders []string) {
	for _, plan := range h.plans {
		for _, up := range plan.ScaleUp {
			age := r.at.Sub(plan.Time.Std())
			if age >= 0 && age < memory && sameGroup(up.NodeGroup, r.group) && up.From == r.from && up.To == r.to {
				orders = append(orders, up.Order)
			}
		}
	}
	return orders
}

// sameGroup compares an ID with a name, which the played clouds write without the hyphen.
func sameGroup(id, name string) bool {
	return path.Base(id) == name || path.Base(id) == strings.ReplaceAll(name, "-", "")
}

// removal returns the last plan before a time that orders a machine away, which is named as its node is.
func (h history) removal(machine string, before time.Time) *events.Plan {
	for _, plan := range slices.Backward(h.plans) {
		removes := func(d events.ScaleDown) bool { return path.Base(d.Machine) == machine || d.Node == machine }
		if !plan.Time.Std().After(before) && (slices.ContainsFunc(plan.ScaleDown, removes) ||
			slices.ContainsFunc(plan.Cancel, func(c events.Cancel) bool { return path.Base(c.Machine) == machine })) {
			return plan
		}
	}
	return nil
}

// need is the most batch nodes that a purchase can rightly lead to: one for each
// pod at the recent peak, and one for each node that is still there but ordered away.
func (h history) need(r resize) (nodes int) {
	for _, d := range h.demands {
		if d.from.Before(r.at) && (d.until.IsZero() || r.at.Sub(d.until) < memory) {
			nodes = max(nodes, d.pods)
		}
	}
	for _, machine := range r.machines {
		if plan := h.removal(machine, r.at); strings.HasPrefix(machine, batch) && plan != nil && r.at.Sub(plan.Time.Std()) < memory {
			nodes++
		}
	}
	return nodes
}

func total(sizes map[string]int, prefix string) (nodes int) {
	for group, size := range sizes {
		if strings.HasPrefix(group, prefix) {
			nodes += size
		}
	}
	return nodes
}

func TestEachInvariantCanFail(t *testing.T) {
	start := time.Now()
	later := start.Add(time.Second)
	grow := func(group string, to int, others int) resize {
		return resize{at: later, group: group, to: to, sizes: map[string]int{group: to, "batch-b": others}}
	}
	plans := []*events.Plan{{
		Time: events.At(start),
		ScaleUp: []events.ScaleUp{
			{Order: "1", NodeGroup: "MachineDeployment/default/batch-a", To: 2},
			{Order: "2", NodeGroup: "MachineDeployment/default/web-a", To: 2},
			{Order: "3", NodeGroup: "MachineDeployment/default/web-a", To: 3},
		},
		ScaleDown:    []events.ScaleDown{{Machine: "default/web-a-1"}},
		CreateGroups: []events.CreateGroup{{Name: created + "new"}},
		DeleteGroups: []events.DeleteGroup{{NodeGroup: "MachineDeployment/default/" + created + "old"}},
	}}
	for _, test := range []struct {
		want string
		history
	}{
		{"", history{
			resizes:   []resize{grow("batch-a", 2, 0), {at: later, group: "web-a", from: 1, marked: []string{"web-a-1"}}},
			evictions: []eviction{{later, "web-x", "web-a-1"}},
		}},
		{"bought twice", history{resizes: []resize{grow("batch-a", 2, 0), grow("batch-a", 2, 0)}}},
		{"bought twice", history{resizes: []resize{grow("batch-a", 2, 1)}}},
		{"limit passed", history{resizes: []resize{grow("web-a", 3, 0)}}},
		{"limit passed", history{resizes: []resize{grow("web-a", 2, maxNodes-1)}}},
		{"no plan", history{resizes: []resize{grow("web-a", 1, 0)}}},
		{"no plan", history{resizes: []resize{{at: later, group: "web-a", from: 2, marked: []string{"web-a-1", "web-a-2"}}}}},
		{"no plan", history{evictions: []eviction{{later, "web-x", "web-a-2"}}}},
		{"", history{groupChanges: []groupChange{{later, created + "new", false, 0}, {later, created + "old", true, 0}}}},
		{"no plan, no plan", history{groupChanges: []groupChange{{later, created + "new", true, 0}, {later, created + "old", false, 0}}}},
		{"group lost, group lost", history{groupChanges: []groupChange{{later, created + "old", true, 1}, {later, "web-a", true, 0}}}},
		{"protected pod evicted", history{evictions: []eviction{{later, "guarded-1-x", "web-a-1"}}}},
		{"protected pod lost", history{lostPods: []string{"pinned-1-x"}}},
		{"", history{taints: holds{"web-a-1": {start, later}}, nominations: holds{"web-x": {start, later}}}},
		{"node left tainted", history{taints: holds{"web-a-1": {from: start}}}},
		{"stale nomination", history{nominations: holds{"web-x": {start, later.Add(longestHold)}}}},
	} {
		test.plans, test.demands = plans, []demand{{pods: 2, from: start}}
		var kinds []string
		found := test.violations()
		for _, violation := range found {
			kind, _, _ := strings.Cut(violation, ":")
			kinds = append(kinds, kind)
		}
		if strings.Join(kinds, ", ") != test.want {
			t.Errorf("got %q, want %q", found, test.want)
		}
	}
}
