// Package managed makes a provider of a cloud's API, which has no watch, lags, throttles
// and loses answers. What a process cannot safely know from reading, it learns from the ledger.
package managed

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"
	"golang.org/x/sync/singleflight"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"

	"evenkeel.dev/evenkeel/services/internal/kube/clientset"
	"evenkeel.dev/evenkeel/services/internal/provider"
	"evenkeel.dev/evenkeel/services/internal/provider/batch"
	"evenkeel.dev/evenkeel/services/internal/service/async"
)

// Config is what every cloud's provider is given.
type Config struct {
	// Cluster is the cloud's name for the cluster, and Kube reaches the same one.
	Cluster string
	Kube    *rest.Config
	// Endpoint replaces the address of the cloud's API.
	Endpoint string
	// PriceEndpoint replaces that of its price list. It defaults to Endpoint, if that is set.
	PriceEndpoint string
	// Ledger is a ConfigMap, as NAMESPACE/NAME.
	Ledger string
	// Nodes and Discovery hold the values of --nodes and --node-group-auto-discovery.
	Nodes, Discovery []string
	// NoGroups is the problem to report if no group is opted in.
	NoGroups string
	Timing   Timing
	Logger   *slog.Logger
}

// Timing paces a provider. A zero field has its default.
type Timing struct {
	// Reads start Soon after a write, and slow to Active while a group changes and Rest otherwise.
	Soon, Active, Rest time.Duration
	// Lag is the longest that the cloud is taken to hide a write.
	Lag time.Duration
	// Request bounds one call, with all its pages.
	Request time.Duration
	// Patience is how long an order is tried.
	Patience time.Duration
}

// OrDefaults fills in the zero fields.
func (t Timing) OrDefaults() Timing {
	return Timing{
		Soon: cmp.Or(t.Soon, time.Second), Active: cmp.Or(t.Active, 10*time.Second), Rest: cmp.Or(t.Rest, 30*time.Second),
		Lag: cmp.Or(t.Lag, time.Minute), Request: cmp.Or(t.Request, 45*time.Second), Patience: cmp.Or(t.Patience, t.Lag, time.Minute),
	}
}

// Provider is a provider.Source, Resizer, Retractor, Creator and Cataloguer.
type Provider struct {
	cloud    Cloud
	cluster  string
	noGroups string
	scope    scope
	kube     clientset.Interface
	ledger   *ledger
	timing   Timing
	logger   *slog.Logger

	listing   singleflight.Group
	removals  batch.Removals
	turns     sync.Map // group ID to the semaphore of its one write at a time
	drained   sync.Map // node to the time at which its removal was asked for
	throttles sync.Map // kind of call to its throttle
	ours      sync.Map // each Spec.Cluster that a node has shown to be the one that Kube reaches
}

// New checks the configuration. It makes no request. The rules opt groups in, beside their tags.
func New(config Config, cloud Cloud, rules ...Rule) (*Provider, error) {
	scope, err := newScope(config.Nodes, rules)
	if err != nil {
		return nil, err
	}
	kube, err := clientset.New(config.Kube)
	if err != nil {
		return nil, err
	}
	ledger, err := newLedger(kube, config.Ledger)
	if err != nil {
		return nil, err
	}
	t := config.Timing.OrDefaults()
	return &Provider{
		cloud: cloud, cluster: config.Cluster, scope: scope, kube: kube, ledger: ledger, timing: t,
		noGroups: cmp.Or(config.NoGroups, "no node pool is opted in; give one "+maxTag+", or name it in --nodes"),
		logger:   cmp.Or(config.Logger, slog.Default()), removals: batch.Removals{Linger: t.Soon / 2},
	}, nil
}

// throttle is a time in which the cloud must not be asked.
type throttle struct {
	until time.Time
	cause error
}

// call makes one request, unless the cloud has asked for a pause in its kind.
func (p *Provider) call(ctx context.Context, kind string, request func(context.Context) error) error {
	if found, ok := p.throttles.Load(kind); ok {
		if h := found.(throttle); time.Now().Before(h.until) {
			return &ThrottledError{After: time.Until(h.until), Err: h.cause}
		}
	}
	ctx, cancel := context.WithTimeout(ctx, p.timing.Request)
	defer cancel()
	err := request(ctx)
	if throttled, ok := errors.AsType[*ThrottledError](err); ok {
		throttled.After = cmp.Or(throttled.After, p.timing.Active)
		p.throttles.Store(kind, throttle{time.Now().Add(throttled.After), throttled.Err})
	}
	return err
}

// write makes a request that was noted at the given time. A process that has stalled since must not, as others may have given it up.
func (p *Provider) write(ctx context.Context, id string, noted time.Time, request func(context.Context) error) error {
	ctx, cancel := context.WithDeadline(ctx, noted.Add(p.timing.Request))
	defer cancel()
	return p.call(ctx, "write "+id, request)
}

// listing is the cloud's groups. Every write from before its horizon shows in it, and in the reads that follow it.
type listing struct {
	all     []Group
	horizon time.Time
}

// groups shares one listing among the orders of a plan.
func (p *Provider) groups(ctx context.Context) (listing, error) {
	listed := p.listing.DoChan("", func() (any, error) {
		// A slow answer may be as old as its request.
		found := listing{horizon: time.Now().Add(-p.timing.Lag)}
		err := p.call(context.WithoutCancel(ctx), "list", func(ctx context.Context) (err error) {
			found.all, err = p.cloud.Groups(ctx)
			return err
		})
		return found, err
	})
	select {
	case <-ctx.Done():
		return listing{}, ctx.Err()
	case result := <-listed:
		if result.Err != nil {
			return listing{}, fmt.Errorf("list the node pools of %s: %w", p.cluster, result.Err)
		}
		return result.Val.(listing), nil
	}
}

func (p *Provider) members(ctx context.Context, g Group) (members Members, err error) {
	err = p.call(ctx, "read "+g.Spec().ID, func(ctx context.Context) (err error) {
		members, err = g.Members(ctx)
		return err
	})
	if err != nil {
		return members, fmt.Errorf("read the machines of %s: %w", g.Spec().ID, err)
	}
	return members, nil
}

// live is a group as the cloud shows it now.
type live struct {
	Spec
	Members
	listing
	group  Group
	bounds Bounds
	// barred is the refusal of any change to the group, if there is one.
	barred error
}

func (p *Provider) look(ctx context.Context, id string) (g live, err error) {
	if g.listing, err = p.groups(ctx); err != nil {
		return g, err
	}
	at := slices.IndexFunc(g.all, func(g Group) bool { return g.Spec().ID == id })
	if at < 0 {
		return g, provider.Refuse("%s has no group %s", p.cluster, id)
	}
	g.group, g.Spec = g.all[at], g.all[at].Spec()
	switch g.bounds, err = p.scope.bounds(g.Spec); {
	case err != nil:
		g.barred = provider.Refuse("%s: %v", id, err)
	case g.bounds.Max == 0:
		g.barred = provider.Refuse("%s is not opted in", id)
	case g.leftAlone() != "":
		g.barred = provider.Refuse("%s is left alone: %s", id, g.leftAlone())
	}
	g.Members, err = p.members(ctx, g.group)
	return g, err
}

func (s Spec) leftAlone() string {
	if s.SwitchOff != "" {
		return "the cloud's own autoscaler is on; switch it off with: " + s.SwitchOff
	}
	return cmp.Or(s.Misconfigured, s.Paused)
}

// inTurn runs one attempt to change a group while no other does, so that sizes add up in the ledger.
func (p *Provider) inTurn(ctx context.Context, id string, attempt func() error) error {
	found, _ := p.turns.LoadOrStore(id, semaphore.NewWeighted(1))
	turn := found.(*semaphore.Weighted)
	if err := turn.Acquire(ctx, 1); err != nil {
		return err
	}
	defer turn.Release(1)
	return attempt()
}

// delays paces attempts, and polls after a write.
func (p *Provider) delays() wait.DelayFunc {
	return wait.Backoff{Duration: p.timing.Soon, Factor: 2, Steps: 64, Cap: p.timing.Active}.DelayFunc()
}

// pause waits before the next attempt. It returns false, at once if it can tell, when ctx leaves no time for one.
func pause(ctx context.Context, delay time.Duration, last error) bool {
	if throttled, ok := errors.AsType[*ThrottledError](last); ok {
		delay = max(delay, throttled.After)
	}
	if deadline, ok := ctx.Deadline(); ok && time.Until(deadline) < delay {
		return false
	}
	return async.Sleep(ctx, delay) == nil
}

// final says that another attempt would end the same way.
func final(err error) bool {
	return err == nil || errors.Is(err, provider.ErrRefused) || errors.Is(err, ErrRejected) || errors.Is(err, ErrFailed)
}

// persist repeats an attempt until its result is final or time is up.
func (p *Provider) persist(ctx context.Context, attempt func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, p.timing.Patience)
	defer cancel()
	for delay := p.delays(); ; {
		if err := attempt(ctx); final(err) || !pause(ctx, delay(), err) {
			return err
		}
	}
}
