package groups

import (
	"cmp"
	"maps"
	"path"
	"slices"
	"strings"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/settings"
	"evenkeel.dev/evenkeel/services/internal/decide/state"

	corev1 "k8s.io/api/core/v1"
)

// TypeMatches says whether a pattern, in lower case, names a machine type or its family.
func TypeMatches(pattern string, labels map[string]string) bool {
	return slices.ContainsFunc([]string{MachineType(labels), Family(labels)}, func(name string) bool {
		matches, _ := path.Match(pattern, strings.ToLower(name)) // the flag has checked the pattern
		return matches
	})
}

// typeNamed forgives case, which Azure does not keep.
func typeNamed(c *state.Cluster, name string) *events.MachineType {
	if known := c.MachineTypes[name]; known != nil || name == "" {
		return known
	}
	var found *events.MachineType
	for other, known := range c.MachineTypes {
		if strings.EqualFold(other, name) && (found == nil || other < found.Name) {
			found = known
		}
	}
	return found
}

// CataloguePrice returns the hourly price, in millionths, of a node with these labels, or nil if the catalogue has none.
// A node whose zone is not listed gets the dearest zone's.
func CataloguePrice(c *state.Cluster, labels map[string]string) *int64 {
	machine := typeNamed(c, MachineType(labels))
	if machine == nil {
		return nil
	}
	var price int64
	for _, offer := range machine.Zones {
		listed := ListedPrice(offer, Spot(labels))
		if offer.Zone == Zone(labels) && listed > 0 {
			price = listed
			break
		}
		price = max(price, listed)
	}
	if price <= 0 {
		return nil
	}
	return new(Discounted(c.Settings.Create, price, labels))
}

// ListedPrice picks one of a zone's two prices.
func ListedPrice(offer events.ZonePrice, spot bool) int64 {
	if spot {
		return offer.Spot
	}
	return offer.OnDemand
}

// Discounted takes the largest discount that matches off an on-demand price.
func Discounted(flags settings.Create, price int64, labels map[string]string) int64 {
	off := 0
	for pattern, discount := range flags.Discounts {
		if !Spot(labels) && TypeMatches(pattern, labels) {
			off = max(off, discount)
		}
	}
	return max(price-price*int64(off)/1000, 1)
}

// Price returns a group's own price, or else the catalogue's, or nil. The template may be nil.
func Price(c *state.Cluster, g *events.NodeGroup, t *events.Template) *int64 {
	if g.PriceMicros != nil || t == nil || len(c.MachineTypes) == 0 {
		return g.PriceMicros
	}
	return CataloguePrice(c, t.Labels)
}

// asCatalogued gives a template the size of its machine type. What the group declares of pods and disk stands.
func asCatalogued(t *events.Template, machine *events.MachineType, declared events.Resources) {
	t.Source, t.Reserve = FromCatalogue, nil
	for name, amount := range machine.Capacity {
		if declared[name] == 0 || name != "pods" && name != disk {
			t.Capacity[name], t.Allocatable[name] = amount, cmp.Or(machine.Allocatable[name], amount)
		}
	}
	for key, value := range machine.Labels {
		if !has(t.Labels, key) || key == corev1.LabelArchStable {
			t.Labels[key] = value
		}
	}
	t.Taints, t.AttachLimits = withTaints(t.Taints, machine.Taints), tighter(t.AttachLimits, machine.AttachLimits)
}

// withTaints adds the taints whose key and effect are not there yet.
func withTaints(taints, more []events.Taint) []events.Taint {
	for _, taint := range more {
		if !slices.ContainsFunc(taints, func(o events.Taint) bool { return o.Key == taint.Key && o.Effect == taint.Effect }) {
			taints = append(slices.Clip(taints), taint)
		}
	}
	return taints
}

// TypeLabels returns a type's labels, its name among them.
func TypeLabels(machine *events.MachineType) map[string]string {
	if MachineType(machine.Labels) == machine.Name {
		return machine.Labels
	}
	labels := map[string]string{corev1.LabelInstanceTypeStable: machine.Name}
	maps.Copy(labels, machine.Labels)
	return labels
}
