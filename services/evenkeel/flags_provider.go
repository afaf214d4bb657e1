package main

import (
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/spf13/pflag"
	"k8s.io/client-go/rest"

	"evenkeel.dev/evenkeel/services/internal/kube"
	"evenkeel.dev/evenkeel/services/internal/kube/manifest"
	"evenkeel.dev/evenkeel/services/internal/provider"
	"evenkeel.dev/evenkeel/services/internal/provider/clusterapi"
	"evenkeel.dev/evenkeel/services/internal/provider/externalgrpc"
	"evenkeel.dev/evenkeel/services/internal/provider/managed"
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
	typeField     string
	catalogue     catalogueFlags
	managed       managed.Config
	noticeQueue   string
}

func (p *providerFlags) declare(f *pflag.FlagSet) {
	p.kube.declare(f)
	f.StringVar(&p.name, "cloud-provider", "clusterapi",
		"who owns the machines: clusterapi, aws, aks (or azure), gke (or gce), or externalgrpc")
	f.StringVar(&p.cloudConfig, "cloud-config", "",
		"clusterapi: kubeconfig of the management cluster, if that is another one; externalgrpc: file with the server's address")
	f.BoolVar(&p.authoritative, "clusterapi-cloud-config-authoritative", false,
		"without --cloud-config, the management cluster is the one that this pod runs in")
	f.StringArrayVar(&p.discovery, "node-group-auto-discovery", nil,
		"which groups to scale, as clusterapi:namespace=N,clusterName=C,LABEL=VALUE, "+
			"asg:tag=KEY,KEY=VALUE on AWS, label:TAG=VALUE on AKS, or mig:namePrefix=P,min=N,max=N on GKE (repeatable)")
	f.StringVar(&p.typeField, "clusterapi-machine-type-field", "",
		"where templates other than AWS's, Azure's and GCP's name the machine type, if not in spec.template.spec.instanceType")
	p.catalogue.declare(f)
	f.StringArrayVar(&p.managed.Nodes, "nodes", nil, "aws, aks, gke: a group or pool to scale, as MIN:MAX:NAME (repeatable)")
	f.StringVar(&p.managed.Cluster, "cloud-cluster", "",
		"aws, aks, gke: the cluster, as its name on AWS, its Azure resource ID or projects/PROJECT/locations/LOCATION/clusters/NAME")
	f.StringVar(&p.managed.Endpoint, "cloud-endpoint", "", "aws, aks, gke: URL of the cloud's API, in place of the public one")
	f.StringVar(&p.managed.PriceEndpoint, "cloud-price-endpoint", "",
		"aws, aks, gke: URL of the cloud's price list, in place of --cloud-endpoint or the public one")
	f.StringVar(&p.managed.Ledger, "cloud-ledger", "kube-system/evenkeel-ledger",
		"all but clusterapi: ConfigMap in which requests to the cloud are noted")
	f.DurationVar(&p.managed.Timing.Lag, "cloud-read-lag", 0,
		"all but clusterapi: the longest that the cloud's reads may hide a write; 0 is 1m, and 2m with externalgrpc")
	f.StringVar(&p.noticeQueue, "aws-interruption-queue", "", "name or URL of an SQS queue with EC2's spot and maintenance notices")
}

// open returns the cluster's configuration and its provider. It makes no request.
func (p *providerFlags) open(logger *slog.Logger) (*rest.Config, cloud, error) {
	open, known := map[string]func(*rest.Config, *slog.Logger) (cloud, error){
		"clusterapi": p.openClusterAPI,
		"aks":        p.openManaged(openAKS), "azure": p.openManaged(openAKS),
		"gke": p.openManaged(openGKE), "gce": p.openManaged(openGKE),
		"aws":          p.openManaged(func(config managed.Config) (*managed.Provider, error) { return openAWS(config, p.noticeQueue) }),
		"externalgrpc": p.openExternalGRPC,
	}[p.name]
	if !known {
		return nil, nil, fmt.Errorf("--cloud-provider: %q is not supported; the providers are clusterapi, aws, aks and gke, "+
			"and Cluster Autoscaler's others can be reached through externalgrpc", p.name)
	}
	if p.noticeQueue != "" && p.name != "aws" {
		return nil, nil, errors.New("--aws-interruption-queue needs --cloud-provider=aws")
	}
	workload, err := p.kube.config()
	if err != nil {
		return nil, nil, err
	}
	machines, err := open(workload, logger)
	return workload, machines, err
}

func (p *providerFlags) openClusterAPI(workload *rest.Config, logger *slog.Logger) (cloud, error) {
	if p.managed.Cluster != "" {
		return nil, errors.New("--cloud-cluster needs --cloud-provider=aws, aks or gke")
	}
	if len(p.managed.Nodes) > 0 {
		logger.Info("--nodes has no effect: Cluster API's groups have their bounds in annotations")
	}
	management, err := p.management(workload)
	if err != nil {
		return nil, err
	}
	return clusterapi.New(clusterapi.Config{Management: management, Discovery: p.discovery, TypeField: p.typeField, Logger: logger})
}

func (p *providerFlags) openManaged(open func(managed.Config) (*managed.Provider, error)) func(*rest.Config, *slog.Logger) (cloud, error) {
	return func(workload *rest.Config, logger *slog.Logger) (cloud, error) {
		if p.cloudConfig != "" {
			return nil, fmt.Errorf("--cloud-config is not read with --cloud-provider=%s: name the cluster with --cloud-cluster, "+
				"and leave credentials to the cloud's default chain", p.name)
		}
		config, err := p.managedConfig(workload, logger)
		if err != nil {
			return nil, err
		}
		return open(config)
	}
}

func (p *providerFlags) managedConfig(workload *rest.Config, logger *slog.Logger) (managed.Config, error) {
	config := p.managed
	config.Kube, config.Discovery, config.Logger = workload, p.discovery, logger
	switch lag := config.Timing.Lag; {
	case lag != 0 && (lag < 5*time.Second || lag > 10*time.Minute):
		return config, errors.New("--cloud-read-lag must be from 5s to 10m")
	case lag < time.Minute:
		// A request must be over before a read can settle it.
		config.Timing.Request, config.Timing.Patience = lag*3/4, time.Minute
	}
	return config, nil
}

func (p *providerFlags) openExternalGRPC(workload *rest.Config, logger *slog.Logger) (cloud, error) {
	if len(p.managed.Nodes)+len(p.discovery) > 0 {
		logger.Info("--nodes and --node-group-auto-discovery have no effect: the externalgrpc server chooses the groups")
	}
	config, err := p.managedConfig(workload, logger)
	if err != nil {
		return nil, err
	}
	return externalgrpc.Open(config, p.cloudConfig)
}

// fromFiles returns the groups among objects. Only Cluster API keeps them there.
func (p *providerFlags) fromFiles(objects []manifest.Object) (provider.Inventory, error) {
	config := clusterapi.Config{TypeField: p.typeField}
	if p.name == "clusterapi" {
		config.Discovery = p.discovery
	}
	return clusterapi.FromManifests(objects, config)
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
