package explain

import (
	"strings"

	"evenkeel.dev/evenkeel/services/internal/decide/reason"
)

// entry is what a code means, and what to do about it. Text in backquotes is code in docs/reasons.md.
type entry struct{ code, means, remedy string }

type topic struct {
	title   string
	entries []entry
}

const workloadTopic = "Why a workload has its replica count"

// table drives every answer's advice, and docs/reasons.md.
var table = []topic{
	{"Why a pod does not fit a node", []entry{
		{reason.NodeSelector, "The node lacks a label that the pod's selector or required affinity asks for.",
			"Correct the pod's selector, or add a group with the label. " +
				"A group without nodes must declare its labels in `capacity.cluster-autoscaler.kubernetes.io/labels`."},
		{reason.HandLabel, "The label is on today's nodes only because someone set it with kubectl.",
			"Set the label in the group's bootstrap configuration, so that new nodes have it too."},
		{reason.Taint, "The pod does not tolerate a taint of the node.",
			"Add the toleration if the pod belongs there, or add a group without the taint."},
		{reason.Resources, "The pod asks for more than a new node has left after its DaemonSets.",
			"Lower the pod's requests, or add a group of larger nodes."},
		{reason.HostPort, "Another pod on the node, such as a DaemonSet's, holds the host port.", "Use another host port, or none."},
		{reason.Spread, "A node there would break a topology spread constraint.",
			"Let the emptiest zone grow, or loosen the constraint: " +
				"a larger `maxSkew`, a smaller `minDomains`, or `whenUnsatisfiable: ScheduleAnyway`."},
		{reason.PodAffinity, "No pod that this one must be near would be there.",
			"Start the pods that it must be near, or make the affinity preferred."},
		{reason.PodAntiAffinity, "A pod that this one must keep away from is there.",
			"Add a group in another zone, run fewer replicas, or make the anti-affinity preferred."},
		{reason.VolumeTopology, "A volume of the pod cannot be attached where the node is.",
			"Add a group in the volume's zone, or let the one there grow."},
		{reason.VolumeLimit, "The node cannot attach that many volumes.",
			"Give the pod fewer volumes, or add a group of a machine type that attaches more."},
		{reason.VolumeCapacity, "The storage driver reports no room for the pod's volume on the node.",
			"Ask for a smaller volume, or add a group with larger disks. For a group that has never had a node, publish a CSIStorageCapacity " +
				"that selects `cluster-autoscaler.kubernetes.io/template-node=true`."},
		{reason.VolumeUnusable, "A volume claim is missing, or waits for something other than a node.",
			"Look at the claim's events, and at its StorageClass and provisioner."},
		{reason.Devices, "The node has too few free devices that meet the pod's device claims, or a shared claim is allocated elsewhere.",
			"Add a group whose nodes publish such devices. One that has never had a node needs the annotations `dra-driver` and `gpu-count`."},
		{reason.DeviceClaimUnusable, "A device claim, its template or its class is missing or invalid, or a selector fails on a device.",
			"Correct the object that the message names. A selector fails on a device that lacks an attribute which it reads, " +
				"and a declared device has only `type`."},
	}},
	{"Why a group does not grow, or a pod is not planned for", []entry{
		{reason.AtMaximum, "The group has its largest allowed size.",
			"Raise the group's annotation `cluster.x-k8s.io/cluster-api-autoscaler-node-group-max-size`, " +
				"on AKS and GKE its maximum with `--nodes`, or on AWS the Auto Scaling group's maximum."},
		{reason.ClusterLimit, "Another node would exceed a limit on the whole cluster, or on one plan.",
			"Raise the flag that the message names."},
		{reason.BackedOff, "The group has just failed to grow, or comes last because another has run out of the same machines.",
			"Fix the failure, or wait: the group is tried again when the time is up. Groups of other machine types or zones give pods a fallback."},
		{reason.GroupPaused, "The group must be left alone.", "Resume the group or its Cluster, or correct what the message names."},
		{reason.HeldBack, "The provider makes no machines for the group now, as while the control plane upgrades.",
			"Wait, or fix what the message names. The group is tried again by itself."},
		{reason.ResizeUndone, "Something put the group's size back after evenkeel had changed it.",
			"Take `replicas` out of what your GitOps tool applies. Changing the size by hand ends the pause."},
		{reason.Unhealthy, "Too many nodes are unready. In a group, that stops its growth; in the whole cluster, it stops scale-down.",
			"Repair or delete the unready nodes. `--ok-total-unready-count` and `--max-total-unready-percentage` say how many are tolerated."},
		{reason.NoTemplate, "The group's machine size is unknown.",
			"Annotate the group with `capacity.cluster-autoscaler.kubernetes.io/cpu` and `capacity.cluster-autoscaler.kubernetes.io/memory`. " +
				"On AKS and GKE, the group's problem says why its machine type could not be read."},
		{reason.NoGroups, "No node group was found.",
			"Give the groups their size annotations, or on AKS and GKE name the pools in `--nodes`, and check `--node-group-auto-discovery`."},
		{reason.BeingCreated, "The group has been ordered, and does not exist yet.", "Wait: it can grow once it exists."},
		{reason.NotCreated, "The pod may have a group created for it, and none can be.",
			"Correct what the message names. `evenkeel catalogue` lists the machine types on sale."},
		{reason.NotAskedFor, "A created group of spot, GPU, burstable or bare-metal machines grows only for pods that ask for those.",
			"Select such machines in the pod or its ComputeClass, or set `--create-spot-groups` or `--allow-machine-types`."},
		{reason.NotInClass, "The group and the priorities of the ComputeClass do not match.",
			"Add a priority that matches the group, or set `whenUnsatisfiable: ScaleUpAnyway`."},
		{reason.NoReservation, "The group may grow only within a reservation, which is used up or missing.",
			"Raise the Reservation's count, or add a group or priority that needs none."},
		{reason.Paused, "Scaling is paused.", "Set `pauseScaleUp` or `pauseScaleDown` to `false` in the ConfigMap `evenkeel`."},
		{reason.Unmodelled, "A pod of another scheduler gets nodes by kube-scheduler's rules. An oversized pod gets none, and keeps its node.",
			"Where that falls short, add or remove the pod's nodes by hand."},
		{reason.Disagreement, "The scheduler refuses a pod that fits by every rule that evenkeel knows, " +
			"or a new node differs from its group's declaration.",
			"Read the scheduler's message, and correct what the group declares. Buying resumes by itself."},
		{reason.TooYoung, "The pod's scale-up delay has not passed.",
			"Wait, or shorten `--new-pod-scale-up-delay` or the pod's annotation `cluster-autoscaler.kubernetes.io/pod-scale-up-delay`."},
		{reason.Terminating, "The pod will get the room of pods that are about to end.", "Wait. If they are late, it gets a node."},
		{reason.Expendable, "The pod's priority is too low for it to get a node of its own.",
			"Give it a higher PriorityClass, or lower `--expendable-pods-priority-cutoff`."},
		{reason.LowerTier, "Another group is in a more preferred tier.",
			"To use the groups alike, give them one priority in the ComputeClass or the priority expander."},
		{reason.Costlier, "Another group holds the pods for less, or with less waste.",
			"Check the groups' `evenkeel.dev/hourly-price`. A wider `--balancing-price-band` levels groups whose prices differ."},
	}},
	{"Why a group grows", []entry{
		{reason.PendingPods, "Pending pods need the nodes.", ""},
		{reason.NewGroup, "A group of this machine type is created, because it saves enough or takes pods that no other does.", ""},
		{reason.RunnerUp, "The machine type that came second.", ""},
		{reason.Levelled, "The nodes are shared out so that similar groups end level.", ""},
		{reason.Preferred, "The pods' preferred node affinity decided between equal groups.", ""},
		{reason.Expander, "`--expander` decided.", "Check `--expander`; `priority` needs its ConfigMap."},
		{reason.Commitment, "A commitment has already paid for the nodes.", ""},
		{reason.Reservation, "A reservation holds the machines.", ""},
		{reason.BelowMinimum, "The group is below its minimum, and `--enforce-node-group-min-size` is on.", ""},
		{reason.Replacement, "Nodes are replaced by cheaper ones.", ""},
		{reason.Migration, "Pods move back to a more preferred tier.", ""},
		{reason.SpotOnly, "A warning: the pods fit only spot groups.", "Give the pods an on-demand group to fall back on."},
		{reason.NoPrice, "A warning: some groups have a price and others do not.",
			"Annotate every group with `evenkeel.dev/hourly-price`, or list its machine type in `--catalogue`."},
	}},
	{"Buffers, requests, gangs and quotas", []entry{
		{reason.Buffer, "A node is added, or stays, for the room that a CapacityBuffer asks for.",
			"Nothing, or make the buffer smaller."},
		{reason.Request, "A node is added, or stays, for a ProvisioningRequest; or a pod gets a node only through its request.",
			"Ask `evenkeel explain request`. A booking ends after 10 minutes, or once its pods have their nodes."},
		{reason.Gang, "The pods of a PodGroup get their nodes together, and are not evicted one by one.",
			"Ask `evenkeel explain gang`. To let a running member move, annotate it `cluster-autoscaler.kubernetes.io/safe-to-evict=true`."},
		{reason.Quota, "Another node would exceed a limit of a CapacityQuota that selects it.",
			"Raise the quota, or add a group that it does not select."},
		{reason.PodsFirst, "A buffer gets no node while real pods wait for theirs, or for a limit that they share.",
			"Wait, or raise the limit that the message names."},
	}},
	{"Why a node or a machine goes, or is kept after all", []entry{
		{reason.Empty, "The node runs no pod that would have to move.", ""},
		{reason.Underused, "The node is under the threshold, and others have room for its pods.", ""},
		{reason.Unready, "The node is unready, and not needed.", ""},
		{reason.MachineFailed, "The provider says that the machine will not come up.",
			"Read the failure: it may be a shortage, a quota or a fault in the machine template."},
		{reason.Unregistered, "The machine has had no node for too long, or has lost it.",
			"Read the machine's boot log. If machines are only slow, raise `--max-node-provision-time`."},
		{reason.EmptyGroup, "A group that evenkeel created is deleted, since it has had no machine for a while.", ""},
		{reason.NeededAgain, "Pods need the room of a node that was about to be drained.", ""},
		{reason.Drifted, "The node no longer matches its group's template, or its pods' ComputeClass.", ""},
		{reason.Expired, "The node is older than `--max-node-age`.", ""},
		{reason.Overdue, "The node has been drifted or expired for `--override-budgets-after`, so no node budget holds it.", ""},
		{reason.Repair, "The node has stayed unready, or has a condition that `--repair-condition` lists.", ""},
		{reason.Maintenance, "The cloud has announced that it will stop the machine.", ""},
		{reason.SpotInterruption, "The cloud is reclaiming a spot machine.", ""},
		{reason.Recovered, "The node's fault or notice has ended, so it is kept.", ""},
		{reason.SuccessorFirst, "Some pods are evicted only once their successors are available.", ""},
		{reason.Unavailable, "A Deployment will be short of pods for a moment, since their successors cannot start first.",
			"To keep the node instead, give the Deployment `maxUnavailable: 0` or a PodDisruptionBudget."},
		{reason.SurgeForbidden, "The actuator lacks the rights to start a successor first.", "Let it patch pods and get ReplicaSets."},
	}},
	{"Why a node stays", []entry{
		{reason.Unmanaged, "The node is in no managed group, or its machine cannot be deleted alone.",
			"A node of Karpenter's stays Karpenter's. If another should be managed, give its group the size annotations, " +
				"or on AKS and GKE name its pool in `--nodes`, and check `--node-group-auto-discovery`. " +
				"A MachinePool whose provider deletes the marked Machine takes `evenkeel.dev/deletes-marked-machines: \"true\"`."},
		{reason.Virtual, "The node is a virtual kubelet, with no machine to delete.", ""},
		{reason.Disabled, "A flag turns scale-down off, or the node is suspended.",
			"Turn on the flag that the message names, or resume the node."},
		{reason.StaleState, "evenkeel may not see something that protects a pod.",
			"Fix what the message names: usually a permission, or the watcher's connection to the API server."},
		{reason.AtMinimum, "The group or the cluster would fall below its minimum.",
			"Lower the group's annotation `cluster.x-k8s.io/cluster-api-autoscaler-node-group-min-size` (on AKS and GKE, " +
				"its minimum with `--nodes`; on AWS, its minimum), or the flag that the message names. If its machine size is unknown, " +
				"annotate it with `capacity.cluster-autoscaler.kubernetes.io/cpu` and `/memory`."},
		{reason.RollingOut, "The group is replacing its machines.", "Let the rollout finish."},
		{reason.Pinned, "An annotation on the node forbids removing it.", "Take the annotation off the node."},
		{reason.Starting, "The node is not ready yet, or still has the taint of a removal.", "Wait."},
		{reason.Busy, "The node's pods request more than the threshold.",
			"Lower requests that are too high, or raise `--scale-down-utilization-threshold`, " +
				"as `--autoscaling-profile=optimize-utilization` does."},
		{reason.Awaited, "Pending pods fit the node.", "Wait for the scheduler to bind them."},
		{reason.TooRecent, "The node has not been unneeded for long enough.",
			"Wait, or shorten `--scale-down-unneeded-time` (`--scale-down-unready-time` for an unready node)."},
		{reason.CoolDown, "A scale-up, a removal, a failed removal or an outage of the API server was too recent.",
			"Wait, or shorten `--scale-down-delay-after-add`, `--scale-down-delay-after-delete`, `--scale-down-delay-after-failure`, " +
				"`--scale-down-delay-after-outage` or `--unremovable-node-recheck-timeout`, or lower `--scale-down-eviction-cost`."},
		{reason.Parallelism, "Enough other nodes are being removed.", "Wait, or raise `--max-scale-down-parallelism`."},
		{reason.NoRoom, "One of its pods fits on no other node.",
			"Loosen the rule that ties the pod here, if there is one. `--replace-nodes` lets a cheaper node take its place."},
		{reason.NotSafe, "A pod is annotated so that it is never evicted.",
			"Take the annotation off the pod's template, or gather such pods in a group of their own."},
		{reason.OnCompletion, "A pod must be left to finish.", "Wait for the pod to finish."},
		{reason.NoController, "No known controller would recreate an evicted pod.",
			"Annotate the pod `cluster-autoscaler.kubernetes.io/safe-to-evict=true`, " +
				"or for a custom controller set `--skip-nodes-with-custom-controller-pods=false`."},
		{reason.JobWouldFail, "Evicting its pods would fail a Job for good.",
			"Wait for the Job, raise its `backoffLimit`, or give it a `podFailurePolicy` that ignores `DisruptionTarget`."},
		{reason.NoRestart, "An evicted pod might not start again.", "Mend what the message names, or annotate the pod as safe to evict."},
		{reason.FewReplicas, "A pod's controller has fewer replicas than `--min-replica-count`.",
			"Add replicas, or lower `--min-replica-count`."},
		{reason.SystemPod, "A recent pod of kube-system has no disruption budget.",
			"Wait, give the pod a PodDisruptionBudget, or set `--skip-nodes-with-system-pods=false`."},
		{reason.LocalStorage, "A pod keeps data on the node.",
			"If the data can be lost, list the volume in the pod's annotation `cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes`."},
		{reason.Budget, "A disruption budget allows no eviction, or two cover one pod.",
			"Get the workload's pods ready, add a replica, or loosen the budget. A pod must have one budget at most."},
		{reason.NodeBudget, "A budget in the ConfigMap `evenkeel` allows no more nodes at once, is invalid, or names what does not exist.",
			"Wait, or change the budget that the message names."},
		{reason.QuietHours, "A scheduled budget allows no such disruption now.", "Wait, or change the budget that the message names."},
		{reason.MustStayAvailable, "A Deployment has `maxUnavailable: 0`, and its pod's successor cannot start first.",
			"Remove the obstacle that the message names, or annotate the pod `cluster-autoscaler.kubernetes.io/safe-to-evict=true`."},
		{reason.NoSuccessor, "A pod that was started to take another's place did not become available.",
			"Find out why the Deployment's new pods do not start. The node is tried again after an hour."},
		{reason.RepairedElsewhere, "A MachineHealthCheck or the cloud repairs the node.", ""},
		{reason.FixedSize, "The node is due for repair, but its group's bounds allow neither one node more nor one less.",
			"Raise the group's maximum by one, or delete the machine yourself, and the group makes a new one."},
		{reason.TooManySick, "So many nodes are faulty that replacing them is unlikely to help.",
			"Look for a common cause, such as the network, the zone or the group's image."},
		{reason.DriftPersists, "The group's new nodes do not match what it declares either.",
			"Correct the group's declared labels or machine type."},
	}},
	{"Why a label does not count", []entry{
		{reason.NotShared, "The group's nodes disagree about it, so a new node is assumed to lack it.", ""},
		{reason.IgnoredByFlag, "`--balancing-ignore-label` names it, or `--balancing-label` does not.", ""},
		{reason.WellKnown, "It is known to name a zone, a pool or a machine type.", ""},
		{reason.NamesItself, "Its value is the group's own zone or name.", ""},
		{reason.NotSeenYet, "Only a node could show whether an empty group has it.", ""},
	}},
	{workloadTopic, []entry{
		{reason.Linear, "The count follows the cluster's size by a linear rule.", ""},
		{reason.Ladder, "The count is a step of a ladder.", ""},
		{reason.StepLimit, "The count moves towards its goal in limited steps.", "Wait, or raise the limit that the message names."},
		{reason.Dampened, "The last change was too recent.", "Wait."},
		{reason.Allocated, "This is how a UnitedDeployment's replicas are shared among its subsets.", ""},
		{reason.Overflow, "A subset cannot place its pods, so later ones take them.",
			"Ask `evenkeel explain pod` about one of the subset's pods."},
		{reason.AwaitingNodes, "A subset keeps its pending pods, because their nodes are coming.", ""},
		{reason.Unallocated, "The subsets' limits leave some replicas without a place.",
			"Raise a subset's limit, or leave one subset without."},
		{reason.InvalidSpec, "The object cannot be used as it is written.", "Correct the field that the message names."},
		{reason.IgnoredField, "A field has no effect.", "Remove the field, or correct its name."},
	}},
}

// Remedy returns what to do about a reason code, or nothing if it calls for nothing.
func Remedy(code string) string { return strings.ReplaceAll(lookUp(code).remedy, "`", "") }

// Meaning says in a sentence what a reason code stands for.
func Meaning(code string) string { return strings.ReplaceAll(lookUp(code).means, "`", "") }

func lookUp(code string) entry {
	for _, t := range table {
		for _, e := range t.entries {
			if e.code == code {
				return e
			}
		}
	}
	return entry{}
}
