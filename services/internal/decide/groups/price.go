package groups

import (
	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
)

// NodePrice returns a node's hourly price in millionths: its group's own, or else the catalogue's, or nil. The group may be nil.
func NodePrice(c *state.Cluster, g *events.NodeGroup, labels map[string]string) *int64 {
	if g != nil && g.PriceMicros != nil {
		return g.PriceMicros
	}
	return CataloguePrice(c, labels)
}

// Of returns the group of a registered node, or nil.
func Of(c *state.Cluster, host state.Host) *events.NodeGroup {
	if host.Machine == nil {
		return nil
	}
	return c.NodeGroups[host.Machine.NodeGroup]
}
