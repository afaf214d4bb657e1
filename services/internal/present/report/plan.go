package report

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"evenkeel.dev/evenkeel/pkg/events"
)

// Group is a node group before a plan.
type Group struct {
	Zone string
	Size int
}

// Plan lays out a plan. Groups, by ID, give the bars of the zones.
func (p *Page) Plan(plan *events.Plan, groups map[string]Group) {
	if len(plan.ScaleUp)+len(plan.ScaleDown)+len(plan.Cancel) == 0 {
		p.Heading(Neutral, "No nodes to add or remove in %s", Count(len(groups), "node group"))
	}
	p.createGroups(plan)
	p.scaleUp(plan)
	p.scaleDown(plan)
	p.disruptions(plan.Disruptions)
	p.Section(Caution, "Delete "+Count(len(plan.DeleteGroups), "node group"), nil, Rows(plan.DeleteGroups, func(d events.DeleteGroup) Row {
		return Row{Cells: []string{d.NodeGroup}, Notes: []string{d.Reason.Message}}
	}))
	p.zones(plan, groups)
	p.Section(Neutral, "Pods whose nodes are coming", []string{"OWNER", "PODS"}, Rows(plan.Awaiting, func(d events.Demand) Row {
		return Row{Cells: []string{d.Owner, strconv.Itoa(d.Count)}}
	}))
	p.Section(Bad, "Pods that get no node", []string{"OWNER", "PODS"}, Rows(plan.Unplaced, func(u events.Unplaced) Row {
		return Row{Cells: []string{u.Owner, strconv.Itoa(u.Count)}, Notes: p.Reasons(u.Reasons)}
	}))
	p.ahead(plan)
	p.staying(plan.Staying)
	p.Section(Neutral, "Groups kept level", nil, Rows(plan.SimilarSets, func(s events.SimilarSet) Row {
		return Row{Cells: []string{p.Names(s.NodeGroups)}}
	}))
	p.Section(Caution, "Groups that only labels keep apart", nil, Rows(plan.NearMisses, func(m events.NearMiss) Row {
		return Row{Cells: []string{p.Names(m.NodeGroups)}, Notes: []string{m.Message}}
	}))
	p.Section(Caution, "Groups that failed to grow", []string{"GROUP", "WHY"}, Rows(plan.Backoffs, func(b events.Backoff) Row {
		return Row{Cells: []string{b.NodeGroup, b.Message}}
	}))
	p.Section(Neutral, "Workloads", []string{"WORKLOAD", "REPLICAS"}, Rows(plan.Workloads, p.Workload))
	p.Section(Caution, "Warnings", nil, Rows(p.Reasons(plan.Warnings), func(line string) Row { return Row{Cells: []string{line}} }))
	p.Section(Bad, "Problems", nil, Rows(plan.Problems, func(problem events.Problem) Row {
		if problem.StopsScaleDown {
			problem.Message += " (this stops scale-down)"
		}
		return Row{Cells: []string{problem.Object}, Notes: []string{problem.Message}}
	}))
}

// Workload is the row of a change to a workload.
func (p *Page) Workload(w events.WorkloadChange) Row {
	row := Row{Cells: []string{w.Workload, Change(w.From, w.To)}}
	for _, s := range w.Subsets {
		row.Notes = append(row.Notes, s.Name+": "+Change(s.From, s.To))
	}
	row.Notes = append(row.Notes, p.Reasons(w.Reasons)...)
	return row
}

// Section writes a heading and a table, unless there are no rows.
func (p *Page) Section(tone Tone, title string, header []string, rows []Row) {
	if len(rows) > 0 {
		p.Heading(tone, "%s", title)
		p.Table(header, rows)
	}
}

// Rows makes a row of each item.
func Rows[T any](items []T, row func(T) Row) []Row {
	all := make([]Row, len(items))
	for i, item := range items {
		all[i] = row(item)
	}
	return all
}

// Change writes a number that may change.
func Change(from, to int) string {
	if from == to {
		return strconv.Itoa(from)
	}
	return fmt.Sprintf("%d → %d", from, to)
}

// Price writes an hourly price, or nothing for an unknown one.
func Price(hourly float64) string {
	switch {
	case hourly == 0:
		return ""
	case max(hourly, -hourly) < 1:
		return strconv.FormatFloat(hourly, 'f', 3, 64)
	}
	return strconv.FormatFloat(hourly, 'f', 2, 64)
}

// AnHour writes an hourly price after a prefix, or nothing if it is unknown.
func AnHour(prefix string, price float64) string {
	if price == 0 {
		return ""
	}
	return prefix + Price(price) + " an hour"
}

// MachineOf says what a new group's machines are.
func MachineOf(create events.CreateGroup) string {
	if create.Spot {
		return "spot " + create.MachineType
	}
	return create.MachineType
}

func (p *Page) createGroups(plan *events.Plan) {
	title, header := "Create "+Count(len(plan.CreateGroups), "node group"), []string{"GROUP", "TYPE", "ZONE", "NODE PRICE", "COPY OF"}
	p.Section(Good, title, header, Rows(plan.CreateGroups, func(c events.CreateGroup) Row {
		return Row{Cells: []string{c.NodeGroup, MachineOf(c), c.Zone, Price(c.Price), c.Model}, Notes: p.Reasons(c.Reasons)}
	}))
}

func (p *Page) scaleUp(plan *events.Plan) {
	nodes := 0
	table := Rows(plan.ScaleUp, func(up events.ScaleUp) Row {
		nodes += up.To - up.From
		return Row{Cells: []string{up.NodeGroup, up.Zone, Change(up.From, up.To), Price(up.Price)}, Notes: p.Reasons(up.Reasons)}
	})
	p.Section(Good, "Add "+Count(nodes, "node")+AnHour(", for ", plan.AddedPrice), []string{"GROUP", "ZONE", "SIZE", "PRICE"}, table)
}

func (p *Page) scaleDown(plan *events.Plan) {
	title := "Remove " + Count(len(plan.ScaleDown), "node") + AnHour(", saving ", plan.RemovedPrice)
	p.Section(Caution, title, []string{"NODE", "GROUP", "EVICTIONS", "SAVING"}, Rows(plan.ScaleDown, func(down events.ScaleDown) Row {
		cells := []string{down.Node, down.NodeGroup, strconv.Itoa(len(down.Evictions)), Price(down.Saving)}
		return Row{Cells: cells, Notes: p.Reasons(down.Reasons)}
	}))
	title = "Delete " + Count(len(plan.Cancel), "machine") + " without a node"
	p.Section(Caution, title, []string{"MACHINE", "GROUP"}, Rows(plan.Cancel, func(c events.Cancel) Row {
		return Row{Cells: []string{c.Machine, c.NodeGroup}, Notes: []string{c.Reason.Message}}
	}))
}

func (p *Page) zones(plan *events.Plan, groups map[string]Group) {
	from, to := map[string]int{}, map[string]int{}
	for _, g := range groups {
		from[g.Zone] += g.Size
		to[g.Zone] += g.Size
	}
	for _, up := range plan.ScaleUp {
		to[cmp.Or(groups[up.NodeGroup].Zone, up.Zone)] += up.To - up.From
	}
	for _, down := range plan.ScaleDown {
		to[groups[down.NodeGroup].Zone]--
	}
	for _, cancel := range plan.Cancel {
		to[groups[cancel.NodeGroup].Zone]--
	}
	most := 0
	for zone := range to {
		most = max(most, from[zone], to[zone])
	}
	p.Section(Neutral, "Nodes by zone", nil, Rows(slices.Sorted(maps.Keys(to)), func(zone string) Row {
		return Row{Cells: []string{cmp.Or(zone, "(no zone)"), Change(from[zone], to[zone]), Bar(from[zone], to[zone], most)}}
	}))
}

// staying counts nodes by blocker, unless every node was asked for.
func (p *Page) staying(nodes []events.Staying) {
	const title = "Nodes that stay"
	if p.all {
		p.Section(Neutral, title, []string{"NODE", "GROUP"}, Rows(nodes, func(s events.Staying) Row {
			return Row{Cells: []string{s.Node, s.NodeGroup}, Notes: p.Reasons(s.Blockers)}
		}))
		return
	}
	counts, examples := map[string]int{}, map[string]string{}
	for _, s := range nodes {
		for _, b := range OnePerCode(s.Blockers) {
			counts[b.Code]++
			examples[b.Code] = cmp.Or(examples[b.Code], s.Node+": "+b.Message)
		}
	}
	codes := slices.SortedFunc(maps.Keys(counts), func(a, b string) int { return cmp.Or(counts[b]-counts[a], cmp.Compare(a, b)) })
	p.Section(Neutral, title+" (--all lists each)", []string{"BECAUSE", "NODES", "FOR EXAMPLE"}, Rows(codes, func(code string) Row {
		return Row{Cells: []string{code, strconv.Itoa(counts[code]), examples[code]}}
	}))
}

// Placement says what a nomination does at its node, such as "nominate 3 pods".
func Placement(p events.Placement) string {
	var steps []string
	if len(p.Withdrawn) > 0 {
		steps = append(steps, "withdraw "+Count(len(p.Withdrawn), "pod"))
	}
	if len(p.Pods) > 0 {
		steps = append(steps, "nominate "+Count(len(p.Pods), "pod"))
	}
	if p.Open {
		steps = append(steps, "lift the placing taint")
	}
	return strings.Join(steps, ", ")
}
