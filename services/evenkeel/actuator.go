package main

import (
	"context"
	"log/slog"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"evenkeel.dev/evenkeel/services/actuator"
	"evenkeel.dev/evenkeel/services/internal/service"
)

// actuatorFlags are the actuator's own; the rest of its settings are the cluster's.
type actuatorFlags struct {
	config      actuator.Config
	writeStatus bool
}

func (a *actuatorFlags) declare(f *pflag.FlagSet) {
	c := &a.config
	f.BoolVar(&c.LeaderElect, "leader-elect", true, "act only while holding Cluster Autoscaler's Lease")
	f.StringVar(&c.Lease.Name, "leader-elect-resource-name", "cluster-autoscaler", "name of the Lease")
	f.DurationVar(&c.Lease.Duration, "leader-elect-lease-duration", 15*time.Second,
		"time after which a Lease that is not renewed is taken over")
	f.DurationVar(&c.Lease.RenewDeadline, "leader-elect-renew-deadline", 10*time.Second,
		"time after which a holder that cannot renew stops acting")
	f.DurationVar(&c.Lease.RetryPeriod, "leader-elect-retry-period", 2*time.Second, "time between attempts to take or renew the Lease")
	f.BoolVar(&a.writeStatus, "write-status-configmap", true, "keep the status in a ConfigMap")
	f.StringVar(&c.StatusConfigMap, "status-config-map-name", "cluster-autoscaler-status", "name of the status ConfigMap")
	f.BoolVar(&c.RecordDuplicatedEvents, "record-duplicated-events", false, "repeat a Kubernetes Event within five minutes")
}

func newActuator() *cobra.Command {
	var p pipeline
	cmd := &cobra.Command{
		Use:     "actuator",
		Short:   "Carry out a cluster's plans",
		Example: "  evenkeel actuator --nats-url nats://localhost:4222 --cluster-name shop",
		Args:    cobra.NoArgs,
	}
	p.daemon.declare(cmd, "")
	p.providers.declare(cmd.Flags())
	p.actuator.declare(cmd.Flags())
	cmd.Flags().BoolVar(&p.dryRun, "dry-run", false, "change nothing, even if the watcher was not given --dry-run")
	cmd.RunE = func(cmd *cobra.Command, _ []string) (err error) {
		if p.daemon.kube, p.provider, err = p.providers.open(slog.Default()); err != nil {
			return err
		}
		return p.daemon.serve(cmd, p.act)
	}
	return cmd
}

func (p *pipeline) act(ctx context.Context, link service.Link) error {
	config := p.actuator.config
	config.Link, config.Kube, config.Provider, config.DryRun = link, p.daemon.kube, p.provider, p.dryRun
	if !p.actuator.writeStatus {
		config.StatusConfigMap = ""
	}
	return actuator.Run(ctx, config)
}
