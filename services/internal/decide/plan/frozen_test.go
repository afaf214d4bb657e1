package plan_test

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"evenkeel.dev/evenkeel/services/internal/decide/plan"
	"evenkeel.dev/evenkeel/services/internal/simulate/scenario"
)

// digests holds one hash for each run, of all its plans, checkpoints and previews.
type digests struct {
	t     *testing.T
	lines []string
}

func (d *digests) add(name string, c *scenario.Cluster) {
	hash := sha256.New()
	out := json.NewEncoder(hash)
	if folder := os.Getenv("FROZEN_DUMP"); folder != "" {
		file, err := os.Create(filepath.Join(folder, fmt.Sprint(len(d.lines))))
		if err != nil {
			d.t.Fatal(err)
		}
		defer file.Close()
		out = json.NewEncoder(io.MultiWriter(hash, file))
	}
	for _, step := range c.History {
		var memory map[string]json.RawMessage // so that the order of its fields does not count
		if step.Plan != nil && json.Unmarshal(step.Memory, &memory) != nil {
			d.t.Fatalf("a bad checkpoint: %s", step.Memory)
		}
		if err := errors.Join(out.Encode(step.Plan), out.Encode(memory)); err != nil {
			d.t.Fatal(err)
		}
	}
	if err := out.Encode(plan.Preview(c.State, c.Now)); err != nil {
		d.t.Fatal(err)
	}
	d.lines = append(d.lines, fmt.Sprintf("%d %s %x", len(d.lines), name, hash.Sum(nil)[:8]))
}

// The hashes show that a change to the planner's structure has changed no decision.
func TestDecisionsAreAsFrozen(t *testing.T) {
	d := &digests{t: t}
	d.scenarios("")
	d.scenarios("flags --dry-run=true\n")
	for _, profile := range profiles {
		for seed := range uint64(2) {
			d.day(seed, profile)
			d.shrink(seed, profile)
		}
	}
	for seed := range uint64(8) {
		d.burst(seed)
	}
	for seed := range 400 {
		c := rapid.Custom(randomCluster).Example(seed)
		c.Do(t, "flags --autoscaling-profile="+profiles[seed%2])
		d.add("random", c)
		c.Run(40 * time.Minute)
		c.Do(t, "delete w0")
		d.add("random, shrinking", c)
		c.Run(40 * time.Minute)
		d.add("random, at rest", c)
	}
	for seed := range 60 {
		c := rapid.Custom(func(t *rapid.T) *scenario.Cluster {
			return steeredBurst(t, "", "spread=zone", "apart=host", "spread=host")
		}).Example(seed)
		c.Run(10 * time.Minute)
		d.add("steered", c)
	}
	large := scenario.Generate(t, 500, 300)
	large.Plan()
	addManyPods(t, large, 20, true)
	large.Plan()
	d.add("large", large)

	got := strings.Join(d.lines, "\n") + "\n"
	const path = "testdata/frozen.sum"
	if _, err := os.Stat(path); errors.Is(err, os.ErrNotExist) {
		t.Fatal("the hashes were missing, and are written now: ", os.WriteFile(path, []byte(got), 0o644))
	}
	want, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	for i, line := range strings.Split(strings.TrimSpace(string(want)), "\n") {
		if i >= len(d.lines) || line != d.lines[i] {
			t.Errorf("changed: %s", line)
		}
	}
}

func (d *digests) scenarios(first string) {
	files, _ := filepath.Glob("testdata/*.txt")
	for _, file := range files {
		content, err := os.ReadFile(file)
		if err != nil {
			d.t.Fatal(err)
		}
		var c *scenario.Cluster
		var name string
		for block := range strings.SplitSeq(strings.TrimSpace(string(content)), "\n\n") {
			commands, _, _ := strings.Cut(block, "\n----")
			if rest, starts := strings.CutPrefix(commands, "== "); starts {
				name, commands, _ = strings.Cut(rest, "\n")
				c = scenario.New(1)
			} else if first != "" {
				continue // it may name a node that a dry run has not bought
			}
			c.Do(d.t, first+commands)
			d.add(name, c)
		}
	}
}

func (d *digests) day(seed uint64, profile string) {
	c := pricedCluster(d.t, seed, profile)
	load := randomWorkloads(rand.New(rand.NewPCG(seed, 1)), 10, 30, "", "spread=zone", "", "apart=host", "safe=false", "spread=host")
	for hour := range 24 {
		for _, w := range load {
			w.scale(d.t, c, int(float64(w.peak)*(0.6-0.4*math.Cos(float64(hour)*math.Pi/6))))
		}
		c.Run(time.Hour)
	}
	d.add("day", c)
}

func (d *digests) shrink(seed uint64, profile string) {
	c := pricedCluster(d.t, seed, profile)
	load := randomWorkloads(rand.New(rand.NewPCG(seed, 2)), 20, 60, "", "spread=zone", "", "apart=host", "")
	for _, share := range []int{10, 4} {
		for _, w := range load {
			w.scale(d.t, c, w.peak*share/10)
		}
		d.add("shrink, before", c)
		c.Run(3 * time.Hour)
	}
	d.add("shrink", c)
}

func (d *digests) burst(seed uint64) {
	c, random := pricedCluster(d.t, seed, "balanced"), rand.New(rand.NewPCG(seed, 3))
	load := randomWorkloads(random, 12, 60, "", "spread=zone", "", "spread=zone", "apart=host")
	for step := range 20 {
		for _, w := range load {
			w.scale(d.t, c, max(len(c.PodsOf(w.name)), w.peak*(step+random.IntN(2))/20))
		}
		c.Run(time.Second)
	}
	c.Run(5 * time.Minute)
	d.add("burst", c)
}
