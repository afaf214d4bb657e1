package pack

import (
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

const testEffort = 20_000_000

func randomProblem(r *rand.Rand, items, mostEach, bins int) Problem {
	p := Problem{Effort: testEffort}
	for range bins {
		cpu := int64(4) << r.IntN(3)
		memory := cpu << r.IntN(4)
		p.Bins = append(p.Bins, Bin{Room: []int64{110, cpu*1000 - 200, memory * 1000}, Cost: (cpu*30 + memory*4) * int64(90+r.IntN(20))})
	}
	for range items {
		cpu := int64(100 + r.IntN(3500))
		item := Item{Size: []int64{1, cpu, cpu << r.IntN(4) / 2}, Count: 1 + r.IntN(mostEach), PerBin: max(r.IntN(8)-5, 0)}
		for range bins {
			item.Allowed = append(item.Allowed, r.IntN(6) > 0)
		}
		p.Items = append(p.Items, item)
	}
	clash := r.IntN(3 * items)
	p.Conflict = func(a, b int) bool { return a+b == clash }
	return p
}

// holds is the naive test of one bin's contents.
func holds(p Problem, bin int, items []int) bool {
	room := slices.Clone(p.Bins[bin].Room)
	counts := map[int]int{}
	for _, i := range items {
		item := p.Items[i]
		counts[i]++
		if !item.Allowed[bin] || item.PerBin > 0 && counts[i] > item.PerBin {
			return false
		}
		for other := range counts {
			if other != i && p.Conflict(i, other) {
				return false
			}
		}
		for d, size := range item.Size {
			room[d] -= size
		}
	}
	return slices.Min(room) >= 0
}

// packable lists every single item that some bin can hold.
func packable(p Problem) []int {
	var singles []int
	for i, item := range p.Items {
		for bin := range p.Bins {
			if holds(p, bin, []int{i}) {
				singles = append(singles, slices.Repeat([]int{i}, item.Count)...)
				break
			}
		}
	}
	return singles
}

// cheapest is the oracle: it tries every way to split the items into bins.
func cheapest(p Problem) int64 {
	singles := packable(p)
	best := make([]int64, 1<<len(singles))
	for set := 1; set < len(best); set++ {
		var items []int
		for i, item := range singles {
			if set>>i&1 == 1 {
				items = append(items, item)
			}
		}
		best[set] = math.MaxInt32
		for bin := range p.Bins {
			if holds(p, bin, items) {
				best[set] = min(best[set], p.Bins[bin].Cost)
			}
		}
		for part := (set - 1) & set; part > 0; part = (part - 1) & set {
			best[set] = min(best[set], best[part]+best[set^part])
		}
	}
	return best[len(best)-1]
}

type failer interface{ Fatalf(string, ...any) }

// audit fails unless the patterns are a legal packing, and returns its cost and size.
func audit(t failer, p Problem, patterns []Pattern) (cost int64, packed int) {
	counts, limits := make([]int, len(p.Items)), slices.Clone(p.Limits)
	for _, pattern := range patterns {
		var items []int
		for _, h := range pattern.Holds {
			items = append(items, slices.Repeat([]int{h.Item}, h.Count)...)
			if counts[h.Item] += h.Count * pattern.Times; counts[h.Item] > p.Items[h.Item].Count {
				t.Fatalf("item %d is packed too often", h.Item)
			}
		}
		if len(items) == 0 || pattern.Times < 1 || !holds(p, pattern.Bin, items) {
			t.Fatalf("illegal pattern %+v", pattern)
		}
		for l := range limits {
			if limits[l] -= p.Bins[pattern.Bin].Uses[l] * int64(pattern.Times); limits[l] < 0 {
				t.Fatalf("limit %d is passed", l)
			}
		}
		cost += p.Bins[pattern.Bin].Cost * int64(pattern.Times)
		packed += len(items) * pattern.Times
	}
	return cost, packed
}

func TestSmallProblemsCostWhatTheOracleFinds(t *testing.T) {
	for seed := range uint64(400) {
		p := randomProblem(rand.New(rand.NewPCG(seed, 0)), 1+int(seed%4), 10/(1+int(seed%4)), 2+int(seed%3))
		cost, packed := audit(t, p, Solve(p))
		if want := cheapest(p); cost != want || packed != len(packable(p)) {
			t.Errorf("seed %d: %d items for %d, want %d for %d", seed, packed, cost, len(packable(p)), want)
		}
	}
}

func TestPackingsAreLegalCompleteAndRepeatable(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		r := rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0))
		p := randomProblem(r, rapid.SampledFrom([]int{1, 5, 20, 200}).Draw(t, "items"), 40, 1+r.IntN(5))
		p.Effort = rapid.SampledFrom([]int{0, 1000, 1_000_000}).Draw(t, "effort")
		limited := rapid.Bool().Draw(t, "limited")
		if limited {
			p.Limits = []int64{r.Int64N(20), r.Int64N(200)}
			for b := range p.Bins {
				p.Bins[b].Uses = map[int]int64{0: int64(b % 2), 1: p.Bins[b].Room[1] / 1000}
			}
		}
		patterns := Solve(p)
		if _, packed := audit(t, p, patterns); !limited && packed != len(packable(p)) {
			t.Fatalf("packed %d of %d", packed, len(packable(p)))
		}
		if !reflect.DeepEqual(patterns, Solve(p)) {
			t.Fatalf("a second run differs")
		}
	})
}

func TestALimitOnBinsBuysTheLargerOne(t *testing.T) {
	p := Problem{
		Items:  []Item{{Size: []int64{1}, Count: 6, Allowed: []bool{true, true}}},
		Bins:   []Bin{{Room: []int64{2}, Cost: 1, Uses: map[int]int64{0: 1}}, {Room: []int64{6}, Cost: 9, Uses: map[int]int64{0: 1}}},
		Limits: []int64{1}, Effort: testEffort, Conflict: func(int, int) bool { return false },
	}
	if cost, packed := audit(t, p, Solve(p)); cost != 9 || packed != 6 {
		t.Errorf("packed %d for %d, want 6 for 9", packed, cost)
	}
}

func BenchmarkSolve(b *testing.B) {
	p := randomProblem(rand.New(rand.NewPCG(1, 0)), 112, 140, 27)
	p.Effort = 200_000_000
	var cost int64
	for b.Loop() {
		cost, _ = audit(b, p, Solve(p))
	}
	b.ReportMetric(float64(cost), "cost")
}
