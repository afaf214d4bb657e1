package kube

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"
	_ "time/tzdata" // the image has no zone database

	"go.yaml.in/yaml/v2"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/cause"
	"evenkeel.dev/evenkeel/services/internal/decide/schedule"
)

const (
	budgetsKey = "budgets"
	// mostBudgets is Karpenter's limit too.
	mostBudgets     = 50
	mostBudgetBytes = 32 << 10
	// A schedule's time zone is followed between these years.
	firstYear, lastYear = 2024, 2060
)

// nodeBudget has the fields of a budget of Karpenter's, with a time zone and a scope.
type nodeBudget struct {
	Nodes        string   `yaml:"nodes"`
	Reasons      []string `yaml:"reasons"`
	Schedule     string   `yaml:"schedule"`
	Duration     string   `yaml:"duration"`
	TimeZone     string   `yaml:"timeZone"`
	NodeGroups   []string `yaml:"nodeGroups"`
	ComputeClass string   `yaml:"computeClass"`
}

// NodeBudgets reads the budgets in evenkeel's ConfigMap. What it cannot read allows no disruption, and is in the error.
func NodeBudgets(data map[string]string) (events.NodeBudgets, error) {
	given, err := decodeBudgets(data)
	if err != nil {
		return events.NodeBudgets{Budgets: []events.NodeBudget{{}}}, fmt.Errorf("%w; no node is disrupted by choice", err)
	}
	var all events.NodeBudgets
	var faults []string
	for i, b := range given {
		converted, err := b.convert()
		if err != nil {
			converted = events.NodeBudget{NodeGroups: b.NodeGroups, ComputeClass: b.ComputeClass}
			faults = append(faults, fmt.Sprintf("data.budgets[%d] allows nothing, because %v", i, err))
		}
		all.Budgets = append(all.Budgets, converted)
	}
	if len(faults) > 0 {
		return all, errors.New(strings.Join(faults, "; "))
	}
	return all, nil
}

func decodeBudgets(data map[string]string) (given []nodeBudget, _ error) {
	for _, key := range slices.Sorted(maps.Keys(data)) {
		if key != budgetsKey && strings.Contains(strings.ToLower(key), "budget") {
			return nil, fmt.Errorf("data.%s must be written %s", key, budgetsKey)
		}
	}
	if len(data[budgetsKey]) > mostBudgetBytes {
		return nil, fmt.Errorf("data.budgets is longer than %d bytes", mostBudgetBytes)
	}
	if err := yaml.UnmarshalStrict([]byte(data[budgetsKey]), &given); err != nil {
		return nil, fmt.Errorf("data.budgets must be a list of budgets: %s", strings.Join(strings.Fields(err.Error()), " "))
	}
	if len(given) > mostBudgets {
		return nil, fmt.Errorf("data.budgets has more than %d entries", mostBudgets)
	}
	return given, nil
}

func (b nodeBudget) convert() (converted events.NodeBudget, err error) {
	converted = events.NodeBudget{Reasons: b.Reasons, NodeGroups: b.NodeGroups, ComputeClass: b.ComputeClass, Schedule: b.Schedule}
	count, percent := strings.CutSuffix(b.Nodes, "%")
	converted.Percent = percent
	if converted.Nodes, err = strconv.Atoi(count); err != nil || converted.Nodes < 0 || percent && converted.Nodes > 100 {
		return converted, fmt.Errorf("nodes is %.40q, and not a count or a percentage", b.Nodes)
	}
	for _, name := range b.Reasons {
		if !slices.Contains(cause.BudgetReasons, name) {
			return converted, fmt.Errorf("reasons has %.40q, which is none of %s", name, strings.Join(cause.BudgetReasons, ", "))
		}
	}
	if b.Schedule == "" && b.Duration == "" && b.TimeZone == "" {
		return converted, nil
	}
	if err := schedule.Check(b.Schedule); err != nil {
		return converted, fmt.Errorf("schedule is %.40q: %w", b.Schedule, err)
	}
	if converted.Duration, err = time.ParseDuration(b.Duration); err != nil || converted.Duration < time.Minute {
		return converted, fmt.Errorf("duration is %.40q, and a schedule needs one such as 8h or 30m", b.Duration)
	}
	var known bool
	if converted.Offsets, known = zoneOffsets(b.TimeZone); !known {
		return converted, fmt.Errorf("timeZone is %.40q, and not a name such as Europe/Berlin", b.TimeZone)
	}
	return converted, nil
}

func zoneOffsets(name string) (all []events.ZoneOffset, known bool) {
	zone, err := time.LoadLocation(name)
	if err != nil || name == "Local" {
		return nil, false
	}
	for at := time.Date(firstYear, 1, 1, 0, 0, 0, 0, zone); !at.IsZero() && at.Year() <= lastYear; {
		_, seconds := at.Zone()
		if len(all) == 0 || all[len(all)-1].Seconds != seconds {
			all = append(all, events.ZoneOffset{From: events.At(at), Seconds: seconds})
		}
		// Where a zone goes by a rule, the bound at the end of a leap year is a day early.
		if _, end := at.ZoneBounds(); end.IsZero() || end.After(at) {
			at = end
		} else {
			at = at.Add(24 * time.Hour)
		}
	}
	return all, true
}
