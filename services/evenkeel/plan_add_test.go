package main

import (
	"fmt"
	"strings"
	"testing"
)

// shop is a dump of four nodes of 4 cores, at 0.25 an hour. Each runs one pod of Deployment web: 3 cores, and a sidecar of 500m.
func shop() []string {
	documents := []string{
		`{apiVersion: cluster.x-k8s.io/v1beta2, kind: MachineDeployment, spec: {replicas: 4}, metadata: {name: pool, annotations: {
			cluster.x-k8s.io/cluster-api-autoscaler-node-group-min-size: "0", cluster.x-k8s.io/cluster-api-autoscaler-node-group-max-size: "99",
			evenkeel.dev/hourly-price: "0.25"}}}`,
		`{apiVersion: apps/v1, kind: ReplicaSet, metadata: {name: web-h1, uid: u}, status: {readyReplicas: 4},
			spec: {replicas: 4, ` + template("3") + `}}`,
	}
	for i := range 4 {
		documents = append(documents, strings.Split(strings.ReplaceAll(`
{apiVersion: cluster.x-k8s.io/v1beta2, kind: Machine, status: {nodeRef: {name: node-N}},
  metadata: {name: node-N, labels: {cluster.x-k8s.io/deployment-name: pool}, ownerReferences: [{kind: MachineSet, name: pool-a}]}}
---
{apiVersion: v1, kind: Node, metadata: {name: node-N}, status: {capacity: {cpu: 4, memory: 16Gi, pods: 99}}}
---
{apiVersion: v1, kind: Pod,
  metadata: {name: web-h1-N, labels: {app: web, pod-template-hash: h1},
    ownerReferences: [{kind: ReplicaSet, name: web-h1, controller: true}]},
  spec: {nodeName: node-N, containers: [{resources: {requests: {cpu: 3}}}, {resources: {requests: {cpu: 500m}}}]}}`,
			"-N", fmt.Sprint("-", i)), "\n---\n")...)
	}
	return append(documents, `{apiVersion: cluster.x-k8s.io/v1beta2, kind: MachineSet, spec: {replicas: 4},
		metadata: {name: pool-a, ownerReferences: [{kind: MachineDeployment, name: pool}]}}`)
}

func documents(all ...string) string { return strings.Join(all, "\n---\n") + "\n" }

func template(cpu string) string {
	return "template: {metadata: {labels: {app: web}}, spec: {containers: [{name: main, resources: {requests: {cpu: " + cpu + "}}}]}}"
}

// object takes an apiVersion, a kind and a name, or more metadata, in one string.
func object(head string, spec ...string) string {
	words := strings.SplitN(head, " ", 3)
	return fmt.Sprintf("{apiVersion: %s, kind: %s, metadata: {name: %s}, spec: {%s}}", words[0], words[1], words[2], strings.Join(spec, ", "))
}

func hpa(target string, least, most int) string {
	kind, name, _ := strings.Cut(target, " ")
	return object("autoscaling/v2 HorizontalPodAutoscaler "+name,
		fmt.Sprintf("scaleTargetRef: {kind: %s, name: %s}, minReplicas: %d, maxReplicas: %d", kind, name, least, most))
}

func buffer(target, size string) string {
	kind, name, _ := strings.Cut(target, " ")
	return object("autoscaling.x-k8s.io/v1beta1 CapacityBuffer spare",
		fmt.Sprintf("scalableRef: {apiGroup: apps, kind: %s, name: %s}", kind, name), size)
}

// half is the template of a pod that takes half a node.
var half = template("2")

var misspelt = strings.Replace(half, "requests", "request", 1)

func TestAddCountsWhatMakesPods(t *testing.T) {
	const (
		api     = "apps/v1 Deployment api"
		web     = "apps/v1 Deployment web"
		rollout = "argoproj.io/v1alpha1 Rollout api"
	)
	hook := func(when string) string {
		return object("batch/v1 Job hook, annotations: {helm.sh/hook: '"+when+"'}", template("4"))
	}
	for name, test := range map[string]struct {
		added []string
		want  string // nodes, and those at the maximum
	}{
		"a CronJob": {[]string{
			object("batch/v1 CronJob c", "jobTemplate: {spec: {parallelism: 8, completions: 6, "+half+"}}"),
		}, "3"},
		"a suspended CronJob":     {[]string{object("batch/v1 CronJob c", "suspend: true, jobTemplate: {spec: {"+half+"}}")}, "0"},
		"a ReplicationController": {[]string{object("v1 ReplicationController r", "replicas: 4", half)}, "2"},
		"a Rollout":               {[]string{object(rollout, "replicas: 6, strategy: {canary: {}}", half)}, "3"},
		"a running Rollout":       {[]string{object("argoproj.io/v1alpha1 Rollout web", "replicas: 5", template("3"))}, "1"},
		"the roles of a job": {[]string{object("kubeflow.org/v1 PyTorchJob p",
			"pytorchReplicaSpecs: {Master: {replicas: 1, "+half+"}, Worker: {replicas: 3, "+half+"}}")}, "2"},
		"a UnitedDeployment": {[]string{object("evenkeel.dev/v1alpha1 UnitedDeployment u",
			"replicas: 6, selector: {matchLabels: {app: web}}, topology: {subsets: [{name: a}, {name: b}]}",
			"template: {deploymentTemplate: {metadata: {labels: {app: web}}, spec: {"+half+"}}}")}, "3"},
		"an HPA without replicas":     {[]string{object(api, half), hpa("Deployment api", 4, 10)}, "2 to 5"},
		"an HPA above replicas":       {[]string{hpa("StatefulSet s", 4, 6), object("apps/v1 StatefulSet s", "replicas: 1", half)}, "2 to 3"},
		"an HPA below replicas":       {[]string{object(api, "replicas: 40", half), hpa("Deployment api", 2, 6)}, "3 to 3"},
		"an HPA that is off":          {[]string{object(api, "replicas: 0", half), hpa("Deployment api", 2, 6)}, "0"},
		"an HPA of a Rollout":         {[]string{object(rollout, half), hpa("Rollout api", 2, 4)}, "1 to 2"},
		"an HPA alone":                {[]string{hpa("Deployment web", 6, 9)}, "2 to 5"},
		"an HPA that has scaled up":   {[]string{object(web, template("3")), hpa("Deployment web", 1, 5)}, "0 to 1"},
		"a test hook":                 {[]string{object(api, "replicas: 2", half), hook("test-success"), hook("test, post-delete")}, "1"},
		"an install hook":             {[]string{object(api, "replicas: 2", half), hook("pre-install,test")}, "2"},
		"lower requests":              {[]string{object(web, template("500m"))}, "-3"},
		"lower requests, and sidecar": {[]string{object(web, template("1"))}, "-2"},
		"the same requests":           {[]string{object(web, template("3"))}, "0"},
		"a DaemonSet takes room": {[]string{
			object("apps/v1 DaemonSet d", template("400m")), object(api, "replicas: 4", template("500m")),
		}, "1"},
		"a buffer alone":           {[]string{buffer("ReplicaSet web-h1", "replicas: 2")}, "2"},
		"a buffer of a Deployment": {[]string{object(api, "replicas: 4", half), buffer("Deployment api", "percentage: 100")}, "4"},
		"a buffer of no replicas":  {[]string{object(api, "replicas: 0", half), buffer("Deployment api", "replicas: 4")}, "2"},
		"a buffer of a StatefulSet": {[]string{
			object("apps/v1 StatefulSet s", "replicas: 4", half), buffer("StatefulSet s", "percentage: 50"),
		}, "3"},
		"a buffer that follows an HPA": {[]string{
			object(api, half), hpa("Deployment api", 2, 6), buffer("Deployment api", "percentage: 100"),
		}, "2 to 6"},
		"a ScaledObject": {[]string{
			object(api, half), object("keda.sh/v1alpha1 ScaledObject s", "scaleTargetRef: {name: api}, minReplicaCount: 4, maxReplicaCount: 8"),
		}, "2 to 4"},
		"a LimitRange's default": {[]string{
			object("v1 LimitRange l", "limits: [{type: Container, defaultRequest: {cpu: 2}}]"),
			object(api, "replicas: 4, template: {spec: {containers: [{name: main}]}}"),
		}, "2"},
		"the rest of a chart": {[]string{
			object(api, half), object("v1 Service api", "ports: [{port: 80}]"), object("monitoring.coreos.com/v1 ServiceMonitor api"),
		}, "1"},
	} {
		t.Run(name, func(t *testing.T) {
			plan := mustPlan(t, documents(shop()...), "-f", "-", "--add", tempFile(t, []byte(documents(test.added...))), "-o", "json")
			got := fmt.Sprint(plan.WhatIf.Nodes)
			if most := plan.WhatIf.AtMaximum; most != nil {
				got += fmt.Sprint(" to ", most.Nodes)
			}
			if got != test.want || plan.WhatIf.Price != 0.25*float64(plan.WhatIf.Nodes) || len(plan.Problems)+len(plan.Unplaced) > 0 {
				t.Errorf("got %s nodes, want %s: %+v, with problems %v", got, test.want, plan.WhatIf, plan.Problems)
			}
		})
	}
}

func TestAddRefusesAWorkloadThatKubectlWould(t *testing.T) {
	cluster := tempFile(t, []byte(documents(shop()...)))
	for _, test := range []struct{ want, added string }{
		{"Deployment a: spec.replica: there is no such field", object("apps/v1 Deployment a", "replica: 6", half)},
		{"spec.Replicas: there is no such field", object("apps/v1 Deployment a", "Replicas: 6", half)},
		{"containers[0].resources.request: there is no such field", object("apps/v1 Deployment a", misspelt)},
		{"spec.serviceName: there is no such field", object("apps/v1 ReplicaSet a", "serviceName: a", half)},
		{"spec.jobTemplate.spec.paralelism", object("batch/v1 CronJob a", "jobTemplate: {spec: {paralelism: 2, "+half+"}}")},
		{"limit of 100 pod templates", object("example.com/v1 Set a", "roles: ["+strings.Repeat("{containers: []},", 101)+"]")},
		{"spec.minReplica:", object("autoscaling/v1 HorizontalPodAutoscaler a", "minReplica: 2")},
		{"a minimum of 5 replicas and a maximum of 2", hpa("Deployment web", 5, 2)},
		{`key "replicas" is given twice`, object("apps/v1 Deployment a", "<<: {paused: false}, replicas: 6, replicas: 1", half)},
		{"spec.replicas: duplicate", `{"apiVersion":"apps/v1","kind":"Deployment","spec":{"replicas":6,"replicas":1}}`},
		{"extensions/v1beta1 has not been served since", object("extensions/v1beta1 DaemonSet a", half)},
		{"apps/v1beta2 has not been served since Kubernetes 1.16", object("apps/v1beta2 StatefulSet a", half)},
		{"batch/v1beta1 has not been served since Kubernetes 1.25", object("batch/v1beta1 CronJob a", "jobTemplate: {spec: {"+half+"}}")},
		{"autoscaling/v2beta2", object("autoscaling/v2beta2 HorizontalPodAutoscaler a")},
		{"Kubernetes has no kind Deployment in apiVersion app/v1", object("app/v1 Deployment a", half)},
		{"Kubernetes has no kind Deploymnet in apiVersion apps/v1", object("apps/v1 Deploymnet a", half)},
		{"Rollout a: spec.template.spec.containers[0].resources", object("argoproj.io/v1alpha1 Rollout a", "replicas: 1", template("lots"))},
	} {
		out, err := runPlan(t, test.added+"\n", "-f", cluster, "--add", "-")
		if err == nil || !strings.Contains(err.Error(), test.want) || out != "" {
			t.Errorf("%s gave %v, want %q", test.added, err, test.want)
		}
	}
}

func TestAddResizesABufferWithItsDeployment(t *testing.T) {
	web := func(replicas string) string {
		return object("apps/v1 Deployment web", "replicas: "+replicas, template("3"))
	}
	cluster := documents(append(shop(), web("4"), buffer("Deployment web", "percentage: 50"))...)
	cluster = strings.Replace(cluster, "uid: u}", "uid: u, ownerReferences: [{kind: Deployment, name: web, controller: true}]}", 1)
	if got := mustPlan(t, web("8"), "-f", tempFile(t, []byte(cluster)), "--add", "-", "-o", "json").WhatIf.Nodes; got != 6 {
		t.Errorf("got %d more nodes, want 4 for the pods and 2 for the buffer", got)
	}
}

func TestAddNamesWhatItDoesNotCount(t *testing.T) {
	cluster := tempFile(t, []byte(documents(shop()...)))
	for _, test := range []struct{ want, added string }{
		{"HelmRelease a: it has no pod template", object("helm.toolkit.fluxcd.io/v2 HelmRelease a")},
		{"since it has no replicas beside it", object("serving.knative.dev/v1 Service a", half)},
		{"spec.workerTemplate.spec.containers are not counted", object("example.com/v1 Set a", "replicas: 2, workerT"+half[1:])},
		{"spec.roles[0].template.spec.containers are not", object("example.com/v1 Set a", "replicas: 2, roles: [{replicas: 2, "+half+"}]")},
		{"resources.request: there is no such field in a pod", object("example.com/v1 Set a", "replicas: 2", misspelt)},
		{"not counted without the manifest of Deployment/default/absent", hpa("Deployment absent", 1, 2)},
		{"their number is unknown", "{apiVersion: example.com/v1, kind: Set, metadata: {name: a}, a.template.spec: {containers: [{}]}}"},
		{"maximum is not planned", hpa("Deployment web", 1, 2_000_000)},
		{"Service a: spec.prots: there is no such field", object("v1 Service a", "prots: []")},
		{"policy/v1beta1 has not been served", object("policy/v1beta1 PodDisruptionBudget a")},
		{"no room on 4 of today's nodes", object("apps/v1 DaemonSet d", half)},
		{"the files hold no workload", object("v1 Service a")},
		{"Secret a: it is malformed\n", "{apiVersion: v1, kind: Secret, metadata: {name: a}, data: {password: not base64}}"},
	} {
		out, err := runPlan(t, test.added, "-f", cluster, "--add", "-")
		if err != nil || !strings.Contains(out, test.want) || !strings.Contains(out, "This answer may be incomplete") {
			t.Errorf("%s gave %v, want %q in\n%s", test.added, err, test.want, out)
		}
	}
	empty := tempFile(t, nil)
	got := mustPlan(t, object("apps/v1 Deployment a", half), "-f", cluster, "--add", "-", "--add", empty, "-o", "json")
	if got.WhatIf.Nodes != 1 || len(got.Problems) != 1 || got.Problems[0].Object != empty {
		t.Errorf("an empty file gave %+v and %v", got.WhatIf, got.Problems)
	}
}
