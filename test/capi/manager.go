package capi

import (
	"context"
	"errors"
	"net/netip"
	"time"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/klog/v2"
	clusterv1beta1 "sigs.k8s.io/cluster-api/api/core/v1beta1" //nolint:staticcheck // Cluster API still serves it.
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	runtimev1 "sigs.k8s.io/cluster-api/api/runtime/v1beta2"
	"sigs.k8s.io/cluster-api/controllers/clustercache"
	"sigs.k8s.io/cluster-api/core/reconcilers/cluster"
	"sigs.k8s.io/cluster-api/core/reconcilers/clusterclass"
	"sigs.k8s.io/cluster-api/core/reconcilers/machine"
	"sigs.k8s.io/cluster-api/core/reconcilers/machinedeployment"
	"sigs.k8s.io/cluster-api/core/reconcilers/machinehealthcheck"
	"sigs.k8s.io/cluster-api/core/reconcilers/machineset"
	topologycluster "sigs.k8s.io/cluster-api/core/reconcilers/topology/cluster"
	topologydeployment "sigs.k8s.io/cluster-api/core/reconcilers/topology/machinedeployment"
	topologyset "sigs.k8s.io/cluster-api/core/reconcilers/topology/machineset"
	"sigs.k8s.io/cluster-api/core/setup"
	"sigs.k8s.io/cluster-api/core/webhooks/admission"
	"sigs.k8s.io/cluster-api/core/webhooks/conversion"
	"sigs.k8s.io/cluster-api/feature"
	"sigs.k8s.io/cluster-api/util/index"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	metrics "sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/controller-runtime/pkg/webhook"
)

const managerName = "cluster-api-controller-manager"

var controllerOptions = controller.Options{MaxConcurrentReconciles: 10}

func newScheme() (*runtime.Scheme, error) {
	scheme := runtime.NewScheme()
	kinds := runtime.NewSchemeBuilder(clientgoscheme.AddToScheme, apiextensionsv1.AddToScheme,
		clusterv1.AddToScheme, clusterv1beta1.AddToScheme, runtimev1.AddToScheme)
	return scheme, kinds.AddToScheme(scheme)
}

// runManager runs Cluster API's own controllers and webhooks. The stock binary would listen on every interface.
func runManager(kubeconfig, webhookAddress, certDir string) error {
	ctrl.SetLogger(klog.Background())
	if err := feature.MutableGates.Set("ClusterTopology=true,MachineTaintPropagation=true"); err != nil {
		return err
	}
	mgr, err := newManager(kubeconfig, webhookAddress, certDir)
	if err != nil {
		return err
	}
	ctx := ctrl.SetupSignalHandler()
	if err := index.AddDefaultIndexes(ctx, mgr); err != nil {
		return err
	}
	secrets, err := setup.CreateSecretCachingClient(mgr)
	if err != nil {
		return err
	}
	workloads, err := clustercache.SetupWithManager(ctx, mgr, clustercache.Options{
		SecretClient: secrets, Cache: setup.ClusterCacheCacheOptions(), Client: setup.ClusterCacheClientOptions(managerName, 100, 200),
	}, controllerOptions)
	if err != nil {
		return err
	}
	if err := errors.Join(addControllers(ctx, mgr, workloads), addWebhooks(mgr, workloads)); err != nil {
		return err
	}
	return mgr.Start(ctx)
}

func newManager(kubeconfig, webhookAddress, certDir string) (ctrl.Manager, error) {
	config, err := clientcmd.BuildConfigFromFlags("", kubeconfig)
	if err != nil {
		return nil, err
	}
	config.QPS = -1
	scheme, err := newScheme()
	if err != nil {
		return nil, err
	}
	host, port, err := splitAddress(webhookAddress)
	if err != nil {
		return nil, err
	}
	return ctrl.NewManager(config, ctrl.Options{
		Scheme:        scheme,
		Metrics:       metrics.Options{BindAddress: "0"},
		Cache:         setup.ManagerCacheOptions(scheme, managerName, "", 10*time.Minute),
		Client:        setup.ManagerClientOptions(),
		WebhookServer: webhook.NewServer(webhook.Options{Host: host, Port: port, CertDir: certDir}),
	})
}

func splitAddress(address string) (host string, port int, err error) {
	parsed, err := netip.ParseAddrPort(address)
	return parsed.Addr().String(), int(parsed.Port()), err
}

func addControllers(ctx context.Context, mgr ctrl.Manager, workloads clustercache.ClusterCache) error {
	cached, live := mgr.GetClient(), mgr.GetAPIReader()
	checks := sets.New(clusterv1.MachineSetPreflightCheckAll)
	var errs []error
	for _, reconciler := range []interface {
		SetupWithManager(context.Context, ctrl.Manager, controller.Options) error
	}{
		&cluster.Reconciler{Client: cached, APIReader: live, ClusterCache: workloads, RemoteConnectionGracePeriod: 50 * time.Second},
		&machine.Reconciler{Client: cached, APIReader: live, ClusterCache: workloads, RemoteConditionsGracePeriod: 5 * time.Minute},
		&machineset.Reconciler{Client: cached, APIReader: live, ClusterCache: workloads, PreflightChecks: checks},
		&machinedeployment.Reconciler{Client: cached, APIReader: live},
		&machinehealthcheck.Reconciler{Client: cached, ClusterCache: workloads},
		&clusterclass.Reconciler{Client: cached},
		&topologycluster.Reconciler{Client: cached, APIReader: live, ClusterCache: workloads},
		&topologydeployment.Reconciler{Client: cached, APIReader: live},
		&topologyset.Reconciler{Client: cached, APIReader: live},
	} {
		errs = append(errs, reconciler.SetupWithManager(ctx, mgr, controllerOptions))
	}
	return errors.Join(errs...)
}

func addWebhooks(mgr ctrl.Manager, workloads clustercache.ClusterCache) error {
	// Every provider's kind here has the one version.
	conversion.SetAPIVersionGetter(func(_ context.Context, kind schema.GroupKind) (string, error) { return kind.Group + "/v1beta2", nil })
	admission.SetMinNodeStartupTimeoutSeconds(1) // a test cannot wait 30 s for each Machine
	var errs []error
	for _, hook := range []interface{ SetupWebhookWithManager(ctrl.Manager) error }{
		&admission.Cluster{Client: mgr.GetClient(), ClusterCacheReader: workloads},
		&admission.ClusterClass{Client: mgr.GetClient()},
		&admission.Machine{},
		&admission.MachineSet{},
		&admission.MachineDeployment{},
		&admission.MachinePool{},
		&admission.MachineDrainRule{},
		&admission.MachineHealthCheck{},
	} {
		errs = append(errs, hook.SetupWebhookWithManager(mgr))
	}
	return errors.Join(errs...)
}
