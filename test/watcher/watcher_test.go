package watcher_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/test/harness"
)

func TestOnlySchedulingFieldsMakeEvents(t *testing.T) {
	for _, streamed := range []bool{true, false} {
		t.Run(fmt.Sprint("streamed lists ", streamed), func(t *testing.T) {
			c := harness.Bare(t)
			pod := harness.Pod("web", "1", harness.OnNode("one"))
			c.Create(harness.Node("one", "4", "16Gi", nil), pod, harness.DaemonSet("agent", "100m"))
			watcher := c.StartWithEnv([]string{fmt.Sprint("KUBE_FEATURE_WatchListClient=", streamed)},
				"watcher", "--nats-url", c.NATSURL(), "--kubeconfig", c.Kubeconfig, "--max-nodes-total=7")
			l := follow(c)
			first := l.snapshot()
			c.Must(harness.Equal([]int{len(first.Pods), len(first.Shapes), len(first.Nodes), len(first.DaemonSets)}, []int{1, 1, 1, 1}))
			c.Must(harness.Equal(first.Settings.Flags["max-nodes-total"], []string{"7"}))

			patch := func(body string, subresource ...string) {
				_, err := c.Kube.CoreV1().Pods(harness.Namespace).Patch(t.Context(), "web", types.MergePatchType, []byte(body),
					metav1.PatchOptions{}, subresource...)
				c.Must(err)
			}
			patch(`{"metadata":{"annotations":{"note":"a"}}}`)
			patch(`{"status":{"podIP":"10.0.0.1"}}`, "status")
			// Changes arrive in order, so once this later pod is in the log, the patches have been seen.
			c.Create(harness.Pod("big", "100"))
			_, refused := l.await("a refused pod", func(c events.Changes) bool { return len(c.Pods) > 0 && c.Pods[0].Refused })
			for _, batch := range l.batches()[1 : refused+1] {
				if slices.ContainsFunc(batch.Pods, func(p events.Pod) bool { return p.Name == "default/web" }) {
					t.Errorf("an irrelevant update was published: %+v", batch)
				}
			}

			patch(`{"status":{"phase":"Succeeded"}}`, "status")
			l.awaitRemoval("pods", "default/web")
			l.awaitRemoval("shapes", first.Shapes[0].ID)
			watcher.Stop()
		})
	}
}

func TestAForbiddenKindStopsScaleDownUntilItIsAllowed(t *testing.T) {
	c := harness.Bare(t)
	c.Create(harness.Budget("web", 1))
	rules := slices.DeleteFunc(harness.AutoscalerRules(), func(r rbacv1.PolicyRule) bool { return r.APIGroups[0] == "policy" })
	watcher := c.Service("watcher", "--kubeconfig", c.KubeconfigFor("limited", rules...))
	l := follow(c)
	const budgets = "poddisruptionbudgets.policy"
	if first := l.snapshot(); !stopsScaleDown(budgets)(first) {
		t.Fatalf("problems: %+v", first.Problems)
	}
	c.Eventually("a heartbeat is sent", func() error { return harness.Equal(len(c.Messages("heartbeat")) > 0, true) })
	c.Must(harness.Equal(strings.Count(watcher.Output(), "no permission to list and watch "+budgets), 1))

	role := &rbacv1.ClusterRole{ObjectMeta: metav1.ObjectMeta{Name: "limited"}, Rules: harness.AutoscalerRules()}
	_, err := c.Kube.RbacV1().ClusterRoles().Update(t.Context(), role, metav1.UpdateOptions{})
	c.Must(err)
	_, cleared := l.awaitRemoval("problems", budgets)
	if _, read := l.await("the budget", func(c events.Changes) bool { return len(c.Budgets) == 1 }); read > cleared {
		t.Error("scale-down was allowed before the budget was known")
	}
}

func TestWithoutPodsThereIsOneMessageAndNoSnapshot(t *testing.T) {
	c := harness.Bare(t)
	watcher := c.Service("watcher", "--kubeconfig", c.KubeconfigFor("blind", harness.Allow("list watch", "", "nodes")))
	watcher.WaitFor("no permission to list and watch pods")
	c.Consistently(time.Second, "it keeps trying in silence", func() error {
		return errors.Join(harness.Equal(strings.Count(watcher.Output(), "WARN"), 1), harness.Equal(len(c.Messages("snapshot-chunk")), 0))
	})
	watcher.Stop()
}

func TestPauseAppliesWithoutARestart(t *testing.T) {
	c := harness.Bare(t)
	c.Service("watcher", "--namespace", "default")
	l := follow(c)
	l.snapshot()
	pause := func(namespace, data string) {
		c.Apply(fmt.Sprintf("apiVersion: v1\nkind: ConfigMap\nmetadata: {name: evenkeel, namespace: %s}\ndata: {%s}", namespace, data))
	}
	pause("kube-system", `pauseScaleDown: "true"`)
	pause("default", `pauseScaleUp: "true"`)
	first, _ := l.await("a pause", func(c events.Changes) bool { return c.Pause != nil })
	c.Must(harness.Equal(*first.Pause, events.Pause{ScaleUp: true}))
	pause("default", `pauseScaleUp: soon`)
	l.await("a problem", stopsScaleDown("ConfigMap/default/evenkeel"))
	c.Must(c.Kube.CoreV1().ConfigMaps("default").Delete(t.Context(), "evenkeel", metav1.DeleteOptions{}))
	l.awaitRemoval("pause", "")
}
