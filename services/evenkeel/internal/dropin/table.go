package dropin

// Table has every flag of Cluster Autoscaler 1.36, and what becomes of it.
var Table = []Row{
	{Fate: Honoured, Bools: `balance-similar-node-groups clusterapi-cloud-config-authoritative cordon-node-before-terminating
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
		unremovable-node-recheck-timeout v`},

	{Fate: Refused, Bools: "capacity-quotas-enabled",
		Why: "CapacityQuotas are not read, so the cluster could outgrow them; use --max-nodes-total, --cores-total, --memory-total and the groups' bounds"},
	{Fate: Refused, Bools: "capacity-buffer-pod-injection-enabled",
		Why: "CapacityBuffers are not read, so their spare nodes would be removed; hold the room with placeholder pods of low priority"},
	{Fate: Refused, Bools: "enable-provisioning-requests",
		Why: "ProvisioningRequests are not answered, so the jobs that wait for them would never start"},
	{Fate: Refused, Values: "allowed-scheduler-names",
		Why: "the refused pods of every scheduler count, so nodes would be bought for pods that this flag leaves out"},
	{Fate: Refused, Values: "scheduler-config-file",
		Why: "pods are planned by kube-scheduler's default filters, so under others a node could be drained whose pods fit nowhere"},
	{Fate: Refused, Values: "kubernetes",
		Why: "another cluster than this one could be scaled; name the server in --kubeconfig"},

	{Fate: NoEffect, Bools: "frequent-loops-enabled", Values: "scan-interval",
		Why: "there is no loop: a change or a timer starts a plan"},
	{Fate: NoEffect, Values: "max-failing-time max-inactivity max-startup-time",
		Why: "the health check fails when the log cannot be written for two minutes"},
	{Fate: NoEffect, Bools: "fastpath-binpacking-enabled parallel-scale-up salvo-scale-up",
		Values: "estimator max-binpacking-time max-nodegroup-binpacking-duration predicate-parallelism salvo-scale-up-budget",
		Why:    "one plan packs all pending pods into all groups, and the clock never cuts it short"},
	{Fate: NoEffect, Bools: "enable-proactive-scaleup", Values: "pod-injection-limit",
		Why: "only pods that exist count; once the scheduler has refused one, all that are like it do"},
	{Fate: NoEffect, Bools: "scaleup-simulation-for-skipped-node-groups-enabled",
		Why: "every plan says why a group was passed over"},
	{Fate: NoEffect, Bools: "force-ds",
		Why: "every DaemonSet that would run on a new node is always subtracted from it"},
	{Fate: NoEffect, Bools: "scale-from-unschedulable",
		Why: "a template never inherits a cordon"},
	{Fate: NoEffect, Values: "node-info-cache-expire-time",
		Why: "a group's template is remembered until its declarations change"},
	{Fate: NoEffect, Bools: "enable-csi-node-aware-scheduling",
		Why: "volume limits always count"},
	{Fate: NoEffect, Bools: "enable-dynamic-resource-allocation",
		Why: "resource claims are not modelled, and plans say so of the pods that have them"},
	{Fate: NoEffect, Values: "scale-down-simulation-timeout",
		Why: "the clock never cuts a plan short"},
	{Fate: NoEffect, Values: "max-empty-bulk-delete",
		Why: "--max-scale-down-parallelism has replaced it"},
	{Fate: NoEffect, Values: "node-deletion-batcher-interval",
		Why: "removals that come together always share one resize"},
	{Fate: NoEffect, Values: "node-deletion-candidate-ttl",
		Why: "timers are kept in the log, and outlive a restart"},
	{Fate: NoEffect, Bools: "dynamic-node-delete-delay-after-taint-enabled",
		Why: "the pause is --node-delete-delay-after-taint, and the node is checked again after it"},
	{Fate: NoEffect, Bools: "force-delete-failed-nodes force-delete-unregistered-nodes",
		Why: "failed and lost machines are removed by evenkeel's own rules"},
	{Fate: NoEffect, Bools: "capacity-buffer-controller-enabled capacity-buffer-pod-dry-run-enabled",
		Why: "CapacityBuffers are not read"},
	{Fate: NoEffect, Bools: "check-capacity-batch-processing",
		Values: `check-capacity-processor-instance check-capacity-provisioning-request-batch-timebox
		check-capacity-provisioning-request-max-batch-size provisioning-request-initial-backoff-time
		provisioning-request-max-backoff-cache-size provisioning-request-max-backoff-time`,
		Why: "ProvisioningRequests are not read"},
	{Fate: NoEffect, Values: "grpc-expander-cert grpc-expander-url",
		Why: "there is no gRPC expander"},
	{Fate: NoEffect, Bools: "async-node-groups aws-use-static-instance-list bulk-mig-instances-listing-enabled regional",
		Values: `cloud-provider-gce-l7lb-src-cidrs cloud-provider-gce-lb-src-cidrs gce-concurrent-refreshes
		gce-mig-instances-min-refresh-wait-time`,
		Why: "it tunes one of Cluster Autoscaler's own providers"},
	{Fate: NoEffect, Values: `cluster-snapshot-parallelism leader-elect-resource-namespace scale-down-candidates-pool-min-count
		scale-down-candidates-pool-ratio scale-down-non-empty-candidates-count`,
		Why: "it has none in Cluster Autoscaler either"},
	{Fate: NoEffect, Values: "leader-elect-resource-lock",
		Why: "the lock is always a Lease"},
	{Fate: NoEffect, Values: "kube-api-content-type user-agent",
		Why: "requests use protobuf where they can, with the user agent evenkeel"},
	{Fate: NoEffect, Values: "feature-gates",
		Why: "there are no feature gates"},
	{Fate: NoEffect, Bools: "emit-per-nodegroup-metrics max-node-skip-eval-time-tracker-enabled node-removal-latency-tracking-enabled",
		Why: "the set of metrics is fixed"},
	{Fate: NoEffect, Bools: "debugging-snapshot-enabled",
		Why: "no snapshot is served; 'evenkeel record' saves the state"},
	{Fate: NoEffect, Bools: `add-dir-header alsologtostderr legacy-stderr-threshold-behavior log-json-split-stream
		log-text-split-stream logtostderr one-output skip-headers skip-log-headers`,
		Values: `alsologtostderrthreshold log-backtrace-at log-dir log-file log-file-max-size log-flush-frequency
		log-json-info-buffer-size log-text-info-buffer-size stderrthreshold vmodule`,
		Why: "the log goes to stderr, as --logging-format and --v say"},
}
