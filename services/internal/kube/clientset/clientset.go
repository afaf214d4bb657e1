// Package clientset has the typed clients of the API groups that evenkeel calls.
// client-go's own set links those of all groups, which makes the binary a tenth larger.
package clientset

import (
	"cmp"

	appsv1 "k8s.io/client-go/kubernetes/typed/apps/v1"
	authorizationv1 "k8s.io/client-go/kubernetes/typed/authorization/v1"
	coordinationv1 "k8s.io/client-go/kubernetes/typed/coordination/v1"
	corev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	policyv1 "k8s.io/client-go/kubernetes/typed/policy/v1"
	storagev1 "k8s.io/client-go/kubernetes/typed/storage/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/flowcontrol"
)

// Interface is a part of kubernetes.Interface.
type Interface interface {
	CoreV1() corev1.CoreV1Interface
	AppsV1() appsv1.AppsV1Interface
	PolicyV1() policyv1.PolicyV1Interface
	StorageV1() storagev1.StorageV1Interface
	CoordinationV1() coordinationv1.CoordinationV1Interface
	AuthorizationV1() authorizationv1.AuthorizationV1Interface
}

type clients struct {
	core          *corev1.CoreV1Client
	apps          *appsv1.AppsV1Client
	policy        *policyv1.PolicyV1Client
	storage       *storagev1.StorageV1Client
	coordination  *coordinationv1.CoordinationV1Client
	authorization *authorizationv1.AuthorizationV1Client
}

func (c *clients) CoreV1() corev1.CoreV1Interface                            { return c.core }
func (c *clients) AppsV1() appsv1.AppsV1Interface                            { return c.apps }
func (c *clients) PolicyV1() policyv1.PolicyV1Interface                      { return c.policy }
func (c *clients) StorageV1() storagev1.StorageV1Interface                   { return c.storage }
func (c *clients) CoordinationV1() coordinationv1.CoordinationV1Interface    { return c.coordination }
func (c *clients) AuthorizationV1() authorizationv1.AuthorizationV1Interface { return c.authorization }

// New returns clients that share their connections and their rate limit.
func New(config *rest.Config) (Interface, error) {
	config = rest.CopyConfig(config)
	config.UserAgent = cmp.Or(config.UserAgent, rest.DefaultKubernetesUserAgent())
	if config.RateLimiter == nil && config.QPS > 0 {
		config.RateLimiter = flowcontrol.NewTokenBucketRateLimiter(config.QPS, cmp.Or(config.Burst, rest.DefaultBurst))
	}
	connections, err := rest.HTTPClientFor(config)
	if err != nil {
		return nil, err
	}
	var c clients
	var errs [6]error
	c.core, errs[0] = corev1.NewForConfigAndClient(config, connections)
	c.apps, errs[1] = appsv1.NewForConfigAndClient(config, connections)
	c.policy, errs[2] = policyv1.NewForConfigAndClient(config, connections)
	c.storage, errs[3] = storagev1.NewForConfigAndClient(config, connections)
	c.coordination, errs[4] = coordinationv1.NewForConfigAndClient(config, connections)
	c.authorization, errs[5] = authorizationv1.NewForConfigAndClient(config, connections)
	return &c, cmp.Or(errs[:]...)
}
