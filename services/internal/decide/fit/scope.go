package fit

import (
	"maps"
	"slices"
)

// scope is the nodes that a spread constraint looks at.
type scope struct {
	*topologyKey
	name     string
	includes func(*Node) bool
	nodes    domainCounts
}

func (s *scope) add(n *Node, sign int) {
	if s.includes(n) {
		s.nodes.add(s.domainOf(n), sign)
	}
}

// scopes files each scope under a label that it requires, so that a new node is not offered to those of every tenant.
type scopes struct {
	named map[string]*scope
	// byLabel is by key and then value, and keys are its keys. The scopes that require no label are unfiled.
	byLabel map[string]map[string][]*scope
	keys    []string
	unfiled []*scope
}

func newScopes() scopes {
	return scopes{named: map[string]*scope{}, byLabel: map[string]map[string][]*scope{}}
}

// keep files a scope under the one of its required labels that has the fewest.
func (all *scopes) keep(s *scope, required map[string]string) {
	all.named[s.name] = s
	if len(required) == 0 {
		all.unfiled = append(all.unfiled, s)
		return
	}
	filed := func(key string) int { return len(all.byLabel[key][required[key]]) }
	key := slices.MinFunc(slices.Sorted(maps.Keys(required)), func(a, b string) int { return filed(a) - filed(b) })
	if all.byLabel[key] == nil {
		all.byLabel[key], all.keys = map[string][]*scope{}, append(all.keys, key)
	}
	all.byLabel[key][required[key]] = append(all.byLabel[key][required[key]], s)
}

// register adds a node to the scopes that include it, or with -1 takes it out.
func (all *scopes) register(n *Node, sign int) {
	for _, s := range all.unfiled {
		s.add(n, sign)
	}
	for _, key := range all.keys {
		for _, s := range all.byLabel[key][n.Labels[key]] {
			s.add(n, sign)
		}
	}
}
