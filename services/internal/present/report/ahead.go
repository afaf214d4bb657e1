package report

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/fit"
)

// ahead lays out buffers, requests, gangs and quotas.
func (p *Page) ahead(plan *events.Plan) {
	room := func(s events.RoomStatus) Row {
		return Row{Cells: []string{s.Name, string(s.State)}, Notes: []string{s.Message}}
	}
	p.Section(Neutral, "Buffers", []string{"NAME", "ROOM"}, Rows(plan.Buffers, room))
	p.Section(Neutral, "Provisioning requests", []string{"NAME", "ROOM"}, Rows(plan.Requests, room))
	p.Section(Neutral, "Gangs", []string{"NAME", "ROOM"}, Rows(plan.Gangs, room))
	p.Section(Neutral, "Quotas", []string{"NAME", "USED"}, Rows(plan.Quotas, func(s events.QuotaStatus) Row {
		var used []string
		for _, name := range slices.Sorted(maps.Keys(s.Used)) {
			used = append(used, fit.Amount(name, s.Used[name])+" "+name)
		}
		return Row{Cells: []string{s.Name, cmp.Or(strings.Join(used, ", "), "(invalid)")}}
	}))
}
