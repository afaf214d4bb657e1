package clouds_test

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"evenkeel.dev/evenkeel/test/harness"
)

// dropPodOn scales web down by the pod on a node.
func (c *cloud) dropPodOn(pods []corev1.Pod, node string) {
	for _, pod := range pods {
		if pod.Spec.NodeName == node {
			_, err := c.Kube.CoreV1().Pods(pod.Namespace).Patch(c.T.Context(), pod.Name, types.MergePatchType,
				[]byte(`{"metadata":{"annotations":{"controller.kubernetes.io/pod-deletion-cost":"-1"}}}`), metav1.PatchOptions{})
			c.Must(err)
		}
	}
	c.Scale("web", len(pods)-1)
}

// Every list has two items to a page.
func TestZonesGrowEvenlyFromZeroAndOneChosenMachineGoes(t *testing.T) {
	for _, name := range []string{"aks", "gke", "externalgrpc"} {
		t.Run(name, func(t *testing.T) {
			c := play(t, name, scaled("web", "a", "1"), scaled("web", "b", "1"), scaled("web", "c", "1"))
			c.Create(harness.Deployment("web", 9, "3", harness.Selecting("pool", "web")))
			c.WaitUnschedulable("web", 9)
			c.Must(harness.Equal(strings.Count(c.command("plan"), "3 nodes for 3 pods"), 3))

			c.services("--scale-down-unneeded-time=1s", "--scale-down-delay-after-add=0s", "--node-delete-delay-after-taint=0s")
			pods := c.WaitRunning("web", 9)
			c.waitMachines(map[string]int{"web-a": 3, "web-b": 3, "web-c": 3})
			before := c.world()["web-b"].Machines
			c.Must(harness.Equal(len(c.ScaleUps()), 3))
			pool := map[string]string{"aks": "webc", "gke": "web", "externalgrpc": "webc"}[name]
			if said := c.command("explain", "group", pool); !strings.Contains(said, "3, between 0 and 10") {
				t.Errorf("a pool is not explained by its name:\n%s", said)
			}
			if said := c.command("explain", "node", before[2].Name); !regexp.MustCompile(`-(vmss|grp)\b|pools/webb`).MatchString(said) {
				t.Errorf("a machine on the second page has no group:\n%s", said)
			}

			// The one in the middle is neither the oldest nor the newest, which a cloud would choose.
			c.dropPodOn(pods, before[1].Name)
			c.waitMachines(map[string]int{"web-a": 3, "web-b": 2, "web-c": 3})
			c.Must(harness.Equal(c.world()["web-b"].Machines, slices.Delete(before, 1, 2)))
			c.WaitOutcome("deletes the machine", func(o harness.Outcome) bool { return o.Node != "" && o.Result == "applied" })
			c.WaitRunning("web", 8)
			for name, g := range c.world() {
				if g.Bought != 3 {
					t.Errorf("%s has bought %d machines", name, g.Bought)
				}
			}
		})
	}
}

func TestAStockOutFallsBack(t *testing.T) {
	for name, shortage := range map[string]group{
		"aks":                  {Fault: "ZonalAllocationFailed"},
		"aks-without-machines": {Fault: "ZonalAllocationFailed", Vanish: true},
		"gke":                  {Fault: "ZONE_RESOURCE_POOL_EXHAUSTED"},
		"externalgrpc":         {Fault: "SOLD_OUT"},
	} {
		t.Run(name, func(t *testing.T) {
			cheap := scaled("cheap", "a", "0_1")
			cheap.Fault, cheap.Vanish = shortage.Fault, shortage.Vanish
			c := play(t, strings.Split(name, "-")[0], cheap, scaled("dear", "b", "0_9"))
			c.services()
			c.Create(harness.Deployment("web", 2, "3"))
			c.WaitRunning("web", 2)
			c.waitMachines(map[string]int{"cheap-a": 0, "dear-b": 2})
			if orders := c.ScaleUps(); !strings.Contains(orders[0].NodeGroup, "cheap") {
				t.Errorf("the cheap group was not tried first: %+v", orders)
			}
			c.WaitPlan("names the shortage", func(p harness.Plan) bool {
				return len(p.Backoffs) == 1 && strings.Contains(p.Backoffs[0].Message, shortage.Fault) &&
					strings.Contains(p.Backoffs[0].Message, "out.of.resources")
			})
		})
	}
}
