package aws

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"

	"evenkeel.dev/evenkeel/services/internal/provider/hint"
	"evenkeel.dev/evenkeel/services/internal/provider/managed"
)

var clusterName = regexp.MustCompile(`^[0-9A-Za-z][\w.-]*$`)

// selection says which of the account's groups to look at. The rest may be other clusters'.
type selection struct {
	// tags must all match, and an empty value matches any.
	tags    map[string]string
	names   []string
	cluster string
}

// newSelection merges Cluster Autoscaler's specs into one, as that does.
func newSelection(config managed.Config) (selection, error) {
	s := selection{tags: map[string]string{}, cluster: config.Cluster}
	for _, spec := range config.Discovery {
		list, ok := strings.CutPrefix(spec, "asg:tag=")
		tags := hint.Items(list)
		for _, tag := range tags {
			key, value, _ := strings.Cut(tag, "=")
			s.tags[key], ok = value, ok && key != ""
		}
		if !ok || len(tags) == 0 {
			return s, fmt.Errorf("--node-group-auto-discovery=%s: it is not asg:tag=KEY,KEY=VALUE", spec)
		}
	}
	for _, nodes := range config.Nodes {
		if parts := strings.SplitN(nodes, ":", 3); len(parts) == 3 { // package managed reports the others
			s.names = append(s.names, parts[2])
		}
	}
	switch {
	case s.cluster != "" && !clusterName.MatchString(s.cluster):
		return s, fmt.Errorf("--cloud-cluster: %q is not the name of a cluster", s.cluster)
	case len(s.tags)+len(config.Nodes) == 0 && s.cluster == "":
		return s, fmt.Errorf("--cloud-provider=aws needs --node-group-auto-discovery=asg:tag=%sCLUSTER, --nodes or --cloud-cluster",
			autoscalerTag)
	}
	return s, nil
}

// rule gives a discovered group its own bounds.
func (s selection) rule(spec managed.Spec) (managed.Bounds, error) {
	for key, want := range s.tags {
		if got, has := spec.Tags[key]; !has || want != "" && got != want {
			return managed.Bounds{}, nil
		}
	}
	if len(s.tags) == 0 {
		return managed.Bounds{}, nil
	}
	return spec.Limits, nil
}

func (s selection) filters() (filters []types.Filter) {
	for _, key := range slices.Sorted(maps.Keys(s.tags)) {
		filters = append(filters, tagFilter(key, s.tags[key]))
	}
	return filters
}

func tagFilter(key, value string) types.Filter {
	if value == "" {
		return types.Filter{Name: new("tag-key"), Values: []string{key}}
	}
	return types.Filter{Name: new("tag:" + key), Values: []string{value}}
}
