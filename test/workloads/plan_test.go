package workloads_test

import (
	"encoding/json"
	"fmt"
	"os/exec"
	"slices"
	"testing"

	"evenkeel.dev/evenkeel/test/harness"
)

func TestPlanReadsWorkloadsFromTheLiveContext(t *testing.T) {
	c := harness.New(t)
	c.ApplyFiles(ourCRD)
	c.ApplyFiles(kruiseCRD)
	labelKruiseCRD(c, "null")
	addNodes(c, 0, 5)
	c.Create(harness.Deployment("dns", 2, "10m"), harness.Deployment("typo", 2, "10m"))
	annotate(c, "dns", `{"linear":{"nodesPerReplica":1}}`)
	annotate(c, "typo", `{"linear":{}}`)
	united{c: c, name: "theirs", group: kruise, subsets: []string{"{name: a}"}}.apply()
	u := united{c: c, name: "web", replicas: 2, subsets: []string{"{name: a, replicas: 2}"}}
	u.apply()
	service := startSubsets(c)
	u.waitRuns("a:2")
	service.Stop()
	u.replicas, u.subsets = 6, []string{"{name: a, replicas: 1}", "{name: b, replicas: 3}"}
	u.apply()

	out, err := exec.CommandContext(t.Context(), c.Binary(), "plan", "--kubeconfig", c.Kubeconfig, "-o", "json").Output()
	c.Must(err)
	var plan struct {
		Workloads []change
		Problems  []struct{ Object string }
	}
	c.Must(json.Unmarshal(out, &plan))
	var got []string
	for _, w := range plan.Workloads {
		got = append(got, fmt.Sprint(w.Workload, " ", w.From, w.To, w.Subsets))
	}
	c.Must(harness.Equal(got, []string{dns + " 2 5 []", "UnitedDeployment/default/web 2 4 [{a 2 1} {b 0 3}]"}))
	for _, object := range []string{"Deployment/default/typo", "UnitedDeployment/default/web"} {
		if !slices.Contains(plan.Problems, struct{ Object string }{object}) {
			t.Errorf("%s is not among the problems %v", object, plan.Problems)
		}
	}
}
