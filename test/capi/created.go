package capi

import (
	"context"
	"net/http"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"evenkeel.dev/evenkeel/test/harness"
)

// Created lists the kind of each object that exists because evenkeel created a group, in order.
func (c *Cluster) Created() (kinds []string) {
	c.T.Helper()
	resources := []schema.GroupVersionResource{
		toyResource("ToyMachineTemplate"), toyResource("ToyConfigTemplate"), toyResource("KubeadmConfigTemplate"),
	}
	for _, name := range []string{"machinedeployments", "machinesets", "machines"} {
		resources = append(resources, clusterv1.GroupVersion.WithResource(name))
	}
	for _, resource := range resources {
		list, err := c.Management.Dynamic.Resource(resource).Namespace(c.Name).List(c.T.Context(), metav1.ListOptions{})
		c.Must(err)
		for _, object := range list.Items {
			if strings.Contains(object.GetName(), "-ek-") {
				kinds = append(kinds, object.GetKind())
			}
		}
	}
	return slices.Sorted(slices.Values(kinds))
}

// RunApart is Run with a process for each service. The actuator's writes to the management cluster get no answer, unless spared.
func (c *Cluster) RunApart(spared func(*http.Request) bool, settings ...string) (actuator *harness.Process, writes <-chan string) {
	c.T.Helper()
	kubeconfig, discovery := c.Management.KubeconfigFor(c.Name, c.Rights...), "--node-group-auto-discovery=clusterapi:namespace="+c.Name
	c.Service("watcher", slices.Concat([]string{discovery, "--cloud-config", kubeconfig}, quick, settings)...)
	c.Service("grouper")
	c.Service("planner")
	kubeconfig, writes = c.Management.WithoutAnswers(kubeconfig, spared)
	return c.Service("actuator", discovery, "--cloud-config", kubeconfig, "--leader-elect=false"), writes
}

// register gives a node the labels and taints of its machine's KubeadmConfig, if it has one.
func (p provider) register(ctx context.Context, node *corev1.Node) error {
	found, err := p.Management.Dynamic.Resource(toyResource("KubeadmConfig")).Namespace(p.Name).Get(ctx, node.Name, metav1.GetOptions{})
	if err != nil {
		return client.IgnoreNotFound(err)
	}
	var config struct {
		Spec struct {
			JoinConfiguration struct {
				NodeRegistration struct {
					Taints           []corev1.Taint
					KubeletExtraArgs []struct{ Name, Value string }
				}
			}
		}
	}
	if err := convert(found, &config); err != nil {
		return err
	}
	registration := config.Spec.JoinConfiguration.NodeRegistration
	node.Spec.Taints = append(node.Spec.Taints, registration.Taints...)
	for _, arg := range registration.KubeletExtraArgs {
		if arg.Name == "node-labels" {
			given, err := labels.ConvertSelectorToLabelsMap(arg.Value)
			node.Labels = labels.Merge(node.Labels, given)
			return err
		}
	}
	return nil
}
