package drain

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
	"evenkeel.dev/evenkeel/services/actuator/internal/apiserver"
	"evenkeel.dev/evenkeel/services/internal/decide/cause"
	"evenkeel.dev/evenkeel/services/internal/decide/evict"
	"evenkeel.dev/evenkeel/services/internal/decide/fit"
	"evenkeel.dev/evenkeel/services/internal/decide/settings"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
	"evenkeel.dev/evenkeel/services/internal/kube"
	"evenkeel.dev/evenkeel/services/internal/kube/clientset"
	"evenkeel.dev/evenkeel/services/internal/provider"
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
	// protected is why a spot node must not be deleted. The pods that say so are not in pods, and run until the cloud stops them.
	protected error
}

func pinned(node *corev1.Node) error {
	if annotation := kube.Node(node).Pinned; annotation != "" {
		return provider.Refuse("the node is annotated %s", annotation)
	}
	return nil
}

// inspect refuses if the live node or one of its pods forbids the drain.
func (t *target) inspect(ctx context.Context, version freshness) (inspection, error) {
	node, err := apiserver.Node(ctx, t.client, t.Node)
	if err != nil {
		return inspection{}, err
	}
	if mark, _ := markOf(node); mark.Order != t.ID || !slices.ContainsFunc(node.Spec.Taints, apiserver.IsTaint(fit.DrainTaint, mark.Taint)) {
		return inspection{}, provider.Refuse("someone took the taint or its annotation off the node")
	}
	found := inspection{ready: kube.Node(node).Ready, protected: pinned(node)}
	if found.protected != nil && t.cause != cause.SpotInterruption {
		return found, found.protected
	}
	if found.pods, err = podsOn(ctx, t.client, t.Node, version); err != nil {
		return found, err
	}
	if found.judge, err = t.newJudge(ctx, found.pods); err != nil {
		return found, err
	}
	if t.cause == cause.SpotInterruption {
		found.spareProtected()
		return found, nil
	}
	var blockers []string
	for _, p := range found.pods {
		moves := found.judge.Moves(&p.Pod)
		if moves && !t.movable.Has(p.Name) {
			blockers = append(blockers, "pod "+p.Name+" is on the node, and the plan has no room for it")
			continue
		}
		for _, blocker := range found.judge.Blockers(&p.Pod) {
			blockers = append(blockers, blocker.Message)
		}
		if moves {
			found.addMoving(p, t.startsSuccessor(p))
		}
	}
	if len(blockers) > 0 {
		return found, provider.Refuse("%s", strings.Join(blockers, "; "))
	}
	return found, nil
}

// only returns a copy that has just some of the pods.
func (found *inspection) only(keep func(pod) bool) inspection {
	some := *found
	some.pods = slices.DeleteFunc(slices.Clone(found.pods), func(p pod) bool { return !keep(p) })
	return some
}

func (found *inspection) spareProtected() {
	var evictable []pod
	for _, p := range found.pods {
		if blockers := found.judge.Blockers(&p.Pod); len(blockers) > 0 {
			found.protected = provider.Refuse("%s", blockers[0].Message)
			continue
		}
		if evictable = append(evictable, p); found.judge.Moves(&p.Pod) {
			found.moving = append(found.moving, p)
		}
	}
	found.pods = evictable
}

func (found *inspection) addMoving(p pod, surges bool) {
	found.moving = append(found.moving, p)
	for _, budget := range found.judge.Allowances(&p.Pod) {
		if budget.Evictions == 0 && !surges {
			found.spentBudget = provider.Refuse("disruption budget %s allows no eviction of pod %s now", budget.Name, p.Name)
		}
	}
}

func podsOn(ctx context.Context, client clientset.Interface, node string, version freshness) ([]pod, error) {
	onNode := fields.OneTermEqualSelector("spec.nodeName", node)
	return listPods(ctx, client, metav1.NamespaceAll, metav1.ListOptions{FieldSelector: onNode.String(), ResourceVersion: string(version)})
}

// listPods leaves out the pods that have finished.
func listPods(ctx context.Context, client clientset.Interface, namespace string, options metav1.ListOptions) ([]pod, error) {
	list, err := apiserver.Retry(func() (*corev1.PodList, error) { return client.CoreV1().Pods(namespace).List(ctx, options) })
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
func (t *target) newJudge(ctx context.Context, pods []pod) (*evict.Judge, error) {
	namespaces := sets.New[string]()
	for _, p := range pods {
		if t.movable.Has(p.Name) && p.GoneBy == 0 {
			namespaces.Insert(p.live.Namespace)
		}
	}
	objects := &events.Changes{Controllers: t.controllers}
	for _, namespace := range sets.List(namespaces) {
		list, err := apiserver.Retry(func() (*policyv1.PodDisruptionBudgetList, error) {
			return t.client.PolicyV1().PodDisruptionBudgets(namespace).List(ctx, metav1.ListOptions{})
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
	if t.cause == cause.SpotInterruption { // the flags keep nodes, and this one cannot be kept
		cluster.Settings.Eviction = settings.Eviction{}
	}
	return evict.NewJudge(cluster, now), nil
}
