package clusterapi

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/util/retry"

	"evenkeel.dev/evenkeel/services/internal/provider"
)

const fieldManager = "evenkeel"

// attempts paces the retries of one step, for about 5 seconds.
var attempts = wait.Backoff{Duration: 10 * time.Millisecond, Factor: 1.4, Jitter: 0.5, Steps: 16}

// liveGroup is a managed group as the API server has it now.
type liveGroup struct {
	*object
	least, most int
	client      dynamic.ResourceInterface
}

// Grow implements provider.Resizer, with one read and one write.
func (p *Provider) Grow(ctx context.Context, group string, from, to int) error {
	ctx, cancel := context.WithTimeout(ctx, 3*requestTimeout)
	defer cancel()
	var unanswered bool
	var lastGeneration int64
	err := retryWrite(ctx, func() error {
		g, err := p.managed(ctx, p.growing, group)
		switch {
		case err != nil:
			return err
		case to <= from:
			return provider.Refuse("%d to %d is no growth", from, to)
		case g.replicas() == to:
			return nil // by an earlier attempt, whose answer was lost
		case g.replicas() != from:
			return provider.Refuse("the size of %s is %d, not %d", group, g.replicas(), from)
		case unanswered && g.Generation != lastGeneration:
			return provider.Refuse("%s has changed since a request that got no answer, so it may have grown and shrunk", group)
		case to > g.most:
			return provider.Refuse("%d is over the maximum of %s, which is %d", to, group, g.most)
		}
		lastGeneration = g.Generation
		err = p.scale(ctx, g, to, types.JSONPatchType, growthPatch(from, to))
		unanswered = unanswered || uncertain(err) && !apierrors.IsTooManyRequests(err)
		return err
	})
	return provider.GrowthError(group, err, unanswered) // a shortage can come from an admission webhook
}

// growthPatch tests the count and not the resourceVersion, so that writes to the status cannot fail it.
func growthPatch(from, to int) []byte {
	spec := "{}" // how a Scale says 0
	if from > 0 {
		spec = fmt.Sprintf(`{"replicas":%d}`, from)
	}
	return fmt.Appendf(nil, `[{"op":"test","path":"/spec","value":%s},{"op":"add","path":"/spec/replicas","value":%d}]`, spec, to)
}

// retryWrite repeats a read and a write while that is overtaken or gets no answer.
func retryWrite(ctx context.Context, attempt func() error) error {
	return retry.OnError(attempts, func(err error) bool { return ctx.Err() == nil && (overtaken(err) || uncertain(err)) }, attempt)
}

// overtaken says that a write's precondition may have failed. A failed test of a JSON patch counts as invalid.
func overtaken(err error) bool {
	_, named := apierrors.StatusCause(err, metav1.CauseTypeFieldValueInvalid)
	return apierrors.IsConflict(err) || apierrors.IsInvalid(err) && !named
}

// uncertain says that a request got no verdict, so a write may or may not have been made.
func uncertain(err error) bool {
	var status apierrors.APIStatus
	if errors.As(err, &status) {
		return status.Status().Code >= 500 || apierrors.IsTooManyRequests(err)
	}
	return err != nil && !errors.Is(err, provider.ErrRefused) && !errors.Is(err, errNotInstalled)
}

// setReplicas writes a count, unless the object has changed since it was read.
func (p *Provider) setReplicas(ctx context.Context, g liveGroup, to int, dryRun ...string) error {
	patch := fmt.Appendf(nil, `{"metadata":{"resourceVersion":%q},"spec":{"replicas":%d}}`, g.ResourceVersion, to)
	return p.scale(ctx, g, to, types.MergePatchType, patch, dryRun...)
}

// scale applies a patch to a group's /scale, or where only update is allowed, sets the count of that version.
func (p *Provider) scale(ctx context.Context, g liveGroup, to int, kind types.PatchType, patch []byte, dryRun ...string) error {
	var patchErr error
	if !p.putScale.Load() {
		_, patchErr = g.client.Patch(ctx, g.Name, kind, patch, metav1.PatchOptions{FieldManager: fieldManager, DryRun: dryRun}, "scale")
		if !apierrors.IsForbidden(patchErr) {
			return patchErr
		}
	}
	_, err := g.client.Update(ctx, &unstructured.Unstructured{Object: map[string]any{
		"apiVersion": "autoscaling/v1", "kind": "Scale",
		"metadata": map[string]any{"name": g.Name, "namespace": g.Namespace, "resourceVersion": g.ResourceVersion},
		"spec":     map[string]any{"replicas": int64(to)},
	}}, metav1.UpdateOptions{FieldManager: fieldManager, DryRun: dryRun}, "scale")
	p.putScale.Store(!apierrors.IsForbidden(err))
	if apierrors.IsForbidden(err) && patchErr != nil {
		return patchErr
	}
	return err
}

// fetch reads a group, whether or not it is ours.
func (p *Provider) fetch(ctx context.Context, api dynamic.Interface, id string) (liveGroup, error) {
	parts := strings.Split(id, "/")
	if len(parts) != 3 || !slices.Contains(groupKinds, parts[0]) || parts[1] == "" || parts[2] == "" {
		return liveGroup{}, provider.Refuse("%q is not a Cluster API group", id)
	}
	if watched := p.namespaces(); watched[0] != metav1.NamespaceAll && !slices.Contains(watched, parts[1]) {
		return liveGroup{}, provider.Refuse("--node-group-auto-discovery does not cover %s", id)
	}
	var g liveGroup
	// An upgrade may have taken the version away, so "not found" is believed only after discovery.
	for range 2 {
		client, err := p.resource(ctx, api, parts[0], parts[1])
		if err != nil {
			return g, err
		}
		u, err := client.Get(ctx, parts[2], metav1.GetOptions{})
		if err == nil {
			return liveGroup{object: p.decode(u), client: client}, nil
		} else if !apierrors.IsNotFound(err) {
			return g, err
		}
		p.version.Store(nil)
	}
	return g, provider.Refuse("%s does not exist", id)
}

// managed reads a group, and refuses one that we may not resize.
func (p *Provider) managed(ctx context.Context, api dynamic.Interface, id string) (liveGroup, error) {
	g, err := p.fetch(ctx, api, id)
	if err != nil {
		return g, err
	}
	return g, p.admit(&g, family{group: g.object}, nil)
}

// admit fills in a group's bounds, or says why we may not resize it. The cluster may be nil.
func (s scope) admit(g *liveGroup, f family, cluster *object) (err error) {
	g.least, g.most, err = s.bounds(g.object)
	switch paused := s.paused(f, cluster); {
	case !s.discovers(g.object):
		return provider.Refuse("--node-group-auto-discovery does not cover %s", g.id())
	case err != nil:
		return provider.Refuse("%s: %v", g.id(), err)
	case g.most == 0:
		return provider.Refuse("%s has no annotation %s", g.id(), s.key(maxSizeKey))
	case paused != "":
		return provider.Refuse("%s is left alone: %s", g.id(), paused)
	}
	return nil
}
