package scenario

import (
	"fmt"
	"maps"
	"strings"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/kube"
)

// copiable is how the simulated cloud copies a group.
var copiable = events.GroupModel{
	IDPattern: "{name}", LongestName: 40, SetsLabels: true,
	Spot: &events.SpotMarks{Labels: map[string]string{longKey("spot"): "true"}},
}

// addType puts a machine type on sale, in zones a, b and c unless some are named.
func (c *Cluster) addType(l *line) {
	family, _, _ := strings.Cut(l.name(), ".")
	machine := events.MachineType{
		Name: l.name(), Capacity: kube.Resources(l.resourceList("has", "4", "16Gi")), Taints: l.taints("taint"),
		Labels:    map[string]string{longKey("arch"): l.text("arch", "amd64"), "cloud.google.com/machine-family": family},
		Burstable: l.flag("burstable"), BareMetal: l.flag("metal"),
	}
	machine.Capacity["pods"] = int64(l.number("pods", 110))
	machine.Allocatable = maps.Clone(machine.Capacity)
	machine.Allocatable["cpu"] -= 80
	machine.Allocatable["memory"] -= 512 << 20
	zones := l.all("zone")
	if len(zones) == 0 {
		zones = []string{"a", "b", "c"}
	}
	for _, zone := range zones {
		machine.Zones = append(machine.Zones, events.ZonePrice{Zone: zone, OnDemand: l.micros("price"), Spot: l.micros("spot")})
	}
	c.Cloud.SoldOut[machine.Name] = l.flag("sold-out")
	c.apply(events.Changes{MachineTypes: []events.MachineType{machine}})
}

func (l *line) micros(key string) int64 { return new(l.quantity(l.text(key, "0"))).ScaledValue(-6) }

// addCatalogue puts three families on sale in seven sizes each, at made-up prices by core and GiB.
func (c *Cluster) addCatalogue(*line) {
	for family, gibPerCore := range map[string]int{"c": 2, "m": 4, "r": 8} {
		for _, cores := range []int{2, 4, 8, 16, 32, 48, 64} {
			gib := cores * gibPerCore
			price := 0.034*float64(cores) + 0.0036*float64(gib)
			words := fmt.Sprintf("%s.%d cpu=%[2]d memory=%dGi price=%.4f spot=%.4f", family, cores, gib, price, price*0.4)
			c.addType(&line{words: strings.Fields(words), used: map[int]bool{}})
		}
	}
}

// setCreation says how long a new group takes, and with which words the cloud refuses it, if it does.
func (c *Cluster) setCreation(l *line) {
	c.Cloud.CreationTime, c.Cloud.RefusesGroups = l.duration("takes", "0s"), l.text("refused", "")
}
