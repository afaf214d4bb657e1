// Package faults_test runs the real services and a real NATS server on virtual time, against a model of Kubernetes and the sandbox's
// cloud. It harms them, and checks every change that they make to the cluster. docs/contributing/testing.md says more.
package faults_test

import (
	"bytes"
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"log/slog"
	"maps"
	mathrand "math/rand"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/cryptotest"
	"testing/synctest"
	"time"

	"github.com/go-logr/logr"
	"github.com/google/uuid"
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
	runs      = flag.Int("runs", 1, "how often to play each history, to see that it repeats")
	story     = flag.Bool("story", false, "print the faults, the changes to the cluster and the services' logs")
	child     = flag.String("child", "", "play one history in this process, leave its files in this directory, and print its verdict")
)

func TestTheInvariantsHoldInEveryHistory(t *testing.T) {
	if *child != "" {
		playAndExit(t)
	}
	var mu sync.Mutex
	var histories errgroup.Group
	histories.SetLimit(runtime.GOMAXPROCS(0))
	counts, artifacts := map[string]int{}, t.ArtifactDir()
	for seed := *firstSeed; int(seed-*firstSeed)*faultsPerHistory < *faults; seed++ {
		histories.Go(func() error {
			v := examine(t, seed, filepath.Join(artifacts, fmt.Sprint("seed-", seed)))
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
	// A few may differ, since Go can still interrupt a goroutine within an instant.
	if repeated, all := counts[repeatedHistories], counts["histories"]; *runs > 1 && repeated < all*3/4 {
		t.Errorf("only %d of %d histories were the same in every run", repeated, all)
	}
}

func TestHistoriesThatHaveFailedPass(t *testing.T) {
	for _, seed := range []uint64{
		1798758228070, 1798758228080, 1798759249077, // a drain's taint or a group lands after its writer has given up
		1798774362018, // a drain is undone while the watcher is silent
		1798774362106, // a scale-up loses its answer, and its machine fails and is cancelled
		1798774362126, // only a snapshot shows a late taint
		1798775353095, // a scale-up times out, and lands while the watcher is cut off
		1798868781025, // a Machine's mark lands after its drain was undone
	} {
		examine(t, seed, filepath.Join(t.ArtifactDir(), fmt.Sprint("seed-", seed)))
	}
}

const repeatedHistories = "histories that were the same in every run"

// examine plays a history, and one that fails at least twice. It leaves the runs' files in dir if one fails or they differ.
func examine(t *testing.T, seed uint64, dir string) (first verdict) {
	same, failed := true, false
	for run := 1; run <= *runs || failed && run == 2; run++ {
		v := spawn(t, seed, filepath.Join(dir, fmt.Sprint("run-", run)))
		if run == 1 {
			first = v
		}
		same = same && v.Digest == first.Digest
		if len(v.Violations) > 0 {
			failed = true
			t.Errorf("-seed=%d -faults=1 -story shows this history. In run %d:\n%s", seed, run, strings.Join(v.Violations, "\n"))
		}
	}
	switch {
	case !same:
		t.Logf("the runs of seed %d differ; -artifacts keeps their stories in %s", seed, dir)
	case failed:
		t.Logf("the runs of seed %d are the same; -artifacts keeps their stories in %s", seed, dir)
	default:
		check(os.RemoveAll(dir))
	}
	if same && *runs > 1 {
		first.Counts[repeatedHistories]++
	}
	return first
}

// spawn gives a history a process of its own, because NATS keeps timers in globals and those cannot leave their bubble.
func spawn(t *testing.T, seed uint64, dir string) (v verdict) {
	check(os.MkdirAll(dir, 0o755))
	cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^TestTheInvariantsHoldInEveryHistory$", "-test.timeout=5m",
		"-child="+dir, fmt.Sprint("-seed=", seed), fmt.Sprint("-story=", *story))
	// On one thread, and without preemption, the goroutines that one event wakes run in a fixed order.
	cmd.Env = append(os.Environ(), "GOMAXPROCS=1", "GODEBUG=asyncpreemptoff=1,randseednop=0", "GOGC=400", "TMPDIR="+t.TempDir())
	var stderr bytes.Buffer
	if cmd.Stderr = &stderr; *story {
		cmd.Stderr = os.Stderr
	}
	output, err := cmd.Output()
	if err != nil || json.Unmarshal(output, &v) != nil {
		v = verdict{Violations: []string{fmt.Sprintf("the process ended with %v:\n%s%.20000s", err, output, &stderr)}, Counts: map[string]int{}}
	}
	v.Counts["histories"] = 1
	if cmd.ProcessState != nil {
		v.Counts["milliseconds of CPU"] = int((cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()).Milliseconds())
	}
	return v
}

// playAndExit leaves the services running, as nothing is to be learnt from their end.
func playAndExit(t *testing.T) {
	var told io.Writer = must(os.Create(filepath.Join(*child, "story.txt")))
	if *story {
		told = io.MultiWriter(told, os.Stderr)
	}
	logger := slog.New(slog.NewTextHandler(told, &slog.HandlerOptions{ReplaceAttr: toTheNanosecond}))
	klog.SetLogger(logr.Discard())
	utilruntime.ErrorHandlers = nil // one of them would sleep from the virtual year 2000 until today
	seedNames(t, *firstSeed)
	store := t.TempDir()
	synctest.Test(t, func(t *testing.T) {
		go seedJitter(newDice(*firstSeed, 1))
		synctest.Wait()
		v, recordings := play(t.Context(), *firstSeed, store, logger)
		for i, recording := range recordings {
			check(os.WriteFile(filepath.Join(*child, fmt.Sprint("recording-", i+1)), recording, 0o644))
		}
		check(json.NewEncoder(os.Stdout).Encode(v))
		os.Exit(0)
	})
}

func toTheNanosecond(_ []string, a slog.Attr) slog.Attr {
	if a.Key == slog.TimeKey {
		return slog.String(a.Key, a.Value.Time().Format("15:04:05.000000000"))
	}
	return a
}

// seedNames fixes the names and the UIDs of objects.
func seedNames(t *testing.T, seed uint64) {
	cryptotest.SetGlobalRandom(t, seed)
	rand.Seed(int64(seed))
	uuid.SetRand(mathrand.New(mathrand.NewSource(int64(seed))))
}

// seedJitter seeds the source from which all retries draw their pauses. It does so again and again,
// since a service that is stopping may or may not draw once more.
func seedJitter(d *dice) {
	for {
		mathrand.Seed(int64(d.seed())) //nolint:staticcheck // The libraries have no other source than the global one.
		time.Sleep(d.between(0, 50*time.Millisecond))
	}
}

func play(ctx context.Context, seed uint64, dir string, logger *slog.Logger) (_ verdict, recordings [][]byte) {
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
	return w.witness.verdict, w.recordings
}
