package scenario

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/census"
	"evenkeel.dev/evenkeel/services/internal/decide/groups"
	"evenkeel.dev/evenkeel/services/internal/decide/plan"
	"evenkeel.dev/evenkeel/services/internal/present/report"
)

// preview prints a plan's orders and unplaced pods; "why" adds the sentences, and "stays" the nodes that stay.
func (c *Cluster) preview(l *line) {
	p := plan.Preview(c.State, c.Now)
	printOrders(l, "", p)
	printUnchanged(l, p)
	for _, why := range p.Warnings {
		printReasons(l, "warning", []events.Reason{why})
	}
	for _, problem := range p.Problems {
		l.print("problem %s: %s", problem.Object, problem.Message)
	}
	l.orNothing()
}

// runFor prints what is ordered during a time, and how the last plans leave things; "steering" adds the placements.
func (c *Cluster) runFor(l *line) {
	from := len(c.History)
	c.Run(parsed(l, l.name(), time.ParseDuration))
	for _, step := range c.History[from:] {
		if step.Plan != nil {
			printOrders(l, fmt.Sprint(step.At.Sub(Start).Truncate(time.Second), " "), step.Plan)
		}
	}
	printUnchanged(l, &c.standing)
	l.orNothing()
}

func (l *line) orNothing() {
	l.flag("steering")
	l.flag("why") // allowed also where there is nothing to explain
	if len(l.out) == 0 {
		l.print("nothing")
	}
}

func printOrders(l *line, when string, p *events.Plan) {
	brief := func(text string, reasons ...events.Reason) {
		if !l.flag("why") {
			reasons = nil
		}
		printReasons(l, when+text, reasons)
	}
	for _, o := range p.Cancel {
		brief("cancel "+o.Machine, o.Reason)
	}
	for _, o := range p.Release {
		brief("release "+o.Node, o.Reason)
	}
	for _, o := range p.DeleteGroups {
		brief("delete "+o.NodeGroup, o.Reason)
	}
	for _, o := range p.CreateGroups {
		brief("create "+o.NodeGroup, o.Reasons...)
	}
	for _, o := range p.ScaleUp {
		brief(fmt.Sprintf("grow %s %d -> %d", o.NodeGroup, o.From, o.To), o.Reasons...)
	}
	for _, o := range p.ScaleDown {
		brief("remove "+o.Node, o.Reasons...)
	}
	for _, o := range p.Placements {
		if l.flag("steering") {
			l.print("%ssteer %s: %s", when, o.Node, report.Placement(o))
		}
	}
}

func printUnchanged(l *line, p *events.Plan) {
	for _, u := range p.Unplaced {
		printReasons(l, fmt.Sprintf("unplaced %d of %s", u.Count, u.Owner[strings.LastIndex(u.Owner, "/")+1:]), u.Reasons)
	}
	if l.flag("stays") {
		for _, s := range p.Staying {
			printReasons(l, "keep "+s.Node, s.Blockers)
		}
	}
}

func printReasons(l *line, text string, reasons []events.Reason) {
	var codes, sentences []string
	for _, r := range reasons {
		code := strings.TrimPrefix(r.NodeGroup+":"+r.Code, ":")
		codes, sentences = append(codes, code), append(sentences, "  "+code+": "+r.Message)
	}
	switch {
	case l.flag("why"):
		l.out = append(append(l.out, text), sentences...)
	case len(codes) > 0:
		l.print("%s (%s)", text, strings.Join(codes, " "))
	default:
		l.print("%s", text)
	}
}

// printGroups prints the similar sets, the near misses, and the templates that template= names.
func (c *Cluster) printGroups(l *line) {
	grouping := groups.Compute(c.State, c.Now)
	for _, set := range grouping.SimilarSets {
		l.print("similar %s", strings.Join(set.NodeGroups, " "))
		for _, note := range set.Ignored {
			l.print("  ignoring %s: %s", note.Label, note.Message)
		}
	}
	for _, miss := range grouping.NearMisses {
		l.print("near miss: %s", miss.Message)
	}
	for _, t := range grouping.Templates {
		if slices.Contains(l.all("template"), t.NodeGroup) {
			l.print("template %s (%s) %v less %v", t.NodeGroup, t.Source, t.Allocatable, t.Overhead)
			l.print("  labels %v taints %v", t.Labels, t.Taints)
		}
	}
	l.orNothing()
}

func (c *Cluster) printSizes(l *line) {
	var sizes []string
	for _, id := range slices.Sorted(maps.Keys(c.NodeGroups)) {
		sizes = append(sizes, fmt.Sprint(id, "=", c.NodeGroups[id].Target))
	}
	l.print("%s, %d pending", strings.Join(sizes, " "), c.Pending())
}

// Pending counts the pods without a node.
func (c *Cluster) Pending() (count int) {
	for _, pods := range c.Unbound {
		count += len(pods)
	}
	return count
}

// Price adds up the hourly prices of all machines.
func (c *Cluster) Price() float64 {
	price, _ := census.Price(c.State)
	return price
}
