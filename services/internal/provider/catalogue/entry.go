package catalogue

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/utils/ptr"
	strictjson "sigs.k8s.io/json"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/provider/hint"
)

const (
	// maxEntryBytes keeps a type far below the size of an event.
	maxEntryBytes = 32 << 10
	// defaultPods is the kubelet's default.
	defaultPods = 110
	leftOut     = "; the entry is left out"
)

// The names by which AWS, Azure and Google mark such types, for entries that do not say.
var (
	burstableName = regexp.MustCompile(`(?i)^(t\d[a-z]?\.|standard_b\d|(e2|f1|g1)-(micro|small|medium)$)`)
	bareMetalName = regexp.MustCompile(`(?i)[.-]metal($|-)`)
)

// File is what a catalogue file holds.
type File struct {
	MachineTypes []Entry `json:"machineTypes"`
}

// Entry is a machine type as a file has it.
type Entry struct {
	Name  string   `json:"name"`
	Zones []string `json:"zones,omitempty"`
	// HourlyPrice is the on-demand price in the zones that OnDemandPrices lacks.
	HourlyPrice    number            `json:"hourlyPrice,omitempty"`
	OnDemandPrices map[string]number `json:"onDemandPrices,omitempty"`
	SpotPrices     map[string]number `json:"spotPrices,omitempty"`
	Capacity       map[string]scalar `json:"capacity"`
	Allocatable    map[string]scalar `json:"allocatable"`
	Labels         map[string]scalar `json:"labels,omitempty"`
	Taints         []events.Taint    `json:"taints,omitempty"`
	AttachLimits   map[string]int    `json:"attachLimits,omitempty"`
	Burstable      *bool             `json:"burstable,omitempty"`
	BareMetal      *bool             `json:"bareMetal,omitempty"`
}

// scalar is text that may be written without quotes.
type scalar string

func (s *scalar) UnmarshalJSON(text []byte) error {
	if json.Unmarshal(text, (*string)(s)) != nil {
		*s = scalar(text)
	}
	return nil
}

// number is a scalar that we write without quotes.
type number scalar

func (n *number) UnmarshalJSON(text []byte) error { return (*scalar)(n).UnmarshalJSON(text) }

func (n number) MarshalJSON() ([]byte, error) { return []byte(n), nil }

// parseEntry returns a type without Capacity if it is of no use. A bad price or an unknown key is an error beside a usable type.
func parseEntry(text []byte) (events.MachineType, error) {
	var e Entry
	unknown, err := strictjson.UnmarshalStrict(text, &e)
	if len(text) > maxEntryBytes {
		err = fmt.Errorf("it is larger than the limit of %d KiB", maxEntryBytes>>10)
	}
	var t events.MachineType
	if err == nil {
		t, err = e.hardware()
	}
	if err != nil {
		return events.MachineType{Name: e.Name}, fmt.Errorf("%w%s", err, leftOut)
	}
	var faults []string
	t.Zones, faults = e.prices()
	for _, err := range unknown {
		faults = append(faults, err.Error())
	}
	if len(faults) > 0 {
		return t, errors.New(strings.Join(faults, "; "))
	}
	return t, nil
}

func (e Entry) hardware() (events.MachineType, error) {
	t := events.MachineType{
		Name: e.Name, Taints: e.Taints, AttachLimits: e.AttachLimits, Labels: map[string]string{corev1.LabelInstanceTypeStable: e.Name},
		Burstable: ptr.Deref(e.Burstable, burstableName.MatchString(e.Name)),
		BareMetal: ptr.Deref(e.BareMetal, bareMetalName.MatchString(e.Name)),
	}
	for _, name := range append([]string{e.Name}, e.Zones...) {
		if name == "" || len(validation.IsValidLabelValue(name)) > 0 {
			return t, fmt.Errorf("name and zones must be values that a label can have, and %.80q is none", name)
		}
	}
	for key, value := range e.Labels {
		t.Labels[key] = string(value)
	}
	if err := hint.CheckSyntax(t.Labels, t.Taints); err != nil {
		return t, err
	}
	for _, driver := range slices.Sorted(maps.Keys(t.AttachLimits)) {
		if t.AttachLimits[driver] < 1 || len(validation.IsDNS1123Subdomain(strings.ToLower(driver))) > 0 {
			return t, fmt.Errorf("attachLimits: want a CSI driver's name and 1 or more, not %.80q and %d", driver, t.AttachLimits[driver])
		}
	}
	var errs [2]error
	t.Capacity, errs[0] = parseResources("capacity", e.Capacity)
	t.Allocatable, errs[1] = parseResources("allocatable", e.Allocatable)
	if err := cmp.Or(errs[:]...); err != nil {
		return t, err
	}
	t.Capacity["pods"] = cmp.Or(t.Capacity["pods"], t.Allocatable["pods"], defaultPods)
	t.Allocatable["pods"] = cmp.Or(t.Allocatable["pods"], t.Capacity["pods"])
	for _, name := range slices.Sorted(maps.Keys(t.Allocatable)) {
		if t.Allocatable[name] > t.Capacity[name] {
			return t, fmt.Errorf("allocatable.%s is more than capacity.%[1]s", name)
		}
	}
	return t, nil
}

func parseResources(field string, given map[string]scalar) (events.Resources, error) {
	resources := events.Resources{}
	for _, name := range slices.Sorted(maps.Keys(given)) {
		if _, err := hint.ResourceName(name); err != nil {
			return nil, fmt.Errorf("%s: %.80q %w", field, name, err)
		}
		q, err := hint.Quantity(string(given[name]))
		if err != nil {
			return nil, fmt.Errorf("%s.%s: %.80q %w", field, name, given[name], err)
		}
		hint.SetCapacity(resources, corev1.ResourceName(name), &q)
	}
	if resources["cpu"] == 0 || resources["memory"] == 0 {
		return nil, fmt.Errorf("%s needs cpu and memory", field)
	}
	return resources, nil
}

// prices leaves a bad price unknown.
func (e Entry) prices() (prices []events.ZonePrice, faults []string) {
	parse := func(field string, text number) int64 {
		micros, _ := hint.Micros(string(text))
		if micros == 0 && text != "" {
			faults = append(faults, fmt.Sprintf("%s: %.80q is no price above 0, so that offer is not bought", field, text))
		}
		return micros
	}
	zones := slices.Compact(slices.Sorted(slices.Values(e.Zones)))
	if len(zones) == 0 {
		zones = []string{""}
	}
	everywhere := parse("hourlyPrice", e.HourlyPrice)
	for _, zone := range zones {
		price := events.ZonePrice{Zone: zone, OnDemand: everywhere, Spot: parse("spotPrices."+zone, e.SpotPrices[zone])}
		if own, given := e.OnDemandPrices[zone]; given {
			price.OnDemand = parse("onDemandPrices."+zone, own)
		}
		prices = append(prices, price)
	}
	for _, zone := range slices.Concat(slices.Sorted(maps.Keys(e.OnDemandPrices)), slices.Sorted(maps.Keys(e.SpotPrices))) {
		if !slices.Contains(zones, zone) {
			faults = append(faults, fmt.Sprintf("it has a price for %.80q, which is not among its zones", zone))
		}
	}
	if len(faults) == 0 && !slices.ContainsFunc(prices, priced) {
		faults = append(faults, "hourlyPrice is missing, so the type is not bought")
	}
	return prices, faults
}

func priced(z events.ZonePrice) bool { return z.OnDemand > 0 || z.Spot > 0 }

// FileOf returns the file that reads back as these types.
func FileOf(types []events.MachineType) File {
	file := File{MachineTypes: make([]Entry, len(types))}
	for i, t := range types {
		file.MachineTypes[i] = entryOf(t)
	}
	return file
}

func entryOf(t events.MachineType) Entry {
	e := Entry{
		Name: t.Name, Capacity: quantities(t.Capacity), Allocatable: quantities(t.Allocatable), Labels: map[string]scalar{},
		Taints: t.Taints, AttachLimits: t.AttachLimits, OnDemandPrices: map[string]number{}, SpotPrices: map[string]number{},
	}
	if t.Burstable || burstableName.MatchString(t.Name) {
		e.Burstable = &t.Burstable
	}
	if t.BareMetal || bareMetalName.MatchString(t.Name) {
		e.BareMetal = &t.BareMetal
	}
	for key, value := range t.Labels {
		e.Labels[key] = scalar(value)
	}
	for _, z := range t.Zones {
		if z.Zone != "" {
			e.Zones = append(e.Zones, z.Zone)
		}
		if z.OnDemand > 0 {
			e.OnDemandPrices[z.Zone] = numberOf(z.OnDemand)
		}
		if z.Spot > 0 {
			e.SpotPrices[z.Zone] = numberOf(z.Spot)
		}
	}
	if distinct := slices.Compact(slices.Sorted(maps.Values(e.OnDemandPrices))); len(distinct) == 1 && len(e.OnDemandPrices) == len(t.Zones) {
		e.HourlyPrice, e.OnDemandPrices = distinct[0], nil
	}
	return e
}

func numberOf(micros int64) number {
	return number(strconv.FormatFloat(float64(micros)/1e6, 'f', -1, 64))
}

func quantities(resources events.Resources) map[string]scalar {
	texts := map[string]scalar{}
	for name, amount := range resources {
		texts[name] = scalar(hint.FormatAmount(name, amount))
	}
	return texts
}
