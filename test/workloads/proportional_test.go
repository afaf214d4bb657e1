package workloads_test

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"evenkeel.dev/evenkeel/test/harness"
)

const dns = "Deployment/default/dns"

func node(i int) *corev1.Node {
	return harness.Node(fmt.Sprint("node-", i), "4", "16Gi", map[string]string{"pool": "main"})
}

func addNodes(c *harness.Cluster, from, to int) {
	for i := from; i < to; i++ {
		c.Create(node(i))
	}
}

func removeNodes(c *harness.Cluster, from, to int) {
	for i := from; i < to; i++ {
		c.Delete(node(i))
	}
}

func annotate(c *harness.Cluster, name, rules string) {
	c.T.Helper()
	patch := fmt.Appendf(nil, `{"metadata":{"annotations":{"evenkeel.dev/proportional":%q}}}`, rules)
	_, err := c.Kube.AppsV1().Deployments(harness.Namespace).Patch(c.T.Context(), name, types.MergePatchType, patch, metav1.PatchOptions{})
	c.Must(err)
}

func hasReplicas(c *harness.Cluster, name string, want int32) func() error {
	return func() error {
		scale, err := c.Kube.AppsV1().Deployments(harness.Namespace).GetScale(c.T.Context(), name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		return harness.Equal(scale.Spec.Replicas, want)
	}
}

func setRules(c *harness.Cluster, mode, rules string) {
	c.T.Helper()
	c.Apply(fmt.Sprintf(`{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "dns-rules"}, "data": {%q: %q}}`, mode, rules))
}

func dropIn(c *harness.Cluster, kubeconfig, address string, flags ...string) *harness.Process {
	return c.StartWithEnv([]string{"MY_POD_NAMESPACE=" + harness.Namespace}, append([]string{
		"proportional", "--kubeconfig", kubeconfig, "--address", address,
		"--configmap=dns-rules", "--target=Deployment/dns", "--poll-period-seconds=1", "--logtostderr=true", "--v=2",
	}, flags...)...)
}

func answers(c *harness.Cluster, url string, status int) func() error {
	return func() error {
		request, err := http.NewRequestWithContext(c.T.Context(), http.MethodGet, url, nil)
		c.Must(err)
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			return err
		}
		defer response.Body.Close()
		return harness.Equal(response.StatusCode, status)
	}
}

func TestDropInNeedsOnlyTheUsualRights(t *testing.T) {
	c := harness.Bare(t)
	c.Create(harness.Deployment("dns", 1, "10m"), harness.Node("other", "64", "16Gi", nil))
	addNodes(c, 0, 4)
	setRules(c, "linear", `{"coresPerReplica":8,"nodesPerReplica":4,"preventSinglePointFailure":true}`)
	address := c.FreeAddress()
	process := dropIn(c, c.KubeconfigFor("cpa",
		harness.Allow("list watch", "", "nodes"), harness.Allow("get", "", "configmaps"),
		harness.Allow("get update", "apps", "deployments/scale"),
	), address, "--nodelabels=pool=main", "--target=deployment/absent, Deployment/DNS")
	c.Eventually("dns follows the cores, though another target is missing", hasReplicas(c, "dns", 2))
	addNodes(c, 4, 9)
	c.Eventually("dns grows", hasReplicas(c, "dns", 5))
	c.Create(harness.Deployment("absent", 0, "10m"))
	c.Eventually("the poll succeeds", answers(c, "http://"+address+"/last-poll", http.StatusOK))

	setRules(c, "linear", `{"nodesPerReplica":-1}`)
	c.Eventually("the poll fails", answers(c, "http://"+address+"/last-poll", http.StatusInternalServerError))
	c.Must(answers(c, "http://"+address+"/healthz", http.StatusOK)())
	removeNodes(c, 3, 9)
	c.Consistently(moment, "bad rules change nothing", hasReplicas(c, "dns", 5))

	setRules(c, "ladder", `{"nodesToReplicas":[[1,1],[3,3],[6,7]]}`)
	c.Eventually("dns follows the ladder down", hasReplicas(c, "dns", 3))
	addNodes(c, 3, 6)
	c.Eventually("dns follows the ladder up", hasReplicas(c, "dns", 7))

	process.Kill()
	setRules(c, "ladder", `{"nodesToReplicas":[[1,1]],"dampeningPeriodSeconds":3600}`)
	process.Restart()
	process.WaitFor("dampening counts from this start")
	c.Consistently(moment, "a restart does not cut dampening short", hasReplicas(c, "dns", 7))
	process.Stop()
}

func TestDropInCreatesItsConfigMapAndStampsItsTarget(t *testing.T) {
	c := harness.Bare(t)
	c.Create(harness.Deployment("dns", 1, "10m"))
	addNodes(c, 0, 3)
	address := c.FreeAddress()
	process := dropIn(c, c.Kubeconfig, address, "--max-sync-failures=3",
		`--default-params={"linear":{"nodesPerReplica":1,"dampeningPeriodSeconds":3600}}`)
	c.Eventually("the first change is not held", hasReplicas(c, "dns", 3))

	process.Kill()
	addNodes(c, 3, 5)
	process.Restart()
	c.Eventually("it runs again", answers(c, "http://"+address+"/healthz", http.StatusOK))
	c.Consistently(2*moment, "dampening outlives the process", hasReplicas(c, "dns", 3))

	setRules(c, "linear", `{}`)
	waitWarning(c, "dns-rules", "linear: set one of")
	if code := process.Wait(); code != 1 || !process.Said("3 polls in a row") {
		t.Errorf("exited with %d", code)
	}
}

func TestAnnotatedWorkloadsFollowTheLog(t *testing.T) {
	c := harness.New(t)
	c.Create(harness.Deployment("dns", 2, "10m"), harness.Deployment("typo", 2, "10m"))
	addNodes(c, 0, 8)
	annotate(c, "dns", `{"linear":{"baseReplicas":1,"replicasPerNode":1,"scaleUpLimit":0.5,"scaleDownLimit":0.5}}`)
	annotate(c, "typo", `{"linear":{"nodesPerReplica":1,"min":5,"max":4}}`)
	c.Service("watcher")
	process := c.Service("proportional", "--poll-period-seconds=1")
	waitWarning(c, "typo", "max (4) is below min (5)")
	c.Eventually("dns grows", hasReplicas(c, "dns", 9))
	annotate(c, "dns", `{"ladder":{"nodesToReplicas":[[1,2],[8,3]],"scaleDownLimit":0.5}}`)
	c.Eventually("dns shrinks", hasReplicas(c, "dns", 3))
	removeNodes(c, 7, 8)
	c.Eventually("each step is in the log", func() error {
		var steps []int
		for _, ch := range changes(c, dns) {
			steps = append(steps, ch.To)
		}
		return harness.Equal(steps, []int{3, 4, 6, 9, 5, 3, 2})
	})
	if all := c.Messages("workload"); len(all) != 7 {
		t.Errorf("%d changes were published, so something else than dns was scaled", len(all))
	} else if took := all[6].Time.Sub(all[0].Time); took < 5*time.Second {
		t.Errorf("seven steps took only %s", took)
	}

	process.Stop()
	annotate(c, "dns", `{"linear":{"nodesPerReplica":1,"dampeningPeriodSeconds":3600}}`)
	annotate(c, "typo", `{"linear":{"nodesPerReplica":1}}`)
	c.Must(hasReplicas(c, "typo", 2)())
	process.Restart()
	c.Eventually("the mended workload is scaled", hasReplicas(c, "typo", 7))
	c.Consistently(moment, "dampening outlives the process", hasReplicas(c, "dns", 2))
}
