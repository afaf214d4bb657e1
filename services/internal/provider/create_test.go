package provider_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/provider"
	"evenkeel.dev/evenkeel/services/internal/provider/providertest"
)

var creators = []string{"clusterapi", "aks", "gke", "eks", "aws-self-managed"}

// copyOf is the order that the planner would give for large machines like a group's.
func (v *view) copyOf(model, name string) events.CreateGroup {
	v.Helper()
	v.eventually(model+" is a model", func() bool { return v.group(model).Model != nil })
	g := v.group(model)
	order := events.CreateGroup{
		NodeGroup: strings.ReplaceAll(g.Model.IDPattern, "{name}", name), Name: name, Model: g.ID, MachineType: v.large(), Zone: g.Zone, Max: 5,
		Capacity: events.Resources{"cpu": 16000, "memory": 64 << 30, "pods": 64}, Placing: true,
		GroupOrigin: events.GroupOrigin{
			Offering: v.large() + "/" + g.Zone + "/on-demand/0123abcd/4567ef01",
			Labels:   map[string]string{"example.com/Team": "ml"},
			Taints:   []events.Taint{{Key: "example.com/Team", Value: "ml", Effect: "NoSchedule"}},
		},
	}
	if !g.Model.SetsLabels {
		order.Labels, order.Taints = map[string]string{}, nil
	}
	return order
}

func (v *view) shows(name string) events.NodeGroup {
	v.Helper()
	v.eventually(name+" shows with its size", func() bool { return v.group(name).Capacity["cpu"] > 0 })
	return v.group(name)
}

func (s *stage) nothingIsLeft() {
	s.Helper()
	s.eventually("nothing is left of created groups", func() bool { return len(s.made()) == 0 })
}

func TestContractCreateGrowAndDelete(t *testing.T) {
	on(t, []string{"clusterapi", "aks", "gke", "eks"}, []group{web("a", 1), web("b", 0)}, func(s *stage) {
		v, p, ctx := s.watch(), s.creator(), s.Context()
		order := v.copyOf("webb", "eknew")
		s.succeeds(p.Create(ctx, order))
		s.succeeds(p.Grow(ctx, order.NodeGroup, 0, 1))
		s.succeeds(s.creator().Create(ctx, order))
		v.settles("eknew", 1)
		g, pods := v.shows("eknew"), int64(64)
		if strings.HasSuffix(s.Name(), "/eks") { // which goes by network interfaces, like its catalogue
			pods = 110
		}
		if g.Min != 0 || g.Max != 5 || g.Zone != order.Zone || g.MachineType != s.large() || g.Model != nil || g.Paused != "" ||
			g.Capacity["cpu"] != 16000 || g.Capacity["pods"] != pods || g.Labels["example.com/Team"] != "ml" || g.Labels["pool"] == "webb" ||
			!slices.Contains(g.Taints, order.Taints[0]) || !cmp.Equal(g.Origin, &order.GroupOrigin) || len(v.latest.Load().Problems) > 0 {
			s.Fatalf("got %+v of origin %+v, and %s", g, g.Origin, v.problems())
		}
		s.eventually("its node registers", func() bool { return len(s.nodes("eknew")) == 1 })
		node := must(s.kube.CoreV1().Nodes().Get(ctx, s.nodes("eknew")[0], metav1.GetOptions{}))
		placing := slices.ContainsFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.Key == "evenkeel.dev/placing" })
		onAKS := strings.HasSuffix(s.Name(), "/aks")
		if placing == onAKS || node.Status.Capacity.Cpu().Value() != 16 || node.Labels["example.com/Team"] != "ml" {
			s.Errorf("its node is %+v", node)
		}

		s.refuses("a group with a machine", p.Delete(ctx, g.ID))
		s.refuses("a group that we did not make", p.Delete(ctx, s.id("webb")))
		s.succeeds(p.Remove(ctx, g.ID, v.machineOf(node.Name), node.Name))
		s.eventually("the empty group is deleted", func() bool { return p.Delete(ctx, g.ID) == nil })
		s.refuses("a growth after the deletion", p.Grow(ctx, g.ID, 0, 1))
		s.succeeds(s.creator().Delete(ctx, g.ID))

		s.succeeds(p.Create(ctx, order))
		s.succeeds(p.Grow(ctx, g.ID, 0, 2))
		v.settles("eknew", 2)
	})
}

func TestContractACreationIsNeverDoubledAndAlwaysFinished(t *testing.T) {
	on(t, creators, []group{web("a", 0)}, func(s *stage) {
		v, ctx := s.watch(), s.Context()
		for i, mishap := range []providertest.Mishap{providertest.Hang, providertest.LoseAnswer, providertest.Drop} {
			order := v.copyOf("weba", fmt.Sprint("ek", i))
			if mishap == providertest.Hang {
				s.crash(func(ctx context.Context) error { return s.creator().Create(ctx, order) })
			} else {
				s.gate().Spoil(mishap)
			}
			var repeats sync.WaitGroup
			for range 2 {
				repeats.Go(func() {
					if err := s.creator().Create(ctx, order); err != nil {
						s.Error(err)
					}
				})
			}
			repeats.Wait()
			v.shows(order.Name)
			if made := slices.Compact(s.made()); !slices.Equal(made, []string{order.Name}) {
				s.Fatalf("after mishap %d there is %v", mishap, made)
			}
			s.gate().Spoil(providertest.LoseAnswer)
			s.succeeds(s.creator().Delete(ctx, order.NodeGroup))
			s.nothingIsLeft()
		}
	})
}

func TestContractACrashInADeletionLeavesNothing(t *testing.T) {
	on(t, creators, []group{web("a", 0)}, func(s *stage) {
		v := s.watch()
		order, kept := v.copyOf("weba", "eknew"), v.copyOf("weba", "ekkept")
		s.succeeds(errors.Join(s.creator().Create(s.Context(), order), s.creator().Create(s.Context(), kept)))
		before := s.made()
		s.crash(func(ctx context.Context) error { return s.creator().Delete(ctx, order.NodeGroup) })
		s.succeeds(s.creator().Recover(s.Context()))
		want := slices.DeleteFunc(before, func(name string) bool { return name == order.Name })
		s.eventually("only the other group is left", func() bool { return slices.Equal(s.made(), want) })
	})
}

func TestContractAnAdoptedGroupIsLeftAlone(t *testing.T) {
	on(t, creators, []group{web("a", 0)}, func(s *stage) {
		v, p, ctx := s.watch(), s.creator(), s.Context()
		order := v.copyOf("weba", "eknew")
		s.succeeds(p.Create(ctx, order))
		other := order
		other.Offering = "another"
		s.refuses("another group of the same name", p.Create(ctx, other))
		v.shows("eknew")
		before := s.made()
		s.adopt("eknew")
		s.eventually("it is an ordinary group", func() bool { return v.group("eknew").Model != nil && v.group("eknew").Origin == nil })
		s.refuses("its deletion", p.Delete(ctx, order.NodeGroup))
		s.refuses("its creation", p.Create(ctx, order))
		s.succeeds(p.Recover(ctx))
		s.succeeds(p.Grow(ctx, order.NodeGroup, 0, 1))
		if !slices.Equal(s.made(), before) {
			s.Fatalf("of %v there is %v", before, s.made())
		}
	})
}

func TestContractABadCreationChangesNothing(t *testing.T) {
	on(t, creators[:4], []group{web("a", 0), {Pool: "other", Zone: "a"}}, func(s *stage) {
		v, p := s.watch(), s.creator()
		for what, spoil := range map[string]func(*events.CreateGroup){
			"a reserved label":             func(o *events.CreateGroup) { o.Labels["node-role.kubernetes.io/control-plane"] = "" },
			"a reserved taint":             func(o *events.CreateGroup) { o.Taints[0].Key = "kubernetes.azure.com/mode" },
			"a second label in a value":    func(o *events.CreateGroup) { o.Labels["a"] = "b,c=d" },
			"an effect in a value":         func(o *events.CreateGroup) { o.Taints[0].Value = "a:NoExecute" },
			"an ID that is not its name's": func(o *events.CreateGroup) { o.Name = "ekother" },
			"a model that does not exist":  func(o *events.CreateGroup) { o.Model += "x" },
			"a model that is not opted in": func(o *events.CreateGroup) { o.Model = s.id("othera") },
		} {
			order := v.copyOf("weba", "eknew")
			spoil(&order)
			s.refuses(what, p.Create(s.Context(), order))
		}
		if made := s.made(); len(made) > 0 {
			s.Fatal(made)
		}
	})
}

func TestAPoolInheritsItsIdentityAndAFailedOneGoes(t *testing.T) {
	onClouds(t, append(clouds, "eks"), []group{web("a", 0)}, func(s *stage, cloud *played) {
		v, p, ctx := s.watch(), s.creator(), s.Context()
		order := v.copyOf("weba", "eknew")
		for _, late := range []bool{false, true} {
			cloud.FailCreations(&providertest.CreationFault{Code: cloud.quota, Late: late})
			if err := p.Create(ctx, order); !strings.Contains(fmt.Sprint(err), cloud.quota) || errors.Is(err, provider.ErrRefused) {
				s.Fatalf("got %v", err)
			}
			s.nothingIsLeft()
		}
		cloud.FailCreations(&providertest.CreationFault{Code: cloud.shortage, Late: true})
		if err := p.Create(ctx, order); !errors.Is(err, provider.ErrOutOfStock) {
			s.Fatalf("got %v", err)
		}
		s.nothingIsLeft()
		s.crash(func(ctx context.Context) error { return p.Create(ctx, order) })
		s.eventually("the failed pool is reported", func() bool { return strings.Contains(v.problems(), cloud.shortage) })
		s.eventually("a recovery deletes it", func() bool { return p.Recover(ctx) == nil && len(s.made()) == 0 })

		cloud.FailCreations(nil)
		order.Spot = true
		s.succeeds(p.Create(ctx, order))
		if g := cloud.Group("eknew"); g.Inherited != providertest.Inherited || !g.Spot || g.Labels["team"] != "shop" {
			s.Errorf("the pool is %+v", g)
		}
		g := v.shows("eknew")
		for key, value := range v.group("weba").Model.Spot.Labels {
			if g.Labels[key] != value {
				s.Errorf("a spot pool has the labels %v", g.Labels)
			}
		}
	})
}

func TestLaggingReadsNeitherDoubleAPoolNorDeleteAGrownOne(t *testing.T) {
	onClouds(t, append(clouds, "eks", "aws-self-managed"), []group{web("a", 0)}, func(s *stage, cloud *played) {
		order, ctx := s.watch().copyOf("weba", "eknew"), s.Context()
		cloud.Lag(time.Second)
		s.crash(func(ctx context.Context) error { return s.creator().Create(ctx, order) })
		s.succeeds(s.creator().Create(ctx, order))
		cloud.Lag(time.Hour)
		s.succeeds(s.creator().Grow(ctx, "eknew", 0, 1))
		s.refuses("a pool that only seems empty", s.creator().Delete(ctx, "eknew"))
		if g := cloud.Group("eknew"); cloud.Creations.Load() != 1 || len(g.Machines) != 1 {
			s.Fatalf("%d creations have left %+v", cloud.Creations.Load(), g)
		}
	})
}

func TestAKSKeepsAPoolThatSomeoneHasJustGrown(t *testing.T) {
	onClouds(t, []string{"aks"}, []group{web("a", 0)}, func(s *stage, cloud *played) {
		s.succeeds(s.creator().Create(s.Context(), s.watch().copyOf("weba", "eknew")))
		cloud.Lag(time.Second)
		cloud.Resize("eknew", 1)
		s.refuses("the deletion", s.creator().Delete(s.Context(), "eknew"))
		s.eventually("its node registers", func() bool { return len(s.nodes("eknew")) == 1 })
	})
}

func TestACloudsCatalogueAgreesWithItsGroups(t *testing.T) {
	onClouds(t, append(clouds, "eks"), []group{web("a", 0), web("b", 0), web("c", 0)}, func(s *stage, cloud *played) {
		v, source := s.watch(), s.open().(provider.Cataloguer)
		got := map[string]string{}
		for _, m := range must(source.MachineTypes(s.Context())) {
			got[fmt.Sprint(m.Capacity["cpu"]/1000, " cores")] = fmt.Sprint(len(m.Zones), m.Zones[0].OnDemand, m.Zones[0].Spot, m.Burstable)
			g := v.group("weba")
			for name, amount := range m.Allocatable {
				if m.Name == g.MachineType && (amount != g.Capacity[name]-g.Reserved[name] || m.Zones[0].Zone != g.Zone) {
					s.Errorf("the type is %+v, and its group %+v", m, g)
				}
			}
		}
		want := map[string]string{"4 cores": "3 240000 60000 false", "16 cores": "2 960000 240000 false", "2 cores": "3 100000 25000 true"}
		if cloud.google != nil {
			want["2 cores"] = "3 60000 15000 true" // one core is billed
		}
		if !maps.Equal(got, want) {
			s.Errorf("got %q", got)
		}
		cloud.PricesDown.Store(true)
		if _, err := source.MachineTypes(s.Context()); !strings.Contains(fmt.Sprint(err), "The price list does not answer") {
			s.Errorf("got %v", err)
		}
	})
}
