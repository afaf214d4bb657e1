package proportional

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/reason"
	"evenkeel.dev/evenkeel/services/internal/decide/replicas"
	"evenkeel.dev/evenkeel/services/internal/kube"
	"evenkeel.dev/evenkeel/services/internal/service/async"
	"evenkeel.dev/evenkeel/services/internal/service/controller"
)

const (
	// nodeLull merges a burst of node events into one count.
	nodeLull = 100 * time.Millisecond
	// pollPatience ends a poll whose requests hang.
	pollPatience = time.Minute
)

// DropIn is cluster-proportional-autoscaler's configuration: one ConfigMap for a list of targets.
type DropIn struct {
	Targets              []Target
	Namespace, ConfigMap string
	// Defaults, if any, are the data to create a missing ConfigMap with.
	Defaults map[string]string
	// MaxFailures is the number of failed polls in a row that ends the run. Zero is no limit.
	MaxFailures int
	// Polled is told how each poll ended.
	Polled func(error)
}

// RunAlone works without a bus, by the nodes in the API, until ctx ends. It
// scales dropIn's targets or, if it has none, the annotated workloads.
func RunAlone(ctx context.Context, config Config, dropIn DropIn) error {
	s, err := newScaler(config)
	if err != nil {
		return err
	}
	s.journal = controller.NewJournal(s.logger)
	s.memory = &stamps{client: s.Metadata, logger: s.logger, started: events.At(time.Now())}

	nodes := watchNodes(s)
	defer async.Start(ctx, nodes.Run)()
	if len(dropIn.Targets) > 0 {
		return (&poller{s, dropIn, nodes}).run(ctx)
	}
	a := newAnnotated(ctx, s)
	defer async.Start(ctx, a.Run)()
	for nodes.await(ctx, nil) {
		if all, known := nodes.list(); known {
			a.view.Store(&view{nodes: all, dryRun: s.DryRun})
			a.wakeAll()
		}
	}
	return nil
}

// nodeWatch follows the selected nodes.
type nodeWatch struct {
	*controller.Cache[*events.Node]
	changed chan struct{}
	// filling is nil once the end of the first listing has been announced.
	filling <-chan struct{}
}

const everyNode = "all"

func watchNodes(s *scaler) *nodeWatch {
	w := &nodeWatch{changed: make(chan struct{}, 1)}
	w.Cache = controller.NewCache(s.Core.Nodes(), controller.Spec[*corev1.Node, *events.Node]{
		What: "nodes", Selector: s.Nodes.String(),
		Keep: func(whole *corev1.Node) *events.Node {
			n := kube.Node(whole)
			cpu := events.Resources{"cpu": n.Allocatable["cpu"]}
			return &events.Node{Labels: n.Labels, Ready: n.Ready, Cordoned: n.Cordoned, Allocatable: cpu}
		},
		Index: func(cache.ObjectName, *events.Node) string { return everyNode },
		Changed: func(_ cache.ObjectName, before, after **events.Node) {
			if before == nil || after == nil || !reflect.DeepEqual(*before, *after) {
				async.Signal(w.changed)
			}
		},
	}, s.logger)
	w.filling = w.Filled()
	return w
}

// await waits for news of the nodes or for the timer, and says whether ctx lasts.
func (w *nodeWatch) await(ctx context.Context, timer <-chan time.Time) bool {
	changed := w.changed
	if w.filling != nil {
		changed = nil
	}
	select {
	case <-ctx.Done():
	case <-timer:
	case <-w.filling:
		w.filling = nil
	case <-changed:
		time.Sleep(nodeLull)
	}
	return ctx.Err() == nil
}

// list says false until every node is known: part of a cluster would look like a small one.
func (w *nodeWatch) list() ([]*events.Node, bool) {
	return slices.Collect(maps.Values(w.Under(everyNode))), w.filling == nil
}

// poller reads the ConfigMap each time, since the usual Role allows no watch.
type poller struct {
	*scaler
	DropIn
	nodes *nodeWatch
}

func (p *poller) run(ctx context.Context) error {
	failures, said := 0, ""
	var counted time.Time
	for due := time.Now().Add(p.Period); p.nodes.await(ctx, time.After(time.Until(due))); {
		var err error
		due, err = p.poll(ctx)
		p.Polled(err)
		if err == nil || errors.Is(err, context.Canceled) {
			failures, said = 0, ""
			continue
		}
		if err.Error() != said {
			said = err.Error()
			p.logger.Warn("poll failed", "error", err)
		}
		// Node events must not use up the allowance faster than the period does.
		if failures == 0 || time.Since(counted) >= p.Period {
			failures, counted = failures+1, time.Now()
		}
		if failures == p.MaxFailures {
			return fmt.Errorf("%d polls in a row have failed: %w", failures, err)
		}
	}
	return nil
}

// poll scales every target, and says when the next poll is due.
func (p *poller) poll(ctx context.Context) (due time.Time, err error) {
	ctx, cancel := context.WithTimeout(ctx, pollPatience)
	defer cancel()
	g, err := p.goal(ctx)
	due = time.Now().Add(p.Period)
	if err != nil {
		return due, err
	}
	var errs []error
	for _, t := range p.Targets {
		next, err := p.approach(ctx, t, g, p.DryRun)
		if err != nil {
			errs = append(errs, fmt.Errorf("%s: %w", t, err))
		}
		if !next.IsZero() && next.Before(due) {
			due = next
		}
	}
	return due, errors.Join(errs...)
}

func (p *poller) goal(ctx context.Context) (g goal, err error) {
	nodes, known := p.nodes.list()
	if !known {
		return g, errors.New("the nodes have not been listed yet")
	}
	configMap, err := p.configMap(ctx)
	if err != nil {
		return g, err
	}
	on := corev1.ObjectReference{APIVersion: "v1", Kind: "ConfigMap", Namespace: p.Namespace, Name: p.ConfigMap, UID: configMap.UID}
	rules, err := replicas.ParseConfigMap(configMap.Data)
	if err == nil {
		g, err = goalOf(rules, slices.Values(nodes))
	}
	if err != nil {
		p.warner.Warn(ctx, on, reason.InvalidSpec, err.Error(), p.DryRun)
		return g, fmt.Errorf("ConfigMap %s/%s: %w", p.Namespace, p.ConfigMap, err)
	}
	for _, note := range rules.Notes {
		p.warner.Warn(ctx, on, note.Code, note.Message, p.DryRun)
	}
	return g, nil
}

func (p *poller) configMap(ctx context.Context) (*corev1.ConfigMap, error) {
	client := p.Core.ConfigMaps(p.Namespace)
	found, err := client.Get(ctx, p.ConfigMap, metav1.GetOptions{})
	if !apierrors.IsNotFound(err) || p.Defaults == nil {
		return found, err
	}
	fresh := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: p.ConfigMap}, Data: p.Defaults}
	if p.DryRun {
		return fresh, nil
	}
	return client.Create(ctx, fresh, metav1.CreateOptions{})
}
