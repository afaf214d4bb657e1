package backtest

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"time"

	"evenkeel.dev/evenkeel/pkg/bus"
	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/evenkeel/internal/history"
	"evenkeel.dev/evenkeel/services/internal/decide/list"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
	"evenkeel.dev/evenkeel/services/internal/present/report"
)

// script is what a recording says of the world outside the autoscaler.
type script struct {
	tally *history.Tally
	lost  int
	// settings are the first that were recorded.
	settings events.Settings
	// opening has the objects at the start but for pods, nodes, machines and groups. grouping remembers the empty groups' nodes.
	opening  []*events.Changes
	grouping *events.Grouping
	// changes are the later ones of those objects.
	changes []timed[*events.Changes]

	load  *load
	fleet *fleet
	// budgets and deployments have the most pods that each could spare. The recorded figures dip with the recorded evictions.
	budgets, deployments map[string]int
}

type timed[T any] struct {
	at   events.Time
	what T
}

func readScript(log history.Log) (s *script, err error) {
	s = &script{budgets: map[string]int{}, deployments: map[string]int{}}
	// The state does not give the first snapshot back, so its chunks are kept as they pass.
	messages := log.Messages
	log.Messages = func(yield func(bus.Message, error) bool) {
		for m, err := range messages {
			if err == nil && s.tally == nil && m.Kind() == events.KindSnapshotChunk {
				s.noteChunk(m)
			}
			if !yield(m, err) {
				return
			}
		}
	}
	if s.lost, err = log.Read(time.Time{}, time.Time{}, history.Reader{Begin: s.begin, Add: s.add}); err != nil {
		return nil, err
	}
	s.load.finish(s.tally.To)
	return s, nil
}

func (s *script) noteChunk(m bus.Message) {
	body, _ := m.Body() // the fold reports it
	if chunk, ok := body.(*events.SnapshotChunk); ok {
		s.settings = *cmp.Or(chunk.Objects.Settings, &s.settings)
		s.opening = append(s.opening, s.surroundings(chunk.Objects))
	}
}

func (s *script) begin(now *state.State, at events.Time) {
	s.tally, s.grouping = history.NewTally(now, at), now.Grouping
	s.load, s.fleet = newLoad(now), newFleet(now, at)
}

func (s *script) add(now *state.State, body events.Body, at events.Time) {
	s.tally.Add(now, body, at)
	at = s.tally.To
	s.load.add(now, body, at)
	s.fleet.add(now, body, at)
	var objects events.Changes
	switch b := body.(type) {
	case *events.Changes:
		objects = *b
	case *events.SnapshotChunk:
		objects = b.Objects
	}
	if rest := s.surroundings(objects); !reflect.ValueOf(*rest).IsZero() {
		s.changes = append(s.changes, timed[*events.Changes]{at, rest})
	}
}

// simulated are the fields whose removals are the simulation's own. A claim or a volume may still be a successor's there.
var simulated = []string{
	state.FieldPods, state.FieldShapes, state.FieldNodes, state.FieldMachines, state.NodeGroups.Name, state.Settings.Name,
	state.AttachLimits.Name, state.VolumeClaims.Name, state.Volumes.Name,
}

// surroundings leaves out the objects that depend on what the autoscaler does.
func (s *script) surroundings(c events.Changes) *events.Changes {
	c.Pods, c.Shapes, c.Nodes, c.Machines, c.NodeGroups, c.AttachLimits = nil, nil, nil, nil, nil, nil
	c.ResourceSlices, c.ResourceClaims, c.StorageDrivers, c.StorageCapacities = nil, nil, nil, nil
	c.Removed = list.Keep(c.Removed, func(ref events.Ref) bool { return !slices.Contains(simulated, ref.Field) })
	c.VolumeClaims = slices.Clone(c.VolumeClaims)
	for i := range c.VolumeClaims {
		c.VolumeClaims[i].Deleting, c.VolumeClaims[i].SelectedNode = false, ""
	}
	for _, b := range c.Budgets {
		s.budgets[b.Name] = max(s.budgets[b.Name], b.Allowed)
	}
	for _, d := range c.Deployments {
		s.deployments[d.Name] = max(s.deployments[d.Name], d.Spare)
	}
	return &c
}

func (s *script) notes() (notes []string) {
	if len(s.fleet.boots) == 0 {
		notes = append(notes, fmt.Sprintf("The recording shows no machine's boot, so each is taken to last %s.", assumedBoot))
	}
	if s.lost > 0 {
		notes = append(notes, "The recording has "+report.Count(s.lost, "gap")+".")
	}
	return notes
}

// median returns the fallback if there are no samples.
func median(samples []time.Duration, fallback time.Duration) time.Duration {
	if len(samples) == 0 {
		return fallback
	}
	return slices.Sorted(slices.Values(samples))[len(samples)/2]
}
