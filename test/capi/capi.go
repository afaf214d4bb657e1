// Package capi runs evenkeel against Cluster API's own CRDs, webhooks and controllers, with a toy
// infrastructure provider. The module is outside go.work, so run it with GOWORK=off.
//
//	func TestGrowth(t *testing.T) {
//		c := capi.New(t)
//		c.AddGroups(capi.Group{Name: "a"})
//		c.Run()
//		c.Create(harness.Deployment("web", 2, "3"))
//		c.WaitSize("a", 2)
//	}
//
// All tests share a management cluster, in which each has a namespace. Each has a workload cluster to itself.
package capi

import (
	"crypto/rand"
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"evenkeel.dev/evenkeel/test/harness"
)

// Version is the Kubernetes version that control planes and Machines declare.
const Version = "v1.34.0"

// quick shortens the timers, so that an idle node goes at once.
var quick = []string{
	"--scale-down-unneeded-time=1s", "--scale-down-delay-after-add=0s", "--node-delete-delay-after-taint=0s",
	"--unremovable-node-recheck-timeout=2s",
}

// Main is the TestMain of the suite. The test binary also serves as Cluster API's manager.
func Main(m *testing.M) {
	if len(os.Args) == 5 && os.Args[1] == managerName {
		fmt.Fprintln(os.Stderr, "the manager has ended:", runManager(os.Args[2], os.Args[3], os.Args[4]))
		os.Exit(1)
	}
	// The tests mostly wait, since Cluster API looks at an object once a second at most.
	if err := flag.Set("test.parallel", "4"); err != nil {
		panic(err)
	}
	harness.Main(m, "deployment", "replicaset", "garbagecollector")
}

// Cluster is a workload cluster, and its objects in the management cluster.
type Cluster struct {
	*harness.Cluster
	Management *harness.Cluster
	// Name is that of the Cluster object and of its namespace.
	Name string
	// Client reaches that namespace, with Cluster API's types.
	Client client.Client
	// Rights are evenkeel's in the management cluster. They may be changed before Run.
	Rights []rbacv1.PolicyRule

	sizes *sizeHistory
}

// New returns a cluster without nodes, and makes the test parallel.
func New(t *testing.T) *Cluster {
	t.Helper()
	c := Bare(t)
	c.createCluster()
	return c
}

// Bare is New without the Cluster object, for a test that makes its own.
func Bare(t *testing.T) *Cluster {
	t.Helper()
	t.Parallel()
	return join(harness.Separate(t), management(t))
}

// SelfManaged returns the management cluster as its own workload cluster. The test runs alone, and may stop the manager.
func SelfManaged(t *testing.T) *Cluster {
	t.Helper()
	both := management(t)
	c := join(both, both)
	c.createCluster()
	return c
}

func join(workload, management *harness.Cluster) *Cluster {
	c := &Cluster{Cluster: workload, Management: management, Name: "shop-" + strings.ToLower(rand.Text()[:6])}
	c.Rights = append(harness.AutoscalerRules(), harness.Allow("get list watch", clusterv1.GroupVersion.Group, "clusters"))
	c.Client = newClient(management, c.Name)
	management.Create(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: c.Name}}, c.kubeconfigSecret())
	c.sizes = recordSizes(c)
	runProvider(c)
	runKubelets(workload)
	c.T.Cleanup(c.retire)
	return c
}

func (c *Cluster) kubeconfigSecret() *corev1.Secret {
	config, err := clientcmd.LoadFromFile(c.Kubeconfig)
	c.Must(err)
	c.Must(clientcmdapi.FlattenConfig(config))
	text, err := clientcmd.Write(*config)
	c.Must(err)
	return &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{
			Name: c.Name + "-kubeconfig", Namespace: c.Name, Labels: map[string]string{clusterv1.ClusterNameLabel: c.Name},
		},
		Data: map[string][]byte{"value": text},
	}
}

func (c *Cluster) createCluster() {
	c.T.Helper()
	c.Manage(`
{apiVersion: infrastructure.cluster.x-k8s.io/v1beta2, kind: ToyCluster, metadata: {name: $NAME, namespace: $NAME}, spec: {}}
---
{apiVersion: controlplane.cluster.x-k8s.io/v1beta2, kind: ToyControlPlane, metadata: {name: $NAME, namespace: $NAME},
 spec: {version: $VERSION}}
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: Cluster
metadata: {name: $NAME, namespace: $NAME}
spec:
  controlPlaneEndpoint: {host: 127.0.0.1, port: 6443}
  infrastructureRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: ToyCluster, name: $NAME}
  controlPlaneRef: {apiGroup: controlplane.cluster.x-k8s.io, kind: ToyControlPlane, name: $NAME}
`)
}

// Manage applies YAML documents to the management cluster, with $NAME and $VERSION filled in.
func (c *Cluster) Manage(manifests string) {
	c.T.Helper()
	c.Management.Apply("---\n" + strings.NewReplacer("$NAME", c.Name, "$VERSION", Version).Replace(manifests))
}

// Run starts `evenkeel run` on this cluster's groups, with short timers. Later flags win.
func (c *Cluster) Run(flags ...string) *harness.Process {
	c.T.Helper()
	return c.RunWithEnv(nil, flags...)
}

// RunWithEnv is Run with more environment variables, as NAME=value.
func (c *Cluster) RunWithEnv(env []string, flags ...string) *harness.Process {
	c.T.Helper()
	args := []string{
		"run", "--nats-url", c.NATSURL(), "--address", "127.0.0.1:0", "--kubeconfig", c.Kubeconfig,
		"--node-group-auto-discovery=clusterapi:namespace=" + c.Name, "--leader-elect=false", "--status-address=",
	}
	if c.Management != c.Cluster {
		args = append(args, "--cloud-config", c.Management.KubeconfigFor(c.Name, c.Rights...))
	}
	return c.StartWithEnv(env, slices.Concat(args, quick, flags)...)
}

// Forbid takes the rule that allows a verb on this resource alone out of Rights.
func (c *Cluster) Forbid(verb, resource string) {
	var kept []rbacv1.PolicyRule
	for _, rule := range c.Rights {
		if !slices.Contains(rule.Verbs, verb) || !slices.Equal(rule.Resources, []string{resource}) {
			kept = append(kept, rule)
		}
	}
	if len(kept) == len(c.Rights) {
		c.T.Fatalf("no rule is only about %s %s", verb, resource)
	}
	c.Rights = kept
}
