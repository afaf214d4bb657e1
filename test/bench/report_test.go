package bench_test

import (
	"encoding/xml"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"evenkeel.dev/evenkeel/test/harness"
)

// measure is one kind of figure. Less is better in all of them.
type measure struct {
	scenario, title, unit string
	// metric names it in the benchmark's output.
	metric string
}

var (
	smallReaction = &measure{"reaction", "Reaction to one pod, small cluster", "s", "reaction-s"}
	largeReaction = &measure{"settled", "Reaction to one pod, large cluster", "s", "reaction-s"}
	burstTime     = &measure{"burst", "Burst: until every pod is bound", "s", "bound-s"}
	burstCPU      = &measure{"burst", "Burst: CPU time", "s", "cpu-s"}
	burstPrice    = &measure{"burst", "Burst: price of the nodes", "an hour", "price/h"}
	tideCost      = &measure{"tide", "Tide: cost", "in all", "cost"}
	tidePrice     = &measure{"tide", "Tide: price at the end", "an hour", "price/h"}
	tideEvictions = &measure{"tide", "Tide: evictions", "in all", "evictions"}
	tidePending   = &measure{"tide", "Tide: time without a node", "pod-seconds", "pending-s"}
	tideCPU       = &measure{"tide", "Tide: CPU time", "s", "cpu-s"}
	settledCPU    = &measure{"settled", "Settled: CPU time", "s a minute", "cpu-s/min"}
	settledMemory = &measure{"settled", "Settled: resident memory", "MiB", "rss-MiB"}
	settledPeak   = &measure{"settled", "Settled: peak memory since the start", "MiB", "peak-MiB"}

	measures = []*measure{
		smallReaction, largeReaction, burstTime, burstCPU, settledCPU, settledMemory, settledPeak, burstPrice,
		tideCost, tidePrice, tideEvictions, tidePending, tideCPU,
	}
)

// result is one setting's figures in one scenario.
type result struct {
	scenario, setting string
	figures           map[*measure]float64
	// cutOff says why it was stopped. Figures are then missing, or at least what they show.
	cutOff  string
	atLeast []*measure
}

func (r *result) set(m *measure, value float64) {
	if r.figures == nil {
		r.figures = map[*measure]float64{}
	}
	r.figures[m] = value
}

func (r result) show(b *testing.B) {
	b.ReportMetric(0, "ns/op")
	for m, value := range r.figures {
		b.ReportMetric(value, m.metric)
	}
	if r.cutOff != "" {
		b.Log("cut off:", r.cutOff)
	}
}

// figure puts one of the figures in words.
func (r result) figure(m *measure) string {
	value, measured := r.figures[m]
	switch {
	case !measured:
		return "cut off"
	case slices.Contains(r.atLeast, m):
		return "over " + round(value, 3)
	}
	return round(value, 3)
}

// ratio is evenkeel's figure over the peer's, or empty if that would mean nothing.
func ratio(own, other result, m *measure) string {
	mine, measured := own.figures[m]
	switch theirs := other.figures[m]; {
	case !measured || own.cutOff != "" || other.setting == ours || theirs <= 0:
		return ""
	case slices.Contains(other.atLeast, m):
		return " (under " + round(mine/theirs, 2) + ")"
	default:
		return " (" + round(mine/theirs, 2) + ")"
	}
}

// round keeps this many significant digits, and writes no exponent.
func round(value float64, digits int) string {
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(value, 'g', digits, 64), 64) // it reads what it wrote
	return strconv.FormatFloat(rounded, 'f', -1, 64)
}

type report []result

func (all report) of(m *measure) report {
	return slices.DeleteFunc(slices.Clone(all), func(r result) bool { return r.scenario != m.scenario })
}

func (all report) find(setting string) (result, bool) {
	if i := slices.IndexFunc(all, func(r result) bool { return r.setting == setting }); i >= 0 {
		return all[i], true
	}
	return result{}, false
}

// table is Markdown, with a column for each setting.
func (all report) table() string {
	var names []string
	for _, s := range settings {
		if _, ran := all.find(s.name); ran {
			names = append(names, s.name)
		}
	}
	var out strings.Builder
	fmt.Fprintf(&out, "| Figure (evenkeel's share of it) | %s |\n|---|%s\n", strings.Join(names, " | "), strings.Repeat("---|", len(names)))
	for _, m := range measures {
		results := all.of(m)
		if len(results) == 0 {
			continue
		}
		own, _ := results.find(ours)
		fmt.Fprintf(&out, "| %s, %s |", m.title, m.unit)
		for _, name := range names {
			if r, ran := results.find(name); ran {
				fmt.Fprintf(&out, " %s%s |", r.figure(m), ratio(own, r, m))
			} else {
				out.WriteString(" failed |")
			}
		}
		out.WriteString("\n")
	}
	for _, r := range all {
		if r.cutOff != "" {
			fmt.Fprintf(&out, "\n- %s, %s, was cut off: %s.", r.scenario, r.setting, r.cutOff)
		}
	}
	return out.String()
}

func TestAPeerThatWasCutOffGivesBoundsOrNothing(t *testing.T) {
	all := report{
		{scenario: "burst", setting: ours, figures: map[*measure]float64{burstTime: 45, burstCPU: 1.234, burstPrice: 60}},
		{scenario: "burst", setting: "tuned", figures: map[*measure]float64{burstTime: 180, burstCPU: 1234, burstPrice: 80},
			cutOff: "3 pods were unbound", atLeast: []*measure{burstTime, burstCPU}},
		{scenario: "burst", setting: "default", cutOff: "it did not start"},
	}
	const want = `| Figure (evenkeel's share of it) | evenkeel | tuned | default |
|---|---|---|---|
| Burst: until every pod is bound, s | 45 | over 180 (under 0.25) | cut off |
| Burst: CPU time, s | 1.23 | over 1230 (under 0.001) | cut off |
| Burst: price of the nodes, an hour | 60 | 80 (0.75) | cut off |

- burst, tuned, was cut off: 3 pods were unbound.
- burst, default, was cut off: it did not start.`
	if err := harness.Equal(all.table(), want); err != nil {
		t.Error(err)
	}

	var svg struct {
		Bars []struct {
			Width float64 `xml:"width,attr"`
		} `xml:"g>rect"`
	}
	if err := xml.Unmarshal([]byte(all.chart()), &svg); err != nil {
		t.Fatal(err)
	}
	if len(svg.Bars) != 4 || svg.Bars[1].Width != 4*svg.Bars[0].Width {
		t.Errorf("the bars are %v; want two for each of time and CPU, and those of time as 1 to 4", svg.Bars)
	}
}
