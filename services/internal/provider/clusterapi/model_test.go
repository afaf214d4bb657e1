package clusterapi

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/kube/manifest"
)

func TestWhichGroupsAreModels(t *testing.T) {
	plain := events.GroupModel{IDPattern: "MachineDeployment/ns/{name}", NamePrefix: "shop-", LongestName: longestName}
	spot, kubeadm := plain, plain
	spot.Spot, kubeadm.SetsLabels = &events.SpotMarks{Labels: map[string]string{"cluster.x-k8s.io/interruptible": ""}}, true
	origin := &events.GroupOrigin{Offering: "o"}
	for name, test := range map[string]struct {
		kind, fields, setting, bootstrap, labels string
		model                                    *events.GroupModel
		origin                                   *events.GroupOrigin
	}{
		"any provider":        {kind: "VMTemplate", fields: "instanceType: m", model: &plain},
		"AWS":                 {kind: "AWSMachineTemplate", fields: "instanceType: m", setting: "spec.flavor", model: &spot},
		"Azure":               {kind: "AzureMachineTemplate", fields: "vmSize: m", model: &spot},
		"a named field":       {kind: "VMTemplate", fields: "vm: {flavor: m}", setting: "spec.template.spec.vm.flavor", model: &plain},
		"an unknown field":    {kind: "VMTemplate", fields: "machineType: m"},
		"kubeadm":             {kind: "VMTemplate", fields: "instanceType: m", bootstrap: kindKubeadm, model: &kubeadm},
		"one that we made":    {kind: "VMTemplate", fields: "instanceType: m", labels: createdKey + ": a", origin: origin},
		"a user's copy of it": {kind: "VMTemplate", fields: "instanceType: m", labels: createdKey + ": b", model: &plain},
	} {
		bootstrap := "bootstrap: {configRef: {kind: '" + test.bootstrap + "'}}, "
		text := doc(kindDeployment, "a", "labels: {"+test.labels+"}, annotations: {MAX: '5', "+originKey+`: '{"offering": "o"}'}`,
			"spec: {clusterName: shop, "+strings.Replace(usesTemplate, "spec: {", "spec: {"+bootstrap, 1)+"}")
		text = strings.NewReplacer("VMTemplate", test.kind, "vmSize: D4", test.fields).Replace(text + template)
		objects, _ := manifest.Read([]string{"-"}, strings.NewReader(text))
		inventory, err := FromManifests(objects, Config{TypeField: test.setting})
		if err != nil {
			t.Fatal(err)
		}
		g := inventory.NodeGroups[0]
		if diff := cmp.Diff(test.model, g.Model) + cmp.Diff(test.origin, g.Origin); diff != "" || g.MachineType != "m" {
			t.Errorf("%s: type %q, %s", name, g.MachineType, diff)
		}
	}
}

func TestLongClusterNamesGetShortDistinctPrefixes(t *testing.T) {
	a, b := namePrefix("production.europe-west-one"), namePrefix("production.europe-west-two")
	if a == b || len(a) > 17 || strings.Contains(a, ".") {
		t.Error(a, b)
	}
}
