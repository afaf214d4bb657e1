package supply

import (
	"cmp"
	"maps"
	"regexp"
	"slices"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/list"
	"evenkeel.dev/evenkeel/services/internal/decide/reason"
	"evenkeel.dev/evenkeel/services/internal/decide/selector"
	"evenkeel.dev/evenkeel/services/internal/decide/settings"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
)

// Preferences says which offerings may be bought for a pod, and which first.
type Preferences struct {
	Classes
	settings *settings.Settings
	// plainest is what a pod gets that asks for nothing, or nil.
	plainest *events.Template
}

// Rank orders offerings for a pod; lower is better.
type Rank struct {
	Tier, Priority int
	OutOfStock     bool
	// Avoided says that the nodes have a PreferNoSchedule taint which the pod does not tolerate.
	Avoided bool
}

// Compare is negative if a is better.
func (a Rank) Compare(b Rank) int {
	return cmp.Or(list.TrueFirst(b.OutOfStock, a.OutOfStock), a.Tier-b.Tier, a.Priority-b.Priority, list.TrueFirst(b.Avoided, a.Avoided))
}

// Rank returns an offering's rank for a pod, or false if it may not be bought for the pod.
func (p Preferences) Rank(pod *events.Shape, o *Offering) (r Rank, allowed bool) {
	r = Rank{OutOfStock: o.OutOfStock, Avoided: o.Template != nil && selector.Avoided(o.Template.Taints, pod.Tolerations)}
	// The priority expander makes tiers only if it leads the chain.
	if p.settings.Up.Expanders[0] == settings.Priority {
		r.Priority = o.Priority
	}
	class := p.ClassOf(pod)
	switch {
	case p.Unasked(pod, o) != "":
		return r, false
	case class == nil:
		return r, true
	case class != o.Class:
		r.Tier = NoTier
		return r, true
	}
	r.Tier = o.Tier
	return r, r.Tier != NoTier || class.ScaleUpAnyway || len(class.Rules) == 0
}

// WhyForbidden returns why an offering may not be bought for a pod, or nil.
func (p Preferences) WhyForbidden(pod *events.Shape, o *Offering) *events.Reason {
	switch _, allowed := p.Rank(pod, o); {
	case allowed:
		return nil
	case p.Unasked(pod, o) != "":
		return new(reason.Because(reason.NotAskedFor, "the group was created for pods that ask for %s machines", p.Unasked(pod, o)))
	case len(o.rules) > 0:
		return new(reason.Because(reason.NoReservation,
			"ComputeClass %s allows the group only within reservations, which are used up", o.Class.Name))
	}
	return new(reason.Because(reason.NotInClass,
		"the group matches no priority of ComputeClass %s, whose whenUnsatisfiable is DoNotScaleUp", o.Class.Name))
}

// LessPreferred puts first the nodes that are in no class, then the worst tier, and prepaid capacity last.
func LessPreferred(a, b *Offering) int {
	return cmp.Or(
		list.TrueFirst(a.Class == nil, b.Class == nil), b.HeldTier-a.HeldTier, b.Priority-a.Priority,
		list.TrueFirst(!a.PaidFor, !b.PaidFor))
}

func setPriorities(c *state.Cluster, all []*terms) (warnings []events.Reason) {
	if !slices.Contains(c.Settings.Up.Expanders, settings.Priority) {
		return nil
	}
	patterns := map[int][]string{}
	for _, tier := range c.Priorities.Tiers {
		patterns[tier.Priority] = append(patterns[tier.Priority], tier.Patterns...)
	}
	if len(patterns) == 0 {
		warnings = append(warnings, reason.Because(reason.Expander,
			"--expander=priority has no valid ConfigMap %s/cluster-autoscaler-priority-expander, so all groups rank alike",
			c.Settings.Namespace))
	}
	priorities := slices.Sorted(maps.Keys(patterns))
	for _, o := range all {
		o.Priority = len(priorities)
	}
	for i, priority := range priorities {
		for _, pattern := range patterns[priority] {
			compiled, err := regexp.Compile(pattern)
			if err != nil {
				continue // the watcher has reported it
			}
			for _, o := range all {
				if compiled.MatchString(o.ID) || o.Alias != "" && compiled.MatchString(o.Alias) {
					o.Priority = len(priorities) - 1 - i
				}
			}
		}
	}
	return warnings
}
