package memapi

import (
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// resource is one kind that is served.
type resource struct {
	schema.GroupVersionResource
	kind       string
	namespaced bool
}

func (r resource) groupVersionKind() schema.GroupVersionKind {
	return r.GroupVersion().WithKind(r.kind)
}

func builtIn(group, kind, plural string, namespaced bool) resource {
	return resource{schema.GroupVersionResource{Group: group, Version: "v1", Resource: plural}, kind, namespaced}
}

var (
	crds    = builtIn("apiextensions.k8s.io", "CustomResourceDefinition", "customresourcedefinitions", false)
	pods    = builtIn("", "Pod", "pods", true)
	budgets = builtIn("policy", "PodDisruptionBudget", "poddisruptionbudgets", true)

	builtIns = []resource{
		crds, pods, budgets,
		builtIn("", "Node", "nodes", false),
		builtIn("", "Namespace", "namespaces", false),
		builtIn("", "ConfigMap", "configmaps", true),
		builtIn("", "Event", "events", true),
		builtIn("", "LimitRange", "limitranges", true),
		builtIn("", "PersistentVolume", "persistentvolumes", false),
		builtIn("", "PersistentVolumeClaim", "persistentvolumeclaims", true),
		builtIn("", "ReplicationController", "replicationcontrollers", true),
		builtIn("apps", "DaemonSet", "daemonsets", true),
		builtIn("apps", "Deployment", "deployments", true),
		builtIn("apps", "ReplicaSet", "replicasets", true),
		builtIn("apps", "StatefulSet", "statefulsets", true),
		builtIn("batch", "Job", "jobs", true),
		builtIn("coordination.k8s.io", "Lease", "leases", true),
		builtIn("storage.k8s.io", "CSIDriver", "csidrivers", false),
		builtIn("storage.k8s.io", "CSINode", "csinodes", false),
		builtIn("storage.k8s.io", "CSIStorageCapacity", "csistoragecapacities", true),
		builtIn("storage.k8s.io", "StorageClass", "storageclasses", false),
	}
)

type definition struct {
	Spec struct {
		Group string `json:"group"`
		Scope string `json:"scope"`
		Names struct {
			Kind   string `json:"kind"`
			Plural string `json:"plural"`
		} `json:"names"`
		Versions []struct {
			Name   string `json:"name"`
			Served bool   `json:"served"`
		} `json:"versions"`
	} `json:"spec"`
}

func (s *store) served() []resource {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.kinds
}

// kindsWith lists the built-in kinds, and the first served version of each CRD.
func kindsWith(definitions []*object) []resource {
	all := slices.Clone(builtIns)
	for _, crd := range as[definition](definitions...) {
		for _, version := range crd.Spec.Versions {
			if version.Served {
				name := schema.GroupVersionResource{Group: crd.Spec.Group, Version: version.Name, Resource: crd.Spec.Names.Plural}
				all = append(all, resource{name, crd.Spec.Names.Kind, crd.Spec.Scope == "Namespaced"})
				break
			}
		}
	}
	return all
}

// discover answers for a path that names no resource: /api or /apis, then perhaps a group and a version.
func discover(served []resource, path []string) (document any, found bool) {
	var groups []metav1.APIGroup
	list := metav1.APIResourceList{GroupVersion: strings.Join(path[1:], "/")}
	for _, r := range served {
		version := metav1.GroupVersionForDiscovery{GroupVersion: r.GroupVersion().String(), Version: r.Version}
		if r.Group != "" && !slices.ContainsFunc(groups, func(g metav1.APIGroup) bool { return g.Name == r.Group }) {
			groups = append(groups, metav1.APIGroup{Name: r.Group, Versions: []metav1.GroupVersionForDiscovery{version}, PreferredVersion: version})
		}
		if version.GroupVersion == list.GroupVersion {
			list.APIResources = append(list.APIResources, metav1.APIResource{
				Name: r.Resource, Kind: r.kind, Namespaced: r.namespaced, Verbs: strings.Fields("create delete get list patch update watch"),
			})
		}
	}
	switch i := slices.IndexFunc(groups, func(g metav1.APIGroup) bool { return g.Name == list.GroupVersion }); {
	case len(path) == 1 && path[0] == "api":
		return metav1.APIVersions{Versions: []string{"v1"}}, true
	case len(path) == 1:
		return metav1.APIGroupList{Groups: groups}, true
	case i >= 0:
		return groups[i], true
	default:
		return list, len(list.APIResources) > 0
	}
}

// scaleOf is an object's scale subresource, which like the real one leaves out a count of zero.
func scaleOf(o *object) *object {
	scale := &object{Object: fields{"apiVersion": "autoscaling/v1", "kind": "Scale", "spec": fields{}}}
	scale.SetName(o.GetName())
	scale.SetNamespace(o.GetNamespace())
	scale.SetResourceVersion(o.GetResourceVersion())
	if wanted := number(o, "spec", "replicas"); wanted > 0 {
		scale.Object["spec"] = fields{"replicas": wanted}
	}
	scale.Object["status"] = fields{"replicas": number(o, "status", "replicas")}
	return scale
}

// number and text read a field, which is zero if it is absent or of another type.
func number(o *object, path ...string) int64 {
	value, _, _ := unstructured.NestedInt64(o.Object, path...)
	return value
}

func text(o *object, path ...string) string {
	value, _, _ := unstructured.NestedString(o.Object, path...)
	return value
}
