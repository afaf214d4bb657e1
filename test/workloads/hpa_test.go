package workloads_test

import (
	"sync/atomic"
	"testing"

	"evenkeel.dev/evenkeel/test/harness"
)

func TestHPAScalesOutInOrderAndInInReverse(t *testing.T) {
	c := harness.New(t)
	c.ApplyFiles(kruiseCRD)
	addNodes(c, 0, 1)
	startSubsets(c)
	u := united{c: c, name: "web", group: kruise, replicas: 4, cpu: "500m",
		subsets: []string{"{name: first, maxReplicas: 4}", "{name: second, maxReplicas: null}"}}
	u.apply()
	u.waitRuns("first:4")
	var used atomic.Int64
	c.ServeMetrics(&used)
	used.Store(375)
	c.Apply(`apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: web}
spec:
  scaleTargetRef: {apiVersion: apps.kruise.io/v1alpha1, kind: UnitedDeployment, name: web}
  minReplicas: 4
  maxReplicas: 6
  behavior: {scaleDown: {stabilizationWindowSeconds: 0}}
  metrics: [{type: Resource, resource: {name: cpu, target: {type: Utilization, averageUtilization: 50}}}]
`)
	u.waitRuns("first:4 second:2")
	used.Store(50)
	u.waitRuns("first:4")
}
