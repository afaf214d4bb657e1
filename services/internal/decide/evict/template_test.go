package evict

import (
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"evenkeel.dev/evenkeel/pkg/events"
)

func TestATemplatesNodeAffinityJoinsWhatAdmissionHasAdded(t *testing.T) {
	in := func(key, value string) events.Requirement {
		return events.Requirement{Key: key, Operator: "In", Values: []string{value}}
	}
	term := func(all ...events.Requirement) events.NodeTerm { return events.NodeTerm{Labels: all} }
	type terms = []events.NodeTerm
	oldPool, newPool, arch := in("pool", "old"), in("pool", "new"), in("arch", "arm64")
	for name, test := range map[string]struct{ pod, template, want terms }{
		"a first term":    {nil, terms{term(newPool)}, terms{term(newPool)}},
		"only admission":  {terms{term(arch, oldPool)}, terms{term(oldPool)}, terms{term(arch, oldPool)}},
		"no term":         {terms{term(arch)}, nil, terms{term(arch)}},
		"another value":   {terms{term(arch, oldPool)}, terms{term(newPool)}, terms{term(newPool, arch)}},
		"one term of two": {terms{term(oldPool), term(newPool)}, terms{term(newPool)}, terms{term(newPool)}},
	} {
		template := &events.ControllerTemplate{Shape: events.Shape{NodeAffinity: test.template}}
		merged, changed := withRulesOf(template, &events.Shape{NodeAffinity: test.pod})
		if diff := cmp.Diff(test.want, merged.NodeAffinity); diff != "" || changed == cmp.Equal(test.pod, test.want) {
			t.Errorf("%s: changed is %t (-want +got):\n%s", name, changed, diff)
		}
		if _, changed := withRulesOf(template, &merged); changed {
			t.Errorf("%s: the successor's successor differs again", name)
		}
	}
}

func TestAClaimFromAnotherTemplateReplacesThePods(t *testing.T) {
	pod := &events.Shape{DeviceSources: []events.DeviceSource{{Name: "gpu", Template: "small"}, {Name: "nic", Template: "fast"}}}
	next := &events.ControllerTemplate{Shape: events.Shape{DeviceSources: []events.DeviceSource{{Name: "gpu", Template: "large"}}}}
	merged, _ := withRulesOf(next, pod)
	if want := []events.DeviceSource{pod.DeviceSources[1], next.Shape.DeviceSources[0]}; !slices.Equal(merged.DeviceSources, want) {
		t.Errorf("got %v, want %v", merged.DeviceSources, want)
	}
}
