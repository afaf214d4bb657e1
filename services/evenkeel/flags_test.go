package main

import (
	"flag"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"evenkeel.dev/evenkeel/services/evenkeel/internal/dropin"
)

var update = flag.Bool("update", false, "write docs/flags.md and docs/savings.svg")

// honoured are the flags of Cluster Autoscaler 1.36 that mean the same here.
var honoured = dropin.Row{Bools: `balance-similar-node-groups clusterapi-cloud-config-authoritative cordon-node-before-terminating
		daemonset-eviction-for-empty-nodes daemonset-eviction-for-occupied-nodes enforce-node-group-min-size
		ignore-daemonsets-utilization ignore-mirror-pods-utilization leader-elect profiling record-duplicated-events
		scale-down-delay-type-local scale-down-enabled scale-down-unready-enabled scale-up-from-zero
		skip-nodes-with-custom-controller-pods skip-nodes-with-local-storage skip-nodes-with-system-pods write-status-configmap`,
	Values: `address balancing-ignore-label balancing-label blocking-system-pod-distruption-timeout bypassed-scheduler-names
		cloud-config cloud-provider cluster-name cores-total drain-priority-config expander expendable-pods-priority-cutoff
		gpu-total ignore-taint initial-node-group-backoff-duration kube-client-burst kube-client-qps kubeconfig
		leader-elect-lease-duration leader-elect-renew-deadline leader-elect-resource-name leader-elect-retry-period
		logging-format max-allocatable-difference-ratio max-bulk-soft-taint-count max-bulk-soft-taint-time
		max-drain-parallelism max-free-difference-ratio max-graceful-termination-sec max-node-group-backoff-duration
		max-node-provision-time max-node-startup-time max-nodes-per-scaleup max-nodes-total max-pod-eviction-time
		max-scale-down-parallelism max-total-unready-percentage memory-difference-ratio memory-total min-replica-count
		namespace new-pod-scale-up-delay node-delete-delay-after-taint node-deletion-delay-timeout node-group-auto-discovery
		node-group-backoff-reset-timeout nodes ok-total-unready-count scale-down-delay-after-add scale-down-delay-after-delete
		scale-down-delay-after-failure scale-down-gpu-utilization-threshold scale-down-unneeded-time scale-down-unready-time
		scale-down-utilization-threshold startup-taint startup-taint-prefix status-config-map-name status-taint
		unremovable-node-recheck-timeout v`}

func subcommand(name string) *cobra.Command {
	cmd, _, err := newRoot().Find([]string{name})
	cobra.CheckErr(err)
	cmd.Flags().AddFlagSet(cmd.InheritedFlags())
	return cmd
}

func TestRunAndPlanTakeEveryFlagOfClusterAutoscaler(t *testing.T) {
	for _, command := range []string{"run", "plan"} {
		flags := subcommand(command).Flags()
		for _, row := range slices.Concat([]dropin.Row{honoured}, dropin.Refused, dropin.NoEffect) {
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
	if !strings.Contains(out.String(), "maximum of 1 in --max-nodes-total") {
		t.Errorf("--max-nodes-total was not honoured: %s", &out)
	}
	if got := log.String(); strings.Count(got, "has no effect") != 3 || strings.Count(got, "--scan-interval") != 1 {
		t.Errorf("want three flags logged, once each: %s", got)
	}
	for _, command := range []string{"run", "watcher", "plan"} {
		_, err := execute(t.Context(), command, "--kubeconfig=/no/such/file", "--kubernetes=elsewhere", "--scheduler-config-file", "s.yaml")
		got := fmt.Sprint(err)
		if !strings.Contains(got, "--kubernetes is not") || !strings.Contains(got, "--scheduler-config-file is not") {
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

- '--cloud-provider' defaults to 'clusterapi'. 'azure' means [AKS](aks.md) and 'gce' means [GKE](gke.md). Any other than these,
  ['aws'](eks.md) and ['externalgrpc'](externalgrpc.md) is refused, except when
  reading files. So is '--expander=grpc'.
- '--balance-similar-node-groups' is on, and '--max-nodes-per-scaleup' and '--kube-client-qps' set no limit, unless given.
- [Repair, notices, the return to a better tier and successors first](lifecycle.md), [steering](steering.md), and
  [buffers, quotas and ProvisioningRequests](ahead-of-demand.md) are on.
- '--max-bulk-soft-taint-count' is 100.
- '--cluster-name' names the log of the cluster, and must be a DNS label.
`

func flagsPage() string {
	var page strings.Builder
	run := subcommand("run").Flags()
	isHonoured := func(f *pflag.Flag) bool { return slices.Contains(honoured.Names(), f.Name) }
	page.WriteString(strings.ReplaceAll(flagsIntroduction, "'", "`"))
	page.WriteString("\n## Honoured\n\n" + flagRows(run, isHonoured))
	page.WriteString("\n## No effect\n\n" + reasonRows(dropin.NoEffect))
	page.WriteString("\n## Refused\n\nIgnoring these could do harm, so they are an error unless false or empty.\n\n")
	page.WriteString(reasonRows(dropin.Refused))
	page.WriteString("\n## evenkeel's own flags of `run`\n\n" + flagRows(run, func(f *pflag.Flag) bool { return !isHonoured(f) }))
	page.WriteString("\n## Other commands\n\nEach also takes those flags of `run` that concern it; `--help` lists them. " +
		"Of the single services, `watcher` takes the\nflags that decide how the cluster is scaled, " +
		"and `actuator` those of the Lease, the status and Events. Both take the provider's.\n")
	return page.String() + commandTables(run)
}

// commandTables lists the flags that run does not have. One that is the same in several commands is listed once.
func commandTables(run *pflag.FlagSet) string {
	own := func(f *pflag.Flag) bool {
		return !f.Hidden && (run.Lookup(f.Name) == nil || run.Lookup(f.Name).Usage != f.Usage && f.Name != "nats-url")
	}
	commands, takers := newRoot().Commands(), map[string][]string{}
	for _, cmd := range commands {
		cmd.Flags().VisitAll(func(f *pflag.Flag) {
			if own(f) {
				takers[flagRow(f)] = append(takers[flagRow(f)], cmd.Name())
			}
		})
	}
	tables := "\n### In several commands\n\n| Flag | Default | Meaning | Commands |\n|---|---|---|---|\n"
	for _, row := range slices.Sorted(maps.Keys(takers)) {
		if len(takers[row]) > 1 {
			tables += fmt.Sprintf("%s `%s` |\n", row, strings.Join(takers[row], "`, `"))
		}
	}
	for _, cmd := range commands {
		if rows := flagRows(cmd.Flags(), func(f *pflag.Flag) bool { return len(takers[flagRow(f)]) == 1 && own(f) }); rows != "" {
			tables += fmt.Sprintf("\n### `%s`\n\n%s", cmd.Name(), rows)
		}
	}
	return tables
}

func reasonRows(rows []dropin.Row) string {
	table := "| Flags | Why |\n|---|---|\n"
	for _, row := range rows {
		table += fmt.Sprintf("| `--%s` | %s |\n", strings.Join(row.Names(), "`, `--"), row.Why)
	}
	return table
}

func flagRows(flags *pflag.FlagSet, keep func(*pflag.Flag) bool) string {
	var rows strings.Builder
	flags.VisitAll(func(f *pflag.Flag) {
		if !f.Hidden && keep(f) {
			rows.WriteString(flagRow(f) + "\n")
		}
	})
	if rows.Len() == 0 {
		return ""
	}
	return "| Flag | Default | Meaning |\n|---|---|---|\n" + rows.String()
}

func flagRow(f *pflag.Flag) string {
	name, initial := "`--"+f.Name+"`", ""
	if f.Shorthand != "" {
		name += ", `-" + f.Shorthand + "`"
	}
	if f.DefValue != "" && f.DefValue != "[]" {
		initial = "`" + f.DefValue + "`"
	}
	return fmt.Sprintf("| %s | %s | %s |", name, initial, strings.ReplaceAll(f.Usage, "|", `\|`))
}
