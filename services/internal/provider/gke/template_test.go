package gke

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/api/container/v1"

	"evenkeel.dev/evenkeel/pkg/events"
)

func describe(t *testing.T, config string) events.NodeGroup {
	g, faults := groupOf(t, "a-grp", `{"config":{`+config+`}}`).Describe(t.Context())
	if len(faults) > 0 {
		t.Fatal(faults)
	}
	return g
}

// The figures are those of the node in Google's page on node sizes: 4 cores, 16 GiB and a disk of 100 GB.
func TestAnEstimateIsJustUnderARealNode(t *testing.T) {
	g := describe(t, `"machineType":"n1-4"`)
	for name, actual := range (events.Resources{"cpu": 3920, "memory": 13498416 << 10, "ephemeral-storage": 47060071478}) {
		if got := g.Capacity[name] - g.Reserved[name]; got > actual || got < actual*98/100 {
			t.Errorf("%s: %d, where a node has %d", name, got, actual)
		}
	}
}

func TestAPoolsSettingsChangeWhatIsReserved(t *testing.T) {
	const kernelAndEviction = 128 + 327 + 100
	for config, want := range map[string][2]int64{
		`"spot":false`:                  {80, 2662},
		`"gcfsConfig":{"enabled":true}`: {80, 2768},
		`"kubeletConfig":{"reservedResourcesConfig":{"effectiveCpuReservedMillicore":"500","effectiveMemoryReservedMib":"2150"}}`: {500, 2150},
		`"kubeletConfig":{"reservedSystemCpus":"0-1"}`:                              {2000, 2662},
		`"linuxNodeConfig":{"hugepages":{"hugepageSize2m":512,"hugepageSize1g":2}}`: {80, 2662 + 3072},
	} {
		g := describe(t, `"machineType":"n1-4",`+config)
		if got := [2]int64{g.Reserved["cpu"], g.Reserved["memory"]/mebibyte - kernelAndEviction}; got != want {
			t.Errorf("%s reserves %v, want %v", config, got, want)
		}
	}
}

func TestMoreThan110PodsReserve400Millicores(t *testing.T) {
	for pods, want := range map[string]int64{"110": 80, "111": 480} {
		g, _ := groupOf(t, "a-grp", `{"maxPodsConstraint":{"maxPodsPerNode":"`+pods+`"},"config":{"machineType":"n1-4"}}`).Describe(t.Context())
		if g.Reserved["cpu"] != want {
			t.Errorf("%s pods reserve %dm", pods, g.Reserved["cpu"])
		}
	}
}

func TestTheClustersSettingsDecideWhichSystemPodsANodeGets(t *testing.T) {
	const v2, policy = `"networkConfig":{"datapathProvider":"ADVANCED_DATAPATH"}`, `"networkPolicy":{"enabled":true}`
	for settings, want := range map[string]string{
		`"clusterIpv4Cidr":"10.4.0.0/14"`:   "kube-proxy",
		`"clusterIpv4Cidr":"100.64.0.0/14"`: "kube-proxy masq-agent-ds-ready",
		v2:                                  "gke-netd-ready",
		policy:                              "ds-ready kube-proxy masq-agent-ds-ready",
		policy + `,"networkConfig":{"defaultSnatStatus":{"disabled":true}}`: "ds-ready kube-proxy",
		`"workloadIdentityConfig":{"workloadPool":"shop.svc.id.goog"}`:      "gke-netd-ready kube-proxy",
		v2 + `,"addonsConfig":{"dnsCacheConfig":{"enabled":true}}`:          "gke-netd-ready node-local-dns-ds-ready",
	} {
		var cluster container.Cluster
		if err := json.Unmarshal([]byte("{"+settings+"}"), &cluster); err != nil {
			t.Fatal(err)
		}
		pool := groupOf(t, "a-grp", `{"config":{"machineType":"n1-4"}}`)
		pool.knownAddOns.last = new(addOnsOf(&cluster))
		g, _ := pool.Describe(t.Context())
		var got []string
		for label, value := range g.DefaultLabels {
			if value == "true" {
				got = append(got, last(label))
			}
		}
		if g.StaticPods["cpu"] == 100 {
			got = append(got, "kube-proxy")
		}
		if slices.Sort(got); strings.Join(got, " ") != want {
			t.Errorf("%s gives %q, want %q", settings, got, want)
		}
	}
}

func TestSpecialNodesHaveTheLabelsThatPodsSelect(t *testing.T) {
	g := describe(t, `"machineType":"bundled","ephemeralStorageLocalSsdConfig":{},"sandboxConfig":{"type":"GVISOR"},
			"workloadMetadataConfig":{"mode":"GKE_METADATA"},
		"accelerators":[{"acceleratorType":"nvidia-tesla-a100","acceleratorCount":"2","gpuPartitionSize":"2g.10gb",
		"gpuSharingConfig":{"maxSharedClientsPerGpu":"4","gpuSharingStrategy":"TIME_SHARING"}}]`)
	diff := cmp.Diff(int64(2*3*4), g.Capacity["nvidia.com/gpu"]) + cmp.Diff(int64(727), g.Capacity["ephemeral-storage"]/gibibyte) +
		cmp.Diff([]events.Taint{{Key: "sandbox.gke.io/runtime", Value: "gvisor", Effect: "NoSchedule"}}, g.Taints)
	for key, want := range map[string]string{
		"cloud.google.com/gke-gpu-partition-size": "2g.10gb", "cloud.google.com/gke-gpu-sharing-strategy": "time-sharing",
		"cloud.google.com/gke-max-shared-clients-per-gpu": "4", "cloud.google.com/gke-ephemeral-storage-local-ssd": "true",
		"sandbox.gke.io/runtime": "gvisor", "iam.gke.io/gke-metadata-server-enabled": "true",
	} {
		diff += cmp.Diff(want, g.Labels[key])
	}
	if diff != "" {
		t.Error(diff)
	}
}
