package proportional

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"log/slog"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/replicas"
	"evenkeel.dev/evenkeel/services/internal/service/controller"
)

// scaler moves workloads towards the counts that their rules call for.
type scaler struct {
	Config
	controller.Clients
	logger  *slog.Logger
	warner  *controller.Warner
	journal *controller.Journal
	memory  memory
}

func newScaler(config Config) (s *scaler, err error) {
	config.Period = cmp.Or(config.Period, DefaultPeriod)
	if config.Nodes == nil {
		config.Nodes = labels.Everything()
	}
	s = &scaler{Config: config, logger: cmp.Or(config.Link.Logger, slog.Default()).With("service", name)}
	s.Clients, err = controller.Connect(config.Kube)
	s.warner = controller.NewWarner(s.Core, s.logger)
	return s, err
}

func (s *scaler) selected(all iter.Seq[*events.Node]) (nodes []*events.Node) {
	for n := range all {
		if s.Nodes.Matches(labels.Set(n.Labels)) {
			nodes = append(nodes, n)
		}
	}
	return nodes
}

// goal is what some rules make of the cluster.
type goal struct {
	rules replicas.Rules
	want  int
	why   events.Reason
}

func goalOf(rules replicas.Rules, nodes iter.Seq[*events.Node]) (g goal, err error) {
	g.rules = rules
	g.want, g.why, err = rules.Want(rules.Measure(nodes))
	return g, err
}

// step returns a workload's next change, and when the one after it is due.
func (g goal) step(t Target, from int, timing replicas.Timing) (events.WorkloadChange, events.Time) {
	step := g.rules.Step(from, g.want, timing)
	reasons := []events.Reason{g.why}
	if step.To != g.want {
		reasons = append(reasons, step.Held)
	}
	reasons = append(reasons, g.rules.Notes...)
	return events.WorkloadChange{Workload: t.String(), From: from, To: step.To, Reasons: reasons}, step.Held.Until
}

// approach takes one step, and says when to take the next (zero: the goal is reached).
func (s *scaler) approach(ctx context.Context, t Target, g goal, dryRun bool) (time.Time, error) {
	client := s.Dynamic.Resource(t.kind.resource).Namespace(t.at.Namespace)
	scale, err := client.Get(ctx, t.at.Name, metav1.GetOptions{}, "scale")
	if err != nil {
		return time.Time{}, err
	}
	from, _, err := unstructured.NestedInt64(scale.Object, "spec", "replicas")
	if err != nil || int(from) == g.want {
		return time.Time{}, err
	}
	timing, paced := replicas.Timing{Period: s.Period}, g.rules.Paced() && !dryRun
	if paced {
		if timing.Changed, err = s.memory.last(ctx, t); err != nil {
			return time.Time{}, err
		}
		timing.Now = events.At(time.Now())
	}
	change, next := g.step(t, int(from), timing)
	change.DryRun = dryRun
	if change.To == change.From {
		return next.Std(), nil
	}
	resize := func() error {
		// The count is absolute, so a status that changed since the read is no conflict.
		scale.SetResourceVersion("")
		scale.Object["spec"] = map[string]any{"replicas": int64(change.To)}
		_, err := client.Update(ctx, scale, metav1.UpdateOptions{}, "scale")
		return err
	}
	switch {
	case paced:
		err = s.remembering(ctx, t, timing, g.rules.Rest(s.Period), resize)
	case !dryRun:
		err = resize()
	}
	if err != nil {
		return time.Time{}, err
	}
	s.journal.Record(ctx, change)
	return next.Std(), nil
}

// remembering notes a change before it is made, so that no crash can forget one.
func (s *scaler) remembering(ctx context.Context, t Target, timing replicas.Timing, rest time.Duration, change func() error) error {
	if err := s.memory.note(ctx, t, timing.Now, rest); err != nil {
		return err
	}
	if err := change(); err != nil {
		return errors.Join(err, s.memory.note(ctx, t, timing.Changed, rest))
	}
	return nil
}
