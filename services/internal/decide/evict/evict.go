// Package evict decides which pods may be evicted. The planner asks before it
// orders a drain, and the actuator asks again about the live pods.
package evict

import (
	"strings"
	"time"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/reason"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
)

// stuckAfter is how long past its grace period a terminating pod still counts.
const stuckAfter = 30 * time.Second

// Judge applies a cluster's eviction rules at one moment.
type Judge struct {
	// Surges is what has become of earlier ones.
	Surges state.Surges

	cluster    *state.Cluster
	now        events.Time
	budgets    map[string]*namespaceBudgets
	covering   map[string][]*events.Budget // by shape
	allowances map[string]*Allowance       // by name
	// firstUnreadies keeps what firstUnready has found.
	firstUnreadies map[*events.Controller]int
}

// NewJudge reads the cluster's settings, budgets, controllers and DaemonSets.
func NewJudge(c *state.Cluster, now events.Time) *Judge {
	return &Judge{
		cluster: c, now: now, budgets: budgetsByNamespace(c), covering: map[string][]*events.Budget{}, allowances: map[string]*Allowance{},
		firstUnreadies: map[*events.Controller]int{},
	}
}

// StuckAt is when a terminating pod should have ended long ago, or zero for any other.
func StuckAt(p *state.Pod) events.Time {
	if p.GoneBy == 0 {
		return 0
	}
	return p.GoneBy.Add(stuckAfter)
}

// Stuck says whether a pod is past StuckAt, and so counts for nothing.
func (j *Judge) Stuck(p *state.Pod) bool { return p.GoneBy != 0 && j.now >= StuckAt(p) }

// Moves says whether a pod needs a new home when its node goes. An expendable
// pod does not, unless a disruption budget says that somebody minds.
func (j *Judge) Moves(p *state.Pod) bool {
	return !p.Mirror && !p.Daemon && p.GoneBy == 0 && (!j.cluster.Expendable(p.Spec) || len(j.Budgets(p.Spec)) > 0)
}

// Budgets returns the disruption budgets that cover a shape.
func (j *Judge) Budgets(shape *events.Shape) []*events.Budget {
	if j.budgets[shape.Namespace] == nil {
		return nil
	}
	covering, known := j.covering[shape.ID]
	if !known {
		covering = j.budgets[shape.Namespace].covering(shape)
		j.covering[shape.ID] = covering
	}
	return covering
}

// Blockers returns every reason for which a pod keeps its node. It does not
// count evictions against allowances, because those add up over many pods.
func (j *Judge) Blockers(p *state.Pod) []events.Reason {
	if p.TooLarge && !j.Stuck(p) {
		return []events.Reason{reason.Because(reason.Unmodelled, "the spec of pod %s is too large to record, so its rules are unknown",
			p.Name)}
	}
	if p.Mirror || j.Stuck(p) {
		return nil
	}
	all := j.annotationBlockers(p)
	block := func(code, why string) { all = append(all, reason.Because(code, "pod %s %s", p.Name, why)) }
	if !j.Moves(p) {
		return all
	}
	if code, why := j.controllerFault(p); code != "" {
		block(code, why)
	}
	all = append(all, j.surgeBlockers(p)...)
	budgets := j.Budgets(p.Spec)
	if len(budgets) > 1 && !p.Unstarted {
		block(reason.Budget, "is covered by both "+budgets[0].Name+" and "+budgets[1].Name+
			", and Kubernetes evicts no pod with two budgets")
	}
	if p.SafeToEvict == "true" {
		return all
	}
	if j.cluster.Together(p) {
		block(reason.Gang, "runs together with the other pods of PodGroup "+p.Group)
	}
	if why := j.jobFault(p); why != "" {
		block(reason.JobWouldFail, "would fail "+p.Owner+" if it were evicted: "+why)
	}
	rules := j.cluster.Settings.Eviction
	if rules.SkipLocalStorage && len(p.LocalVolumes) > 0 {
		block(reason.LocalStorage, "keeps data on the node, in volume "+strings.Join(p.LocalVolumes, ", "))
	}
	old := p.Created.Add(rules.SystemPodTimeout)
	if rules.SkipSystemPods && p.Spec.Namespace == "kube-system" && len(budgets) == 0 && j.now < old {
		block(reason.SystemPod, "is a system pod without a disruption budget; it may move in "+old.Sub(j.now).Round(time.Second).String())
		all[len(all)-1].Until = old
	}
	return all
}

// annotationBlockers hold for expendable and terminating pods too. Each annotation means what it does to
// the autoscaler that defines it: Karpenter's holds on a DaemonSet's pod, and Cluster Autoscaler's does not.
func (j *Judge) annotationBlockers(p *state.Pod) []events.Reason {
	var all []events.Reason
	if p.SafeToEvict == "false" && !p.Daemon {
		all = append(all, reason.Because(reason.NotSafe, "pod %s is annotated cluster-autoscaler.kubernetes.io/safe-to-evict=false",
			p.Name))
	}
	if p.DoNotDisrupt && (p.DoNotDisruptUntil == 0 || j.now < p.DoNotDisruptUntil) {
		why := reason.Because(reason.NotSafe, "pod %s is annotated karpenter.sh/do-not-disrupt", p.Name)
		why.Until = p.DoNotDisruptUntil
		all = append(all, why)
	}
	if p.SafeToEvict == "on-completion" && !p.Daemon {
		all = append(all, reason.Because(reason.OnCompletion, "pod %s is annotated safe-to-evict=on-completion and has not finished",
			p.Name))
	}
	return all
}

// jobFault says why a pod's Job would not survive its eviction.
func (j *Judge) jobFault(p *state.Pod) string {
	controller := j.cluster.ControllerOf(p)
	if controller == nil || controller.Retries == nil {
		return ""
	}
	switch retries := controller.Retries; {
	case retries.FailsByPolicy:
		return "a rule of its podFailurePolicy says so"
	case retries.PerIndex != nil && p.IndexFailures >= *retries.PerIndex:
		return "its backoffLimitPerIndex leaves this index no retry"
	case retries.Left == 0:
		return "its backoffLimit leaves no retry"
	}
	return ""
}

// controllerFault says why an evicted pod might not come back.
func (j *Judge) controllerFault(p *state.Pod) (code, why string) {
	rules := j.cluster.Settings.Eviction
	kind, _, _ := strings.Cut(p.Owner, "/")
	replicated := kind == "ReplicaSet" || kind == "ReplicationController"
	builtIn := p.OwnerGroup == "" && (replicated || kind == "StatefulSet" || kind == "Job")
	if builtIn && rules.SkipCustomControllers {
		switch controller := j.cluster.Controllers[p.Owner]; {
		case controller == nil:
			return reason.NoController, "belongs to " + p.Owner + ", which was not found"
		case replicated && controller.Replicas < rules.MinReplicas:
			return reason.FewReplicas, "belongs to " + p.Owner + ", which has fewer replicas than --min-replica-count"
		}
	}
	switch {
	case p.SafeToEvict == "true":
		return "", ""
	case p.Owner == "":
		return reason.NoController, "has no controller to recreate it"
	case !builtIn && rules.SkipCustomControllers:
		return reason.NoController, "belongs to " + p.Owner + ", and --skip-nodes-with-custom-controller-pods is on"
	}
	return "", ""
}
