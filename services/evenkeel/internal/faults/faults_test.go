// Package faults_test runs the real services and a real NATS server on virtual time, against a model of Kubernetes and the sandbox's
// cloud. It harms them, and checks every change that they make to the cluster. docs/contributing/testing.md says more.
package faults_test

import (
	"bytes"
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/cryptotest"
	"testing/synctest"
	"time"

	"github.com/go-logr/logr"
	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/util/rand"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/klog/v2"

	"evenkeel.dev/evenkeel/pkg/bus"
	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/service/async"
)

const faultsPerHistory = 50

var (
	firstSeed = flag.Uint64("seed", 1, "seed of the first history; each further one takes the next")
	faults    = flag.Int("faults", 200, "least number of faults in all")
	story     = flag.Bool("story", false, "print the faults, the changes to the cluster and the services' logs")
	child     = flag.Bool("child", false, "play one history in this process, and print its verdict")
)

// Each history has a process of its own, because NATS keeps timers in globals and those cannot leave their bubble.
func TestTheInvariantsHoldInEveryHistory(t *testing.T) {
	if *child {
		playAndExit(t)
	}
	var mu sync.Mutex
	var histories errgroup.Group
	histories.SetLimit(runtime.GOMAXPROCS(0))
	counts := map[string]int{}
	for seed := *firstSeed; int(seed-*firstSeed)*faultsPerHistory < *faults; seed++ {
		histories.Go(func() error {
			v := spawn(t, seed)
			if len(v.Violations) > 0 {
				t.Errorf("-seed=%d -faults=1 -story shows this history:\n%s", seed, strings.Join(v.Violations, "\n"))
			}
			mu.Lock()
			defer mu.Unlock()
			for what, count := range v.Counts {
				counts[what] += count
			}
			return nil
		})
	}
	check(histories.Wait())
	for _, what := range slices.Sorted(maps.Keys(counts)) {
		t.Logf("%7d %s", counts[what], what)
	}
	for _, work := range []string{"nodes bought", "machines ended", "evictions", "plans replayed"} {
		if counts[work] == 0 {
			t.Errorf("there were no %s, so nothing has been shown", work)
		}
	}
}

func spawn(t *testing.T, seed uint64) (v verdict) {
	cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$", "-test.timeout=5m",
		"-child", fmt.Sprint("-seed=", seed), fmt.Sprint("-story=", *story))
	// On one thread, and without preemption, a seed gives the same history more often.
	cmd.Env = append(os.Environ(), "GOMAXPROCS=1", "GODEBUG=asyncpreemptoff=1", "GOGC=400", "TMPDIR="+t.TempDir())
	var stderr bytes.Buffer
	if cmd.Stderr = &stderr; *story {
		cmd.Stderr = os.Stderr
	}
	output, err := cmd.Output()
	if err != nil || json.Unmarshal(output, &v) != nil {
		return verdict{Violations: []string{fmt.Sprintf("the process ended with %v:\n%s%.20000s", err, output, &stderr)}}
	}
	v.Counts["milliseconds of CPU"] = int((cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()).Milliseconds())
	return v
}

// playAndExit leaves the services running, as nothing is to be learnt from their end.
func playAndExit(t *testing.T) {
	logger := slog.New(slog.DiscardHandler)
	if *story {
		logger = slog.New(slog.NewTextHandler(os.Stderr, nil))
	}
	klog.SetLogger(logr.Discard())
	utilruntime.ErrorHandlers = nil // one of them would sleep from the virtual year 2000 until today
	cryptotest.SetGlobalRandom(t, *firstSeed)
	rand.Seed(int64(*firstSeed))
	dir := t.TempDir()
	synctest.Test(t, func(t *testing.T) {
		check(json.NewEncoder(os.Stdout).Encode(play(t.Context(), *firstSeed, dir, logger)))
		os.Exit(0)
	})
}

func play(ctx context.Context, seed uint64, dir string, logger *slog.Logger) verdict {
	began, w := time.Now(), newWorld(ctx, seed, dir, logger)
	load := newLoad(ctx, w)
	w.startServices()
	stopLoad := async.Start(ctx, load.run)
	for injected := 0; injected < faultsPerHistory; {
		time.Sleep(w.dice.between(0, 20*time.Second))
		injected += w.storm()
	}
	stopLoad()
	load.settle()
	w.underWay.Wait()
	w.witness.awaitRest()
	w.record(func(*bus.Conn, *bus.Stream) {})

	w.witness.mu.Lock()
	var plans []*events.Plan
	for _, recording := range w.recordings {
		plans = append(plans, w.witness.checkLog(ctx, recording)...)
	}
	w.witness.checkPurchases(plans)
	w.witness.checkNodeBudget(plans)
	w.witness.Counts["virtual seconds"] = int(time.Since(began).Seconds())
	return w.witness.verdict
}
