package managed

import (
	"context"
	"errors"
	"time"

	corev1 "k8s.io/api/core/v1"

	"evenkeel.dev/evenkeel/pkg/events"
)

// Cloud is what is particular to one cloud. Its calls make one attempt each, and its
// reads may lag. An error that is none of those below means that a write may have been made.
type Cloud interface {
	// Groups lists every group of the cluster, opted in or not.
	Groups(ctx context.Context) ([]Group, error)
}

// Prepayer is a Cloud that can read what has been paid for in advance.
type Prepayer interface {
	// Prepaid is given the managed groups, and may set their Declared.Reservation.
	Prepaid(ctx context.Context, groups []*Described) ([]events.Reservation, []events.Commitment, error)
}

// Notifier is a Cloud that hears of the machines that it will take away or stop.
type Notifier interface {
	// Notices waits a while for some, and returns them by the machine's name.
	Notices(ctx context.Context, exists func(machine string) bool) (map[string]events.Notice, error)
}

// Group is one group, as it was listed.
type Group interface {
	Spec() Spec
	// Describe returns what the group declares about its nodes, and what it could not make out.
	Describe(ctx context.Context) (events.NodeGroup, []string)
	Members(ctx context.Context) (Members, error)
	// Grow returns once the cloud has accepted the growth. It must never remove a machine,
	// and, unless GrowthAddsUp, a repeat with the same token must not add any.
	Grow(ctx context.Context, seen Members, growth Growth) error
	// Delete returns once the cloud has accepted to delete these machines, and to shrink by as many.
	Delete(ctx context.Context, machines []Machine) error
}

// Retractable is a Group whose size can count machines that it does not list.
type Retractable interface {
	Group
	// Retract lowers the size. It must not delete a machine.
	Retract(ctx context.Context, seen Members, change Growth) error
}

// Pool is a Group whose pool can be copied and deleted.
type Pool interface {
	Group
	// CreateCopy returns once the cloud has accepted a new, empty pool with the tags of TagsOf. It must not change one that exists.
	CreateCopy(ctx context.Context, order events.CreateGroup) error
	// DeletePool returns once the cloud has accepted to delete the pool, if it is as it was seen.
	DeletePool(ctx context.Context, seen Members) error
}

// Spec is what a listing says about a group.
type Spec struct {
	// ID is unique in the cluster. Name is the pool's.
	ID, Name string
	Tags     map[string]string
	// ProviderPrefix begins the provider ID of each of its nodes, and of no other cluster's.
	ProviderPrefix string
	// Cluster stands in for that where NodeNamesDiffer: groups that share it serve one cluster.
	Cluster string
	Traits
	// Limits are the sizes that the cloud allows.
	Limits Bounds
	// Unsupported says why the group cannot be scaled at all.
	Unsupported string
	// SwitchOff is the command that stops the cloud's own autoscaler, if that is on.
	SwitchOff string
	// Misconfigured says what the user must change before the group can be scaled.
	Misconfigured string
	// Paused says why the group must be left alone for now.
	Paused     string
	RollingOut bool
	// Reclaims says that the cloud lowers the size by itself when it takes a machine away.
	Reclaims bool
	// Repairs says that the cloud repairs a node that stays unready.
	Repairs bool
	// Model is set if the group is a Pool that can be copied. Where that takes more reads to tell, Describe gives it.
	Model *events.GroupModel
	// Unfinished says that the pool is being created, or lacks the part that holds machines.
	Unfinished, Deleting bool
	// PoolFailure is the cloud's word on a pool whose last operation has failed.
	PoolFailure string
}

// Traits are the ways in which a cloud's API gives less than the best.
type Traits struct {
	// GrowthAddsUp and DeletionAddsUp say that a repeat may count twice, so a request without an answer must wait for a read to settle it.
	GrowthAddsUp, DeletionAddsUp bool
	// HidesDeletions says that a machine may look as before until it is gone.
	HidesDeletions bool
	// NodeNamesDiffer says that only its provider ID leads to a machine's node.
	NodeNamesDiffer bool
}

// Members is a group's size and machines.
type Members struct {
	// Size counts the machines that the group has or is getting, but not those that are going.
	Size     int
	Machines []Machine
	// Busy says that the cloud takes no write until an operation has ended.
	Busy bool
	// Failure says why the last operation failed. Version changes with each operation.
	Failure, Version string
	// Stall is set if machines are missing, and the cloud's last attempt at them has failed.
	Stall Stall
	// Fault says what could not be read beside the size and the machines.
	Fault string
}

// Stall is a failed attempt, which the cloud will repeat.
type Stall struct {
	At      time.Time
	Message string
}

// Machine is one virtual machine, or the place of one that the cloud has yet to make.
type Machine struct {
	// Name has no slash. Unless NodeNamesDiffer, it is the name that its node has or will have.
	Name, ProviderID            string
	Running, Deleting, Outdated bool
	// Instance tells apart the machines that have had this name, if the cloud reuses names.
	Instance string
	// Failure says why it did not come up. OutOfStock is set where that is known apart from its words.
	Failure    string
	OutOfStock bool
	// Fixed says that it cannot be deleted now.
	Fixed bool
	// Node is given to Delete where NodeNamesDiffer, if there is one.
	Node *corev1.Node
}

// Growth is one purchase.
type Growth struct {
	From int `json:"from"`
	To   int `json:"to"`
	// Token is a UUID that stays the same over repeats, also those of another process.
	Token string `json:"token"`
}

// Described is a managed group with all that is known about it.
type Described struct {
	Group    Group
	Declared events.NodeGroup
	Members  Members
}

// These say that a request has changed nothing.
var (
	// ErrBusy means that another write came first, or is still under way.
	ErrBusy = errors.New("another operation is in the way")
	// ErrRejected means that a repeat would get the same answer.
	ErrRejected = errors.New("the cloud rejected the request")
)

// ErrFailed means that the cloud has answered with an error, and does not say how far it got.
var ErrFailed = errors.New("the request failed")

// ErrUnreachable means that no answer came from a server of the user's own. Like ErrRejected, it ends a Watch that has yet to report.
var ErrUnreachable = errors.New("the server does not answer")

// PartialError says that a request was carried out for its first Done machines. Err is about the next, and the rest were not asked for.
type PartialError struct {
	Done int
	Err  error
}

func (e *PartialError) Error() string { return e.Err.Error() }
func (e *PartialError) Unwrap() error { return e.Err }

// ThrottledError says that a request has changed nothing, and that the cloud wants fewer.
type ThrottledError struct {
	// After is how long the cloud asked us to wait, or zero.
	After time.Duration
	Err   error
}

func (e *ThrottledError) Error() string { return "throttled: " + e.Err.Error() }

func unapplied(err error) bool {
	_, throttled := errors.AsType[*ThrottledError](err)
	return throttled || errors.Is(err, ErrBusy) || errors.Is(err, ErrRejected)
}
