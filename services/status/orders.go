package status

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/cause"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
	"evenkeel.dev/evenkeel/services/internal/present/report"
)

// verb is what an order does.
type verb string

const (
	grow        verb = "Grow"
	remove      verb = "Remove"
	cancel      verb = "Delete machine"
	createGroup verb = "Create group"
	deleteGroup verb = "Delete group"
)

// order is one of a plan's, followed to its end.
type order struct {
	ID, NodeGroup string
	Verb          verb
	// Node names the node or machine that goes; a scale-up has From and To instead.
	Node     string
	From, To int
	At       events.Time
	// NodePrice is what one of its nodes cost an hour then.
	NodePrice float64
	For       []events.Demand
	Reasons   []events.Reason
	// Result and Message are the actuator's last word.
	Result  events.Result
	Message string

	// Failure is the back-off that a scale-up ended in, FailedAt when, and Lost the machines that were taken back.
	Failure  *events.Backoff
	FailedAt events.Time
	Lost     int
	// FellBackTo are the groups that then grew for the same pods.
	FellBackTo []string
	// Coming says that some of its nodes are not ready yet.
	Coming bool
}

// Title says what was ordered.
func (o order) Title() string {
	switch o.Verb {
	case grow:
		return fmt.Sprintf("Grow %s from %d to %d", short(o.NodeGroup), o.From, o.To)
	case createGroup, deleteGroup:
		return fmt.Sprint(o.Verb, " ", short(o.NodeGroup))
	}
	return fmt.Sprint(o.Verb, " ", o.Node)
}

// ending is how an order has ended, or how far it has come.
type ending struct{ Word, Tone string }

// Ending goes beyond the actuator's "applied", which only says that the cloud took the request.
func (o order) Ending() ending {
	switch {
	case o.Result == "":
		return ending{"ordered", ""}
	case o.Result != events.Applied:
		return ending{string(o.Result), tones[o.Result]}
	case o.Verb != grow:
		return ending{"done", "good"}
	case o.Failure != nil && o.Lost > 0 && o.Lost < o.To-o.From:
		return ending{fmt.Sprintf("%d of %d failed", o.Lost, o.To-o.From), "bad"}
	case o.Failure != nil:
		return ending{"failed", "bad"}
	case o.Coming:
		return ending{"nodes coming", "info"}
	}
	return ending{"ready", "good"}
}

// mentions says whether every word is somewhere in what the page shows of an order.
func (o order) mentions(words []string) bool {
	text := fmt.Sprint(o.Title(), o.NodeGroup, o.Ending().Word, o.Message, o.For, o.Reasons, o.FellBackTo)
	if o.Failure != nil {
		text += o.Failure.Message
	}
	text = strings.ToLower(text)
	return !slices.ContainsFunc(words, func(word string) bool {
		// The reasons of an order that went well can tell of other groups' failures.
		if strings.EqualFold(word, "failed") {
			return o.Result != events.OutOfStock && !strings.Contains(o.Ending().Word, "failed")
		}
		return !strings.Contains(text, strings.ToLower(word))
	})
}

const (
	// failureWindow is how soon after a scale-up a back-off must begin to count as its end: the default times to provision and start.
	failureWindow = 31 * time.Minute
	// fallbackWindow is how soon after a failure another group must grow to count as its fallback.
	fallbackWindow = time.Minute
)

func (p *past) addPlan(plan *events.Plan) {
	if !plan.ScaleUpOnly {
		p.whole = plan
	}
	p.noteFailures(plan)
	add := func(o order) {
		o.At = plan.Time
		p.orders = append(p.orders, o)
	}
	for _, c := range plan.Cancel {
		if failed := p.lastScaleUp(c.NodeGroup, plan.Time); failed != nil && failed.Failure != nil && failed.Lost < failed.To-failed.From {
			failed.Lost++
		} else {
			add(order{ID: c.Order, NodeGroup: c.NodeGroup, Verb: cancel, Node: short(c.Machine), Reasons: []events.Reason{c.Reason}})
		}
	}
	for _, down := range plan.ScaleDown {
		add(order{ID: down.Order, NodeGroup: down.NodeGroup, Verb: remove, Node: down.Node, NodePrice: down.Saving, Reasons: down.Reasons})
	}
	for _, deletion := range plan.DeleteGroups {
		add(order{ID: deletion.Order, NodeGroup: deletion.NodeGroup, Verb: deleteGroup, Reasons: []events.Reason{deletion.Reason}})
	}
	for _, create := range plan.CreateGroups {
		// A creation is repeated until its group shows.
		if !slices.ContainsFunc(p.orders, func(o order) bool { return o.ID == create.Order }) {
			add(order{ID: create.Order, NodeGroup: create.NodeGroup, Verb: createGroup,
				Message: report.MachineOf(create), Reasons: create.Reasons})
		}
	}
	p.noteFallbacks(plan)
	for _, up := range plan.ScaleUp {
		add(order{
			ID: up.Order, NodeGroup: up.NodeGroup, Verb: grow, From: up.From, To: up.To, For: up.For, Reasons: up.Reasons,
			NodePrice: up.Price / float64(max(up.To-up.From, 1)),
		})
	}
	if excess := len(p.orders) - mostOrders; excess > 0 {
		p.orders = p.orders[excess:]
	}
}

// noteFailures ends a group's last scale-up with the back-off that it caused.
func (p *past) noteFailures(plan *events.Plan) {
	for _, backoff := range plan.Backoffs {
		if o := p.lastScaleUp(backoff.NodeGroup, plan.Time); o != nil && o.Failure == nil {
			o.Failure, o.FailedAt = &backoff, plan.Time
		}
	}
}

// noteFallbacks follows the pods of each failed order, until they are with a group that has not failed.
func (p *past) noteFallbacks(plan *events.Plan) {
	standing := func(group string) bool {
		last := p.lastScaleUp(group, plan.Time)
		return last != nil && last.Failure == nil
	}
	for i := range p.orders {
		o := &p.orders[i]
		if o.Failure == nil || plan.Time.Sub(o.FailedAt) >= fallbackWindow || slices.ContainsFunc(o.FellBackTo, standing) {
			continue
		}
		for _, up := range plan.ScaleUp {
			if o.fallsBackTo(up) && !slices.Contains(o.FellBackTo, up.NodeGroup) {
				o.FellBackTo = append(slices.Clip(o.FellBackTo), up.NodeGroup)
			}
		}
	}
}

func (o order) fallsBackTo(up events.ScaleUp) bool {
	shared := func(d events.Demand) bool {
		return slices.ContainsFunc(up.For, func(other events.Demand) bool { return other.Owner == d.Owner })
	}
	return o.NodeGroup != up.NodeGroup && slices.ContainsFunc(o.For, shared) && !slices.ContainsFunc(up.Reasons, cause.Replaces)
}

// lastScaleUp returns the latest of a group that could still fail, or nil.
func (p *past) lastScaleUp(group string, now events.Time) *order {
	for i := len(p.orders) - 1; i >= 0 && now.Sub(p.orders[i].At) < failureWindow; i-- {
		if o := &p.orders[i]; o.Verb == grow && o.NodeGroup == group && o.Result != events.Refused {
			return o
		}
	}
	return nil
}

// ordersPerPage is how many the overview shows, and each further page.
const ordersPerPage = 30

// decisions is one page of the orders that pass a filter, the newest first.
type decisions struct {
	Orders []order
	// Total counts all that pass. Page counts from 1.
	Total, Page int
	// Filter has words to look for. Group and Node are whole names.
	Filter, Group, Node string
	// Reading says that there may be more in the log.
	Reading bool
}

// Older and Newer return the next page's number, or 0 if there is none.
func (d decisions) Older() int { return (d.Page + 1) * min(max(d.Total-d.Page*ordersPerPage, 0), 1) }
func (d decisions) Newer() int { return d.Page - 1 }

// listOrders fills in the page that d asks for. It needs each group's ready nodes.
func listOrders(s *state.State, p past, ready map[string]int, d decisions) decisions {
	d.Page, d.Reading = max(d.Page, 1), p.since == 0
	underWay, words := map[string]*state.ScaleUp{}, strings.Fields(d.Filter)
	for _, up := range s.Memory.ScaleUps {
		underWay[up.Order] = &up
	}
	for _, o := range slices.Backward(p.orders) {
		if g, up := s.NodeGroups[o.NodeGroup], underWay[o.ID]; g != nil && up != nil {
			unseen := up.Open && g.Target < o.To
			o.Coming = unseen || ready[g.ID] < min(g.Target, o.To)
		}
		if d.Group != "" && o.NodeGroup != d.Group || d.Node != "" && o.Node != d.Node || len(words) > 0 && !o.mentions(words) {
			continue
		}
		if d.Total++; (d.Total-1)/ordersPerPage == d.Page-1 {
			d.Orders = append(d.Orders, o)
		}
	}
	return d
}
