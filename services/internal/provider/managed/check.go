package managed

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/pager"

	"evenkeel.dev/evenkeel/services/internal/provider"
)

// Check implements provider.Resizer.
func (p *Provider) Check(ctx context.Context, group, machine, node string) (leaving bool, err error) {
	err = p.persist(ctx, func(ctx context.Context) error {
		g, err := p.sharedLook(ctx, group)
		if err != nil {
			return err
		}
		all, err := p.ledger.read(ctx)
		if err != nil {
			return err
		}
		r := all.of(group)
		if leaving, err = r.leaving(g, machine); leaving || err != nil {
			return err
		}
		m, _ := g.find(machine) // leaving has found it
		if err := p.objection(ctx, g, *m, node); err != nil || r.spare(g) > 0 {
			return err
		}
		return g.atMinimum()
	})
	return leaving, err
}

// sharedLook shares one look among the drains of a group. Remove looks for itself.
func (p *Provider) sharedLook(ctx context.Context, group string) (live, error) {
	g, err, _ := p.listing.Do(group, func() (any, error) { return p.look(ctx, group) })
	return g.(live), err
}

// Spare implements provider.Resizer. Nothing can recall a request to the cloud, so one that was noted counts as begun.
func (p *Provider) Spare(ctx context.Context, group, machine string) (leaving bool, err error) {
	r, err := p.ledger.fence(ctx, group)
	if err != nil {
		return false, err
	}
	g, err := p.sharedLook(ctx, group)
	if _, asked := r.Removals[path.Base(machine)]; asked && errors.Is(err, provider.ErrRefused) {
		return true, nil // a listing that lacks the group says nothing of the request
	} else if err != nil {
		return false, err
	}
	return r.leaving(g, machine)
}

func (r *record) leaving(g live, machine string) (bool, error) {
	m, err := g.find(machine)
	if m == nil {
		return err == nil, err
	}
	return m.Deleting || !r.asked(*m).At.IsZero(), nil
}

// find returns neither a machine nor an error if the machine is gone.
func (g live) find(machine string) (*Machine, error) {
	name := path.Base(machine)
	if machineID(g.ID, name) != machine {
		return nil, provider.Refuse("%s is not a machine of %s", machine, g.ID)
	}
	if at := slices.IndexFunc(g.Machines, func(m Machine) bool { return m.Name == name }); at >= 0 {
		return &g.Machines[at], nil
	}
	return nil, nil
}

func (g live) atMinimum() error {
	return provider.Refuse("%s would fall below its minimum of %d", g.ID, g.bounds.Min)
}

// objection refuses the removal of a machine that is not what the order took it for.
func (p *Provider) objection(ctx context.Context, g live, m Machine, node string) error {
	switch {
	case g.barred != nil:
		return g.barred
	case node != "" && node != m.Name:
		return provider.Refuse("the node of machine %s is not %s", m.Name, node)
	case node != "" && g.RollingOut:
		return provider.Refuse("%s is rolling out", g.ID)
	case node != "":
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, p.timing.Request)
	defer cancel()
	switch nodes, err := p.nodesNamed(ctx, m.Name); {
	case err != nil:
		return err
	case len(nodes) > 0:
		return provider.Refuse("machine %s has a node now", m.Name)
	case m.Running:
		return p.sameCluster(ctx, g.all)
	}
	return nil
}

func (p *Provider) nodesNamed(ctx context.Context, name string) ([]corev1.Node, error) {
	ctx, cancel := context.WithTimeout(ctx, p.timing.Request)
	defer cancel()
	named := metav1.ListOptions{FieldSelector: fields.OneTermEqualSelector("metadata.name", name).String()}
	nodes, err := p.kube.CoreV1().Nodes().List(ctx, named)
	if err != nil {
		return nil, fmt.Errorf("look for the node of machine %s: %w", name, err)
	}
	return nodes.Items, nil
}

// sameCluster guards against a --cloud-cluster that names another cluster, all of whose machines would seem to lack nodes.
func (p *Provider) sameCluster(ctx context.Context, groups []Group) error {
	if p.ours.Load() {
		return nil
	}
	found := errors.New("found")
	nodes := pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		return p.kube.CoreV1().Nodes().List(ctx, options)
	})
	err := nodes.EachListItem(ctx, metav1.ListOptions{}, func(o runtime.Object) error {
		id := strings.ToLower(o.(*corev1.Node).Spec.ProviderID)
		if slices.ContainsFunc(groups, func(g Group) bool { return strings.HasPrefix(id, strings.ToLower(g.Spec().ProviderPrefix)) }) {
			return found
		}
		return nil
	})
	switch {
	case errors.Is(err, found):
		p.ours.Store(true)
		return nil
	case err != nil:
		return fmt.Errorf("list nodes: %w", err)
	}
	return provider.Refuse("no node here is a machine of %s, so its machines may serve another cluster; check --cloud-cluster", p.cluster)
}
