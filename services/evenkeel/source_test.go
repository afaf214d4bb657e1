package main

import (
	"slices"
	"strings"
	"testing"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/present/report"
)

// shopWithout leaves out the objects that have any of these words.
func shopWithout(words ...string) []string {
	return slices.DeleteFunc(shop(), func(document string) bool {
		return slices.ContainsFunc(words, func(word string) bool { return strings.Contains(document, word) })
	})
}

func TestAnIncompleteDumpRemovesNothing(t *testing.T) {
	// With one pod fewer, the dump is whole and has an empty node.
	whole := strings.Replace(documents(shopWithout("web-h1-3")...), "readyReplicas: 4", "readyReplicas: 3", 1)
	got := mustPlan(t, whole, "-f", "-", "-o", "json")
	want := report.Read{Nodes: 4, Pods: 3, Namespaces: 1, NodeGroups: 1}
	if len(got.ScaleDown) != 1 || len(got.Problems) > 0 || *got.Read != want {
		t.Fatalf("a whole dump gave %+v and %+v", got.Plan, got.Read)
	}
	counting := func(head, status string) string {
		return documents(whole, strings.TrimSuffix(object(head), "}")+", status: {"+status+"}}")
	}
	const namespace = "{apiVersion: v1, kind: Namespace, metadata: {name: default, uid: u}}"
	const deployment = "{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, status: {readyReplicas: 4}}"
	for _, test := range []struct{ dump, beside, want string }{
		{dump: whole, beside: tempFile(t, nil), want: "holds no Kubernetes object"},
		{dump: whole, beside: t.TempDir(), want: "a folder gives only its .yaml"},
		{dump: documents(shopWithout("kind: Pod")...), want: "lacks 4 of the pods"},
		{dump: documents(shopWithout("web-h1-3")...), want: "such as 1 of ReplicaSet/default/web-h1"},
		{dump: documents(append(shopWithout("web-h1-3", "readyReplicas"), deployment)...), want: "such as 1 of Deployment/default/web"},
		{dump: counting("apps/v1 StatefulSet db, namespace: data", "readyReplicas: 2"), want: "2 of StatefulSet/data/db"},
		{dump: counting("apps/v1 DaemonSet log", "numberReady: 4"), want: "4 of DaemonSet/default/log"},
		{dump: counting("batch/v1 Job train", "active: 1"), want: "1 of Job/default/train"},
		{dump: documents(append(shopWithout("ReplicaSet"), namespace)...), want: "has nodes but no pods"},
		{dump: documents(shopWithout("kind: Node")...), want: "has no nodes"},
		{dump: documents(append(shopWithout("kind: Node", "ReplicaSet"), namespace)...), want: "has no nodes"},
		{dump: documents(shopWithout("Node, metadata: {name: node-2}")...), want: "lacks 1 of the nodes that its pods are on, such as node-2"},
	} {
		files := []string{"-f", tempFile(t, []byte(test.dump))}
		if test.beside != "" {
			files = append(files, "-f", test.beside)
		}
		got := mustPlan(t, "", append(files, "-o", "json")...)
		named := slices.ContainsFunc(got.Problems, func(p events.Problem) bool { return strings.Contains(p.Message, test.want) })
		if len(got.ScaleDown)+len(got.Cancel) > 0 || !named {
			t.Errorf("want %q and no removal, got %+v", test.want, got.Plan)
		}
		out, err := execute(t.Context(), append([]string{"explain", "group", "pool"}, files...)...)
		if err != nil || !strings.Contains(out, test.want) || !strings.Contains(out, "Dump the cluster again") {
			t.Errorf("want %q from explain, got %v and\n%s", test.want, err, out)
		}
	}
}

func TestEveryAnswerFromFilesSaysWhatWasRead(t *testing.T) {
	file := tempFile(t, []byte(documents(append(shop(), object("policy/v1 PodDisruptionBudget web"))...)))
	for _, line := range []string{"plan", "explain node node-1", "explain pod web-h1-1", "explain group pool", "explain pod absent"} {
		out, err := execute(t.Context(), append(strings.Fields(line), "-f", file)...)
		if err != nil {
			out = err.Error()
		}
		if !strings.Contains(out, "Read 4 nodes, 4 pods in 1 namespace, 1 disruption budget and 1 node group") {
			t.Errorf("%s gave\n%s", line, out)
		}
	}
}
