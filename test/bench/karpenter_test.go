package bench_test

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coreinformers "k8s.io/client-go/informers/core/v1"

	appsv1 "k8s.io/api/apps/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic/dynamicinformer"
	"k8s.io/client-go/tools/cache"

	"evenkeel.dev/evenkeel/test/harness"
)

// Karpenter runs with its kwok provider, which makes Node objects and leaves the rest of a kubelet's work to us.

var (
	nodeClaims = schema.GroupVersionResource{Group: "karpenter.sh", Version: "v1", Resource: "nodeclaims"}
	nodePools  = nodeClaims.GroupVersion().WithResource("nodepools")
)

const kwokScheme = "kwok://"

// startKarpenter offers it the same machines as the groups have, in a NodePool with GPUs and one without.
func startKarpenter(c *harness.Cluster, s setting, o startOptions) *harness.Process {
	c.ApplyFiles(filepath.Join(*karpenterCRDs, "*.yaml"))
	c.Apply(fmt.Sprintf(`---
{apiVersion: karpenter.kwok.sh/v1alpha1, kind: KWOKNodeClass, metadata: {name: bench}, spec: {nodeRegistrationDelay: %.0fs}}`,
		o.boot.Seconds()))
	var plain, accelerated []string
	for _, t := range onSale() {
		if t.gpus > 0 {
			accelerated = append(accelerated, t.name)
		} else {
			plain = append(plain, t.name)
		}
	}
	applyNodePool(c, "plain", plain, "", o.unneeded)
	applyNodePool(c, "gpu", accelerated, fmt.Sprintf("{key: %s, value: 'true', effect: NoSchedule}", gpu), o.unneeded)
	playKubelets(c)
	flags := []string{"--instance-types-file-path=" + writeKwokTypes(c.T), "--disable-leader-election",
		"--metrics-port=0", "--health-probe-port=0"}
	return c.Exec([]string{"KUBECONFIG=" + c.Kubeconfig}, *karpenterPath, append(flags, s.flags...)...)
}

func applyNodePool(c *harness.Cluster, name string, types []string, taint string, unneeded time.Duration) {
	c.Apply(fmt.Sprintf(`
apiVersion: karpenter.sh/v1
kind: NodePool
metadata: {name: %s}
spec:
  disruption: {consolidateAfter: %.0fs}
  template:
    spec:
      nodeClassRef: {group: karpenter.kwok.sh, kind: KWOKNodeClass, name: bench}
      requirements: [{key: %s, operator: In, values: [%s]}]
      taints: [%s]`, name, unneeded.Seconds(), corev1.LabelInstanceTypeStable, strings.Join(types, ", "), taint))
}

func writeKwokTypes(t testing.TB) (path string) {
	type offering struct {
		Price        float64                          `json:"price"`
		Requirements []corev1.NodeSelectorRequirement `json:"requirements"`
	}
	type instanceType struct {
		Name             string              `json:"name"`
		Architecture     string              `json:"architecture"`
		OperatingSystems []string            `json:"operatingSystems"`
		Resources        corev1.ResourceList `json:"resources"`
		Offerings        []offering          `json:"offerings"`
	}
	const heldBackMillicores, heldBackMebibytes = 100, 10 // by the provider
	var all []instanceType
	for _, m := range onSale() {
		room := m.resources(reservedMillicores-heldBackMillicores, reservedMebibytes-heldBackMebibytes)
		one := instanceType{Name: m.name, Architecture: "amd64", OperatingSystems: []string{"linux"}, Resources: room}
		for _, zone := range zones {
			one.Offerings = append(one.Offerings, offering{m.price, []corev1.NodeSelectorRequirement{
				{Key: corev1.LabelTopologyZone, Operator: corev1.NodeSelectorOpIn, Values: []string{zone}},
				{Key: "karpenter.sh/capacity-type", Operator: corev1.NodeSelectorOpIn, Values: []string{"on-demand"}},
			}})
		}
		all = append(all, one)
	}
	return writeJSON(t, all)
}

// playKubelets gives each of Karpenter's nodes the DaemonSet's pod, before any other can take its room, and reports it Ready.
func playKubelets(c *harness.Cluster) {
	ctx := c.T.Context()
	report := func(err error) {
		if err != nil && ctx.Err() == nil && !apierrors.IsNotFound(err) {
			c.T.Error(err)
		}
	}
	agent, err := c.Kube.AppsV1().DaemonSets(harness.Namespace).Get(ctx, "agent", metav1.GetOptions{})
	c.Must(err)
	watch(c, claimInformer(c), handlers[*unstructured.Unstructured]{update: func(before, after *unstructured.Unstructured) {
		if node, launched := strings.CutPrefix(text(after, "status", "providerID"), kwokScheme); launched &&
			text(before, "status", "providerID") == "" {
			pod := &corev1.Pod{ObjectMeta: agent.Spec.Template.ObjectMeta, Spec: agent.Spec.Template.Spec}
			pod.Name, pod.Spec.NodeName = "agent-"+node, node
			pod.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(agent, appsv1.SchemeGroupVersion.WithKind("DaemonSet"))}
			_, err := c.Kube.CoreV1().Pods(harness.Namespace).Create(ctx, pod, metav1.CreateOptions{})
			report(err)
		}
	}})
	watch(c, coreinformers.NewNodeInformer(c.Kube, 0, nil), handlers[*corev1.Node]{add: func(node *corev1.Node) {
		if strings.HasPrefix(node.Spec.ProviderID, kwokScheme) {
			ready := []byte(`{"status":{"conditions":[{"type":"Ready","status":"True"}]}}`)
			_, err := c.Kube.CoreV1().Nodes().PatchStatus(ctx, node.Name, ready)
			report(err)
		}
	}})
}

func claimInformer(c *harness.Cluster) cache.SharedIndexInformer {
	return dynamicinformer.NewFilteredDynamicInformer(c.Dynamic, nodeClaims, "", 0, nil, nil).Informer()
}

func nodePoolsAreReady(c *harness.Cluster) bool {
	pools, err := c.Dynamic.Resource(nodePools).List(c.T.Context(), metav1.ListOptions{})
	c.Must(err)
	return !slices.ContainsFunc(pools.Items, func(pool unstructured.Unstructured) bool { return !isTrue(c, &pool, "Ready") })
}

func priceOfClaims(c *harness.Cluster) (price float64) {
	claims, err := c.Dynamic.Resource(nodeClaims).List(c.T.Context(), metav1.ListOptions{})
	c.Must(err)
	for _, claim := range claims.Items {
		if !isTrue(c, &claim, "InstanceTerminating") {
			price += priceOf(claim.GetLabels()[corev1.LabelInstanceTypeStable])
		}
	}
	return price
}

func isTrue(c *harness.Cluster, o *unstructured.Unstructured, condition string) bool {
	var typed struct {
		Status struct {
			Conditions []metav1.Condition `json:"conditions"`
		} `json:"status"`
	}
	c.Must(runtime.DefaultUnstructuredConverter.FromUnstructured(o.Object, &typed))
	return meta.IsStatusConditionTrue(typed.Status.Conditions, condition)
}
