package faults_test

import (
	"bytes"
	"context"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"evenkeel.dev/evenkeel/pkg/bus"
	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/evenkeel/internal/replay"
)

// moment is the cluster just after a change.
type moment struct {
	at time.Time
	cluster
}

// purchase is a group's growth.
type purchase struct {
	moment
	group    string
	from, to int
}

func (p purchase) String() string {
	return fmt.Sprintf("at %s %s went from %d to %d", p.at.Format(time.TimeOnly), p.group, p.from, p.to)
}

// demand is the number of batch pods from a time on.
type demand struct {
	from time.Time
	pods int
}

// memory is how long ago a pod may have been wanted, or an order given, and still explain a purchase.
const memory = longestFault + longestDelay

// checkLog replays a recording, sees that each service had one writer at a time, and returns the plans.
func (w *witness) checkLog(ctx context.Context, recording []byte) (plans []*events.Plan) {
	claims := map[string]uint64{}
	for m, err := range must(bus.OpenRecording(bytes.NewReader(recording))).Messages() {
		check(err)
		w.digest(m.Time(), m.Subject)
		if m.Kind() == events.KindClaim {
			claims[m.Service()] = m.Sequence
		} else if id := m.Attributes["id"]; !strings.HasPrefix(id, fmt.Sprint(claims[m.Service()], "-")) {
			w.violation(twoWriters, "the %s's event %s came after the claim %d", m.Service(), id, claims[m.Service()])
		}
		if m.Kind() == events.KindPlan {
			plans = append(plans, must(m.Body()).(*events.Plan))
		}
	}
	result := must(replay.Run(ctx, bytes.NewReader(recording), nil))
	if result.Plans != len(plans) || len(result.Lost)+len(result.Differences) > 0 {
		w.violation(notReplayed, "of %d plans, %+v", len(plans), result)
	}
	w.Counts["plans replayed"] += result.Plans
	return plans
}

// checkNodeBudget counts the drains that were under way at each disruption. One that has been called off is only waiting to be undone.
func (w *witness) checkNodeBudget(plans []*events.Plan) {
	released := map[string]time.Time{}
	for _, plan := range slices.Backward(plans) {
		for _, release := range plan.Release {
			released[release.Order] = plan.Time.Std()
		}
	}
	for _, d := range w.disruptions {
		var orders []string
		for _, node := range keep(byName(d.nodes), isDraining) {
			if at, is := released[drainOrder(node)]; !is || at.After(d.at) {
				orders = append(orders, drainOrder(node))
			}
		}
		if len(orders) > nodeBudget {
			w.violation(budgetBroken, "at %s the drains %v were under way", d.at.Format(time.TimeOnly), orders)
		}
	}
}

// checkPurchases gives each purchase an order of its own, and holds the batch pool against its pods.
func (w *witness) checkPurchases(plans []*events.Plan) {
	// A new group's first scale-up stands for as long as plans repeat the creation.
	used, waiting := map[string]bool{}, map[string][]events.ScaleUp{}
	for _, plan := range plans {
		for _, create := range plan.CreateGroups {
			first := keep(plan.ScaleUp, func(up events.ScaleUp) bool { return up.NodeGroup == create.NodeGroup })
			waiting[create.Order] = append(waiting[create.Order], first...)
		}
	}
	for _, p := range w.purchases {
		recent := keep(plans, func(plan *events.Plan) bool {
			return !plan.Time.Std().After(p.at) && p.at.Sub(plan.Time.Std()) < memory
		})
		var orders []events.ScaleUp
		for _, plan := range recent {
			orders = append(orders, plan.ScaleUp...)
			for _, create := range plan.CreateGroups {
				orders = append(orders, waiting[create.Order]...)
			}
		}
		at := slices.IndexFunc(orders, func(up events.ScaleUp) bool {
			return !used[up.Order] && path.Base(up.NodeGroup) == p.group && up.From == p.from && up.To == p.to
		})
		if at < 0 {
			w.violation(boughtTwice, "%s, with no order of its own", p)
			continue
		}
		used[orders[at].Order] = true
		if have, need := p.size(batch), w.peak(p.at)+p.lost(recent); strings.HasPrefix(p.group, batch) && have > need {
			w.violation(boughtTwice, "%s, which made %d nodes where %d were needed", p, have, need)
		}
	}
}

// peak is the most batch pods of late.
func (w *witness) peak(at time.Time) (pods int) {
	for _, d := range slices.Backward(w.demands) {
		if d.from.After(at) {
			continue
		}
		if pods = max(pods, d.pods); at.Sub(d.from) > memory {
			break
		}
	}
	return pods
}

// lost counts the batch machines that will take no pod: they have failed, or are on their way out.
func (p purchase) lost(recent []*events.Plan) (machines int) {
	for name, m := range p.machines {
		ordered := slices.ContainsFunc(recent, func(plan *events.Plan) bool {
			return slices.ContainsFunc(plan.ScaleDown, func(down events.ScaleDown) bool { return down.Node == name })
		})
		going := ordered || isDraining(p.nodes[name]) || isRefused(m)
		if strings.HasPrefix(name, batch) && m.GetDeletionTimestamp() == nil && going {
			machines++
		}
	}
	return machines
}
