package providertest

import (
	"context"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
)

// Kubelets gives each running machine a node, and runs and ends pods, until ctx ends. A write that fails is made again.
func (w *World) Kubelets(ctx context.Context, kube kubernetes.Interface) {
	registered, gone := map[string]bool{}, map[string]bool{}
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		present := map[string]bool{}
		for _, g := range w.Groups() {
			for _, m := range g.Machines {
				if present[m.Name] = true; m.Running && !registered[m.Name] {
					_, err := kube.CoreV1().Nodes().Create(ctx, w.node(g, m), metav1.CreateOptions{})
					registered[m.Name] = err == nil || apierrors.IsAlreadyExists(err)
				}
			}
		}
		for name := range registered {
			if gone[name] = !present[name]; present[name] {
				continue
			}
			if err := kube.CoreV1().Nodes().Delete(ctx, name, metav1.DeleteOptions{}); err == nil || apierrors.IsNotFound(err) {
				delete(registered, name)
			}
		}
		runPods(ctx, kube, gone)
	}, 100*time.Millisecond)
}

func (w *World) node(g *Group, m Machine) *corev1.Node {
	labels := w.cloud.labels(g)
	labels[corev1.LabelHostname], labels[corev1.LabelOSStable], labels[corev1.LabelArchStable] = m.Name, "linux", "amd64"
	room := func(cpu, memory string) corev1.ResourceList {
		return corev1.ResourceList{"cpu": resource.MustParse(cpu), "memory": resource.MustParse(memory), "pods": resource.MustParse("110")}
	}
	capacity, allocatable := room("4", "16000Mi"), room("3860m", "13300Mi")
	if size := g.size(); size != Sizes[0] {
		capacity = room(fmt.Sprint(size.Cores), fmt.Sprint(size.GiB*1000, "Mi"))
		allocatable = room(fmt.Sprint(size.Cores*1000-100, "m"), fmt.Sprint(size.GiB*960, "Mi"))
	}
	return &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: m.Name, Labels: labels},
		Spec:       corev1.NodeSpec{ProviderID: w.cloud.providerID(g, m), Taints: taintsOf(g)},
		Status: corev1.NodeStatus{
			Capacity: capacity, Allocatable: allocatable,
			Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}},
		},
	}
}

func taintsOf(g *Group) (taints []corev1.Taint) {
	for _, text := range g.Taints {
		pair, effect, _ := strings.Cut(text, ":")
		key, value, _ := strings.Cut(pair, "=")
		taints = append(taints, corev1.Taint{Key: key, Value: value, Effect: corev1.TaintEffect(effect)})
	}
	return taints
}

func runPods(ctx context.Context, kube kubernetes.Interface, goneNodes map[string]bool) {
	pods, err := kube.CoreV1().Pods("").List(ctx, metav1.ListOptions{})
	if err != nil {
		return
	}
	for _, pod := range pods.Items {
		switch client := kube.CoreV1().Pods(pod.Namespace); {
		case pod.DeletionTimestamp != nil || goneNodes[pod.Spec.NodeName]:
			_ = client.Delete(ctx, pod.Name, *metav1.NewDeleteOptions(0))
		case pod.Spec.NodeName != "" && pod.Status.Phase != corev1.PodRunning:
			pod.Status.Phase = corev1.PodRunning
			pod.Status.Conditions = append(pod.Status.Conditions, corev1.PodCondition{Type: corev1.PodReady, Status: corev1.ConditionTrue})
			_, _ = client.UpdateStatus(ctx, &pod, metav1.UpdateOptions{})
		}
	}
}
