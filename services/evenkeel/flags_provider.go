package main

import (
	"fmt"
	"log/slog"

	"github.com/spf13/pflag"
	"k8s.io/client-go/rest"

	"evenkeel.dev/evenkeel/services/internal/kube"
	"evenkeel.dev/evenkeel/services/internal/provider"
	"evenkeel.dev/evenkeel/services/internal/provider/clusterapi"
)

// cloud is both halves of a provider.
type cloud interface {
	provider.Source
	provider.Resizer
}

// providerFlags say how to reach the cluster, and whoever owns its machines.
type providerFlags struct {
	kube          kubeFlags
	name          string
	cloudConfig   string
	authoritative bool
	discovery     []string
}

func (p *providerFlags) declare(f *pflag.FlagSet) {
	p.kube.declare(f)
	f.StringVar(&p.name, "cloud-provider", "clusterapi", "who owns the machines: clusterapi")
	f.StringVar(&p.cloudConfig, "cloud-config", "", "kubeconfig of the management cluster, if that is another one")
	f.BoolVar(&p.authoritative, "clusterapi-cloud-config-authoritative", false, "without --cloud-config, the management cluster is the one that this pod runs in")
	f.StringArrayVar(&p.discovery, "node-group-auto-discovery", nil, "which groups to scale, as clusterapi:namespace=N,clusterName=C,LABEL=VALUE (repeatable)")
}

// open returns the cluster's configuration and its provider. It makes no request.
func (p *providerFlags) open(logger *slog.Logger) (*rest.Config, cloud, error) {
	if p.name != "clusterapi" {
		return nil, nil, fmt.Errorf("--cloud-provider: %q is not supported; the one provider is clusterapi", p.name)
	}
	workload, err := p.kube.config()
	if err != nil {
		return nil, nil, err
	}
	management, err := p.management(workload)
	if err != nil {
		return nil, nil, err
	}
	machines, err := clusterapi.New(clusterapi.Config{Management: management, Discovery: p.discovery, Logger: logger})
	return workload, machines, err
}

func (p *providerFlags) management(workload *rest.Config) (config *rest.Config, err error) {
	switch {
	case p.cloudConfig != "":
		if config, err = kube.Config(p.cloudConfig); err != nil {
			return nil, fmt.Errorf("--cloud-config: %w", err)
		}
	case p.authoritative:
		if config, err = rest.InClusterConfig(); err != nil {
			return nil, fmt.Errorf("--clusterapi-cloud-config-authoritative without --cloud-config: %w", err)
		}
	default:
		return workload, nil
	}
	return config, p.kube.limit(config)
}
