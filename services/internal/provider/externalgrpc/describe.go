package externalgrpc

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/groups"
	"evenkeel.dev/evenkeel/services/internal/provider/hint"
	"evenkeel.dev/evenkeel/services/internal/provider/managed"
)

// A server answers with the defaults that it was sent, except where a group has its own. We send
// some that nobody would choose, so that the cluster's settings need not be known here.
const (
	unsetThreshold = 0.500001
	unsetDuration  = 10*time.Minute + time.Microsecond
)

// highestPrice is that of a tag too.
const highestPrice = 1e6

// template is what a server says of a group's next node.
type template struct {
	node  corev1.Node
	price *int64
}

// Describe implements managed.Group.
func (g *group) Describe(ctx context.Context) (d events.NodeGroup, faults []string) {
	t, err := g.templates.Get(g.spec.ID, g.keep, func() (template, error) { return g.readTemplate(ctx) })
	if err != nil && answered(err) {
		faults = append(faults, "the server gives no template, so the group can grow only once it has had a node: "+err.Error())
	}
	d = events.NodeGroup{
		Labels: maps.Clone(t.node.Labels), Capacity: resources(t.node.Status.Capacity), Reserved: events.Resources{},
		Zone: groups.Zone(t.node.Labels), MachineType: groups.MachineType(t.node.Labels), PriceMicros: t.price, Options: g.own.overrides(),
	}
	// Some servers give an empty zone for one that they do not know.
	maps.DeleteFunc(d.Labels, func(key, value string) bool {
		return key == corev1.LabelHostname || key == corev1.LabelTopologyZone && value == ""
	})
	for name, left := range resources(t.node.Status.Allocatable) {
		if d.Capacity[name] = max(d.Capacity[name], left); left < d.Capacity[name] {
			d.Reserved[name] = d.Capacity[name] - left
		}
	}
	for _, taint := range t.node.Spec.Taints {
		d.Taints = append(d.Taints, events.Taint{Key: taint.Key, Value: taint.Value, Effect: string(taint.Effect)})
	}
	// Some servers copy a live node, whose other labels would change the revision as nodes come and go.
	d.Revision = fmt.Sprint(d.Capacity["cpu"], slices.Sorted(maps.Keys(d.Capacity)))
	return d, faults
}

func resources(list corev1.ResourceList) events.Resources {
	amounts := events.Resources{}
	for name, quantity := range list {
		hint.SetCapacity(amounts, name, &quantity)
	}
	return amounts
}

func (g *group) readTemplate(ctx context.Context) (t template, err error) {
	var given templateResponse
	switch err := g.read(ctx, "NodeGroupTemplateNodeInfo", &groupRequest{ID: g.spec.ID}, &given); {
	case errors.Is(err, errors.ErrUnsupported):
		return t, nil
	case err != nil:
		return t, err
	}
	if len(given.Node) == 0 {
		given.Node = given.OldNode
	}
	if err := t.node.Unmarshal(given.Node); err != nil {
		return t, fmt.Errorf("%w: it is no Node: %w", managed.ErrFailed, err)
	}
	t.price, err = g.readPrice(ctx, &t.node)
	return t, err
}

// readPrice returns nil if the server has none.
func (g *group) readPrice(ctx context.Context, of *corev1.Node) (*int64, error) {
	start := &seconds{Seconds: time.Now().Unix()}
	end := &seconds{Seconds: start.Seconds + int64(time.Hour/time.Second)}
	request := &priceRequest{
		Node:  &node{ProviderID: of.Spec.ProviderID, Name: of.Name, Labels: of.Labels, Annotations: of.Annotations},
		Start: start, End: end, OldStart: start, OldEnd: end,
	}
	var given priceResponse
	if err := g.read(ctx, "PricingNodePrice", request, &given); !answered(err) {
		return nil, err
	}
	if given.Price > 0 && given.Price <= highestPrice {
		return new(max(int64(math.Round(given.Price*1e6)), 1)), nil
	}
	return nil, nil
}

// optionsOf takes any error in an answer to mean that there are none, which is how the wrapper says so.
func (s *server) optionsOf(ctx context.Context, id string) (*options, error) {
	return s.options.Get(id, s.keep, func() (*options, error) {
		old, now := &nanoseconds{Duration: int64(unsetDuration)}, secondsOf(unsetDuration)
		request := &optionsRequest{ID: id, Defaults: &options{
			Threshold: unsetThreshold, GPUThreshold: unsetThreshold,
			OldUnneeded: old, OldUnready: old, OldProvision: old, Unneeded: now, Unready: now, Provision: now,
		}}
		var given optionsResponse
		if err := s.read(ctx, "NodeGroupGetOptions", request, &given); !answered(err) {
			return nil, err
		}
		return given.Options, nil
	})
}

func (o *options) overrides() events.GroupOptions {
	if o == nil {
		return events.GroupOptions{}
	}
	own := events.GroupOptions{
		Threshold: thousandths(o.Threshold), GPUThreshold: thousandths(o.GPUThreshold),
		UnneededTime: duration(o.Unneeded, o.OldUnneeded), UnreadyTime: duration(o.Unready, o.OldUnready),
	}
	if limit := duration(o.Provision, o.OldProvision); limit != nil && *limit > 0 {
		own.ProvisionTime = limit
	}
	if o.IgnoreDaemonSets { // false cannot be told from the default that we sent
		own.IgnoreDaemonSets = new(true)
	}
	return own
}

func thousandths(fraction float64) *int {
	if fraction >= 0 && fraction <= 1 && fraction != unsetThreshold {
		return new(int(math.Round(fraction * 1000)))
	}
	return nil
}

// duration prefers whichever field the server has changed: one that echoes our request sends both back.
func duration(now *seconds, old *nanoseconds) *time.Duration {
	d := unsetDuration
	if now != nil {
		d = time.Duration(min(now.Seconds, math.MaxInt32))*time.Second + time.Duration(now.Nanos)
	}
	if old != nil && d == unsetDuration {
		d = time.Duration(old.Duration)
	}
	if d == unsetDuration || d < 0 {
		return nil
	}
	return &d
}
