package kube

import (
	"errors"
	"fmt"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

// Config loads the given kubeconfig or, if that is empty, $KUBECONFIG, then
// ~/.kube/config, then the pod's service account. Its clients follow changes to the credentials.
//
// Requests are not throttled here, so that none ever queues ahead of a resize:
// callers bound their own parallelism, and the API server has its own fairness.
func Config(kubeconfig string) (*rest.Config, error) {
	first, context, err := loadConfig(kubeconfig, "")
	if err != nil {
		return nil, err
	}
	transport, err := rest.TransportFor(first)
	if err != nil {
		return nil, fmt.Errorf("load kubeconfig: %w", err)
	}
	server, _, err := rest.DefaultServerUrlFor(first)
	if err != nil {
		return nil, fmt.Errorf("load kubeconfig: %w", err)
	}
	// A switch of kubectl's context must not change whose credentials are used.
	loadAgain := func() (*rest.Config, error) {
		config, _, err := loadConfig(kubeconfig, context)
		return config, err
	}
	return &rest.Config{
		Host: server.String(), Transport: &renewingTransport{load: loadAgain, config: first, transport: transport},
		QPS: -1, UserAgent: "evenkeel", WarningHandler: rest.NoWarnings{},
	}, nil
}

// loadConfig reads the named context, or the current one if the file has no such. It returns which that was.
func loadConfig(kubeconfig, context string) (*rest.Config, string, error) {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = kubeconfig
	rules.MigrationRules = nil // loading must not write to the home folder
	rules.WarnIfAllMissing = false
	file, err := rules.Load()
	if err != nil {
		return nil, "", fmt.Errorf("load kubeconfig: %w", err)
	}
	if file.Contexts[context] == nil {
		context = file.CurrentContext
	}
	overrides := &clientcmd.ConfigOverrides{CurrentContext: context}
	config, err := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, overrides).ClientConfig()
	switch {
	case clientcmd.IsEmptyConfig(err) && kubeconfig != "":
		return nil, "", fmt.Errorf("kubeconfig %s names no cluster in its current context", kubeconfig)
	case clientcmd.IsEmptyConfig(err):
		return nil, "", errors.New("no cluster to talk to: give --kubeconfig, set KUBECONFIG, or run in a pod")
	case err != nil:
		return nil, "", fmt.Errorf("load kubeconfig: %w", err)
	}
	return config, context, nil
}

// Protobuf returns a copy of config for clients of built-in kinds. Custom resources speak only JSON.
func Protobuf(config *rest.Config) *rest.Config {
	config = rest.CopyConfig(config)
	config.ContentType = runtime.ContentTypeProtobuf
	config.AcceptContentTypes = runtime.ContentTypeProtobuf + "," + runtime.ContentTypeJSON
	return config
}
