package managed

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/pager"

	"evenkeel.dev/evenkeel/services/internal/decide/state"
	"evenkeel.dev/evenkeel/services/internal/provider"
)

// nodeFinder joins machines with their nodes, for one attempt at a removal.
type nodeFinder struct {
	*Provider
	// providerIDs has every node's, by state.ProviderKey. It is nil until it is needed.
	providerIDs map[string]string
	// found has the drained nodes, by the machine's name, where the names differ.
	found map[string]*corev1.Node
}

// objection refuses the removal of a machine that is not what the order took it for.
func (f *nodeFinder) objection(ctx context.Context, g live, m Machine, node string) error {
	switch {
	case g.barred != nil:
		return g.barred
	case m.Fixed:
		return provider.Refuse("machine %s cannot be deleted now", m.Name)
	case node != "" && g.RollingOut:
		return provider.Refuse("%s is rolling out", g.ID)
	case node != "" && g.NodeNamesDiffer:
		return f.otherNode(ctx, m, node)
	case node != "" && node != m.Name:
		return provider.Refuse("the node of machine %s is not %s", m.Name, node)
	case node != "":
		return nil
	}
	if err := f.anyNode(ctx, g.NodeNamesDiffer, m); err != nil || !m.Running {
		return err
	}
	return f.sameCluster(ctx, g)
}

// otherNode refuses a machine whose node is not the named one. That may be gone by now.
func (f *nodeFinder) otherNode(ctx context.Context, m Machine, name string) error {
	switch nodes, err := f.nodesNamed(ctx, name); {
	case err != nil:
		return err
	case len(nodes) == 0:
		return f.anyNode(ctx, true, m)
	case state.ProviderKey(nodes[0].Spec.ProviderID) != state.ProviderKey(m.ProviderID):
		return provider.Refuse("the node of machine %s is not %s", m.Name, name)
	default:
		if f.found == nil {
			f.found = map[string]*corev1.Node{}
		}
		f.found[m.Name] = &nodes[0]
		return nil
	}
}

// anyNode refuses a machine that has a node.
func (f *nodeFinder) anyNode(ctx context.Context, namesDiffer bool, m Machine) (err error) {
	var nodes []corev1.Node
	if namesDiffer {
		err = f.listProviderIDs(ctx)
	} else {
		nodes, err = f.nodesNamed(ctx, m.Name)
	}
	if len(nodes) > 0 || namesDiffer && f.providerIDs[state.ProviderKey(m.ProviderID)] != "" {
		return provider.Refuse("machine %s has a node now", m.Name)
	}
	return err
}

func (p *Provider) nodesNamed(ctx context.Context, name string) ([]corev1.Node, error) {
	ctx, cancel := context.WithTimeout(ctx, p.timing.Request)
	defer cancel()
	named := metav1.ListOptions{FieldSelector: fields.OneTermEqualSelector("metadata.name", name).String()}
	nodes, err := p.kube.CoreV1().Nodes().List(ctx, named)
	if err != nil {
		return nil, fmt.Errorf("look for the node %s: %w", name, err)
	}
	return nodes.Items, nil
}

// listProviderIDs reads all nodes, since the API server cannot select by provider ID.
func (f *nodeFinder) listProviderIDs(ctx context.Context) error {
	if f.providerIDs != nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, f.timing.Request)
	defer cancel()
	nodes := pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		return f.kube.CoreV1().Nodes().List(ctx, options)
	})
	all := map[string]string{}
	err := nodes.EachListItem(ctx, metav1.ListOptions{}, func(o runtime.Object) error {
		id := o.(*corev1.Node).Spec.ProviderID
		all[state.ProviderKey(id)] = id
		return nil
	})
	if err != nil {
		return fmt.Errorf("list nodes: %w", err)
	}
	f.providerIDs = all
	return nil
}

// sameCluster guards against flags that select another cluster's groups, all of whose machines would seem to lack nodes.
func (f *nodeFinder) sameCluster(ctx context.Context, g live) error {
	if _, known := f.ours.Load(g.Cluster); known {
		return nil
	}
	if err := f.listProviderIDs(ctx); err != nil {
		return err
	}
	for _, other := range g.all {
		if other.Spec().Cluster != g.Cluster {
			continue
		}
		if has, err := f.hasNodes(ctx, other); err != nil {
			return err
		} else if has {
			f.ours.Store(g.Cluster, true)
			return nil
		}
	}
	return provider.Refuse("no node here is a machine of %s, so its machines may serve another cluster; check the flags that name it",
		cmp.Or(g.Cluster, f.cluster))
}

func (f *nodeFinder) hasNodes(ctx context.Context, g Group) (bool, error) {
	if spec := g.Spec(); !spec.NodeNamesDiffer {
		begins := func(id string) bool {
			return strings.HasPrefix(strings.ToLower(id), strings.ToLower(spec.ProviderPrefix))
		}
		return slices.ContainsFunc(slices.Collect(maps.Values(f.providerIDs)), begins), nil
	}
	members, err := f.members(ctx, g)
	return slices.ContainsFunc(members.Machines, func(m Machine) bool { return f.providerIDs[state.ProviderKey(m.ProviderID)] != "" }), err
}
