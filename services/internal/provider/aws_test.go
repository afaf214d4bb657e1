package provider_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"maps"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	awssdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/groups"
	"evenkeel.dev/evenkeel/services/internal/provider"
	"evenkeel.dev/evenkeel/services/internal/provider/aws"
	"evenkeel.dev/evenkeel/services/internal/provider/managed"
	"evenkeel.dev/evenkeel/services/internal/provider/providertest"
	"evenkeel.dev/evenkeel/services/internal/provider/providertest/memapi"
)

// madeUp is all of the SDK's configuration, so no chain looks for credentials or a region anywhere.
var madeUp = awssdk.Config{Region: providertest.AWSRegion, Credentials: awssdk.CredentialsProviderFunc(
	func(context.Context) (awssdk.Credentials, error) {
		return awssdk.Credentials{AccessKeyID: "made-up", SecretAccessKey: "made-up"}, nil
	})}

func TestMain(m *testing.M) {
	must(0, os.Setenv("AWS_EC2_METADATA_DISABLED", "true"))
	must(0, flag.Set("test.parallel", "6")) // these tests mostly wait
	m.Run()
}

func newEKS(s *stage, groups []group) backend {
	account := providertest.NewAWS(groups...)
	p := s.play(&account.World, providertest.EKSCluster, httptest.NewServer(account.Handler()))
	p.shortage, p.quota, p.largeType, p.aws = "InsufficientInstanceCapacity", "VcpuLimitExceeded", providertest.Sizes[1].AWS, account
	p.opener = func(config managed.Config) (both, error) { return aws.New(config, "", madeUp) }
	return p
}

func newSelfManaged(s *stage, groups []group) backend {
	groups = slices.Clone(groups)
	for i := range groups {
		groups[i].SelfManaged = true
	}
	return newEKS(s, groups)
}

// newOldPolicy may not use LaunchInstances, so it sets the desired capacity.
func newOldPolicy(s *stage, groups []group) backend {
	p := newEKS(s, groups).(*played)
	p.aws.AllowOnly(append(slices.Clone(providertest.AutoscalerActions), "DescribeCapacityReservations"))
	return p
}

// shortLag lets a read settle an unanswered request soon.
func (p *played) shortLag() {
	p.config.Timing.Lag, p.config.Timing.Patience = 2*time.Second, time.Minute
}

func (p *played) harmless(s *stage, name string, bought int) {
	s.Helper()
	if g := p.Group(name); g.Undrained > 0 || g.Bought != bought {
		s.Fatalf("%d undrained machines were ended, and %d bought; want 0 and %d", g.Undrained, g.Bought, bought)
	}
}

var oldPolicy = []string{"aws-old-policy"}

func TestAnUnansweredDeletionIsNotRepeatedWhileReadsLag(t *testing.T) {
	onClouds(t, []string{"eks", "externalgrpc", "externalgrpc-old"}, []group{web("a", 4)}, func(s *stage, cloud *played) {
		v, id, nodes := s.watch(), s.id("weba"), s.nodes("weba")
		first, second := v.machineOf(nodes[1]), v.machineOf(nodes[2])
		cloud.Lag(1500 * time.Millisecond)
		s.gate().Spoil(providertest.LoseAnswer)
		var removals sync.WaitGroup
		for range 2 {
			removals.Go(func() {
				if err := s.open().Remove(s.Context(), id, first, nodes[1]); err != nil {
					s.Error(err)
				}
			})
		}
		if removals.Wait(); cloud.Group("weba").Writes != 1 {
			s.Fatalf("%d deletions", cloud.Group("weba").Writes)
		}
		cloud.shortLag()
		s.gate().Spoil(providertest.Drop)
		s.succeeds(s.open().Remove(s.Context(), id, second, nodes[2]))
		s.keeps("weba", []string{nodes[0], nodes[3]})
		cloud.harmless(s, "weba", 4)
	})
}

func TestADeletionThatIsThrottledHalfWayEndsEachMachineOnce(t *testing.T) {
	onClouds(t, []string{"eks"}, []group{web("a", 4)}, func(s *stage, cloud *played) {
		v, p, nodes := s.watch(), s.open(), s.nodes("weba")
		cloud.aws.AfterWrite.Store(new(func(string) {
			cloud.aws.AfterWrite.Store(nil)
			s.gate().Throttle(true)
		}))
		var removals sync.WaitGroup
		for _, node := range nodes[1:] {
			machine := v.machineOf(node)
			removals.Go(func() {
				if err := p.Remove(s.Context(), s.id("weba"), machine, node); err != nil {
					s.Error(err)
				}
			})
		}
		removals.Wait()
		v.settles("weba", 1)
		s.keeps("weba", nodes[:1])
		if calls := cloud.aws.Calls()["TerminateInstanceInAutoScalingGroup"]; calls != 3 || s.gate().Throttled.Load() != 1 {
			s.Errorf("%d terminations, %d turned away", calls, s.gate().Throttled.Load())
		}
	})
}

// untilSure repeats an order whose short patience has ended in the middle of a request: then the provider rightly cannot tell.
func untilSure(order func() error) (err error) {
	for range 10 {
		if err = order(); !errors.Is(err, context.DeadlineExceeded) {
			break
		}
	}
	return err
}

func TestACapacityIsSetOnlyFromAReadThatAgrees(t *testing.T) {
	onClouds(t, oldPolicy, []group{web("a", 5)}, func(s *stage, cloud *played) {
		v, p, id, nodes := s.watch(), s.open(), s.id("weba"), s.nodes("weba")
		for _, node := range nodes[:3] {
			s.succeeds(p.Remove(s.Context(), id, v.machineOf(node), node))
		}
		// To the ledger, a return to 5 looks like lag.
		s.resize("weba", 5)
		cloud.config.Timing.Patience = time.Second
		s.refuses("a growth from 2 to 3", untilSure(func() error { return s.open().Grow(s.Context(), id, 2, 3) }))
		cloud.harmless(s, "weba", 8)
	})
}

func TestACapacityIsNotSetUnderLaunchesThatOnlyTheActivitiesShow(t *testing.T) {
	onClouds(t, oldPolicy, []group{web("a", 2)}, func(s *stage, cloud *played) {
		cloud.Lag(time.Hour)
		s.resize("weba", 6)
		cloud.config.Timing.Patience = time.Second
		s.refuses("a growth from 2 to 3", untilSure(func() error { return s.open().Grow(s.Context(), s.id("weba"), 2, 3) }))
		cloud.harmless(s, "weba", 6)
	})
}

func TestAPartOfALaunchCountsAndLeavesNoGap(t *testing.T) {
	onClouds(t, []string{"eks"}, []group{web("a", 1)}, func(s *stage, cloud *played) {
		v := s.watch()
		cloud.Edit("weba", func(g *group) { g.Fault, g.Stock = cloud.shortage, 2 })
		cloud.Lag(time.Hour)
		s.succeeds(s.open().Grow(s.Context(), s.id("weba"), 1, 6))
		s.eventually("the shortfall shows", func() bool { return v.group("weba").Failure != nil })
		if g := v.group("weba"); g.Target != 3 || !g.Failure.OutOfStock || g.Retractable || cloud.Group("weba").Missing > 0 {
			s.Fatalf("got %+v, %+v", g, g.Failure)
		}
		cloud.Lag(0)
		v.settles("weba", 3)
	})
}

func TestAQuotaOnAWSIsNoStockOut(t *testing.T) {
	onClouds(t, []string{"eks", "aws-old-policy"}, []group{web("a", 0)}, func(s *stage, cloud *played) {
		v := s.watch()
		cloud.Edit("weba", func(g *group) { g.Fault = cloud.quota })
		err := s.open().Grow(s.Context(), s.id("weba"), 0, 1)
		if err == nil {
			s.eventually("the failed activity shows", func() bool { return v.group("weba").Failure != nil })
			if failure := v.group("weba").Failure; failure.OutOfStock || !provider.IsLimit(failure.Message) {
				s.Errorf("got %+v", failure)
			}
		} else if !provider.IsLimit(err.Error()) || errors.Is(err, provider.ErrOutOfStock) || cloud.Group("weba").Missing > 0 {
			s.Errorf("got %v", err)
		}
	})
}

func TestALaunchLevelsZonesAndGoesRoundOneThatIsOut(t *testing.T) {
	wide := group{Pool: "web", Zone: "abc", Size: 2, Tags: map[string]string{"evenkeel-max": "900"}}
	onClouds(t, []string{"eks"}, []group{wide}, func(s *stage, cloud *played) {
		has := func(want string) {
			s.Helper()
			zones := map[string]int{"a": 2}
			for _, m := range cloud.Group("webabc").Machines[2:] {
				zones[m.Zone]++
			}
			if fmt.Sprint(zones) != want {
				s.Fatalf("got %v, want %s", zones, want)
			}
		}
		s.gate().Spoil(providertest.LoseAnswer)
		cloud.Lag(time.Second)
		s.succeeds(s.open().Grow(s.Context(), s.id("webabc"), 2, 9))
		has("map[a:3 b:3 c:3]")
		cloud.Lag(0)
		cloud.Edit("webabc", func(g *group) { g.Fault, g.FaultyZone = cloud.shortage, "c" })
		s.succeeds(s.open().Grow(s.Context(), s.id("webabc"), 9, 249))
		has("map[a:123 b:123 c:3]")
	})
}

func TestCapacityIsNotTakenBackFromUnderALateLaunch(t *testing.T) {
	onClouds(t, oldPolicy, []group{web("a", 1)}, func(s *stage, cloud *played) {
		v, id := s.watch(), s.id("weba")
		s.runOut("weba")
		s.succeeds(s.open().Grow(s.Context(), id, 1, 3))
		s.eventually("the failed activity shows", func() bool { return v.group("weba").Failure != nil })
		cloud.config.Timing.Patience = time.Second
		p := s.open().(provider.Retractor)
		s.refuses("under the minimum", p.Retract(s.Context(), id, 3, 0))
		cloud.Lag(time.Hour)
		cloud.Edit("weba", func(g *group) { g.Stock = 1 })
		s.refuses("a launch that only the activities show", untilSure(func() error { return p.Retract(s.Context(), id, 3, 1) }))
		cloud.Lag(0)
		s.refuses("a launch that shows", p.Retract(s.Context(), id, 3, 1))

		// AWS takes some seconds to end a machine that is one too many.
		cloud.aws.AfterWrite.Store(new(func(string) {
			cloud.aws.AfterWrite.Store(nil)
			cloud.Edit("weba", func(g *group) {
				g.Machines, g.Missing = append(g.Machines, providertest.Machine{Name: "late"}), -1
			})
		}))
		if err := p.Retract(s.Context(), id, 3, 2); !strings.Contains(fmt.Sprint(err), "which is undone") || cloud.Group("weba").Missing != 0 {
			s.Fatalf("got %v, and %+v", err, cloud.Group("weba"))
		}
		cloud.harmless(s, "weba", 2)
	})
}

func mixedPolicy(distribution string, overrides ...string) string {
	return "<MixedInstancesPolicy><InstancesDistribution>" + distribution + "</InstancesDistribution><LaunchTemplate>" +
		"<LaunchTemplateSpecification><LaunchTemplateId>lt-plain</LaunchTemplateId></LaunchTemplateSpecification>" +
		"<Overrides><member>" + strings.Join(overrides, "</member><member>") + "</member></Overrides></LaunchTemplate></MixedInstancesPolicy>"
}

func suspended(process string) string {
	return "<SuspendedProcesses><member><ProcessName>" + process + "</ProcessName></member></SuspendedProcesses>"
}

func having(pool, zone, settings string) group {
	return group{Pool: pool, Zone: zone, Settings: settings, Tags: web("", 0).Tags}
}

func TestAnEmptyAWSGroupKnowsItsNodes(t *testing.T) {
	const tag = "k8s.io/cluster-autoscaler/node-template/"
	tagged := having("tagged", "a", "<LaunchTemplate><LaunchTemplateId>lt-m5.4xlarge</LaunchTemplateId></LaunchTemplate>")
	tagged.SelfManaged, tagged.Tags = true, map[string]string{
		"evenkeel-max": "3", tag + "label/example.com/team": "ml", tag + "taint/dedicated": "ml:NoSchedule", tag + "taint/bad": "ml",
		tag + "resources/ephemeral-storage": "100G", tag + "resources/example.com/dongle": "2",
		tag + "autoscaling-options/scaledownunneededtime": "1m0s", tag + "autoscaling-options/ignoredaemonsetsutilization": "true",
	}
	node := web("b", 0)
	node.Spot, node.Taints = true, []string{"batch=:NoExecute"}
	mixed := having("mixed", "a", mixedPolicy("<OnDemandPercentageAboveBaseCapacity>0</OnDemandPercentageAboveBaseCapacity>",
		"<InstanceType>m5.4xlarge</InstanceType>", "<InstanceType>m5.xlarge</InstanceType>", "<InstanceType>x9.unheard</InstanceType>"))
	wanted := having("wanted", "a", mixedPolicy("", "<InstanceRequirements><VCpuCount><Min>8</Min></VCpuCount>"+
		"<MemoryMiB><Min>1</Min></MemoryMiB></InstanceRequirements>"))
	mixed.SelfManaged = true
	onClouds(t, []string{"eks"}, []group{tagged, node, mixed, wanted}, func(s *stage, _ *played) {
		v := s.watch()
		summary := func(name string) string {
			g := v.group(name)
			left := managed.Allocatable(g.Capacity, g.Reserved)
			return fmt.Sprint(g.MachineType, " ", left["cpu"], left["memory"]>>20, left["pods"], left["ephemeral-storage"]/1e9,
				groups.Spot(g.Labels), g.Taints, g.AttachLimits["ebs.csi.aws.com"])
		}
		for name, want := range map[string]string{
			"taggeda": "m5.4xlarge 15890 57691 234 100 false [{dedicated ml NoSchedule}] 25",
			"webb":    "m5.xlarge 3920 14162 58 75 true [{batch  NoExecute}] 25",
			"mixeda":  "m5.xlarge 3920 14162 58 75 true [] 25",
			"wanteda": "m5.4xlarge 15890 57691 110 75 false [] 25",
		} {
			if got := summary(name); got != want {
				s.Errorf("%s is %s, want %s", name, got, want)
			}
		}
		g, ofEKS := v.group("taggeda"), v.group("webb")
		if g.Labels["example.com/team"] != "ml" || g.Capacity["example.com/dongle"] != 2 || *g.Options.UnneededTime != time.Minute ||
			!*g.Options.IgnoreDaemonSets ||
			ofEKS.Name != "webb" || ofEKS.Labels["team"] != "shop" || ofEKS.Labels["topology.ebs.csi.aws.com/zone"] != "eu-west-1b" {
			s.Errorf("got %+v and %+v", g, ofEKS)
		}
		if len(v.latest.Load().Problems) != 1 || !strings.Contains(v.problems(), `taint/bad: "ml" is not VALUE:EFFECT`) {
			s.Error(v.problems())
		}
	})
}

func TestOddAutoScalingGroupsAreHandledOrReported(t *testing.T) {
	frozen := having("frozen", "a", suspended("Terminate"))
	frozen.Size = 2
	all := []group{
		having("weighted", "a", mixedPolicy("", "<InstanceType>m5.xlarge</InstanceType><WeightedCapacity>4</WeightedCapacity>")),
		having("cores", "a", "<DesiredCapacityType>vcpu</DesiredCapacityType>"),
		having("warm", "a", "<WarmPoolConfiguration><MinSize>1</MinSize></WarmPoolConfiguration>"),
		having("blend", "a", mixedPolicy("<OnDemandPercentageAboveBaseCapacity>50</OnDemandPercentageAboveBaseCapacity>",
			"<InstanceType>m5.xlarge</InstanceType>")),
		having("stopped", "a", suspended("Launch")), frozen, having("wide", "ab", ""), having("level", "ab", suspended("AZRebalance")),
	}
	onClouds(t, []string{"aws-self-managed"}, all, func(s *stage, cloud *played) {
		v, p, got := s.watch(), s.open(), map[string]string{}
		for _, problem := range v.latest.Load().Problems {
			got[problem.Object] = problem.Message
		}
		remedies := map[string]string{
			"weighteda": "remove the weights", "coresa": "type to units", "warma": "delete the warm pool",
			"stoppeda": "resume-processes", "frozena": "resume-processes", "wideab": "--scaling-processes AZRebalance",
		}
		if !maps.EqualFunc(got, remedies, strings.Contains) || v.group("weighteda").ID != "" || v.group("stoppeda").HeldBack == "" {
			s.Errorf("got %q", got)
		}
		s.refuses("a weighted group", p.Grow(s.Context(), "weighteda", 0, 1))
		node := s.nodes("frozena")[0]
		s.refuses("a removal that AWS would not make", p.Remove(s.Context(), "frozena", v.machineOf(node), node))
		s.succeeds(errors.Join(p.Grow(s.Context(), "warma", 0, 1), p.Grow(s.Context(), "blenda", 0, 1)))
		if calls := cloud.aws.Calls(); calls["SetDesiredCapacity"] != 2 || calls["LaunchInstances"] != 0 || v.group("wideab").Model != nil {
			s.Errorf("got %v", calls)
		}
	})
}

func TestANodeGroupLosesNoNodeWhileEKSUpdatesIt(t *testing.T) {
	onClouds(t, []string{"eks"}, []group{web("a", 2)}, func(s *stage, cloud *played) {
		v, node := s.watch(), s.nodes("weba")[0]
		machine, revision := v.machineOf(node), v.group("weba").Revision
		cloud.Edit("weba", func(g *group) { g.Updates, g.Updating = 1, true })
		s.eventually("the update shows", func() bool { return v.group("weba").RollingOut && v.group("weba").Revision != revision })
		s.refuses("a removal", s.open().Remove(s.Context(), s.id("weba"), machine, node))
		cloud.Edit("weba", func(g *group) { g.Updating = false })
		s.succeeds(s.open().Remove(s.Context(), s.id("weba"), machine, node))
	})
}

func TestClusterAutoscalersFlagsSelectAutoScalingGroups(t *testing.T) {
	all := []group{
		{Pool: "found", Zone: "a", Max: 7, Size: 1}, {Pool: "named", Zone: "a", Max: 7, SelfManaged: true},
		{Pool: "not", Zone: "a", SelfManaged: true}, {Pool: "theirs", Zone: "a", Cluster: "other", Size: 2, Tags: web("", 0).Tags},
	}
	onClouds(t, []string{"eks"}, all, func(s *stage, cloud *played) {
		cloud.config.Cluster, cloud.config.Nodes = "", []string{"1:9:nameda", "0:1:lost"}
		cloud.config.Discovery = []string{"asg:tag=k8s.io/cluster-autoscaler/enabled", "asg:tag=k8s.io/cluster-autoscaler/shop=owned"}
		v := s.watch()
		for name, want := range map[string][2]int{"founda": {0, 7}, "nameda": {1, 7}, "nota": {}, "theirsa": {}} {
			if g := v.group(name); [2]int{g.Min, g.Max} != want {
				s.Errorf("%s may have %d to %d, want %v", name, g.Min, g.Max, want)
			}
		}
		if len(v.latest.Load().Problems) != 1 || !strings.Contains(v.problems(), `"lost"`) {
			s.Error(v.problems())
		}
		// The copy of a group that is only named is found again.
		order := v.copyOf("nameda", "eknew")
		order.Spot = true
		s.succeeds(s.creator().Create(s.Context(), order))
		if g, made := v.shows("eknew"), cloud.Group("eknew"); !groups.Spot(g.Labels) || made.Inherited != providertest.Inherited ||
			g.Labels["pool"] != "named" || *v.group("nameda").Model.GroupsLeft > 496 || *v.group("founda").Model.GroupsLeft != 28 {
			s.Errorf("got %+v, of %+v", g, made)
		}

		cloud.config.Discovery = cloud.config.Discovery[:1]
		v, theirs := s.watch(), s.nodes("theirsa")
		machine := v.machineOf(theirs[0])
		for _, node := range theirs {
			s.succeeds(s.kube.CoreV1().Nodes().Delete(s.Context(), node, metav1.DeleteOptions{}))
		}
		s.refuses("another cluster's machine", s.open().Remove(s.Context(), s.id("theirsa"), machine, ""))
		if !strings.Contains(v.problems(), "clusters other, shop") {
			s.Error(v.problems())
		}

		for _, bad := range []string{"asg:tag=", "asg:name=a", "asg:tag==a", "mig:namePrefix=a"} {
			cloud.config.Discovery = []string{bad}
			if _, err := cloud.opener(cloud.config); !strings.HasPrefix(fmt.Sprint(err), "--node-group-auto-discovery") {
				s.Errorf("%s: got %v", bad, err)
			}
		}
	})
}

func TestCapacityReservationsAreRead(t *testing.T) {
	held := having("held", "b", "<LaunchTemplate><LaunchTemplateId>lt-cr-ours</LaunchTemplateId></LaunchTemplate>")
	spot := web("c", 0)
	spot.Spot = true
	onClouds(t, []string{"eks"}, []group{web("a", 2), held, spot}, func(s *stage, cloud *played) {
		cloud.aws.Reserve("cr-open", "m5.xlarge", "a", "open", 5, 2)
		cloud.aws.Reserve("cr-theirs", "m5.xlarge", "a", "targeted", 5, 5)
		cloud.aws.Reserve("cr-large", "m5.4xlarge", "a", "open", 5, 5)
		cloud.aws.Reserve("cr-ours", "m5.xlarge", "b", "targeted", 3, 3)
		cloud.aws.Reserve("cr-shunned", "m5.xlarge", "b", "open", 3, 3)
		cloud.aws.Reserve("cr-not-for-spot", "m5.xlarge", "c", "open", 3, 3)
		v := s.watch()
		diff := cmp.Diff([]events.Reservation{
			{Name: "cr-open", MachineType: "m5.xlarge", Zone: "eu-west-1a", Count: 4}, // two of its three are ours
			{Name: "cr-ours", MachineType: "m5.xlarge", Zone: "eu-west-1b", Count: 3},
		}, v.latest.Load().Reservations) + cmp.Diff("cr-ours", v.group("heldb").Reservation)
		if diff != "" {
			s.Error(diff)
		}
	})
}

func TestALargeAccountIsReadInFewRequests(t *testing.T) {
	t.Parallel()
	var all []group
	for i := range 200 {
		all = append(all, group{
			Pool: fmt.Sprint("web", i), Zone: "a", Size: 25, SelfManaged: i >= 30, Tags: map[string]string{"evenkeel-max": "50"},
		})
	}
	account := providertest.NewAWS(all...)
	account.PageSize = 100
	server, api := httptest.NewServer(account.Handler()), must(memapi.Start())
	t.Cleanup(server.Close)
	t.Cleanup(func() { _ = api.Close() })
	p := must(aws.New(managed.Config{
		Cluster: providertest.EKSCluster, Kube: api.Config(), Endpoint: server.URL, Ledger: "default/ledger", Logger: quiet,
		Timing: managed.Timing{Soon: 10 * time.Millisecond, Rest: time.Hour},
	}, "", madeUp))
	read := func() map[string]int {
		ctx, stop := context.WithCancel(t.Context())
		defer stop()
		before := account.Calls()
		must(0, p.Watch(ctx, func(inventory provider.Inventory) {
			if stop(); len(inventory.NodeGroups) != 200 || len(inventory.Machines) != 5000 || len(inventory.Problems) > 0 {
				t.Errorf("%d groups, %d machines, %v", len(inventory.NodeGroups), len(inventory.Machines), inventory.Problems)
			}
		}))
		calls := account.Calls()
		for action, n := range before {
			calls[action] -= n
		}
		maps.DeleteFunc(calls, func(_ string, n int) bool { return n == 0 })
		return calls
	}
	round := map[string]int{"DescribeAutoScalingGroups": 2, "ListNodegroups": 1, "DescribeCapacityReservations": 1}
	// The groups share one launch template and one type.
	first := map[string]int{
		"DescribeNodegroup": 30, "DescribeLaunchTemplateVersions": 1, "DescribeInstanceTypes": 1, "DescribeAccountLimits": 1,
	}
	maps.Copy(first, round)
	if diff := cmp.Diff(first, read()) + cmp.Diff(round, read()); diff != "" {
		t.Error(diff)
	}
}
