package capi

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/klog/v2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"

	"evenkeel.dev/evenkeel/test/harness"
)

var installation struct {
	once sync.Once
	err  error
}

// management returns the management cluster. The first call installs Cluster API in it.
func management(t *testing.T) *harness.Cluster {
	t.Helper()
	m := harness.Kept(t)
	installation.once.Do(func() {
		ctrl.SetLogger(klog.Background())
		installation.err = install(m)
	})
	m.Must(installation.err)
	awaitWebhooks(m)
	return m
}

// install reads the CRDs and the webhooks' configuration from Cluster API's module.
func install(m *harness.Cluster) error {
	dir, err := exec.Command("go", "list", "-m", "-f", "{{.Dir}}", "sigs.k8s.io/cluster-api").Output()
	if err != nil {
		return fmt.Errorf("find Cluster API's module: %w", err)
	}
	config, address, certDir := filepath.Join(strings.TrimSpace(string(dir)), "core", "config"), m.FreeAddress(), m.PlanePath("webhooks")
	hooks := envtest.WebhookInstallOptions{Paths: []string{filepath.Join(config, "webhook", "manifests.yaml")}}
	if hooks.LocalServingHost, hooks.LocalServingPort, err = splitAddress(address); err != nil {
		return err
	}
	if err := hooks.Install(m.REST); err != nil {
		return err
	}
	if err := os.Rename(hooks.LocalServingCertDir, certDir); err != nil {
		return err
	}
	crds, err := coreCRDs(config, address, hooks.LocalServingCAData)
	if err != nil {
		return err
	}
	kubeadm, err := kubeadmCRDs(strings.TrimSpace(string(dir)))
	if err != nil {
		return err
	}
	all := envtest.CRDInstallOptions{CRDs: slices.Concat(crds, kubeadm, toyCRDs()), MaxTime: harness.Patience}
	if _, err := envtest.InstallCRDs(m.REST, all); err != nil {
		return err
	}
	self, err := os.Executable()
	if err != nil {
		return err
	}
	return m.AddToPlane(managerName, self, managerName, m.Kubeconfig, address, certDir)
}

func coreCRDs(config, address string, authority []byte) ([]*apiextensionsv1.CustomResourceDefinition, error) {
	files := envtest.CRDInstallOptions{Paths: []string{filepath.Join(config, "crd", "bases")}, ErrorIfPathMissing: true}
	if err := envtest.ReadCRDFiles(&files); err != nil {
		return nil, err
	}
	crds := slices.DeleteFunc(files.CRDs, func(crd *apiextensionsv1.CustomResourceDefinition) bool {
		return crd.Spec.Group != clusterv1.GroupVersion.Group && crd.Spec.Names.Kind != "ExtensionConfig"
	})
	for _, crd := range crds {
		crd.Spec.Conversion = &apiextensionsv1.CustomResourceConversion{
			Strategy: apiextensionsv1.WebhookConverter,
			Webhook: &apiextensionsv1.WebhookConversion{
				ConversionReviewVersions: []string{"v1"},
				ClientConfig:             &apiextensionsv1.WebhookClientConfig{URL: new("https://" + address + "/convert"), CABundle: authority},
			},
		}
	}
	return crds, nil
}

// kubeadmCRDs have the real schemas of the one version. The toy provider stands in for their controller.
func kubeadmCRDs(module string) ([]*apiextensionsv1.CustomResourceDefinition, error) {
	files := envtest.CRDInstallOptions{Paths: []string{filepath.Join(module, "bootstrap/kubeadm/config/crd/bases")}, ErrorIfPathMissing: true}
	err := envtest.ReadCRDFiles(&files)
	for _, crd := range files.CRDs {
		crd.Labels = map[string]string{clusterv1.GroupVersion.String(): "v1beta2"}
		crd.Spec.Versions = slices.DeleteFunc(crd.Spec.Versions, func(v apiextensionsv1.CustomResourceDefinitionVersion) bool {
			return !v.Storage
		})
	}
	return files.CRDs, err
}

func newClient(m *harness.Cluster, namespace string) client.Client {
	m.T.Helper()
	scheme, err := newScheme()
	m.Must(err)
	all, err := client.New(m.REST, client.Options{Scheme: scheme})
	m.Must(err)
	return client.NewNamespacedClient(all, namespace)
}

func awaitWebhooks(m *harness.Cluster) {
	m.T.Helper()
	api := newClient(m, harness.Namespace)
	m.Eventually("Cluster API's webhooks answer", func() error {
		probe := &clusterv1.Cluster{ObjectMeta: metav1.ObjectMeta{Name: "probe"}}
		probe.Spec.InfrastructureRef = clusterv1.ContractVersionedObjectReference{APIGroup: toyGroup, Kind: "ToyCluster", Name: "probe"}
		if err := api.Create(m.T.Context(), probe, client.DryRunAll); err != nil {
			return fmt.Errorf("%w\n%s", err, lastLines(m.PlaneOutput(managerName), ""))
		}
		return nil
	})
}

// StopManager kills Cluster API's manager, until startAgain is called or the test ends. It is for a SelfManaged cluster.
func (c *Cluster) StopManager() (startAgain func()) {
	start := sync.OnceValue(c.Management.KillInPlane(managerName))
	c.T.Cleanup(func() { c.Must(start()) })
	return func() {
		c.Must(start())
		awaitWebhooks(c.Management)
	}
}

// retire pauses the Cluster, since another test gets its control plane.
func (c *Cluster) retire() {
	if c.T.Failed() {
		c.T.Logf("Cluster API's manager:\n%s", lastLines(c.Management.PlaneOutput(managerName), c.Name))
	}
	cluster := &clusterv1.Cluster{ObjectMeta: metav1.ObjectMeta{Name: c.Name}}
	pause := client.RawPatch(types.MergePatchType, []byte(`{"spec":{"paused":true}}`))
	c.Eventually("the Cluster is paused", func() error { return client.IgnoreNotFound(c.Client.Patch(context.Background(), cluster, pause)) })
}

func lastLines(output, containing string) string {
	lines := slices.DeleteFunc(strings.Split(output, "\n"), func(line string) bool { return !strings.Contains(line, containing) })
	return strings.Join(lines[max(len(lines)-30, 0):], "\n")
}
