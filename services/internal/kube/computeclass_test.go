package kube_test

import (
	"fmt"
	"testing"
	"time"

	"evenkeel.dev/evenkeel/pkg/events"
)

func TestAGKEClassIsReadAsItIs(t *testing.T) {
	got := convert(t, object("cloud.google.com/v1", "ComputeClass", "name: batch", `spec: {
		whenUnsatisfiable: ScaleUpAnyway, activeMigration: {optimizeRulePriority: true}, nodePoolAutoCreation: {enabled: true},
		autoscalingPolicy: {consolidationDelayMinutes: 5, consolidationThreshold: 70},
		priorityDefaults: {location: {zones: [a], locationPolicy: ANY}, nodeSystemConfig: {}},
		priorities: [
			{priorityScore: 10, nodepools: [old]},
			{priorityScore: 90, machineFamily: n4, spot: true, minCores: 8, gpu: {type: l4, count: 1, driverVersion: latest}},
			{priorityScore: 10, machineType: n4-8, location: {zones: [b]}, reservations: {affinity: Specific, specific: [{name: held}]}}]}`))
	const name = "ComputeClass.cloud.google.com/batch"
	equal(t, got.ComputeClasses, []events.ComputeClass{{
		Object: name, Name: "batch", ScaleUpAnyway: true, ActiveMigration: true, AutoCreation: true,
		Options: events.GroupOptions{Threshold: new(700), UnneededTime: new(5 * time.Minute)},
		Rules: []events.ClassRule{
			{Tier: 1, NodePools: []string{"old"}},
			{MachineFamily: "n4", Spot: new(true), MinCores: 8, GPUType: "l4", GPUCount: 1, Zones: []string{"a"}, LocationPolicy: "ANY"},
			{Tier: 1, MachineType: "n4-8", Zones: []string{"b"}, ReservationAffinity: "Specific", Reservations: []string{"held"}},
		},
	}})
	equal(t, got.Problems, []events.Problem{{Object: name,
		Message: "evenkeel does not act on spec.priorities[1].gpu.driverVersion, " +
			"spec.priorityDefaults.nodeSystemConfig"}})
}

func TestInvalidPolicyIsAProblemAndTheRestWorks(t *testing.T) {
	for _, c := range [][3]string{
		{"ComputeClass", "priorities: [{machineType: a, machineFamily: b}]", "spec.priorities[0].machineType excludes"},
		{"ComputeClass", "priorities: [{nodepools: [a], spot: false}]", "spec.priorities[0].nodepools excludes"},
		{"ComputeClass", "priorities: [{priorityScore: 1}, {spot: true}]", "on every rule or on none"},
		{"ComputeClass", "priorities: [{spot: true}, {minCores: many}]", `spec.priorities[1].minCores: cannot be "many"`},
		{"ComputeClass", "priorities: [{reservations: {affinity: Specific}}]", "reservations.specific goes with"},
		{"Commitment", "cores: -1", "spec.machineFamily is missing; spec.cores must be from 1"},
		{"Reservation", "machineType: a", "spec.count must be from 1"},
	} {
		got := convert(t, object("evenkeel.dev/v1alpha1", c[0], "name: bad", "spec: {"+c[1]+"}"),
			object("evenkeel.dev/v1alpha1", "Commitment", "name: good", "spec: {machineFamily: n4, cores: 8, memoryGb: 32}"))
		mentions(t, fmt.Sprint(got.Problems), c[0]+".evenkeel.dev/bad", "left out", c[2])
		equal(t, got.Commitments, []events.Commitment{{Name: "good", MachineFamily: "n4", Cores: 8, MemoryGiB: 32}})
		equal(t, len(got.ComputeClasses)+len(got.Reservations), 0)
	}
}
