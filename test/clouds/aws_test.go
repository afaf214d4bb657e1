package clouds_test

import (
	"encoding/json"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"evenkeel.dev/evenkeel/test/harness"
)

// autoscalerFlags are those of Cluster Autoscaler's example for EKS, beside the provider and the discovery, and its shortest waits.
var autoscalerFlags = []string{
	"--v=4", "--stderrthreshold=info", "--skip-nodes-with-local-storage=false", "--expander=least-waste",
	"--balance-similar-node-groups", "--skip-nodes-with-system-pods=false",
	"--scale-down-unneeded-time=1s", "--scale-down-delay-after-add=0s", "--node-delete-delay-after-taint=0s",
}

// allow gives the role our policies of these names, or with none, Cluster Autoscaler's.
func (c *cloud) allow(policies ...string) {
	query := url.Values{}
	for _, name := range policies {
		text, err := os.ReadFile(filepath.Join(harness.Root(), "deploy/aws", name+"-policy.json"))
		c.Must(err)
		var policy struct{ Statement []struct{ Action []string } }
		c.Must(json.Unmarshal(text, &policy))
		for _, statement := range policy.Statement {
			for _, action := range statement.Action {
				query.Add("action", strings.Split(action, ":")[1])
			}
		}
	}
	response, err := http.Post(c.url+"/allow?"+query.Encode(), "", nil)
	c.Must(err)
	c.Must(response.Body.Close())
}

func (c *cloud) runAsAutoscaler(flags ...string) *harness.Process {
	own := []string{"run", "--nats-url", c.NATSURL(), "--address", "127.0.0.1:0", "--status-address="}
	return c.StartWithEnv(c.env, slices.Concat(own, c.flags(c.Kubeconfig), autoscalerFlags, flags)...)
}

func nodegroup(pool, zone string) group { return group{Pool: pool, Zone: zone, Max: 10} }

func TestEKSGrowsFromZeroCreatesAGroupAndEndsOnlyDrainedMachines(t *testing.T) {
	c := play(t, "aws", nodegroup("web", "a"), nodegroup("web", "b"), nodegroup("web", "c"))
	c.allow("read", "scale", "create")
	// IRSA comes before Pod Identity, which the other tests use.
	c.env = append(c.env, "AWS_ROLE_ARN=arn:aws:iam::1:role/evenkeel", "AWS_WEB_IDENTITY_TOKEN_FILE="+c.write("token", "made-up"),
		"AWS_CONTAINER_CREDENTIALS_FULL_URI=")
	// Otherwise larger machines would be cheaper for them.
	c.Create(harness.Deployment("web", 9, "3", harness.Selecting("node.kubernetes.io/instance-type", "m5.xlarge")))
	c.WaitUnschedulable("web", 9)
	c.runAsAutoscaler("--node-autoprovisioning-enabled")
	pods := c.WaitRunning("web", 9)
	c.waitMachines(map[string]int{"web-a": 3, "web-b": 3, "web-c": 3})
	c.WaitPlan("has no problem, and prices", func(p harness.Plan) bool { return len(p.ScaleUp) == 3 && len(p.Problems)+len(p.Warnings) == 0 })

	before := c.world()["web-b"].Machines
	c.dropPodOn(pods, before[1].Name)
	c.waitMachines(map[string]int{"web-a": 3, "web-b": 2, "web-c": 3})
	c.Must(harness.Equal(c.world()["web-b"].Machines, slices.Delete(before, 1, 2)))

	c.Create(harness.Deployment("train", 1, "12"))
	c.WaitRunning("train", 1)
	made := c.created()
	if len(made) != 1 || made[0].Bought != 1 || made[0].MachineType != "m5.4xlarge" {
		t.Errorf("the account has %+v", made)
	}
	for name, g := range c.world() {
		if g.Undrained > 0 || !g.Created && g.Bought != 3 {
			t.Errorf("%s has bought %d machines, and AWS has chosen %d to end", name, g.Bought, g.Undrained)
		}
	}
}

func TestEKSFallsBackFromSpot(t *testing.T) {
	for name, policies := range map[string][]string{"launch": {"read", "scale"}, "desired-capacity": nil} {
		t.Run(name, func(t *testing.T) {
			spot, onDemand := nodegroup("spot", "a"), nodegroup("steady", "a")
			spot.Spot, spot.Fault = true, "InsufficientInstanceCapacity"
			if policies == nil { // which allows no catalogue
				spot.Tags, onDemand.Tags = map[string]string{"evenkeel-hourly-price": "0.06"}, map[string]string{"evenkeel-hourly-price": "0.24"}
			}
			c := play(t, "aws", spot, onDemand)
			c.allow(policies...)
			c.services()
			c.Create(harness.Deployment("web", 2, "3"))
			c.WaitRunning("web", 2)
			fallback := c.WaitPlan("falls back", func(p harness.Plan) bool {
				return len(p.ScaleUp) == 1 && strings.Contains(p.ScaleUp[0].NodeGroup, "steady")
			})
			took := fallback.At().Sub(c.world()["spot-a"].FailedAt)
			t.Log("from the failed activity to the next order:", took)
			if took > 15*time.Second || len(fallback.Backoffs) != 1 || !strings.Contains(fallback.Backoffs[0].Message, "out.of.resources") {
				t.Errorf("after %s, the back-offs are %+v", took, fallback.Backoffs)
			}
			c.Eventually("the unfilled capacity is taken back", func() error { return harness.Equal(c.world()["spot-a"].Missing, 0) })
			c.waitMachines(map[string]int{"spot-a": 0, "steady-a": 2})
		})
	}
}
