package kube

import (
	"errors"
	"fmt"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

// Config is ConfigIn for the current context.
func Config(kubeconfig string) (*rest.Config, error) { return ConfigIn(kubeconfig, "") }

// ConfigIn loads a context of the given kubeconfig or, if that is empty, of $KUBECONFIG, then
// ~/.kube/config, then the pod's service account. Its clients follow changes to the credentials.
//
// Requests are not throttled here, so that none ever queues ahead of a resize:
// callers bound their own parallelism, and the API server has its own fairness.
func ConfigIn(kubeconfig, named string) (*rest.Config, error) {
	first, context, err := loadConfig(kubeconfig, named, "")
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
		config, _, err := loadConfig(kubeconfig, named, context)
		return config, err
	}
	return &rest.Config{
		Host: server.String(), Transport: &renewingTransport{load: loadAgain, config: first, transport: transport},
		QPS: -1, UserAgent: "evenkeel", WarningHandler: rest.NoWarnings{},
	}, nil
}

// loadConfig reads the named context; without a name the earlier one, if the file still has it, or else the current one.
// It returns which that was.
func loadConfig(kubeconfig, named, earlier string) (*rest.Config, string, error) {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = kubeconfig
	rules.MigrationRules = nil // loading must not write to the home folder
	rules.WarnIfAllMissing = false
	file, err := rules.Load()
	if err != nil {
		return nil, "", fmt.Errorf("load kubeconfig: %w", err)
	}
	context := file.CurrentContext
	switch {
	case named != "" && file.Contexts[named] == nil:
		return nil, "", fmt.Errorf("the kubeconfig has no context %q; 'kubectl config get-contexts' lists them", named)
	case named != "":
		context = named
	case file.Contexts[earlier] != nil:
		context = earlier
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
