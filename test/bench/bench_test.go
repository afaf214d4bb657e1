// Package bench_test measures evenkeel from the outside, beside Cluster Autoscaler and Karpenter
// if it is given them. It reads CPU time and memory from /proc, so it needs Linux.
package bench_test

import (
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"evenkeel.dev/evenkeel/test/harness"
)

var (
	scenarioNames = flag.String("scenarios", "reaction,burst,tide,settled", "what to measure")
	settingNames  = flag.String("settings", "evenkeel,bypass,tuned,default,karpenter,unbatched", "whom to measure, if the binary is given")
	peer          = flag.String("peer", "", "path of a Cluster Autoscaler binary")
	karpenterPath = flag.String("karpenter", "", "path of a Karpenter binary with the kwok provider")
	karpenterCRDs = flag.String("karpenter-crds", "", "folder with the CRDs of Karpenter and of that provider")
	wide          = flag.Bool("catalogue", false, "sell 40 machine types to evenkeel and Karpenter, not only the four that have groups")
	chartFile     = flag.String("chart", "", "file to draw the results in, as SVG")
	extraFlags    = flag.String("flags", "", "more flags for evenkeel, apart by spaces")
	seed          = flag.Uint64("seed", 1, "seed of the burst's workloads and of the pauses between pods")

	patience     = flag.Duration("patience", time.Minute, "time that the peer gets to start, and to answer one pod")
	trials       = flag.Int("trials", 10, "most pods to time one by one")
	burstPods    = flag.Int("pods", 1000, "pods in the burst")
	plainOnly    = flag.Bool("plain", false, "give the burst's pods no rules and no GPUs")
	bootTime     = flag.Duration("boot", 20*time.Second, "time that a node of the burst takes to register")
	bootTaint    = flag.String("boot-taint", "", "key of a taint with which the burst's nodes register, for evenkeel alone")
	limit        = flag.Duration("limit", 3*time.Minute, "time after which a burst is cut off")
	stepTime     = flag.Duration("step", time.Minute, "length of each step of the tide")
	restSteps    = flag.Int("rest", 4, "steps without a change at the tide's end")
	unneededTime = flag.Duration("unneeded", 10*time.Second, "time after which a node may be removed in the tide")
	nodes        = flag.Int("nodes", 1000, "nodes of the settled cluster, each with 30 pods")
	window       = flag.Duration("window", 30*time.Second, "time over which the settled cluster's CPU is taken")
)

func TestMain(m *testing.M) { harness.Main(m) }

// A scenario prepares what its settings can share, and returns how to measure one of them.
type scenario struct {
	name    string
	prepare func(*testing.B) func(*testing.B, setting) result
}

var scenarios = []scenario{
	{"reaction", func(*testing.B) func(*testing.B, setting) result { return measureReaction }},
	{"burst", func(*testing.B) func(*testing.B, setting) result { return measureBurst }},
	{"tide", func(*testing.B) func(*testing.B, setting) result { return measureTide }},
	{"settled", prepareSettled},
}

// BenchmarkSideBySide runs each scenario once for each setting, so give it -benchtime 1x.
func BenchmarkSideBySide(b *testing.B) {
	contenders := choose(b, "settings", *settingNames, settings, func(s setting) string { return s.name })
	contenders = slices.DeleteFunc(contenders, func(s setting) bool { return !s.program.available() })
	if len(contenders) == 0 {
		b.Fatal("these settings need -peer or -karpenter")
	}
	var all report
	for _, sc := range choose(b, "scenarios", *scenarioNames, scenarios, func(s scenario) string { return s.name }) {
		b.Run(sc.name, func(b *testing.B) {
			measure := sc.prepare(b)
			for _, s := range contenders {
				b.Run(s.name, func(b *testing.B) {
					r := measure(b, s)
					r.scenario, r.setting = sc.name, s.name
					r.show(b)
					all = append(all, r)
				})
			}
		})
	}
	fmt.Print("\n", all.table(), "\n")
	if *chartFile != "" {
		if err := os.WriteFile(*chartFile, []byte(all.chart()), 0o644); err != nil {
			b.Fatal(err)
		}
	}
}

// choose keeps those that a flag's list names, in their own order.
func choose[T any](b *testing.B, flagName, list string, all []T, name func(T) string) (chosen []T) {
	wanted := strings.Split(list, ",")
	var known []string
	for _, one := range all {
		if known = append(known, name(one)); slices.Contains(wanted, name(one)) {
			chosen = append(chosen, one)
		}
	}
	for _, w := range wanted {
		if !slices.Contains(known, w) {
			b.Fatalf("-%s: %q is none of %s", flagName, w, strings.Join(known, ", "))
		}
	}
	return chosen
}
