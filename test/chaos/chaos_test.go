// Package chaos_test harms a replicated installation under load, and checks what it did to the cluster.
package chaos_test

import (
	"flag"
	"math/rand/v2"
	"os"
	"slices"
	"sync"
	"syscall"
	"testing"
	"time"

	"evenkeel.dev/evenkeel/test/harness"
)

var (
	seed     = flag.Uint64("seed", 1, "seed of the faults' order and lengths, and of the load")
	faults   = flag.Int("faults", 1, "least number of faults; each kind comes equally often")
	provider = flag.String("provider", "clusterapi", "who owns the machines: clusterapi, aws or externalgrpc")
	lull     = flag.Int("lull", 0, "most resizes that go by between two storms")
	only     = flag.String("only", "", "inject only the faults whose names match this; one must be of those that wait for a write")

	partitions = flag.Bool("partitions", false, "add partitions and a full disk to the faults")
)

func TestMain(m *testing.M) { harness.Main(m, "deployment", "replicaset", "disruption") }

// storms deals every kind of fault once, in storms that each open with a fault that needs the pipeline at work.
func storms(random *rand.Rand) (dealt [][]fault) {
	deck := allFaults()
	random.Shuffle(len(deck), func(i, j int) { deck[i], deck[j] = deck[j], deck[i] })
	for _, f := range deck {
		if f.waits {
			dealt = append(dealt, []fault{f})
		}
	}
	for i, f := range slices.DeleteFunc(deck, func(f fault) bool { return f.waits }) {
		dealt[i%len(dealt)] = append(dealt[i%len(dealt)], f)
	}
	return dealt
}

// weather starts a storm's faults one shortly after another, and returns once all have ended.
func (w *world) weather(random *rand.Rand, storm []fault) {
	defer w.underWay.Wait()
	// A storm meets a pipeline that has recovered from the last, at one resize or another.
	for range random.IntN(*lull + 1) {
		if _, err := w.trap(func(*replica) {}); err != nil {
			w.T.Error(err)
			return
		}
	}
	for _, f := range storm {
		length := between(random, time.Second, 6*time.Second)
		inject := func() {
			if err := f.inject(w, w.T.Context(), length); err != nil {
				w.T.Errorf("%s: %v", f.name, err)
			}
		}
		if f.waits {
			inject()
		} else {
			time.Sleep(between(random, 0, time.Second))
			w.underWay.Go(inject)
		}
		w.T.Logf("%s %s (%.1f s)", time.Now().Format(time.TimeOnly), f.name, length.Seconds())
	}
}

func TestTheInvariantsHoldUnderFaults(t *testing.T) {
	w, random := newWorld(t), rand.New(rand.NewPCG(*seed, 0))
	stop := make(chan struct{})
	var loading sync.WaitGroup
	loading.Go(func() {
		if err := w.load.run(t.Context(), rand.New(rand.NewPCG(*seed, 1)), stop); err != nil {
			t.Error(err)
		}
	})
	began, injected := time.Now(), 0
	for injected < *faults && !t.Failed() {
		for _, storm := range storms(random) {
			w.weather(random, storm)
			injected += len(storm)
		}
	}
	close(stop)
	loading.Wait()

	calm := time.Now()
	w.gate.conflicts.Store(0)
	w.gate.throttles.Store(0)
	w.Must(w.load.settle(t.Context()))
	defer w.judge()
	w.Within(2*harness.Patience, "the cluster converges", w.load.settled)
	t.Logf("seed %d: %d faults in %s, converged %s later", *seed, injected,
		calm.Sub(began).Round(time.Second), time.Since(calm).Round(time.Second))
	w.Eventually("every service is back", w.healthy)
	w.Consistently(2*time.Second, "the cluster stays as it is", w.load.settled)
}

// judge holds what the cluster went through against the invariants and the recorded plans.
func (w *world) judge() {
	w.Must(w.record(w.T.Context(), func() error { return nil }))
	h := w.witness.whole()
	for _, recording := range w.recordings {
		h.plans = append(h.plans, w.replay(recording)...)
	}
	for _, violation := range h.violations() {
		w.T.Error(violation)
	}
	if w.cloud != nil {
		w.Must(w.cloud.endedOnlyWhatItWasTold())
	}
	var bought, removed, atLimit int
	for _, r := range h.resizes {
		bought, removed = bought+max(r.to-r.from, 0), removed+max(r.from-r.to, 0)
		if r.to > r.from && (r.to == maximums[r.group] || total(r.sizes, "") == maxNodes) {
			atLimit++
		}
	}
	w.T.Logf("%d nodes bought, %d removed, %d purchases up to a limit, %d evictions, %d requests refused, %d plans in %d recordings",
		bought, removed, atLimit, len(h.evictions), w.gate.refused.Load(), len(h.plans), len(w.recordings))
	w.T.Logf("%d times a group was created or deleted", len(h.groupChanges))
	w.T.Logf("%d nodes closed for placing, for at most %s; %d pods nominated, for at most %s",
		len(h.taints), h.taints.longest(), len(h.nominations), h.nominations.longest())
}

// BenchmarkTakeOver measures the time from a signal to the replica at work until its standby is at work.
func BenchmarkTakeOver(b *testing.B) {
	for _, signal := range []os.Signal{syscall.SIGTERM, syscall.SIGKILL} {
		b.Run(signal.String(), func(b *testing.B) {
			w, longest := newWorld(b), map[string]time.Duration{}
			for b.Loop() {
				for _, service := range services {
					w.Eventually("every service is at work", w.healthy)
					active, standby := w.pair(service)
					began := time.Now()
					active.End(signal)
					w.Eventually("the standby is at work", func() error { return harness.Equal(standby.active(), true) })
					longest[service] = max(longest[service], time.Since(began))
					active.Start()
				}
			}
			for service, took := range longest {
				b.ReportMetric(took.Seconds(), service+"-max-s")
			}
		})
	}
}
