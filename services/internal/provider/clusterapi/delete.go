package clusterapi

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"

	"evenkeel.dev/evenkeel/services/internal/provider"
)

// deploymentKey reads the ID of a MachineDeployment, which need not exist.
func (s scope) deploymentKey(id string) (key, error) {
	parts := strings.Split(id, "/")
	if len(parts) != 3 || parts[0] != kindDeployment || parts[1] == "" || parts[2] == "" {
		return key{}, provider.Refuse("%q is not a MachineDeployment", id)
	}
	if watched := s.namespaces(); watched[0] != metav1.NamespaceAll && !slices.Contains(watched, parts[1]) {
		return key{}, provider.Refuse("--node-group-auto-discovery does not cover %s", id)
	}
	return key{s.apiGroup, kindDeployment, parts[1], parts[2]}, nil
}

// Delete implements provider.Creator. The MachineDeployment goes first, so a group that stays is whole.
func (p *Provider) Delete(ctx context.Context, group string) error {
	k, err := p.deploymentKey(group)
	if err != nil {
		return err
	}
	release, err := p.removals.Hold(ctx, group)
	if err != nil {
		return err
	}
	defer release()
	l := leftovers{p, k.namespace}
	var deleted []*object
	err = retryWrite(ctx, func() error {
		found, err := p.get(ctx, kindDeployment, k.namespace, k.name)
		if found == nil {
			return err
		}
		deleted = []*object{found}
		return l.deleteIfEmpty(ctx, found)
	})
	if err == nil {
		err = retryWrite(ctx, func() error { return l.clear(ctx, k.name, deleted...) })
	}
	if err != nil && !errors.Is(err, provider.ErrRefused) {
		return fmt.Errorf("delete %s: %w", group, err)
	}
	return err
}

// leftovers deletes what we created in one namespace.
type leftovers struct {
	*Provider
	namespace string
}

// deleteIfEmpty names the version of the group that it has checked, so that a resize or an adoption in between stops it.
func (l leftovers) deleteIfEmpty(ctx context.Context, group *object) error {
	if originOf(group) == nil {
		return provider.Refuse("evenkeel did not create %s, or it has been adopted", group.id())
	}
	if group.deleting() {
		return nil
	}
	v, err := l.view(ctx, group.id())
	switch {
	case err != nil:
		return err
	case v.barred != nil:
		return v.barred
	case group.replicas() > 0 || v.live.least > 0 || v.replicasInSets() > 0 || len(v.machines) > 0:
		return provider.Refuse("%s is not empty, or has a minimum above 0", group.id())
	}
	unchanged := &metav1.Preconditions{UID: &group.UID, ResourceVersion: &group.ResourceVersion}
	return unlessGone(v.live.client.Delete(ctx, group.Name, metav1.DeleteOptions{Preconditions: unchanged}))
}

func unlessGone(err error) error {
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}

// clear deletes the templates that we copied for a group, if that is gone or going and nothing else uses them.
// Their kinds are those that the namespace's groups use, or the given ones did.
func (l leftovers) clear(ctx context.Context, name string, deleted ...*object) error {
	deployments, err := l.list(ctx, kindDeployment, l.namespace, "")
	if err != nil || slices.ContainsFunc(deployments, func(o *object) bool { return o.Name == name && !o.deleting() }) {
		return err
	}
	templates, err := l.copied(ctx, slices.Concat(deployments, deleted), createdKey+"="+name)
	if err != nil || len(templates) == 0 {
		return err
	}
	machineSets, err := l.list(ctx, kindSet, l.namespace, "")
	if err != nil {
		return err
	}
	used := sets.New[key]()
	for _, o := range slices.Concat(deployments, machineSets) {
		if own := o.Kind == kindDeployment && o.Name == name || o.owner(kindDeployment) == name; !own {
			used.Insert(family{group: o}.templates()...)
		}
	}
	for k, template := range templates {
		if used.Has(k) {
			continue
		}
		if err := l.deleteTemplate(ctx, k, template); err != nil {
			return err
		}
	}
	return nil
}

func (l leftovers) deleteTemplate(ctx context.Context, k key, template *unstructured.Unstructured) error {
	// While clusterctl moves a cluster, it is paused, and templates come before their groups.
	cluster, err := l.get(ctx, kindCluster, k.namespace, template.GetLabels()[l.key(clusterNameKey)])
	if err != nil && !apierrors.IsForbidden(err) {
		return err
	}
	if cluster != nil && cluster.Spec.Paused {
		return nil
	}
	client, err := l.clientOf(ctx, k)
	if err != nil {
		return err
	}
	return unlessGone(client.Delete(ctx, k.name, *metav1.NewPreconditionDeleteOptions(string(template.GetUID()))))
}

// copied lists our templates for the clusters of these groups. It passes over the kinds that we may not list.
func (l leftovers) copied(ctx context.Context, groups []*object, selector string) (map[key]*unstructured.Unstructured, error) {
	kinds, clusters := sets.New[key](), sets.New[string]()
	for _, group := range groups {
		if !l.discovers(group) {
			continue
		}
		clusters.Insert(l.clusterOf(group))
		for _, k := range (family{group: group}).templates() {
			kinds.Insert(key{k.apiGroup, k.kind, k.namespace, ""})
		}
	}
	found := map[key]*unstructured.Unstructured{}
	for kind := range kinds {
		client, err := l.clientOf(ctx, kind)
		if errors.Is(err, errNotInstalled) {
			continue
		} else if err != nil {
			return nil, err
		}
		list, err := client.List(ctx, metav1.ListOptions{LabelSelector: selector})
		if apierrors.IsForbidden(err) {
			continue
		} else if err != nil {
			return nil, err
		}
		for _, u := range list.Items {
			if labels := u.GetLabels(); labels[createdKey] == u.GetName() && clusters.Has(labels[l.key(clusterNameKey)]) {
				found[key{kind.apiGroup, kind.kind, u.GetNamespace(), u.GetName()}] = &u
			}
		}
	}
	return found, nil
}

// clearAll deletes the templates that a crash left without their group. Its namespace may be all.
func (l leftovers) clearAll(ctx context.Context) error {
	deployments, err := l.list(ctx, kindDeployment, l.namespace, "")
	if err != nil {
		return err
	}
	templates, err := l.copied(ctx, deployments, createdKey)
	if err != nil {
		return err
	}
	orphaned := sets.New[key]()
	for k := range templates {
		orphaned.Insert(key{l.apiGroup, kindDeployment, k.namespace, k.name})
	}
	for _, o := range deployments {
		if !o.deleting() {
			orphaned.Delete(o.key())
		}
	}
	for group := range orphaned {
		release, err := l.removals.Hold(ctx, group.id())
		if err != nil {
			return err
		}
		err = leftovers{l.Provider, group.namespace}.clear(ctx, group.name)
		if release(); err != nil {
			return err
		}
	}
	return nil
}
