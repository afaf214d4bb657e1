// Package reason lists the stable codes that decisions are explained with.
package reason

import (
	"fmt"
	"strings"

	"evenkeel.dev/evenkeel/pkg/events"
)

// Why a pod does not fit a node.
const (
	NodeSelector    = "NodeSelector"
	HandLabel       = "HandLabel"
	Taint           = "Taint"
	Resources       = "InsufficientResources"
	HostPort        = "HostPort"
	Spread          = "TopologySpread"
	PodAffinity     = "PodAffinity"
	PodAntiAffinity = "PodAntiAffinity"
	VolumeTopology  = "VolumeTopology"
	VolumeLimit     = "VolumeLimit"
	VolumeCapacity  = "VolumeCapacity"
	VolumeUnusable  = "VolumeUnusable"

	Devices             = "Devices"
	DeviceClaimUnusable = "DeviceClaimUnusable"
)

// Why a group does not grow, or a pod is not planned for.
const (
	AtMaximum     = "AtMaximum"
	ClusterLimit  = "ClusterLimit"
	BackedOff     = "BackedOff"
	GroupPaused   = "GroupPaused"
	HeldBack      = "HeldBack"
	ResizeUndone  = "ResizeUndone"
	Unhealthy     = "Unhealthy"
	NoTemplate    = "NoTemplate"
	NoGroups      = "NoNodeGroups"
	NotInClass    = "NotInComputeClass"
	NoReservation = "ReservationUsedUp"
	Paused        = "Paused"
	Unmodelled    = "UnmodelledRule"
	Disagreement  = "SchedulerDisagrees"
	TooYoung      = "ScaleUpDelay"
	Terminating   = "AwaitsTerminatingPods"
	Expendable    = "Expendable"
	LowerTier     = "LowerTier"
	BeingCreated  = "GroupBeingCreated"
	NotAskedFor   = "NotAskedFor"
	NotCreated    = "NoGroupCreated"
	Costlier      = "Costlier"
)

// Why a group grows.
const (
	PendingPods  = "PendingPods"
	Levelled     = "Levelled"
	Preferred    = "PreferredAffinity"
	Expander     = "Expander"
	Commitment   = "Commitment"
	Reservation  = "Reservation"
	BelowMinimum = "BelowMinimum"
	Replacement  = "Replacement"
	Migration    = "Migration"
	SpotOnly     = "SpotOnly"
	NewGroup     = "NewGroup"
	RunnerUp     = "RunnerUp"
	NoPrice      = "NoPrice"
)

// Room ahead of demand.
const (
	Buffer    = "CapacityBuffer"
	Request   = "ProvisioningRequest"
	Gang      = "Gang"
	Quota     = "CapacityQuota"
	PodsFirst = "PodsComeFirst"
)

// Why a node or a machine goes, or is kept after all.
const (
	Empty         = "Empty"
	Underused     = "Underused"
	Unready       = "Unready"
	MachineFailed = "MachineFailed"
	Unregistered  = "NeverRegistered"
	EmptyGroup    = "EmptyGroup"
	NeededAgain   = "NeededAgain"

	Drifted          = "Drifted"
	Expired          = "Expired"
	Overdue          = "Overdue"
	Repair           = "Repair"
	Maintenance      = "Maintenance"
	SpotInterruption = "SpotInterruption"
	Recovered        = "Recovered"
	SuccessorFirst   = "SuccessorFirst"
	Unavailable      = "BrieflyUnavailable"
	SurgeForbidden   = "SurgeForbidden"
)

// Why a node stays.
const (
	Unmanaged    = "Unmanaged"
	Virtual      = "VirtualNode"
	Disabled     = "ScaleDownDisabled"
	StaleState   = "StaleState"
	AtMinimum    = "AtMinimum"
	RollingOut   = "RollingOut"
	Pinned       = "NodeAnnotation"
	Starting     = "Starting"
	Busy         = "OverThreshold"
	Awaited      = "AwaitedByPods"
	TooRecent    = "NotUnneededLongEnough"
	CoolDown     = "CoolDown"
	Parallelism  = "ParallelismLimit"
	NoRoom       = "NoRoomElsewhere"
	NotSafe      = "NotSafeToEvict"
	OnCompletion = "WaitsForCompletion"
	NoController = "NoController"
	JobWouldFail = "JobWouldFail"
	NoRestart    = "MightNotRestart"
	FewReplicas  = "TooFewReplicas"
	SystemPod    = "SystemPod"
	LocalStorage = "LocalStorage"
	Budget       = "DisruptionBudget"

	NodeBudget        = "NodeBudget"
	QuietHours        = "QuietHours"
	MustStayAvailable = "MustStayAvailable"
	NoSuccessor       = "SuccessorNotAvailable"
	RepairedElsewhere = "RepairedElsewhere"
	FixedSize         = "FixedSize"
	TooManySick       = "TooManySickNodes"
	DriftPersists     = "DriftPersists"
)

// Why a workload has its replica count.
const (
	Linear        = "Linear"
	Ladder        = "Ladder"
	StepLimit     = "StepLimit"
	Dampened      = "Dampened"
	Allocated     = "Allocated"
	Overflow      = "Overflow"
	AwaitingNodes = "AwaitingNodes"
	Unallocated   = "ReplicasUnallocated"
	InvalidSpec   = "InvalidSpec"
	IgnoredField  = "IgnoredField"
)

// Why a label does not count, besides HandLabel.
const (
	NotShared     = "NotOnEveryNode"
	IgnoredByFlag = "IgnoredByFlag"
	WellKnown     = "WellKnownLabel"
	NamesItself   = "OwnZoneOrName"
	NotSeenYet    = "NoNodeYet"
)

// Because builds a reason.
func Because(code, format string, args ...any) events.Reason {
	return events.Reason{Code: code, Message: fmt.Sprintf(format, args...)}
}

// Count writes a number with its noun.
func Count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprint(n, " ", noun)
}

// Some names the first few of a list.
func Some(names []string) string {
	const most = 3
	if len(names) <= most {
		return strings.Join(names, ", ")
	}
	return strings.Join(names[:most], ", ") + " and " + Count(len(names)-most, "other")
}
