package aks

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"evenkeel.dev/evenkeel/services/internal/provider/hint"
	"evenkeel.dev/evenkeel/services/internal/provider/managed"
)

// selector is all of Cluster Autoscaler's specs together.
type selector struct {
	// tags are names and values, and a pool needs them all.
	tags [][2]string
	// least and most are each spec's bounds, of which the tightest count.
	least, most []int
}

func discovery(specs []string) ([]managed.Rule, error) {
	if len(specs) == 0 {
		return nil, nil
	}
	var s selector
	for _, spec := range specs {
		if err := s.add(spec); err != nil {
			return nil, fmt.Errorf("--node-group-auto-discovery: %q %w", spec, err)
		}
	}
	if len(s.tags) == 0 {
		return nil, fmt.Errorf("--node-group-auto-discovery: %q names no tag", strings.Join(specs, " "))
	}
	least, most := tightest(s.least, slices.Max), tightest(s.most, slices.Min)
	if _, err := managed.ParseBounds(least, cmp.Or(most, least)); err != nil {
		return nil, fmt.Errorf("--node-group-auto-discovery: %w", err)
	}
	return []managed.Rule{func(pool managed.Spec) (managed.Bounds, error) {
		if slices.ContainsFunc(s.tags, func(wanted [2]string) bool { return tag(pool.Tags, wanted[0]) != wanted[1] }) {
			return managed.Bounds{}, nil
		}
		least, most := cmp.Or(tag(pool.Tags, "min"), least), cmp.Or(tag(pool.Tags, "max"), most)
		if least == "" || most == "" {
			return managed.Bounds{}, fmt.Errorf("--node-group-auto-discovery covers pool %s, "+
				"but it needs both a min and a max, as tags or in the flag", pool.Name)
		}
		return managed.ParseBounds(least, most)
	}}, nil
}

func (s *selector) add(spec string) error {
	pairs, labelled := strings.CutPrefix(spec, "label:")
	for _, pair := range strings.Split(pairs, ",") {
		key, text, _ := strings.Cut(strings.TrimSpace(pair), "=")
		if !labelled || key == "" || text == "" {
			return errors.New("is not label:TAG=VALUE,TAG=VALUE")
		}
		bound := map[string]*[]int{"min": &s.least, "max": &s.most}[key]
		if bound == nil {
			s.tags = append(s.tags, [2]string{key, text})
			continue
		}
		count, err := hint.Count(text)
		if err != nil {
			return fmt.Errorf("has a %s that %w", key, err)
		}
		*bound = append(*bound, count)
	}
	return nil
}

// tightest is spelled as in a tag, and empty if no spec has the bound.
func tightest(counts []int, choose func([]int) int) string {
	if len(counts) == 0 {
		return ""
	}
	return strconv.Itoa(choose(counts))
}
