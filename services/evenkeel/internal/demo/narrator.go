package demo

import (
	"context"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/census"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
	"evenkeel.dev/evenkeel/services/internal/present/report"
	"evenkeel.dev/evenkeel/services/internal/service"
)

const (
	// patience is far more than any scene takes on a busy machine.
	patience = 2 * time.Minute
	// frame is how far the simulation may fall behind the clock.
	frame = 50 * time.Millisecond
)

// narrator follows the log, prints the decisions in it, and has the cluster carry them out.
type narrator struct {
	cluster *cluster
	log     *service.Log
	out     io.Writer
	// began is when the present scene did.
	began events.Time
	// explained says that a plan has been shown in full.
	explained bool
	backedOff map[string]bool
}

func (n *narrator) print(write func(*report.Page)) error {
	fmt.Fprintln(n.out)
	return report.Write(n.out, report.Options{All: true}, write, func(p *report.Page, write func(*report.Page)) { write(p) })
}

func (n *narrator) stamp(at events.Time) string {
	return fmt.Sprintf("[%.2fs]", at.Sub(n.began).Seconds())
}

func (n *narrator) scene(ctx context.Context, format string, args ...any) error {
	if err := n.listen(ctx, readingTime); err != nil {
		return err
	}
	n.began = events.At(time.Now())
	return n.print(func(p *report.Page) { p.Heading(report.Caution, "━━ "+format, args...) })
}

func (n *narrator) listen(ctx context.Context, period time.Duration) error {
	for end := time.Now().Add(period); time.Now().Before(end); {
		if err := n.next(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (n *narrator) until(ctx context.Context, what string, holds func(*state.State) bool) error {
	for end := time.Now().Add(patience); !holds(n.log.State()); {
		if time.Now().After(end) {
			return fmt.Errorf("waited %s until %s", patience, what)
		}
		if err := n.next(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (n *narrator) next(ctx context.Context) error {
	if err := n.cluster.catchUp(ctx); err != nil {
		return err
	}
	entries, err := n.log.Next(ctx, time.Now().Add(frame))
	if err != nil {
		return err
	}
	for _, entry := range entries {
		switch body := entry.Body.(type) {
		case *events.Plan:
			n.cluster.act(body)
			err = n.tellPlan(body)
		case *events.Outcome:
			if body.Result != events.Applied && body.Result != events.Evicting {
				n.line(entry.Time, string(body.Result), "%s: %s", body.NodeGroup, body.Message)
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// tellPlan lays out the first plan that buys nodes in full. Later ones get a line for each step.
func (n *narrator) tellPlan(plan *events.Plan) error {
	if !n.explained && len(plan.ScaleUp) > 0 {
		n.explained = true
		return n.explain(plan)
	}
	backedOff := map[string]bool{}
	for _, b := range plan.Backoffs {
		if backedOff[b.NodeGroup] = true; !n.backedOff[b.NodeGroup] {
			n.line(plan.Time, "back off", "%s: %s", b.NodeGroup, b.Message)
		}
	}
	n.backedOff = backedOff
	var grown, cancelled []string
	for _, up := range plan.ScaleUp {
		grown = append(grown, up.NodeGroup+" "+report.Change(up.From, up.To))
	}
	for _, c := range plan.Cancel {
		cancelled = append(cancelled, c.NodeGroup)
	}
	if len(cancelled) > 0 {
		machines := report.Count(len(cancelled), "machine")
		n.line(plan.Time, "cancel", "%s without a node in %s", machines, strings.Join(slices.Compact(cancelled), ", "))
	}
	if len(grown) > 0 {
		n.line(plan.Time, "grow", "%s", strings.Join(grown, ", "))
	}
	for _, down := range plan.ScaleDown {
		var why []string
		for _, r := range down.Reasons {
			why = append(why, r.Message)
		}
		n.line(plan.Time, "remove", "%s: %s", down.Node, strings.Join(why, "; "))
	}
	return nil
}

func (n *narrator) explain(plan *events.Plan) error {
	before := map[string]report.Group{}
	for id, g := range n.log.State().NodeGroups {
		before[id] = report.Group{Zone: g.Zone, Size: g.Target}
	}
	shown := &events.Plan{ScaleUp: plan.ScaleUp, AddedPrice: plan.AddedPrice, Unplaced: plan.Unplaced, Problems: plan.Problems}
	return n.print(func(p *report.Page) {
		p.Heading(report.Neutral, "%s The planner decides, and says why:", n.stamp(plan.Time))
		p.Plan(shown, before)
	})
}

// line adds a step to the scene's timeline.
func (n *narrator) line(at events.Time, step, format string, args ...any) {
	const width, indent = 76, "\n                  "
	text, column := fmt.Sprintf("%8s %-8s ", n.stamp(at), step), 0
	for word := range strings.FieldsSeq(report.Plain(fmt.Sprintf(format, args...))) {
		if column += 1 + len(word); column > width {
			text, column = text+indent, len(word)
		}
		text += " " + word
	}
	fmt.Fprintln(n.out, text)
}

func groupTable(p *report.Page, now *state.State) {
	nodes, pods := map[string]int{}, map[string]int{}
	for _, node := range now.Nodes {
		if machine := now.MachineOf(node); machine != nil {
			nodes[machine.NodeGroup]++
			pods[machine.NodeGroup] += len(now.PodsOn(node.Name))
		}
	}
	var rows []report.Row
	priced := census.Priced(now)
	for _, id := range slices.Sorted(maps.Keys(priced)) {
		g, count := priced[id], nodes[id]
		price := report.Price(census.NodePrice(g))
		cells := []string{g.Name, g.Zone, price, strconv.Itoa(pods[id]), strconv.Itoa(count), report.Bar(count, count, g.Max)}
		rows = append(rows, report.Row{Cells: cells})
	}
	p.Table([]string{"GROUP", "ZONE", "PRICE", "PODS", "NODES"}, rows)
}
