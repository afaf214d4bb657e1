package dropin

// Refused flags are an error unless they are false or empty, since ignoring them could do harm.
var Refused = []Row{
	{Values: "allowed-scheduler-names",
		Why: "the refused pods of every scheduler count, so nodes would be bought for pods that this flag leaves out"},
	{Values: "scheduler-config-file",
		Why: "pods are planned by kube-scheduler's default filters, so under others a node could be drained whose pods fit nowhere"},
	{Values: "kubernetes",
		Why: "another cluster than this one could be scaled; name the server in --kubeconfig"},
}

// NoEffect flags are logged once. The other flags of Cluster Autoscaler 1.36 are declared by the code that honours them.
var NoEffect = []Row{
	{Bools: "frequent-loops-enabled", Values: "scan-interval", Why: "there is no loop: a change or a timer starts a plan"},
	{Values: "max-failing-time max-inactivity max-startup-time", Why: "the health check fails when the log cannot be written for two minutes"},
	{Bools: "fastpath-binpacking-enabled parallel-scale-up salvo-scale-up",
		Values: "estimator max-binpacking-time max-nodegroup-binpacking-duration predicate-parallelism salvo-scale-up-budget",
		Why:    "one plan packs all pending pods into all groups, and the clock never cuts it short"},
	{Bools: "enable-proactive-scaleup", Values: "pod-injection-limit",
		Why: "only pods that exist count; once the scheduler has refused one, all that are like it do"},
	{Bools: "scaleup-simulation-for-skipped-node-groups-enabled", Why: "every plan says why a group was passed over"},
	{Bools: "force-ds", Why: "every DaemonSet that would run on a new node is always subtracted from it"},
	{Bools: "scale-from-unschedulable", Why: "a template never inherits a cordon"},
	{Values: "node-info-cache-expire-time", Why: "a group's template is remembered until its declarations change"},
	{Bools: "enable-csi-node-aware-scheduling", Why: "volume limits always count"},
	{Bools: "enable-dynamic-resource-allocation", Why: "device claims are always planned for, as in Cluster Autoscaler 1.36"},
	{Values: "scale-down-simulation-timeout", Why: "the clock never cuts a plan short"},
	{Values: "max-empty-bulk-delete", Why: "--max-scale-down-parallelism has replaced it"},
	{Values: "node-deletion-batcher-interval", Why: "removals that come together always share one resize"},
	{Values: "node-deletion-candidate-ttl", Why: "timers are kept in the log, and outlive a restart"},
	{Bools: "dynamic-node-delete-delay-after-taint-enabled",
		Why: "the pause is --node-delete-delay-after-taint, and the node is checked again after it"},
	{Bools: "force-delete-failed-nodes force-delete-unregistered-nodes", Why: "failed and lost machines are removed by evenkeel's own rules"},
	{Bools: "capacity-buffer-pod-dry-run-enabled", Why: "a template gets its namespace's LimitRanges, and passes through no webhook"},
	{Bools: "check-capacity-batch-processing",
		Values: `check-capacity-provisioning-request-batch-timebox
		check-capacity-provisioning-request-max-batch-size provisioning-request-initial-backoff-time
		provisioning-request-max-backoff-cache-size provisioning-request-max-backoff-time`,
		Why: "every plan tries all the ProvisioningRequests that wait"},
	{Values: "grpc-expander-cert grpc-expander-url", Why: "there is no gRPC expander"},
	{Bools: "async-node-groups aws-use-static-instance-list bulk-mig-instances-listing-enabled regional",
		Values: `cloud-provider-gce-l7lb-src-cidrs cloud-provider-gce-lb-src-cidrs gce-concurrent-refreshes
		gce-mig-instances-min-refresh-wait-time`,
		Why: "it tunes one of Cluster Autoscaler's own providers"},
	{Values: `cluster-snapshot-parallelism leader-elect-resource-namespace scale-down-candidates-pool-min-count
		scale-down-candidates-pool-ratio scale-down-non-empty-candidates-count`,
		Why: "it has none in Cluster Autoscaler either"},
	{Values: "leader-elect-resource-lock", Why: "the lock is always a Lease"},
	{Values: "kube-api-content-type user-agent", Why: "requests use protobuf where they can, with the user agent evenkeel"},
	{Bools: "parallel-drain", Why: "Cluster Autoscaler has retired it; --max-drain-parallelism says how many nodes drain at once"},
	{Bools: "filter-out-schedulable-pods-uses-packing gce-expander-ephemeral-storage-support verify-unschedulable-pods",
		Values: "scale-down-trial-interval", Why: "Cluster Autoscaler has retired it"},
	{Values: "feature-gates", Why: "there are no feature gates"},
	{Bools: "emit-per-nodegroup-metrics max-node-skip-eval-time-tracker-enabled node-removal-latency-tracking-enabled",
		Why: "the set of metrics is fixed"},
	{Bools: "debugging-snapshot-enabled", Why: "no snapshot is served; 'evenkeel record' saves the state"},
	{Bools: `add-dir-header alsologtostderr legacy-stderr-threshold-behavior log-json-split-stream
		log-text-split-stream logtostderr one-output skip-headers skip-log-headers`,
		Values: `alsologtostderrthreshold log-backtrace-at log-dir log-file log-file-max-size log-flush-frequency
		log-json-info-buffer-size log-text-info-buffer-size stderrthreshold vmodule`,
		Why: "the log goes to stderr, as --logging-format and --v say"},
}
