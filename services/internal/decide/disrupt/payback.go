package disrupt

import (
	"fmt"
	"maps"
	"slices"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/inventory"
	"evenkeel.dev/evenkeel/services/internal/decide/placement"
	"evenkeel.dev/evenkeel/services/internal/decide/reason"
)

const (
	// wholePrice is a share of 100%, in the thousandths of --replace-min-saving.
	wholePrice = 1000
	// A swap must save firstShare until its group's last scale-up is firstCoolDowns times --scale-down-delay-after-add ago.
	firstShare, firstCoolDowns = wholePrice / 2, 4
	// lastShare is the least that is asked for because of a scale-up.
	lastShare = wholePrice / 20
)

// leastShares has the part of its price that a swap must save, for each group that has a node to offer.
type leastShares map[*inventory.Group]int

// leastShares also tells each node whose swap must save more than usual.
func (r rules) leastShares(nodes []*candidate) leastShares {
	shares, waits, usual := leastShares{}, map[*inventory.Group][]events.Reason{}, r.State.Settings.Replace.MinSaving
	for _, c := range nodes {
		if _, known := shares[c.Group]; !known {
			share, until := r.shareAfterScaleUp(c.Group)
			shares[c.Group] = max(share, usual)
			if share > usual {
				what := fmt.Sprintf("its group has grown lately, so a swap for cheaper nodes must save %d%%", share/10)
				waits[c.Group] = []events.Reason{r.startTimer(reason.CoolDown, until, what)}
			}
		}
		c.waits = append(c.waits, waits[c.Group]...)
	}
	return shares
}

// shareAfterScaleUp is what a group that has grown lately must save, and until when. Its load is likely to change
// again, and the evictions would have been in vain. The share halves whenever the time since then doubles.
func (r rules) shareAfterScaleUp(g *inventory.Group) (share int, until events.Time) {
	var added events.Time
	for _, similar := range sharingPods(g) {
		added = max(added, r.Added[similar.ID])
	}
	wait := firstCoolDowns * r.State.Settings.Down.AfterAdd
	for share := firstShare; added != 0 && share > lastShare; share, wait = share/2, wait*2 {
		if until := added.Add(wait); r.waitsUntil(until) {
			r.timers.Add(until)
			return share, until
		}
	}
	return 0, 0
}

// tooFullYet holds the removal of a node to the same share as a swap, since only its unused part is saved.
// Without --replace-nodes the threshold alone decides, as in Cluster Autoscaler.
func (r rules) tooFullYet(c *candidate) []events.Reason {
	if !r.State.Settings.Replace.Enabled || len(c.pods) == 0 || !c.Ready() || c.usage.Share <= wholePrice-firstShare {
		return nil
	}
	share, until := r.shareAfterScaleUp(c.Group)
	if c.usage.Share <= wholePrice-share {
		return nil
	}
	return []events.Reason{r.startTimer(reason.CoolDown, until, fmt.Sprintf("its group has grown lately, and %s", c.usage))}
}

// mostCost is what the nodes may cost that replace these.
func (shares leastShares) mostCost(old []*candidate) (cost int64) {
	for _, c := range old {
		cost += c.offering.Price * int64(wholePrice-shares[c.Group])
	}
	return cost / wholePrice
}

// gain is what a swap saves beyond the least that it must. A node whose evictions do not pay lowers it.
func (shares leastShares) gain(p *replacement) int64 {
	return shares.mostCost(p.old) - placement.CostOf(p.bought)
}

func (shares leastShares) allAbove(least int) bool {
	return !slices.ContainsFunc(slices.Collect(maps.Values(shares)), func(share int) bool { return share <= least })
}

// total changes when a share does.
func (shares leastShares) total() (total int) {
	for _, share := range shares {
		total += share
	}
	return total
}
