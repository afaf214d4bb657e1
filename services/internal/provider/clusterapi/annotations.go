package clusterapi

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/validation"

	"evenkeel.dev/evenkeel/pkg/events"
)

// annotations reads one object's annotations, and collects what is wrong with them.
type annotations struct {
	values map[string]string
	faults []string
}

// read returns nil if the annotation is absent, empty or bad.
func read[T any](a *annotations, key string, parse func(string) (T, error)) *T {
	return parsed(a, key, strings.TrimSpace(a.values[key]), parse)
}

// readList returns the good items of a comma-separated annotation.
func readList[T any](a *annotations, key string, parse func(string) (T, error)) []T {
	var all []T
	for _, item := range items(a.values[key]) {
		if value := parsed(a, key, item, parse); value != nil {
			all = append(all, *value)
		}
	}
	return all
}

func parsed[T any](a *annotations, key, text string, parse func(string) (T, error)) *T {
	if text == "" {
		return nil
	}
	value, err := parse(text)
	if err != nil {
		a.faults = append(a.faults, fmt.Sprintf("annotation %s: %.80q %v", key, text, err))
		return nil
	}
	return &value
}

func items(list string) []string {
	var all []string
	for item := range strings.SplitSeq(list, ",") {
		if item = strings.TrimSpace(item); item != "" {
			all = append(all, item)
		}
	}
	return all
}

func parseCount(text string) (int, error) {
	n, err := strconv.ParseInt(text, 10, 32)
	if err != nil || n < 0 {
		return 0, errors.New("is not a whole number of 0 or more")
	}
	return int(n), nil
}

func parseQuantity(text string) (resource.Quantity, error) {
	// ParseQuantity takes minutes over an exponent such as 1e-999999999.
	if i := strings.IndexAny(text, "eE"); i < 0 || len(text)-i <= 4 {
		if q, err := resource.ParseQuantity(text); err == nil && q.Sign() >= 0 && q.CmpInt64(math.MaxInt64/1000) <= 0 {
			return q, nil
		}
	}
	return resource.Quantity{}, errors.New("is not a quantity such as 4, 500m or 16Gi")
}

func parseThousandths(text string) (int, error) {
	f, err := strconv.ParseFloat(text, 64)
	if err != nil || math.IsNaN(f) || f < 0 || f > 1 {
		return 0, errors.New("is not a number from 0 to 1")
	}
	return int(math.Round(f * 1000)), nil
}

func parseMicros(text string) (int64, error) {
	f, err := strconv.ParseFloat(text, 64)
	if err != nil || math.IsNaN(f) || f < 0 || f > 1e6 {
		return 0, errors.New("is not a price from 0 to 1000000, such as 0.192")
	}
	return int64(math.Round(f * 1e6)), nil
}

func parseDuration(text string) (time.Duration, error) {
	d, err := time.ParseDuration(strings.ToLower(text))
	if err != nil || d < 0 {
		return 0, errors.New("is not a duration such as 10m")
	}
	return d, nil
}

func parseLocationPolicy(text string) (string, error) {
	if policy := strings.ToUpper(text); policy == "BALANCED" || policy == "ANY" {
		return policy, nil
	}
	return "", errors.New("is neither BALANCED nor ANY")
}

func parseResourceName(text string) (string, error) {
	if len(validation.IsQualifiedName(text)) > 0 {
		return "", errors.New("is not a resource name such as nvidia.com/gpu")
	}
	return text, nil
}

type pair[T any] struct {
	key   string
	value T
}

func parseLabel(text string) (pair[string], error) {
	key, value, ok := strings.Cut(text, "=")
	key, value = strings.TrimSpace(key), strings.TrimSpace(value)
	if !ok || !isLabel(key, value) {
		return pair[string]{}, errors.New("is not a label, key=value")
	}
	return pair[string]{key, value}, nil
}

func parseTaint(text string) (events.Taint, error) {
	label, effect, _ := strings.Cut(text, ":")
	key, value, _ := strings.Cut(label, "=")
	if !isLabel(key, value) || !slices.Contains([]string{"NoSchedule", "PreferNoSchedule", "NoExecute"}, effect) {
		return events.Taint{}, errors.New("is not a taint, key=value:Effect or key:Effect")
	}
	return events.Taint{Key: key, Value: value, Effect: effect}, nil
}

func parseAttachLimit(text string) (pair[int], error) {
	driver, limit, _ := strings.Cut(text, "=")
	n, err := parseCount(strings.TrimSpace(limit))
	if driver = strings.TrimSpace(driver); err != nil || driver == "" {
		return pair[int]{}, errors.New("is not driver=volumeLimit")
	}
	return pair[int]{driver, n}, nil
}

func isLabel(key, value string) bool {
	return len(validation.IsQualifiedName(key)) == 0 && len(validation.IsValidLabelValue(value)) == 0
}
