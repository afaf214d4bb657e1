package main

import (
	"strings"
	"testing"

	"sigs.k8s.io/yaml"
)

const planExamples = "../../deploy/examples/plan/"

func runPlan(t *testing.T, stdin string, args ...string) (string, error) {
	t.Helper()
	var out strings.Builder
	root := newRoot()
	root.SetArgs(append([]string{"plan"}, args...))
	root.SetIn(strings.NewReader(stdin))
	root.SetOut(&out)
	err := root.ExecuteContext(t.Context())
	return out.String(), err
}

func mustPlan(t *testing.T, stdin string, args ...string) (result planned) {
	t.Helper()
	out, err := runPlan(t, stdin, args...)
	if err == nil {
		err = yaml.Unmarshal([]byte(out), &result)
	}
	if err != nil {
		t.Fatal(err)
	}
	return result
}

func TestPlanAddsWhatAWorkloadNeedsBeyondThePendingPods(t *testing.T) {
	for _, format := range []string{"json", "yaml"} {
		got := mustPlan(t, "", "-f", planExamples+"cluster.yaml", "--add", planExamples+"app.yaml", "-o", format)
		if len(got.ScaleUp) != 3 || got.ScaleUp[0].To != 2 || got.WhatIf.Nodes != 3 || got.WhatIf.Price != 0.6 {
			t.Errorf("%s: got %+v and %+v", format, got.Plan, got.WhatIf)
		}
	}
}

func TestPlanTakesGroupsFromPoolLabels(t *testing.T) {
	const cluster = `
{apiVersion: v1, kind: Node, metadata: {name: one, labels: {eks.amazonaws.com/nodegroup: web, team: x}},
  status: {capacity: {cpu: 4, memory: 8Gi, pods: 9}}}
---
apiVersion: v1
kind: PodList
items:
- {metadata: {name: running}, spec: {nodeName: one, containers: [{resources: {requests: {cpu: 3}}}]}}
- {metadata: {name: pending}, spec: {containers: [{resources: {requests: {cpu: 3}}}]}}`
	for want, flags := range map[string][]string{"NodePool/web": nil, "NodePool/x": {"--node-group-label", "team"}} {
		got := mustPlan(t, cluster, append(flags, "-f", "-", "-o", "json")...)
		if len(got.ScaleUp) != 1 || got.ScaleUp[0].NodeGroup != want || got.ScaleUp[0].To != 2 || len(got.Problems) > 0 {
			t.Errorf("got %+v, want one node in %s", got.Plan, want)
		}
	}
}

func TestPlanSucceedsWithUnplacedPodsAndHasNoNullLists(t *testing.T) {
	out, err := runPlan(t, "{apiVersion: v1, kind: Pod, metadata: {name: p}}", "-f", "-", "-o", "json")
	if err != nil || strings.Contains(out, "null") || !strings.Contains(out, `"default/p"`) || !strings.Contains(out, "--node-group-label") {
		t.Error(out, err)
	}
}

func TestPlanRefusesBadInputInPlainText(t *testing.T) {
	for want, args := range map[string][]string{
		"absent.yaml":             {"-f", "absent.yaml"},
		"not table, json or yaml": {"-o", "xml"},
		"cannot both read stdin":  {"-f", "-", "--add", "-"},
		"no Kubernetes object":    {"-f", t.TempDir()},
		`Pod \x1b[2J: spec`:       {"-f", "-"},
	} {
		out, err := runPlan(t, `{apiVersion: v1, kind: Pod, metadata: {name: "\e[2J"}, spec: 1}`, args...)
		if err == nil || !strings.Contains(err.Error(), want) || out != "" {
			t.Errorf("%q gave %q and %v, want %q", args, out, err, want)
		}
	}
}
