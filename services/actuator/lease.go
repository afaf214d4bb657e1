package actuator

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"sync"
	"time"

	"github.com/go-logr/logr"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
)

// Lease is the Kubernetes Lease that elects the actuator. Its zero fields take
// Cluster Autoscaler's values, so that the two never act at once.
type Lease struct {
	Name                                 string
	Duration, RenewDeadline, RetryPeriod time.Duration
}

func (a *actuator) newElector(namespace string, won chan<- context.Context) (*leaderelection.LeaderElector, error) {
	host, _ := os.Hostname() // only a help to people: the random part tells replicas apart
	identity, lease := "evenkeel-"+host+"-"+rand.Text()[:6], cmp.Or(a.Lease.Name, "cluster-autoscaler")
	return leaderelection.NewLeaderElector(leaderelection.LeaderElectionConfig{
		Lock: &resourcelock.LeaseLock{
			LeaseMeta:  metav1.ObjectMeta{Namespace: namespace, Name: lease},
			Client:     a.leases.CoordinationV1(),
			LockConfig: resourcelock.ResourceLockConfig{Identity: identity},
		},
		LeaseDuration:   cmp.Or(a.Lease.Duration, 15*time.Second),
		RenewDeadline:   cmp.Or(a.Lease.RenewDeadline, 10*time.Second),
		RetryPeriod:     cmp.Or(a.Lease.RetryPeriod, 2*time.Second),
		ReleaseOnCancel: true,
		Callbacks: leaderelection.LeaderCallbacks{
			OnStartedLeading: func(held context.Context) { won <- held },
			OnStoppedLeading: func() {},
			OnNewLeader: func(holder string) {
				if holder != identity && holder != "" {
					a.logger.Info("standing by while another holds the Lease", "lease", namespace+"/"+lease, "holder", holder)
				}
			},
		},
	})
}

// whileElected waits for the Lease, unless the mode changes first, and runs act for as long as it holds it.
func (a *actuator) whileElected(ctx context.Context, m mode, act func(context.Context) error) error {
	won := make(chan context.Context, 1)
	elector, err := a.newElector(m.namespace, won)
	if err != nil {
		return fmt.Errorf("leader election: %w", err)
	}
	var tasks sync.WaitGroup
	defer tasks.Wait()
	// The election outlives ctx, so that the Lease is released only once act has returned.
	election, resign := context.WithCancel(logr.NewContextWithSlogLogger(context.WithoutCancel(ctx), a.logger))
	defer resign()
	ended := make(chan error, 2)
	tasks.Go(func() {
		elector.Run(election)
		ended <- nil
	})
	standby, stopStandby := context.WithCancel(ctx)
	defer stopStandby()
	tasks.Go(func() {
		_, err := a.awaitMode(standby, func(now mode) bool { return now != m })
		ended <- err
	})
	select {
	case err := <-ended:
		return err
	case held := <-won:
		stopStandby()
		<-ended
		ctx, stop := context.WithCancel(ctx)
		defer stop()
		defer context.AfterFunc(held, stop)()
		return act(ctx)
	}
}
