package main

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
	"evenkeel.dev/evenkeel/services/internal/kube/manifest"
)

const workloadManifests = `
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: limited, annotations: {evenkeel.dev/proportional: '{"linear":{"replicasPerNode":10,"scaleUpLimit":0.5}}'}}
spec: {replicas: 4}
---
apiVersion: apps/v1
kind: ReplicaSet
metadata:
  name: inherits-from-its-deployment
  annotations: {evenkeel.dev/proportional: '{"ladder":{}}'}
  ownerReferences: [{kind: Deployment, name: d, controller: true}]
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web-a
  labels: {app: web, apps.kruise.io/subset-name: a}
  annotations: {evenkeel.dev/proportional: '{"ladder":{}}'}
  ownerReferences: [{kind: UnitedDeployment, name: web, uid: unknown, controller: true}]
spec: {replicas: 2}
---
apiVersion: apps.kruise.io/v1alpha1
kind: UnitedDeployment
metadata: {name: web}
spec:
  replicas: 3
  selector: {matchLabels: {app: web}}
  topology: {subsets: [{name: a}, {name: b}]}
  template:
    deploymentTemplate:
      metadata: {labels: {app: web}}
      spec: {template: {metadata: {labels: {app: web}}, spec: {containers: [{name: c, image: i}]}}}
---
apiVersion: evenkeel.dev/v1alpha1
kind: UnitedDeployment
metadata: {name: broken, namespace: shop}
spec: {topology: {subsets: [{name: a, replicas: 1.5}]}}
`

func TestPlanListsManagedWorkloadsAndTheirProblems(t *testing.T) {
	objects, err := manifest.Read([]string{"-"}, strings.NewReader(workloadManifests))
	if err != nil {
		t.Fatal(err)
	}
	var plan events.Plan
	planWorkloads(t.Context(), &plan, state.Of(&events.Changes{Nodes: []events.Node{{Name: "n", Ready: true}}}, 1), objects, nil)
	var got []string
	for _, w := range plan.Workloads {
		got = append(got, fmt.Sprintf("%s %d to %d %v", w.Workload, w.From, w.To, w.Subsets))
	}
	for _, p := range plan.Problems {
		field, _, _ := strings.Cut(p.Message, ":")
		got = append(got, p.Object+": "+field)
	}
	if diff := cmp.Diff([]string{
		"StatefulSet/default/limited 4 to 6 []",
		"UnitedDeployment/default/web 2 to 3 [{a 2 2} {b 0 1}]",
		"Deployment/default/web-a: annotation evenkeel.dev/proportional",
		"UnitedDeployment/shop/broken: spec.topology.subsets[0].replicas",
	}, got); diff != "" {
		t.Error(diff)
	}
}
