package settings

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/pflag"
)

// The expanders that --expander can chain.
const (
	LeastWaste = "least-waste"
	Price      = "price"
	Priority   = "priority"
	MostPods   = "most-pods"
	LeastNodes = "least-nodes"
	Random     = "random"
)

// value is a flag that checks its text.
type value struct {
	kind, text string
	parse      func(string) error
}

func (v *value) Type() string   { return v.kind }
func (v *value) String() string { return v.text }

func (v *value) Set(text string) error {
	err := v.parse(text)
	if err == nil {
		v.text = text
	}
	return err
}

// into makes a flag that stores what parse returns, unless it fails.
func into[T any](target *T, initial T, kind, text string, parse func(string) (T, error)) pflag.Value {
	*target = initial
	return &value{kind: kind, text: text, parse: func(text string) error {
		parsed, err := parse(text)
		if err == nil {
			*target = parsed
		}
		return err
	}}
}

// recorder notes each value that its flag accepts.
type recorder struct {
	pflag.Value
	record func(string)
}

func (r recorder) Set(text string) error {
	err := r.Value.Set(text)
	if err == nil {
		r.record(text)
	}
	return err
}

// String hides an empty list, which help would otherwise print as a default.
func (r recorder) String() string { return strings.TrimSuffix(r.Value.String(), "[]") }

// oneOf defaults to its first choice.
func oneOf(target *string, choices ...string) pflag.Value {
	return into(target, choices[0], "string", choices[0], func(text string) (string, error) {
		if !slices.Contains(choices, text) {
			return "", fmt.Errorf("want %s", strings.Join(choices, " or "))
		}
		return text, nil
	})
}

// ratio reads a number from 0 to whole, and stores thousandths of whole.
func ratio(target *int, initial int, whole float64) pflag.Value {
	return into(target, initial, "float", fmt.Sprint(float64(initial)*whole/1000), func(text string) (int, error) {
		number, err := strconv.ParseFloat(text, 64)
		if inRange := number >= 0 && number <= whole; err != nil || !inRange {
			return 0, fmt.Errorf("want a number from 0 to %v", whole)
		}
		return int(math.Round(number / whole * 1000)), nil
	})
}

func atLeast(target *int, initial, least int) pflag.Value {
	return into(target, initial, "int", strconv.Itoa(initial), func(text string) (int, error) {
		number, err := strconv.Atoi(text)
		if err != nil || number < least {
			return 0, fmt.Errorf("want a whole number of at least %d", least)
		}
		return number, nil
	})
}

func duration(target *time.Duration, initial time.Duration) pflag.Value {
	return into(target, initial, "duration", initial.String(), func(text string) (time.Duration, error) {
		d, err := time.ParseDuration(text)
		if err != nil || d < 0 {
			return 0, errors.New("want a duration such as 90s or 10m")
		}
		return d, nil
	})
}

// appendTo lets several flags feed one list.
func appendTo(target *[]string) pflag.Value {
	return into(target, nil, "stringArray", "", func(text string) ([]string, error) { return append(*target, text), nil })
}

func bounds(target *Range, most int64) pflag.Value {
	return into(target, Range{Max: most}, "min:max", fmt.Sprint("0:", most), parseRange)
}

func parseRange(text string) (Range, error) {
	low, high, _ := strings.Cut(text, ":")
	least, errLow := strconv.ParseInt(low, 10, 64)
	most, errHigh := strconv.ParseInt(high, 10, 64)
	if errLow != nil || errHigh != nil || least < 0 || most < least {
		return Range{}, errors.New("want min:max, with 0 <= min <= max")
	}
	// No cluster is this large, and converting to bytes must not overflow.
	const ceiling = 1 << 32
	return Range{Min: min(least, ceiling), Max: min(most, ceiling)}, nil
}

func conditions(target *map[string]time.Duration) pflag.Value {
	return into(target, map[string]time.Duration{}, "type=duration", "", func(text string) (map[string]time.Duration, error) {
		name, rest, _ := strings.Cut(text, "=")
		patience, err := time.ParseDuration(rest)
		if err != nil || patience < 0 || name == "" || name == "Ready" {
			return nil, errors.New("want a condition other than Ready and a duration, such as KernelDeadlock=10m")
		}
		(*target)[name] = patience
		return *target, nil
	})
}

func gpuBounds(target *map[string]Range) pflag.Value {
	return into(target, map[string]Range{}, "type:min:max", "", func(text string) (map[string]Range, error) {
		gpu, rest, _ := strings.Cut(text, ":")
		r, err := parseRange(rest)
		if err != nil || gpu == "" {
			return nil, errors.New("want type:min:max, with 0 <= min <= max")
		}
		(*target)[gpu] = r
		return *target, nil
	})
}

func expanders(target *[]string) pflag.Value {
	known := []string{LeastWaste, Price, Priority, MostPods, LeastNodes, Random}
	return into(target, []string{LeastWaste}, "list", LeastWaste, func(text string) ([]string, error) {
		chain := strings.Split(text, ",")
		for i, name := range chain {
			switch {
			case !slices.Contains(known, name):
				return nil, fmt.Errorf("no expander %q: want %s", name, strings.Join(known, ", "))
			case slices.Contains(chain[:i], name):
				return nil, fmt.Errorf("%s is named twice", name)
			case slices.Contains(chain[:i], Random):
				return nil, fmt.Errorf("%s comes after random, which leaves no choice", name)
			}
		}
		return chain, nil
	})
}

func drainTiers(target *[]DrainTier) pflag.Value {
	return into(target, nil, "list", "", func(text string) ([]DrainTier, error) {
		var tiers []DrainTier
		for item := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == ',' }) {
			left, right, _ := strings.Cut(strings.TrimSpace(item), ":")
			priority, errPriority := strconv.ParseInt(left, 10, 32)
			seconds, errSeconds := strconv.Atoi(right)
			if errPriority != nil || errSeconds != nil || seconds < 0 {
				return nil, fmt.Errorf("%q is not priority:seconds", item)
			}
			tiers = append(tiers, DrainTier{Priority: int32(priority), GraceSeconds: seconds})
		}
		slices.SortStableFunc(tiers, func(a, b DrainTier) int { return cmp.Compare(a.Priority, b.Priority) })
		return tiers, nil
	})
}

// patterns reads a list of shell patterns.
func patterns(target *[]string) pflag.Value {
	return into(target, nil, "list", "", func(text string) ([]string, error) {
		all := *target
		for pattern := range strings.FieldsFuncSeq(strings.ToLower(text), func(r rune) bool { return r == ',' || r == ' ' }) {
			if _, err := path.Match(pattern, ""); err != nil {
				return nil, fmt.Errorf("%q is not a valid pattern", pattern)
			}
			all = append(all, pattern)
		}
		return all, nil
	})
}

func discounts(target *map[string]int) pflag.Value {
	return into(target, map[string]int{}, "family=percent", "", func(text string) (map[string]int, error) {
		pattern, number, _ := strings.Cut(strings.ToLower(text), "=")
		percent, err := strconv.ParseFloat(strings.TrimSuffix(number, "%"), 64)
		_, bad := path.Match(pattern, "")
		if inRange := percent >= 0 && percent <= 99; err != nil || bad != nil || pattern == "" || !inRange {
			return nil, errors.New("want family=percent, with a percentage from 0 to 99")
		}
		(*target)[pattern] = int(math.Round(percent * 10))
		return *target, nil
	})
}
