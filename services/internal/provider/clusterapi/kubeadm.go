package clusterapi

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/provider"
	"evenkeel.dev/evenkeel/services/internal/provider/hint"
)

func inRegistration(field string) []string {
	return []string{"spec", "template", "spec", "joinConfiguration", "nodeRegistration", field}
}

// register makes a KubeadmConfigTemplate's nodes join with the new group's labels and taints.
func (c copier) register(u *unstructured.Unstructured) error {
	args, err := kubeletArgs(u)
	if err != nil {
		return err
	}
	before := maps.Clone(args)
	given := map[string]string{}
	for _, item := range hint.Items(args["node-labels"]) {
		key, value, _ := strings.Cut(item, "=")
		given[key] = value
	}
	wanted := labels.Merge(provider.Inherited(given, c.model.Name), c.order.Labels)
	for key, value := range c.order.TypeLabels {
		// A kubelet refuses most labels of Kubernetes' own domains, and sets the rest itself.
		if domain, _, _ := strings.Cut("."+key, "/"); !strings.HasSuffix(domain, ".kubernetes.io") && !strings.HasSuffix(domain, ".k8s.io") {
			wanted[key] = value
		}
	}
	if !maps.Equal(wanted, given) {
		args["node-labels"] = wanted.String()
	}
	added := provider.TaintsOf(c.order)
	// This argument overrides the list of taints.
	if own, has := args["register-with-taints"]; has && len(added) > 0 {
		args["register-with-taints"] = formatTaints(append(parseTaints(own), added...))
	}
	if !maps.Equal(args, before) {
		err = setKubeletArgs(u, args)
	}
	return cmp.Or(err, addTaints(u, added))
}

// kubeletArg is an item of v1beta2's list. In v1beta1 the arguments are a map.
type kubeletArg struct {
	Name  string `json:"name"`
	Value string `json:"value"`
}

func argsAreAMap(u *unstructured.Unstructured) bool { return u.GroupVersionKind().Version == "v1beta1" }

func kubeletArgs(u *unstructured.Unstructured) (map[string]string, error) {
	field, has, err := unstructured.NestedFieldNoCopy(u.Object, inRegistration("kubeletExtraArgs")...)
	args := map[string]string{}
	if !has || field == nil {
		return args, err
	}
	if argsAreAMap(u) {
		return args, convert(field, &args)
	}
	var list []kubeletArg
	err = convert(field, &list)
	for _, arg := range list {
		args[arg.Name] = arg.Value
	}
	return args, err
}

func setKubeletArgs(u *unstructured.Unstructured, args map[string]string) error {
	if argsAreAMap(u) {
		return unstructured.SetNestedStringMap(u.Object, args, inRegistration("kubeletExtraArgs")...)
	}
	var list []any
	for _, name := range slices.Sorted(maps.Keys(args)) {
		list = append(list, map[string]any{"name": name, "value": args[name]})
	}
	return unstructured.SetNestedSlice(u.Object, list, inRegistration("kubeletExtraArgs")...)
}

func addTaints(u *unstructured.Unstructured, added []events.Taint) error {
	field, _, err := unstructured.NestedFieldNoCopy(u.Object, inRegistration("taints")...)
	var taints []events.Taint
	if err := cmp.Or(err, convert(field, &taints)); err != nil || len(added) == 0 {
		return err
	}
	for _, taint := range added {
		taints = hint.AddTaint(taints, taint)
	}
	var list []any
	if err := convert(taints, &list); err != nil {
		return err
	}
	return unstructured.SetNestedSlice(u.Object, list, inRegistration("taints")...)
}
