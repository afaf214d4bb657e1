package clusterapi

import (
	"context"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"evenkeel.dev/evenkeel/services/internal/provider"
)

var errShort = fmt.Errorf("%w: the group has fewer Machines than replicas, so a lower count would delete none", provider.ErrRefused)

// view is a group and its Machines, read from the API server in that order.
type view struct {
	scope
	family
	live liveGroup
	// barred says why we may not resize the group, if we may not.
	barred error
	// all holds the Machines by ID.
	all map[string]*object
}

func (p *Provider) view(ctx context.Context, group string) (view, error) {
	g, err := p.fetch(ctx, p.removing, group)
	if err != nil {
		return view{}, err
	}
	kinds := []string{kindMachine}
	if g.Kind == kindDeployment {
		kinds = []string{kindSet, kindMachine}
	}
	var objects []*object
	for _, kind := range kinds {
		listed, err := p.list(ctx, kind, g.Namespace, labels.Set(g.Spec.Selector.MatchLabels).String())
		if err != nil {
			return view{}, err
		}
		objects = append(objects, listed...)
	}
	cluster, err := p.get(ctx, kindCluster, g.Namespace, p.clusterOf(g.object))
	if err != nil && !apierrors.IsForbidden(err) {
		return view{}, err
	}
	v := view{scope: p.scope, family: newCatalog(objects).family(g.object), live: g, all: map[string]*object{}}
	v.barred = p.admit(&v.live, v.family, cluster)
	for _, m := range v.machines {
		v.all[machineID(m)] = m
	}
	return v, nil
}

// viewToShrink also bars a group whose template is missing.
func (p *Provider) viewToShrink(ctx context.Context, group string) (view, error) {
	v, err := p.view(ctx, group)
	if err != nil || v.barred != nil {
		return v, err
	}
	exists, err := p.lookUpTemplates(ctx, v.family)
	if why := v.missingTemplate(exists); why != "" {
		v.barred = provider.Refuse("%s is left alone: %s", group, why)
	}
	return v, err
}

// list returns nothing for a kind that is not installed.
func (p *Provider) list(ctx context.Context, kind, namespace, selector string) ([]*object, error) {
	client, err := p.resource(ctx, p.removing, kind, namespace)
	if err != nil {
		return nil, err
	}
	var objects []*object
	for options := (metav1.ListOptions{LabelSelector: selector, Limit: 500}); ; {
		page, err := client.List(ctx, options)
		if apierrors.IsNotFound(err) {
			return nil, nil
		} else if err != nil {
			return nil, err
		}
		for i := range page.Items {
			objects = append(objects, p.decode(&page.Items[i]))
		}
		if options.Continue = page.GetContinue(); options.Continue == "" {
			return objects, nil
		}
	}
}

// get returns nil for an object that does not exist.
func (p *Provider) get(ctx context.Context, kind, namespace, name string) (*object, error) {
	client, err := p.resource(ctx, p.removing, kind, namespace)
	if err != nil || name == "" {
		return nil, err
	}
	u, err := client.Get(ctx, name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return p.decode(u), nil
}

// active returns the Machines that are not being deleted.
func (v view) active() []*object {
	return slices.DeleteFunc(slices.Clone(v.machines), (*object).deleting)
}

// marked returns the active Machines that carry our mark.
func (v view) marked() []*object {
	return slices.DeleteFunc(v.active(), func(m *object) bool { return !ours(m) })
}

// owesDeletion says whether Cluster API has yet to delete a Machine for a lower count.
func (v view) owesDeletion() bool {
	wanted := v.group.replicas()
	if len(v.sets) > 0 {
		wanted = min(wanted, v.replicasInSets())
	}
	return len(v.active()) > wanted
}

// objection says why lowering the count might not delete this Machine, after the
// others that are to go with it, or why it must not go.
func (v view) objection(machine, node string, others []*object) error {
	m, active := v.all[machine], v.active()
	left := min(v.group.replicas(), len(active)-len(others)) - 1
	if len(v.marked()) == 0 {
		left = v.group.replicas() - len(others) - 1
	}
	otherMarked := slices.IndexFunc(active, func(other *object) bool {
		_, marked := other.Annotations[v.key(deleteKey)]
		return marked && other != m && !ours(other) && !slices.Contains(others, other)
	})
	switch {
	case v.barred != nil:
		return v.barred
	case !deletesMarked(v.group):
		return provider.Refuse("the provider of %s might delete another Machine; if it honours %s, annotate the pool %s=true",
			v.group.id(), v.key(deleteKey), vouchKey)
	case m.fault != "":
		return provider.Refuse("Machine %s %s", machine, m.fault)
	case m.Status.NodeRef.Name != node && node == "":
		return provider.Refuse("Machine %s has a node now, %s", machine, m.Status.NodeRef.Name)
	case m.Status.NodeRef.Name != node:
		return provider.Refuse("Machine %s does not name %s as its node", machine, node)
	case left < v.live.least:
		return provider.Refuse("%s would go under its minimum of %d", v.group.id(), v.live.least)
	case v.rollingOut() && (node != "" || !v.onlyNewestSetCounts()):
		return provider.Refuse("%s is rolling out, so Cluster API might shrink another MachineSet", v.group.id())
	case otherMarked >= 0:
		return provider.Refuse("Machine %s is annotated %s, so Cluster API might delete that one instead",
			machineID(active[otherMarked]), v.key(deleteKey))
	case len(active) < v.group.replicas() || v.setIsShort(m):
		return errShort
	}
	return nil
}

// onlyNewestSetCounts says that all that is left of a rollout is Machines on their way out.
func (v view) onlyNewestSetCounts() bool {
	return !slices.ContainsFunc(v.oldSets(), func(set *object) bool {
		return set.replicas() > 0 || slices.ContainsFunc(v.active(), func(m *object) bool { return m.owner(kindSet) == set.Name })
	})
}
