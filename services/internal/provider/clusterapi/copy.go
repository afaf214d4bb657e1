package clusterapi

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/provider"
	"evenkeel.dev/evenkeel/services/internal/provider/hint"
)

// reservationFields tie a template's machines to capacity of the model's type.
var reservationFields = []string{"capacityReservationId", "capacityReservationPreference", "capacityReservationGroupID"}

// copier makes the objects of a new group from its model's. They stay unstructured, so that fields which we do not know are kept.
type copier struct {
	scope
	order events.CreateGroup
	model *object
}

// blank copies a spec under the new name. The model's own metadata is left behind:
// by it, a topology or a GitOps tool would take the copy for its own, and prune it.
func (c copier) blank(from *unstructured.Unstructured) *unstructured.Unstructured {
	u := &unstructured.Unstructured{Object: map[string]any{"spec": runtime.DeepCopyJSONValue(from.Object["spec"])}}
	u.SetGroupVersionKind(from.GroupVersionKind())
	u.SetNamespace(c.model.Namespace)
	u.SetName(c.order.Name)
	own := map[string]string{createdKey: c.order.Name, c.key(clusterNameKey): c.clusterOf(c.model)}
	if filter, has := from.GetLabels()[c.key("watch-filter")]; has {
		own[c.key("watch-filter")] = filter
	}
	u.SetLabels(own)
	for _, field := range []string{"labels", "annotations"} {
		if values, has, _ := unstructured.NestedStringMap(u.Object, "spec", "template", "metadata", field); has {
			maps.DeleteFunc(values, func(key, _ string) bool { return c.ofTopology(key) })
			_ = unstructured.SetNestedStringMap(u.Object, values, "spec", "template", "metadata", field) // it was just read from there
		}
	}
	return u
}

func (s scope) ofTopology(key string) bool { return strings.HasPrefix(key, "topology."+s.apiGroup+"/") }

func (c copier) infrastructure(from *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	u, field, spot := c.blank(from), c.typeField(from.GetKind()), spotFields[from.GetKind()]
	if named, _, _ := unstructured.NestedString(u.Object, field...); named == "" {
		return nil, provider.Refuse("%s %s has no %s; see --clusterapi-machine-type-field",
			u.GetKind(), from.GetName(), strings.Join(field, "."))
	}
	for _, name := range reservationFields {
		unstructured.RemoveNestedField(u.Object, "spec", "template", "spec", name)
	}
	for name, value := range spot {
		path := []string{"spec", "template", "spec", name}
		// Options that the model has, such as a maximum price, stay.
		if _, hasOptions, _ := unstructured.NestedMap(u.Object, path...); !c.order.Spot || value == nil {
			unstructured.RemoveNestedField(u.Object, path...)
		} else if !hasOptions {
			_ = unstructured.SetNestedField(u.Object, value, path...) // beside the type
		}
	}
	return u, unstructured.SetNestedField(u.Object, c.order.MachineType, field...)
}

// deployment refers to the copied infrastructure template, and to a copied bootstrap template if there is one.
func (c copier) deployment(from *unstructured.Unstructured, ownBootstrap bool) (*unstructured.Unstructured, error) {
	u := c.blank(from)
	selector := labels.Set{c.key(clusterNameKey): c.clusterOf(c.model), c.key("deployment-name"): c.order.Name}
	u.SetLabels(labels.Merge(c.discoveryLabels(), labels.Merge(u.GetLabels(), selector)))
	u.SetAnnotations(c.annotations())
	for _, path := range [][]string{{"paused"}, {"rolloutAfter"}, {"rollout", "after"}, {"selector"}} {
		unstructured.RemoveNestedField(u.Object, append([]string{"spec"}, path...)...)
	}
	if rollout, _, _ := unstructured.NestedMap(u.Object, "spec", "rollout"); len(rollout) == 0 {
		unstructured.RemoveNestedField(u.Object, "spec", "rollout") // the schema allows no empty one
	}
	// The other labels stay, so that the model's MachineHealthCheck covers these Machines too.
	onMachines := labels.Merge(c.model.Spec.Template.Metadata.Labels, labels.Set{createdKey: c.order.Name})
	inherited := provider.Inherited(onMachines, c.model.Name)
	maps.DeleteFunc(onMachines, func(key, _ string) bool {
		return c.ofTopology(key) || reachesNodes(key) && !labels.Set(inherited).Has(key)
	})
	err := cmp.Or(
		unstructured.SetNestedField(u.Object, int64(0), "spec", "replicas"),
		unstructured.SetNestedStringMap(u.Object, selector, "spec", "selector", "matchLabels"),
		unstructured.SetNestedStringMap(u.Object, labels.Merge(onMachines, selector), "spec", "template", "metadata", "labels"),
		c.refer(u, "infrastructureRef"),
	)
	if ownBootstrap {
		err = cmp.Or(err, c.refer(u, "bootstrap", "configRef"))
	}
	return u, err
}

func (c copier) refer(u *unstructured.Unstructured, reference ...string) error {
	field := func(name string) []string {
		return slices.Concat([]string{"spec", "template", "spec"}, reference, []string{name})
	}
	unstructured.RemoveNestedField(u.Object, field("uid")...)
	unstructured.RemoveNestedField(u.Object, field("resourceVersion")...)
	return unstructured.SetNestedField(u.Object, c.order.Name, field("name")...)
}

// discoveryLabels are those of the model that --node-group-auto-discovery asks for.
func (c copier) discoveryLabels() labels.Set {
	found := labels.Set{}
	for _, spec := range c.specs {
		for key := range spec.labels {
			if value, has := c.model.Labels[key]; has && !c.ofTopology(key) {
				found[key] = value
			}
		}
	}
	return found
}

// annotations opt the group in, and declare its nodes, so that it scales from zero.
func (c copier) annotations() map[string]string {
	all := maps.Clone(c.model.Annotations)
	maps.DeleteFunc(all, func(key, _ string) bool {
		return !strings.HasPrefix(key, c.key(optionsPrefix)) && !slices.Contains([]string{
			policyKey, capacityPrefix + "ephemeral-disk", capacityPrefix + "csi-driver", "machineset." + c.key("skip-preflight-checks"),
		}, key)
	})
	origin, _ := json.Marshal(c.order.GroupOrigin) // it holds only text
	all[originKey], all[c.key(minSizeKey)], all[c.key(maxSizeKey)] = string(origin), "0", strconv.Itoa(c.order.Max)
	declare := func(name, value string) {
		if value != "" {
			all[capacityPrefix+name] = value
		}
	}
	names := map[string]string{"cpu": "cpu", "memory": "memory", "pods": "maxPods", "ephemeral-storage": "ephemeral-disk"}
	for _, resource := range slices.Sorted(maps.Keys(c.order.Capacity)) {
		amount := hint.FormatAmount(resource, c.order.Capacity[resource])
		if name, known := names[resource]; known {
			declare(name, amount)
		} else if strings.Contains(resource, "/") {
			declare("gpu-type", resource)
			declare("gpu-count", amount)
		}
	}
	limits := labels.Set{}
	for driver, limit := range c.order.AttachLimits {
		limits[driver] = strconv.Itoa(limit)
	}
	declare("csi-driver", limits.String())
	declare("labels", c.nodeLabels().String())
	declared := parseTaints(c.model.Annotations[capacityPrefix+"taints"])
	declare("taints", formatTaints(slices.Concat(declared, c.order.TypeTaints, c.order.Taints)))
	return all
}

func (c copier) nodeLabels() labels.Set {
	declared := map[string]string{}
	for _, label := range hint.ReadList(&hint.Set{Values: c.model.Annotations}, capacityPrefix+"labels", hint.Label) {
		declared[label.Key] = label.Value
	}
	all := labels.Merge(provider.Inherited(declared, c.model.Name), labels.Merge(c.order.TypeLabels, c.order.Labels))
	all[corev1.LabelInstanceTypeStable] = c.order.MachineType
	if c.order.Zone != "" {
		all[corev1.LabelTopologyZone] = c.order.Zone
	}
	if c.order.Spot && spotFields[c.model.infrastructure().kind] != nil {
		all[c.key(interruptibleKey)] = ""
	}
	return all
}

// parseTaints passes over the bad ones, which are the model's problems.
func parseTaints(list string) (taints []events.Taint) {
	for _, item := range hint.Items(list) {
		if taint, err := hint.Taint(item); err == nil {
			taints = append(taints, taint)
		}
	}
	return taints
}

// formatTaints keeps the last taint of each key and effect.
func formatTaints(all []events.Taint) string {
	var taints []events.Taint
	for _, taint := range all {
		taints = hint.AddTaint(taints, taint)
	}
	texts := make([]string, len(taints))
	for i, taint := range taints {
		texts[i] = hint.FormatTaint(taint)
	}
	return strings.Join(texts, ",")
}
