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

	"google.golang.org/api/cloudbilling/v1"
	"google.golang.org/api/compute/v1"
	"google.golang.org/api/container/v1"
	"google.golang.org/api/option"
	"k8s.io/utils/ptr"

	"evenkeel.dev/evenkeel/services/internal/provider"
	"evenkeel.dev/evenkeel/services/internal/provider/hint"
	"evenkeel.dev/evenkeel/services/internal/provider/managed"
)

var (
	clusterName = regexp.MustCompile(`^projects/([^/]+)/(?:locations|zones)/(([a-z]+-[a-z]+\d+)(?:-[a-z0-9]+)?)/clusters/([^/]+)$`)
	regionName  = regexp.MustCompile(`^projects/([^/]+)/(?:locations|regions)/([a-z]+-[a-z]+\d+)$`)
	groupURL    = regexp.MustCompile(`/projects/([^/]+)/zones/([^/]+)/instanceGroup(?:Manager)?s/([^/]+)$`)
)

// cluster is a managed.Cloud and a managed.Prepayer.
type cluster struct {
	project, location, region, name string

	container    *container.Service
	compute      computeClient
	billing      *cloudbilling.APIService
	machineTypes sync.Map // by zone and name
	knownAddOns  addOnsCache
}

// Open returns a provider that uses Application Default Credentials.
func Open(config managed.Config) (*managed.Provider, error) { return New(config) }

// New is Open with options for all of Google's clients.
func New(config managed.Config, options ...option.ClientOption) (*managed.Provider, error) {
	parts := clusterName.FindStringSubmatch(config.Cluster)
	if parts == nil {
		return nil, fmt.Errorf("--cloud-cluster: %q is not projects/PROJECT/locations/LOCATION/clusters/NAME", config.Cluster)
	}
	rules, err := discovery(config.Discovery)
	if err != nil {
		return nil, err
	}
	c := &cluster{project: parts[1], location: parts[2], region: parts[3], name: parts[4]}
	if err := c.connect(config, options); err != nil {
		return nil, err
	}
	config.Timing.Active = cmp.Or(config.Timing.Active, 5*time.Second)
	return managed.New(config, c, rules...)
}

// OpenRegion is Open for the catalogue of a region, as projects/PROJECT/locations/REGION, in which there need be no cluster.
func OpenRegion(config managed.Config, region string) (provider.Cataloguer, error) {
	parts := regionName.FindStringSubmatch(region)
	if parts == nil {
		return nil, fmt.Errorf("--cloud-region: %q is not projects/PROJECT/locations/REGION", region)
	}
	c := &cluster{project: parts[1], region: parts[2]}
	return c, c.connect(config, nil)
}

func (c *cluster) connect(config managed.Config, options []option.ClientOption) error {
	at := func(endpoint, path string) []option.ClientOption {
		own := []option.ClientOption{option.WithScopes(compute.CloudPlatformScope), option.WithUserAgent("evenkeel")}
		if endpoint != "" {
			own = append(own, option.WithEndpoint(strings.TrimSuffix(endpoint, "/")+path))
		}
		return slices.Concat(own, options)
	}
	// The clients keep the context, to renew their tokens.
	ctx := context.Background()
	var errs [3]error
	c.container, errs[0] = container.NewService(ctx, at(config.Endpoint, "/")...)
	var engine *compute.Service
	engine, errs[1] = compute.NewService(ctx, at(config.Endpoint, "/compute/v1/")...)
	c.billing, errs[2] = cloudbilling.NewService(ctx, at(cmp.Or(config.PriceEndpoint, config.Endpoint), "/")...)
	if err := cmp.Or(errs[:]...); err != nil {
		return fmt.Errorf("--cloud-provider=gke: %w", err)
	}
	c.compute = newComputeClient(engine)
	return nil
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
		if len(pool.InstanceGroupUrls) == 0 && managed.WasCreated(value(pool.Config).ResourceLabels) {
			groups = append(groups, newGroup(c, pool, ""))
		}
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
