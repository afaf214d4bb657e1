// Package actuator carries out plans: it resizes groups and drains nodes, after
// checking each order against the live objects, and publishes how each one ended.
//
// This package elects the leader, which hands each plan to the parts under internal:
// order, drain, nominate and observe.
package actuator

import (
	"context"
	"fmt"
	"log/slog"
	"time"

	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"

	"evenkeel.dev/evenkeel/services/actuator/internal/apiserver"
	"evenkeel.dev/evenkeel/services/actuator/internal/nominate"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
	"evenkeel.dev/evenkeel/services/internal/kube"
	"evenkeel.dev/evenkeel/services/internal/kube/clientset"
	"evenkeel.dev/evenkeel/services/internal/provider"
	"evenkeel.dev/evenkeel/services/internal/service"
	"evenkeel.dev/evenkeel/services/internal/service/async"
)

const (
	name           = "actuator"
	requestTimeout = 15 * time.Second
)

// Config is what the actuator needs besides the cluster's settings, which come from the log.
type Config struct {
	Link     service.Link
	Kube     *rest.Config
	Provider provider.Resizer
	// DryRun forbids writes whatever the log says, since it may hold an earlier run's settings.
	DryRun bool
	// LeaderElect makes the actuator hold Lease while it acts.
	LeaderElect bool
	Lease       Lease
	// StatusConfigMap names the ConfigMap to keep the status in; if empty, none is written.
	StatusConfigMap string
	// RecordDuplicatedEvents lifts the limit of one Kubernetes Event per object and reason in five minutes.
	RecordDuplicatedEvents bool
}

// actuator is what lasts as long as the process, whether or not it leads.
type actuator struct {
	Config
	logger *slog.Logger
	// stopping closes when Run's context ends.
	stopping <-chan struct{}
	// Each client has its own rate limit, so that neither a drain nor Events can cost us the Lease.
	kube, leases, background, watches clientset.Interface
	custom                            dynamic.Interface

	outages apiserver.Outages
	opener  *nominate.Opener
}

// mode is the settings that decide how the actuator is elected.
type mode struct {
	dryRun    bool
	namespace string
}

// Run acts on the cluster's plans until ctx ends.
func Run(ctx context.Context, config Config) (err error) {
	a := &actuator{Config: config, stopping: ctx.Done(), logger: config.Link.LoggerOf(name)}
	if err := a.connect(); err != nil {
		return fmt.Errorf("workload cluster: %w", err)
	}
	a.opener = nominate.NewOpener(a.kube, a.logger)
	if !a.DryRun {
		defer async.Start(ctx, func(ctx context.Context) { a.opener.OpenOverdue(ctx, a.watches) })()
	}
	for ctx.Err() == nil && err == nil {
		var m mode
		if m, err = a.awaitMode(ctx, func(mode) bool { return true }); err == nil && ctx.Err() == nil {
			err = a.serve(ctx, m)
		}
	}
	return err
}

func (a *actuator) connect() (err error) {
	config := rest.CopyConfig(a.Kube)
	config.Wrap(a.outages.Observe)
	if a.watches, err = clientset.New(kube.Protobuf(config)); err != nil {
		return err
	}
	config.Timeout = requestTimeout
	for _, client := range []*clientset.Interface{&a.kube, &a.leases, &a.background} {
		if *client, err = clientset.New(kube.Protobuf(config)); err != nil {
			return err
		}
	}
	a.custom, err = dynamic.NewForConfig(config)
	return err
}

// serve returns when the mode changes or the Lease is lost.
func (a *actuator) serve(ctx context.Context, m mode) error {
	lead := func(ctx context.Context, log *service.Log) error { return a.lead(ctx, log, m) }
	claim := func(ctx context.Context) error { return service.Claim(ctx, a.Link, name, lead) }
	switch {
	case m.dryRun: // Cluster Autoscaler keeps its Lease, and replicas take turns on the bus instead
		return service.Lead(ctx, a.Link, name, lead)
	case a.LeaderElect:
		return a.whileElected(ctx, m, claim)
	default:
		return claim(ctx)
	}
}

func (a *actuator) modeOf(s *state.State) mode {
	return mode{dryRun: a.DryRun || s.Settings.DryRun, namespace: s.Settings.Namespace}
}

// awaitMode follows the log until it shows a wanted mode, or ctx ends.
func (a *actuator) awaitMode(ctx context.Context, wanted func(mode) bool) (m mode, err error) {
	err = service.Follow(ctx, a.Link.Holding(service.NoPods), func(ctx context.Context, log *service.Log) error {
		for {
			a.opener.See(log.State())
			if m = a.modeOf(log.State()); log.State().Synced && wanted(m) {
				return nil
			}
			if _, err := log.Next(ctx, time.Time{}); err != nil {
				return err
			}
		}
	})
	return m, err
}
