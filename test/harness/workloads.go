package harness

import (
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// A PodOption changes the pods of a workload.
type PodOption func(*corev1.PodTemplateSpec)

// Selecting adds to the node selector.
func Selecting(label, value string) PodOption {
	return func(p *corev1.PodTemplateSpec) {
		p.Spec.NodeSelector = labels.Merge(p.Spec.NodeSelector, labels.Set{label: value})
	}
}

// Tolerating tolerates every taint with this key.
func Tolerating(key string) PodOption {
	return func(p *corev1.PodTemplateSpec) {
		p.Spec.Tolerations = append(p.Spec.Tolerations, corev1.Toleration{Key: key, Operator: corev1.TolerationOpExists})
	}
}

// Annotated adds an annotation.
func Annotated(name, value string) PodOption {
	return func(p *corev1.PodTemplateSpec) { metav1.SetMetaDataAnnotation(&p.ObjectMeta, name, value) }
}

// OnNode binds the pod without the scheduler.
func OnNode(name string) PodOption {
	return func(p *corev1.PodTemplateSpec) { p.Spec.NodeName = name }
}

// SpreadOver demands a skew of at most one over a topology key.
func SpreadOver(key string) PodOption {
	return func(p *corev1.PodTemplateSpec) {
		p.Spec.TopologySpreadConstraints = append(p.Spec.TopologySpreadConstraints, corev1.TopologySpreadConstraint{
			MaxSkew: 1, TopologyKey: key, WhenUnsatisfiable: corev1.DoNotSchedule, LabelSelector: selectorOf(p.Labels["app"]),
		})
	}
}

func selectorOf(app string) *metav1.LabelSelector {
	return &metav1.LabelSelector{MatchLabels: map[string]string{"app": app}}
}

func named(name string) metav1.ObjectMeta { return metav1.ObjectMeta{Name: name, Namespace: Namespace} }

// Template is a pod labelled app=NAME that requests this much CPU.
func Template(app, cpu string, options ...PodOption) corev1.PodTemplateSpec {
	template := corev1.PodTemplateSpec{
		ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{"app": app}},
		Spec: corev1.PodSpec{Containers: []corev1.Container{{
			Name: "main", Image: "registry.k8s.io/pause:3.10",
			Resources: corev1.ResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse(cpu)}},
		}}},
	}
	for _, option := range options {
		option(&template)
	}
	return template
}

// Pod is a pod without a controller.
func Pod(name, cpu string, options ...PodOption) *corev1.Pod {
	template := Template(name, cpu, options...)
	template.Name, template.Namespace = name, Namespace
	return &corev1.Pod{ObjectMeta: template.ObjectMeta, Spec: template.Spec}
}

// Deployment needs the controllers deployment and replicaset.
func Deployment(name string, replicas int32, cpu string, options ...PodOption) *appsv1.Deployment {
	return &appsv1.Deployment{ObjectMeta: named(name), Spec: appsv1.DeploymentSpec{
		Replicas: &replicas, Selector: selectorOf(name), Template: Template(name, cpu, options...),
	}}
}

// DaemonSet gets its pods from the sandbox.
func DaemonSet(name, cpu string, options ...PodOption) *appsv1.DaemonSet {
	return &appsv1.DaemonSet{
		ObjectMeta: named(name), Spec: appsv1.DaemonSetSpec{Selector: selectorOf(name), Template: Template(name, cpu, options...)},
	}
}

// Budget protects an app's pods. It needs the controller disruption.
func Budget(app string, minAvailable int32) *policyv1.PodDisruptionBudget {
	return &policyv1.PodDisruptionBudget{ObjectMeta: named(app), Spec: policyv1.PodDisruptionBudgetSpec{
		Selector: selectorOf(app), MinAvailable: new(intstr.FromInt32(minAvailable)),
	}}
}

// Node belongs to no group. The sandbox is its kubelet.
func Node(name, cpu, memory string, nodeLabels map[string]string) *corev1.Node {
	room := corev1.ResourceList{
		corev1.ResourceCPU: resource.MustParse(cpu), corev1.ResourceMemory: resource.MustParse(memory),
		corev1.ResourcePods: resource.MustParse("110"),
	}
	return &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: labels.Merge(labels.Set{corev1.LabelHostname: name}, nodeLabels)},
		Spec:       corev1.NodeSpec{ProviderID: "sandbox:///" + name},
		Status: corev1.NodeStatus{
			Capacity: room, Allocatable: room, Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}},
		},
	}
}

// Scale sets a Deployment's replicas.
func (c *Cluster) Scale(deployment string, replicas int) {
	c.T.Helper()
	patch := fmt.Appendf(nil, `{"spec":{"replicas":%d}}`, replicas)
	_, err := c.Kube.AppsV1().Deployments(Namespace).Patch(c.T.Context(), deployment, types.MergePatchType, patch, metav1.PatchOptions{})
	c.Must(err)
}

// Pods lists the pods labelled app=NAME in every namespace, or all if the name is empty.
func (c *Cluster) Pods(app string) []corev1.Pod {
	c.T.Helper()
	pods, err := c.Kube.CoreV1().Pods("").List(c.T.Context(), metav1.ListOptions{LabelSelector: selecting("app", app)})
	c.Must(err)
	return pods.Items
}

// WaitRunning waits until an app has exactly n pods, all of them running, and returns them.
func (c *Cluster) WaitRunning(app string, n int) (pods []corev1.Pod) {
	c.T.Helper()
	c.Eventually(fmt.Sprintf("%d pods of %s run", n, app), func() error {
		pods = c.Pods(app)
		running := 0
		for _, pod := range pods {
			if pod.Status.Phase == corev1.PodRunning && pod.DeletionTimestamp == nil {
				running++
			}
		}
		if running != n || len(pods) != n {
			return fmt.Errorf("%d of %d do", running, len(pods))
		}
		return nil
	})
	return pods
}

// WaitUnschedulable waits until the scheduler has refused exactly n pods of an app.
func (c *Cluster) WaitUnschedulable(app string, n int) {
	c.T.Helper()
	refusal := func(c corev1.PodCondition) bool { return c.Reason == corev1.PodReasonUnschedulable }
	c.Eventually("the scheduler has refused the pods of "+app, func() error {
		return Equal(len(slices.DeleteFunc(c.Pods(app),
			func(p corev1.Pod) bool { return !slices.ContainsFunc(p.Status.Conditions, refusal) })), n)
	})
}

// Nodes lists the nodes of a Group, or all if the name is empty.
func (c *Cluster) Nodes(group string) []corev1.Node {
	c.T.Helper()
	nodes, err := c.Kube.CoreV1().Nodes().List(c.T.Context(), metav1.ListOptions{LabelSelector: selecting(GroupLabel, group)})
	c.Must(err)
	return nodes.Items
}

// WaitNodes waits until a Group (or the cluster) has exactly n nodes, all done booting, and returns them.
func (c *Cluster) WaitNodes(group string, n int) (nodes []corev1.Node) {
	c.T.Helper()
	c.Eventually(fmt.Sprintf("there are %d booted nodes", n), func() error {
		nodes = c.Nodes(group)
		if i := slices.IndexFunc(nodes, func(n corev1.Node) bool { return n.Annotations[cloud+"booting"] != "" }); i >= 0 {
			return fmt.Errorf("%s is booting", nodes[i].Name)
		}
		return Equal(len(nodes), n)
	})
	return nodes
}

// PodsByGroup counts an app's bound pods by the Group of their node.
func (c *Cluster) PodsByGroup(app string) map[string]int {
	c.T.Helper()
	groupOf, counts := map[string]string{}, map[string]int{}
	for _, node := range c.Nodes("") {
		groupOf[node.Name] = node.Labels[GroupLabel]
	}
	for _, pod := range c.Pods(app) {
		if pod.Spec.NodeName != "" {
			counts[groupOf[pod.Spec.NodeName]]++
		}
	}
	return counts
}
