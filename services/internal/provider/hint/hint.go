// Package hint reads what users declare about a group, in annotations, tags or labels.
package hint

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/validation"

	"evenkeel.dev/evenkeel/pkg/events"
)

// Set is one object's hints, and what has been found wrong with them.
type Set struct {
	// Noun is what the object's owner calls one, such as "annotation".
	Noun   string
	Values map[string]string
	Faults []string
}

// Read returns nil if the hint is absent, empty or bad.
func Read[T any](a *Set, key string, parse func(string) (T, error)) *T {
	return parsed(a, key, strings.TrimSpace(a.Values[key]), parse)
}

// ReadList returns the good items of a comma-separated hint.
func ReadList[T any](a *Set, key string, parse func(string) (T, error)) []T {
	var all []T
	for _, item := range Items(a.Values[key]) {
		if value := parsed(a, key, item, parse); value != nil {
			all = append(all, *value)
		}
	}
	return all
}

func parsed[T any](a *Set, key, text string, parse func(string) (T, error)) *T {
	if text == "" {
		return nil
	}
	value, err := parse(text)
	if err != nil {
		a.Faults = append(a.Faults, fmt.Sprintf("%s %s: %.80q %v", a.Noun, key, text, err))
		return nil
	}
	return &value
}

// Items splits a comma-separated list.
func Items(list string) []string {
	var all []string
	for item := range strings.SplitSeq(list, ",") {
		if item = strings.TrimSpace(item); item != "" {
			all = append(all, item)
		}
	}
	return all
}

// Count parses a number of things.
func Count(text string) (int, error) {
	n, err := strconv.ParseInt(text, 10, 32)
	if err != nil || n < 0 {
		return 0, errors.New("is not a whole number of 0 or more")
	}
	return int(n), nil
}

// Quantity parses Kubernetes' quantity.
func Quantity(text string) (resource.Quantity, error) {
	// ParseQuantity takes minutes over an exponent such as 1e-999999999.
	if i := strings.IndexAny(text, "eE"); i < 0 || len(text)-i <= 4 {
		if q, err := resource.ParseQuantity(text); err == nil && q.Sign() >= 0 && q.CmpInt64(math.MaxInt64/1000) <= 0 {
			return q, nil
		}
	}
	return resource.Quantity{}, errors.New("is not a quantity such as 4, 500m or 16Gi")
}

// Thousandths parses a fraction.
func Thousandths(text string) (int, error) {
	f, err := strconv.ParseFloat(text, 64)
	if err != nil || math.IsNaN(f) || f < 0 || f > 1 {
		return 0, errors.New("is not a number from 0 to 1")
	}
	return int(math.Round(f * 1000)), nil
}

// Micros parses a price into millionths.
func Micros(text string) (int64, error) {
	f, err := strconv.ParseFloat(text, 64)
	if err != nil || math.IsNaN(f) || f < 0 || f > 1e6 {
		return 0, errors.New("is not a price from 0 to 1000000, such as 0.192")
	}
	return int64(math.Round(f * 1e6)), nil
}

// Bool parses true or false.
func Bool(text string) (bool, error) {
	is, err := strconv.ParseBool(text)
	if err != nil {
		return false, errors.New("is neither true nor false")
	}
	return is, nil
}

// Duration parses Go's duration.
func Duration(text string) (time.Duration, error) {
	d, err := time.ParseDuration(strings.ToLower(text))
	if err != nil || d < 0 {
		return 0, errors.New("is not a duration such as 10m")
	}
	return d, nil
}

// LocationPolicy parses BALANCED or ANY.
func LocationPolicy(text string) (string, error) {
	if policy := strings.ToUpper(text); policy == "BALANCED" || policy == "ANY" {
		return policy, nil
	}
	return "", errors.New("is neither BALANCED nor ANY")
}

// ResourceName parses the name of an extended resource.
func ResourceName(text string) (string, error) {
	if len(validation.IsQualifiedName(text)) > 0 {
		return "", errors.New("is not a resource name such as nvidia.com/gpu")
	}
	return text, nil
}

// Pair is a key with its value.
type Pair[T any] struct {
	Key   string
	Value T
}

// Label parses key=value.
func Label(text string) (Pair[string], error) {
	key, value, ok := strings.Cut(text, "=")
	key, value = strings.TrimSpace(key), strings.TrimSpace(value)
	if !ok || !isLabel(key, value) {
		return Pair[string]{}, errors.New("is not a label, key=value")
	}
	return Pair[string]{key, value}, nil
}

// Taint parses key=value:Effect.
func Taint(text string) (events.Taint, error) {
	label, effect, _ := strings.Cut(text, ":")
	key, value, _ := strings.Cut(label, "=")
	if !isLabel(key, value) || !slices.Contains([]string{"NoSchedule", "PreferNoSchedule", "NoExecute"}, effect) {
		return events.Taint{}, errors.New("is not a taint, key=value:Effect or key:Effect")
	}
	return events.Taint{Key: key, Value: value, Effect: effect}, nil
}

// AttachLimit parses driver=limit.
func AttachLimit(text string) (Pair[int], error) {
	driver, limit, _ := strings.Cut(text, "=")
	n, err := Count(strings.TrimSpace(limit))
	if driver = strings.TrimSpace(driver); err != nil || driver == "" {
		return Pair[int]{}, errors.New("is not driver=volumeLimit")
	}
	return Pair[int]{driver, n}, nil
}

func isLabel(key, value string) bool {
	return len(validation.IsQualifiedName(key)) == 0 && len(validation.IsValidLabelValue(value)) == 0
}

// Options reads Cluster Autoscaler's per-group options, whose keys begin with the prefix.
func Options(a *Set, prefix string) events.GroupOptions {
	return events.GroupOptions{
		Threshold:     Read(a, prefix+"scaledownutilizationthreshold", Thousandths),
		GPUThreshold:  Read(a, prefix+"scaledowngpuutilizationthreshold", Thousandths),
		UnneededTime:  Read(a, prefix+"scaledownunneededtime", Duration),
		UnreadyTime:   Read(a, prefix+"scaledownunreadytime", Duration),
		ProvisionTime: Read(a, prefix+"maxnodeprovisiontime", Duration),
		StartupTime:   Read(a, prefix+"maxnodestartuptime", Duration),
	}
}

// SetCapacity stores a quantity in the unit that events use, unless it is nil or zero.
func SetCapacity(capacity events.Resources, name corev1.ResourceName, q *resource.Quantity) {
	switch {
	case q == nil || q.Sign() <= 0:
	case name == corev1.ResourceCPU:
		capacity[string(name)] = q.MilliValue()
	default:
		capacity[string(name)] = q.Value()
	}
}

// AddTaint appends a taint, in place of any with the same key and effect.
func AddTaint(taints []events.Taint, taint events.Taint) []events.Taint {
	return append(slices.DeleteFunc(taints, func(t events.Taint) bool { return t.Key == taint.Key && t.Effect == taint.Effect }), taint)
}
