package provider

import (
	"context"

	"evenkeel.dev/evenkeel/pkg/events"
)

// Cataloguer is a provider that knows what its cloud sells.
type Cataloguer interface {
	// MachineTypes returns those of the cluster's region, with today's prices.
	MachineTypes(ctx context.Context) ([]events.MachineType, error)
}

// Creator is a Resizer that can make groups. Both calls are safe to repeat, and finish what an earlier one left half done.
type Creator interface {
	// Create returns once the group exists, with no machines, and can be grown.
	Create(ctx context.Context, order events.CreateGroup) error
	// Delete removes a group and all that was made for it. It refuses one that has a machine or a
	// target above zero, or no Origin. Of a group that does not exist, it removes what is left.
	Delete(ctx context.Context, group string) error
}
