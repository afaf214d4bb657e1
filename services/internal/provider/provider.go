// Package provider is what evenkeel needs from whoever owns the machines.
package provider

import (
	"context"
	"errors"
	"fmt"

	"evenkeel.dev/evenkeel/pkg/events"
)

// Inventory is everything that a provider has.
type Inventory struct {
	NodeGroups []events.NodeGroup
	Machines   []events.Machine
	// Reservations and Commitments are those that the provider can read by itself.
	Reservations []events.Reservation
	Commitments  []events.Commitment
	// Catalogue is nil if no machine types are known.
	Catalogue    *events.Catalogue
	MachineTypes []events.MachineType
	Problems     []events.Problem
}

// Source is the reading half of a provider.
type Source interface {
	// Watch calls report with the whole inventory once it is known, and again
	// after changes, until ctx ends. It retries by itself, and returns an error
	// only if it has reported nothing and is configured so that it cannot.
	Watch(ctx context.Context, report func(Inventory)) error
}

// Resizer is the writing half. It checks bounds and ownership against the live
// objects, and every call is safe to repeat.
type Resizer interface {
	// Grow sets a group's size to `to` if it is still `from`.
	Grow(ctx context.Context, group string, from, to int) error
	// Remove deletes exactly this machine and shrinks its group by one. The
	// machine must have the given node, or none if node is empty.
	Remove(ctx context.Context, group, machine, node string) error
	// Check changes nothing. It says whether the machine's removal has begun or
	// is over, and otherwise returns the refusal, or any failure, that it can tell Remove would meet.
	Check(ctx context.Context, group, machine, node string) (leaving bool, err error)
	// Spare makes sure that no request of an earlier process can still begin the
	// machine's removal. It says whether that has begun already, or is over.
	Spare(ctx context.Context, group, machine string) (leaving bool, err error)
	// Recover finishes or undoes the removals that a crash interrupted, and deletes what it left of created groups.
	Recover(ctx context.Context) error
}

// Retractor is a Resizer whose groups can have a target that no machines fill.
type Retractor interface {
	// Retract lowers a group's size to `to` if it is still `from`, and that deletes no machine.
	Retract(ctx context.Context, group string, from, to int) error
}

var (
	// ErrRefused means that the order no longer fits the live objects. Nothing was changed.
	ErrRefused = errors.New("refused")
	// ErrOutOfStock means that the cloud has no such machines now.
	ErrOutOfStock = errors.New("out of stock")
)

// UnansweredError is a failure after a request that got no answer, and so may have been carried out.
type UnansweredError struct{ Err error }

func (e *UnansweredError) Error() string { return e.Err.Error() }
func (e *UnansweredError) Unwrap() error { return e.Err }

// Refuse returns an ErrRefused with a reason.
func Refuse(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrRefused, fmt.Sprintf(format, args...))
}

// GrowthError is what Grow returns for its last attempt's error, which may be nil. After an attempt
// that was unanswered, a refusal no longer proves that nothing was changed.
func GrowthError(group string, err error, unanswered bool) error {
	err = purchaseError("resize "+group, err)
	if err != nil && unanswered && !errors.Is(err, ErrOutOfStock) {
		return &UnansweredError{Err: err}
	}
	return err
}

// CreationError is the same for Create.
func CreationError(group string, err error) error { return purchaseError("create "+group, err) }

func purchaseError(what string, err error) error {
	switch {
	case err == nil || errors.Is(err, ErrRefused):
		return err
	case IsShortage(err.Error()):
		return fmt.Errorf("%w: %w", ErrOutOfStock, err)
	}
	return fmt.Errorf("%s: %w", what, err)
}
