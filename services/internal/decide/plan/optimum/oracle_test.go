package optimum_test

import (
	"fmt"
	"slices"
)

// This file is kube-scheduler's hard rules for a tiny cluster, and a search of all purchases and all orders of binding.
// It is written from Kubernetes' documentation, and uses no code of the product.

// machine is a node, or what a group's next node is.
type machine struct {
	zone      string
	millicpu  int
	attaches  int
	tainted   bool
	ssd       bool
	price     int
	available int // of a group: how many more it may have
}

type spreadConstraint struct {
	key                 string // "zone" or "host"
	maxSkew, minDomains int
}

type podTerm struct{ key, app string }

// workload is alike pods. A spread counts the pods of the same app, which two workloads may share.
type workload struct {
	app                string
	pending, millicpu  int
	tolerates, onSSD   bool
	zone               string // that it selects, if any
	port               bool
	volume             string // that all its pods mount, if any
	spreads            []spreadConstraint
	honorTaints        bool
	affinity, repelled []podTerm
}

const mostWorkloads = 3

// host is a node, with a count of each workload's pods.
type host struct {
	*machine
	pods [mostWorkloads]int
}

type tinyCluster struct {
	groups    []*machine
	hosts     []host
	workloads []workload
	// zonesToCome count for a spread over zones, although they may have no node.
	zonesToCome []*machine
}

func (w workload) selects(m *machine) bool {
	return (m.ssd || !w.onSSD) && (w.zone == "" || w.zone == m.zone)
}

func (w workload) countsForSpread(m *machine) bool {
	return w.selects(m) && (!w.honorTaints || w.tolerates || !m.tainted)
}

// hasRoom applies the rules that look at one node alone.
func (c *tinyCluster) hasRoom(w workload, h host) bool {
	millicpu, volumes := w.millicpu, []string{w.volume}
	for i, other := range c.workloads {
		if h.pods[i] > 0 && w.port && other.port {
			return false
		}
		if millicpu += h.pods[i] * other.millicpu; h.pods[i] > 0 && !slices.Contains(volumes, other.volume) {
			volumes = append(volumes, other.volume)
		}
	}
	attached := len(slices.DeleteFunc(volumes, func(v string) bool { return v == "" }))
	return w.selects(h.machine) && (w.tolerates || !h.tainted) && millicpu <= h.millicpu && (w.volume == "" || attached <= h.attaches)
}

func (c *tinyCluster) sameDomain(key string, a, b int) bool {
	return a == b || key == "zone" && c.hosts[a].zone == c.hosts[b].zone
}

// around counts the pods of some workloads in a node's domain.
func (c *tinyCluster) around(at int, key string, counts func(workload, host) bool) (total int) {
	for other, h := range c.hosts {
		for i, w := range c.workloads {
			if h.pods[i] > 0 && c.sameDomain(key, at, other) && counts(w, h) {
				total += h.pods[i]
			}
		}
	}
	return total
}

func (c *tinyCluster) meetsSpread(w workload, s spreadConstraint, at int) bool {
	matching := func(other workload, h host) bool { return other.app == w.app && w.countsForSpread(h.machine) }
	least, domains := 1<<30, 0
	for i, h := range c.hosts {
		counted := false
		for earlier := range i {
			counted = counted || w.countsForSpread(c.hosts[earlier].machine) && c.sameDomain(s.key, i, earlier)
		}
		if w.countsForSpread(h.machine) && !counted {
			least, domains = min(least, c.around(i, s.key, matching)), domains+1
		}
	}
	for _, m := range c.zonesToCome {
		hasNode := slices.ContainsFunc(c.hosts, func(h host) bool { return h.zone == m.zone && w.countsForSpread(h.machine) })
		if s.key == "zone" && w.countsForSpread(m) && !hasNode {
			least = 0
		}
	}
	if domains < s.minDomains {
		least = 0
	}
	return c.around(at, s.key, matching)+1-least <= s.maxSkew
}

// meetsAffinity counts only pods that match every term. The first pod that would match its own terms may go anywhere.
func (c *tinyCluster) meetsAffinity(w workload, at int) bool {
	matchesAll := func(other workload, _ host) bool {
		return !slices.ContainsFunc(w.affinity, func(t podTerm) bool { return t.app != other.app })
	}
	if !slices.ContainsFunc(w.affinity, func(t podTerm) bool { return c.around(at, t.key, matchesAll) == 0 }) {
		return true
	}
	for i := range c.hosts {
		if c.around(i, "host", matchesAll) > 0 {
			return false
		}
	}
	return matchesAll(w, host{})
}

func (c *tinyCluster) meetsAntiAffinity(w workload, at int) bool {
	for _, key := range []string{"zone", "host"} {
		clashes := func(other workload, _ host) bool {
			return slices.Contains(w.repelled, podTerm{key, other.app}) || slices.Contains(other.repelled, podTerm{key, w.app})
		}
		if c.around(at, key, clashes) > 0 {
			return false
		}
	}
	return true
}

func (c *tinyCluster) admits(w workload, at int) bool {
	return c.hasRoom(w, c.hosts[at]) && c.meetsAntiAffinity(w, at) && c.meetsAffinity(w, at) &&
		!slices.ContainsFunc(w.spreads, func(s spreadConstraint) bool { return !c.meetsSpread(w, s, at) })
}

// mostBound returns how many pending pods the best order binds, once each group has grown by so many.
func (c tinyCluster) mostBound(purchase []int) int {
	c.hosts, c.workloads = slices.Clone(c.hosts), slices.Clone(c.workloads)
	for i, count := range purchase {
		for range count {
			c.hosts = append(c.hosts, host{machine: c.groups[i]})
		}
	}
	return c.bindMore(map[string]bool{})
}

func (c *tinyCluster) bindMore(seen map[string]bool) (most int) {
	waiting := c.pending()
	for i := range c.workloads {
		w := &c.workloads[i]
		for at := 0; at < len(c.hosts) && w.pending > 0 && most < waiting; at++ {
			if slices.Contains(c.hosts[:at], c.hosts[at]) || !c.admits(*w, at) {
				continue
			}
			w.pending--
			c.hosts[at].pods[i]++
			if key := c.key(); !seen[key] {
				seen[key] = true
				most = max(most, 1+c.bindMore(seen))
			}
			w.pending++
			c.hosts[at].pods[i]--
		}
	}
	return most
}

// key is equal for clusters that differ only in the order of their nodes.
func (c *tinyCluster) key() string {
	codes := make([]rune, len(c.hosts))
	for i, h := range c.hosts {
		code := slices.Index(c.groups, h.machine)
		for _, count := range h.pods {
			code = code*16 + count
		}
		codes[i] = rune(code)
	}
	slices.Sort(codes)
	return string(codes)
}

func (c *tinyCluster) pending() (count int) {
	for _, w := range c.workloads {
		count += w.pending
	}
	return count
}

func (c *tinyCluster) priceOf(purchase []int) (price int) {
	for i, count := range purchase {
		price += count * c.groups[i].price
	}
	return price
}

// optimum is the cheapest purchase that binds most pods.
type optimum struct {
	purchase     []int
	bound, price int
}

func (o optimum) String() string {
	return fmt.Sprintf("%v binds %d for %d", o.purchase, o.bound, o.price)
}

// optimum tries all purchases of no more nodes than there are pods. Like the planner, it does not let
// a workload that spreads over zones save money by keeping a zone that could take it without a node.
func (c tinyCluster) optimum() optimum {
	purchases := [][]int{{}}
	for _, g := range c.groups {
		var longer [][]int
		for _, p := range purchases {
			for count := 0; count <= min(g.available, c.pending()-sum(p)); count++ {
				longer = append(longer, append(slices.Clone(p), count))
			}
		}
		purchases = longer
		wanted := func(w workload) bool {
			overZones := slices.ContainsFunc(w.spreads, func(s spreadConstraint) bool { return s.key == "zone" })
			return overZones && w.pending > 0 && c.hasRoom(w, host{machine: g})
		}
		if g.available > 0 && slices.ContainsFunc(c.workloads, wanted) {
			c.zonesToCome = append(c.zonesToCome, g)
		}
	}
	slices.SortStableFunc(purchases, func(a, b []int) int { return c.priceOf(a) - c.priceOf(b) })
	best := optimum{bound: -1}
	for _, p := range purchases {
		if best.bound == c.pending() {
			break
		}
		if bound := c.mostBound(p); bound > best.bound {
			best = optimum{p, bound, c.priceOf(p)}
		}
	}
	return best
}

func sum(numbers []int) (total int) {
	for _, n := range numbers {
		total += n
	}
	return total
}
