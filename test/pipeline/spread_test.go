package pipeline_test

import (
	"flag"
	"fmt"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"evenkeel.dev/evenkeel/test/harness"
)

var everyCount = flag.Bool("every-count", false, "spread each number of pods from 10 to 69, and 1,500")

// podsPerNode is how many pods of 500m fit on a default node.
const podsPerNode = 7

func overZonesAndNodes(p *corev1.PodTemplateSpec) {
	harness.SpreadOver(corev1.LabelTopologyZone)(p)
	harness.SpreadOver(corev1.LabelHostname)(p)
}

func TestPodsThatSpreadOverZonesAndNodesAreAllBoundOnFewNodes(t *testing.T) {
	batches := [][]int{{10, 25, 44}}
	if *everyCount {
		batches = nil
		for from := 10; from < 70; from += 6 {
			batches = append(batches, []int{from, from + 1, from + 2, from + 3, from + 4, from + 5})
		}
		batches = append(batches, []int{1500})
	}
	for _, counts := range batches {
		t.Run(fmt.Sprint(counts), func(t *testing.T) {
			// As on a cloud, a node registers some time before it is Ready.
			c := harness.New(t, fmt.Sprintf("--ready-time=%ds", 4+counts[0]/50))
			for _, count := range counts {
				app := fmt.Sprint("app", count)
				c.AddGroups(harness.Group{Name: app, Max: 999, Labels: map[string]string{"pool": app}}.InZones()...)
				c.Create(harness.Deployment(app, int32(count), "500m", overZonesAndNodes, harness.Selecting("pool", app)))
			}
			for _, count := range counts {
				app := fmt.Sprint("app", count)
				c.Within(10*time.Minute, "all pods are made", func() error { return harness.Equal(len(c.Pods(app)), count) })
			}
			c.Run()
			for _, count := range counts {
				checkBoundOnFewNodes(c, fmt.Sprint("app", count), count)
			}
		})
	}
}

func checkBoundOnFewNodes(c *harness.Cluster, app string, count int) {
	c.Within(10*time.Minute, "all pods of "+app+" are bound", func() error {
		for _, pod := range c.Pods(app) {
			if pod.Spec.NodeName == "" {
				return fmt.Errorf("%s is pending", pod.Name)
			}
		}
		return nil
	})
	needed := ((count+2)/3 + podsPerNode - 1) / podsPerNode
	for _, zone := range []string{"a", "b", "c"} {
		size := c.Sizes()[app+"-"+zone]
		if c.T.Logf("%d pods: zone %s has %d nodes, and needs %d", count, zone, size, needed); size > needed+1 {
			c.T.Fail()
		}
	}
}

func TestAClusterThatWasOverboughtForASpreadShrinks(t *testing.T) {
	c := harness.New(t)
	c.AddGroups(harness.Group{Name: "pool", Replicas: 4}.InZones()...)
	c.WaitNodes("", 12)
	c.Create(harness.Deployment("web", 24, "450m", overZonesAndNodes))
	c.WaitRunning("web", 24)
	c.Run("--scale-down-unneeded-time=1s", "--node-delete-delay-after-taint=0s", "--scale-down-utilization-threshold=0.4")
	c.Within(90*time.Second, "two nodes a zone are left", func() error {
		return c.HasSizes(map[string]int{"pool-a": 2, "pool-b": 2, "pool-c": 2})
	})
	c.WaitRunning("web", 24)
	if orders := c.ScaleUps(); len(orders) > 0 {
		t.Errorf("nodes were bought back: %+v", orders)
	}
}
