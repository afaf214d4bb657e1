package clusterapi

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"evenkeel.dev/evenkeel/services/internal/provider/hint"
)

const defaultAPIGroup = "cluster.x-k8s.io"

// Keys that live under the API group, and so move with CAPI_GROUP.
const (
	minSizeKey       = "cluster-api-autoscaler-node-group-min-size"
	maxSizeKey       = "cluster-api-autoscaler-node-group-max-size"
	optionsPrefix    = "autoscaling-options-"
	clusterNameKey   = "cluster-name"
	deleteKey        = "delete-machine"
	pausedKey        = "paused"
	managedByKey     = "replicas-managed-by"
	interruptibleKey = "interruptible"
)

// scope is the part of the management cluster that is ours, and how it is spelt.
type scope struct {
	apiGroup   string
	apiVersion string // empty for the server's preferred one
	arch       string
	specs      []discoverySpec
	// customTypeField is the path to the machine type in templates that we do not know.
	customTypeField []string
}

// discoverySpec matches the groups that meet all of its parts.
type discoverySpec struct {
	namespace, cluster string
	labels             map[string]string
}

func newScope(config Config) (scope, error) {
	s := scope{
		apiGroup:   cmp.Or(os.Getenv("CAPI_GROUP"), defaultAPIGroup),
		apiVersion: os.Getenv("CAPI_VERSION"),
		arch:       cmp.Or(os.Getenv("CAPI_SCALE_ZERO_DEFAULT_ARCH"), "amd64"),
	}
	if !slices.Contains([]string{"amd64", "arm64", "ppc64le", "s390x"}, s.arch) {
		return s, fmt.Errorf("CAPI_SCALE_ZERO_DEFAULT_ARCH is %q; want amd64, arm64, ppc64le or s390x", s.arch)
	}
	if field := strings.TrimPrefix(config.TypeField, "."); field != "" {
		s.customTypeField = strings.Split(field, ".")
		if !strings.HasPrefix(field, "spec.") || slices.Contains(s.customTypeField, "") {
			return s, fmt.Errorf("--clusterapi-machine-type-field=%q: want a path such as spec.template.spec.flavor", config.TypeField)
		}
	}
	for _, text := range config.Discovery {
		spec, err := parseDiscoverySpec(text)
		if err != nil {
			return s, fmt.Errorf("--node-group-auto-discovery=%q: %w", text, err)
		}
		s.specs = append(s.specs, spec)
	}
	if len(s.specs) == 0 {
		s.specs = []discoverySpec{{}}
	}
	return s, nil
}

func parseDiscoverySpec(text string) (discoverySpec, error) {
	spec := discoverySpec{labels: map[string]string{}}
	parts, ok := strings.CutPrefix(text, "clusterapi:")
	if !ok {
		return spec, errors.New("want clusterapi:namespace=NS,clusterName=NAME,LABEL=VALUE, where each part is optional")
	}
	for _, part := range hint.Items(parts) {
		switch key, value, ok := strings.Cut(part, "="); {
		case !ok || key == "":
			return spec, fmt.Errorf("%q is not key=value", part)
		case key == "namespace":
			spec.namespace = value
		case key == "clusterName":
			spec.cluster = value
		default:
			spec.labels[key] = value
		}
	}
	return spec, nil
}

func (s scope) key(name string) string { return s.apiGroup + "/" + name }

func (s scope) clusterOf(o *object) string {
	return cmp.Or(o.Spec.ClusterName, o.Labels[s.key(clusterNameKey)])
}

// discovers says whether an object is a group that one of the specs matches.
func (s scope) discovers(o *object) bool {
	if !slices.Contains(groupKinds, o.Kind) || o.Kind == kindSet && o.owner(kindDeployment) != "" {
		return false
	}
	return slices.ContainsFunc(s.specs, func(spec discoverySpec) bool {
		for key, want := range spec.labels {
			if got, ok := o.Labels[key]; !ok || got != want {
				return false
			}
		}
		return (spec.namespace == "" || spec.namespace == o.Namespace) && (spec.cluster == "" || spec.cluster == s.clusterOf(o))
	})
}

// namespaces returns those to read. Where every spec names one, a Role in each is enough.
func (s scope) namespaces() []string {
	var all []string
	for _, spec := range s.specs {
		if spec.namespace == "" {
			return []string{metav1.NamespaceAll}
		}
		all = append(all, spec.namespace)
	}
	slices.Sort(all)
	return slices.Compact(all)
}
