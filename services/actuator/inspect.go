package actuator

import (
	"context"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/util/sets"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/evict"
	"evenkeel.dev/evenkeel/services/internal/decide/fit"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
	"evenkeel.dev/evenkeel/services/internal/kube"
)

// freshness is the resourceVersion with which pods are listed.
type freshness string

const (
	latest freshness = ""
	// cached is enough for waiting, and spares etcd a scan of every pod.
	cached freshness = "0"
)

// pod is a live pod, and what the eviction rules see of it.
type pod struct {
	state.Pod
	live *corev1.Pod
}

// inspection is what the API server has on a node whose drain may go on.
type inspection struct {
	ready bool
	// pods are those that have not finished; moving are the ones that need a new home.
	pods, moving []pod
	judge        *evict.Judge
	// spentBudget names a budget that allows none of the moving pods to go now.
	spentBudget error
}

func pinned(node *corev1.Node) error {
	if annotation := kube.Node(node).Pinned; annotation != "" {
		return refuse("the node is annotated %s", annotation)
	}
	return nil
}

// inspect refuses if the live node or one of its pods forbids the drain.
func (t *term) inspect(ctx context.Context, d *drain, version freshness) (inspection, error) {
	node, err := t.node(ctx, d.node)
	if err != nil {
		return inspection{}, err
	}
	if mark, _ := markOf(node); mark.Order != d.id || !slices.ContainsFunc(node.Spec.Taints, isTaint(fit.DrainTaint, mark.Taint)) {
		return inspection{}, refuse("someone took the taint or its annotation off the node")
	}
	if err := pinned(node); err != nil {
		return inspection{}, err
	}
	found := inspection{ready: kube.Node(node).Ready}
	if found.pods, err = t.podsOn(ctx, d.node, version); err != nil {
		return found, err
	}
	if found.judge, err = t.newJudge(ctx, d, found.pods); err != nil {
		return found, err
	}
	var blockers []string
	for _, p := range found.pods {
		moves := found.judge.Moves(&p.Pod)
		if moves && !d.movable.Has(p.Name) {
			blockers = append(blockers, "pod "+p.Name+" is on the node, and the plan has no room for it")
			continue
		}
		for _, blocker := range found.judge.Blockers(&p.Pod) {
			blockers = append(blockers, blocker.Message)
		}
		if moves {
			found.addMoving(p)
		}
	}
	if len(blockers) > 0 {
		return found, refuse("%s", strings.Join(blockers, "; "))
	}
	return found, nil
}

func (found *inspection) addMoving(p pod) {
	found.moving = append(found.moving, p)
	for _, budget := range found.judge.Allowances(&p.Pod) {
		if budget.Evictions == 0 {
			found.spentBudget = refuse("disruption budget %s allows no eviction of pod %s now", budget.Name, p.Name)
		}
	}
}

func (t *term) podsOn(ctx context.Context, node string, version freshness) ([]pod, error) {
	list, err := insist(func() (*corev1.PodList, error) {
		return t.kube.CoreV1().Pods("").List(ctx, metav1.ListOptions{FieldSelector: fields.OneTermEqualSelector("spec.nodeName", node).String(), ResourceVersion: string(version)})
	})
	if err != nil {
		return nil, err
	}
	var pods []pod
	for i := range list.Items {
		if converted, shape, ok := kube.Pod(&list.Items[i]); ok {
			pods = append(pods, pod{Pod: state.Pod{Pod: converted, Spec: &shape}, live: &list.Items[i]})
		}
	}
	return pods, nil
}

// newJudge applies the cluster's rules with the live budgets of the pods that are yet to move.
func (t *term) newJudge(ctx context.Context, d *drain, pods []pod) (*evict.Judge, error) {
	namespaces := sets.New[string]()
	for _, p := range pods {
		if d.movable.Has(p.Name) && p.GoneBy == 0 {
			namespaces.Insert(p.live.Namespace)
		}
	}
	objects := &events.Changes{Controllers: d.controllers}
	for namespace := range namespaces {
		list, err := insist(func() (*policyv1.PodDisruptionBudgetList, error) {
			return t.kube.PolicyV1().PodDisruptionBudgets(namespace).List(ctx, metav1.ListOptions{})
		})
		if err != nil {
			return nil, err
		}
		for i := range list.Items {
			objects.Budgets = append(objects.Budgets, kube.Budget(&list.Items[i]))
		}
	}
	now := events.At(time.Now())
	cluster := state.Of(objects, now).Cluster
	cluster.Settings = t.rules.Load().Settings
	return evict.NewJudge(cluster, now), nil
}
