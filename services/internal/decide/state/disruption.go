package state

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/cause"
)

// Disruption is nodes that go for one cause, and the orders for those that must be ready first. It is remembered until all have gone.
type Disruption struct {
	ID      string      `json:"id"`
	Cause   cause.Cause `json:"cause"`
	Message string      `json:"message,omitempty"`
	At      events.Time `json:"at"`
	// Deadline is when the cloud stops a node that has a notice, or else when nodes that still wait for replacements are kept after all.
	Deadline events.Time `json:"deadline,omitempty"`
	Nodes    []*Removal  `json:"nodes"`
	// Replacements are the orders of scale-ups.
	Replacements []string `json:"replacements,omitempty"`
}

// Removal is one old node of a disruption, or a machine that has no node.
type Removal struct {
	// Order is empty until the node's drain is ordered.
	Order     string `json:"order,omitempty"`
	Node      string `json:"node,omitempty"`
	NodeGroup string `json:"nodeGroup"`
	Machine   string `json:"machine"`
	Stage     Stage  `json:"stage"`
	// At is when the stage began.
	At events.Time `json:"at"`
	// From is the group's target when a node's removal was ordered, unless the group has grown since.
	From int `json:"from,omitempty"`
	// Cordoned says that someone else had cordoned the node, so that it stays closed if it is released.
	Cordoned bool `json:"cordoned,omitempty"`
	// InRounds says that the drain evicts its largest pods first.
	InRounds bool `json:"inRounds,omitempty"`
	// AwaitsDeletion says that some of the pods spread over nodes, and can move only once this one is deleted.
	AwaitsDeletion bool `json:"awaitsDeletion,omitempty"`
}

// Stage is how far a disruption, or one of its nodes, has come.
type Stage string

// The stages, in order.
const (
	Replacing Stage = "replacing" // no drain is ordered yet
	Ordered   Stage = "ordered"
	Evicting  Stage = "evicting"
	Deleting  Stage = "deleting" // done, but the watcher has not seen it
	Undoing   Stage = "undoing"  // called off, but the taint may still show
)

// Stage is that of the node which has come least far.
func (d *Disruption) Stage() Stage {
	for _, stage := range []Stage{Replacing, Ordered, Evicting, Deleting} {
		if slices.ContainsFunc(d.Nodes, func(r *Removal) bool { return r.Stage == stage }) {
			return stage
		}
	}
	return Undoing
}

// Why returns the cause with its sentence.
func (d *Disruption) Why() events.Reason {
	return events.Reason{Code: string(d.Cause), Message: d.Message}
}

// Clone returns a copy that a plan may change.
func (d *Disruption) Clone() *Disruption {
	copied := *d
	copied.Nodes, copied.Replacements = make([]*Removal, len(d.Nodes)), slices.Clone(d.Replacements)
	for i, r := range d.Nodes {
		copied.Nodes[i] = new(*r)
	}
	return &copied
}

// Surges is until when no successor is started first, after that has failed.
type Surges struct {
	// Failed is by Deployment.
	Failed    Times       `json:"failed,omitempty"`
	Forbidden events.Time `json:"forbidden,omitempty"`
}

// releasedRemoval is what version 0.1.0 stored in place of disruptions.
type releasedRemoval struct {
	Removal
	Why events.Reason `json:"why"`
}

// migrateRemovals makes disruptions of a checkpoint of version 0.1.0. There the nodes of a replacement
// were "waiting", for the scale-ups that had the same time, and no other removal kept its cause.
func migrateRemovals(removals []releasedRemoval, scaleUps []ScaleUp) (all []*Disruption) {
	const defaultProvisionAndStartup = 30 * time.Minute
	replacements := map[events.Time]*Disruption{}
	for _, r := range removals {
		d := &Disruption{ID: r.Order, Cause: cmp.Or(cause.Cause(r.Why.Code), cause.Underused), Message: r.Why.Message, At: r.At}
		if r.Node == "" {
			d.Cause = cause.Unregistered
		}
		if r.Stage == "waiting" {
			r.Stage, d.ID, d.Deadline = Replacing, fmt.Sprint(r.At), r.At.Add(defaultProvisionAndStartup)
			for _, up := range scaleUps {
				if up.At == r.At {
					d.Replacements = append(d.Replacements, up.Order)
				}
			}
			d = cmp.Or(replacements[r.At], d)
			replacements[r.At] = d
		}
		if d.Nodes = append(d.Nodes, &r.Removal); len(d.Nodes) == 1 {
			all = append(all, d)
		}
	}
	return all
}
