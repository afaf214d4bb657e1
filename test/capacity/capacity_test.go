package capacity_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"

	"evenkeel.dev/evenkeel/test/harness"
)

func TestMain(m *testing.M) { harness.Main(m, "deployment", "replicaset", "disruption") }

const classLabel = "cloud.google.com/compute-class"

var (
	inClass  = map[string]string{classLabel: "thrifty"}
	spot     = harness.Group{Name: "spot", Spot: true, MachineType: "n4-standard-4", Price: 0.06, Labels: inClass}
	onDemand = harness.Group{Name: "on-demand", MachineType: "n4-standard-4", Price: 0.19, Labels: inClass}
)

// newCluster has a class that prefers spot to on-demand.
func newCluster(t testing.TB, activeMigration bool, sandboxFlags ...string) *harness.Cluster {
	c := harness.New(t, sandboxFlags...)
	c.ApplyFiles("deploy/crds/*.yaml")
	c.Apply(fmt.Sprintf(`
apiVersion: evenkeel.dev/v1alpha1
kind: ComputeClass
metadata: {name: thrifty}
spec:
  priorities: [{machineFamily: n4, spot: true}, {machineFamily: n4, spot: false}]
  activeMigration: {optimizeRulePriority: %t}
`, activeMigration))
	return c
}

// web's pods need a node each.
func web(replicas int32) *appsv1.Deployment {
	return harness.Deployment("web", replicas, "3", harness.Selecting(classLabel, "thrifty"))
}

func stocked(g harness.Group, stock, shortage string) harness.Group {
	g.Cloud = map[string]string{"stock": stock, "shortage": shortage}
	return g
}

// settles waits until the pods run on groups of exactly these sizes, and sees that it stays so.
func settles(c *harness.Cluster, pods int, sizes map[string]int) {
	c.T.Helper()
	c.WaitRunning("web", pods)
	c.WaitSizes(sizes)
	orders := c.ScaleUps()
	c.Consistently(time.Second, "nothing more is ordered", func() error { return harness.Equal(c.ScaleUps(), orders) })
	c.Must(c.HasSizes(sizes))
}

func ordersFor(c *harness.Cluster, g harness.Group) []harness.Order {
	return slices.DeleteFunc(c.ScaleUps(), func(o harness.Order) bool { return o.NodeGroup != g.ID() })
}

func TestSpotRunsOutInEveryZone(t *testing.T) {
	for _, version := range []string{"v1beta1", "v1beta2"} {
		t.Run(version, func(t *testing.T) {
			c := newCluster(t, false, "--cluster-api-version", version)
			c.AddGroups(slices.Concat(stocked(spot, "0", "loud").InZones(), onDemand.InZones())...)
			c.Run()
			c.Create(web(6))
			settles(c, 6, map[string]int{"spot-a": 0, "spot-b": 0, "spot-c": 0, "on-demand-a": 2, "on-demand-b": 2, "on-demand-c": 2})
			c.WaitPlan("explains the shortage in each zone", func(p harness.Plan) bool {
				return strings.Count(fmt.Sprint(p.Backoffs), "scale.up.error.out.of.resources") == 3
			})
		})
	}
}

func TestAPartialFillIsKeptAndTheRestFallsBack(t *testing.T) {
	c := newCluster(t, false)
	c.AddGroups(stocked(spot, "2", "loud"), onDemand)
	c.Run()
	c.Create(web(5))
	settles(c, 5, map[string]int{"spot": 2, "on-demand": 3})
}

func TestASilentStockOutEndsWithTheProvisionTime(t *testing.T) {
	c := newCluster(t, false)
	silent := stocked(spot, "0", "silent")
	silent.Annotations = map[string]string{"cluster.x-k8s.io/autoscaling-options-maxnodeprovisiontime": "3s"}
	c.AddGroups(silent, onDemand)
	c.Run()
	c.Create(web(3))
	settles(c, 3, map[string]int{"spot": 0, "on-demand": 3})
	if len(ordersFor(c, spot)) == 0 {
		t.Error("spot was never tried")
	}
}

func TestABackOffSurvivesARestart(t *testing.T) {
	c := newCluster(t, false)
	c.AddGroups(stocked(spot, "0", "loud"), onDemand)
	evenkeel := c.Run("--leader-elect=false")
	c.Create(web(2))
	settles(c, 2, map[string]int{"spot": 0, "on-demand": 2})
	tried := ordersFor(c, spot)

	evenkeel.Restart()
	c.Scale("web", 4)
	settles(c, 4, map[string]int{"spot": 0, "on-demand": 4})
	c.Must(harness.Equal(ordersFor(c, spot), tried))
}

func TestReclaimedSpotNodesAreReplacedByOnDemand(t *testing.T) {
	c := newCluster(t, false)
	c.AddGroups(spot, onDemand)
	c.Run()
	c.Create(web(3))
	settles(c, 3, map[string]int{"spot": 3, "on-demand": 0})
	c.SetCloud("spot", "stock", "1", "reclaim", "true")
	c.WaitNodes("on-demand", 2)
	settles(c, 3, map[string]int{"spot": 1, "on-demand": 2})
}

func TestPodsMoveBackToSpotNewNodeFirst(t *testing.T) {
	c := newCluster(t, true)
	c.AddGroups(stocked(spot, "0", "loud"), onDemand)
	c.Run("--initial-node-group-backoff-duration=3s", "--max-node-group-backoff-duration=3s",
		"--scale-down-delay-after-add=1s", "--scale-down-unneeded-time=1s", "--node-delete-delay-after-taint=100ms")
	c.Create(web(2), harness.Budget("web", 1))
	c.WaitRunning("web", 2)
	c.Must(harness.Equal(c.PodsByGroup("web"), map[string]int{"on-demand": 2}))

	c.SetCloud("spot", "stock", "", "boot-time", "1h")
	c.Eventually("a spot machine is booting", func() error {
		return harness.Equal(slices.ContainsFunc(c.Machines("spot"), func(m harness.Machine) bool { return m.Launched }), true)
	})
	c.Consistently(2*time.Second, "the pods wait for it", func() error {
		return harness.Equal(c.PodsByGroup("web"), map[string]int{"on-demand": 2})
	})
	c.SetCloud("spot", "boot-time", "")
	c.WaitNodes("on-demand", 0)
	settles(c, 2, map[string]int{"spot": 2, "on-demand": 0})
}

var (
	cheap = harness.Group{Name: "cheap", MachineType: "e2-standard-4", Price: 0.13}
	dear  = harness.Group{Name: "dear", MachineType: "n4-standard-4", Price: 0.19, Zone: "zone-a"}
)

// createThenScale makes an object while evenkeel runs, and more pods as soon as the log has it.
func createThenScale(c *harness.Cluster, manifest string, pods int) {
	c.T.Helper()
	c.Apply(manifest)
	c.Eventually("the watcher has seen it", func() error {
		for _, message := range c.Messages("changes") {
			if strings.Contains(string(message.Data), "prepaid") {
				return nil
			}
		}
		return fmt.Errorf("no change holds %s", manifest)
	})
	c.Scale("web", pods)
}

func TestAReservationIsUsedRightAfterItsCreation(t *testing.T) {
	c := newCluster(t, false)
	reserved := dear
	reserved.Annotations = map[string]string{"evenkeel.dev/reservation": "prepaid"}
	c.AddGroups(cheap, reserved)
	c.Run()
	c.Create(harness.Deployment("web", 1, "3"))
	settles(c, 1, map[string]int{"cheap": 1, "dear": 0})

	createThenScale(c, `
apiVersion: evenkeel.dev/v1alpha1
kind: Reservation
metadata: {name: prepaid}
spec: {machineType: n4-standard-4, zone: zone-a, count: 2}
`, 4)
	settles(c, 4, map[string]int{"cheap": 2, "dear": 2})
}

func TestACommitmentIsUsedExactlyToItsEnd(t *testing.T) {
	c := newCluster(t, false)
	c.AddGroups(cheap, dear)
	c.Run()
	c.Create(harness.Deployment("web", 1, "3"))
	settles(c, 1, map[string]int{"cheap": 1, "dear": 0})

	createThenScale(c, `
apiVersion: evenkeel.dev/v1alpha1
kind: Commitment
metadata: {name: prepaid}
spec: {machineFamily: n4, cores: 12, memoryGb: 48}
`, 3)
	settles(c, 3, map[string]int{"cheap": 1, "dear": 2})
	c.Scale("web", 6)
	settles(c, 6, map[string]int{"cheap": 3, "dear": 3})
}
