package settings

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/spf13/pflag"

	"evenkeel.dev/evenkeel/pkg/events"
)

const profileFlag = "autoscaling-profile"

// profiles give flags other defaults. A flag that is given wins.
var profiles = map[string]map[string]string{
	"balanced": {},
	"optimize-utilization": {
		"scale-down-utilization-threshold":     "0.85",
		"scale-down-gpu-utilization-threshold": "0.85",
		"scale-down-unneeded-time":             "3m",
		"scale-down-delay-after-add":           "3m",
		"scale-down-eviction-cost":             "8",
		"max-drain-parallelism":                "3",
		"replace-nodes":                        "true",
		"replace-min-saving":                   "0.04",
		"replace-max-nodes":                    "10",
	},
}

func (s *Settings) flags() *pflag.FlagSet {
	f := pflag.NewFlagSet("settings", pflag.ContinueOnError)
	f.StringVar(&s.Namespace, "namespace", "kube-system", "namespace of the ConfigMaps and the leader Lease")
	f.BoolVar(&s.DryRun, "dry-run", false, "decide and explain, but change nothing")
	f.Var(oneOf(new(string), "balanced", "optimize-utilization"), profileFlag, "defaults for scale-down: balanced or optimize-utilization")
	s.Balancing.declare(f)
	s.Nodes.declare(f)
	s.Limits.declare(f)
	s.Up.declare(f)
	s.Down.declare(f)
	s.Eviction.declare(f)
	s.Drain.declare(f)
	s.Replace.declare(f)
	s.Renew.declare(f)
	s.Repair.declare(f)
	s.Create.declare(f)
	s.Ahead.declare(f)
	return f
}

func (b *Balancing) declare(f *pflag.FlagSet) {
	f.BoolVar(&b.Enabled, "balance-similar-node-groups", true, "keep similar node groups level")
	f.StringArrayVar(&b.Labels, "balancing-label", nil, "compare groups only by the labels so named (repeatable)")
	f.StringArrayVar(&b.IgnoreLabels, "balancing-ignore-label", nil, "label that similar groups may differ in (repeatable)")
	f.Var(ratio(&b.MemoryRatio, 15, 1), "memory-difference-ratio", "difference in memory capacity that similar groups may have")
	f.Var(ratio(&b.AllocatableRatio, 50, 1), "max-allocatable-difference-ratio", "difference in allocatable that similar groups may have")
	f.Var(ratio(&b.FreeRatio, 50, 1), "max-free-difference-ratio", "difference in room after DaemonSets that similar groups may have")
	f.Var(ratio(&b.PriceBand, 100, 1), "balancing-price-band", "level similar groups that cost at most this much more than the cheapest")
	f.Var(oneOf(&b.LocationPolicy, "BALANCED", "ANY"), "location-policy",
		"BALANCED levels zones; ANY prefers zones that last delivered machines")
}

func (n *Nodes) declare(f *pflag.FlagSet) {
	f.Var(duration(&n.ProvisionTime, 15*time.Minute), "max-node-provision-time", "time for an ordered node to register")
	f.Var(duration(&n.StartupTime, 15*time.Minute), "max-node-startup-time", "time for a registered node to become ready")
	f.Var(appendTo(&n.StartupTaints), "startup-taint", "key of a taint that a node has while it starts (repeatable)")
	f.Var(appendTo(&n.StartupTaints), "ignore-taint", "the older name of --startup-taint")
	f.Var(appendTo(&n.StartupTaintPrefixes), "startup-taint-prefix", "prefix of start-up taint keys (repeatable)")
	f.Var(appendTo(&n.StatusTaints), "status-taint", "key of a taint that new nodes will not have (repeatable)")
	f.Var(atLeast(&n.OKUnready, 3, 0), "ok-total-unready-count", "unready nodes that never make the cluster unhealthy")
	f.Var(ratio(&n.MaxUnready, 450, 100), "max-total-unready-percentage",
		"share of unready nodes above which the cluster does not shrink, or a group does not grow")
}

func (l *Limits) declare(f *pflag.FlagSet) {
	f.Var(atLeast(&l.Nodes, 0, 0), "max-nodes-total", "most nodes in the cluster; 0 is no limit")
	f.Var(bounds(&l.Cores, 320000), "cores-total", "cores in the cluster, as min:max")
	f.Var(bounds(&l.MemoryGiB, 6400000), "memory-total", "GiB of memory in the cluster, as min:max")
	f.Var(gpuBounds(&l.GPUs), "gpu-total",
		"GPUs in the cluster, as type:min:max; type is a resource name or an accelerator label's value (repeatable)")
}

func (u *Up) declare(f *pflag.FlagSet) {
	f.Var(expanders(&u.Expanders), "expander",
		"how to choose among groups; a chain of least-waste, price, priority, most-pods, least-nodes, random")
	f.Uint64Var(&u.Seed, "expander-seed", 0, "seed of the random expander")
	f.Var(duration(&u.PodDelay, 0), "new-pod-scale-up-delay", "age that a pod needs before it gets a node")
	f.Int32Var(&u.PriorityCutoff, "expendable-pods-priority-cutoff", -10, "pods below this priority neither add nor keep nodes")
	f.StringSliceVar(&u.BypassedSchedulers, "bypassed-scheduler-names", nil, "schedulers whose pods count before they are refused")
	f.BoolVar(&u.EnforceMinSize, "enforce-node-group-min-size", false, "grow a group to its minimum without a pending pod")
	f.BoolVar(&u.FromZero, "scale-up-from-zero", true, "scale up while the cluster has no ready node")
	f.BoolVar(&u.Steer, "steer-pods", true, "nominate pending pods for the new nodes that were bought for them")
	f.Var(atLeast(&u.MaxNodes, 0, 0), "max-nodes-per-scaleup", "most nodes that one plan adds to one group; 0 is no limit")
	f.Var(duration(&u.InitialBackoff, 5*time.Minute), "initial-node-group-backoff-duration",
		"first back-off of a group that failed to grow")
	f.Var(duration(&u.MaxBackoff, 30*time.Minute), "max-node-group-backoff-duration", "longest back-off")
	f.Var(duration(&u.BackoffReset, 3*time.Hour), "node-group-backoff-reset-timeout", "time after which a failure is forgotten")
}

func (d *Down) declare(f *pflag.FlagSet) {
	f.BoolVar(&d.Enabled, "scale-down-enabled", true, "remove nodes that are not needed")
	f.BoolVar(&d.UnreadyEnabled, "scale-down-unready-enabled", true, "remove unready nodes too")
	f.Var(ratio(&d.Threshold, 500, 1), "scale-down-utilization-threshold", "a node at or under this utilisation may go")
	f.Var(ratio(&d.GPUThreshold, 500, 1), "scale-down-gpu-utilization-threshold", "a GPU node at or under this GPU utilisation may go")
	f.Var(duration(&d.UnneededTime, 10*time.Minute), "scale-down-unneeded-time", "time that a ready node must be unneeded")
	f.Var(duration(&d.UnreadyTime, 20*time.Minute), "scale-down-unready-time", "time that an unready node must be unneeded")
	f.Var(duration(&d.AfterAdd, 10*time.Minute), "scale-down-delay-after-add", "cool-down after a scale-up")
	f.Var(duration(&d.AfterDelete, 0), "scale-down-delay-after-delete", "cool-down after a removal")
	f.Var(duration(&d.AfterFailure, 3*time.Minute), "scale-down-delay-after-failure", "cool-down after a failed removal")
	f.Var(duration(&d.AfterOutage, 2*time.Minute), "scale-down-delay-after-outage",
		"time for the scheduler to catch up after the API server was out of reach")
	f.Var(ratio(&d.EvictionCost, 0, 100), "scale-down-eviction-cost",
		"after a scale-up, a node waits longer unless it saves this many pods' prices for each eviction; 0 turns that off")
	f.BoolVar(&d.LocalDelays, "scale-down-delay-type-local", false, "apply cool-downs to each group on its own")
	f.Var(duration(&d.Recheck, 5*time.Minute), "unremovable-node-recheck-timeout",
		"time that a node is left alone after its drain was undone")
	f.BoolVar(&d.IgnoreDaemonSets, "ignore-daemonsets-utilization", false, "leave DaemonSet pods out of utilisation")
	f.BoolVar(&d.IgnoreMirrorPods, "ignore-mirror-pods-utilization", false, "leave static pods out of utilisation")
	f.Var(atLeast(&d.Parallelism, 10, 1), "max-scale-down-parallelism", "removals under way at once")
}

func (e *Eviction) declare(f *pflag.FlagSet) {
	f.BoolVar(&e.SkipSystemPods, "skip-nodes-with-system-pods", true,
		"keep nodes with recent kube-system pods that have no disruption budget")
	f.BoolVar(&e.SkipLocalStorage, "skip-nodes-with-local-storage", true, "keep nodes with pods that have hostPath or emptyDir volumes")
	f.BoolVar(&e.SkipCustomControllers, "skip-nodes-with-custom-controller-pods", true,
		"keep nodes with pods of other controllers than Kubernetes' own")
	f.BoolVar(&e.Surge, "surge-pods", true, "start a pod's successor first, if its Deployment cannot spare the pod")
	f.Var(duration(&e.SystemPodTimeout, time.Hour), "blocking-system-pod-distruption-timeout",
		"age at which a kube-system pod stops keeping its node")
	f.Var(atLeast(&e.MinReplicas, 0, 0), "min-replica-count", "pods of a ReplicaSet with fewer replicas keep their node")
}

func (d *Drain) declare(f *pflag.FlagSet) {
	f.Var(atLeast(&d.Parallelism, 1, 1), "max-drain-parallelism", "nodes evicting at once")
	f.Var(atLeast(&d.MaxGraceSeconds, 600, 0), "max-graceful-termination-sec", "cap on an evicted pod's grace period")
	f.Var(drainTiers(&d.Tiers), "drain-priority-config", "evict pods by priority, lowest first, as priority:seconds,...")
	f.Var(duration(&d.EvictionTime, 2*time.Minute), "max-pod-eviction-time", "time for which a refused eviction is retried")
	f.Var(duration(&d.AfterTaint, 5*time.Second), "node-delete-delay-after-taint", "pause between tainting a node and draining it")
	f.Var(duration(&d.MaxHold, 2*time.Minute), "node-deletion-delay-timeout", "longest wait for a node's delay-deletion annotations to go")
	f.BoolVar(&d.Cordon, "cordon-node-before-terminating", true, "cordon a node as well as tainting it")
	f.BoolVar(&d.DaemonSetsOnEmpty, "daemonset-eviction-for-empty-nodes", false, "evict DaemonSet pods from empty nodes")
	f.BoolVar(&d.DaemonSetsOnOccupied, "daemonset-eviction-for-occupied-nodes", true, "evict DaemonSet pods from non-empty nodes")
	f.Var(atLeast(&d.SoftTaintCount, 100, 0), "max-bulk-soft-taint-count", "soft taints written in 10 seconds; 0 turns them off")
	f.Var(duration(&d.SoftTaintTime, 3*time.Second), "max-bulk-soft-taint-time", "time spent on soft taints in one go")
}

func (r *Replace) declare(f *pflag.FlagSet) {
	f.BoolVar(&r.Enabled, "replace-nodes", false, "replace nodes with fewer or cheaper ones")
	f.BoolVar(&r.Migrate, "return-to-better-tier", true, "move pods back to a more preferred tier once it can grow")
	f.Var(ratio(&r.MinSaving, 100, 1), "replace-min-saving", "share of the old nodes' price that a replacement must save")
	f.Var(atLeast(&r.MaxNodes, 5, 1), "replace-max-nodes", "most old nodes in one replacement or migration")
	f.Var(atLeast(&r.EvictionsPerHour, 500, 0), "replace-max-evictions-per-hour",
		"pods that replacement and migration may evict in an hour")
}

func (r *Renew) declare(f *pflag.FlagSet) {
	f.BoolVar(&r.Drifted, "replace-drifted-nodes", false, "replace nodes that no longer match their group's template or their class")
	f.Var(duration(&r.MaxAge, 0), "max-node-age", "replace nodes of this age; 0 is never")
	f.Var(duration(&r.OverrideAfter, 0), "override-budgets-after",
		"time after which no node budget holds a drifted or expired node; 0 is never")
}

func (r *Repair) declare(f *pflag.FlagSet) {
	f.BoolVar(&r.Notices, "replace-noticed-nodes", true, "replace and drain nodes that have a spot or maintenance notice")
	f.BoolVar(&r.Enabled, "repair-nodes", true, "replace nodes that stay faulty, unless something else repairs them")
	f.Var(duration(&r.UnreadyTime, 30*time.Minute), "repair-unready-time", "time that a node may be unready before it is replaced")
	f.Var(conditions(&r.Conditions), "repair-condition", "node condition to repair after a time, as KernelDeadlock=10m (repeatable)")
}

func (c *Create) declare(f *pflag.FlagSet) {
	f.BoolVar(&c.ForAllPods, "node-autoprovisioning-enabled", false, "create node groups from the catalogue for any pod")
	f.Var(atLeast(&c.MaxGroups, 30, 0), "max-autoprovisioned-node-group-count", "most created groups; each is in one zone")
	f.Var(duration(&c.EmptyTime, time.Hour), "delete-empty-group-time", "time that a created group must be empty before it is deleted")
	f.Var(patterns(&c.Allow), "allow-machine-types",
		"create groups only of these types or families, such as m6i,c7i*, even if they are burstable or arm64")
	f.Var(patterns(&c.Deny), "deny-machine-types", "create no groups of these types or families")
	f.Var(bounds(&c.Cores, 1024), "machine-cores", "cores of a created group's machines, as min:max")
	f.BoolVar(&c.Spot, "create-spot-groups", false, "create spot groups also for pods that do not ask for spot")
	f.Var(discounts(&c.Discounts), "discount",
		"percentage off the catalogue's on-demand prices of a type or family, as m6i=25 (repeatable)")
}

func (a *Ahead) declare(f *pflag.FlagSet) {
	f.BoolVar(&a.Buffers, "capacity-buffer-pod-injection-enabled", true, "buy and hold the room that CapacityBuffers ask for")
	f.BoolVar(&a.BufferStatus, "capacity-buffer-controller-enabled", true, "write the status of CapacityBuffers")
	f.BoolVar(&a.Quotas, "capacity-quotas-enabled", true, "keep within CapacityQuotas")
	f.BoolVar(&a.Requests, "enable-provisioning-requests", true, "answer ProvisioningRequests")
	f.StringVar(&a.Instance, "check-capacity-processor-instance", "", "answer only the capacity checks that have this processorInstance")
}

// Declare adds the cluster's flags to a command. The result fills up with the
// values as they are given; Parse checks them as a whole.
func Declare(command *pflag.FlagSet) *events.Settings {
	given := &events.Settings{Flags: map[string][]string{}}
	new(Settings).flags().VisitAll(func(f *pflag.Flag) {
		f.Value = recorder{Value: f.Value, record: func(value string) { given.Flags[f.Name] = append(given.Flags[f.Name], value) }}
		command.AddFlag(f)
	})
	return given
}

// Default returns the settings when no flag is given.
func Default() Settings {
	var s Settings
	s.flags()
	return s
}

// Parse applies the given flags. A bad value leaves its default in force, and
// a name from a later release is ignored.
func Parse(given events.Settings) (Settings, error) {
	var s Settings
	var errs []error
	f := s.flags()
	for _, name := range slices.Sorted(maps.Keys(given.Flags)) {
		for _, value := range given.Flags[name] {
			if f.Lookup(name) != nil {
				errs = append(errs, f.Set(name, value))
			}
		}
	}
	if f.Changed("drain-priority-config") && f.Changed("max-graceful-termination-sec") && len(s.Drain.Tiers) > 0 {
		errs = append(errs, errors.New("--drain-priority-config and --max-graceful-termination-sec cannot both be given"))
	}
	for name, value := range profiles[f.Lookup(profileFlag).Value.String()] {
		if !f.Changed(name) {
			errs = append(errs, f.Set(name, value))
		}
	}
	if err := errors.Join(errs...); err != nil {
		return s, fmt.Errorf("settings: %w", err)
	}
	return s, nil
}
