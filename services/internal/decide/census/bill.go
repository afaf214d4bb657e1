package census

import (
	"evenkeel.dev/evenkeel/services/internal/decide/groups"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
)

// Account is what machines are billed under. NodeGroup is empty for the nodes that are in none.
type Account struct {
	NodeGroup string
	Spot      bool
}

// Rate is an account's machines at one moment. Micros is the hourly price of those that have one.
type Rate struct {
	Machines, Unpriced int
	Micros             int64
}

// Billed counts a machine from when it is made until it is given back, unless it has failed, and a node that has no machine.
func Billed(s *state.State) map[Account]Rate {
	rates := map[Account]Rate{}
	add := func(account Account, price *int64) {
		rate := rates[account]
		if rate.Machines++; price != nil {
			rate.Micros += *price
		} else {
			rate.Unpriced++
		}
		rates[account] = rate
	}
	known := map[string]Group{}
	spot := map[string]bool{}
	for _, set := range Sets(s) {
		for _, g := range set {
			known[g.ID], spot[g.ID] = g, groups.Spot(g.Labels) || g.Template != nil && groups.Spot(g.Template.Labels)
		}
	}
	// The nodes of a group without a price may be of several types, each with its own.
	byLabels := map[string]bool{}
	for _, host := range s.Hosts {
		var account Account
		if g := groups.Of(s.Cluster, host); g != nil {
			if known[g.ID].PriceMicros != nil || host.Machine.Deleting {
				continue
			}
			account.NodeGroup, byLabels[host.Machine.ID] = g.ID, true
		}
		if !host.Virtual && !host.Deleting {
			account.Spot = groups.Spot(host.Labels)
			add(account, groups.CataloguePrice(s.Cluster, host.Labels))
		}
	}
	for _, m := range s.Machines {
		if g, managed := known[m.NodeGroup]; managed && !m.Deleting && m.Failure == "" && !byLabels[m.ID] {
			add(Account{g.ID, spot[g.ID]}, g.PriceMicros)
		}
	}
	return rates
}
