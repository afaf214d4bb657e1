package state

import (
	"encoding/json"
	"maps"
	"slices"
	"time"

	"evenkeel.dev/evenkeel/pkg/events"
)

// Planner is the service whose checkpoint is a Memory.
const Planner = "planner"

// APIServer is the object of the problem that the watcher reports while it has no contact with the cluster.
const APIServer = "APIServer"

// OrderLifetime is how long after its plan the actuator may begin an order.
const OrderLifetime = 20 * time.Second

// PlacingLimit is the longest that the actuator leaves the placing taint on a node.
const PlacingLimit = 10 * time.Second

// Memory is what the planner carries from one plan to the next. It is stored as JSON:
// add fields, and never rename or redefine one without a migration.
type Memory struct {
	ScaleUps []ScaleUp `json:"growths,omitempty"`
	// Disruptions are shared by the copies of a Memory. A plan clones them.
	Disruptions []*Disruption `json:"disruptions,omitempty"`
	// Resting is until when each machine is left alone, after its removal was undone.
	Resting Times `json:"resting,omitempty"`
	// NeededAgain is by machine.
	NeededAgain map[string]NeededAgain `json:"neededAgain,omitempty"`
	// Added starts each group's cool-down after a scale-up.
	Added Times `json:"added,omitempty"`
	// Steering is by node, while the node starts or its packing is kept.
	Steering map[string]Steering `json:"steering,omitempty"`
	// Creations are the groups that have been ordered and are not in use yet.
	Creations []Creation `json:"creations,omitempty"`
	// Empty is since when each created group has had no machine, and Deletions when each was last ordered deleted.
	Empty     Times `json:"empty,omitempty"`
	Deletions Times `json:"deletions,omitempty"`
	InventoryMemory
	DemandMemory
	AheadMemory
	DisruptMemory
}

// InventoryMemory is what has become of earlier orders.
type InventoryMemory struct {
	Backoffs []Backoff `json:"backoffs,omitempty"`
	// Gaps, Waits and Resizes are by group.
	Gaps    map[string]Gap    `json:"gaps,omitempty"`
	Waits   map[string]Waits  `json:"waits,omitempty"`
	Resizes map[string]Resize `json:"resizes,omitempty"`
	Undone  []Undone          `json:"undone,omitempty"`
	// CreationBackoff is the last refusal to create a group.
	CreationBackoff Backoff `json:"creationBackoff,omitzero"`
	Outage          Outage  `json:"outage,omitzero"`
	// Nodeless is since when each machine without a usable age has lacked a node.
	Nodeless Times `json:"nodeless,omitempty"`
	// Deleted and Failed start each group's cool-downs after a removal.
	Deleted  Times    `json:"deleted,omitempty"`
	Failed   Times    `json:"failed,omitempty"`
	Arrivals Arrivals `json:"wave,omitzero"`
	// Interrupted is when the cloud last took a machine back, by stock or else by group.
	Interrupted Times  `json:"interrupted,omitempty"`
	Surges      Surges `json:"surges,omitzero"`
}

// DemandMemory is how the scheduler has treated pending pods, by the key of their class.
type DemandMemory struct {
	Mismatches map[string]Mismatch `json:"doubts,omitempty"`
	// Binding is kept for pods that spread over nodes.
	Binding map[string]Progress `json:"binding,omitempty"`
}

// DisruptMemory is what earlier searches for nodes to remove have found.
type DisruptMemory struct {
	// Unneeded is since when each node could have gone.
	Unneeded Times `json:"unneeded,omitempty"`
	// Risky are nodes whose simulated drain has stranded a pod. They must not keep others from going.
	Risky []string `json:"risky,omitempty"`
	// Unreplaceable is until when each machine is not replaced, after its replacement came to nothing.
	Unreplaceable Times `json:"unswapped,omitempty"`
	// Replacements are those of the last hour, migrations included.
	Replacements []Replacement `json:"swaps,omitempty"`
	Searches     Searches      `json:"searches,omitzero"`
	// SwapStarts are those of the last swaps for cheaper nodes beside held room, the latest first.
	SwapStarts []SwapStart `json:"swapStarts,omitempty"`
	// Drifted is since when each node has been, and Renewed when a node of each group was last replaced for that.
	Drifted Times `json:"drifted,omitempty"`
	Renewed Times `json:"renewed,omitempty"`
}

// Times holds one time for each name.
type Times map[string]events.Time

// ScaleUp is an order whose pods may still be waiting.
type ScaleUp struct {
	Order     string      `json:"order"`
	NodeGroup string      `json:"nodeGroup"`
	From      int         `json:"from"`
	To        int         `json:"to"`
	At        events.Time `json:"at"`
	// Open holds until the order is refused or the watcher has seen it.
	Open bool `json:"open,omitempty"`
	// Nodes are the packing that the order was made for.
	Nodes []PlannedNode `json:"bins,omitempty"`
	// SparesSettled says that a plan has decided which spare nodes this order's burst gets.
	SparesSettled bool `json:"sparesSettled,omitempty"`
}

// PlannedNode is the pods that are meant for one ordered node.
type PlannedNode struct {
	// Node is empty until one has registered.
	Node        string       `json:"node,omitempty"`
	Ready       bool         `json:"ready,omitempty"`
	Assignments []Assignment `json:"slots,omitempty"`
	// Spare marks a node for the pods that the scheduler will leave over on the others.
	Spare bool `json:"spare,omitempty"`
}

// Arrivals is when the first and the latest of a run of ordered nodes became ready.
type Arrivals struct {
	First events.Time `json:"first"`
	Last  events.Time `json:"last"`
}

// Steering is how far the steering of pods to one new node has come.
type Steering struct {
	// Seen is when a plan first saw the node.
	Seen events.Time `json:"seen"`
	// At is the time of its last placement, if it has had one.
	At events.Time `json:"at,omitempty"`
}

// Creation is a group that has been ordered.
type Creation struct {
	events.CreateGroup
	// Template and PriceMicros are what the plan took its nodes to be.
	Template    events.Template `json:"template"`
	PriceMicros int64           `json:"priceMicros"`
	// At is when it was first ordered, Repeated when last, and Seen when the group showed.
	At       events.Time `json:"at"`
	Repeated events.Time `json:"repeated"`
	Seen     events.Time `json:"seen,omitempty"`
}

// Assignment is room for some pods of one class.
type Assignment struct {
	Key   string `json:"key"`
	Count int    `json:"count"`
}

// Backoff is a group's last failure to grow.
type Backoff struct {
	NodeGroup string      `json:"nodeGroup"`
	At        events.Time `json:"at"`
	Until     events.Time `json:"until"`
	Strikes   int         `json:"strikes"`
	// Shortage names the machine type, zone and spot status that ran out, if that was the cause.
	Shortage string `json:"shortage,omitempty"`
	Message  string `json:"message"`
}

// NeededAgain counts a machine's drains that were called off for its room, after they had begun to evict.
type NeededAgain struct {
	Count int `json:"count"`
	// Until is when it may be drained as underused again.
	Until events.Time `json:"until"`
}

// Mismatch is a sign that the scheduler, or a new node, disagrees with us about a class of pods.
type Mismatch struct {
	// Witness is the class's oldest pending pod, and Pending how many there were.
	Witness string      `json:"witness"`
	Pending int         `json:"pending"`
	Since   events.Time `json:"since,omitempty"`
	// Until ends the time in which nothing is bought for the class.
	Until   events.Time `json:"until,omitempty"`
	Strikes int         `json:"strikes,omitempty"`
	// NodeGroup is set if the fault is that group's alone.
	NodeGroup string `json:"nodeGroup,omitempty"`
	Message   string `json:"message,omitempty"`
}

// Progress is how many of a workload's pods are bound, and when that number last rose.
type Progress struct {
	Bound int         `json:"bound"`
	Rose  events.Time `json:"rose,omitempty"`
}

// Gap is a part of a group's target for which the provider shows no machines.
type Gap struct {
	Target int         `json:"target"`
	Since  events.Time `json:"since"`
	// Ordered is how much of it evenkeel asked for, and TakenBack when it last ordered that cancelled.
	Ordered   int         `json:"ordered,omitempty"`
	TakenBack events.Time `json:"takenBack,omitempty"`
}

// Waits is since when a group has waited for each of its machines that have no node yet.
type Waits struct {
	Revision string `json:"revision,omitempty"`
	Target   int    `json:"target"`
	Machines Times  `json:"machines,omitempty"`
	// Vacant are the waits of machines that someone else deleted, until their replacements appear.
	Vacant []events.Time `json:"vacant,omitempty"`
}

// Resize is evenkeel's last change to a group's target.
type Resize struct {
	Up bool `json:"up,omitempty"`
	// From is the target before it, and First the one before the whole run of changes in this direction.
	From  int         `json:"from"`
	First int         `json:"first"`
	At    events.Time `json:"at"`
	// Seen says that the watcher has shown another target than From.
	Seen bool `json:"seen,omitempty"`
}

// Undone is a group whose target someone put back to Size. It is not resized in that direction for the Pause that ends at Until.
type Undone struct {
	NodeGroup string        `json:"nodeGroup"`
	Up        bool          `json:"up,omitempty"`
	Size      int           `json:"size"`
	Pause     time.Duration `json:"pause,omitempty"`
	Until     events.Time   `json:"until"`
}

// Outage is the last break in the watcher's contact with the API server.
type Outage struct {
	Lasts bool        `json:"lasts,omitempty"`
	Ended events.Time `json:"ended,omitempty"`
}

// Replacement counts against the hourly budget of evictions.
type Replacement struct {
	At        events.Time `json:"at"`
	Evictions int         `json:"evictions"`
}

// SwapStart is the cluster's hourly price in millionths and its number of pods, when Node and others began to be replaced.
type SwapStart struct {
	At    events.Time `json:"at"`
	Price int64       `json:"price"`
	Pods  int         `json:"pods"`
	Node  string      `json:"node"`
}

// Searches are those for a replacement that have found none among so many nodes.
type Searches struct {
	Nodes int `json:"nodes,omitempty"`
	// Shares adds up the groups' eviction costs then.
	Shares int         `json:"shares,omitempty"`
	Vain   int         `json:"vain"`
	Last   events.Time `json:"last"`
}

// Awaits says whether the planner still cares about an order's outcome.
func (m Memory) Awaits(order string) bool {
	return slices.ContainsFunc(m.Creations, func(c Creation) bool { return c.Order == order }) ||
		slices.ContainsFunc(m.ScaleUps, func(s ScaleUp) bool { return s.Order == order }) ||
		slices.ContainsFunc(m.Disruptions, func(d *Disruption) bool {
			return slices.ContainsFunc(d.Nodes, func(r *Removal) bool { return r.Order == order })
		})
}

// Checkpoint encodes the memory. Equal memories give equal bytes.
func (m Memory) Checkpoint() (*events.Checkpoint, error) {
	encoded, err := json.Marshal(m)
	return &events.Checkpoint{Service: Planner, Memory: encoded}, err
}

func decodeMemory(encoded []byte) (Memory, error) {
	var stored struct {
		Memory
		Removals []releasedRemoval `json:"removals"`
	}
	err := json.Unmarshal(encoded, &stored)
	stored.Disruptions = append(stored.Disruptions, migrateRemovals(stored.Removals, stored.ScaleUps)...)
	return stored.Memory, err
}

// Clone returns a copy that is never nil.
func (t Times) Clone() Times {
	copied := make(Times, len(t))
	maps.Copy(copied, t)
	return copied
}
