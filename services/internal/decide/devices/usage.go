package devices

import (
	"fmt"
	"slices"
	"strings"

	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/dynamic-resource-allocation/structured"

	"evenkeel.dev/evenkeel/pkg/events"
)

// usage is what is allocated of a pool, whichever that is. It never changes, and equal ones are one.
type usage struct {
	id int
	// held is by device name, with an entry for each share.
	held []events.AllocatedDevice
}

func (u *usage) holdsWhole(device string) bool {
	return slices.ContainsFunc(u.held, func(d events.AllocatedDevice) bool { return d.Device == device && !d.Shared })
}

func (u *usage) count() (devices int) {
	for i, d := range u.held {
		if i == 0 || d.Device != u.held[i-1].Device {
			devices++
		}
	}
	return devices
}

// addTo tells the allocator of it.
func (u *usage) addTo(state *structured.AllocatedState, in poolID) {
	for _, d := range u.held {
		id := structured.MakeDeviceID(in.driver, in.name, d.Device)
		if !d.Shared {
			state.AllocatedDevices.Insert(id)
			continue
		}
		consumed := map[resourcev1.QualifiedName]resource.Quantity{}
		for name, text := range d.Consumed {
			consumed[resourcev1.QualifiedName(name)], _ = resource.ParseQuantity(text) // it was written from one
		}
		state.AllocatedSharedDeviceIDs.Insert(structured.MakeSharedDeviceID(id, nil))
		state.AggregatedCapacity.Insert(structured.NewDeviceConsumedCapacity(id, consumed))
	}
}

// usages numbers the usages, and the lists of them that nodes have.
type usages struct {
	byText map[string]*usage
	lists  map[[2]int]int
}

func newUsages() *usages { return &usages{byText: map[string]*usage{}, lists: map[[2]int]int{}} }

func (all *usages) of(held []events.AllocatedDevice) *usage {
	texts := make([]string, len(held))
	for i, d := range held {
		if texts[i] = d.Device; d.Shared {
			texts[i] += fmt.Sprint(" ", d.Consumed)
		}
	}
	slices.Sort(texts)
	text := strings.Join(texts, "\n")
	if all.byText[text] == nil {
		byName := func(a, b events.AllocatedDevice) int { return strings.Compare(a.Device, b.Device) }
		all.byText[text] = &usage{len(all.byText), slices.SortedFunc(slices.Values(held), byName)}
	}
	return all.byText[text]
}

// number is equal for two nodes with as many pools whose usages are equal.
func (all *usages) number(pools []*poolInUse) (number int) {
	for i, p := range pools {
		if i == 0 {
			number = p.id
			continue
		}
		longer := [2]int{number, p.id}
		if number = all.lists[longer]; number == 0 {
			number = len(all.lists) + 1
			all.lists[longer] = number
		}
	}
	return number
}

// Held returns what the results of an allocation take away from other claims.
func Held(results []resourcev1.DeviceRequestAllocationResult) (held []events.AllocatedDevice) {
	for _, r := range results {
		if r.AdminAccess != nil && *r.AdminAccess {
			continue
		}
		d := events.AllocatedDevice{Driver: r.Driver, Pool: r.Pool, Device: r.Device, Shared: r.ShareID != nil}
		for name, quantity := range r.ConsumedCapacity {
			if d.Consumed == nil {
				d.Consumed = map[string]string{}
			}
			d.Consumed[string(name)] = quantity.String()
		}
		held = append(held, d)
	}
	return held
}
