package state

import (
	"encoding/binary"
	"maps"
	"slices"
	"strings"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/selector"
)

// copies lets equal parts of different objects share one copy. That saves memory,
// and a plan that visits every node finds them in the processor's cache. What is
// no longer used stays until the next snapshot.
type copies struct {
	resources map[string]events.Resources
	byRules   map[string]*events.Shape
	terms     map[string][]events.NodeTerm
	modes     map[string][]string
	texts     map[string]string
}

func newCopies() copies {
	return copies{
		resources: map[string]events.Resources{}, byRules: map[string]*events.Shape{},
		terms: map[string][]events.NodeTerm{}, modes: map[string][]string{}, texts: map[string]string{},
	}
}

func shared[T any](known map[string]T, key string, value T) T {
	if first, ok := known[key]; ok {
		return first
	}
	known[key] = value
	return value
}

// intern returns a copy of a string that equal ones share. Package unique is slower, and forgets it at each collection.
func (c *copies) intern(s string) string { return shared(c.texts, s, s) }

func (c *copies) amounts(r events.Resources) events.Resources {
	if len(r) == 0 {
		return r
	}
	var key []byte
	for _, name := range slices.Sorted(maps.Keys(r)) {
		key = binary.AppendVarint(selector.AppendTexts(key, name), r[name])
	}
	return shared(c.resources, string(key), r)
}

// shareShape shares all but the labels with the first shape of the same rules.
func (c *copies) shareShape(s *events.Shape) {
	if first := c.byRules[s.Rules]; first != nil && s.Rules != "" {
		id, labels := s.ID, s.Labels
		*s = *first
		s.ID, s.Labels = id, labels
	} else {
		s.Namespace, s.Requests, c.byRules[s.Rules] = c.intern(s.Namespace), c.amounts(s.Requests), s
	}
}

func (c *copies) accessModes(modes []string) []string {
	return shared(c.modes, strings.Join(modes, " "), modes)
}

func (c *copies) shareClaim(claim *events.VolumeClaim) {
	claim.Class, claim.AccessModes = c.intern(claim.Class), c.accessModes(claim.AccessModes)
}

func (c *copies) shareVolume(v *events.Volume) {
	v.Driver, v.Class, v.AccessModes = c.intern(v.Driver), c.intern(v.Class), c.accessModes(v.AccessModes)
	v.NodeAffinity = shared(c.terms, selector.TermsKey(v.NodeAffinity), v.NodeAffinity)
}
