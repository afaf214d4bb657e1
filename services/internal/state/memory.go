package state

import (
	"encoding/json"
	"slices"
	"time"

	"evenkeel.dev/evenkeel/pkg/events"
)

// Planner is the service whose checkpoint is a Memory.
const Planner = "planner"

// OrderLifetime is how long after its plan the actuator may begin an order.
const OrderLifetime = 20 * time.Second

// Memory is what the planner carries from one plan to the next. It is stored:
// add fields, and never rename or redefine one.
type Memory struct {
	Growths  []Growth  `json:"growths,omitempty"`
	Removals []Removal `json:"removals,omitempty"`
}

// Growth is a scale-up whose nodes have not all arrived.
type Growth struct {
	Order string `json:"order"`
}

// Removal is a scale-down or a cancellation that has not ended.
type Removal struct {
	Order string `json:"order"`
}

// Awaits says whether the planner still cares about an order's outcome.
func (m Memory) Awaits(order string) bool {
	return slices.ContainsFunc(m.Growths, func(g Growth) bool { return g.Order == order }) ||
		slices.ContainsFunc(m.Removals, func(r Removal) bool { return r.Order == order })
}

// Checkpoint encodes the memory. Equal memories give equal bytes.
func (m Memory) Checkpoint() (*events.Checkpoint, error) {
	encoded, err := json.Marshal(m)
	return &events.Checkpoint{Service: Planner, Memory: encoded}, err
}

func decodeMemory(encoded []byte) (m Memory, err error) {
	err = json.Unmarshal(encoded, &m)
	return m, err
}
