// Package scenario is a compact notation for simulated clusters. Only tests use it.
//
// A line is a command, a name and key=value options:
//
//	flags --expander=priority
//	group web cpu=4 memory=16Gi zone=a nodes=2 max=10 price=0.2
//	pods api count=6 cpu=3 spread=zone
//
// commands lists them all, and each command's function shows its options.
package scenario

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/resource"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/simulate"
)

// Start is the time at which every scenario begins. What it declares is a day old.
var Start = events.At(time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC))

var longAgo = Start.Add(-24 * time.Hour)

// Cluster is a simulation with an autoscaler, which work only while it runs.
type Cluster struct {
	*simulate.Simulation
	Autoscaler *simulate.Autoscaler
	// History is everything that the planner and the drains have done.
	History []Step

	// standing has the unplaced pods and the staying nodes, each from the last plan that looked at them.
	standing events.Plan
	flags    events.Settings
	// cloudLines has the last cloud command for each group.
	cloudLines map[string]*line
	// devicesHeld counts those that claims hold, by node and driver.
	devicesHeld map[string]int
}

// New returns an empty cluster. The seed orders the scheduler's queue, and breaks its ties.
func New(seed uint64) *Cluster {
	c := &Cluster{Simulation: simulate.New(Start, seed), cloudLines: map[string]*line{}}
	c.flags.Flags = map[string][]string{}
	c.Autoscaler = simulate.NewAutoscaler(c.Simulation)
	c.keepHistory()
	return c
}

// TB is the part of testing.TB that reports a bad scenario.
type TB interface {
	Helper()
	Fatalf(format string, args ...any)
}

// Do carries out commands, and returns what they print.
func (c *Cluster) Do(t TB, script string) string {
	t.Helper()
	var out []string
	for text := range strings.Lines(script) {
		words := strings.Fields(text)
		if len(words) == 0 || strings.HasPrefix(words[0], "#") {
			continue
		}
		l := &line{words: words[1:], used: map[int]bool{}}
		command := commands[words[0]]
		if command == nil {
			t.Fatalf("%q: unknown command", text)
		}
		command(c, l)
		for i, word := range l.words {
			if !l.used[i] {
				l.fail("unknown option %s", word)
			}
		}
		if l.err != nil {
			t.Fatalf("%q: %v", text, l.err)
		}
		out = append(out, l.out...)
	}
	return strings.Join(append(out, ""), "\n")
}

func (c *Cluster) apply(changes events.Changes) { c.Publish(&changes) }

// line is a command's arguments and output.
type line struct {
	words []string
	used  map[int]bool
	named bool // the first word is a name
	out   []string
	err   error
}

func (l *line) fail(format string, args ...any) {
	if l.err == nil {
		l.err = fmt.Errorf(format, args...)
	}
}

func (l *line) print(format string, args ...any) { l.out = append(l.out, fmt.Sprintf(format, args...)) }

func (l *line) name() string {
	if len(l.words) == 0 {
		l.fail("a name is missing")
		return ""
	}
	l.used[0], l.named = true, true
	return l.words[0]
}

// all returns the value of each option with this key.
func (l *line) all(key string) []string {
	var values []string
	for i, word := range l.words {
		if value, ok := strings.CutPrefix(word, key+"="); ok {
			values, l.used[i] = append(values, value), true
		}
	}
	return values
}

func (l *line) text(key, fallback string) string {
	if values := l.all(key); len(values) > 0 {
		return values[len(values)-1]
	}
	return fallback
}

func (l *line) flag(key string) bool {
	for i, word := range l.words {
		if word == key && (i > 0 || !l.named) {
			l.used[i] = true
			return true
		}
	}
	return false
}

// pairs reads options such as label=key:value.
func (l *line) pairs(key string) map[string]string {
	pairs := map[string]string{}
	for _, pair := range l.all(key) {
		k, v, _ := strings.Cut(pair, ":")
		pairs[longKey(k)] = v
	}
	return pairs
}

func parsed[T any](l *line, text string, parse func(string) (T, error)) T {
	value, err := parse(text)
	if err != nil {
		l.fail("%w", err)
	}
	return value
}

func (l *line) number(key string, fallback int) int {
	return parsed(l, l.text(key, strconv.Itoa(fallback)), strconv.Atoi)
}

func (l *line) duration(key, fallback string) time.Duration {
	return parsed(l, l.text(key, fallback), time.ParseDuration)
}

func (l *line) quantity(text string) resource.Quantity {
	return parsed(l, text, resource.ParseQuantity)
}

// longKey spells out the well-known labels and resources.
func longKey(key string) string {
	if long := map[string]string{
		"zone": "topology.kubernetes.io/zone", "host": "kubernetes.io/hostname", "arch": "kubernetes.io/arch",
		"class": "cloud.google.com/compute-class", "gpu": "nvidia.com/gpu", "spot": "cloud.google.com/gke-spot",
		"os": "kubernetes.io/os", "accelerator": "cluster-api/accelerator",
	}[key]; long != "" {
		return long
	}
	return key
}
