package chaos_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"evenkeel.dev/evenkeel/test/harness"
)

// There are two pools of nodes. A batch pod fills a node, so that the right number of
// them is known. Web pods share theirs, with protected pods too, so that drains evict.
const (
	batch, web = "batch", "web"
	// A large pod comes and goes. It fits only a group that is created for it, whose name begins with created.
	large, created = "large", "test-ek-"
	// A pinned pod is protected by its annotation, and a guarded one by a budget.
	pinned, guarded = "pinned", "guarded"

	placingTaint       = "evenkeel.dev/placing"
	setLabel           = "set"
	peakBatch, peakWeb = 3, 16
	// maxNodes is less than both peaks take, and so is the maximum of the web pool.
	maxNodes = 7
)

var maximums = map[string]int{"batch-a": 10, "batch-b": 10, "web-a": 2, "web-b": 3}

// maximum allows the large pod a second node while its last one goes.
func maximum(group string) int {
	if strings.HasPrefix(group, created) {
		return 2
	}
	return maximums[group]
}

func isProtected(pod string) bool {
	return strings.HasPrefix(pod, pinned) || strings.HasPrefix(pod, guarded)
}

// load raises and lowers the numbers of pods.
type load struct {
	c         *harness.Cluster
	witness   *witness
	protected []string // the ReplicaSets that have a pod, oldest first
	// groups returns their sizes and machines.
	groups func() (map[string]int, []harness.Machine)
}

func addGroups(c *harness.Cluster) {
	for name, most := range maximums {
		pool, zone, _ := strings.Cut(name, "-")
		c.AddGroups(harness.Group{Name: name, Max: most, Zone: zone, Labels: map[string]string{"pool": pool},
			Cloud: map[string]string{"taints": placingTaint + ":NoSchedule"}})
	}
	c.AddTemplate(large, "cores-4")
	c.AddGroups(harness.Group{Name: "large-a", Zone: "a", Template: large, Labels: map[string]string{"pool": large}})
}

func newLoad(c *harness.Cluster, w *witness) *load {
	c.Create(replicaSet(large, large, 0, "6"), replicaSet(batch, batch, 0, "3"), replicaSet(web, web, 0, "1"),
		harness.Budget(guarded, 100))
	return &load{c: c, witness: w, groups: func() (map[string]int, []harness.Machine) { return c.Sizes(), c.Machines("") }}
}

func replicaSet(name, app string, replicas int32, cpu string) *appsv1.ReplicaSet {
	template := harness.Template(app, cpu, harness.Selecting("pool", web))
	switch template.Labels[setLabel] = name; app {
	case batch:
		harness.Selecting("pool", batch)(&template)
		// The scheduler never clears these pods' nominations, so a stale one stays until evenkeel withdraws it.
		template.Spec.PreemptionPolicy = new(corev1.PreemptNever)
	case large:
		harness.Selecting("pool", large)(&template)
	case pinned:
		harness.Annotated("cluster-autoscaler.kubernetes.io/safe-to-evict", "false")(&template)
	}
	return &appsv1.ReplicaSet{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: appsv1.ReplicaSetSpec{
		Replicas: &replicas, Selector: &metav1.LabelSelector{MatchLabels: template.Labels}, Template: template,
	}}
}

// run makes waves until stop closes. The pools are out of step, so that one grows while the other shrinks.
func (l *load) run(ctx context.Context, random *rand.Rand, stop <-chan struct{}) error {
	for step := 0; ; step++ {
		var err error
		switch step % 4 {
		case 0:
			err = errors.Join(l.scale(ctx, web, peakWeb-random.IntN(6)), l.protect(ctx, step/4))
		case 1:
			err = l.scale(ctx, batch, peakBatch)
		case 2:
			err = errors.Join(l.scale(ctx, web, 4+random.IntN(3)), l.scale(ctx, large, 1-step/4%2))
		case 3:
			err = l.scale(ctx, batch, random.IntN(2))
		}
		if err != nil {
			return err
		}
		select {
		case <-stop:
			return nil
		case <-time.After(between(random, 2*time.Second, 5*time.Second)):
		}
	}
}

// protect adds a small protected pod, and ends the one from two waves ago.
func (l *load) protect(ctx context.Context, wave int) error {
	if len(l.protected) == 2 {
		if err := l.retire(ctx); err != nil {
			return err
		}
	}
	app := []string{pinned, guarded}[wave%2]
	name := fmt.Sprint(app, "-", wave)
	l.protected = append(l.protected, name)
	return insist(ctx, name+" is created", func(ctx context.Context) error {
		_, err := l.c.Kube.AppsV1().ReplicaSets(harness.Namespace).Create(ctx, replicaSet(name, app, 1, "100m"), metav1.CreateOptions{})
		if apierrors.IsAlreadyExists(err) {
			return nil
		}
		return err
	})
}

func (l *load) retire(ctx context.Context) error {
	name := l.protected[0]
	l.protected = l.protected[1:]
	l.witness.note(func(*history) { l.witness.retired[name] = true })
	return l.scale(ctx, name, 0)
}

func (l *load) scale(ctx context.Context, name string, pods int) error {
	if name == large && onCloud() {
		return nil
	}
	if name == batch {
		l.witness.note(func(h *history) { h.demands = append(h.demands, demand{pods: pods, from: time.Now()}) })
		defer l.witness.note(func(h *history) {
			if last := len(h.demands) - 2; last >= 0 {
				h.demands[last].until = time.Now()
			}
		})
	}
	return insist(ctx, name+" is scaled", func(ctx context.Context) error {
		patch := fmt.Appendf(nil, `{"spec":{"replicas":%d}}`, pods)
		_, err := l.c.Kube.AppsV1().ReplicaSets(harness.Namespace).Patch(ctx, name, types.MergePatchType, patch, metav1.PatchOptions{})
		return err
	})
}

// settle leaves a load that takes exactly three batch nodes and one web node.
func (l *load) settle(ctx context.Context) error {
	for len(l.protected) > 0 {
		if err := l.retire(ctx); err != nil {
			return err
		}
	}
	return errors.Join(l.scale(ctx, batch, peakBatch), l.scale(ctx, web, 1), l.scale(ctx, large, 0))
}

// settled says how the cluster differs from what that load needs, with nothing left half done.
func (l *load) settled() error {
	sizes, machines := l.groups()
	nodes, pods := l.c.Nodes(""), l.c.Pods("")
	const want = peakBatch + 1
	err := harness.Equal([]int{total(sizes, batch), total(sizes, web), len(nodes), len(machines), len(pods)},
		[]int{peakBatch, 1, want, want, want})
	if err != nil {
		return fmt.Errorf("batch size, web size, nodes, machines and pods: %w", err)
	}
	if !onCloud() && len(l.c.Created()) > 0 {
		return fmt.Errorf("of created groups, %v are left", l.c.Created())
	}
	for i := range want {
		switch {
		case pods[i].Status.Phase != corev1.PodRunning:
			return fmt.Errorf("pod %s is %s", pods[i].Name, pods[i].Status.Phase)
		case nodes[i].Spec.Unschedulable || len(nodes[i].Spec.Taints) > 0:
			return fmt.Errorf("node %s is cordoned or has the taints %v", nodes[i].Name, nodes[i].Spec.Taints)
		case machines[i].Marked || machines[i].Deleting:
			return fmt.Errorf("machine %s is marked or going", machines[i].Name)
		}
	}
	return nil
}

func between(random *rand.Rand, least, most time.Duration) time.Duration {
	return least + time.Duration(random.Int64N(int64(most-least)))
}
