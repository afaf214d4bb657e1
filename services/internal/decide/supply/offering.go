package supply

import (
	"cmp"
	"slices"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/inventory"
	"evenkeel.dev/evenkeel/services/internal/decide/reason"
)

// Capacity is how a node is paid for.
type Capacity int

// The kinds of capacity. A group has one offering at its list price, and one for each prepayment that its next node could use.
const (
	// Listed is on demand, or spot in a spot group.
	Listed Capacity = iota
	Committed
	Reserved
)

// Offering is a node that can be bought. Its cost and tier stay the same throughout a plan: it can only run out.
type Offering struct {
	*terms
	Capacity Capacity
	// Cost is what a node adds to the bill.
	Cost int64
	// Tier is its place in its class.
	Tier int
	// Prepaid is what a node takes of a reservation or commitment.
	Prepaid Draws
	// Alike are the offerings of the same kind of capacity in similar groups, itself included.
	Alike []*Offering

	locationPolicy string
	// index is its place in the supply's Offerings.
	index int
}

// terms are what the offerings of one group share.
type terms struct {
	*inventory.Group
	// Price is the hourly list price in millionths, or what stands in for it.
	Price int64
	// Priority is its place among the priority expander's tiers, from 0 for the best.
	Priority int
	Class    *events.ComputeClass
	// Limits are the group's maximum, and then the cluster's.
	Limits Draws
	// HeldTier is the tier of the nodes that the group has, and PaidFor says that removing one would save nothing.
	HeldTier int
	PaidFor  bool

	// offerings has the prepaid ones first, the best first, and the listed one last.
	offerings []*Offering
	barred    *events.Reason
	// rules are those of its class that match it, the best first.
	rules []match
	// reservation is the one that the group itself targets, and unusable says why it cannot have that.
	reservation *Limit
	unusable    string
	commitment  Draws
	// machine and special are set in a created group.
	machine *events.MachineType
	special Special
	// unreserved counts its nodes that no reservation covers.
	unreserved int
}

// WhyClosed returns why no further node can be bought now, whatever the pod, or nil.
func (o *Offering) WhyClosed() *events.Reason {
	switch {
	case o.barred != nil:
		return o.barred
	case o.Limits.Lacking() != nil:
		return &o.Limits.Lacking().Why
	case o.Reservation != "" && o.Capacity != Reserved:
		why := cmp.Or(o.unusable, "is used up")
		return new(reason.Because(reason.NoReservation, "the group targets reservation %s, which %s", o.Reservation, why))
	case o.Prepaid.Lacking() != nil:
		return &o.Prepaid.Lacking().Why
	}
	return nil
}

// Open says whether a further node can be bought.
func (o *Offering) Open() bool { return o.WhyClosed() == nil }

// Headroom is how many more nodes can be bought.
func (o *Offering) Headroom() int {
	most := o.Limits[0].Left
	for _, draws := range []Draws{o.Limits, o.Prepaid} {
		for _, d := range draws {
			most = min(most, d.Left/d.Amount)
		}
	}
	return int(max(most, 0))
}

// SharedDraws returns what a node takes of the limits that other groups draw on too: the cluster's, and a commitment.
func (o *Offering) SharedDraws() Draws {
	if o.Capacity == Committed {
		return slices.Concat(o.Limits[1:], o.Prepaid)
	}
	return o.Limits[1:]
}

// Next returns the offering under which the group's next node would come: the first that is open, or else the listed one.
func (t *terms) Next() *Offering {
	if at := slices.IndexFunc(t.offerings, (*Offering).Open); at >= 0 {
		return t.offerings[at]
	}
	return t.offerings[len(t.offerings)-1]
}

// ScaleDownOptions returns a group's own options over those of its class.
func (t *terms) ScaleDownOptions() events.GroupOptions {
	own := t.Options
	if t.Class != nil {
		own.Threshold = cmp.Or(own.Threshold, t.Class.Options.Threshold)
		own.GPUThreshold = cmp.Or(own.GPUThreshold, t.Class.Options.GPUThreshold)
		own.UnneededTime = cmp.Or(own.UnneededTime, t.Class.Options.UnneededTime)
	}
	return own
}

// makeOfferings walks the group's rules down to the first that needs no reservation. Each open reservation on the way is an offering.
func (t *terms) makeOfferings() {
	listed := &Offering{terms: t, Cost: t.Price, Tier: NoTier}
	prepaid := func(kind Capacity, tier int, policy string, draws Draws) {
		known := slices.ContainsFunc(t.offerings, func(o *Offering) bool { return o.Prepaid[0].Limit == draws[0].Limit })
		if !known && draws.Lacking() == nil {
			o := &Offering{terms: t, Capacity: kind, Cost: t.Price / prepaidShare, Tier: tier, Prepaid: draws, locationPolicy: policy}
			t.offerings = append(t.offerings, o)
		}
	}
	for _, m := range t.rules {
		for _, reservation := range m.reservations {
			prepaid(Reserved, m.Tier, m.LocationPolicy, Draws{{reservation, 1}})
		}
		if !m.needsReservation() {
			listed.Tier, listed.locationPolicy = m.Tier, m.LocationPolicy
			break
		}
	}
	if t.reservation != nil {
		prepaid(Reserved, listed.Tier, listed.locationPolicy, Draws{{t.reservation, 1}})
	}
	if t.commitment != nil {
		prepaid(Committed, listed.Tier, listed.locationPolicy, t.commitment)
	}
	t.offerings = append(t.offerings, listed)

	t.HeldTier = t.offerings[0].Tier
	if len(t.rules) > 0 && (len(t.rules[0].reservations) == 0 || t.unreserved == 0) {
		t.HeldTier = t.rules[0].Tier
	}
	overdrawn := slices.ContainsFunc(t.commitment, func(d Draw) bool { return d.Left < 0 })
	t.PaidFor = t.commitment != nil && !overdrawn || t.From > 0 && t.unreserved == 0
}
