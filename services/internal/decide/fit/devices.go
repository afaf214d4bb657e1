package fit

import (
	"evenkeel.dev/evenkeel/services/internal/decide/devices"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
)

// deviceClaims affinity a world to package devices. It costs nothing until a pod with a claim is met.
type deviceClaims struct {
	cluster *state.Cluster
	indexed *devices.Cluster
}

func (d *deviceClaims) all() *devices.Cluster {
	if d.indexed == nil {
		d.indexed = devices.New(d.cluster)
	}
	return d.indexed
}

// of returns nil for a pod without claims.
func (d *deviceClaims) of(p *state.Pod) *devices.Claims {
	if len(p.Spec.DeviceClaims) == 0 {
		return nil
	}
	return d.all().ClaimsOf(p)
}

func (d *deviceClaims) on(n *Node) *devices.Node {
	switch {
	case n.devices != nil:
	case n.Planned:
		n.devices = d.all().Planned(n.Name, n.Labels, n.Template)
	default:
		n.devices = d.all().Registered(n.Name, n.Labels, n.Template)
	}
	return n.devices
}

func (d *deviceClaims) fit(c *PodClass, n *Node) bool {
	return c.claims == nil || d.indexed.Fits(c.claims, d.on(n))
}

func (d *deviceClaims) holds(c *PodClass, n *Node, most int) int {
	if c.claims == nil {
		return most
	}
	return d.indexed.Holds(c.claims, d.on(n), most)
}

func (d *deviceClaims) size(c *PodClass) []int64 {
	if d.indexed == nil {
		return nil
	}
	return d.indexed.Size(c.claims)
}

func (d *deviceClaims) room(n *Node) []int64 {
	if d.indexed == nil {
		return nil
	}
	return d.indexed.Room(d.on(n))
}
