package united

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/reason"
	"evenkeel.dev/evenkeel/services/internal/decide/replicas"
)

// The types of an object's conditions.
const (
	valid       = "SpecValid"
	allocated   = "ReplicasAllocated"
	provisioned = "SubsetProvisioned"
	written     = "SubsetUpdated"
	rolledOut   = "UnitedDeploymentUpdated"
)

// summarise builds the status, as it stands once the decision's writes have succeeded.
func (d *decider) summarise() {
	s := Status{
		ObservedGeneration: d.Generation, LabelSelector: d.Selector.String(), CurrentRevision: d.Status.CurrentRevision,
		UpdateStatus:   UpdateStatus{UpdatedRevision: d.Revision, CurrentPartitions: map[string]int{}},
		SubsetReplicas: map[string]int{}, Conditions: slices.Clone(d.Status.Conditions),
	}
	if d.Spec.strategy() == replicas.Reserving {
		s.LabelSelector += "," + ReservedLabel + "=false" // keeps reserved pods out of an HPA's average
	}
	outdated := false
	for _, m := range d.members {
		outdated = s.add(m, d.Revision) || outdated
	}
	if s.CurrentRevision == "" || (!outdated && s.UpdatedReadyReplicas >= s.Replicas) {
		s.CurrentRevision = d.Revision
	}
	d.set(&s.Conditions, valid, true, "Valid", "")
	d.set(&s.Conditions, provisioned, true, "Provisioned", "")
	d.set(&s.Conditions, written, true, "Updated", "")
	if d.out.Problem == "" {
		d.set(&s.Conditions, allocated, true, reason.Allocated, "")
	} else {
		d.set(&s.Conditions, allocated, false, reason.Unallocated, d.out.Problem)
	}
	if s.CurrentRevision == d.Revision {
		d.set(&s.Conditions, rolledOut, true, "UnitedDeploymentRevisionUpdated", "every pod is of revision "+d.Revision)
	} else {
		d.set(&s.Conditions, rolledOut, false, "UnitedDeploymentRevisionUpdating", "not every pod is ready on revision "+d.Revision)
	}
	d.out.Status = s
}

// add counts a subset in, and says whether it has pods of another revision.
func (s *Status) add(m *member, revision string) (outdated bool) {
	if m.workload != nil {
		m.status.ReadyReplicas = m.workload.Status.ReadyReplicas
		s.Replicas += max(0, m.workload.Status.Replicas-m.status.ReservedPods)
	}
	s.ReadyReplicas += m.status.ReadyReplicas
	s.ReservedPods += m.status.ReservedPods
	s.SubsetReplicas[m.Name] = m.status.Replicas
	s.UpdateStatus.CurrentPartitions[m.Name] = m.status.Partition
	s.SubsetStatuses = append(s.SubsetStatuses, m.status)
	for _, pod := range m.pods {
		if pod.Labels[RevisionLabel] != revision {
			outdated = true
			continue
		}
		s.UpdatedReplicas++
		if pod.Ready {
			s.UpdatedReadyReplicas++
		}
	}
	return outdated
}

// Refuse returns the object's status with word that its spec is not acted on.
func (d *Deployment) Refuse(why error, now time.Time) Status {
	s := d.Status
	s.ObservedGeneration, s.Conditions = d.Generation, slices.Clone(s.Conditions)
	setCondition(&s.Conditions, valid, false, reason.InvalidSpec, why.Error(), now)
	return s
}

// Fail notes in the status that the decision could not be carried out.
func (d *Decision) Fail(old Status, why error, now time.Time) {
	kind := written
	if slices.ContainsFunc(d.Writes, func(w Write) bool { return w.Create }) {
		kind = provisioned
	}
	if was := meta.FindStatusCondition(old.Conditions, kind); was != nil {
		*meta.FindStatusCondition(d.Status.Conditions, kind) = *was // a repeated failure is no transition
	}
	setCondition(&d.Status.Conditions, kind, false, "Failed", why.Error(), now)
	d.Status.ObservedGeneration = old.ObservedGeneration
}

// Partial returns the change as far as the first done of Writes, and then of Obsolete, make it.
func (d *Decision) Partial(done int) events.WorkloadChange {
	change := d.Change
	change.Subsets = slices.Clone(change.Subsets)
	for _, w := range d.Writes[min(done, len(d.Writes)):] {
		change.To -= w.growth
		change.Subsets[slices.IndexFunc(change.Subsets, func(s events.SubsetChange) bool { return s.Name == w.Subset })].To -= w.growth
	}
	for _, w := range d.Obsolete[max(0, done-len(d.Writes)):] {
		change.To += w.size()
	}
	if all := len(d.Writes) + len(d.Obsolete); done < all {
		why := reason.Because(reason.Allocated, "%d of %d workloads are changed so far; the others are tried again", done, all)
		change.Reasons = slices.Concat([]events.Reason{why}, change.Reasons)
	}
	return change
}

func (d *decider) set(all *[]metav1.Condition, kind string, holds bool, code, message string) {
	setCondition(all, kind, holds, code, message, d.Now)
}

func setCondition(all *[]metav1.Condition, kind string, holds bool, code, message string, now time.Time) {
	c := metav1.Condition{Type: kind, Status: metav1.ConditionFalse, Reason: code, Message: message, LastTransitionTime: metav1.NewTime(now)}
	if holds {
		c.Status = metav1.ConditionTrue
	}
	meta.SetStatusCondition(all, c)
}
