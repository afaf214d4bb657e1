// Package externalgrpc scales the groups of a server that speaks Cluster Autoscaler's protocol of that name.
package externalgrpc

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"evenkeel.dev/evenkeel/services/internal/provider"
	"evenkeel.dev/evenkeel/services/internal/provider/managed"
)

// server is a managed.Cloud.
type server struct {
	*client
	// keep is how long a group's template, price and options are good for.
	keep      time.Duration
	templates managed.Cache[string, template]
	options   managed.Cache[string, *options]
}

// Provider has no catalogue and creates no groups, as the protocol has neither.
type Provider interface {
	provider.Source
	provider.Resizer
	provider.Retractor
}

// Open returns a provider for the server that a file names. It makes no request.
func Open(config managed.Config, path string) (Provider, error) {
	if path == "" {
		return nil, errors.New("--cloud-config must name a file with the address of the externalgrpc server")
	}
	connection, err := ReadConnection(path)
	if err != nil {
		return nil, fmt.Errorf("--cloud-config: %w", err)
	}
	client, err := dial(connection)
	if err != nil {
		return nil, fmt.Errorf("--cloud-config: %s: %w", path, err)
	}
	t := &config.Timing
	// Servers answer from caches, which many renew once a minute. So they are cheap to ask, and slow to know.
	t.Active, t.Rest, t.Lag = cmp.Or(t.Active, 5*time.Second), cmp.Or(t.Rest, 10*time.Second), cmp.Or(t.Lag, 2*time.Minute)
	// As in Cluster Autoscaler, the groups are the server's choice alone.
	config.Cluster, config.Nodes, config.NoGroups = connection.Address, nil, "the server has no node groups; give it its own --nodes"
	own := func(spec managed.Spec) (managed.Bounds, error) { return spec.Limits, nil }
	whole, err := managed.New(config, &server{client: client, keep: 6 * t.Rest}, own)
	return struct{ Provider }{whole}, err
}

// Groups implements managed.Cloud. Servers rely on a Refresh before each round of reads.
func (s *server) Groups(ctx context.Context) ([]managed.Group, error) {
	s.silent.Store(nil)
	if err := s.read(ctx, "Refresh", &empty{}, &empty{}); err != nil {
		return nil, err
	}
	var listed nodeGroupsResponse
	if err := s.read(ctx, "NodeGroups", &empty{}, &listed); err != nil {
		return nil, err
	}
	var groups []managed.Group
	for _, each := range listed.NodeGroups {
		own, err := s.optionsOf(ctx, each.ID)
		if err != nil {
			return nil, err
		}
		groups = append(groups, newGroup(s, each, own))
	}
	return groups, nil
}
