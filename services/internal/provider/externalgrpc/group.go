package externalgrpc

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"k8s.io/utils/ptr"

	"evenkeel.dev/evenkeel/services/internal/provider"
	"evenkeel.dev/evenkeel/services/internal/provider/managed"
)

// fakeNodeReason marks a machine without a node in a deletion. Some servers look for it.
const fakeNodeReason = "k8s.io/cluster-autoscaler/fake-node-reason"

// group is a managed.Retractable.
type group struct {
	*server
	spec managed.Spec
	// own is nil if the server has no options for it.
	own *options
}

func newGroup(s *server, listed *nodeGroup, own *options) *group {
	g := &group{server: s, own: own, spec: managed.Spec{
		ID: listed.ID, Name: path.Base(listed.ID), Limits: managed.Bounds{Min: int(listed.MinSize), Max: int(listed.MaxSize)},
		Traits: managed.Traits{GrowthAddsUp: true, DeletionAddsUp: true, HidesDeletions: true, NodeNamesDiffer: true},
	}}
	switch {
	case listed.ID == "":
		g.spec.ID, g.spec.Unsupported = s.conn.Target(), "the server lists a group without an ID"
	case listed.MinSize < 0 || listed.MinSize > listed.MaxSize:
		g.spec.Unsupported = fmt.Sprintf("the server gives it the bounds %d and %d", listed.MinSize, listed.MaxSize)
	case own != nil && own.ZeroOrMax:
		g.spec.Unsupported = "it has the option zeroOrMaxNodeScaling, so it cannot change by one machine"
	}
	return g
}

func (g *group) Spec() managed.Spec { return g.spec }

// Members implements managed.Group.
func (g *group) Members(ctx context.Context) (m managed.Members, err error) {
	var size targetSizeResponse
	if err := g.read(ctx, "NodeGroupTargetSize", &groupRequest{ID: g.spec.ID}, &size); err != nil {
		return m, err
	}
	var listed nodesResponse
	if err := g.read(ctx, "NodeGroupNodes", &groupRequest{ID: g.spec.ID}, &listed); err != nil {
		return m, err
	}
	m.Size = int(size.TargetSize)
	names := map[string]bool{}
	for _, each := range listed.Instances {
		machine := machineOf(each)
		if machine.Name == "" || names[machine.Name] {
			return m, fmt.Errorf("the end of the instance ID %.200q does not tell it from the others", each.ID)
		}
		m.Machines, names[machine.Name] = append(m.Machines, machine), true
	}
	slices.SortFunc(m.Machines, func(a, b managed.Machine) int { return strings.Compare(a.Name, b.Name) })
	return m, nil
}

// machineOf takes an instance without a state, which is all that many servers give, as running.
func machineOf(from *instance) managed.Machine {
	status := ptr.Deref(from.Status, instanceStatus{})
	m := managed.Machine{
		Name: from.ID[strings.LastIndexByte(from.ID, '/')+1:], ProviderID: from.ID,
		Running: status.State != stateCreating, Deleting: status.State == stateDeleting,
	}
	// Cluster Autoscaler's wrapper sends an empty error for every instance.
	failure := status.Error
	if status.State == stateCreating && failure != nil && (failure.Code+failure.Message != "" || failure.Class != 0) {
		m.Failure = fmt.Sprintf("%.100s: %.1000s", failure.Code, failure.Message)
		m.OutOfStock = failure.Class == classOutOfResources && !provider.IsLimit(m.Failure)
	}
	return m
}

// Grow implements managed.Group.
func (g *group) Grow(ctx context.Context, _ managed.Members, growth managed.Growth) error {
	return g.write(ctx, "NodeGroupIncreaseSize", &resizeRequest{ID: g.spec.ID, Delta: int32(growth.To - growth.From)})
}

// Retract implements managed.Retractable. The protocol obliges the server to refuse if a machine would go.
func (g *group) Retract(ctx context.Context, _ managed.Members, change managed.Growth) error {
	return g.write(ctx, "NodeGroupDecreaseTargetSize", &resizeRequest{ID: g.spec.ID, Delta: int32(change.To - change.From)})
}

// Delete implements managed.Group. Servers know a machine by any of its node's provider ID, name, labels and annotations.
func (g *group) Delete(ctx context.Context, machines []managed.Machine) error {
	request := &deleteNodesRequest{ID: g.spec.ID}
	for _, m := range machines {
		named := &node{ProviderID: m.ProviderID, Name: m.ProviderID, Annotations: map[string]string{fakeNodeReason: "unregistered"}}
		switch {
		case m.Node != nil:
			named = &node{ProviderID: m.Node.Spec.ProviderID, Name: m.Node.Name, Labels: m.Node.Labels, Annotations: m.Node.Annotations}
		case m.Failure != "":
			named.Annotations[fakeNodeReason] = "create-error"
		}
		request.Nodes = append(request.Nodes, named)
	}
	return g.write(ctx, "NodeGroupDeleteNodes", request)
}
