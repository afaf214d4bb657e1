package disrupt

import (
	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/inventory"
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

// leastShares asks more than --replace-min-saving of a group that has grown lately: its load is likely to change
// again, and the evictions would have been in vain. The share halves whenever the time since then doubles.
func (r rules) leastShares(nodes []*candidate) leastShares {
	shares := leastShares{}
	for _, c := range nodes {
		if _, known := shares[c.Group]; !known {
			shares[c.Group] = r.leastShare(c.Group)
		}
	}
	return shares
}

func (r rules) leastShare(g *inventory.Group) int {
	var added events.Time
	for _, similar := range sharingPods(g) {
		added = max(added, r.Added[similar.ID])
	}
	least, wait := r.State.Settings.Replace.MinSaving, firstCoolDowns*r.State.Settings.Down.AfterAdd
	for share := firstShare; added != 0 && share > max(least, lastShare); share, wait = share/2, wait*2 {
		if r.waitsUntil(added.Add(wait)) {
			r.timers.Add(added.Add(wait))
			return share
		}
	}
	return least
}

// gain is what a swap saves beyond the least that it must, in thousandths. A node whose evictions do not pay lowers it.
func (shares leastShares) gain(p *replacement) int64 {
	gain := p.saving() * wholePrice
	for _, c := range p.old {
		gain -= c.offering.Price * int64(shares[c.Group])
	}
	return gain
}

// total changes when a share does.
func (shares leastShares) total() (total int) {
	for _, share := range shares {
		total += share
	}
	return total
}
