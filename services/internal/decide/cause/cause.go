// Package cause lists why a node or a machine goes, and which restraints hold for each cause.
package cause

import (
	"time"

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
	// MachineFailed and Unregistered delete a machine that has no node.
	MachineFailed Cause = reason.MachineFailed
	Unregistered  Cause = reason.Unregistered
)

// Rules are the restraints on one cause.
type Rules struct {
	// Voluntary says that nothing is lost by waiting. The node is kept after all if pods need its room.
	Voluntary bool
	// Pauses says that pauseScaleDown and --scale-down-enabled=false stop it.
	Pauses bool
	// CoolDowns says that it waits after a scale-up, a removal, a failure or an outage.
	CoolDowns bool
	// Retry is how long its nodes are left alone after their replacement has come to nothing.
	Retry time.Duration
}

var table = map[Cause]Rules{
	Empty:         {Voluntary: true, Pauses: true, CoolDowns: true},
	Underused:     {Voluntary: true, Pauses: true, CoolDowns: true},
	Unready:       {Voluntary: true, Pauses: true, CoolDowns: true},
	Replacement:   {Voluntary: true, Pauses: true, CoolDowns: true, Retry: 12 * time.Hour},
	Migration:     {Voluntary: true, Pauses: true, CoolDowns: true},
	MachineFailed: {Pauses: true},
	Unregistered:  {Pauses: true},
}

// Rules returns those of the cause. One that a later release has written is restrained like an underused node.
func (c Cause) Rules() Rules {
	if rules, known := table[c]; known {
		return rules
	}
	return table[Underused]
}
