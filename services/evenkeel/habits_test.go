package main

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/spf13/pflag"
)

const exampleCluster = "../../deploy/examples/plan/cluster.yaml"

func TestAPastedCommandMayBeginWithItsProgramAndHaveRetiredFlags(t *testing.T) {
	want := must(execute(t.Context(), "plan", "-f", exampleCluster))
	for _, program := range []string{"./cluster-autoscaler", "/cluster-autoscaler", "cluster-autoscaler"} {
		if got, err := execute(t.Context(), "plan", program, "--parallel-drain", "-f", exampleCluster); err != nil || got != want {
			t.Errorf("%s: %v:\n%s", program, err, got)
		}
	}
	if _, err := execute(t.Context(), "plan", "cluster.yaml"); err == nil {
		t.Error("a file without -f was taken for a program")
	}
}

func TestContextChoosesTheClusterOrIsRefused(t *testing.T) {
	flags := kubeFlags{burst: 1, kubeconfig: tempFile(t, []byte(`current-context: a
contexts: [{name: a, context: {cluster: a}}, {name: b, context: {cluster: b}}]
clusters: [{name: a, cluster: {server: "http://127.0.0.1:1"}}, {name: b, cluster: {server: "http://127.0.0.1:2"}}]`))}
	for context, want := range map[string]string{"": "127.0.0.1:1", "b": "127.0.0.1:2", "c": `has no context "c"`} {
		flags.context = context
		config, err := flags.config()
		got := fmt.Sprint(err)
		if err == nil {
			got = config.Host
		}
		if !strings.Contains(got, want) {
			t.Errorf("--context=%s: got %q, want %q", context, got, want)
		}
	}
}

func TestAddTakesANamespaceAndAnswersFirst(t *testing.T) {
	cluster := tempFile(t, []byte(documents(shop()...)))
	web := tempFile(t, []byte(object("apps/v1 Deployment web", "replicas: 6", template("3"))))
	// The four pods that run are in the namespace default.
	for namespace, want := range map[string]string{"default": "This adds 2 nodes, for 0.500", "other": "This adds 6 nodes, for 1.50"} {
		if got := must(execute(t.Context(), "plan", "-f", cluster, "--add", web, "-n", namespace)); !strings.HasPrefix(got, want) {
			t.Errorf("-n %s: want %q first:\n%s", namespace, want, got)
		}
	}
}

func TestExplainListsTheWorkloadsPods(t *testing.T) {
	t.Setenv("NATS_URL", "")
	got := must(execute(t.Context(), "explain", "pod", "default/web", "-f", tempFile(t, []byte(documents(shop()...)))))
	if !strings.HasPrefix(got, "Workload Deployment/default/web has 4 pods, 0 pending") || !strings.Contains(got, "web-h1-3  on node node-3") {
		t.Error(got)
	}
}

func TestHelpHasTheCommonFlagsFirstAndEachFlagOnce(t *testing.T) {
	help := must(execute(t.Context(), "plan", "--help"))
	common, _, _ := strings.Cut(help, "Cluster and cloud:")
	if !strings.Contains(common, "--filename ") || strings.Contains(common, "--scale-down-enabled") {
		t.Errorf("the help begins:\n%s", common)
	}
	_, rest, _ := strings.Cut(must(execute(t.Context(), "run", "--help")), "Other flags:")
	if !strings.Contains(rest, "--leader-elect-lease-duration ") || strings.Contains(rest, "--override-budgets-after ") {
		t.Errorf("the help of run ends:\n%s", rest)
	}
	subcommand("plan").Flags().VisitAll(func(f *pflag.Flag) {
		if lines := strings.Count(help, "    --"+f.Name+" ") + strings.Count(help, "-"+f.Shorthand+", --"+f.Name+" "); !f.Hidden && lines != 1 {
			t.Errorf("--%s is listed %d times", f.Name, lines)
		}
	})

	var out strings.Builder
	root := newRoot()
	nameAsCalled(root, "/usr/bin/kubectl-evenkeel")
	root.SetArgs([]string{"plan", "--help"})
	root.SetOut(&out)
	if err := root.Execute(); err != nil || !strings.Contains(out.String(), "kubectl evenkeel plan [flags]") {
		t.Errorf("as a plugin: %v:\n%.600s", err, &out)
	}
}

func TestTheChartKnowsEveryFlag(t *testing.T) {
	const path = "../../deploy/helm/evenkeel/files/flags.txt"
	want := "# Written by \"make generate\": the flags that extraArgs may have.\n"
	subcommand("run").Flags().VisitAll(func(f *pflag.Flag) { want += f.Name + "\n" })
	if *update {
		if err := os.WriteFile(path, []byte(want), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if string(must(os.ReadFile(path))) != want {
		t.Error("the chart's files/flags.txt is out of date: run `make generate`")
	}
}
