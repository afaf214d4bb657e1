package provider_test

import (
	"context"
	"errors"
	"maps"
	"path"
	"slices"
	"sync"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
	"evenkeel.dev/evenkeel/services/internal/provider"
	"evenkeel.dev/evenkeel/services/internal/provider/providertest"
)

// contract runs a test on every provider.
func contract(t *testing.T, groups []group, test func(*stage)) {
	on(t, slices.Sorted(maps.Keys(backends)), groups, test)
}

func (s *stage) succeeds(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s *stage) refuses(what string, err error) {
	s.Helper()
	if !errors.Is(err, provider.ErrRefused) {
		s.Fatalf("%s: got %v, want a refusal", what, err)
	}
}

func (s *stage) keeps(group string, want []string) {
	s.Helper()
	if got := s.staying(group); !slices.Equal(got, want) {
		s.Fatalf("%s has %v, want %v", group, got, want)
	}
}

// machineOf joins a node with its machine as the planner does.
func (v *view) machineOf(node string) (id string) {
	v.eventually("node "+node+" has a machine", func() bool {
		found := must(v.kube.CoreV1().Nodes().Get(v.Context(), node, metav1.GetOptions{}))
		cluster := state.Of(&events.Changes{Machines: v.latest.Load().Machines}, 0)
		m := cluster.MachineOf(&events.Node{Name: node, ProviderID: found.Spec.ProviderID})
		if m == nil {
			return false
		}
		// Cluster API names the node a moment after it has registered.
		id = m.ID
		return m.Node == node || m.Created == 0
	})
	return id
}

// crash ends a call as soon as its write has been carried out, and before any answer.
func (s *stage) crash(call func(context.Context) error) {
	s.gate().Spoil(providertest.Hang)
	ctx, stop := context.WithCancel(s.Context())
	var calling sync.WaitGroup
	calling.Go(func() {
		if call(ctx) == nil {
			s.Error("a call that got no answer succeeded")
		}
	})
	s.eventually("the write is made", s.gate().Spoiled)
	stop()
	calling.Wait()
}

func TestContractList(t *testing.T) {
	contract(t, []group{web("a", 5), web("b", 0), web("c", 1), {Pool: "other", Zone: "a", Size: 1}}, func(s *stage) {
		v, zones := s.watch(), map[string]bool{}
		for name, size := range map[string]int{"weba": 5, "webb": 0, "webc": 1} {
			v.settles(name, size)
			g := v.group(name)
			if zones[g.Zone] = true; g.Min != 1 || g.Max != 8 || g.Capacity["cpu"] != 4000 || g.Capacity["memory"] != 16<<30 || g.Paused != "" ||
				g.Revision == "" {
				s.Errorf("%s is %+v", name, g)
			}
		}
		for _, node := range s.nodes("weba") {
			if id := v.machineOf(node); path.Base(id) != s.machineName(node) {
				s.Errorf("node %s is joined with machine %s", node, id)
			}
		}
		if inventory := v.latest.Load(); len(zones) != 3 || len(inventory.NodeGroups) != 3 || len(inventory.Machines) != 6 ||
			len(inventory.Problems) > 0 {
			s.Errorf("want three groups in three zones, got %+v", inventory)
		}
	})
}

func TestContractGrow(t *testing.T) {
	contract(t, []group{web("a", 0), {Pool: "other", Zone: "a"}}, func(s *stage) {
		v, p, ctx := s.watch(), s.open(), s.Context()
		s.refuses("a wrong size", p.Grow(ctx, s.id("weba"), 1, 2))
		s.refuses("over the maximum", p.Grow(ctx, s.id("weba"), 0, 9))
		s.refuses("no growth", p.Grow(ctx, s.id("weba"), 0, 0))
		s.refuses("a group that is not opted in", p.Grow(ctx, s.id("othera"), 0, 1))
		s.refuses("a group that does not exist", p.Grow(ctx, s.id("weba")+"x", 0, 1))
		s.succeeds(p.Grow(ctx, s.id("weba"), 0, 2))
		s.succeeds(p.Grow(ctx, s.id("weba"), 2, 5))
		v.settles("weba", 5)
		s.keeps("othera", nil)
	})
}

func TestContractRepeatAnOrder(t *testing.T) {
	contract(t, []group{web("a", 1)}, func(s *stage) {
		var repeats sync.WaitGroup
		for range 3 {
			repeats.Go(func() {
				if err := s.open().Grow(s.Context(), s.id("weba"), 1, 3); err != nil {
					s.Error(err)
				}
			})
		}
		repeats.Wait()
		s.succeeds(s.open().Grow(s.Context(), s.id("weba"), 1, 3))
		s.watch().settles("weba", 3)
	})
}

func TestContractRemoveOneNode(t *testing.T) {
	contract(t, []group{web("a", 3), web("b", 1)}, func(s *stage) {
		v, p, ctx, id, nodes := s.watch(), s.open(), s.Context(), s.id("weba"), s.nodes("weba")
		machine, last := v.machineOf(nodes[1]), s.nodes("webb")[0]
		s.refuses("another node", p.Remove(ctx, id, machine, nodes[0]))
		s.refuses("a cancellation of a machine with a node", p.Remove(ctx, id, machine, ""))
		s.refuses("another group's machine", p.Remove(ctx, id, v.machineOf(last), last))
		s.refuses("the minimum", p.Remove(ctx, s.id("webb"), v.machineOf(last), last))
		if leaving, err := p.Spare(ctx, id, machine); leaving || err != nil {
			s.Fatalf("before the removal, Spare says %t, %v", leaving, err)
		}
		s.keeps("weba", nodes)
		for _, p := range []both{p, p, s.open()} {
			s.succeeds(p.Remove(ctx, id, machine, nodes[1]))
			s.keeps("weba", []string{nodes[0], nodes[2]})
			if !must(p.Check(ctx, id, machine, nodes[1])) || !must(p.Spare(ctx, id, machine)) {
				s.Fatal("the machine does not count as leaving")
			}
		}
		v.settles("weba", 2)
	})
}

func TestContractRemovalsTogetherKeepTheMinimum(t *testing.T) {
	contract(t, []group{web("a", 4)}, func(s *stage) {
		v, p, machines := s.watch(), s.open(), map[string]string{}
		for _, node := range s.nodes("weba") {
			machines[node] = v.machineOf(node)
		}
		var removals sync.WaitGroup
		refused := make(chan string, len(machines))
		for node, machine := range machines {
			removals.Go(func() {
				if p.Remove(s.Context(), s.id("weba"), machine, node) != nil {
					refused <- node
				}
			})
		}
		if removals.Wait(); len(refused) != 1 {
			s.Fatalf("%d removals failed, want 1", len(refused))
		}
		s.keeps("weba", []string{<-refused})
	})
}

// cancelTwo waits for a stock-out, which shows on two machines or on their group, and takes back what the planner would.
func (v *view) cancelTwo(p both, name string) {
	v.Helper()
	var failed []events.Machine
	var g events.NodeGroup
	v.eventually("two machines are out of stock", func() bool {
		failed = slices.DeleteFunc(v.machines(name), func(m events.Machine) bool { return m.Failure == "" || !m.OutOfStock })
		g = v.group(name)
		return len(failed) == 2 || g.Retractable && g.Failure != nil && g.Failure.OutOfStock
	})
	for _, m := range failed {
		v.succeeds(p.Remove(v.Context(), g.ID, m.ID, ""))
	}
	if len(failed) == 0 {
		v.succeeds(p.(provider.Retractor).Retract(v.Context(), g.ID, g.Target, g.Target-2))
	}
}

func TestContractStockOutAndCancel(t *testing.T) {
	contract(t, []group{web("a", 1)}, func(s *stage) {
		v, p, nodes := s.watch(), s.open(), s.nodes("weba")
		s.runOut("weba")
		if err := p.Grow(s.Context(), s.id("weba"), 1, 3); !errors.Is(err, provider.ErrOutOfStock) {
			s.succeeds(err)
			v.cancelTwo(p, "weba")
		}
		v.settles("weba", 1)
		s.keeps("weba", nodes)
		if cloud, is := s.backend.(*played); is && cloud.aws != nil { // which keeps no failed machines to count
			cloud.Edit("weba", func(g *group) { g.Fault = "" })
		}
		s.succeeds(p.Grow(s.Context(), s.id("weba"), 1, 3)) // the same figures, and no repeat
		v.settles("weba", 3)
	})
}

func TestContractThrottling(t *testing.T) {
	contract(t, []group{web("a", 1)}, func(s *stage) {
		for i, onlyWrites := range []bool{false, true} {
			s.gate().Throttle(onlyWrites)
			s.succeeds(s.open().Grow(s.Context(), s.id("weba"), 1+i, 2+i))
			if got := s.gate().Throttled.Swap(0); got != 1 {
				s.Errorf("%d requests were turned away; want one, and then a wait", got)
			}
		}
		s.watch().settles("weba", 3)
	})
}

func TestContractATimeOutWhoseCallSucceeded(t *testing.T) {
	contract(t, []group{web("a", 3)}, func(s *stage) {
		if cloud, is := s.backend.(*played); is && cloud.grpc != nil { // whose dropped growth waits out the lag
			cloud.shortLag()
		}
		v, id, nodes := s.watch(), s.id("weba"), s.nodes("weba")
		first, second := v.machineOf(nodes[0]), v.machineOf(nodes[1])
		s.gate().Spoil(providertest.LoseAnswer)
		s.succeeds(s.open().Remove(s.Context(), id, first, nodes[0]))
		s.keeps("weba", nodes[1:])

		s.crash(func(ctx context.Context) error { return s.open().Remove(ctx, id, second, nodes[1]) })
		s.succeeds(s.open().Recover(s.Context()))
		s.succeeds(s.open().Remove(s.Context(), id, second, nodes[1]))
		s.keeps("weba", nodes[2:])

		s.gate().Spoil(providertest.LoseAnswer)
		s.succeeds(s.open().Grow(s.Context(), id, 1, 2))
		s.crash(func(ctx context.Context) error { return s.open().Grow(ctx, id, 2, 4) })
		s.succeeds(s.open().Grow(s.Context(), id, 2, 4))
		s.gate().Spoil(providertest.Drop)
		s.succeeds(s.open().Grow(s.Context(), id, 4, 5))
		v.settles("weba", 5)
	})
}

func TestContractAnOutsideResize(t *testing.T) {
	contract(t, []group{web("a", 2)}, func(s *stage) {
		v, p := s.watch(), s.open()
		s.resize("weba", 5)
		s.refuses("an order from before the resize", p.Grow(s.Context(), s.id("weba"), 2, 3))
		v.settles("weba", 5)
		s.succeeds(p.Grow(s.Context(), s.id("weba"), 5, 6))
		v.settles("weba", 6)
		s.resize("weba", 1)
		v.settles("weba", 1)
	})
}
