package report

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"evenkeel.dev/evenkeel/pkg/events"
)

// MachineTypes lays out a catalogue, the cheapest type first. A price is that of the cheapest zone.
func (p *Page) MachineTypes(types []events.MachineType) {
	onDemand := func(z events.ZonePrice) int64 { return z.OnDemand }
	spot := func(z events.ZonePrice) int64 { return z.Spot }
	byPrice := slices.SortedStableFunc(slices.Values(types), func(a, b events.MachineType) int {
		return cmp.Compare(cmp.Or(lowest(a, onDemand), math.Inf(1)), cmp.Or(lowest(b, onDemand), math.Inf(1)))
	})
	header := []string{"TYPE", "CORES", "GIB", "PODS", "ON DEMAND", "SPOT", "ZONES", "NOTES"}
	p.Section(Neutral, Count(len(types), "machine type")+", with prices by the hour", header, Rows(byPrice, func(t events.MachineType) Row {
		return Row{Cells: []string{
			t.Name, fmt.Sprint(float64(t.Capacity["cpu"]) / 1000), fmt.Sprintf("%.5g", float64(t.Capacity["memory"])/(1<<30)),
			fmt.Sprint(t.Capacity["pods"]), Price(lowest(t, onDemand)), Price(lowest(t, spot)), strconv.Itoa(len(t.Zones)), peculiarities(t),
		}}
	}))
}

// lowest is zero if no zone has a price.
func lowest(t events.MachineType, of func(events.ZonePrice) int64) float64 {
	var least int64
	for _, zone := range t.Zones {
		if price := of(zone); price > 0 {
			least = min(cmp.Or(least, price), price)
		}
	}
	return float64(least) / 1e6
}

func peculiarities(t events.MachineType) string {
	var notes []string
	if arch := t.Labels["kubernetes.io/arch"]; arch != "" && arch != "amd64" {
		notes = append(notes, arch)
	}
	for _, name := range slices.Sorted(maps.Keys(t.Capacity)) {
		if strings.Contains(name, "/") {
			notes = append(notes, fmt.Sprint(t.Capacity[name], " ", name))
		}
	}
	if t.Burstable {
		notes = append(notes, "burstable")
	}
	if t.BareMetal {
		notes = append(notes, "bare metal")
	}
	return strings.Join(notes, ", ")
}
