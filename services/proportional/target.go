package proportional

import (
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/tools/cache"
)

// kind is a kind of workload with a scale subresource.
type kind struct {
	name     string
	resource schema.GroupVersionResource
}

var (
	annotatedKinds = []kind{
		{"Deployment", appsv1.SchemeGroupVersion.WithResource("deployments")},
		{"StatefulSet", appsv1.SchemeGroupVersion.WithResource("statefulsets")},
		{"ReplicaSet", appsv1.SchemeGroupVersion.WithResource("replicasets")},
	}
	targetKinds = append(slices.Clip(annotatedKinds),
		kind{"ReplicationController", corev1.SchemeGroupVersion.WithResource("replicationcontrollers")})
)

// Target is a workload to scale.
type Target struct {
	kind kind
	at   cache.ObjectName
}

// String names the workload as plans and events do.
func (t Target) String() string { return t.kind.name + "/" + t.at.String() }

// ParseTargets reads a list such as "Deployment/coredns, replicaset/cache", in any case.
func ParseTargets(list, namespace string) (targets []Target, err error) {
	for item := range strings.SplitSeq(strings.ToLower(list), ",") {
		prefix, name, _ := strings.Cut(strings.TrimSpace(item), "/")
		i := slices.IndexFunc(targetKinds, func(k kind) bool { return strings.EqualFold(k.name, prefix) })
		if i < 0 || len(validation.IsDNS1123Subdomain(name)) > 0 {
			return nil, fmt.Errorf("%q is not deployment/NAME, replicaset/NAME, replicationcontroller/NAME or statefulset/NAME", item)
		}
		if t := (Target{targetKinds[i], cache.NewObjectName(namespace, name)}); !slices.Contains(targets, t) {
			targets = append(targets, t)
		}
	}
	return targets, nil
}
