package audit

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"evenkeel.dev/evenkeel/pkg/bus"
	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/list"
	"evenkeel.dev/evenkeel/services/internal/present/objectname"
	"evenkeel.dev/evenkeel/services/internal/present/owner"
	"evenkeel.dev/evenkeel/services/internal/present/report"
)

// Filter selects what matches all the fields that are set. A name may be whole,
// as "Kind/namespace/name", or leave out its first parts.
type Filter struct {
	Since, Until               time.Time
	Group, Node, Workload, Pod string
	// Namespace keeps what concerns the pods and workloads that are in it.
	Namespace string

	// seen knows whether the pods that Pod names are waiting.
	seen *objects
}

func (f Filter) matches(group, node string, workloads ...string) bool {
	if f.Namespace != "" {
		if workloads = list.Keep(workloads, f.inNamespace); len(workloads) == 0 {
			return false
		}
	}
	isThePod := func(id string) bool { return strings.HasPrefix(id, "Pod/") && named(f.Pod, id) }
	return named(f.Group, group) && named(f.Node, node) && named(f.Workload, workloads...) &&
		(f.Pod == "" || slices.ContainsFunc(workloads, isThePod))
}

// inNamespace takes an ID as Kind/namespace/name.
func (f Filter) inNamespace(id string) bool {
	_, name, _ := strings.Cut(id, "/")
	return f.Namespace == "" || strings.HasPrefix(name, f.Namespace+"/")
}

// follows says whether the filter names a pod, given as namespace/name.
func (f Filter) follows(pod string) bool {
	return f.Pod != "" && named(f.Pod, pod) && f.inNamespace("Pod/"+pod)
}

// ofOwners returns the workloads behind the owners of pending pods, and the filter's pod if it is among those.
func (f Filter) ofOwners(owners ...string) []string {
	all := owner.WithParents(owners...)
	if f.seen == nil {
		return all
	}
	for pod, its := range f.seen.waiting {
		if slices.Contains(owners, its) {
			all = append(all, "Pod/"+pod)
		}
	}
	return all
}

func named(name string, ids ...string) bool {
	return name == "" || slices.ContainsFunc(ids, func(id string) bool { return objectname.Matches(id, name) })
}

// order is one thing that a plan says. Only those that the actuator answers have an ID.
type order struct {
	id, verb, object, detail string
	reasons                  []events.Reason
	// price is what it adds an hour, or saves if negative.
	price float64
}

func (o order) String() string { return strings.TrimSpace(o.verb + " " + o.object + " " + o.detail) }

func (f Filter) orders(plan *events.Plan) (orders []order) {
	owners := map[string][]string{}
	for _, up := range plan.ScaleUp {
		for _, demand := range up.For {
			owners[up.NodeGroup] = append(owners[up.NodeGroup], demand.Owner)
		}
	}
	for _, create := range plan.CreateGroups {
		if f.matches(create.NodeGroup, "", f.ofOwners(owners[create.NodeGroup]...)...) {
			orders = append(orders, order{create.Order, "create", create.NodeGroup, "of " + report.MachineOf(create), create.Reasons, 0})
		}
	}
	for _, deletion := range plan.DeleteGroups {
		if f.matches(deletion.NodeGroup, "") {
			orders = append(orders, order{deletion.Order, "delete", deletion.NodeGroup, "", []events.Reason{deletion.Reason}, 0})
		}
	}
	for _, up := range plan.ScaleUp {
		if f.matches(up.NodeGroup, "", f.ofOwners(owners[up.NodeGroup]...)...) {
			orders = append(orders, order{up.Order, "grow", up.NodeGroup, report.Change(up.From, up.To), up.Reasons, up.Price})
		}
	}
	for _, down := range plan.ScaleDown {
		if f.matches(down.NodeGroup, down.Node, owner.PodsAndWorkloads(down.Evictions)...) {
			orders = append(orders, order{down.Order, "remove", down.Node, "of " + down.NodeGroup, down.Reasons, -down.Saving})
		}
	}
	for _, cancel := range plan.Cancel {
		if f.matches(cancel.NodeGroup, cancel.Machine) {
			orders = append(orders, order{cancel.Order, "cancel", cancel.Machine, "of " + cancel.NodeGroup, []events.Reason{cancel.Reason}, 0})
		}
	}
	return orders
}

// conditions returns what a plan says that is no order: pods without a node, and why the chosen node stays.
func (f Filter) conditions(plan *events.Plan) (conditions []order) {
	for _, u := range plan.Unplaced {
		if f.matches(f.Group, "", f.ofOwners(u.Owner)...) &&
			(f.Group == "" || slices.ContainsFunc(u.Reasons, func(r events.Reason) bool { return named(f.Group, r.NodeGroup) })) {
			conditions = append(conditions, order{"", "no node for", u.Owner, report.Count(u.Count, "pod"), u.Reasons, 0})
		}
	}
	for _, s := range plan.Staying {
		if f.Node != "" && f.matches(s.NodeGroup, s.Node) {
			conditions = append(conditions, order{"", "keep", s.Node, "", s.Blockers, 0})
		}
	}
	return conditions
}

// plan lists a plan if it has an order that matches, or a condition that is news.
func (a *auditor) plan(m bus.Message, plan *events.Plan) error {
	// A creation is repeated until its group shows, and listed once.
	orders := slices.DeleteFunc(a.Filter.orders(plan), func(o order) bool { return o.verb == "create" && a.created[o.object] == o.id })
	for _, o := range orders {
		if a.orders[o.id] = o; o.verb == "create" {
			a.created[o.object] = o.id
		}
	}
	for _, release := range plan.Release {
		if _, listed := a.orders[release.Order]; listed || a.Filter.matches("", release.Node) {
			orders = append(orders, order{"", "release", release.Node, "", []events.Reason{release.Reason}, 0})
		}
	}
	orders = append(orders, a.disruptions(plan)...)
	for _, p := range plan.Placements {
		// A burst has hundreds, so they are listed only when asked for.
		asked := a.Options.All || a.Filter.Node != "" || a.Filter.Workload != "" || a.Filter.Pod != ""
		if asked && a.Filter.matches("", p.Node, owner.PodsAndWorkloads(slices.Concat(p.Pods, p.Withdrawn))...) {
			orders = append(orders, order{"", "steer to", p.Node, report.Placement(p), nil, 0})
		}
	}
	var standing []string
	for _, c := range a.Filter.conditions(plan) {
		key := c.String()
		for _, reason := range c.reasons {
			key += " " + reason.Code
		}
		if standing = append(standing, key); a.Options.All || !slices.Contains(a.standing, key) {
			orders = append(orders, c)
		}
	}
	if !plan.ScaleUpOnly || a.Filter.Node == "" {
		a.standing = standing
	}
	if len(orders) == 0 && (!a.Options.All || !a.Filter.matches("", "")) {
		return nil
	}
	return a.write(m, plan, entry{report.Neutral, "plan " + plan.ID + prices(orders), func(p *report.Page) (rows []report.Row) {
		for _, o := range orders {
			row := report.Row{Cells: []string{o.verb, o.object, o.detail}, Notes: p.Reasons(o.reasons)}
			if pods := evictions(plan, o, a.Filter); len(pods) > 0 {
				row.Notes = slices.Insert(row.Notes, 0, "evicts "+p.Names(pods))
			}
			rows = append(rows, row)
		}
		return rows
	}})
}

// disruptions lists each replacement once for each of its stages.
func (a *auditor) disruptions(plan *events.Plan) (orders []order) {
	stages := map[string]string{}
	for _, d := range plan.Disruptions {
		if stages[d.ID] = d.Stage; !report.Replaces(d) || d.ID != "" && a.stages[d.ID] == d.Stage {
			continue
		}
		if slices.ContainsFunc(d.Nodes, func(node string) bool { return a.Filter.matches("", node) }) {
			detail := strings.TrimSuffix(d.Reason.Code+", "+d.Stage+", "+report.Deadline(d), ", ")
			orders = append(orders, order{"", "disrupt", strings.Join(d.Nodes, ", "), detail, nil, 0})
		}
	}
	a.stages = stages
	return orders
}

// evictions returns the pods that an order evicts, with the filter's first.
func evictions(plan *events.Plan, o order, f Filter) []string {
	at := slices.IndexFunc(plan.ScaleDown, func(down events.ScaleDown) bool { return o.verb == "remove" && down.Node == o.object })
	if at < 0 {
		return nil
	}
	asked := func(pod string) bool { return f.matches(f.Group, f.Node, owner.PodsAndWorkloads([]string{pod})...) }
	pods := plan.ScaleDown[at].Evictions
	return slices.Concat(list.Keep(pods, asked), list.Keep(pods, func(pod string) bool { return !asked(pod) }))
}

func prices(orders []order) string {
	var added, saved float64
	for _, o := range orders {
		added, saved = added+max(o.price, 0), saved-min(o.price, 0)
	}
	return report.AnHour(", adding ", added) + report.AnHour(", saving ", saved)
}

func (a *auditor) outcome(m bus.Message, outcome *events.Outcome) error {
	o, listed := a.orders[outcome.Order]
	if outcome.Result != events.Evicting {
		delete(a.orders, outcome.Order)
	}
	if !listed && !a.Filter.matches(outcome.NodeGroup, outcome.Node) {
		return nil
	}
	tone := report.Caution
	switch outcome.Result {
	case events.Applied:
		tone = report.Good
	case events.Failed, events.OutOfStock:
		tone = report.Bad
	}
	title := fmt.Sprintf("%s: %s (plan %s)", outcome.Result, cmp.Or(o.String(), outcome.Node, outcome.NodeGroup), outcome.Plan)
	if outcome.Message != "" {
		title += ": " + outcome.Message
	}
	return a.write(m, outcome, entry{tone: tone, title: title})
}

func (a *auditor) workload(m bus.Message, change *events.WorkloadChange) error {
	if !a.Filter.matches("", "", change.Workload) {
		return nil
	}
	title := "workload change"
	if change.DryRun {
		title += ", not applied"
	}
	return a.write(m, change, entry{report.Neutral, title, func(p *report.Page) []report.Row {
		row := p.Workload(*change)
		row.Cells = slices.Insert(row.Cells, 0, "scale")
		return []report.Row{row}
	}})
}
