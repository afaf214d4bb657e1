package kube

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"time"

	"k8s.io/utils/ptr"

	"evenkeel.dev/evenkeel/pkg/events"
)

// classSpec has the fields of a ComputeClass that evenkeel honours, under GKE's names.
type classSpec struct {
	Description      string      `json:"description"`
	Priorities       []classRule `json:"priorities"`
	PriorityDefaults struct {
		Location *location `json:"location"`
	} `json:"priorityDefaults"`
	WhenUnsatisfiable string `json:"whenUnsatisfiable"`
	ActiveMigration   struct {
		OptimizeRulePriority          *bool `json:"optimizeRulePriority"`
		EnsureAllDaemonSetPodsRunning bool  `json:"ensureAllDaemonSetPodsRunning"` // honoured only when false
	} `json:"activeMigration"`
	NodePoolAutoCreation struct {
		Enabled bool `json:"enabled"`
	} `json:"nodePoolAutoCreation"`
	AutoscalingPolicy struct {
		ConsolidationDelayMinutes *int64 `json:"consolidationDelayMinutes"`
		ConsolidationThreshold    *int64 `json:"consolidationThreshold"`
		GPUConsolidationThreshold *int64 `json:"gpuConsolidationThreshold"`
	} `json:"autoscalingPolicy"`
}

type classRule struct {
	PriorityScore *int64   `json:"priorityScore"`
	NodePools     []string `json:"nodepools"`
	machineRule
}

type machineRule struct {
	MachineFamily string `json:"machineFamily"`
	MachineType   string `json:"machineType"`
	Spot          *bool  `json:"spot"`
	MinCores      int64  `json:"minCores"`
	MinMemoryGb   int64  `json:"minMemoryGb"`
	GPU           struct {
		Type  string `json:"type"`
		Count int64  `json:"count"`
	} `json:"gpu"`
	Location     *location `json:"location"`
	Reservations *struct {
		Affinity string `json:"affinity"`
		Specific []struct {
			Name string `json:"name"`
		} `json:"specific"`
	} `json:"reservations"`
}

type location struct {
	Zones          []string `json:"zones"`
	LocationPolicy string   `json:"locationPolicy"`
}

func computeClass(object, name string, spec *classSpec, r *review) events.ComputeClass {
	r.require(slices.Contains([]string{"", "DoNotScaleUp", "ScaleUpAnyway"}, spec.WhenUnsatisfiable),
		"spec.whenUnsatisfiable must be DoNotScaleUp or ScaleUpAnyway")
	r.require(len(spec.Priorities) <= 1000, "spec.priorities has more than 1000 rules")
	if spec.ActiveMigration.EnsureAllDaemonSetPodsRunning {
		r.ignored = append(r.ignored, "spec.activeMigration.ensureAllDaemonSetPodsRunning")
	}
	spec.PriorityDefaults.Location.check("spec.priorityDefaults.location", r)
	class := events.ComputeClass{
		Object: object, Name: name, ScaleUpAnyway: spec.WhenUnsatisfiable == "ScaleUpAnyway",
		Options: spec.options(r), AutoCreation: spec.NodePoolAutoCreation.Enabled,
	}
	if migrates := spec.ActiveMigration.OptimizeRulePriority; migrates != nil {
		class.ActiveMigration, class.NoMigration = *migrates, !*migrates
	}
	for i, tier := range tiersOf(spec.Priorities, r) {
		spec.Priorities[i].check(fmt.Sprintf("spec.priorities[%d]", i), r)
		class.Rules = append(class.Rules, spec.Priorities[i].convert(tier, spec.PriorityDefaults.Location))
	}
	return class
}

func (spec *classSpec) options(r *review) events.GroupOptions {
	const path = "spec.autoscalingPolicy."
	thousandths := func(field string, percent *int64) *int {
		if percent == nil {
			return nil
		}
		r.between(path+field, *percent, 0, 100)
		return new(int(*percent) * 10)
	}
	policy := spec.AutoscalingPolicy
	options := events.GroupOptions{
		Threshold:    thousandths("consolidationThreshold", policy.ConsolidationThreshold),
		GPUThreshold: thousandths("gpuConsolidationThreshold", policy.GPUConsolidationThreshold),
	}
	if minutes := policy.ConsolidationDelayMinutes; minutes != nil {
		r.between(path+"consolidationDelayMinutes", *minutes, 1, 1440)
		options.UnneededTime = new(time.Duration(*minutes) * time.Minute)
	}
	return options
}

// tiersOf ranks rules by score, the highest first, or else by their order.
func tiersOf(rules []classRule, r *review) []int {
	var scores []int64
	for _, rule := range rules {
		if rule.PriorityScore != nil {
			scores = append(scores, *rule.PriorityScore)
		}
	}
	scored := len(scores) == len(rules)
	r.require(scored || len(scores) == 0, "spec.priorities must have a priorityScore on every rule or on none")
	scores = slices.Compact(slices.Sorted(slices.Values(scores)))
	tiers := make([]int, len(rules))
	for i, rule := range rules {
		if tiers[i] = i; scored {
			lower, _ := slices.BinarySearch(scores, *rule.PriorityScore)
			tiers[i] = len(scores) - 1 - lower
		}
	}
	return tiers
}

func (rule classRule) check(path string, r *review) {
	r.require(rule.MachineType == "" || rule.MachineFamily == "" && rule.MinCores == 0 && rule.MinMemoryGb == 0,
		"%s.machineType excludes machineFamily, minCores and minMemoryGb", path)
	r.require(len(rule.NodePools) == 0 || reflect.ValueOf(rule.machineRule).IsZero(),
		"%s.nodepools excludes the fields that describe machines", path)
	r.between(path+".priorityScore", ptr.Deref(rule.PriorityScore, 1), 1, 1000)
	r.between(path+".minCores", rule.MinCores, 0, maxCount)
	r.between(path+".minMemoryGb", rule.MinMemoryGb, 0, maxCount)
	r.between(path+".gpu.count", rule.GPU.Count, 0, maxCount)
	rule.Location.check(path+".location", r)
	if wanted := rule.Reservations; wanted != nil {
		r.require(slices.Contains([]string{"Specific", "AnyBestEffort", "AnyThenFail", "None"}, wanted.Affinity),
			"%s.reservations.affinity must be Specific, AnyBestEffort, AnyThenFail or None", path)
		r.require((wanted.Affinity == "Specific") == (len(wanted.Specific) > 0),
			"%s.reservations.specific goes with the affinity Specific, and only with it", path)
		for i, specific := range wanted.Specific {
			r.require(specific.Name != "", "%s.reservations.specific[%d].name is missing", path, i)
		}
	}
}

func (l *location) check(path string, r *review) {
	if l != nil {
		r.require(slices.Contains([]string{"", "BALANCED", "ANY"}, l.LocationPolicy), "%s.locationPolicy must be BALANCED or ANY", path)
		r.require(l.Zones == nil || len(l.Zones) > 0, "%s.zones is empty", path)
	}
}

func (rule classRule) convert(tier int, defaultLocation *location) events.ClassRule {
	converted := events.ClassRule{
		Tier: tier, MachineFamily: rule.MachineFamily, MachineType: rule.MachineType, Spot: rule.Spot,
		MinCores: rule.MinCores, MinMemoryGiB: rule.MinMemoryGb, GPUType: rule.GPU.Type, GPUCount: rule.GPU.Count, NodePools: rule.NodePools,
	}
	// A rule's own location replaces the default whole.
	if l := cmp.Or(rule.Location, defaultLocation); l != nil && len(rule.NodePools) == 0 {
		converted.Zones, converted.LocationPolicy = l.Zones, l.LocationPolicy
	}
	if wanted := rule.Reservations; wanted != nil {
		converted.ReservationAffinity = wanted.Affinity
		for _, specific := range wanted.Specific {
			converted.Reservations = append(converted.Reservations, specific.Name)
		}
	}
	return converted
}
