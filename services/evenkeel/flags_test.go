package main

import (
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"evenkeel.dev/evenkeel/services/evenkeel/internal/dropin"
)

var update = flag.Bool("update", false, "write docs/flags.md")

func subcommand(name string) *cobra.Command {
	cmd, _, err := newRoot().Find([]string{name})
	cobra.CheckErr(err)
	cmd.Flags().AddFlagSet(cmd.InheritedFlags())
	return cmd
}

func TestRunAndPlanTakeEveryFlagOfClusterAutoscaler(t *testing.T) {
	for _, command := range []string{"run", "plan"} {
		flags := subcommand(command).Flags()
		for _, row := range dropin.Table {
			for _, name := range row.Names() {
				isBool := slices.Contains(strings.Fields(row.Bools), name)
				if f := flags.Lookup(name); f == nil || (f.NoOptDefVal == "true") != isBool {
					t.Errorf("%s --%s: got %+v, want a flag with bool=%v", command, name, f, isBool)
				}
			}
		}
	}
}

func TestPastedArgumentsAreHonouredLoggedOrRefused(t *testing.T) {
	const pasted = `plan -f ../../deploy/examples/plan/cluster.yaml -o json --cloud-provider=clusterapi -v=4 --logtostderr
		--stderrthreshold info --scan_interval=10s --scan-interval 5s --leader-elect=false --address=:8085 --cluster-name=shop
		--enable-provisioning-requests=false --kubernetes= --max-nodes-total=1`
	var out, log strings.Builder
	root := newRoot()
	root.SetArgs(strings.Fields(pasted))
	root.SetOut(&out)
	root.SetErr(&log)
	if err := root.ExecuteContext(t.Context()); err != nil {
		t.Fatal(err)
	}
	if !strings.Contains(out.String(), "the 1 of --max-nodes-total") {
		t.Errorf("--max-nodes-total was not honoured: %s", &out)
	}
	if got := log.String(); strings.Count(got, "has no effect") != 3 || strings.Count(got, "--scan-interval") != 1 {
		t.Errorf("want three flags logged, once each: %s", got)
	}
	for _, command := range []string{"run", "watcher", "plan"} {
		_, err := execute(t.Context(), command, "--kubeconfig=/no/such/file", "--capacity-quotas-enabled", "--scheduler-config-file", "s.yaml")
		if got := fmt.Sprint(err); !strings.Contains(got, "--capacity-quotas-enabled is not") || !strings.Contains(got, "--scheduler-config-file is not") {
			t.Errorf("%s: got %q, want both flags refused", command, got)
		}
	}
}

func TestTheFlagsPageIsCurrent(t *testing.T) {
	const path = "../../docs/flags.md"
	t.Setenv("MY_POD_NAMESPACE", "")
	want := flagsPage()
	if *update {
		cobra.CheckErr(os.WriteFile(path, []byte(want), 0o644))
	}
	if string(must(os.ReadFile(path))) != want {
		t.Error("docs/flags.md is out of date: run `make generate`")
	}
}

const flagsIntroduction = `# Flags

<!-- Written by "make generate" from the commands and services/evenkeel/internal/dropin/table.go. -->

'run' and 'plan' take the command line of Cluster Autoscaler 1.36 as it is. Each of its flags is [honoured](#honoured),
logged once as having [no effect](#no-effect), or [refused](#refused). '_' in a name is the same as '-'.

These differ from Cluster Autoscaler:

- '--cloud-provider' defaults to 'clusterapi'. 'azure' means [AKS](aks.md) and 'gce' means [GKE](gke.md). Any other is refused, except when
  reading files. So is '--expander=grpc'.
- '--balance-similar-node-groups' is on, and '--max-nodes-per-scaleup' and '--kube-client-qps' set no limit, unless given.
- '--cluster-name' names the log of the cluster, and must be a DNS label.
`

func flagsPage() string {
	var page strings.Builder
	run := subcommand("run").Flags()
	var honoured []string
	reasons := map[dropin.Fate]string{}
	for _, row := range dropin.Table {
		if row.Fate == dropin.Honoured {
			honoured = append(honoured, row.Names()...)
		}
		reasons[row.Fate] += fmt.Sprintf("| `--%s` | %s |\n", strings.Join(row.Names(), "`, `--"), row.Why)
	}
	const reasonsHead = "| Flags | Why |\n|---|---|\n"
	page.WriteString(strings.ReplaceAll(flagsIntroduction, "'", "`"))
	page.WriteString("\n## Honoured\n\n" + flagRows(run, func(f *pflag.Flag) bool { return slices.Contains(honoured, f.Name) }))
	page.WriteString("\n## No effect\n\n" + reasonsHead + reasons[dropin.NoEffect])
	page.WriteString("\n## Refused\n\nIgnoring these could do harm, so they are an error unless false or empty.\n\n" + reasonsHead + reasons[dropin.Refused])
	page.WriteString("\n## evenkeel's own flags of `run`\n\n" + flagRows(run, func(f *pflag.Flag) bool { return !slices.Contains(honoured, f.Name) }))
	page.WriteString("\n## Other commands\n\nEach also takes those flags of `run` that concern it; `--help` lists them. " +
		"Of the single services, `watcher` takes the\nflags that decide how the cluster is scaled, and `actuator` those of the Lease, the status and Events. Both take the provider's.\n")
	for _, cmd := range newRoot().Commands() {
		own := func(f *pflag.Flag) bool {
			return run.Lookup(f.Name) == nil || run.Lookup(f.Name).Usage != f.Usage && f.Name != "nats-url"
		}
		if rows := flagRows(cmd.Flags(), own); rows != "" {
			fmt.Fprintf(&page, "\n### `%s`\n\n%s", cmd.Name(), rows)
		}
	}
	return page.String()
}

func flagRows(flags *pflag.FlagSet, keep func(*pflag.Flag) bool) string {
	var rows strings.Builder
	flags.VisitAll(func(f *pflag.Flag) {
		if f.Hidden || !keep(f) {
			return
		}
		name, initial := "`--"+f.Name+"`", ""
		if f.Shorthand != "" {
			name += ", `-" + f.Shorthand + "`"
		}
		if f.DefValue != "" && f.DefValue != "[]" {
			initial = "`" + f.DefValue + "`"
		}
		fmt.Fprintf(&rows, "| %s | %s | %s |\n", name, initial, strings.ReplaceAll(f.Usage, "|", `\|`))
	})
	if rows.Len() == 0 {
		return ""
	}
	return "| Flag | Default | Meaning |\n|---|---|---|\n" + rows.String()
}
