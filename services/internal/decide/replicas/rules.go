// Package replicas is the arithmetic of workload scaling: how many replicas a
// cluster's size calls for, and how a total is shared between subsets.
package replicas

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/reason"
)

// maxRulesSize is Kubernetes' own limit on an object's annotations.
const maxRulesSize = 256 << 10

// Rules turn a cluster's size into a replica count.
type Rules struct {
	mode
	// Notes are remarks on rules that are valid, such as a field that has no effect.
	Notes []events.Reason
}

// mode is linear or ladder.
type mode interface {
	shared() *common
	// prepare checks the decoded fields and fills in defaults.
	prepare() error
	replicas(Size) (float64, events.Reason)
}

// common holds the fields that both modes take.
type common struct {
	IncludeUnschedulableNodes bool     `json:"includeUnschedulableNodes"`
	NodeSelector              string   `json:"nodeSelector"`
	ScaleUpLimit              *float64 `json:"scaleUpLimit"`
	ScaleDownLimit            *float64 `json:"scaleDownLimit"`
	DampeningPeriodSeconds    int32    `json:"dampeningPeriodSeconds"`

	selector labels.Selector
}

func (c *common) shared() *common { return c }

func (c *common) check() (err error) {
	if c.selector, err = labels.Parse(c.NodeSelector); err != nil {
		return fmt.Errorf("nodeSelector %q: %w", c.NodeSelector, err)
	}
	return cmp.Or(
		fraction("scaleUpLimit", c.ScaleUpLimit),
		fraction("scaleDownLimit", c.ScaleDownLimit),
		notNegative("dampeningPeriodSeconds", c.DampeningPeriodSeconds),
	)
}

// ParseAnnotation reads rules written as {"linear": {...}} or {"ladder": {...}}.
func ParseAnnotation(text string) (Rules, error) {
	data, err := SplitModes(text)
	if err != nil {
		return Rules{}, err
	}
	return ParseConfigMap(data)
}

// SplitModes turns a JSON object into the ConfigMap data that says the same.
func SplitModes(text string) (map[string]string, error) {
	var modes map[string]json.RawMessage
	if err := decode(text, &modes); err != nil {
		return nil, err
	}
	data := make(map[string]string, len(modes))
	for name, fields := range modes {
		data[name] = string(fields)
	}
	return data, nil
}

// ParseConfigMap reads rules from a ConfigMap's data, whose one key names the mode.
func ParseConfigMap(data map[string]string) (Rules, error) {
	names := slices.Sorted(maps.Keys(data))
	var m mode
	switch {
	case slices.Equal(names, []string{"linear"}):
		m = &linear{}
	case slices.Equal(names, []string{"ladder"}):
		m = &ladder{}
	default:
		return Rules{}, fmt.Errorf(`want exactly one key, "linear" or "ladder", but found %q`, names)
	}
	text := data[names[0]]
	if err := decode(text, m); err != nil {
		return Rules{}, fmt.Errorf("%s: %w", names[0], err)
	}
	rules := Rules{mode: m, Notes: unknownField(text, m)}
	if err := cmp.Or(m.prepare(), m.shared().check()); err != nil {
		return Rules{}, fmt.Errorf("%s: %w", names[0], err)
	}
	return rules, nil
}

func decode(text string, into any) error {
	if len(text) > maxRulesSize {
		return fmt.Errorf("the rules are longer than %d bytes", maxRulesSize)
	}
	err := json.Unmarshal([]byte(text), into)
	mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err)
	switch {
	case ok && mismatch.Field == "":
		return fmt.Errorf("want a JSON object, not %s", mismatch.Value)
	case ok:
		return fmt.Errorf("%s: want %s, not %s", strings.TrimPrefix(mismatch.Field, "common."), mismatch.Type, mismatch.Value)
	case err != nil:
		return fmt.Errorf("not valid JSON: %w", err)
	}
	return nil
}

// unknownField points out a likely typing error. Cluster-proportional-autoscaler
// accepts unknown fields, so they cannot be refused.
func unknownField(text string, m mode) []events.Reason {
	strict := json.NewDecoder(strings.NewReader(text))
	strict.DisallowUnknownFields()
	if err := strict.Decode(m); err != nil {
		return []events.Reason{reason.Because(reason.IgnoredField, "%s has no effect", strings.TrimPrefix(err.Error(), "json: "))}
	}
	return nil
}

func notNegative[T int | int32 | float64](field string, value T) error {
	if value < 0 {
		return fmt.Errorf("%s must not be negative, but is %v", field, value)
	}
	return nil
}

func fraction(field string, value *float64) error {
	if value != nil && (*value <= 0 || *value > 1) {
		return fmt.Errorf("%s must be above 0 and at most 1, but is %v", field, *value)
	}
	return nil
}
