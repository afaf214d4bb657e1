// Package savings works out what a cluster's running pods would cost once evenkeel had done all that it can.
// The planner says which nodes may go, and packs their pods; this package only carries its answers out on a copy.
package savings

import (
	"slices"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/cause"
	"evenkeel.dev/evenkeel/services/internal/decide/groups"
)

// Estimate changes nothing in the snapshot. It tells progress of each step as that begins.
func Estimate(snapshot *events.Changes, now events.Time, progress func(step string)) *Report {
	today := prepare(snapshot, now)
	r := newReport(today, snapshot)
	preview := today.preview()
	r.Problems = preview.Plan.Problems
	movable, _ := sortOut(preview, today.state.Hosts, cause.Replacement)

	best := today
	take := func(name, flags string, attempt func() *layout) {
		progress(titles[name])
		if tried := attempt(); name == RemoveIdle || tried.price() < best.price() {
			best = tried
		}
		r.Steps = append(r.Steps, Step{Name: name, Flags: flags, Bill: billOf(best, today)})
	}
	take(RemoveIdle, "", func() *layout { return removeIdle(today) })
	take(Repack, "--replace-nodes", func() *layout { return repack(today, movable, offer{}) })
	if len(today.state.MachineTypes) > 0 {
		take(ChooseTypes, "--node-autoprovisioning-enabled", func() *layout { return repack(today, movable, offer{catalogue: true}) })
	}
	r.conclude(best, today)

	if sellsSpot(today) {
		progress(titles[MoveToSpot])
		if spot := repack(today, movable, offer{catalogue: true, spot: true}); spot.price() < best.price() {
			r.Spot = &Step{Name: MoveToSpot, Flags: "--create-spot-groups", Bill: billOf(spot, today)}
		}
	}
	return r
}

func sellsSpot(l *layout) bool {
	for _, machine := range l.state.MachineTypes {
		if slices.ContainsFunc(machine.Zones, func(z events.ZonePrice) bool { return z.Spot > 0 }) {
			return true
		}
	}
	return slices.ContainsFunc(l.state.Grouping.Templates, func(t events.Template) bool { return groups.Spot(t.Labels) })
}
