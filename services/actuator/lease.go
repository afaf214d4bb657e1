package actuator

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/go-logr/logr"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
	"k8s.io/client-go/util/retry"

	"evenkeel.dev/evenkeel/services/internal/service"
	"evenkeel.dev/evenkeel/services/internal/service/async"
)

// Lease is the Kubernetes Lease that elects the actuator. Its zero fields take
// Cluster Autoscaler's values, so that the two never act at once.
type Lease struct {
	Name                                 string
	Duration, RenewDeadline, RetryPeriod time.Duration
}

// looksPerRenewal is how much more often a standby reads the Lease than its holder writes it.
// client-go has one period for both, with which a take-over would lose up to 9 seconds.
const looksPerRenewal = 4

// pacedLock spaces the holder's renewals.
type pacedLock struct {
	*resourcelock.LeaseLock
	period  time.Duration
	written time.Time
}

func (l *pacedLock) Update(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	if err := async.Sleep(ctx, time.Until(l.written.Add(l.period))); err != nil {
		return err
	}
	record.RenewTime = metav1.Now()
	err := l.LeaseLock.Update(ctx, record)
	if err == nil {
		l.written = time.Now()
	}
	return err
}

// release lets a standby take over at once. If it fails, the Lease expires.
func (l *pacedLock) release(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), async.StopGrace)
	defer cancel()
	_ = retry.RetryOnConflict(retry.DefaultRetry, func() error {
		record, _, err := l.Get(ctx)
		if err != nil || record.HolderIdentity != l.Identity() {
			return err
		}
		record.HolderIdentity, record.LeaseDurationSeconds = "", 1
		return l.LeaseLock.Update(ctx, *record)
	})
}

func (a *actuator) newLock(namespace string) *pacedLock {
	return &pacedLock{period: cmp.Or(a.Lease.RetryPeriod, 2*time.Second), LeaseLock: &resourcelock.LeaseLock{
		LeaseMeta: metav1.ObjectMeta{Namespace: namespace, Name: cmp.Or(a.Lease.Name, "cluster-autoscaler")},
		Client:    a.leases.CoordinationV1(),
		// The same for the life of the process, which after a partition can so renew a Lease that is still its own.
		LockConfig: resourcelock.ResourceLockConfig{Identity: "evenkeel-" + cmp.Or(a.Link.Replica, service.ProcessName())},
	}}
}

// newElector leaves ReleaseOnCancel off: after a failed renewal, that would keep
// the actuator at work until the release had timed out too, and past the Lease's end.
func (a *actuator) newElector(lock *pacedLock, won chan<- context.Context) (*leaderelection.LeaderElector, error) {
	deadline := cmp.Or(a.Lease.RenewDeadline, 10*time.Second)
	if deadline <= lock.period {
		return nil, fmt.Errorf("the renew deadline of %s must be longer than the retry period of %s", deadline, lock.period)
	}
	return leaderelection.NewLeaderElector(leaderelection.LeaderElectionConfig{
		Lock:          lock,
		LeaseDuration: cmp.Or(a.Lease.Duration, 15*time.Second),
		RenewDeadline: deadline,
		RetryPeriod:   lock.period / looksPerRenewal,
		Callbacks: leaderelection.LeaderCallbacks{
			OnStartedLeading: func(held context.Context) { won <- held },
			OnStoppedLeading: func() {},
			OnNewLeader: func(holder string) {
				if holder != lock.Identity() && holder != "" {
					a.logger.Info("standing by while another holds the Lease", "lease", lock.Describe(), "holder", holder)
				}
			},
		},
	})
}

// untilDone drops what client-go logs once an election has been ended on purpose: the request that was cut short is no error.
type untilDone struct {
	slog.Handler
	done <-chan struct{}
}

func (h untilDone) Handle(ctx context.Context, record slog.Record) error {
	select {
	case <-h.done:
		return nil
	default:
		return h.Handler.Handle(ctx, record)
	}
}

// whileElected waits for the Lease, unless the mode changes first, and runs act for as long as it holds it.
func (a *actuator) whileElected(ctx context.Context, m mode, act func(context.Context) error) error {
	won := make(chan context.Context, 1)
	lock := a.newLock(m.namespace)
	elector, err := a.newElector(lock, won)
	if err != nil {
		return fmt.Errorf("leader election: %w", err)
	}
	defer lock.release(ctx)
	var tasks sync.WaitGroup
	defer tasks.Wait()
	// The election outlives ctx, so that the Lease is held until act has returned.
	election, resign := context.WithCancel(context.WithoutCancel(ctx))
	election = logr.NewContextWithSlogLogger(election, slog.New(untilDone{a.logger.Handler(), election.Done()}))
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
