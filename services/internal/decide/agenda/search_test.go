package agenda_test

import (
	"fmt"
	"testing"
	"time"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/agenda"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
	"evenkeel.dev/evenkeel/services/internal/simulate/scenario"
)

// churn runs an agenda on virtual time, while pods are replaced at 200 changes a second.
type churn struct {
	agenda *agenda.Planner
	*state.State
	now, nextBatch time.Time
	pods           []events.Pod
	batches        int
	// refuseEvery is how many batches apart the scheduler refuses a pod for a moment, or 0 for never.
	refuseEvery int
	// stopwatch is started for each plan, and says how long that has taken so far.
	stopwatch func() func() time.Duration

	arrived      []events.Body
	waitingSince time.Time
	// waits are those of the refused pods, until a plan had been made.
	waits            []time.Duration
	searches, gaveUp int
}

const (
	batchEvery   = 45 * time.Millisecond
	podsPerBatch = 3 // each is deleted, created and bound
	bindsAfter   = 4 // batches
)

func newChurn(c *scenario.Cluster, refuseEvery int, stopwatch func() func() time.Duration) *churn {
	now := c.Now.Std()
	run := &churn{agenda: agenda.NewPlanner(now), State: c.State, now: now, nextBatch: now, refuseEvery: refuseEvery, stopwatch: stopwatch}
	for _, pod := range c.Pods {
		if !pod.Daemon {
			run.pods = append(run.pods, pod.Pod)
		}
	}
	return run
}

// arrive returns the batches that are due by a time, and keeps them for folding.
func (c *churn) arrive(by time.Time) []events.Body {
	known := len(c.arrived)
	for ; !c.nextBatch.After(by); c.nextBatch, c.batches = c.nextBatch.Add(batchEvery), c.batches+1 {
		pod := func(batch, i int) events.Pod { return c.pods[(batch*podsPerBatch+i)%len(c.pods)] }
		gone, come := &events.Changes{}, &events.Changes{}
		for i := range podsPerBatch {
			unbound := pod(c.batches, i)
			unbound.Node, unbound.Refused = "", i == 0 && c.refuseEvery > 0 && c.batches%c.refuseEvery == 0
			if unbound.Refused {
				c.waitingSince = agenda.Earlier(c.waitingSince, c.nextBatch)
			}
			gone.Removed = append(gone.Removed, events.Ref{Field: state.FieldPods, Key: unbound.Name})
			come.Pods = append(come.Pods, unbound)
			if c.batches >= bindsAfter {
				come.Pods = append(come.Pods, pod(c.batches-bindsAfter, i))
			}
		}
		c.arrived = append(c.arrived, gone, come)
	}
	return c.arrived[known:]
}

func (c *churn) run(length time.Duration) {
	for end := c.now.Add(length); c.now.Before(end); {
		c.arrive(c.now)
		for _, body := range c.arrived {
			c.Apply(body, events.At(c.now))
			c.agenda.Note(c.State, body, c.now)
		}
		c.arrived = nil
		if due, _ := c.agenda.Next(); due.IsZero() || due.After(c.now) {
			c.now = agenda.Earlier(due, c.nextBatch)
		} else {
			c.plan()
		}
	}
}

func (c *churn) plan() {
	began, since, taken := c.now, c.waitingSince, c.stopwatch()
	c.waitingSince = time.Time{}
	clock := func() time.Time {
		c.now = began.Add(taken())
		return c.now
	}
	arrived := func() []events.Body { return c.arrive(clock()) }
	made, memory := c.agenda.Plan(c.State, began, "", agenda.Meanwhile{Clock: clock, Arrived: arrived})
	if made == nil {
		c.gaveUp, c.waitingSince = c.gaveUp+1, agenda.Earlier(since, c.waitingSince)
		return
	}
	if c.Remember(memory); !made.ScaleUpOnly {
		c.searches++
	}
	if !since.IsZero() {
		c.waits = append(c.waits, c.now.Sub(since))
	}
}

// longerThan counts the refused pods that have waited more than so long.
func (c *churn) longerThan(limit time.Duration) (count int) {
	for _, wait := range c.waits {
		if wait > limit {
			count++
		}
	}
	return count
}

func TestTheSearchGivesWayButDoesNotStarve(t *testing.T) {
	const nodes, step = 40, 60 * time.Millisecond
	cluster := scenario.New(1)
	cluster.Do(t, fmt.Sprintf("flags --scale-down-unneeded-time=1h\ngroup a cpu=4 nodes=%d max=99", nodes))
	for i := range nodes {
		cluster.Do(t, fmt.Sprintf("pods app%d cpu=1 on=a-%d", i, i+1))
	}
	cluster.Plan()
	// Each look at the clock moves it on, so a search outlasts the 1.35 s between two refused pods.
	c := newChurn(cluster, 30, func() func() time.Duration {
		var taken time.Duration
		return func() time.Duration { taken += step; return taken }
	})
	c.run(agenda.SearchPatience - time.Second)
	if slow := c.longerThan(agenda.GrouperDelay + 2*step); c.searches > 0 || c.gaveUp == 0 || len(c.waits) < 40 || slow > 0 {
		t.Errorf("%d searches ended and %d gave way; %d of %d pods waited", c.searches, c.gaveUp, slow, len(c.waits))
	}
	c.run(3 * time.Second)
	if c.searches != 1 || len(c.Memory.Unneeded) == 0 {
		t.Errorf("once overdue, %d searches found %d unneeded nodes", c.searches, len(c.Memory.Unneeded))
	}
}

func TestTheSearchGivesWayWhenAPodsDelayEnds(t *testing.T) {
	c := scenario.New(1)
	c.Do(t, "flags --new-pod-scale-up-delay=10s\ngroup a cpu=4 nodes=1\npods young cpu=3 count=2 age=9s")
	c.Plan()
	for taken, ends := range map[time.Duration]bool{time.Second - time.Millisecond: true, time.Second: false} {
		meanwhile := agenda.Meanwhile{Clock: c.Now.Add(taken).Std, Arrived: func() []events.Body { return nil }}
		if made, _ := agenda.NewPlanner(c.Now.Std()).Plan(c.State, c.Now.Std(), "", meanwhile); (made != nil) != ends {
			t.Errorf("after %s the plan is %v", taken, made)
		}
	}
}

// One operation is a minute of churn, with the folding and all the plans that it causes.
func BenchmarkChurn(b *testing.B) {
	for _, load := range []struct {
		name        string
		refuseEvery int
	}{{"refused=never", 0}, {"refused=often", 30}} {
		b.Run(load.name, func(b *testing.B) {
			scenario.AtScale(b, func(b *testing.B, cluster *scenario.Cluster, _ int) {
				cluster.Do(b, "flags --scale-down-unneeded-time=1000h")
				c := newChurn(cluster, load.refuseEvery, func() func() time.Duration {
					began := scenario.CPUTime()
					return func() time.Duration { return scenario.CPUTime() - began }
				})
				scenario.Measure(b, func() { c.run(time.Minute) })
				b.ReportMetric(float64(c.searches)/float64(b.N), "searches/op")
				b.ReportMetric(float64(len(c.waits))/float64(b.N), "refused/op")
				b.ReportMetric(float64(c.longerThan(250*time.Millisecond))/float64(b.N), "waited-250ms/op")
			})
		})
	}
}
