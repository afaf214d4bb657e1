package kube_test

import (
	"testing"

	"evenkeel.dev/evenkeel/pkg/events"
)

const (
	beta     = "autoscaling.x-k8s.io/v1beta1"
	template = "template: {spec: {containers: [{name: c, resources: {limits: {cpu: 2}}}]}}"
)

func TestOtherControllersBuffersAndRequestsAreLeftAlone(t *testing.T) {
	got := convert(t,
		object(beta, "CapacityBuffer", "name: b", "spec: {provisioningStrategy: example.com/other, replicas: nonsense}"),
		object(beta, "ProvisioningRequest", "name: r", "spec: {provisioningClassName: example.com/other, podSets: 7}"))
	equal(t, len(got.CapacityBuffers)+len(got.ProvisioningRequests)+len(got.Problems), 0)
}

func TestAnInvalidObjectAheadOfDemandIsAProblemWithItsField(t *testing.T) {
	const atomic = "provisioningClassName: best-effort-atomic-scale-up.autoscaling.x-k8s.io, "
	for _, c := range [][4]string{
		{beta, "CapacityBuffer", "spec: {podTemplateRef: {name: t}}", "needs replicas or limits"},
		{beta, "CapacityBuffer", "spec: {podTemplateRef: {name: t}, replicas: -1}", "spec.replicas must be"},
		{beta, "CapacityBuffer", "spec: {podTemplateRef: {name: t}, replicas: many}", "spec.replicas: cannot be"},
		{beta, "CapacityBuffer", "spec: {podTemplateRef: {name: t}, replicas: 1, replica: 2}", "does not act on spec.replica"},
		{beta, "CapacityQuota", "spec: {}", "spec.limits.resources needs"},
		{beta, "CapacityQuota", "spec: {selector: {matchExpressions: [{key: a, operator: Is}]}}", "spec.selector"},
		{beta, "ProvisioningRequest", "spec: {" + atomic + "podSets: [{podTemplateRef: {name: t}}]}", "spec.podSets[0].count"},
		{"scheduling.k8s.io/v1beta1", "PodGroup", "spec: {schedulingPolicy: {gang: {}}}", "gang.minCount"},
		{"v1", "PodTemplate", "template: {spec: {containers: [{resources: {limits: {cpu: -1}}}]}}", "limits.cpu is negative"},
	} {
		problems := convert(t, object(c[0], c[1], "name: bad", c[2])).Problems
		if len(problems) != 1 {
			t.Fatalf("%s: got %v", c[2], problems)
		}
		mentions(t, problems[0].Object+": "+problems[0].Message, c[1], "bad", c[3])
	}
}

func TestAQuotaIsReadInBothVersionsWithItsZeros(t *testing.T) {
	for _, version := range []string{beta, "autoscaling.x-k8s.io/v1alpha1"} {
		got := convert(t, object(version, "CapacityQuota", "name: q", "spec: {limits: {resources: {cpu: 1.5, memory: 1Ki, nodes: '0'}}}"))
		equal(t, got.CapacityQuotas, []events.CapacityQuota{{Name: "q", Limits: map[string]int64{"cpu": 1500, "memory": 1024, "nodes": 0}}})
	}
}

func TestARequestKeepsTheConditionsThatAreFinal(t *testing.T) {
	got := convert(t, object("autoscaling.x-k8s.io/v1", "ProvisioningRequest", "name: r",
		"spec: {provisioningClassName: check-capacity.autoscaling.x-k8s.io, podSets: [{podTemplateRef: {name: t}, count: 2}]}, "+
			"status: {conditions: [{type: Provisioned, status: 'True', lastTransitionTime: '1970-01-01T00:00:05Z'}, "+
			"{type: Failed, status: 'False'}, {type: BookingExpired, status: 'True', message: late}]}"))
	equal(t, got.ProvisioningRequests, []events.ProvisioningRequest{{
		Name: "default/r", CheckOnly: true, PodSets: []events.PodSet{{Template: "PodTemplate/default/t", Count: 2}},
		Provisioned: 5000, Ended: "BookingExpired: late",
	}})
}

func TestOnlyAWorkloadWithoutPodsCarriesItsTemplate(t *testing.T) {
	const owned = ", ownerReferences: [{apiVersion: apps/v1, kind: Deployment, name: d, controller: true}]"
	got := convert(t,
		object("apps/v1", "Deployment", "name: idle", "spec: {replicas: 0, "+template+"}"),
		object("apps/v1", "Deployment", "name: busy", "spec: {"+template+"}, status: {replicas: 1}"),
		object("apps/v1", "ReplicaSet", "name: old"+owned, "spec: {replicas: 0, "+template+"}"),
		object("batch/v1", "Job", "name: done", "spec: {"+template+"}, status: {startTime: '2030-01-01T00:00:00Z'}"),
		object("batch/v1", "Job", "name: queued", "spec: {suspend: true, "+template+"}"))
	requests := map[string]int64{}
	for _, one := range got.PodTemplates {
		requests[one.ID] = one.Shape.Requests["cpu"]
	}
	equal(t, requests, map[string]int64{"Deployment/default/idle": 2000, "Job/default/queued": 2000})
}

func TestAPodNamesItsGangAndItsRequestInEitherSpelling(t *testing.T) {
	got := convert(t,
		object("scheduling.k8s.io/v1alpha3", "PodGroup", "name: g",
			"spec: {schedulingPolicy: {gang: {minCount: 2}}, schedulingConstraints: {topology: [{key: rack}]}, disruptionMode: {all: {}}}"),
		object("v1", "Pod", "name: p, annotations: {cluster-autoscaler.kubernetes.io/consume-provisioning-request: r}",
			"spec: {schedulingGroup: {podGroupName: g}}"))
	equal(t, got.PodGroups, []events.PodGroup{{Name: "default/g", MinCount: 2, TopologyKey: "rack"}})
	equal(t, []string{got.Pods[0].Group, got.Pods[0].Request}, []string{"default/g", "default/r"})
	equal(t, len(got.Problems), 0)
}
