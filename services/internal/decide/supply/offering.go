package supply

import (
	"cmp"
	"slices"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/inventory"
	"evenkeel.dev/evenkeel/services/internal/decide/reason"
)

// Offering is a node that can be bought.
type Offering struct {
	*inventory.Group
	// Alike are the offerings of the similar groups, itself included.
	Alike []*Offering
	// Price is the hourly list price in millionths, or what stands in for it.
	Price int64
	// Priority is its place among the priority expander's tiers, from 0 for the best.
	Priority int
	Class    *events.ComputeClass

	barred *events.Reason
	// limits are its group's maximum, and then the cluster's.
	limits Draws
	// rules are those of its class that match it, the best first.
	rules []match
	// reservation is the one that the group itself targets, and unusable says why it cannot have that.
	reservation *Limit
	unusable    string
	commitment  Draws
	// unreserved counts its nodes that no reservation covers.
	unreserved int
}

// WhyClosed returns why no further node can be bought now, whatever the pod, or nil.
func (o *Offering) WhyClosed() *events.Reason {
	switch {
	case o.barred != nil:
		return o.barred
	case o.limits.lacking() != nil:
		return &o.limits.lacking().Why
	case o.Reservation != "" && o.standing().reservation == nil:
		why := cmp.Or(o.unusable, "is used up")
		return new(reason.Because(reason.NoReservation, "the group targets reservation %s, which %s", o.Reservation, why))
	}
	return nil
}

// Open says whether a further node can be bought.
func (o *Offering) Open() bool { return o.WhyClosed() == nil }

// Headroom is how many more nodes the limits allow.
func (o *Offering) Headroom() int {
	most := o.limits[0].Left
	for _, d := range o.limits {
		most = min(most, d.Left/d.Amount)
	}
	return int(max(most, 0))
}

// OwnHeadroom is Headroom within its reservation, if it has one.
func (o *Offering) OwnHeadroom() int64 {
	if reservation := o.standing().reservation; reservation != nil {
		return min(int64(o.Headroom()), reservation.Left)
	}
	return int64(o.Headroom())
}

// Draws returns what the next node takes of its limits, and of prepaid capacity.
func (o *Offering) Draws() (limits, prepaid Draws) {
	if reservation := o.standing().reservation; reservation != nil {
		prepaid = append(prepaid, Draw{reservation, 1})
	}
	if o.committed() {
		prepaid = append(prepaid, o.commitment...)
	}
	return o.limits, prepaid
}

// SharedDraws returns what the next node takes of the cluster's limits and of a commitment.
func (o *Offering) SharedDraws() Draws {
	if o.committed() {
		return slices.Concat(o.limits[1:], o.commitment)
	}
	return o.limits[1:]
}

// Cost is what the next node adds to the bill.
func (o *Offering) Cost() int64 {
	if o.committed() || o.standing().reservation != nil {
		return o.Price / prepaidShare
	}
	return o.Price
}

// Tier is that of the next node in its class.
func (o *Offering) Tier() int { return o.standing().tier }

// HeldTier is the tier of the nodes that the group has.
func (o *Offering) HeldTier() int {
	switch {
	case len(o.rules) == 0:
		return noTier
	case len(o.rules[0].reservations) > 0 && o.unreserved > 0:
		return o.Tier()
	}
	return o.rules[0].Tier
}

// committed says whether a commitment would cover the whole of the next node.
func (o *Offering) committed() bool { return o.commitment != nil && o.commitment.lacking() == nil }

// Prepaid says whether removing one of the group's nodes would save nothing.
func (o *Offering) Prepaid() bool {
	overdrawn := slices.ContainsFunc(o.commitment, func(d Draw) bool { return d.Left < 0 })
	return o.commitment != nil && !overdrawn || o.From > 0 && o.unreserved == 0
}

// ScaleDownOptions returns a group's own options over those of its class.
func (o *Offering) ScaleDownOptions() events.GroupOptions {
	own := o.Options
	if o.Class != nil {
		own.Threshold = cmp.Or(own.Threshold, o.Class.Options.Threshold)
		own.GPUThreshold = cmp.Or(own.GPUThreshold, o.Class.Options.GPUThreshold)
		own.UnneededTime = cmp.Or(own.UnneededTime, o.Class.Options.UnneededTime)
	}
	return own
}

// standing is the rule under which the next node would be bought.
type standing struct {
	tier           int
	locationPolicy string
	reservation    *Limit
}

// standing walks the rules, past those whose reservations are used up.
func (o *Offering) standing() standing {
	s := standing{tier: noTier}
	if o.reservation != nil && o.reservation.Left > 0 {
		s.reservation = o.reservation
	}
	for _, m := range o.rules {
		open := slices.IndexFunc(m.reservations, func(l *Limit) bool { return l.Left > 0 })
		if open >= 0 {
			s.reservation = m.reservations[open]
		}
		if open >= 0 || !m.needsReservation() {
			s.tier, s.locationPolicy = m.Tier, m.LocationPolicy
			break
		}
	}
	return s
}
