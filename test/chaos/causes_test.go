package chaos_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"evenkeel.dev/evenkeel/test/harness"
)

var causeFaults = flag.Int("cause-faults", 8, "least number of faults while every cause of disruption is at work")

var (
	everyCause = []string{
		"Empty", "Underused", "Unready", "Replacement", "Migration", "Drifted", "Expired", "Overdue", "Repair", "Maintenance", "SpotInterruption",
	}
	causeSettings = []string{
		"--scale-down-unneeded-time=1s", "--scale-down-unready-time=1s", "--scale-down-delay-after-add=0s", "--scale-down-delay-after-failure=2s",
		"--unremovable-node-recheck-timeout=2s", "--node-delete-delay-after-taint=1s", "--max-drain-parallelism=3",
		"--scale-down-delay-after-outage=40s", "--initial-node-group-backoff-duration=2s", "--max-node-group-backoff-duration=5s",
		"--replace-nodes", "--expander=priority,least-waste", "--repair-condition=Broken=1s", "--replace-drifted-nodes",
		"--max-node-startup-time=15s", "--max-node-age=30s", "--override-budgets-after=40s",
	}
	// Each of these pools runs one Deployment of one replica, which must never be down.
	lonePools = []string{"price", "tier", "drift", "care", "old", "held"}
)

// causeLoad gives nodes one reason after another to go.
type causeLoad struct{ *load }

func newCauseLoad(c *harness.Cluster, w *witness) causeLoad {
	group := func(name string, nodes int, price float64) harness.Group {
		pool, _, _ := strings.Cut(name, "-")
		return harness.Group{Name: name, Replicas: nodes, Price: price, Spot: pool == "spot", Labels: map[string]string{"pool": pool, "rev": "0"}}
	}
	c.AddGroups(group(web, 4, 1), group("spot", 1, 1), group("price-0", 1, 2), group("price-1", 0, 1), group("tier-0", 1, 1),
		group("tier-1", 0, 1), group("drift", 1, 1), group("care", 1, 1), group("old", 1, 1), group("held", 1, 1), group("idle", 1, 1))
	idle := c.WaitNodes("idle", 1)[0].Name
	c.WaitNodes("", 12)
	c.Create(replicaSet(web, web, 3, "500m"), harness.Budget(guarded, 100))
	c.Create(harness.Deployment("spot", 1, "3", harness.Selecting("pool", "spot")))
	for _, pool := range lonePools {
		c.Create(harness.Deployment(pool, 1, "3", harness.Selecting("pool", pool), harness.Annotated("sandbox.evenkeel.dev/start-time", "1s")))
	}
	for _, pool := range lonePools {
		c.WaitRunning(pool, 1)
	}
	c.Apply(fmt.Sprintf(`{apiVersion: v1, kind: Node, metadata: {name: %s, annotations: {sandbox.evenkeel.dev/unready: "true"}}}`, idle))
	c.Apply(fmt.Sprintf(`{apiVersion: v1, kind: ConfigMap, metadata: {name: evenkeel, namespace: kube-system}, data: {budgets: %q}}`, budgets))
	c.Apply(`{apiVersion: v1, kind: ConfigMap, metadata: {name: cluster-autoscaler-priority-expander, namespace: kube-system},
		data: {priorities: "{1: ['.*']}"}}`)
	return causeLoad{&load{c: c, witness: w}}
}

func (l causeLoad) run(ctx context.Context, random *rand.Rand) error {
	for wave := 0; ; wave++ {
		for _, step := range l.steps(wave) {
			if err := insist(l.c.T.Context(), "the load has changed", step); err != nil {
				return err
			}
			select {
			case <-ctx.Done():
				return nil
			case <-time.After(between(random, time.Second, 4*time.Second)):
			}
		}
	}
}

func (l causeLoad) steps(wave int) []func(context.Context) error {
	const taint = `{"spec":{"taints":[{"key":"aws-node-termination-handler/%s","effect":"NoSchedule"}]}}`
	return []func(context.Context) error{
		l.patchNode("care", `{"status":{"conditions":[{"type":"Broken","status":"True"}]}}`, "status"),
		l.patchNode("spot", fmt.Sprintf(taint, "spot-itn")),
		l.annotate("drift", "capacity.cluster-autoscaler.kubernetes.io/labels", fmt.Sprint("pool=drift,rev=", wave+1)),
		l.configure("cluster-autoscaler-priority-expander", "priorities", fmt.Sprintf("{1: ['.*'], 2: ['.*tier-%d']}", (wave+1)%2)),
		func(context.Context) error {
			return errors.Join(l.scale(l.c.T.Context(), web, 12), l.protect(l.c.T.Context(), wave))
		},
		l.patchNode("care", fmt.Sprintf(taint, "scheduled-maintenance")),
		l.annotate("price-1", "evenkeel.dev/hourly-price", []string{"4", "1"}[wave%2]),
		func(context.Context) error { return l.scale(l.c.T.Context(), web, 3) },
	}
}

// patchNode changes a node of a pool that has no taint, if there is one.
func (l causeLoad) patchNode(pool, patch string, subresource ...string) func(context.Context) error {
	return func(ctx context.Context) error {
		nodes, err := l.c.Kube.CoreV1().Nodes().List(ctx, metav1.ListOptions{LabelSelector: "pool=" + pool})
		if err != nil {
			return err
		}
		at := slices.IndexFunc(nodes.Items, func(n corev1.Node) bool { return len(n.Spec.Taints) == 0 })
		if at < 0 {
			return nil
		}
		// The version keeps a taint that is added meanwhile from being overwritten.
		node := nodes.Items[at]
		guarded := fmt.Appendf(nil, `{"metadata":{"resourceVersion":%q},%s`, node.ResourceVersion, patch[1:])
		_, err = l.c.Kube.CoreV1().Nodes().Patch(ctx, node.Name, types.StrategicMergePatchType, guarded, metav1.PatchOptions{}, subresource...)
		return err
	}
}

func (l causeLoad) annotate(group, key, value string) func(context.Context) error {
	groups := l.c.ClusterAPI("MachineDeployment")
	return func(ctx context.Context) error {
		patch := fmt.Appendf(nil, `{"metadata":{"annotations":{%q:%q}}}`, key, value)
		_, err := groups.Patch(ctx, group, types.MergePatchType, patch, metav1.PatchOptions{})
		return err
	}
}

func (l causeLoad) configure(name, key, value string) func(context.Context) error {
	return func(ctx context.Context) error {
		patch := fmt.Appendf(nil, `{"data":{%q:%q}}`, key, value)
		_, err := l.c.Kube.CoreV1().ConfigMaps("kube-system").Patch(ctx, name, types.MergePatchType, patch, metav1.PatchOptions{})
		return err
	}
}

// unseen returns the causes that no node has had an Event for.
func (l causeLoad) unseen() (causes []string) {
	l.c.Must(insist(l.c.T.Context(), "the Events are listed", func(ctx context.Context) error {
		found, err := l.c.Kube.CoreV1().Events("").List(ctx, metav1.ListOptions{FieldSelector: "involvedObject.kind=Node"})
		causes = slices.DeleteFunc(slices.Clone(everyCause), func(cause string) bool {
			return err == nil && slices.ContainsFunc(found.Items, func(e corev1.Event) bool { return e.Reason == cause })
		})
		return err
	}))
	return causes
}

// atRest says what is left half done once scale-down is paused.
func (l causeLoad) atRest() (err error) {
	for _, node := range l.c.Nodes("") {
		if node.Spec.Unschedulable {
			err = errors.Join(err, fmt.Errorf("node %s is cordoned, with the taints %v", node.Name, node.Spec.Taints))
		}
	}
	count := map[string]int{}
	for _, pod := range l.c.Pods("") {
		count[pod.Labels["app"]]++
		if pod.Status.Phase != corev1.PodRunning || metav1.HasAnnotation(pod.ObjectMeta, "evenkeel.dev/superseded") {
			err = errors.Join(err, fmt.Errorf("pod %s is %s, with annotations %v", pod.Name, pod.Status.Phase, pod.Annotations))
		}
	}
	for _, pool := range lonePools {
		if count[pool] != 1 {
			err = errors.Join(err, fmt.Errorf("%s has %d pods", pool, count[pool]))
		}
	}
	return err
}

func TestBudgetsAndProtectionsHoldWithEveryCauseUnderFaults(t *testing.T) {
	if onCloud() {
		t.Skip("its load changes Cluster API's groups")
	}
	w := &world{Cluster: harness.New(t)}
	w.connect()
	l, random := newCauseLoad(w.Cluster, w.witness), rand.New(rand.NewPCG(*seed, 2))
	w.startServices(causeSettings)

	var seen samples
	var watching, loading sync.WaitGroup
	watched, stopWatching := context.WithCancel(t.Context())
	loaded, stopLoading := context.WithCancel(watched)
	defer loading.Wait()
	defer stopWatching()
	watching.Go(func() { seen.take(watched, w.Cluster) })
	loading.Go(func() {
		if err := l.run(loaded, rand.New(rand.NewPCG(*seed, 3))); err != nil {
			t.Error(err)
		}
	})
	// The faults begin once the load is seen to work. Only the held node takes longer.
	w.Within(2*harness.Patience, "the causes are at work", func() error {
		return harness.Equal(strings.Join(slices.DeleteFunc(l.unseen(), func(cause string) bool { return cause == "Overdue" }), " "), "")
	})

	began, injected := time.Now(), 0
	for dealt := storms(random); !t.Failed() && (injected < *causeFaults || len(l.unseen()) > 0); dealt = dealt[1:] {
		if injected > *causeFaults+3*len(allFaults()) {
			t.Errorf("no node has gone for %v", l.unseen())
		}
		// No group is created or deleted here.
		storm := slices.DeleteFunc(dealt[0], func(f fault) bool { return strings.HasSuffix(f.name, " a group") })
		w.weather(random, storm)
		if injected += len(storm); len(dealt) == 1 {
			dealt = append(dealt, storms(random)...)
		}
	}
	stopLoading()
	loading.Wait()

	w.gate.conflicts.Store(0)
	w.gate.throttles.Store(0)
	w.Must(insist(t.Context(), "scale-down is paused", l.configure("evenkeel", "pauseScaleDown", "true")))
	w.Eventually("every service is back", w.healthy)
	w.Within(2*harness.Patience, "nothing is left half done", l.atRest)
	stopWatching()
	watching.Wait()

	w.Must(w.record(t.Context(), func() error { return nil }))
	h := w.witness.whole()
	for _, recording := range w.recordings {
		h.plans = append(h.plans, w.replay(recording)...)
	}
	for _, violation := range seen.violations(h) {
		t.Error(violation)
	}
	drains := map[string]int{}
	for _, down := range drainsOf(h) {
		drains[down.cause]++
	}
	t.Logf("seed %d: %d faults in %s, %d evictions, %d samples; drains ordered: %v",
		*seed, injected, time.Since(began).Round(time.Second), len(h.evictions), len(seen), drains)
}
