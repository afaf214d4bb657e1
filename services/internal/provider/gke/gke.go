// Package gke reads the node pools of a GKE cluster, and resizes the zonal
// managed instance groups behind them, as GKE's own autoscaler does.
package gke

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"google.golang.org/api/compute/v1"
	"google.golang.org/api/container/v1"
	"google.golang.org/api/option"
	"k8s.io/utils/ptr"

	"evenkeel.dev/evenkeel/services/internal/provider/hint"
	"evenkeel.dev/evenkeel/services/internal/provider/managed"
)

var (
	clusterName = regexp.MustCompile(`^projects/([^/]+)/(?:locations|zones)/(([a-z]+-[a-z]+\d+)(?:-[a-z0-9]+)?)/clusters/([^/]+)$`)
	groupURL    = regexp.MustCompile(`/projects/([^/]+)/zones/([^/]+)/instanceGroup(?:Manager)?s/([^/]+)$`)
)

// cluster is a managed.Cloud and a managed.Prepayer.
type cluster struct {
	project, location, region, name string

	container    *container.Service
	compute      *compute.Service
	machineTypes sync.Map // by zone and name
	knownAddOns  addOnsCache
}

// Open returns a provider that uses Application Default Credentials.
func Open(config managed.Config) (*managed.Provider, error) { return New(config) }

// New is Open with options for both of Google's clients.
func New(config managed.Config, options ...option.ClientOption) (*managed.Provider, error) {
	parts := clusterName.FindStringSubmatch(config.Cluster)
	if parts == nil {
		return nil, fmt.Errorf("--cloud-cluster: %q is not projects/PROJECT/locations/LOCATION/clusters/NAME", config.Cluster)
	}
	rules, err := discovery(config.Discovery)
	if err != nil {
		return nil, err
	}
	at := func(path string) []option.ClientOption {
		own := []option.ClientOption{option.WithScopes(compute.CloudPlatformScope), option.WithUserAgent("evenkeel")}
		if config.Endpoint != "" {
			own = append(own, option.WithEndpoint(strings.TrimSuffix(config.Endpoint, "/")+path))
		}
		return slices.Concat(own, options)
	}
	c := &cluster{project: parts[1], location: parts[2], region: parts[3], name: parts[4]}
	// The clients keep the context, to renew their tokens.
	if c.container, err = container.NewService(context.Background(), at("/")...); err != nil {
		return nil, fmt.Errorf("--cloud-provider=gke: %w", err)
	}
	if c.compute, err = compute.NewService(context.Background(), at("/compute/v1/")...); err != nil {
		return nil, fmt.Errorf("--cloud-provider=gke: %w", err)
	}
	config.Timing.Active = cmp.Or(config.Timing.Active, 5*time.Second)
	return managed.New(config, c, rules...)
}

func (c *cluster) path() string {
	return fmt.Sprintf("projects/%s/locations/%s/clusters/%s", c.project, c.location, c.name)
}

// Groups implements managed.Cloud. The list of node pools has no pages.
func (c *cluster) Groups(ctx context.Context) ([]managed.Group, error) {
	listed, err := c.container.Projects.Locations.Clusters.NodePools.List(c.path()).Context(ctx).Do()
	if err != nil {
		return nil, classify(err)
	}
	var groups []managed.Group
	for _, pool := range listed.NodePools {
		for _, url := range pool.InstanceGroupUrls {
			groups = append(groups, newGroup(c, pool, url))
		}
	}
	return groups, nil
}

// discovery reads Cluster Autoscaler's specs, of which a group must match one.
func discovery(specs []string) ([]managed.Rule, error) {
	var rules []managed.Rule
	for _, spec := range specs {
		rule, err := parseRule(spec)
		if err != nil {
			return nil, fmt.Errorf("--node-group-auto-discovery=%s: %w", spec, err)
		}
		rules = append(rules, rule)
	}
	return rules, nil
}

func parseRule(spec string) (managed.Rule, error) {
	pairs, ok := strings.CutPrefix(spec, "mig:")
	given := map[string]string{}
	for _, pair := range hint.Items(pairs) {
		key, value, _ := strings.Cut(pair, "=")
		given[key], ok = value, ok && slices.Contains([]string{"namePrefix", "min", "max"}, key)
	}
	if !ok || given["namePrefix"] == "" || given["max"] == "" {
		return nil, errors.New("it is not mig:namePrefix=PREFIX,min=N,max=N")
	}
	prefix, err := regexp.Compile("^" + given["namePrefix"] + ".+")
	if err != nil {
		return nil, err
	}
	bounds, err := managed.ParseBounds(given["min"], given["max"])
	return func(group managed.Spec) (managed.Bounds, error) {
		if !prefix.MatchString(group.ID) {
			return managed.Bounds{}, nil
		}
		return bounds, nil
	}, err
}

// last returns the name in a resource's URL.
func last(url string) string { return url[strings.LastIndexByte(url, '/')+1:] }

// value reads one of the API's optional objects.
func value[T any](field *T) (zero T) { return ptr.Deref(field, zero) }
