package sandbox

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strconv"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/rand"
)

// syncGroup plays the controller of a MachineDeployment, a lone MachineSet or a MachinePool.
func (s *sandbox) syncGroup(ctx context.Context, k key) error {
	group, ok := s.seen.objects[k.kind].get(k)
	if !ok {
		return s.collect(ctx, k)
	}
	if group.unreadable != nil {
		return group.unreadable
	}
	if owner := s.groupOf(group); owner != k {
		s.queue.Add(owner)
		return nil
	}
	if _, paused := group.Annotations[pausedAnnotation]; paused {
		return nil
	}
	terms, err := readTerms(group, s.Timing)
	if err != nil {
		return err
	}
	sets := []*object{group}
	if group.Kind == kindDeployment {
		if sets, err = s.syncSets(ctx, group); err != nil {
			return err
		}
	}
	// Counting from a cache that lags behind our own writes would make machines
	// twice, so the cache only says whether there is anything to do.
	if !s.settled(sets, terms) {
		if err := s.resize(ctx, group, sets, terms); err != nil {
			return err
		}
	}
	errs := []error{s.writeStatus(ctx, group)}
	for _, set := range s.seen.objects[kindSet].under(k) {
		errs = append(errs, s.writeStatus(ctx, set))
	}
	return errors.Join(errs...)
}

// collect deletes what a deleted group owned: there may be no garbage collector.
func (s *sandbox) collect(ctx context.Context, k key) error {
	orphans := append(s.seen.objects[kindSet].under(k), s.seen.objects[kindMachine].under(k)...)
	if len(orphans) == 0 {
		return nil
	}
	if _, err := s.api.get(ctx, k); !apierrors.IsNotFound(err) {
		return err
	}
	var errs []error
	for _, orphan := range orphans {
		errs = append(errs, s.api.delete(ctx, orphan))
	}
	return errors.Join(errs...)
}

// syncSets gives the newest MachineSet the replicas that older ones do not hold.
// Older ones are left as they are, which is a rollout that stands still.
func (s *sandbox) syncSets(ctx context.Context, deployment *object) ([]*object, error) {
	sets := s.seen.objects[kindSet].under(deployment.key())
	if len(sets) == 0 {
		set, err := s.api.create(ctx, kindSet, newSet(deployment), deployment)
		if err != nil {
			return nil, unlessThere(err)
		}
		return []*object{set}, nil
	}
	slices.SortFunc(sets, func(a, b *object) int { return cmp.Compare(revision(b), revision(a)) })
	wanted := deployment.replicas()
	for _, old := range sets[1:] {
		wanted = max(wanted-old.replicas(), 0)
	}
	if sets[0].replicas() == wanted {
		return sets, nil
	}
	newest := *sets[0]
	newest.Spec.Replicas, sets[0] = &wanted, &newest
	return sets, s.api.patch(ctx, &newest, fields{"spec": fields{"replicas": wanted}})
}

func revision(set *object) int {
	n, _ := strconv.Atoi(set.Annotations[revisionAnnotation]) // Without one, a set is the oldest.
	return n
}

func newSet(deployment *object) *object {
	owners := labels.Set{deploymentLabel: deployment.Name, clusterLabel: deployment.Spec.ClusterName}
	own := labels.Merge(deployment.Spec.Selector.MatchLabels, owners)
	return &object{
		ObjectMeta: metav1.ObjectMeta{
			// The name follows from the deployment, so that a repeated create is harmless.
			Name:        deployment.Name + "-" + rand.SafeEncodeString(string(deployment.UID))[:5],
			Labels:      labels.Merge(deployment.template().Metadata.Labels, own),
			Annotations: map[string]string{revisionAnnotation: "1"},
		},
		Spec: spec{
			ClusterName: deployment.Spec.ClusterName, Replicas: new(deployment.replicas()),
			Selector: metav1.LabelSelector{MatchLabels: own}, Template: deployment.Spec.Template,
		},
	}
}

func (s *sandbox) settled(sets []*object, terms terms) bool {
	var all []*object
	for _, set := range sets {
		machines := s.seen.objects[kindMachine].under(set.key())
		if len(machines) < set.replicas() || count(machines, func(m *object) bool { return !m.deleting() }) > set.replicas() {
			return false
		}
		all = append(all, machines...)
	}
	left := terms.stock - count(all, holdsStock)
	toReclaim := left < 0 && terms.reclaim
	toAnswer := slices.ContainsFunc(all, awaitsStock) && (left > 0 || !terms.silent)
	return !toReclaim && !toAnswer
}

func (s *sandbox) resize(ctx context.Context, group *object, sets []*object, terms terms) error {
	var staying []*object
	missing := map[*object]int{}
	for _, set := range sets {
		machines, err := s.api.children(ctx, kindMachine, set)
		if err != nil {
			return err
		}
		// As in Cluster API, a machine counts until it is gone.
		surplus := max(len(machines)-set.replicas(), 0)
		missing[set] = set.replicas() - len(machines)
		sortForDeletion(machines, cmp.Or(group.Spec.Deletion.Order, group.Spec.DeletePolicy, group.Spec.Strategy.RollingUpdate.DeletePolicy))
		for _, machine := range machines[:surplus] {
			if err := s.api.delete(ctx, machine); err != nil {
				return err
			}
		}
		staying = append(staying, machines[surplus:]...)
	}
	left, err := s.allot(ctx, staying, terms)
	if err != nil {
		return err
	}
	for _, set := range sets {
		for range missing[set] {
			machine := newMachine(set, group)
			if left > 0 {
				machine.Spec.ProviderID = providerScheme + machine.Name
				left--
			}
			if _, err := s.api.create(ctx, kindMachine, machine, set); err != nil {
				return err
			}
		}
	}
	return nil
}

// sortForDeletion puts machines in the order in which a MachineSet gives them up.
func sortForDeletion(machines []*object, policy string) {
	rank := func(m *object) int {
		_, marked := m.Annotations[deleteAnnotation]
		return slices.Index([]bool{m.deleting(), marked, m.Status.NodeRef.Name == "" || failed(m), true}, true)
	}
	direction := map[string]int{"Oldest": 1, "Newest": -1}[policy]
	slices.SortFunc(machines, func(a, b *object) int {
		return cmp.Or(cmp.Compare(rank(a), rank(b)), direction*a.CreationTimestamp.Compare(b.CreationTimestamp.Time), cmp.Compare(a.Name, b.Name))
	})
}

func newMachine(set, group *object) *object {
	own := labels.Merge(group.template().Metadata.Labels, set.Spec.Selector.MatchLabels)
	ownerLabel := map[string]string{kindSet: setLabel, kindPool: poolLabel}[set.Kind]
	maps.Copy(own, labels.Set{clusterLabel: set.Spec.ClusterName, ownerLabel: set.Name})
	machine := &object{
		ObjectMeta: metav1.ObjectMeta{Name: set.Name + "-" + rand.String(5), Labels: own, Finalizers: []string{finalizer}},
		Spec:       group.template().Spec,
	}
	machine.Spec.ClusterName = set.Spec.ClusterName
	return machine
}

func (s *sandbox) writeStatus(ctx context.Context, group *object) error {
	machines := s.machinesOf(group.key())
	if group.Kind == kindPool {
		ids := []string{}
		for _, machine := range machines {
			if machine.Spec.ProviderID != "" {
				ids = append(ids, machine.Spec.ProviderID)
			}
		}
		if slices.Sort(ids); !slices.Equal(ids, group.Spec.ProviderIDList) {
			if err := s.api.patch(ctx, group, fields{"spec": fields{"providerIDList": ids}}); err != nil {
				return err
			}
		}
	}
	ready := count(machines, func(m *object) bool { return m.Status.Phase == phaseRunning })
	if group.Status.Replicas == len(machines) && group.Status.ReadyReplicas == ready {
		return nil
	}
	return s.api.patch(ctx, group, fields{"status": fields{"replicas": len(machines), "readyReplicas": ready}}, "status")
}

func count(machines []*object, matches func(*object) bool) (n int) {
	for _, machine := range machines {
		if matches(machine) {
			n++
		}
	}
	return n
}
