package kueue_test

import (
	"fmt"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/klog/v2"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
	kueue "sigs.k8s.io/kueue/apis/kueue/v1beta2"

	"evenkeel.dev/evenkeel/test/harness"
)

// The test binary also serves as Kueue's manager.
func TestMain(m *testing.M) {
	if len(os.Args) == 5 && os.Args[1] == managerName {
		fmt.Fprintln(os.Stderr, "the manager has ended:", runManager(os.Args[2], os.Args[3], os.Args[4]))
		os.Exit(1)
	}
	harness.Main(m, "job", "garbagecollector")
}

// install starts Kueue, with the CRDs and the webhooks' configuration from its module, and returns a client with its types.
func install(c *harness.Cluster) client.Client {
	ctrl.SetLogger(klog.Background())
	dir, err := exec.Command("go", "list", "-m", "-f", "{{.Dir}}", "sigs.k8s.io/kueue").Output()
	c.Must(err)
	components, address := filepath.Join(strings.TrimSpace(string(dir)), "config", "components"), c.FreeAddress()
	c.ApplyFiles("deploy/crds/autoscaling/*.yaml")
	installCRDs(c, components)
	certDir := installWebhooks(c, components, netip.MustParseAddrPort(address))
	self, err := os.Executable()
	c.Must(err)
	c.Exec(nil, self, managerName, c.Kubeconfig, address, certDir)

	scheme, err := newScheme()
	c.Must(err)
	api, err := client.New(c.REST, client.Options{Scheme: scheme})
	c.Must(err)
	c.Eventually("Kueue's webhooks answer", func() error {
		return api.Create(c.T.Context(), &kueue.ResourceFlavor{ObjectMeta: metav1.ObjectMeta{Name: "probe"}}, client.DryRunAll)
	})
	return client.NewNamespacedClient(api, harness.Namespace)
}

// installCRDs keeps the stored version of each, so that none needs converting.
func installCRDs(c *harness.Cluster, components string) {
	files := envtest.CRDInstallOptions{Paths: []string{filepath.Join(components, "crd", "bases")}, ErrorIfPathMissing: true}
	c.Must(envtest.ReadCRDFiles(&files))
	for _, crd := range files.CRDs {
		crd.Spec.Versions = slices.DeleteFunc(crd.Spec.Versions, func(v apiextensionsv1.CustomResourceDefinitionVersion) bool {
			return !v.Storage
		})
	}
	_, err := envtest.InstallCRDs(c.REST, envtest.CRDInstallOptions{CRDs: files.CRDs, MaxTime: harness.Patience})
	c.Must(err)
}

// installWebhooks leaves out those for the kinds of job that the manager does not serve.
func installWebhooks(c *harness.Cluster, components string, address netip.AddrPort) (certDir string) {
	hooks := envtest.WebhookInstallOptions{
		Paths:            []string{filepath.Join(components, "webhook", "manifests.yaml")},
		LocalServingHost: address.Addr().String(), LocalServingPort: int(address.Port()),
	}
	c.Must(hooks.PrepWithoutInstalling())
	c.T.Cleanup(func() { c.Must(hooks.Cleanup()) })
	unserved := func(to admissionv1.WebhookClientConfig) bool {
		return !strings.Contains(*to.URL, "-kueue-x-k8s-io-") && !strings.HasSuffix(*to.URL, "-batch-v1-job")
	}
	for _, all := range hooks.MutatingWebhooks {
		all.Webhooks = slices.DeleteFunc(all.Webhooks, func(w admissionv1.MutatingWebhook) bool { return unserved(w.ClientConfig) })
	}
	for _, all := range hooks.ValidatingWebhooks {
		all.Webhooks = slices.DeleteFunc(all.Webhooks, func(w admissionv1.ValidatingWebhook) bool { return unserved(w.ClientConfig) })
	}
	c.Must(hooks.Install(c.REST))
	return hooks.LocalServingCertDir
}
