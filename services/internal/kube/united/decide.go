package united

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/reason"
	"evenkeel.dev/evenkeel/services/internal/decide/replicas"
)

// World is what a decision is made from, beside the object itself.
type World struct {
	// Workloads are candidates from the object's namespace, of any Kind and owner.
	Workloads []*Workload
	// Pods returns the pods of the workload of that name.
	Pods     func(workload string) []*Pod
	Forecast Forecast
	Now      time.Time
}

// Decision is all that should be done about one object.
type Decision struct {
	Change events.WorkloadChange
	// Problem says which replicas no subset takes, if any.
	Problem string
	// Writes are ordered so that subsets grow before others shrink.
	Writes []Write
	// Obsolete are workloads that no subset accounts for.
	Obsolete []*Workload
	Labels   []PodLabel
	// Blockers are broken pods of an old revision, which their StatefulSet would wait on for ever.
	Blockers []*Pod
	Status   Status
	// Next is when the next timer is due, or zero.
	Next time.Time
}

// Write creates or updates one subset's workload.
type Write struct {
	Subset string
	Object *unstructured.Unstructured
	Create bool
	// Reshape says that more changes than the count, the partition and the owner.
	Reshape bool

	growth int
}

// PodLabel is a new value for a pod's ReservedLabel.
type PodLabel struct{ Pod, Reserved string }

type decider struct {
	*Checked
	World
	members []*member
	out     Decision
}

// member is a subset with all that is known of it.
type member struct {
	Subset
	workload *Workload
	pods     []*Pod // the active ones, oldest first
	share    replicas.Subset
	status   SubsetStatus
	awaiting int
	// late says that the subset was added to an object that already ran others.
	late bool
}

// Preview decodes, checks and decides, for a caller that writes no status.
func Preview(data []byte, w World) (*Decision, error) {
	d, err := Decode(data)
	if err != nil {
		return nil, err
	}
	checked, err := Check(d)
	if err != nil {
		return nil, err
	}
	return Decide(checked, w)
}

// Decide shares out the replicas. It fails if the subsets' counts do not suit the total.
func Decide(c *Checked, w World) (*Decision, error) {
	d := &decider{Checked: c, World: w}
	d.gather()
	strategy := c.Spec.strategy()
	shares := make([]replicas.Subset, len(d.members))
	for i, m := range d.members {
		if strategy == replicas.Fixed {
			m.status.Conditions = nil
		} else {
			d.assess(m)
		}
		shares[i] = m.share
	}
	counts, err := replicas.Allocate(c.Spec.total(), shares, strategy)
	if err != nil {
		return nil, fmt.Errorf("spec.topology.%w", err)
	}
	for i, m := range d.members {
		if err := d.resize(m, counts[i]); err != nil {
			return nil, fmt.Errorf("spec.template.%s: %w", c.WorkloadKind.Field, err)
		}
		if strategy == replicas.Reserving {
			d.release(m)
		}
		d.unblock(m)
	}
	slices.SortStableFunc(d.out.Writes, func(a, b Write) int { return cmp.Compare(b.growth, a.growth) })
	d.explain()
	d.summarise()
	return &d.out, nil
}

// gather gives each subset its workload: the oldest that it owns or may adopt.
func (d *decider) gather() {
	named := map[string]*member{}
	for _, s := range d.Spec.Topology.Subsets {
		m := &member{Subset: s, status: SubsetStatus{Name: s.Name}}
		m.share = replicas.Subset{Name: s.Name, Replicas: s.Replicas, Min: s.MinReplicas, Max: s.MaxReplicas}
		if i := slices.IndexFunc(d.Status.SubsetStatuses, func(old SubsetStatus) bool { return old.Name == s.Name }); i >= 0 {
			m.status.Conditions = slices.Clone(d.Status.SubsetStatuses[i].Conditions)
		} else {
			m.late = len(d.Status.SubsetStatuses) > 0
		}
		d.members, named[s.Name] = append(d.members, m), m
	}
	for _, w := range slices.SortedFunc(slices.Values(d.Workloads), d.ownedAndOldestFirst) {
		m := named[w.Labels[SubsetLabel]]
		switch {
		case w.DeletionTimestamp != nil || (!d.owns(w) && !d.mayAdopt(w)):
		case m != nil && m.workload == nil && w.Kind == d.WorkloadKind:
			m.workload, m.share.Current, m.pods = w, w.size(), d.activePods(w)
		case d.owns(w):
			d.out.Obsolete = append(d.out.Obsolete, w)
		}
	}
}

func (d *decider) ownedAndOldestFirst(a, b *Workload) int {
	switch {
	case d.owns(a) == d.owns(b):
		return cmp.Or(a.CreationTimestamp.Compare(b.CreationTimestamp.Time), cmp.Compare(a.Name, b.Name))
	case d.owns(a):
		return -1
	}
	return 1
}

// owns goes by name where a UID is missing, as it is in a manifest yet to be applied.
func (d *decider) owns(w *Workload) bool {
	owner := metav1.GetControllerOfNoCopy(w)
	return owner != nil && owner.Kind == d.Kind && owner.Name == d.Name && (d.UID == "" || owner.UID == d.UID)
}

func (d *decider) mayAdopt(w *Workload) bool {
	return metav1.GetControllerOfNoCopy(w) == nil && d.Selector.Matches(labels.Set(w.Labels))
}

func (d *decider) activePods(w *Workload) (pods []*Pod) {
	for _, pod := range d.Pods(w.Name) {
		if pod.Active && d.Selector.Matches(labels.Set(pod.Labels)) {
			pods = append(pods, pod)
		}
	}
	slices.SortFunc(pods, func(a, b *Pod) int { return cmp.Or(a.Created.Compare(b.Created), cmp.Compare(a.Name, b.Name)) })
	return pods
}

func (d *decider) resize(m *member, count int) error {
	m.status.Replicas = count
	if d.partitioned() {
		m.status.Partition = min(count, int(d.Spec.UpdateStrategy.ManualUpdate.Partitions[m.Name]))
	}
	w, err := d.write(m.Subset, m.workload, count, m.status.Partition)
	if err == nil && (w.Create || !equality.Semantic.DeepEqual(w.Object, m.workload.Object)) {
		d.out.Writes = append(d.out.Writes, w)
	}
	return err
}

// unblock finds the pods that stall a StatefulSet's rollout. It waits until the
// StatefulSet has taken up the new revision, or they would come back as they were.
func (d *decider) unblock(m *member) {
	w := m.workload
	if w == nil || w.Kind != statefulSet || !d.partitioned() {
		return
	}
	takenUp := w.Labels[RevisionLabel] == d.Revision && w.Status.ObservedGeneration == w.Generation
	if held := w.Spec.UpdateStrategy.RollingUpdate.Partition; !takenUp || held == nil || held.IntValue() != m.status.Partition {
		return
	}
	for _, pod := range m.pods {
		ordinal, err := strconv.Atoi(strings.TrimPrefix(pod.Name, w.Name+"-"))
		if err == nil && ordinal-w.Spec.Ordinals.Start >= m.status.Partition && !pod.Ready && pod.Labels[RevisionLabel] != d.Revision {
			d.out.Blockers = append(d.out.Blockers, pod)
		}
	}
}

func (d *decider) explain() {
	change := events.WorkloadChange{Workload: d.ID()}
	var shares []string
	for _, m := range d.members {
		change.Subsets = append(change.Subsets, events.SubsetChange{Name: m.Name, From: m.share.Current, To: m.status.Replicas})
		change.From += m.share.Current
		change.To += m.status.Replicas
		shares = append(shares, fmt.Sprintf("%s %d", m.Name, m.status.Replicas))
		change.Reasons = append(change.Reasons, d.remarks(m)...)
	}
	for _, w := range d.out.Obsolete {
		change.From += w.size()
		change.Reasons = append(change.Reasons,
			reason.Because(reason.Allocated, "%s %s belongs to no subset, so it is deleted", w.Kind.Name, w.Name))
	}
	total := d.Spec.total()
	summary := reason.Because(reason.Allocated, "the total of %d is shared as %s", total, strings.Join(shares, ", "))
	change.Reasons = slices.Insert(change.Reasons, 0, summary)
	if change.To < total {
		d.out.Problem = fmt.Sprintf("every subset has a fixed count, and they add up to %d of %d replicas: %d will not run",
			change.To, total, total-change.To)
		change.Reasons = append(change.Reasons, reason.Because(reason.Unallocated, "%s", d.out.Problem))
	}
	d.out.Change = change
}

func (d *decider) remarks(m *member) (all []events.Reason) {
	if mark := m.mark(); mark != nil {
		all = append(all, reason.Because(reason.Overflow, "%s overflows: %s", m.Name, mark.Message))
	}
	if m.awaiting > 0 {
		all = append(all, reason.Because(reason.AwaitingNodes, "%s keeps %s, for which nodes are coming",
			m.Name, reason.Count(m.awaiting, "pending pod")))
	}
	if !d.partitioned() && d.Spec.UpdateStrategy.ManualUpdate.Partitions[m.Name] > 0 {
		all = append(all, reason.Because(reason.IgnoredField, "the partition of %s has no effect: its %s has none", m.Name, d.WorkloadKind.Name))
	}
	return all
}

// before says whether a timer is still running, and if so has the decision made again at its end.
func (d *decider) before(end time.Time) bool {
	if !d.Now.Before(end) {
		return false
	}
	if d.out.Next.IsZero() || end.Before(d.out.Next) {
		d.out.Next = end
	}
	return true
}
