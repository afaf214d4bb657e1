package devices

import (
	"context" //nolint:depguard // the allocator's only bound is a context, and this one counts steps and reads no clock
	"errors"

	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/dynamic-resource-allocation/cel"
	"k8s.io/utils/ptr"
)

// Work is counted in units of about a microsecond.
const (
	// Once a plan has done workPerPlan, it gives up the requests that have taken more than workPerRequest.
	workPerPlan    = 2_000_000
	workPerRequest = 100_000
	// mostSteps bounds the allocator's search on one node.
	mostSteps = 20_000

	workPerCall     = 50
	workPerSelector = 10
	celCostPerWork  = 4
)

var errTooManySteps = errors.New("too many steps")

// stepLimit ends after mostSteps. The allocator asks for Err once in each step of its search.
type stepLimit struct {
	context.Context
	taken int
}

func newStepLimit() *stepLimit { return &stepLimit{Context: context.Background()} }

func (s *stepLimit) Err() error {
	if s.taken++; s.taken > mostSteps {
		return errTooManySteps
	}
	return nil
}

// workOf charges for one call of the allocator. That does not say what its selectors cost, so they are tried on one device of each slice.
func workOf(expressions []string, all []*resourcev1.ResourceSlice, steps *stepLimit) int {
	work := workPerCall + steps.taken
	for _, s := range all {
		if len(s.Spec.Devices) == 0 {
			continue
		}
		for _, expression := range expressions {
			_, each := trySelector(expression, asSelected(s, s.Spec.Devices[0]))
			work += len(s.Spec.Devices) * each
		}
	}
	return work
}

func trySelector(expression string, device cel.Device) (_ verdict, work int) {
	const workToCompile = 200 // one that fails to compile is not kept
	program := compiled().GetOrCompile(expression)
	if program.Error != nil {
		return verdict{failed: true}, workToCompile
	}
	matches, details, err := program.DeviceMatches(context.Background(), device) // a failure has its cost too
	return verdict{matches, err != nil}, workPerSelector + int(ptr.Deref(details.ActualCost(), 0)/celCostPerWork)
}
