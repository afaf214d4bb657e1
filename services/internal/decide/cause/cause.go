// Package cause lists why a node or a machine goes, and which restraints hold for each cause.
package cause

import (
	"maps"
	"slices"
	"time"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/reason"
)

// Cause is the reason code of a disruption.
type Cause string

// The causes.
const (
	Empty       Cause = reason.Empty
	Underused   Cause = reason.Underused
	Unready     Cause = reason.Unready
	Replacement Cause = reason.Replacement
	Migration   Cause = reason.Migration
	Drifted     Cause = reason.Drifted
	Expired     Cause = reason.Expired
	// Overdue is a node that has been drifted or expired for too long.
	Overdue          Cause = reason.Overdue
	Repair           Cause = reason.Repair
	Maintenance      Cause = reason.Maintenance
	SpotInterruption Cause = reason.SpotInterruption
	// MachineFailed and Unregistered delete a machine that has no node.
	MachineFailed Cause = reason.MachineFailed
	Unregistered  Cause = reason.Unregistered
)

// Rules are the restraints on one cause.
type Rules struct {
	// Voluntary says that the node could stay. It is kept after all if pods need its room.
	Voluntary bool
	// Notice says that the cloud is about to stop the node. That passes pauses, --scale-down-enabled=false and the limits on parallelism.
	Notice bool
	// Budgets are the reasons by which a budget can name the cause. Without any, no budget holds for it.
	Budgets   []string
	CoolDowns CoolDowns
	// Rationed says that its evictions count against --replace-max-evictions-per-hour.
	Rationed bool
	// Retry is set if it starts new nodes first. It is how long the old ones are left alone if that was in vain.
	Retry time.Duration
}

// CoolDowns says which scale-ups, removals and failures a cause waits after.
type CoolDowns int

// Those of no group, of the node's own, or of all groups unless --scale-down-delay-type-local is on.
const (
	OfNone CoolDowns = iota
	OfOwnGroup
	OfCluster
)

// BudgetReasons are Karpenter's three, and then narrower ones.
var BudgetReasons = []string{reason.Empty, underused, reason.Drifted, reason.Replacement, reason.Migration, reason.Expired}

const (
	underused = "Underutilized"
	halfDay   = 12 * time.Hour
)

var table = map[Cause]Rules{
	Empty:     {Voluntary: true, Budgets: []string{reason.Empty}, CoolDowns: OfCluster},
	Underused: {Voluntary: true, Budgets: []string{underused}, CoolDowns: OfCluster},
	Unready:   {Voluntary: true, Budgets: []string{underused}, CoolDowns: OfCluster},

	Replacement: {Voluntary: true, Budgets: []string{underused, reason.Replacement}, CoolDowns: OfOwnGroup, Rationed: true, Retry: halfDay},
	Migration:   {Voluntary: true, Budgets: []string{underused, reason.Migration}, CoolDowns: OfOwnGroup, Rationed: true, Retry: halfDay},

	Drifted: {Voluntary: true, Budgets: []string{reason.Drifted}, Retry: time.Hour},
	Expired: {Voluntary: true, Budgets: []string{reason.Drifted, reason.Expired}, Retry: time.Hour},
	Overdue: {Voluntary: true, Retry: time.Hour},
	Repair:  {Retry: time.Hour},

	Maintenance:      {Notice: true},
	SpotInterruption: {Notice: true},

	MachineFailed: {},
	Unregistered:  {},
}

// Rules returns those of the cause. One that a later release has written is restrained like an underused node.
func (c Cause) Rules() Rules {
	if rules, known := table[c]; known {
		return rules
	}
	return table[Underused]
}

// Of returns the cause of an order, which is the code of its first reason.
func Of(reasons []events.Reason) Cause {
	if len(reasons) == 0 {
		return Underused
	}
	return Cause(reasons[0].Code)
}

// OfNodes lists the causes for which a registered node goes.
func OfNodes() []Cause {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(table)), func(c Cause) bool { return c == MachineFailed || c == Unregistered })
}

// Replaces says that a reason is that of a replacement which the search for nodes to remove has begun.
func Replaces(why events.Reason) bool { return Cause(why.Code).Rules().Retry > 0 }

// IsNotice says that a reason is a notice from the cloud, and not why another group was passed over.
func IsNotice(why events.Reason) bool { return why.NodeGroup == "" && Cause(why.Code).Rules().Notice }
