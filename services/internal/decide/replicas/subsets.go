package replicas

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/util/intstr"
)

// Subset is one of the places that share a total. Its counts are numbers or percentages of the total.
type Subset struct {
	Name               string
	Replicas, Min, Max *intstr.IntOrString
	// Current is the count that the subset's workload has now.
	Current int
	// Held counts its pods that can be relied on. Only the adaptive strategies read it.
	Held int
	// Full says that it cannot take more than Held. Only the adaptive strategies read it.
	Full bool
	// Reserved counts its pods that wait while others stand in. Only Reserving reads it.
	Reserved int
}

// Strategy is a way to share a total.
type Strategy int

// The strategies.
const (
	// Fixed goes by the subsets' counts alone.
	Fixed Strategy = iota
	// Adaptive moves what a full subset cannot hold to the others.
	Adaptive
	// Reserving leaves those pods waiting, and adds stand-ins to the others.
	Reserving
)

// Allocate returns each subset's count, in order. The counts add up to less than
// total only where every subset has a fixed one, and to more only when Reserving.
// An error begins with the field at fault.
func Allocate(total int, subsets []Subset, strategy Strategy) ([]int, error) {
	if len(subsets) == 0 && total > 0 {
		return nil, errors.New("subsets: there must be at least one")
	}
	shares := make([]share, len(subsets))
	for i, s := range subsets {
		var err error
		if shares[i], err = resolve(s, total); err != nil {
			return nil, fmt.Errorf("subsets[%d].%w", i, err)
		}
	}
	fixed := slices.ContainsFunc(subsets, func(s Subset) bool { return s.Replicas != nil })
	bounded := slices.ContainsFunc(subsets, func(s Subset) bool { return s.Min != nil || s.Max != nil })
	switch {
	case fixed && bounded:
		return nil, errors.New("subsets: replicas cannot be mixed with minReplicas or maxReplicas")
	case fixed && strategy != Fixed:
		return nil, errors.New("subsets: the Adaptive strategy takes minReplicas and maxReplicas, not replicas")
	case bounded && !slices.ContainsFunc(subsets, func(s Subset) bool { return s.Max == nil }):
		return nil, errors.New("subsets: at least one must have no maxReplicas")
	case !bounded && strategy == Fixed:
		return spread(total, shares)
	}
	return fill(total, shares, strategy), nil
}

// share is a subset with its percentages worked out.
type share struct {
	Subset
	fixed, least, most int
}

func resolve(s Subset, total int) (share, error) {
	fixed, fixedErr := count("replicas", s.Replicas, total, 0)
	least, leastErr := count("minReplicas", s.Min, total, 0)
	most, mostErr := count("maxReplicas", s.Max, total, math.MaxInt32)
	if err := cmp.Or(fixedErr, leastErr, mostErr); err != nil {
		return share{}, err
	}
	if least > most {
		return share{}, fmt.Errorf("minReplicas comes to %d, above maxReplicas at %d", least, most)
	}
	return share{s, fixed, least, most}, nil
}

func count(field string, value *intstr.IntOrString, total, unset int) (int, error) {
	if value == nil {
		return unset, nil
	}
	if value.Type == intstr.Int {
		return int(value.IntVal), notNegative(field, value.IntVal)
	}
	digits, isPercentage := strings.CutSuffix(value.StrVal, "%")
	percent, err := strconv.Atoi(digits)
	if !isPercentage || err != nil || percent < 0 || percent > 100 {
		return 0, fmt.Errorf("%s must be a number or a whole percentage up to 100%%, but is %q", field, value.StrVal)
	}
	return (total*percent + 50) / 100, nil
}

// spread gives fixed subsets their counts and splits the rest evenly.
func spread(total int, shares []share) ([]int, error) {
	counts, left := make([]int, len(shares)), total
	var open []int
	for i, s := range shares {
		if s.Replicas == nil {
			open = append(open, i)
		}
		counts[i] = s.fixed
		left -= s.fixed
	}
	if left < 0 {
		return nil, fmt.Errorf("subsets: their replicas add up to %d, above the total of %d", total-left, total)
	}
	// The odd replicas go to the largest, where they most likely run already.
	slices.SortFunc(open, func(i, j int) int {
		return cmp.Or(cmp.Compare(shares[j].Current, shares[i].Current), cmp.Compare(shares[j].Name, shares[i].Name))
	})
	for rank, i := range open {
		counts[i] = left / len(open)
		if rank < left%len(open) {
			counts[i]++
		}
	}
	return counts, nil
}

// fill raises the subsets in order, level by level, while replicas last.
func fill(total int, shares []share, strategy Strategy) []int {
	counts, left := make([]int, len(shares)), total
	for _, level := range []func(share, Strategy) int{share.floor, share.kept, share.ceiling} {
		for i, s := range shares {
			before := counts[i]
			counts[i] += max(0, min(level(s, strategy)-before, left))
			left -= s.serving(counts[i], strategy) - s.serving(before, strategy)
		}
	}
	// What no subset can hold waits in the last with room, where the node autoscaler sees it.
	homeless := total
	for _, n := range counts {
		homeless -= n
	}
	for i, s := range slices.Backward(shares) {
		more := max(0, min(s.most-counts[i], homeless))
		counts[i] += more
		homeless -= more
	}
	return counts
}

func (s share) floor(Strategy) int { return s.least }

// kept stops pods from moving back when an earlier subset recovers.
func (s share) kept(strategy Strategy) int {
	if strategy != Adaptive {
		return 0
	}
	return min(s.Held, s.most)
}

func (s share) ceiling(strategy Strategy) int {
	switch {
	case strategy == Adaptive && s.Full:
		return min(s.Held, s.most)
	case strategy == Reserving && s.Reserved > 0:
		return min(s.Current, s.most)
	}
	return s.most
}

// serving says how many of the subset's n replicas count towards the total.
func (s share) serving(n int, strategy Strategy) int {
	if strategy == Reserving && s.Full {
		return min(n, s.Held)
	}
	return n
}
