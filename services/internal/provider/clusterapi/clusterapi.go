// Package clusterapi reads and resizes Cluster API's MachineDeployments,
// MachineSets and MachinePools, with the permissions that Cluster Autoscaler has.
package clusterapi

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"

	"evenkeel.dev/evenkeel/services/internal/provider/batch"
)

// requestTimeout bounds every request but a watch.
const requestTimeout = 10 * time.Second

var errNotInstalled = errors.New("the management cluster does not serve Cluster API")

// Config says where Cluster API runs and which of its groups are ours.
type Config struct {
	Management *rest.Config
	// Discovery holds the values of --node-group-auto-discovery.
	Discovery []string
	// TypeField is the path to the machine type in infrastructure templates other than AWS's, Azure's and GCP's.
	TypeField string
	Logger    *slog.Logger
}

// Provider is a provider.Source, a provider.Resizer and a provider.Creator.
type Provider struct {
	scope
	logger    *slog.Logger
	discovery *discovery.DiscoveryClient
	// Each client has its own rate limit, so that nothing delays a scale-up.
	watching, growing, removing, creating dynamic.Interface

	version  atomic.Pointer[string] // as last discovered
	putScale atomic.Bool            // the role allows update on /scale, but not patch
	removals batch.Removals
}

// New checks the configuration. It makes no request.
func New(config Config) (*Provider, error) {
	scope, err := newScope(config)
	if err != nil {
		return nil, err
	}
	p := &Provider{scope: scope, logger: cmp.Or(config.Logger, slog.Default())}
	p.removals.Linger = 20 * time.Millisecond
	bounded := rest.CopyConfig(config.Management)
	bounded.Timeout = requestTimeout
	var errs [5]error
	p.watching, errs[0] = dynamic.NewForConfig(config.Management)
	p.growing, errs[1] = dynamic.NewForConfig(bounded)
	p.removing, errs[2] = dynamic.NewForConfig(bounded)
	p.discovery, errs[3] = discovery.NewDiscoveryClientForConfig(bounded)
	p.creating, errs[4] = dynamic.NewForConfig(bounded)
	if err := cmp.Or(errs[:]...); err != nil {
		return nil, fmt.Errorf("management cluster: %w", err)
	}
	return p, nil
}

// served returns the resources of an API group by kind, each in the given
// version, or else in the most preferred version that has it.
func (p *Provider) served(ctx context.Context, group, version string) (map[string]schema.GroupVersionResource, error) {
	get := func(into any, path ...string) error {
		body, err := p.discovery.RESTClient().Get().AbsPath(path...).Do(ctx).Raw()
		if apierrors.IsNotFound(err) {
			return nil
		} else if err != nil {
			return fmt.Errorf("discover %s in the management cluster: %w", group, err)
		}
		return json.Unmarshal(body, into)
	}
	versions := []metav1.GroupVersionForDiscovery{{Version: version}}
	if version == "" {
		var found metav1.APIGroup
		if err := get(&found, "/apis", group); err != nil {
			return nil, err
		}
		versions = found.Versions // most preferred first
	}
	kinds := map[string]schema.GroupVersionResource{}
	for _, v := range versions {
		var list metav1.APIResourceList
		if err := get(&list, "/apis", group, v.Version); err != nil {
			return nil, err
		}
		for _, r := range list.APIResources {
			if _, known := kinds[r.Kind]; !known && !strings.Contains(r.Name, "/") {
				kinds[r.Kind] = schema.GroupVersionResource{Group: group, Version: v.Version, Resource: r.Name}
			}
		}
	}
	return kinds, nil
}

// resource returns a client for one of Cluster API's own kinds, which share a version.
func (p *Provider) resource(ctx context.Context, client dynamic.Interface, kind, namespace string) (dynamic.ResourceInterface, error) {
	version := p.version.Load()
	if version == nil {
		kinds, err := p.served(ctx, p.apiGroup, p.apiVersion)
		if err != nil {
			return nil, err
		}
		for _, own := range ownKinds {
			if r, ok := kinds[own]; ok && version == nil {
				version = &r.Version
			}
		}
		if version == nil {
			return nil, fmt.Errorf("%w: %s", errNotInstalled, p.apiGroup)
		}
		p.version.Store(version)
	}
	resource := schema.GroupVersionResource{Group: p.apiGroup, Version: *version, Resource: strings.ToLower(kind) + "s"}
	return client.Resource(resource).Namespace(namespace), nil
}
