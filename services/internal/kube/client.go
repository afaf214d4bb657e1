package kube

import (
	"errors"
	"fmt"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

// Config loads the given kubeconfig or, if that is empty, $KUBECONFIG, then
// ~/.kube/config, then the pod's service account.
//
// Requests are not throttled here, so that none ever queues ahead of a resize:
// callers bound their own parallelism, and the API server has its own fairness.
func Config(kubeconfig string) (*rest.Config, error) {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = kubeconfig
	rules.MigrationRules = nil // loading must not write to the home folder
	config, err := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &clientcmd.ConfigOverrides{}).ClientConfig()
	switch {
	case clientcmd.IsEmptyConfig(err) && kubeconfig != "":
		return nil, fmt.Errorf("kubeconfig %s names no cluster in its current context", kubeconfig)
	case clientcmd.IsEmptyConfig(err):
		return nil, errors.New("no cluster to talk to: give --kubeconfig, set KUBECONFIG, or run in a pod")
	case err != nil:
		return nil, fmt.Errorf("load kubeconfig: %w", err)
	}
	config.QPS = -1
	config.UserAgent = "evenkeel"
	config.WarningHandler = rest.NoWarnings{}
	return config, nil
}

// Protobuf returns a copy of config for clients of built-in kinds. Custom resources speak only JSON.
func Protobuf(config *rest.Config) *rest.Config {
	config = rest.CopyConfig(config)
	config.ContentType = runtime.ContentTypeProtobuf
	config.AcceptContentTypes = runtime.ContentTypeProtobuf + "," + runtime.ContentTypeJSON
	return config
}
