package clusterapi

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/util/retry"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/provider"
	"evenkeel.dev/evenkeel/services/internal/service/async"
)

var errNameInUse = errors.New("an earlier object of that name is still being deleted")

// Create implements provider.Creator. The MachineDeployment comes last, so a group that shows is whole.
func (p *Provider) Create(ctx context.Context, order events.CreateGroup) error {
	group, err := p.deploymentKey(order.NodeGroup)
	if err == nil && group.name != order.Name {
		err = provider.Refuse("%s is not named %s", order.NodeGroup, order.Name)
	}
	if err := cmp.Or(provider.CheckCreation(order), err); err != nil {
		return err
	}
	release, err := p.removals.Hold(ctx, order.NodeGroup)
	if err != nil {
		return err
	}
	defer release()
	c := creation{Provider: p, order: order, group: group}
	for err = c.persist(ctx); errors.Is(err, errNameInUse) && async.Sleep(ctx, time.Second) == nil; {
		err = c.persist(ctx)
	}
	if err != nil && ctx.Err() == nil {
		if left := (leftovers{p, group.namespace}).clear(ctx, group.name); left != nil {
			p.logger.Warn("cannot delete the templates of a group that was not created", "group", order.NodeGroup, "error", left)
		}
	}
	return provider.CreationError(order.NodeGroup, err)
}

// creation is one call of Create.
type creation struct {
	*Provider
	order events.CreateGroup
	group key
}

func (c creation) persist(ctx context.Context) error {
	passes := func(err error) bool {
		raced := apierrors.IsAlreadyExists(err) || apierrors.IsConflict(err)
		return ctx.Err() == nil && !errors.Is(err, errNameInUse) && (raced || uncertain(err))
	}
	return retry.OnError(attempts, passes, func() error { return c.attempt(ctx) })
}

func (c creation) attempt(ctx context.Context) error {
	if whole, err := c.exists(ctx); whole || err != nil {
		return err
	}
	objects, err := c.copies(ctx)
	if err != nil {
		return err
	}
	for _, u := range objects {
		if err := c.ensure(ctx, u); err != nil {
			return err
		}
	}
	return nil
}

// exists says whether an earlier call has made the group and its templates.
func (c creation) exists(ctx context.Context) (bool, error) {
	found, err := c.get(ctx, kindDeployment, c.group.namespace, c.group.name)
	if found == nil {
		return false, err
	}
	switch origin := originOf(found); {
	case origin == nil || origin.Offering != c.order.Offering || !c.discovers(found):
		return false, provider.Refuse("%s exists, and is not the group that evenkeel would create", c.order.NodeGroup)
	case found.deleting():
		return false, errNameInUse
	}
	templates, err := c.lookUpTemplates(ctx, family{group: found})
	return err == nil && !slices.Contains(slices.Collect(maps.Values(templates)), false), err
}

// copies returns the objects to create, in order.
func (c creation) copies(ctx context.Context) ([]*unstructured.Unstructured, error) {
	source, model, err := c.readModel(ctx)
	if err != nil {
		return nil, err
	}
	copier := copier{c.scope, c.order, model}
	template, err := c.read(ctx, model.infrastructure())
	if err != nil {
		return nil, err
	}
	infrastructure, err := copier.infrastructure(template)
	if err != nil {
		return nil, err
	}
	bootstrap, err := c.bootstrap(ctx, copier)
	if err != nil {
		return nil, err
	}
	deployment, err := copier.deployment(source, bootstrap != nil)
	if err == nil && !c.discovers(c.decode(deployment.DeepCopy())) {
		err = provider.Refuse("--node-group-auto-discovery would not cover a copy of %s", c.order.Model)
	}
	all := []*unstructured.Unstructured{infrastructure, bootstrap, deployment}
	return slices.DeleteFunc(all, func(u *unstructured.Unstructured) bool { return u == nil }), err
}

func (c creation) readModel(ctx context.Context) (*unstructured.Unstructured, *object, error) {
	at, err := c.deploymentKey(c.order.Model)
	if err != nil {
		return nil, nil, err
	}
	source, err := c.read(ctx, at)
	if err != nil {
		return nil, nil, err
	}
	model := liveGroup{object: c.decode(source.DeepCopy())}
	cluster, err := c.get(ctx, kindCluster, at.namespace, c.clusterOf(model.object))
	switch {
	case err != nil && !apierrors.IsForbidden(err):
		return nil, nil, err
	case at.namespace != c.group.namespace || ourCreation(model.object):
		return nil, nil, provider.Refuse("%s is no model for %s", c.order.Model, c.order.NodeGroup)
	}
	return source, model.object, c.admit(&model, family{group: model.object}, cluster)
}

// bootstrap returns nil if the new group can share the model's.
func (c creation) bootstrap(ctx context.Context, copier copier) (*unstructured.Unstructured, error) {
	at := copier.model.hardwareSource().bootstrap
	// A topology deletes a template once its own group has moved on from it.
	rotates := at.name != "" && slices.ContainsFunc(slices.Collect(maps.Keys(copier.model.Labels)), c.ofTopology)
	switch {
	case at.kind == kindKubeadm:
	case len(c.order.Labels)+len(c.order.Taints) > 0:
		return nil, provider.Refuse("%s has no %s, so its nodes cannot be given labels or taints", c.order.Model, kindKubeadm)
	case !rotates:
		return nil, nil
	}
	template, err := c.read(ctx, at)
	if err != nil {
		return nil, err
	}
	copied := copier.blank(template)
	if at.kind == kindKubeadm {
		if err := copier.register(copied); err != nil {
			return nil, provider.Refuse("%s cannot be read: %v", at.id(), err)
		}
	}
	if !rotates && reflect.DeepEqual(copied.Object["spec"], template.Object["spec"]) {
		return nil, nil
	}
	return copied, nil
}

func (c creation) read(ctx context.Context, k key) (*unstructured.Unstructured, error) {
	client, err := c.clientOf(ctx, k)
	if err != nil {
		return nil, err
	}
	u, err := client.Get(ctx, k.name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil, provider.Refuse("%s does not exist", k.id())
	}
	return u, err
}

// ensure creates an object, unless an earlier call has.
func (c creation) ensure(ctx context.Context, u *unstructured.Unstructured) error {
	k := key{u.GroupVersionKind().Group, u.GetKind(), u.GetNamespace(), u.GetName()}
	client, err := c.clientOf(ctx, k)
	if err != nil {
		return err
	}
	_, err = client.Create(ctx, u, metav1.CreateOptions{FieldManager: fieldManager})
	if !apierrors.IsAlreadyExists(err) {
		return err
	}
	found, readErr := client.Get(ctx, k.name, metav1.GetOptions{})
	switch {
	case readErr != nil:
		return err // it may have gone since
	case found.GetLabels()[createdKey] != c.order.Name:
		return provider.Refuse("%s exists, and evenkeel did not create it", k.id())
	case found.GetDeletionTimestamp() != nil:
		return errNameInUse
	}
	return nil
}

// clientOf returns a client for an object of any kind.
func (p *Provider) clientOf(ctx context.Context, k key) (dynamic.ResourceInterface, error) {
	if k.apiGroup == p.apiGroup && slices.Contains(ownKinds, k.kind) {
		return p.resource(ctx, p.creating, k.kind, k.namespace)
	}
	kinds, err := p.served(ctx, k.apiGroup, "")
	if resource, installed := kinds[k.kind]; installed || err != nil {
		return p.creating.Resource(resource).Namespace(k.namespace), err
	}
	return nil, fmt.Errorf("%w: %s.%s", errNotInstalled, k.kind, k.apiGroup)
}
