package managed

import (
	"context"
	"errors"
	"maps"
	"slices"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/provider"
)

// MachineTypes implements provider.Cataloguer.
func (p *Provider) MachineTypes(ctx context.Context) ([]events.MachineType, error) {
	if cloud, has := p.cloud.(provider.Cataloguer); has {
		return cloud.MachineTypes(ctx)
	}
	return nil, errors.ErrUnsupported
}

// Allocatable is what pods can have of a capacity.
func Allocatable(capacity, reserved events.Resources) events.Resources {
	left := maps.Clone(capacity)
	for name := range left {
		left[name] = max(left[name]-reserved[name], 1)
	}
	return left
}

// CommonPodLimit returns the pod limit that most pools have, and so the one that a catalogue assumes. Zero is unknown.
func CommonPodLimit(limits []int64) int64 {
	const kubeletDefault = 110
	best, counts := int64(kubeletDefault), map[int64]int{}
	for _, limit := range slices.Sorted(slices.Values(limits)) {
		if counts[limit]++; limit > 0 && counts[limit] > counts[best] {
			best = limit
		}
	}
	return best
}
