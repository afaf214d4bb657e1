package inventory

import (
	"cmp"
	"fmt"
	"time"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/reason"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
)

const (
	// creationRepeat is how often the order for a group is repeated until it shows, for an actuator that has taken over.
	creationRepeat = 20 * time.Second
	// DeletionTime is how long a group that was ordered deleted stays closed, before it is ordered deleted again.
	DeletionTime = 2 * time.Minute
)

// NewGroup returns a group that does not exist yet.
func NewGroup(c *state.Cluster, creation *state.Creation) *Group {
	t := &creation.Template
	return newGroup(c, &events.NodeGroup{
		ID: creation.NodeGroup, Name: creation.Name, Max: creation.Max, Zone: creation.Zone, MachineType: creation.MachineType,
		Capacity: t.Capacity, PriceMicros: &creation.PriceMicros, Origin: &creation.GroupOrigin,
	}, t)
}

// creations follows each ordered group until it exists and has been grown.
type creations struct{ *reading }

func (f creations) follow() {
	for _, creation := range f.state.Memory.Creations {
		g, outcome := f.byID[creation.NodeGroup], f.state.Outcomes[creation.Order]
		limit := f.state.Settings.Nodes.ProvisionTime
		switch {
		case g != nil:
			f.followSeen(g, creation)
		case creation.Seen != 0: // it was there, and has been deleted since
		case outcome.Result == events.Failed || outcome.Result == events.OutOfStock || outcome.Result == events.Refused:
			f.fail(creation, outcome.Message)
		case f.now >= creation.At.Add(limit):
			f.fail(creation, fmt.Sprintf("it did not appear within %s", limit))
		case outcome.Result != events.NotApplied:
			f.await(creation)
		}
	}
	for id, at := range f.state.Memory.Deletions {
		if g, until := f.byID[id], at.Add(DeletionTime); g != nil && f.now < until {
			g.Ungrowable = &events.Reason{Code: reason.EmptyGroup, Message: "the group is being deleted", Until: until}
			f.Timers.Add(until)
		}
	}
	f.Timers.Add(f.Memory.CreationBackoff.Until)
}

// await counts a group as there, so that its nodes count as coming.
func (f creations) await(creation state.Creation) {
	if f.now >= creation.Repeated.Add(creationRepeat) {
		creation.Repeated, f.Recreates = f.now, append(f.Recreates, creation.CreateGroup)
	}
	f.Timers.Add(creation.Repeated.Add(creationRepeat))
	f.Creations = append(f.Creations, creation)
	g := NewGroup(f.state.Cluster, &creation)
	// An order for more nodes could not be carried out yet.
	g.shown, g.Ungrowable = f.now, new(reason.Because(reason.BeingCreated, "the group is being created"))
	f.Add(g)
}

// followSeen stands in for the grouper until that has caught up.
func (f creations) followSeen(g *Group, creation state.Creation) {
	creation.Seen = cmp.Or(creation.Seen, f.now)
	g.shown = creation.Seen
	if g.Template == nil {
		g.setTemplate(f.state.Cluster, &creation.Template)
	}
	if f.now < creation.Seen.Add(2*OrderSilence) {
		f.Creations = append(f.Creations, creation)
	}
}

// fail stops all creation for a while: a quota or a policy would refuse the next machine type too.
func (f creations) fail(creation state.Creation, message string) {
	rules, b := f.state.Settings.Up, &f.Memory.CreationBackoff
	if f.now >= b.At.Add(rules.BackoffReset) {
		b.Strikes = 0
	}
	if f.now >= b.Until {
		b.Strikes++
	}
	b.NodeGroup, b.At, b.Until = creation.NodeGroup, f.now, f.now.Add(BackoffAfter(b.Strikes, rules))
	b.Message = "the group could not be created: " + message
	f.Uncreated = append(f.Uncreated, creation.NodeGroup)
	for _, up := range f.ScaleUps {
		if up.NodeGroup == creation.NodeGroup {
			f.Failed = append(f.Failed, up.Order)
		}
	}
}
