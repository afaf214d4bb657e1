package clouds_test

import (
	"flag"
	"os"
	"strings"
	"testing"

	"evenkeel.dev/evenkeel/test/harness"
)

var large = map[string]string{"aks": "Standard_D16s_v5", "gke": "n2-standard-16", "aws": "m5.4xlarge"}

var alsoAWS = flag.Bool("also-aws", false, "try creation and prices on AWS too, beyond what its own tests do")

func creators() []string {
	if *alsoAWS {
		return []string{"aks", "gke", "aws"}
	}
	return []string{"aks", "gke"}
}

func unpriced(pool, zone string) group {
	return group{Pool: pool, Zone: zone, Tags: map[string]string{"evenkeel-max": "10"}}
}

func TestAPodThatFitsNoPoolGetsOneAndLeavesNothing(t *testing.T) {
	for _, name := range creators() {
		for _, fate := range []string{"lives", "dies at each request"} {
			t.Run(name+" "+fate, func(t *testing.T) {
				c := play(t, name, unpriced("web", "a"))
				actuator := c.services("--node-autoprovisioning-enabled", "--delete-empty-group-time=3s",
					"--scale-down-unneeded-time=1s", "--scale-down-delay-after-add=0s", "--node-delete-delay-after-taint=0s").Actuator
				dies := fate != "lives"
				// hang makes the cloud carry out the next write and never answer. Once it has, dieThen kills the actuator.
				hang := func() { c.Must(harness.Equal(c.ask("/hang"), "")) }
				dieThen := func(next func()) {
					c.Eventually("the write is made", func() error { return harness.Equal(c.ask("/hung"), "true") })
					actuator.Kill()
					next()
					actuator.Restart()
				}
				if dies {
					hang()
				}
				c.Create(harness.Deployment("train", 1, "12", harness.Selecting("task", "ml"), harness.Tolerating("task")))
				if dies {
					dieThen(hang)
					dieThen(func() {})
				}
				c.WaitRunning("train", 1)
				made := c.created()
				if len(made) != 1 || made[0].Bought != 1 || made[0].MachineType != large[name] || made[0].Inherited != "of-the-model" {
					t.Fatalf("the cloud has %+v", made)
				}
				c.Must(harness.Equal(strings.Contains(strings.Join(made[0].Taints, ","), "placing"), name != "aks"))

				c.Scale("train", 0)
				if dies {
					c.Eventually("the machine has gone", func() error { return harness.Equal(len(c.created()[0].Machines), 0) })
					hang()
					dieThen(func() {})
				}
				c.waitMachines(map[string]int{"web-a": 0})
				c.WaitNodes("", 0)
			})
		}
	}
}

func TestPricesComeFromTheCloudAndOutlastItsSilenceAndARestart(t *testing.T) {
	regions := map[string]string{
		"aks": "/subscriptions/00000000-0000-0000-0000-000000000001/locations/westeurope", "gke": "projects/shop/locations/europe-west1",
		"aws": "eu-west-1",
	}
	for _, name := range creators() {
		t.Run(name, func(t *testing.T) {
			c := play(t, name, unpriced("web", "b"))
			c.Create(harness.Deployment("web", 1, "3"))
			c.WaitUnschedulable("web", 1)
			const priced = "Add 1 node, for 0.240 an hour"
			file := c.write("types.json", c.command("catalogue", "--cloud-region", regions[name], "-o", "json"))
			for _, said := range []string{c.command("plan"), c.command("plan", "--catalogue", file)} {
				if !strings.Contains(said, priced) || strings.Contains(said, "Problems") {
					t.Errorf("the plan is\n%s", said)
				}
			}
			if said := c.command("catalogue", "--min-cores=8"); !strings.Contains(said, large[name]) || !strings.Contains(said, "1 machine type") {
				t.Errorf("the list is\n%s", said)
			}

			watcher := c.services().Watcher
			c.WaitRunning("web", 1)
			c.ask("/prices-down")
			watcher.Signal(os.Interrupt)
			watcher.Wait()
			watcher.Restart()
			c.WaitPlan("gives the prices' age", func(p harness.Plan) bool {
				return len(p.Problems) == 1 && strings.Contains(p.Problems[0].Message, "0 hours old")
			})
			c.Scale("web", 2)
			c.WaitRunning("web", 2)
			c.Must(harness.Equal(c.ScaleUps()[1].HourlyPrice, 0.24))
		})
	}
}
