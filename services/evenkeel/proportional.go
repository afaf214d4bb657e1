package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"strings"
	"sync/atomic"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/labels"

	"evenkeel.dev/evenkeel/services/internal/decide/replicas"
	"evenkeel.dev/evenkeel/services/internal/service"
	"evenkeel.dev/evenkeel/services/internal/service/telemetry"
	"evenkeel.dev/evenkeel/services/proportional"
)

// dropInAddress is where cluster-proportional-autoscaler's probes look.
const dropInAddress = ":8080"

func newProportional() *cobra.Command {
	var (
		d     daemon
		kube  kubeFlags
		flags proportionalFlags
	)
	cmd := &cobra.Command{
		Use:     "proportional",
		Short:   "Scale workloads with the number of nodes or cores",
		Example: `  evenkeel proportional --namespace kube-system --configmap dns-autoscaler --target deployment/coredns`,
		Long: `With --target, this replaces cluster-proportional-autoscaler: it takes the same flags
and ConfigMap, and needs no other service. Without it, it scales every workload that has
the annotation evenkeel.dev/proportional, by the nodes in the log if there is a NATS
server to read it from, and else by those in the API.`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if flags.version {
				fmt.Fprintln(cmd.OutOrStdout(), "evenkeel version", cmd.Root().Version)
				return nil
			}
			config, dropIn, err := flags.parse(cmd.Flags())
			if err != nil {
				return err
			}
			if config.Kube, err = kube.config(); err != nil {
				return err
			}
			if flags.targets != "" && !cmd.Flags().Changed("address") {
				d.address = dropInAddress
			}
			if flags.targets != "" || d.bus.url+os.Getenv("NATS_URL") == "" {
				return scaleAlone(cmd.Context(), d.address, config, dropIn)
			}
			return d.serve(cmd, func(ctx context.Context, link service.Link) error {
				config.Link = link
				return proportional.Run(ctx, config)
			})
		},
	}
	d.declare(cmd, "")
	cmd.Flags().Lookup("address").Usage += "; " + dropInAddress + " with --target, which adds /last-poll"
	kube.declare(cmd.Flags())
	flags.declare(cmd.Flags())
	return cmd
}

type proportionalFlags struct {
	targets, namespace, configMap, defaults, nodeLabels string
	periodSeconds                                       int32
	maxFailures                                         int
	dryRun, version                                     bool
}

func (p *proportionalFlags) declare(f *pflag.FlagSet) {
	f.StringVar(&p.targets, "target", "", "workloads to scale by --configmap, such as deployment/coredns, separated by commas")
	f.StringVar(&p.namespace, "namespace", os.Getenv("MY_POD_NAMESPACE"),
		"namespace of the targets and the ConfigMap; $MY_POD_NAMESPACE if not given")
	f.StringVar(&p.configMap, "configmap", "", "name of the ConfigMap that holds the rules")
	f.StringVar(&p.defaults, "default-params", "", `rules to create a missing ConfigMap with, such as {"linear":{"nodesPerReplica":16}}`)
	f.IntVar(&p.maxFailures, "max-sync-failures", 0, "failed polls in a row after which to exit; 0 is no limit")
	f.Int32Var(&p.periodSeconds, "poll-period-seconds", int32(proportional.DefaultPeriod/time.Second),
		"time between reads of the ConfigMap, and between limited steps")
	f.StringVar(&p.nodeLabels, "nodelabels", "", "label selector of the nodes that count")
	f.BoolVar(&p.dryRun, "dry-run", false, "say what would change, but change nothing")
	f.BoolVar(&p.version, "version", false, "print the version and exit")

	// Existing manifests pass glog's flags. The log always goes to stderr.
	ignored := pflag.NewFlagSet("glog", pflag.ContinueOnError)
	ignored.Bool("logtostderr", false, "")
	ignored.Bool("alsologtostderr", false, "")
	for name := range strings.FieldsSeq("log-backtrace-at log-dir log-link logbuflevel log-flush-frequency stderrthreshold vmodule") {
		ignored.String(name, "", "")
	}
	ignored.VisitAll(func(flag *pflag.Flag) { flag.Hidden = true })
	f.AddFlagSet(ignored)
}

func (p *proportionalFlags) parse(f *pflag.FlagSet) (config proportional.Config, dropIn proportional.DropIn, err error) {
	config = proportional.Config{Period: time.Duration(p.periodSeconds) * time.Second, DryRun: p.dryRun}
	if config.Nodes, err = labels.Parse(p.nodeLabels); err != nil {
		return config, dropIn, fmt.Errorf("--nodelabels: %w", err)
	}
	switch {
	case p.periodSeconds < 1:
		err = errors.New("--poll-period-seconds must be at least 1")
	case p.targets == "" && (f.Changed("target") || f.Changed("namespace") || p.configMap != "" || p.defaults != ""):
		err = errors.New("--target must name a workload; leave out --namespace, --configmap and --default-params too to scale annotated ones")
	case p.targets == "":
	case f.Changed("nats-url"):
		err = errors.New("--target runs alone, without --nats-url; on a bus, annotate the workloads with evenkeel.dev/proportional")
	case p.configMap == "":
		err = errors.New("--target needs --configmap")
	case p.namespace == "":
		err = errors.New("--target needs --namespace, or MY_POD_NAMESPACE")
	default:
		dropIn, err = p.dropIn()
	}
	return config, dropIn, err
}

func (p *proportionalFlags) dropIn() (d proportional.DropIn, err error) {
	d = proportional.DropIn{Namespace: p.namespace, ConfigMap: p.configMap, MaxFailures: p.maxFailures}
	if d.Targets, err = proportional.ParseTargets(p.targets, p.namespace); err != nil {
		return d, fmt.Errorf("--target: %w", err)
	}
	if p.defaults != "" {
		if d.Defaults, err = replicas.SplitModes(p.defaults); err != nil {
			return d, fmt.Errorf("--default-params: %w", err)
		}
	}
	return d, nil
}

func scaleAlone(ctx context.Context, address string, config proportional.Config, dropIn proportional.DropIn) error {
	var last atomic.Pointer[error]
	last.Store(new(error))
	dropIn.Polled = func(err error) { last.Store(&err) }
	tasks := []task{func(ctx context.Context) error { return proportional.RunAlone(ctx, config, dropIn) }}
	if address != "" {
		signals, err := telemetry.Start(ctx, "evenkeel-proportional", slog.Default())
		if err != nil {
			return err
		}
		defer signals.Stop(ctx)
		listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
		if err != nil {
			return fmt.Errorf("--address: %w", err)
		}
		routes := telemetry.Routes(signals.Metrics, func() error { return nil }, func() error { return *last.Load() })
		routes.HandleFunc("GET /last-poll", func(w http.ResponseWriter, _ *http.Request) {
			if err := *last.Load(); err != nil {
				http.Error(w, err.Error(), http.StatusInternalServerError)
			}
		})
		tasks = append(tasks, func(ctx context.Context) error { return telemetry.Serve(ctx, listener, routes) })
	}
	slog.Info("started", "command", "proportional", "targets", len(dropIn.Targets), "address", address)
	return together(ctx, tasks...)
}
