package backtest

import (
	"slices"

	"evenkeel.dev/evenkeel/pkg/events"
)

// Simulated nodes run no drivers, and publish neither devices nor storage capacity. So nothing in a simulation may wait for those.

func withoutDeviceClaims(shape *events.Shape) *events.Shape {
	if len(shape.DeviceClaims) == 0 {
		return shape
	}
	plain := *shape
	plain.DeviceClaims, plain.DeviceSources = nil, nil
	return &plain
}

func withoutDevices(grouping events.Grouping) *events.Grouping {
	grouping.Templates, grouping.Samples = slices.Clone(grouping.Templates), slices.Clone(grouping.Samples)
	for i := range grouping.Templates {
		grouping.Templates[i].Devices = nil
	}
	for i := range grouping.Samples {
		grouping.Samples[i].Devices = nil
	}
	return &grouping
}
