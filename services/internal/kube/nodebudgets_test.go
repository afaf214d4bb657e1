package kube_test

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/kube"
)

func TestBudgetsAreReadAsUsersWriteThem(t *testing.T) {
	want := []events.NodeBudget{{Nodes: 20, Percent: true, Reasons: []string{"Empty"}}, {Nodes: 3, NodeGroups: []string{"db"}}}
	for _, text := range []string{
		"- nodes: 20%\n  reasons: [Empty]\n- nodes: 3\n  nodeGroups: [db]\n",
		"\ufeff---\r\n# a comment\r\n- nodes: \"20%\"\r\n  reasons:\r\n    - Empty\r\n- nodes: \"3\"\r\n  nodeGroups: [db]\r\n",
		`[{"nodes": "20%", "reasons": ["Empty"]}, {"nodes": 3, "nodeGroups": ["db"]}]`,
	} {
		got, err := kube.NodeBudgets(map[string]string{"budgets": text})
		if diff := cmp.Diff(want, got.Budgets); err != nil || diff != "" {
			t.Errorf("%q: %v\n%s", text, err, diff)
		}
	}
}

func TestAnInvalidBudgetAllowsNothingAndNamesItsField(t *testing.T) {
	for text, words := range map[string]string{
		`[{}]`:                                  "budgets[0] allows nothing, because nodes",
		`[{nodes: -1}]`:                         "nodes",
		`[{nodes: 101%}]`:                       "nodes",
		`[{nodes: 1, reasons: [empty]}]`:        "reasons",
		`[{nodes: 1, duration: 1h}]`:            "schedule",
		`[{nodes: 1, schedule: "@daily"}]`:      "duration",
		`[{nodes: 1, schedule: "@every 1h"}]`:   "times of day",
		`[{nodes: 1, schedule: "0 0 30 2 *"}]`:  "never comes",
		`[{nodes: 1, schedule: "TZ=UTC"}]`:      "time zone",
		`[{nodes: 1, reason: Empty}]`:           "reason not found",
		`{nodes: 1}`:                            "must be a list",
		strings.Repeat("- {nodes: 1}\n", 51):    "more than 50",
		strings.Repeat("- {nodes: 1}\n", 1<<12): "longer than",

		`[{nodes: 1, schedule: "@daily", duration: 1h, timeZone: Mars}]`:  "timeZone",
		`[{nodes: 1, schedule: "@daily", duration: 1h, timeZone: Local}]`: "timeZone",
	} {
		got, err := kube.NodeBudgets(map[string]string{"budgets": text})
		if diff := cmp.Diff([]events.NodeBudget{{}}, got.Budgets); err == nil || !strings.Contains(err.Error(), words) || diff != "" {
			t.Errorf("%.60s: %v\n%s", text, err, diff)
		}
	}
	if got, err := kube.NodeBudgets(map[string]string{"Budget": "[]"}); err == nil || len(got.Budgets) != 1 {
		t.Errorf("a misspelt key gives %v, %v", got, err)
	}
	got, _ := kube.NodeBudgets(map[string]string{"budgets": `[{nodes: many, computeClass: db}, {nodes: 2}]`})
	if diff := cmp.Diff([]events.NodeBudget{{ComputeClass: "db"}, {Nodes: 2}}, got.Budgets); diff != "" {
		t.Errorf("an invalid budget reaches beyond its class:\n%s", diff)
	}
}
