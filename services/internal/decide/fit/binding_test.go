package fit_test

import (
	"testing"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/fit"
	"evenkeel.dev/evenkeel/services/internal/decide/reason"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
)

// Each verdict here is one that kube-scheduler gives.
func TestUnboundClaims(t *testing.T) {
	inZone := func(zone string) []events.NodeTerm {
		return []events.NodeTerm{{Labels: []events.Requirement{{Key: "zone", Operator: "In", Values: []string{zone}}}}}
	}
	free := func(name, class, zone string) events.Volume {
		return events.Volume{Name: name, Class: class, NodeAffinity: inZone(zone), Available: true}
	}
	volumes := []events.Volume{
		free("a1", "local", "a"), free("b1", "local", "b"), free("b2", "local", "b"), free("a2", "zonal", "a"), free("b3", "zonal", "b"),
	}
	classes := []events.StorageClass{
		{Name: "local", WaitsForPod: true}, {Name: "zonal", WaitsForPod: true, Driver: "disk", AllowedTopologies: inZone("a")},
	}
	nodes := []events.Node{
		{Name: "a", Labels: map[string]string{"zone": "a"}, Allocatable: events.Resources{"pods": 9}},
		{Name: "b", Labels: map[string]string{"zone": "b"}, Allocatable: events.Resources{"pods": 9}},
	}
	const fits, elsewhere, nowhere = "", reason.VolumeTopology, reason.VolumeUnusable
	for name, c := range map[string]struct {
		claims []events.VolumeClaim
		want   [2]string
	}{
		"one claim takes one volume":           {[]events.VolumeClaim{{Class: "local"}}, [2]string{fits, fits}},
		"two claims need two volumes":          {[]events.VolumeClaim{{Class: "local"}, {Class: "local"}}, [2]string{elsewhere, fits}},
		"the second volume can be provisioned": {[]events.VolumeClaim{{Class: "zonal"}, {Class: "zonal"}}, [2]string{fits, elsewhere}},
		"a selected node is the only one":      {[]events.VolumeClaim{{Class: "zonal", SelectedNode: "a"}}, [2]string{fits, elsewhere}},
		"a selected node must still be allowed": {[]events.VolumeClaim{{Class: "zonal", SelectedNode: "b"}},
			[2]string{elsewhere, elsewhere}},
		"a selected node needs a provisioner": {[]events.VolumeClaim{{Class: "local", SelectedNode: "a"}}, [2]string{nowhere, nowhere}},
	} {
		pod := events.Pod{Name: "default/p", Shape: "s"}
		for i := range c.claims {
			c.claims[i].Name = "default/" + string(rune('x'+i))
			pod.Claims = append(pod.Claims, c.claims[i].Name)
		}
		cluster := state.Of(&events.Changes{
			Shapes: []events.Shape{{ID: "s"}}, Pods: []events.Pod{pod}, Nodes: nodes,
			Volumes: volumes, StorageClasses: classes, VolumeClaims: c.claims,
		}, 1).Cluster
		w := fit.NewWorld(cluster)
		for i := range nodes {
			node := w.Add(fit.Registered(cluster, &nodes[i]))
			if why, _ := w.Why(w.Class(cluster.Pods[pod.Name]), node); why.Code != c.want[i] {
				t.Errorf("%s: node %s got %+v, want %q", name, node.Name, why, c.want[i])
			}
		}
	}
}
