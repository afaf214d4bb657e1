package kueue_test

import (
	"context"
	"errors"
	"fmt"
	"net/netip"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	autoscaling "k8s.io/autoscaler/cluster-autoscaler/apis/provisioningrequest/autoscaling.x-k8s.io/v1"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/klog/v2"
	ctrl "sigs.k8s.io/controller-runtime"
	metrics "sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/controller-runtime/pkg/webhook"
	configapi "sigs.k8s.io/kueue/apis/config/v1beta2"
	kueue "sigs.k8s.io/kueue/apis/kueue/v1beta2"
	"sigs.k8s.io/kueue/pkg/cache/queue"
	quota "sigs.k8s.io/kueue/pkg/cache/scheduler"
	"sigs.k8s.io/kueue/pkg/constants"
	"sigs.k8s.io/kueue/pkg/controller/admissionchecks/provisioning"
	"sigs.k8s.io/kueue/pkg/controller/core"
	"sigs.k8s.io/kueue/pkg/controller/core/indexer"
	"sigs.k8s.io/kueue/pkg/controller/jobframework"
	"sigs.k8s.io/kueue/pkg/controller/jobs/job"
	"sigs.k8s.io/kueue/pkg/scheduler"
	"sigs.k8s.io/kueue/pkg/scheduler/preemption/expectations"
	"sigs.k8s.io/kueue/pkg/webhooks"
)

const managerName = "kueue-controller-manager"

func newScheme() (*runtime.Scheme, error) {
	scheme := runtime.NewScheme()
	kinds := runtime.NewSchemeBuilder(clientgoscheme.AddToScheme, kueue.AddToScheme, autoscaling.AddToScheme)
	return scheme, kinds.AddToScheme(scheme)
}

// runManager runs the controllers and webhooks of Kueue that a Job passes through.
// The stock binary would listen on every interface, and is built with a dozen other kinds of job.
func runManager(kubeconfig, webhookAddress, certDir string) error {
	ctrl.SetLogger(klog.Background())
	mgr, err := newManager(kubeconfig, webhookAddress, certDir)
	if err != nil {
		return err
	}
	ctx, fields := ctrl.SetupSignalHandler(), mgr.GetFieldIndexer()
	if err := errors.Join(indexer.Setup(ctx, fields), provisioning.SetupIndexer(ctx, fields), job.SetupIndexes(ctx, fields)); err != nil {
		return err
	}
	if err := errors.Join(addQueuesAndJobs(ctx, mgr), addProvisioning(mgr)); err != nil {
		return err
	}
	if name, err := webhooks.Setup(mgr, nil); err != nil {
		return fmt.Errorf("webhook %s: %w", name, err)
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
	address, err := netip.ParseAddrPort(webhookAddress)
	if err != nil {
		return nil, err
	}
	return ctrl.NewManager(config, ctrl.Options{
		Scheme:        scheme,
		Metrics:       metrics.Options{BindAddress: "0"},
		WebhookServer: webhook.NewServer(webhook.Options{Host: address.Addr().String(), Port: int(address.Port()), CertDir: certDir}),
	})
}

//nolint:staticcheck // Kueue takes the older kind of event recorder.
func addQueuesAndJobs(ctx context.Context, mgr ctrl.Manager) error {
	defaults := &configapi.Configuration{}
	configapi.SetDefaults_Configuration(defaults)
	api, requeuer, preemptions := mgr.GetClient(), queue.NewRequeuer(), expectations.New()
	quotas := quota.New(api)
	queues := queue.NewManager(api, quotas, requeuer, queue.WithPreemptionExpectations(preemptions))
	go queues.CleanUpOnContext(ctx)
	go quotas.CleanUpOnContext(ctx)
	if name, err := core.SetupControllers(mgr, queues, quotas, defaults, nil, preemptions, nil); err != nil {
		return fmt.Errorf("controller %s: %w", name, err)
	}
	admitter := scheduler.New(queues, quotas, api, mgr.GetEventRecorderFor(constants.AdmissionName),
		scheduler.WithPreemptionExpectations(preemptions))
	return errors.Join(mgr.Add(requeuer), mgr.Add(admitter), jobframework.SetupControllers(ctx, mgr, mgr.GetLogger(),
		jobframework.WithEnabledFrameworks([]string{job.FrameworkName}), jobframework.WithManagerName(constants.KueueName),
		jobframework.WithCache(quotas), jobframework.WithQueues(queues), jobframework.WithManagedJobsNamespaceSelector(labels.Everything())))
}

//nolint:staticcheck // Kueue takes the older kind of event recorder.
func addProvisioning(mgr ctrl.Manager) error {
	controller, err := provisioning.NewController(mgr.GetClient(), mgr.GetEventRecorderFor("kueue-provisioning"), nil)
	if err != nil {
		return err
	}
	return controller.SetupWithManager(mgr)
}
