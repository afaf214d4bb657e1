package provider_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/provider"
	"evenkeel.dev/evenkeel/services/internal/provider/providertest"
)

var (
	clouds = []string{"aks", "gke"}
	// polled has each way in which package managed grows and shrinks a group.
	polled = []string{"aks", "gke", "eks", "aws-old-policy", "externalgrpc", "externalgrpc-old"}
)

func onClouds(t *testing.T, names []string, groups []group, test func(*stage, *played)) {
	on(t, names, groups, func(s *stage) { test(s, s.backend.(*played)) })
}

func (v *view) problems() string { return fmt.Sprint(v.latest.Load().Problems) }

func TestLaggingReadsBuyNothingTwice(t *testing.T) {
	onClouds(t, polled, []group{web("a", 1)}, func(s *stage, cloud *played) {
		v := s.watch()
		cloud.Lag(time.Hour)
		s.succeeds(s.open().Grow(s.Context(), s.id("weba"), 1, 3))
		s.succeeds(s.open().Grow(s.Context(), s.id("weba"), 1, 3))
		s.refuses("another order from the old size", s.open().Grow(s.Context(), s.id("weba"), 1, 2))
		s.eventually("the watcher counts what the cloud hides", func() bool { return v.group("weba").Target == 3 })
		if g := cloud.Group("weba"); g.Writes != 1 || g.Bought != 3 {
			s.Fatalf("%d writes have bought %d", g.Writes, g.Bought)
		}
	})
}

func TestAnUnansweredGrowthIsRepeatedSafelyWhileReadsLag(t *testing.T) {
	onClouds(t, append(clouds, "eks", "externalgrpc"), []group{web("a", 1)}, func(s *stage, cloud *played) {
		cloud.Lag(time.Hour)
		s.crash(func(ctx context.Context) error { return s.open().Grow(ctx, s.id("weba"), 1, 3) })
		s.refuses("another order", s.open().Grow(s.Context(), s.id("weba"), 1, 2))
		time.AfterFunc(time.Second, func() { cloud.Lag(0) })
		s.succeeds(s.open().Grow(s.Context(), s.id("weba"), 1, 3))
		if g := cloud.Group("weba"); g.Writes != 1 || g.Bought != 3 {
			s.Fatalf("%d writes have bought %d", g.Writes, g.Bought)
		}
	})
}

func TestARemovalAfterAnUnansweredGrowthLeavesTheSizeRight(t *testing.T) {
	onClouds(t, append(clouds, "eks", "externalgrpc"), []group{web("a", 2)}, func(s *stage, cloud *played) {
		id, node := s.id("weba"), s.nodes("weba")[0]
		machine := s.watch().machineOf(node)
		cloud.Lag(time.Hour)
		s.crash(func(ctx context.Context) error { return s.open().Grow(ctx, id, 2, 3) })
		time.AfterFunc(time.Second, func() { cloud.Lag(0) })
		s.succeeds(s.open().Remove(s.Context(), id, machine, node))
		cloud.Lag(0)
		s.succeeds(s.open().Grow(s.Context(), id, 1, 2)) // which it has reached
		if staying := s.staying("weba"); len(staying) != 2 {
			s.Fatalf("the group has %v, want two machines", staying)
		}
	})
}

func TestAHiddenOutsideResizeLosesNoMachine(t *testing.T) {
	onClouds(t, append(clouds, "eks", "externalgrpc"), []group{web("a", 1)}, func(s *stage, cloud *played) {
		cloud.Lag(time.Second)
		s.resize("weba", 5)
		theirs := s.staying("weba")
		if err := s.open().Grow(s.Context(), s.id("weba"), 1, 2); err != nil {
			s.refuses("the overtaken order", err)
		}
		if now := s.staying("weba"); len(now) < 5 || !slices.Equal(now[:5], theirs) {
			s.Fatalf("%v are left of %v", now, theirs)
		}
	})
}

func TestAHiddenRemovalCountsAfterARestart(t *testing.T) {
	onClouds(t, append(clouds, "eks"), []group{web("a", 2)}, func(s *stage, cloud *played) {
		v, id, nodes := s.watch(), s.id("weba"), s.nodes("weba")
		first, second := v.machineOf(nodes[0]), v.machineOf(nodes[1])
		cloud.Lag(time.Hour)
		ctx, stop := context.WithCancel(s.Context())
		defer stop()
		s.background(func(context.Context) {
			if err := s.open().Remove(ctx, id, first, nodes[0]); !errors.Is(err, context.Canceled) {
				s.Errorf("a removal that does not show ended with %v", err)
			}
		})
		v.settles("weba", 1)
		stop()
		if !must(s.open().Spare(s.Context(), id, first)) {
			s.Error("the node would be opened to pods again")
		}
		s.refuses("the last machine", s.open().Remove(s.Context(), id, second, nodes[1]))
	})
}

func TestADeletionThatTheCloudDropsIsAFailure(t *testing.T) {
	onClouds(t, append(clouds, "eks"), []group{web("a", 2)}, func(s *stage, cloud *played) {
		node := s.nodes("weba")[0]
		machine := s.watch().machineOf(node)
		cloud.config.Timing.Lag = 500 * time.Millisecond
		cloud.Lag(time.Hour) // to the provider, the machine stays
		if err := s.open().Remove(s.Context(), s.id("weba"), machine, node); !strings.Contains(fmt.Sprint(err), "but has not") {
			s.Fatalf("got %v", err)
		}
		s.eventually("the provider answers", func() bool {
			leaving, err := s.open().Spare(s.Context(), s.id("weba"), machine) // it has only the short lag for its reads
			if err == nil && leaving {
				s.Fatal("the machine still counts as leaving")
			}
			return err == nil
		})
	})
}

func TestAnotherClustersMachinesAreNotCancelled(t *testing.T) {
	onClouds(t, polled, []group{web("a", 2)}, func(s *stage, _ *played) {
		nodes := s.nodes("weba")
		machine := s.watch().machineOf(nodes[0])
		for _, node := range nodes {
			s.succeeds(s.kube.CoreV1().Nodes().Delete(s.Context(), node, metav1.DeleteOptions{}))
		}
		s.refuses("with no node here", s.open().Remove(s.Context(), s.id("weba"), machine, ""))
		s.resize("weba", 3)
		s.eventually("a node registers", func() bool { return len(s.nodes("weba")) == 1 })
		s.succeeds(s.open().Remove(s.Context(), s.id("weba"), machine, ""))
	})
}

func TestAPoolWithTheCloudsAutoscalerIsLeftAlone(t *testing.T) {
	autoscaled := web("a", 2)
	autoscaled.Autoscaled = true
	onClouds(t, clouds, []group{autoscaled}, func(s *stage, _ *played) {
		v, nodes := s.watch(), s.nodes("weba")
		s.refuses("growth", s.open().Grow(s.Context(), s.id("weba"), 2, 3))
		s.refuses("removal", s.open().Remove(s.Context(), s.id("weba"), v.machineOf(nodes[0]), nodes[0]))
		said := v.problems()
		if v.group("weba").Paused == "" || !strings.Contains(said, "weba --disable-cluster-autoscaler") &&
			!strings.Contains(said, "--no-enable-autoscaling") {
			s.Errorf("paused: %q, problems: %s", v.group("weba").Paused, said)
		}
	})
}

func TestAnAKSPoolWhoseNodesWouldStayClosedIsReportedAndNotGrown(t *testing.T) {
	closed, other := web("a", 0), web("b", 0)
	closed.Taint, other.Taint = "evenkeel.dev/placing=true:NoSchedule", "evenkeel.dev/placing-order=first:NoSchedule"
	onClouds(t, []string{"aks"}, []group{closed, other}, func(s *stage, _ *played) {
		v := s.watch()
		s.refuses("growth", s.open().Grow(s.Context(), s.id("weba"), 0, 1))
		s.succeeds(s.open().Grow(s.Context(), s.id("webb"), 0, 1))
		if v.group("weba").Paused == "" || strings.Count(v.problems(), "--node-taints") != 1 {
			s.Errorf("paused: %q, problems: %s", v.group("weba").Paused, v.problems())
		}
	})
}

func TestAnEmptyGKEGroupKnowsItsClustersAddOns(t *testing.T) {
	onClouds(t, []string{"gke"}, []group{web("a", 0)}, func(s *stage, _ *played) {
		if g := s.watch().group("weba"); g.DefaultLabels["addon.gke.io/node-local-dns-ds-ready"] != "true" || g.StaticPods["pods"] != 1 {
			s.Errorf("its nodes have %v and %v", g.DefaultLabels, g.StaticPods)
		}
	})
}

func TestAQuotaIsNoStockOut(t *testing.T) {
	onClouds(t, clouds, []group{web("a", 0)}, func(s *stage, cloud *played) {
		v := s.watch()
		cloud.Edit("weba", func(g *group) { g.Fault = cloud.quota })
		// AKS checks a quota before it accepts, and Compute Engine after.
		if err := s.open().Grow(s.Context(), s.id("weba"), 0, 1); cloud.google == nil {
			if !provider.IsLimit(fmt.Sprint(err)) || errors.Is(err, provider.ErrOutOfStock) || errors.Is(err, provider.ErrRefused) {
				s.Fatalf("got %v", err)
			}
			cloud.Edit("weba", func(g *group) { g.Fault = "" })
			s.succeeds(s.open().Grow(s.Context(), s.id("weba"), 0, 2))
			return
		}
		s.eventually("the machine has failed", func() bool { return len(v.machines("weba")) == 1 && v.machines("weba")[0].Failure != "" })
		if m := v.machines("weba")[0]; m.OutOfStock || !provider.IsLimit(m.Failure) {
			s.Fatalf("got %+v", m)
		}
	})
}

func TestAGrowthThatFailsWithoutMachinesShowsOnItsGroup(t *testing.T) {
	onClouds(t, []string{"aks"}, []group{web("a", 1)}, func(s *stage, cloud *played) {
		v := s.watch()
		cloud.Edit("weba", func(g *group) { g.Fault, g.Vanish = cloud.shortage, true })
		s.succeeds(s.open().Grow(s.Context(), s.id("weba"), 1, 4))
		s.eventually("the group has failed", func() bool { return v.group("weba").Failure != nil })
		if g := v.group("weba"); !g.Failure.OutOfStock || g.Target != 1 {
			s.Fatalf("target %d, %+v", g.Target, g.Failure)
		}
		cloud.Edit("weba", func(g *group) { g.Fault = "" })
		s.succeeds(s.open().Grow(s.Context(), s.id("weba"), 1, 2))
		if v.settles("weba", 2); v.group("weba").Failure != nil {
			s.Error("the failure outlasts the next growth")
		}
	})
}

func TestAWatcherRestsUntilAnotherProcessOrders(t *testing.T) {
	onClouds(t, polled, []group{web("a", 1)}, func(s *stage, cloud *played) {
		cloud.config.Timing.Rest = time.Hour
		v := s.watch()
		before := cloud.Requests.Load()
		if time.Sleep(500 * time.Millisecond); cloud.Requests.Load() != before {
			s.Errorf("%d requests at rest", cloud.Requests.Load()-before)
		}
		s.succeeds(s.open().Grow(s.Context(), s.id("weba"), 1, 2))
		v.settles("weba", 2)
	})
}

func TestAClusterThatDoesNotExistEndsTheWatch(t *testing.T) {
	onClouds(t, clouds, nil, func(s *stage, cloud *played) {
		cloud.config.Cluster += "-typo"
		if err := s.open().Watch(s.Context(), func(provider.Inventory) { s.Error("it reported") }); !strings.Contains(fmt.Sprint(err),
			"HTTP 404") {
			s.Errorf("got %v", err)
		}
	})
}

func TestFlagsAndTagsOptGroupsIn(t *testing.T) {
	groups := []group{
		{Pool: "named", Zone: "a"}, {Pool: "byid", Zone: "a"}, {Pool: "not", Zone: "a"},
		{Pool: "found", Zone: "a", Tags: map[string]string{"scaled": "yes", "max": "7"}},
		{Pool: "huge", Zone: "a",
			Tags: map[string]string{"evenkeel-max": "5000", "evenkeel-hourly-price": "0_192", "evenkeel-location-policy": "any"}},
		{Pool: "bad", Zone: "a", Tags: map[string]string{"evenkeel-max": "many"}},
	}
	onClouds(t, clouds, groups, func(s *stage, cloud *played) {
		cloud.config.Nodes, cloud.config.Discovery = []string{"1:3:nameda", "0:4:" + s.id("byida"),
			"0:1:lost"}, []string{"label:scaled=yes,min=2,max=3"}
		if cloud.google != nil {
			cloud.config.Nodes[0], cloud.config.Discovery = "1:3:named", []string{"mig:namePrefix=gke-shop-found,min=2,max=7"}
			cloud.config.Nodes[1] = "0:4:https://www.googleapis.com/compute/v1/projects/shop/zones/europe-west1-a/instanceGroups/" + s.id("byida")
		}
		v := s.watch()
		for name, want := range map[string][2]int{"nameda": {1, 3}, "byida": {0, 4}, "founda": {2, 7}, "hugea": {0, 1000}, "nota": {},
			"bada": {}} {
			if g := v.group(name); [2]int{g.Min, g.Max} != want {
				s.Errorf("%s may have %d to %d, want %v", name, g.Min, g.Max, want)
			}
		}
		if g := v.group("hugea"); *g.PriceMicros != 192000 || g.LocationPolicy != "ANY" {
			s.Errorf("price %d, policy %s", *g.PriceMicros, g.LocationPolicy)
		}
		if said := v.problems(); !strings.Contains(said, `"many" is not`) || !strings.Contains(said, `"lost"`) {
			s.Errorf("problems: %s", said)
		}
	})
}

func TestBadFlagsAreRefused(t *testing.T) {
	onClouds(t, clouds, nil, func(s *stage, cloud *played) {
		for flag, values := range map[string][]string{
			"--cloud-cluster": {"", "shop", providertest.AKSCluster + "/agentPools/a", providertest.GKECluster + "/nodePools/a"},
			"--cloud-ledger":  {"", "ledger", "a/b/c"},
			"--nodes":         {"a", "3:1:a", "x:1:a", "0:1:"},
			"--node-group-auto-discovery": {"clusterapi:namespace=a", "label:", "label:a", "label:a=b,max=x", "mig:min=0,max=1",
				"mig:namePrefix=(,max=1", "mig:namePrefix=a,min=2,max=1"},
		} {
			for _, value := range values {
				config := cloud.config
				switch flag {
				case "--cloud-cluster":
					config.Cluster = value
				case "--cloud-ledger":
					config.Ledger = value
				case "--nodes":
					config.Nodes = []string{value}
				default:
					config.Discovery = []string{value}
				}
				if _, err := cloud.opener(config); !strings.HasPrefix(fmt.Sprint(err), flag) {
					s.Errorf("%s=%s: got %v", flag, value, err)
				}
			}
		}
	})
}

func TestReservationsAndCommitmentsAreRead(t *testing.T) {
	held := func(zone string) group {
		return group{Pool: "held", Zone: zone, Reservation: "ours", Tags: web("", 0).Tags}
	}
	onClouds(t, []string{"gke"}, []group{web("a", 2), held("a"), held("b")}, func(s *stage, cloud *played) {
		v := s.watch()
		reserve := func(name, zone, status, machineType string, specific bool, inUse int) {
			cloud.google.Reserve(fmt.Sprintf(`{"name":%q,"zone":"https://www.googleapis.com/compute/v1/projects/shop/zones/europe-west1-%s",
			"status":%q,"specificReservationRequired":%t,
				"specificReservation":{"count":"5","inUseCount":"%d","instanceProperties":{"machineType":%q}}}`,
				name, zone, status, specific, inUse, machineType))
		}
		reserve("theirs", "a", "READY", "n2-standard-4", true, 0)
		reserve("early", "a", "CREATING", "n2-standard-4", false, 0)
		reserve("large", "a", "READY", "n2-standard-8", false, 0)
		reserve("open", "a", "READY", "n2-standard-4", false, 3)
		reserve("ours", "a", "READY", "n2-standard-4", true, 0)
		reserve("ours", "b", "READY", "n2-standard-4", true, 0)
		for _, commitment := range []string{`"old","status":"EXPIRED"`, `"first","status":"ACTIVE","type":"GENERAL_PURPOSE"`,
			`"second","status":"ACTIVE","type":"GENERAL_PURPOSE_N2D"`} {
			cloud.google.Commit(`{"name":` + commitment + `,"resources":[{"type":"VCPU","amount":"16"},{"type":"MEMORY","amount":"65536"}]}`)
		}
		s.eventually("they count", func() bool { return len(v.latest.Load().Reservations) == 3 && len(v.latest.Load().Commitments) == 2 })
		got := v.latest.Load()
		diff := cmp.Diff([]events.Reservation{
			{Name: "open", MachineType: "n2-standard-4", Zone: "europe-west1-a", Count: 4}, // two of its three are ours
			{Name: "europe-west1-a/ours", MachineType: "n2-standard-4", Zone: "europe-west1-a", Count: 5},
			{Name: "europe-west1-b/ours", MachineType: "n2-standard-4", Zone: "europe-west1-b", Count: 5},
		}, got.Reservations) + cmp.Diff([]events.Commitment{
			{Name: "first", MachineFamily: "n1", Region: "europe-west1", Cores: 16, MemoryGiB: 64},
			{Name: "second", MachineFamily: "n2d", Region: "europe-west1", Cores: 16, MemoryGiB: 64},
		}, got.Commitments) + cmp.Diff("europe-west1-b/ours", v.group("heldb").Reservation)
		if diff != "" {
			s.Error(diff)
		}
	})
}
