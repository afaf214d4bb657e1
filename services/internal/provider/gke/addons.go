package gke

import (
	"context"
	"fmt"
	"net/netip"
	"sync"
	"time"

	"google.golang.org/api/container/v1"

	"evenkeel.dev/evenkeel/pkg/events"
)

// addOnsAge is how long one read of the cluster serves all its groups.
const addOnsAge = time.Minute

// addOns are GKE's own pods on a Linux node that depend on the cluster's settings.
type addOns struct {
	// labels select DaemonSets.
	labels      []string
	dataplaneV2 bool
}

func addOnsOf(c *container.Cluster) addOns {
	network, ranges := value(c.NetworkConfig), value(c.IpAllocationPolicy)
	a := addOns{dataplaneV2: network.DatapathProvider == "ADVANCED_DATAPATH"}
	calico := value(c.NetworkPolicy).Enabled && !a.dataplaneV2
	pods, err := netip.ParsePrefix(c.ClusterIpv4Cidr)
	unusualRange := err == nil && (pods.Bits() < 8 || !netip.MustParsePrefix("10.0.0.0/8").Contains(pods.Addr()))
	for label, selected := range map[string]bool{
		labelPrefix + "gke-netd-ready": a.dataplaneV2 || value(c.WorkloadIdentityConfig).WorkloadPool != "" ||
			network.EnableIntraNodeVisibility || ranges.StackType == "IPV4_IPV6",
		"addon.gke.io/node-local-dns-ds-ready":   value(value(c.AddonsConfig).DnsCacheConfig).Enabled,
		"node.kubernetes.io/masq-agent-ds-ready": (calico || unusualRange) && !value(network.DefaultSnatStatus).Disabled,
		"projectcalico.org/ds-ready":             calico,
	} {
		if selected {
			a.labels = append(a.labels, label)
		}
	}
	return a
}

func (a addOns) addTo(d *events.NodeGroup) {
	for _, label := range a.labels {
		d.DefaultLabels[label] = "true"
	}
	if !a.dataplaneV2 {
		d.StaticPods = events.Resources{"cpu": 100, "pods": 1} // kube-proxy
	}
}

// addOnsCache keeps the last good answer through a failure.
type addOnsCache struct {
	mu    sync.Mutex
	asked time.Time
	last  *addOns
	err   error
}

func (c *cluster) addOns(ctx context.Context) (addOns, error) {
	cache := &c.knownAddOns
	cache.mu.Lock()
	defer cache.mu.Unlock()
	if time.Since(cache.asked) > addOnsAge {
		// The rest of a cluster may hold credentials.
		found, err := c.container.Projects.Locations.Clusters.Get(c.path()).Context(ctx).
			Fields("networkConfig", "ipAllocationPolicy", "networkPolicy", "clusterIpv4Cidr", "workloadIdentityConfig", "addonsConfig").Do()
		if cache.asked = time.Now(); err == nil {
			cache.last, cache.err = new(addOnsOf(found)), nil
		} else if cache.last == nil {
			cache.err = fmt.Errorf("the cluster's add-ons are unknown until the group has a node: %w", classify(err))
		}
	}
	return value(cache.last), cache.err
}
