package main

import (
	"errors"

	"github.com/spf13/pflag"
	"k8s.io/client-go/rest"

	"evenkeel.dev/evenkeel/services/internal/kube"
)

// kubeFlags say how to reach the cluster that is scaled.
type kubeFlags struct {
	kubeconfig string
	context    string
	qps        float32
	burst      int
}

func (k *kubeFlags) declare(f *pflag.FlagSet) {
	f.StringVar(&k.kubeconfig, "kubeconfig", "", "kubeconfig of the cluster; else $KUBECONFIG, ~/.kube/config or the pod's service account")
	f.StringVar(&k.context, "context", "", "context of the kubeconfig, in place of the current one")
	f.Float32Var(&k.qps, "kube-client-qps", 0, "requests a second that each client of an API server may make; 0 is no limit")
	f.IntVar(&k.burst, "kube-client-burst", 10, "requests that may pass --kube-client-qps at once")
}

func (k *kubeFlags) config() (*rest.Config, error) {
	config, err := kube.ConfigIn(k.kubeconfig, k.context)
	if err != nil {
		return nil, err
	}
	return config, k.limit(config)
}

func (k *kubeFlags) limit(config *rest.Config) error {
	config.QPS = -1
	if k.qps > 0 {
		config.QPS, config.Burst = k.qps, k.burst
	}
	if k.burst < 1 {
		return errors.New("--kube-client-burst must be at least 1")
	}
	return nil
}
