package kube

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v2"
	corev1 "k8s.io/api/core/v1"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
)

// The ConfigMaps that evenkeel reads, in --namespace.
const (
	PauseConfigMap    = "evenkeel"
	PriorityConfigMap = "cluster-autoscaler-priority-expander"
)

// convertPause reads the pause switches. Whatever it cannot read pauses scale-down.
func convertPause(c *corev1.ConfigMap) Converted {
	var pause events.Pause
	var faults []string
	switches := map[string]*bool{"pauseScaleUp": &pause.ScaleUp, "pauseScaleDown": &pause.ScaleDown}
	for _, key := range slices.Sorted(maps.Keys(c.Data)) {
		on, err := strconv.ParseBool(strings.TrimSpace(c.Data[key]))
		switch target := switches[key]; {
		case target != nil && err == nil:
			*target = on
		case target != nil:
			faults = append(faults, fmt.Sprintf(`data.%s is %.40q, not "true" or "false"`, key, c.Data[key]))
		case strings.HasPrefix(strings.ToLower(key), "pause"):
			faults = append(faults, fmt.Sprintf("data.%s is neither pauseScaleUp nor pauseScaleDown", key))
		}
	}
	misspelt := len(faults) > 0
	if misspelt {
		pause.ScaleDown, faults = true, append(faults, "scale-down is paused")
	}
	facts := factsOf(state.Pause, pause)
	budgets, err := NodeBudgets(c.Data)
	if len(budgets.Budgets) > 0 {
		facts = append(facts, factsOf(state.NodeBudgets, budgets)...)
	}
	if err != nil {
		faults = append(faults, err.Error())
	}
	if len(faults) > 0 {
		problem := events.Problem{Object: "ConfigMap/" + nameOf(c), Message: strings.Join(faults, "; "), StopsScaleDown: misspelt}
		facts = append(facts, ProblemFact(problem))
	}
	return Converted{Facts: facts}
}

func convertPriorities(c *corev1.ConfigMap) Converted {
	tiers, err := priorityTiers(c.Data["priorities"])
	if err != nil {
		message := fmt.Sprintf("data.priorities is ignored, so all groups rank alike: %v", err)
		return Converted{Facts: factsOf(state.Problems, events.Problem{Object: "ConfigMap/" + nameOf(c), Message: message})}
	}
	return Converted{Facts: factsOf(state.Priorities, events.Priorities{Tiers: tiers})}
}

// priorityTiers returns the highest first.
func priorityTiers(text string) ([]events.PriorityTier, error) {
	const form = "it must map integers to lists of regular expressions: %w"
	var lists map[string][]string
	if err := yaml.Unmarshal([]byte(text), &lists); err != nil {
		return nil, fmt.Errorf(form, err)
	}
	patterns, size := map[int][]string{}, 0
	for key, list := range lists {
		priority, err := strconv.Atoi(key)
		if err != nil {
			return nil, fmt.Errorf(form, errors.Unwrap(err))
		}
		patterns[priority] = list
		for _, pattern := range list {
			size += len(pattern)
		}
	}
	if size > corev1.MaxSecretSize {
		return nil, errors.New("aliases expand it past the 1 MiB that a ConfigMap may hold")
	}
	if len(patterns) == 0 {
		return nil, errors.New("it is missing or empty")
	}
	var tiers []events.PriorityTier
	for _, priority := range slices.Backward(slices.Sorted(maps.Keys(patterns))) {
		for _, pattern := range patterns[priority] {
			if _, err := regexp.Compile(pattern); err != nil {
				return nil, fmt.Errorf("priority %d: %w", priority, err)
			}
		}
		tiers = append(tiers, events.PriorityTier{Priority: priority, Patterns: patterns[priority]})
	}
	return tiers, nil
}
