package pipeline_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"evenkeel.dev/evenkeel/test/harness"
)

func TestMain(m *testing.M) { harness.Main(m, "deployment", "replicaset", "resourceclaim-controller") }

func TestPendingPodsBecomeLevelZones(t *testing.T) {
	ways := map[string]func(*harness.Cluster) []*harness.Process{
		"four processes": func(c *harness.Cluster) []*harness.Process { return c.Services().All() },
		"run, with Cluster Autoscaler's role": func(c *harness.Cluster) []*harness.Process {
			return []*harness.Process{c.Run("--kubeconfig", c.KubeconfigFor("autoscaler", harness.AutoscalerRules()...))}
		},
	}
	for name, start := range ways {
		t.Run(name, func(t *testing.T) {
			c := harness.New(t)
			c.AddGroups(harness.Group{Name: "pool"}.InZones()...)
			c.Create(harness.DaemonSet("agent", "200m"), harness.Deployment("web", 18, "1200m"))
			c.WaitUnschedulable("web", 18)
			processes := start(c)
			c.WaitRunning("web", 18)
			atRest(c, map[string]int{"pool-a": 2, "pool-b": 2, "pool-c": 2})

			// These pods arrive while the services run.
			c.Scale("web", 36)
			c.WaitRunning("web", 36)
			atRest(c, map[string]int{"pool-a": 4, "pool-b": 4, "pool-c": 4})
			for _, p := range processes {
				p.Stop()
			}
		})
	}
}

// atRest checks the groups' sizes, that every order was carried out, and that no more follow.
func atRest(c *harness.Cluster, sizes map[string]int) {
	c.T.Helper()
	c.WaitSizes(sizes)
	orders := c.ScaleUps()
	for _, order := range orders {
		outcome := c.WaitOutcome("of order "+order.Order, func(o harness.Outcome) bool { return o.Order == order.Order })
		if outcome.Result != "applied" || len(order.Reasons) == 0 {
			c.T.Errorf("the order %+v ended as %+v", order, outcome)
		}
	}
	c.Consistently(2*time.Second, "no further order follows", func() error { return harness.Equal(c.ScaleUps(), orders) })
	c.Must(c.HasSizes(sizes))
}

func TestEveryKindOfGroupGrowsInBothVersions(t *testing.T) {
	for _, version := range []string{"v1beta1", "v1beta2"} {
		t.Run(version, func(t *testing.T) {
			c := harness.New(t, "--cluster-api-version", version)
			c.AddGroups(
				harness.Group{Name: "deployment", Zone: "a"},
				harness.Group{Name: "set", Zone: "b", Kind: "MachineSet"},
				harness.Group{Name: "pool", Zone: "c", Kind: "MachinePool"},
			)
			c.Run()
			c.Create(harness.Deployment("web", 6, "3", harness.SpreadOver(corev1.LabelTopologyZone)))
			c.WaitRunning("web", 6)
			atRest(c, map[string]int{"deployment": 2, "set": 2, "pool": 2})
		})
	}
}

func TestABadGroupIsReportedAndTheOthersGrow(t *testing.T) {
	c := harness.New(t)
	bad := harness.Group{Name: "bad", Annotations: map[string]string{"cluster.x-k8s.io/cluster-api-autoscaler-node-group-max-size": "many"}}
	c.AddGroups(bad, harness.Group{Name: "good"})
	c.Run()
	c.Create(harness.Deployment("web", 2, "3"))
	c.WaitRunning("web", 2)
	c.WaitSizes(map[string]int{"bad": 0, "good": 2})
	c.WaitPlan("names the bad group", func(p harness.Plan) bool { return len(p.Problems) == 1 && p.Problems[0].Object == bad.ID() })
}

// The cloud's nodes lack a label that their group declares, so the pod never fits them.
func TestNodesAreNotBoughtForEverForAPodThatNeverFits(t *testing.T) {
	c := harness.New(t)
	c.AddGroups(harness.Group{Name: "pool", Labels: map[string]string{"disk": "ssd"}, Cloud: map[string]string{"labels": "disk-"}})
	c.Run()
	c.Create(harness.Deployment("db", 1, "1", harness.Selecting("disk", "ssd")))
	c.WaitNodes("pool", 1)
	c.WaitPlan("gives up on the pod", func(p harness.Plan) bool { return len(p.Unplaced) == 1 })
	atRest(c, map[string]int{"pool": 1})
}

func TestADryRunChangesNothing(t *testing.T) {
	c := harness.New(t)
	c.AddGroups(harness.Group{Name: "pool"})
	c.Run("--dry-run")
	c.Create(harness.Deployment("web", 2, "3"))
	c.WaitOutcome("is not applied", func(o harness.Outcome) bool { return o.Result == "not-applied" })
	c.Eventually("both pods are planned for", func() error {
		if orders := c.ScaleUps(); !slices.ContainsFunc(orders, func(o harness.Order) bool { return o.From == 0 && o.To == 2 }) {
			return fmt.Errorf("the orders are %+v", orders)
		}
		return nil
	})
	c.Consistently(time.Second, "the group stays empty", func() error { return c.HasSizes(map[string]int{"pool": 0}) })
}
