package managed

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"k8s.io/utils/ptr"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/provider"
	"evenkeel.dev/evenkeel/services/internal/provider/hint"
)

func (s *poller) inventory() provider.Inventory {
	paid := s.prepaid.value
	inventory := provider.Inventory{Reservations: paid.reservations, Commitments: paid.commitments, Problems: s.problems()}
	for _, id := range slices.Sorted(maps.Keys(s.byID)) {
		s.add(&inventory, s.byID[id])
	}
	return inventory
}

// overdue says whether a failure has lasted, since one that passes should not stop scale-down.
func (s *poller) overdue(err error, read time.Time) bool {
	return err != nil && time.Since(read) > 2*s.timing.Rest
}

// problems are those that belong to no managed group.
func (s *poller) problems() []events.Problem {
	var problems []events.Problem
	add := func(object, message string) {
		problems = append(problems, events.Problem{Object: object, Message: message})
	}
	if s.overdue(s.listed.err, s.listed.at) {
		problems = append(problems, events.Problem{Object: s.cluster, Message: s.listed.err.Error(), StopsScaleDown: true})
	}
	if s.overdue(s.ledgers.err, s.ledgers.at) {
		add(s.ledger.id, s.ledgers.err.Error())
	}
	if s.overdue(s.prepaid.err, s.prepaid.at) {
		add(s.cluster, "read reservations and commitments: "+s.prepaid.err.Error())
	}
	if err := s.notices.failure(); err != nil {
		add(s.cluster, err.Error())
	}
	for _, name := range s.scope.unmatched(s.listed.value) {
		add(s.cluster, fmt.Sprintf("--nodes names %q, which is none of its groups or pools", name))
	}
	for _, g := range s.listed.value {
		spec := g.Spec()
		if _, err := s.scope.bounds(spec); err != nil && !s.hidden(spec) {
			add(spec.ID, err.Error()+"; the group is left out")
		} else if s.hidden(spec) && spec.PoolFailure != "" {
			add(spec.ID, "the pool could not be created: "+spec.PoolFailure)
		}
	}
	if len(s.byID) == 0 {
		add(s.cluster, s.noGroups)
	}
	return problems
}

func (s *poller) add(inventory *provider.Inventory, g *polledGroup) {
	spec, read := g.group.Spec(), g.members
	if s.overdue(read.err, read.at) {
		inventory.Problems = append(inventory.Problems, events.Problem{Object: spec.ID, Message: read.err.Error(), StopsScaleDown: true})
	}
	if read.at.IsZero() {
		return
	}
	// The horizon is the read's own, or a write would vanish from a read that could not be renewed.
	r := s.ledgers.value.of(spec.ID)
	members := r.correct(read.value, g.horizon)
	group, faults := complete(g.declared, spec)
	group.Min, group.Max, group.Target = g.bounds.Min, g.bounds.Max, members.Size
	group.Reservation = cmp.Or(s.prepaid.value.targets[spec.ID], group.Reservation)
	if s.scope.owns(spec) {
		group.Origin, group.Model = originOf(spec, group), nil
	} else {
		group.Model = cmp.Or(spec.Model, group.Model)
	}
	_, group.Retractable = g.group.(Retractable)
	switch stall := members.Stall; {
	case r.failed(members):
		group.Failure = failureOf(r.Growth.At, members.Failure)
	case members.Size > members.Staying() && r.stalledBy(stall):
		group.Failure = failureOf(stall.At, stall.Message)
	case r.Growth.Shortfall != "":
		// The size has only what was launched, although the machines may not show yet.
		group.Failure, group.Retractable = failureOf(r.Growth.At, r.Growth.Shortfall), false
	}
	if members.Fault != "" {
		faults = append(faults, members.Fault)
	}
	if spec.SwitchOff != "" || spec.Misconfigured != "" {
		faults = append(faults, group.Paused)
	}
	if faults = append(faults, g.faults...); len(faults) > 0 {
		inventory.Problems = append(inventory.Problems, events.Problem{Object: spec.ID, Message: strings.Join(faults, "; ")})
	}
	inventory.NodeGroups = append(inventory.NodeGroups, group)
	// A machine has no creation time: an upgrade takes an old one's node away, and that must start a new wait.
	for _, m := range members.Machines {
		inventory.Machines = append(inventory.Machines, events.Machine{
			ID: machineID(spec.ID, m.Name), NodeGroup: spec.ID, ProviderID: m.ProviderID, Deleting: m.Deleting, Outdated: m.Outdated,
			Failure: m.Failure, OutOfStock: m.OutOfStock || provider.IsShortage(m.Failure), Fixed: m.Fixed, Notice: s.notices.of(m.Name),
			Repaired: spec.Repairs,
		})
	}
}

func failureOf(at time.Time, why string) *events.GrowthFailure {
	return &events.GrowthFailure{At: events.At(at), Message: why, OutOfStock: provider.IsShortage(why)}
}

// complete adds to a cloud's description what is the same on every cloud.
func complete(g events.NodeGroup, spec Spec) (events.NodeGroup, []string) {
	tags := &hint.Set{Noun: "tag", Values: spec.Tags}
	g.ID, g.Name, g.Paused, g.RollingOut = spec.ID, spec.Name, spec.leftAlone(), spec.RollingOut
	g.Reclaims = spec.Reclaims
	price := hint.Read(tags, priceTag, func(text string) (int64, error) { return hint.Micros(strings.Replace(text, "_", ".", 1)) })
	g.PriceMicros = cmp.Or(price, g.PriceMicros)
	g.LocationPolicy = ptr.Deref(hint.Read(tags, policyTag, hint.LocationPolicy), g.LocationPolicy)
	sum := sha256.Sum256(fmt.Appendln(nil, g.Revision, g.Zone, g.MachineType))
	g.Revision = fmt.Sprintf("%x", sum[:8])
	return g, tags.Faults
}
