package fit

import (
	"cmp"
)

// topologyKey numbers the values of one topology key.
type topologyKey struct {
	id      int
	key     string
	reach   reach
	domains map[string]domain
}

// domain is a value of a topology key, from 1.
type domain int32

const (
	unasked   domain = 0
	unlabeled domain = -1
)

func (a *topologyKey) domainOf(n *Node) domain {
	if a.id < len(n.domains) && n.domains[a.id] != unasked {
		return n.domains[a.id]
	}
	return a.lookUp(n)
}

func (a *topologyKey) lookUp(n *Node) domain {
	d := unlabeled
	if value, ok := n.Domain(a.key); ok {
		if d = a.domains[value]; d == unasked {
			d = domain(len(a.domains) + 1)
			a.domains[value] = d
		}
	}
	if a.id < len(n.domains) {
		n.domains[a.id] = d
	}
	return d
}

// domainCounts holds a count for each domain. A cluster has few zones, so the first domains need no map.
type domainCounts struct {
	first [8]int32
	rest  map[domain]int32 // without zeros
	// buckets counts the keys of rest by their lowest byte. Most nodes have no pod of a workload, and this says so without a lookup.
	buckets *[256]uint16
	// domains is how many counts are not 0.
	domains int
}

func (t *domainCounts) of(d domain) int {
	if d >= 0 && int(d) < len(t.first) {
		return int(t.first[d])
	}
	if t.rest == nil || t.buckets[uint8(d)] == 0 {
		return 0
	}
	return int(t.rest[d])
}

func (t *domainCounts) add(d domain, by int) (was int) {
	was = t.of(d)
	if now := int32(was + by); int(d) < len(t.first) {
		t.first[d] = now
	} else {
		t.setRest(d, was != 0, now)
	}
	if was == 0 {
		t.domains++
	}
	if was+by == 0 {
		t.domains--
	}
	return was
}

func (t *domainCounts) setRest(d domain, present bool, count int32) {
	if t.rest == nil {
		t.rest, t.buckets = map[domain]int32{}, new([256]uint16)
	}
	if present {
		t.buckets[uint8(d)]--
	}
	if count == 0 {
		delete(t.rest, d)
		return
	}
	t.rest[d] = count
	t.buckets[uint8(d)]++
}

// least returns the lowest count that is not 0.
func (t *domainCounts) least() int {
	var least int32
	for _, count := range t.first {
		least = min(cmp.Or(least, count), cmp.Or(count, least))
	}
	for _, count := range t.rest {
		least = min(cmp.Or(least, count), count)
	}
	return int(least)
}

func (t *domainCounts) total() (total int) {
	for _, count := range t.first {
		total += int(count)
	}
	for _, count := range t.rest {
		total += int(count)
	}
	return total
}
