package main

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/evenkeel/internal/savings"
)

var savingsExample = []string{
	"savings", "-f", "../../deploy/examples/savings/cluster.yaml", "--catalogue", "../../deploy/examples/savings/types.yaml",
}

func TestThePictureOfSavingsIsCurrent(t *testing.T) {
	const path = "../../docs/savings.svg"
	page := must(execute(t.Context(), append(savingsExample, "-o", "html")...))
	chart := regexp.MustCompile(`(?s)<svg.*?</svg>`).FindString(page) + "\n"
	if *update {
		if err := os.WriteFile(path, []byte(chart), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	if string(must(os.ReadFile(path))) != chart {
		t.Errorf("%s is not the page's first chart; run this test with -update", path)
	}
}

const autoCreatedNode = `{apiVersion: v1, kind: Node, status: {capacity: {cpu: 4, memory: 16Gi, pods: 9}},
  metadata: {name: %q, labels: {%s, node.kubernetes.io/instance-type: %s, topology.kubernetes.io/zone: zone-a}}}
---
`

func withFile(t *testing.T, text string, args ...string) string {
	path := filepath.Join(t.TempDir(), "nodes.yaml")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return must(execute(t.Context(), append(args, "-f", path, "--catalogue", savingsExample[4])...))
}

func TestSavingsCountsAutoCreatedNodesBesideAProvidersGroups(t *testing.T) {
	nodes := fmt.Sprintf(autoCreatedNode, "karpenter", "karpenter.sh/nodepool: any, karpenter.sh/capacity-type: spot", "m.4") +
		fmt.Sprintf(autoCreatedNode, "gke", "cloud.google.com/gke-nodepool: nap-m-4-x", "m.4") +
		fmt.Sprintf(autoCreatedNode, "fixed", "team: x", "m.4") + fmt.Sprintf(autoCreatedNode, "odd", "team: x", "unknown")
	var r savings.Report
	if err := json.Unmarshal([]byte(withFile(t, nodes, "savings", "-o", "json", "-f", planExamples+"cluster.yaml")), &r); err != nil {
		t.Fatal(err)
	}
	got := fmt.Sprint(r.Before.Hourly, r.After.Hourly, r.After.Keep, r.Unpriced, r.Pending, r.Obstacles[0].Nodes)
	if want := "0.466 0.194 [fixed odd] [odd] 3 [fixed odd]"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	if answer := withFile(t, nodes, "explain", "node", "fixed"); !strings.Contains(answer, "0.194 an hour") {
		t.Errorf("an unmanaged node has no price:\n%s", answer)
	}
}

func TestNamesInThePageOfSavingsStayText(t *testing.T) {
	page := withFile(t, fmt.Sprintf(autoCreatedNode, "<script>\x1b", "team: x", "unknown"), "savings", "-o", "html")
	if strings.Contains(page, "<script") || !strings.Contains(page, `&lt;script&gt;\x1b`) {
		t.Error(page)
	}
}

func TestPlanPricesEachNodeOfAMixedPool(t *testing.T) {
	var nodes string
	for _, machineType := range []string{"m.4", "m.8", "m.16"} {
		nodes += fmt.Sprintf(autoCreatedNode, machineType, "eks.amazonaws.com/nodegroup: mixed", machineType)
	}
	var made events.Plan
	if err := json.Unmarshal([]byte(withFile(t, nodes, "plan", "-o", "json")), &made); err != nil {
		t.Fatal(err)
	}
	prices := map[string]float64{"m.4": 0.194, "m.8": 0.387, "m.16": 0.774}
	if len(made.ScaleDown) != 2 || made.ScaleDown[0].Saving != prices[made.ScaleDown[0].Node] {
		t.Errorf("got %+v", made.ScaleDown)
	}
}
