package managed

import (
	"context"
	"errors"
	"log/slog"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/provider"
	"evenkeel.dev/evenkeel/services/internal/provider/providertest/memapi"
)

const lag = 100 * time.Millisecond

// scripted is a cloud with one group, whose growths and first deletion get no answer.
type scripted struct {
	spec    Spec
	members Members
	// after is called with the number of each listing since the first deletion. It may change the cloud.
	after            func(c *scripted, listings int) error
	deletes, listing int
	grown            time.Time
}

func (c *scripted) Groups(context.Context) (_ []Group, err error) {
	if c.deletes > 0 {
		c.listing++
		err = c.after(c, c.listing)
	}
	return []Group{c}, err
}

func (c *scripted) Spec() Spec { return c.spec }
func (*scripted) Describe(context.Context) (events.NodeGroup, []string) {
	return events.NodeGroup{}, nil
}
func (c *scripted) Members(context.Context) (Members, error) { return c.members, nil }

func (c *scripted) Grow(context.Context, Members, Growth) error {
	c.grown = time.Now()
	return errors.New("no answer")
}

func (c *scripted) Delete(context.Context, []Machine) error {
	if c.deletes++; c.deletes > 1 {
		return ErrRejected
	}
	return errors.New("no answer")
}

func start(t *testing.T, after func(c *scripted, listings int) error) (*Provider, *scripted) {
	api, err := memapi.Start()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = api.Close() })
	c := &scripted{
		spec:    Spec{ID: "g", Tags: map[string]string{maxTag: "5"}, Limits: Bounds{Max: 5}},
		members: Members{Size: 1, Machines: []Machine{{Name: "a", Instance: "first"}}}, after: after,
	}
	kube := *api.Config()
	kube.QPS = -1
	p, err := New(Config{Kube: &kube, Ledger: "default/ledger", Logger: slog.New(slog.DiscardHandler),
		Timing: Timing{Soon: lag / 4, Active: lag / 4, Lag: lag}}, c)
	if err != nil {
		t.Fatal(err)
	}
	return p, c
}

// remove asks for the group's machine, and returns the cloud as the removal left it.
func remove(t *testing.T, after func(c *scripted, listings int) error) (*scripted, error) {
	p, c := start(t, after)
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	return c, p.Remove(ctx, "g", "g/a", "a")
}

func TestANodeStaysClosedWhileItsUnansweredDeletionMayGoOn(t *testing.T) {
	for name, meanwhile := range map[string]func(*scripted) error{
		"reads are rejected":     func(*scripted) error { return ErrRejected },
		"the group is not shown": func(c *scripted) error { c.spec.ID = "other"; return nil },
		"an operation is running": func(c *scripted) error {
			c.members.Busy, c.spec.Paused = true, "it is busy"
			return nil
		},
	} {
		_, err := remove(t, func(c *scripted, listings int) error {
			if listings < 10 { // well past the lag
				return meanwhile(c)
			}
			c.spec.ID, c.members.Machines = "g", nil
			return nil
		})
		if err != nil {
			t.Errorf("while %s, the removal of a machine that went ended with: %v", name, err)
		}
	}
}

func TestASlowReadIsAsOldAsItsRequest(t *testing.T) {
	p := &Provider{timing: Timing{Lag: lag, Request: time.Minute}}
	var asked time.Time
	p.cloud = &scripted{deletes: 1, after: func(*scripted, int) error {
		asked = time.Now()
		time.Sleep(lag)
		return nil
	}}
	if found, err := p.groups(t.Context()); err != nil || found.horizon.After(asked.Add(-lag)) {
		t.Errorf("a read asked for at %v has the horizon %v, %v", asked, found.horizon, err)
	}
}

func TestAnUnansweredDeletionFailsOnceTheMachineSurelyStays(t *testing.T) {
	if _, err := remove(t, func(*scripted, int) error { return nil }); !errors.Is(err, ErrRejected) {
		t.Errorf("got %v", err)
	}
}

func TestTheHeirOfANameIsNotDeleted(t *testing.T) {
	c, err := remove(t, func(c *scripted, _ int) error {
		c.members.Machines[0].Instance = "second"
		return nil
	})
	if err != nil || c.deletes != 1 {
		t.Errorf("%d deletions, %v", c.deletes, err)
	}
	r := record{Removals: map[string]removal{"a": {request: request{At: time.Now(), Accepted: true}, Instance: "first"}}}
	if leaving, _ := r.leaving(live{Spec: c.spec, Members: c.members}, "g/a"); leaving || r.correct(c.members, time.Time{}).Staying() != 1 {
		t.Error("the new machine counts as leaving")
	}
}

func TestAnUnansweredDeletionCountsAgainstTheMinimum(t *testing.T) {
	now := time.Now()
	g := live{Spec: Spec{ID: "g"}, Members: Members{Size: 2, Machines: []Machine{{Name: "a"}, {Name: "b"}}}, bounds: Bounds{Min: 1}}
	r := record{Removals: map[string]removal{"b": {request: request{At: now}}}}
	c := r.beginRemovals(g, map[string]error{"g/a": nil, "g/b": nil}, now)
	if len(c.due) != 1 || c.due[0].Name != "b" || !errors.Is(c.ended["g/a"], provider.ErrRefused) {
		t.Errorf("got %+v", c)
	}
}

func TestDoubtAboutAGrowthRunsFromTheEndOfItsCall(t *testing.T) {
	p, c := start(t, nil)
	growth := &resize{Provider: p, id: "g", from: 1, to: 2}
	if err := growth.try(t.Context()); err == nil || !growth.unanswered {
		t.Fatalf("got %v, unanswered %t", err, growth.unanswered)
	}
	if all, err := p.ledger.read(t.Context()); err != nil || all.of("g").Growth.At.Before(c.grown) {
		t.Errorf("a call at %v is noted as %+v, %v", c.grown, all.of("g").Growth, err)
	}
}

func TestAGrowthWithoutAnAnswerSaysSo(t *testing.T) {
	p, _ := start(t, nil)
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Second)
	defer cancel()
	err := p.Grow(ctx, "g", 1, 2)
	if _, is := errors.AsType[*provider.UnansweredError](err); !is {
		t.Errorf("got %v", err)
	}
}

func TestAnAskedMachineIsLeavingWhileItsGroupIsNotListed(t *testing.T) {
	p, c := start(t, nil)
	p.note(t.Context(), "g", func(r *record) { r.Removals["a"] = removal{request: request{At: time.Now()}} })
	c.spec.ID = "other"
	if leaving, err := p.Spare(t.Context(), "g", "g/a"); !leaving || err != nil {
		t.Errorf("got %t, %v", leaving, err)
	}
}

func TestANodeMadeAgainWhileItsRemovalQueuesIsKept(t *testing.T) {
	p, c := start(t, func(c *scripted, _ int) error { c.members.Machines = nil; return nil })
	release, err := p.removals.Hold(t.Context(), "g")
	if err != nil {
		t.Fatal(err)
	}
	result := make(chan error)
	go func() { result <- p.Remove(t.Context(), "g", "g/a", "a") }()
	for queued := false; !queued; time.Sleep(time.Second) { // a creation time has whole seconds
		_, queued = p.drained.Load("a")
	}
	if _, err := p.kube.CoreV1().Nodes().Create(t.Context(), &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "a"}},
		metav1.CreateOptions{}); err != nil {
		t.Error(err)
	}
	release()
	if err := <-result; !errors.Is(err, provider.ErrRefused) || c.deletes != 0 {
		t.Errorf("%d deletions, %v", c.deletes, err)
	}
}
