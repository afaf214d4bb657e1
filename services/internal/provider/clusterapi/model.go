package clusterapi

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"strings"

	"evenkeel.dev/evenkeel/pkg/events"
)

const (
	// createdKey labels all that we made for a group, with the group's name. To take it off the group is to adopt that.
	createdKey = "evenkeel.dev/created-group"
	// originKey holds an events.GroupOrigin.
	originKey   = "evenkeel.dev/origin"
	kindKubeadm = "KubeadmConfigTemplate"
	// longestName leaves room in 63 characters for the suffixes of a MachineSet and a Machine.
	longestName = 51
)

// spotFields are, by kind of template, the fields of spec.template.spec that ask for spot machines, with the values that we give them.
// Those without a value are other ways to ask.
var spotFields = map[string]map[string]any{
	"AWSMachineTemplate":   {"spotMarketOptions": map[string]any{}, "marketType": nil},
	"AzureMachineTemplate": {"spotVMOptions": map[string]any{}},
	"GCPMachineTemplate":   {"provisioningModel": "Spot", "preemptible": nil},
}

// typeField is the path to the machine type in a template that can be copied.
func (s scope) typeField(kind string) []string {
	field := "instanceType"
	switch _, known := spotFields[kind]; {
	case kind == "AzureMachineTemplate":
		field = "vmSize"
	case !known && s.customTypeField != nil:
		return s.customTypeField
	}
	return []string{"spec", "template", "spec", field}
}

// ourCreation says whether we made a group, and nobody has adopted it. A copy of it under another name is not ours.
func ourCreation(group *object) bool {
	return group.Kind == kindDeployment && group.Labels[createdKey] == group.Name
}

func originOf(group *object) *events.GroupOrigin {
	var origin events.GroupOrigin
	if !ourCreation(group) || json.Unmarshal([]byte(group.Annotations[originKey]), &origin) != nil {
		return nil
	}
	return &origin
}

// modelOf returns nil for a group that cannot be copied.
func (s scope) modelOf(f family, template hardware) *events.GroupModel {
	o := f.group
	if o.Kind != kindDeployment || ourCreation(o) || o.deleting() || f.heldAtOldTemplate() || !template.copyable {
		return nil
	}
	model := &events.GroupModel{
		IDPattern: o.sibling(kindDeployment, "{name}").id(), NamePrefix: namePrefix(s.clusterOf(o)), LongestName: longestName,
		SetsLabels: o.Spec.Template.Spec.Bootstrap.ConfigRef.Kind == kindKubeadm,
	}
	if spotFields[o.infrastructure().kind] != nil {
		model.Spot = &events.SpotMarks{Labels: map[string]string{s.key(interruptibleKey): ""}}
	}
	return model
}

// namePrefix tells apart the clusters of one namespace.
func namePrefix(cluster string) string {
	if len(cluster) > 16 || strings.Contains(cluster, ".") {
		cluster = fmt.Sprintf("%.10s%.3x", strings.ReplaceAll(cluster, ".", "-"), sha256.Sum256([]byte(cluster)))
	}
	return strings.TrimPrefix(cluster+"-", "-")
}
