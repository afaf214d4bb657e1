package placement

import (
	"math/rand/v2"
	"slices"

	"evenkeel.dev/evenkeel/services/internal/decide/demand"
	"evenkeel.dev/evenkeel/services/internal/decide/fit"
	"evenkeel.dev/evenkeel/services/internal/decide/inventory"
	"evenkeel.dev/evenkeel/services/internal/decide/supply"
)

const (
	// mostExactPods is the most pods for which every order of binding is tried.
	mostExactPods = 8
	// mostExactHosts bounds the nodes that are there which that looks at.
	mostExactHosts = 10
	// ExactWork bounds the pairs of pod and node that one plan's search looks at.
	ExactWork = 2_000_000
)

// Counts has a number of pods for each priority, from the highest.
type Counts []int

// Compare is positive if a has more of the more important pods.
func (a Counts) Compare(b Counts) int { return slices.Compare(a, b) }

func countByPriority(demands []*demand.Demand, count func(*demand.Demand) int) Counts {
	var counts Counts
	for i, d := range demands {
		if i == 0 || d.Priority() != demands[i-1].Priority() {
			counts = append(counts, 0)
		}
		counts[len(counts)-1] += count(d)
	}
	return counts
}

// CountPlaced takes demands with the most urgent first.
func CountPlaced(demands []*demand.Demand) Counts {
	return countByPriority(demands, func(d *demand.Demand) int { return d.Placed })
}

// FewPods returns the demands that some node could serve, if their pods are few enough for an exact search.
func FewPods(c *Cluster, demands []*demand.Demand) (few []*demand.Demand) {
	count := 0
	for _, d := range demands {
		roomy := func(g *inventory.Group) bool { return g.Template != nil && HasRoomFor(c.Template(g), d) }
		if !d.Started() && (d.Class.Unusable() != "" || !slices.ContainsFunc(c.Inventory.Groups, roomy)) {
			continue
		}
		count += len(d.Pods)
		if count > mostExactPods {
			return nil
		}
		few = append(few, d)
	}
	return few
}

// PlaceBest is PlaceAll, but tries every order of binding if that leaves over some of a few pods whose rules look at each other.
func PlaceBest(c *Cluster, demands []*demand.Demand) Placement {
	trial := c.Try()
	p := PlaceAll(c, demands)
	few := FewPods(c, demand.Buyers(demands))
	if demand.Waiting(few) == 0 || !slices.ContainsFunc(few, (*demand.Demand).Started) ||
		!slices.ContainsFunc(few, (*demand.Demand).Interacts) {
		return p
	}
	search := &BindingSearch{Cluster: c, Demands: few, Best: CountPlaced(few), Work: new(ExactWork)}
	trial.Undo()
	p, _ = PlaceNominees(c, demands)
	if found := search.Place(HostsFor(c, few, p.Nodes), nil); !found {
		trial.Undo()
		return PlaceAll(c, demands)
	}
	FirstFit(c, demands, p.Nodes)
	return p
}

// HostsFor returns a few of the nodes that have room for one of the pods, the newest first.
func HostsFor(c *Cluster, demands []*demand.Demand, nodes []*inventory.Node) (hosts []*inventory.Node) {
	for _, n := range slices.Backward(nodes) {
		takes := func(d *demand.Demand) bool { return c.World.HasRoom(d.Class, n.Node) && d.Class.Accepts(n.Node) }
		if len(hosts) < mostExactHosts && slices.ContainsFunc(demands, takes) {
			hosts = append(hosts, n)
		}
	}
	return hosts
}

// BindingSearch tries every order in which the scheduler could bind a few pods to a few nodes.
type BindingSearch struct {
	Cluster *Cluster
	Demands []*demand.Demand
	// Best is what to beat, or with TieWins to reach.
	Best    Counts
	TieWins bool
	// MayUse narrows the offerings whose new nodes a demand is tried on.
	MayUse func(*demand.Demand, *supply.Offering) bool
	Work   *int

	hosts []searchHost
	// most is a bound on what these hosts can take.
	most     Counts
	seen     map[uint64]bool
	bindings []Assignment
	// found are the bindings that reached Best, or nil.
	found []Assignment
}

type searchHost struct {
	*inventory.Node
	bought bool
	// takes is by demand.
	takes []bool
	// contents is equal for two hosts that nothing tells apart.
	contents uint64
}

// Place makes the best bindings, if any win. It accepts none that leave a bought node empty.
func (s *BindingSearch) Place(present, bought []*inventory.Node) (found bool) {
	room := map[*demand.Demand]int{}
	for i, n := range slices.Concat(bought, present) {
		h := searchHost{Node: n, bought: i < len(bought), contents: scramble(uint64(i))}
		for _, earlier := range s.hosts {
			if n.Member == nil && earlier.Member == nil && earlier.Group == n.Group && earlier.bought == h.bought {
				h.contents = earlier.contents
			}
		}
		for _, d := range s.Demands {
			holds := s.holds(d, h)
			h.takes, room[d] = append(h.takes, holds > 0), room[d]+holds
		}
		s.hosts = append(s.hosts, h)
	}
	s.most = countByPriority(s.Demands, func(d *demand.Demand) int { return d.Placed + min(d.Waiting(), room[d]) })
	s.seen = map[uint64]bool{}
	s.visit(0, len(bought))
	for _, binding := range s.found {
		Put(s.Cluster, binding.Demand, binding.Node, 1)
	}
	return s.found != nil
}

func (s *BindingSearch) holds(d *demand.Demand, h searchHost) int {
	if !d.Class.Accepts(h.Node.Node) || !d.MayMoveTo(h.Node) || h.bought && !s.MayUse(d, s.Cluster.OfferingOf(h.Node)) {
		return 0
	}
	holds := s.Cluster.World.Holds(d.Class, h.Node.Node)
	if fit.Conflict(d.Class, d.Class) {
		return min(holds, 1)
	}
	return holds
}

func (s *BindingSearch) wins(counts Counts) bool {
	more := counts.Compare(s.Best)
	return more > 0 || more == 0 && s.TieWins
}

// visit tries each next binding. The hash is of what is on the hosts, and empty counts the bought ones without a pod.
func (s *BindingSearch) visit(hash uint64, empty int) {
	if placed := CountPlaced(s.Demands); empty == 0 && s.wins(placed) {
		s.Best, s.TieWins, s.found = placed, false, append([]Assignment{}, s.bindings...)
	}
	if empty > demand.Waiting(s.Demands) {
		return
	}
	for i, d := range s.Demands {
		for at := 0; at < len(s.hosts) && d.Unplaced() && *s.Work > 0 && s.wins(s.most); at++ {
			if s.hosts[at].takes[i] {
				s.visitWith(i, &s.hosts[at], hash, empty)
			}
		}
	}
}

// visitWith goes on from one more binding.
func (s *BindingSearch) visitWith(index int, h *searchHost, hash uint64, empty int) {
	*s.Work--
	was, now := h.contents, h.contents+scramble(^uint64(index))
	hash += scramble(now) - scramble(was)
	if s.seen[hash] {
		return
	}
	if h.bought && len(h.Placed()) == 0 {
		empty--
	}
	defer s.Cluster.Try().Undo()
	d := s.Demands[index]
	if placed := Put(s.Cluster, d, h.Node, 1); placed == 0 {
		return
	}
	s.seen[hash], h.contents, s.bindings = true, now, append(s.bindings, Assignment{h.Node, d, 1})
	s.visit(hash, empty)
	h.contents, s.bindings = was, s.bindings[:len(s.bindings)-1]
}

// scramble spreads a number over all bits, so that sums of different ones differ.
func scramble(n uint64) uint64 { return rand.NewPCG(n, n).Uint64() }
