package workloads_test

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"evenkeel.dev/evenkeel/test/harness"
)

func TestFixedCountsAndBadSpecs(t *testing.T) {
	c := harness.New(t, "--virtual-node=virtual")
	c.ApplyFiles(kruiseCRD)
	c.AddGroups(harness.Group{Name: "prepaid", Replicas: 1}, harness.Group{Name: "spot", Replicas: 1})
	u := united{c: c, name: "web", group: kruise, replicas: 6,
		subsets: []string{pool("prepaid", "replicas: 1"), pool("spot", "replicas: 1"), virtual("replicas: 3")}}
	u.apply()
	startSubsets(c)
	u.waitRuns("prepaid:1 spot:1 virtual:3")
	c.Must(harness.Equal(c.PodsByGroup("web"), map[string]int{"prepaid": 1, "spot": 1, "": 3}))
	u.waitCondition("ReplicasAllocated", metav1.ConditionFalse, "5 of 6")

	u.scale(4)
	u.waitCondition("SpecValid", metav1.ConditionFalse, "add up to 5, above the total of 4")
	waitWarning(c, "web", "above the total")
	// Only the API server knows that this patch is bad, and by then spot could have been emptied.
	u.subsets = []string{
		pool("prepaid", "replicas: 1, patch: {spec: {dnsPolicy: Never}}"), pool("spot", "replicas: 0"), virtual("replicas: 5"),
	}
	u.apply()
	u.waitCondition("SpecValid", metav1.ConditionFalse, "dnsPolicy")
	c.Consistently(moment, "a bad spec changes nothing", u.runs("prepaid:1 spot:1 virtual:3"))

	for text, subset := range map[string]string{"should match": pool("spot", `replicas: "101%"`),
		"cannot be changed": in("spot", "zone", "b", "")} {
		u.subsets = []string{subset}
		if err := c.TryApply(u.yaml()); err == nil || !strings.Contains(err.Error(), text) {
			t.Errorf("%s: got %v", subset, err)
		}
	}

	u.subsets = []string{pool("prepaid", "patch: {metadata: {labels: {tier: gold}}}"), virtual("replicas: 2")}
	u.apply()
	c.Eventually("spot is gone and the patch applied", u.counted("prepaid gold:4 virtual :2", func(p corev1.Pod) string {
		return p.Labels[subsetLabel] + " " + p.Labels["tier"]
	}))
	u.waitCondition("SpecValid", metav1.ConditionTrue, "")

	c.Must(u.client().Delete(t.Context(), u.name, metav1.DeleteOptions{}))
	u.waitRuns("")
	left, err := c.Kube.AppsV1().Deployments(harness.Namespace).List(t.Context(), metav1.ListOptions{})
	c.Must(err)
	c.Must(harness.Equal(len(left.Items), 0))
}

func TestZonesPartitionsAndRevisions(t *testing.T) {
	c := harness.New(t)
	c.ApplyFiles(ourCRD)
	c.AddGroups(harness.Group{Name: "z", Replicas: 1}.InZones()...)
	startSubsets(c)
	const zone = corev1.LabelTopologyZone
	u := united{c: c, name: "db", template: "statefulSetTemplate", replicas: 6, subsets: []string{
		in("a", zone, "zone-a", "replicas: 1"), in("b", zone, "zone-b", "replicas: 50%"), in("c", zone, "zone-c", ""),
	}}
	u.apply()
	u.waitRuns("a:1 b:3 c:2")
	c.Must(harness.Equal(c.PodsByGroup("db"), map[string]int{"z-a": 1, "z-b": 3, "z-c": 2}))
	images := func(want string) func() error {
		return u.counted(want, func(p corev1.Pod) string { return p.Labels[subsetLabel] + "/" + p.Spec.Containers[0].Image })
	}

	u.image, u.partitions = "v2", "b: 2, c: 9"
	u.apply()
	c.Eventually("the partitions hold", images("a/v2:1 b/v1:2 b/v2:1 c/v1:2"))
	c.Consistently(moment, "the partitions hold", images("a/v2:1 b/v1:2 b/v2:1 c/v1:2"))
	u.waitCondition("UnitedDeploymentUpdated", metav1.ConditionFalse, "")
	c.Eventually("the status counts the updated pods", func() error { return harness.Equal(u.status().UpdatedReadyReplicas, 2) })

	// A StatefulSet on its own would wait for ever on the pods of this revision.
	u.image, u.cpu, u.partitions = "v3", "64", ""
	u.apply()
	c.WaitUnschedulable("db", 3)
	u.image, u.cpu = "v4", ""
	u.apply()
	c.Eventually("all are updated", images("a/v4:1 b/v4:3 c/v4:2"))
	u.waitCondition("UnitedDeploymentUpdated", metav1.ConditionTrue, "")
	ofTheWhole := metav1.ListOptions{LabelSelector: "!" + subsetLabel}
	revisions, err := c.Kube.AppsV1().ControllerRevisions(harness.Namespace).List(t.Context(), ofTheWhole)
	c.Must(err)
	numbers := map[int64]bool{}
	for _, r := range revisions.Items {
		numbers[r.Revision] = true
	}
	c.Must(harness.Equal(numbers, map[int64]bool{3: true, 4: true}))
}

func TestDryRunWritesNothing(t *testing.T) {
	c := harness.Bare(t)
	c.ApplyFiles(ourCRD)
	addNodes(c, 0, 3)
	u := united{c: c, name: "web", replicas: 3, subsets: []string{"{name: a}"}}
	u.apply()
	c.Create(harness.Deployment("dns", 1, "10m"))
	annotate(c, "dns", `{"linear":{"nodesPerReplica":1}}`)
	startSubsets(c, "--dry-run")
	c.Service("proportional")
	proposed := func() error {
		all := harness.Decoded[change](c, "workload")
		if len(all) != 2 || !all[0].DryRun || !all[1].DryRun || all[0].To != 3 || all[1].To != 3 {
			return fmt.Errorf("the log has %+v", all)
		}
		return nil
	}
	c.Eventually("both changes are proposed", proposed)
	c.Consistently(moment, "each is proposed once", proposed)
	c.Must(hasReplicas(c, "dns", 1)())
	c.Must(u.runs("")())
	c.Must(harness.Equal(u.status(), status{}))
}

func TestRunMakesDoWithoutTheRights(t *testing.T) {
	c := harness.New(t)
	c.AddGroups(harness.Group{Name: "a"})
	process := c.Run("--kubeconfig", c.KubeconfigFor("autoscaler", harness.AutoscalerRules()...))
	c.Create(harness.Deployment("web", 2, "3"))
	c.WaitRunning("web", 2)
	for _, said := range []string{"service=proportional resource=deployments", "service=subsets resource=customresourcedefinitions"} {
		process.WaitFor(said)
		c.Consistently(moment, "it is said once", func() error { return harness.Equal(strings.Count(process.Output(), said), 1) })
	}
}
