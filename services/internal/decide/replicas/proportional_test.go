package replicas

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/reason"
)

func nodes(count int, millicores int64, edits ...func(*events.Node)) []*events.Node {
	n := &events.Node{Ready: true, Allocatable: events.Resources{"cpu": millicores}}
	for _, edit := range edits {
		edit(n)
	}
	return slices.Repeat([]*events.Node{n}, count)
}

func mustParse(t interface{ Fatal(...any) }, text string) Rules {
	rules, err := ParseAnnotation(text)
	if err != nil {
		t.Fatal(err)
	}
	return rules
}

func TestWant(t *testing.T) {
	mixed := slices.Concat(
		nodes(2, 4000),
		nodes(3, 4000, func(n *events.Node) { n.Cordoned = true }),
		nodes(5, 4000, func(n *events.Node) { n.Ready = false }),
		nodes(1, 4000, func(n *events.Node) { n.Labels = map[string]string{"pool": "edge"} }),
	)
	for _, c := range []struct {
		name, rules string
		nodes       []*events.Node
		want        int
	}{
		{"the larger term wins", `{"linear":{"coresPerReplica":8,"nodesPerReplica":3}}`, nodes(10, 4000), 5},
		{"cores are rounded once", `{"linear":{"coresPerReplica":1}}`, nodes(50, 1930), 97},
		{"division is in floating point", `{"linear":{"coresPerReplica":0.7}}`, nodes(21, 1000), 31},
		{"linear never gives zero", `{"linear":{"nodesPerReplica":1,"min":0}}`, nil, 1},
		{"max", `{"linear":{"nodesPerReplica":1,"max":7}}`, nodes(9, 1000), 7},
		{"a second replica beats max", `{"linear":{"coresPerReplica":99,"max":1,"preventSinglePointFailure":true}}`, nodes(2, 1000), 2},
		{"no second replica on one node", `{"linear":{"nodesPerReplica":9,"preventSinglePointFailure":true}}`, nodes(1, 1000), 1},
		{"only usable nodes", `{"linear":{"nodesPerReplica":1}}`, mixed, 3},
		{"all nodes", `{"linear":{"nodesPerReplica":1,"includeUnschedulableNodes":true}}`, mixed, 11},
		{"selected nodes", `{"linear":{"nodesPerReplica":1,"nodeSelector":"pool!=edge"}}`, mixed, 2},
		{"base and factor", `{"linear":{"baseReplicas":2,"replicasPerNode":0.1}}`, nodes(30, 1000), 5},
		{"a factor is exact", `{"linear":{"replicasPerNode":0.07}}`, nodes(100, 1000), 7},
		{"base without nodes", `{"linear":{"baseReplicas":3,"replicasPerCore":0.5}}`, nil, 3},
		{"base is added once", `{"linear":{"baseReplicas":1,"replicasPerCore":0.25,"nodesPerReplica":2}}`, nodes(3, 6000), 6},
		{"rungs in any order", `{"ladder":{"nodesToReplicas":[[9,5],[1,1],[4,3]]}}`, nodes(4, 1000), 3},
		{"below the lowest rung", `{"ladder":{"coresToReplicas":[[50,4],[90,6]]}}`, nodes(1, 1000), 4},
		{"an empty ladder", `{"ladder":{}}`, nodes(4, 1000), 0},
		{"cores per node", `{"ladder":{"nodesToReplicas":[[1,2]],"coresPerNodeToReplicas":[[1,1],[16,4],[17,9]]}}`, nodes(40, 15890), 4},
		{"cores per node without nodes", `{"ladder":{"coresPerNodeToReplicas":[[0,0],[1,1]]}}`, nil, 0},
	} {
		rules := mustParse(t, c.rules)
		if got, why, err := rules.Want(rules.Measure(slices.Values(c.nodes))); got != c.want || err != nil {
			t.Errorf("%s: got %d (%s, %v), want %d", c.name, got, why.Message, err, c.want)
		}
	}
}

func TestBadRulesNameTheField(t *testing.T) {
	for text, want := range map[string]string{
		``:                                    "not valid JSON",
		`[]`:                                  "want a JSON object, not array",
		`{}`:                                  "exactly one key",
		`{"Linear":{}}`:                       "exactly one key",
		`{"linear":{},"ladder":{}}`:           "exactly one key",
		`{"linear":{"baseReplicas":2}}`:       "linear: set one of",
		`{"linear":{"coresPerReplica":-1}}`:   "linear: coresPerReplica must not be negative",
		`{"linear":{"min":1.5}}`:              "linear: min: want int, not number 1.5",
		`{"ladder":{"scaleUpLimit":"half"}}`:  "ladder: scaleUpLimit: want float64, not string",
		`{"ladder":{"scaleUpLimit":0}}`:       "scaleUpLimit must be above 0",
		`{"ladder":{"scaleDownLimit":1.1}}`:   "scaleDownLimit must be above 0",
		`{"ladder":{"nodeSelector":"a b c"}}`: "nodeSelector",

		`{"ladder":{"dampeningPeriodSeconds":-1}}`:             "dampeningPeriodSeconds must not be negative",
		`{"ladder":{"nodesToReplicas":[[1,1],[2,-1]]}}`:        "nodesToReplicas[1]",
		`{"linear":{"nodesPerReplica":1,"max":-1}}`:            "max (-1) is below min (1)",
		`{"linear":{"nodesPerReplica":1,"replicasPerNode":1}}`: "not both",
		`{"ladder":{}}` + strings.Repeat(" ", maxRulesSize):    "longer than",
	} {
		if _, err := ParseAnnotation(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.60s: got %v, want %q", text, err, want)
		}
	}
}

func TestAbsurdCountIsRefused(t *testing.T) {
	if _, _, err := mustParse(t, `{"linear":{"nodesPerReplica":1e-12}}`).Want(Size{Nodes: 1}); err == nil {
		t.Error("a million million replicas were accepted")
	}
}

func TestUnknownFieldIsNoted(t *testing.T) {
	notes := mustParse(t, `{"linear":{"nodesPerReplica":1,"scaleUpLimt":0.5}}`).Notes
	if len(notes) != 1 || notes[0].Message != `unknown field "scaleUpLimt" has no effect` {
		t.Errorf("got %v", notes)
	}
}

func TestStep(t *testing.T) {
	const now = events.Time(100_000)
	for _, c := range []struct {
		fields         string
		from, want, to int
		changed, until events.Time
		code           string
	}{
		{``, 2, 90, 90, now, 0, ""},
		{`"scaleUpLimit":0.5`, 5, 90, 7, 0, 110_000, reason.StepLimit},
		{`"scaleUpLimit":0.29`, 100, 900, 129, 0, 110_000, reason.StepLimit},
		{`"scaleUpLimit":0.1`, 0, 9, 1, 0, 110_000, reason.StepLimit},
		{`"scaleUpLimit":0.5`, 8, 9, 8, 95_000, 105_000, reason.StepLimit},
		{`"scaleUpLimit":0.5`, 8, 9, 9, 90_000, 0, ""},
		{`"scaleUpLimit":0.5`, 8, 1, 1, now, 0, ""},
		{`"scaleDownLimit":0.25,"dampeningPeriodSeconds":60`, 8, 1, 6, 0, 160_000, reason.StepLimit},
		{`"dampeningPeriodSeconds":60`, 8, 9, 8, 41_000, 101_000, reason.Dampened},
		{`"dampeningPeriodSeconds":60`, 8, 1, 1, 40_000, 0, ""},
	} {
		got := mustParse(t, `{"ladder":{`+c.fields+`}}`).Step(c.from, c.want,
			Timing{Now: now, Changed: c.changed, Period: 10 * time.Second})
		if got.To != c.to || got.Held.Code != c.code || got.Held.Until != c.until {
			t.Errorf("%+v: got %+v", c, got)
		}
	}
}

func TestStepsArriveWithinTheirLimits(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		percent, seconds := rapid.IntRange(1, 100).Draw(t, "percent"), rapid.IntRange(0, 30).Draw(t, "dampening")
		rules := mustParse(t, fmt.Sprintf(`{"ladder":{"scaleUpLimit":%de-2,"scaleDownLimit":%[1]de-2,"dampeningPeriodSeconds":%d}}`,
			percent, seconds))
		at, want := rapid.IntRange(0, 300).Draw(t, "from"), rapid.IntRange(0, 300).Draw(t, "want")
		for timing := (Timing{Now: 1, Period: 10 * time.Second}); at != want; {
			step := rules.Step(at, want, timing)
			if moved := max(step.To-at, at-step.To); moved != min(max(1, at*percent/100), max(want-at, at-want)) {
				t.Fatalf("moved from %d to %d", at, step.To)
			}
			at, timing.Changed, timing.Now = step.To, timing.Now, step.Held.Until-1
			if early := rules.Step(at, want, timing); early.To != at {
				t.Fatalf("moved to %d before the timer ended", early.To)
			}
			timing.Now++
		}
	})
}

func FuzzParseAnnotation(f *testing.F) {
	f.Add(`{"linear":{"coresPerReplica":2.5,"min":2,"max":9,"scaleUpLimit":0.5}}`, uint16(3), uint16(4000))
	f.Add(`{"linear":{"baseReplicas":1,"replicasPerNode":1e308,"nodeSelector":"a in (b)"}}`, uint16(9), uint16(1))
	f.Add(`{"ladder":{"nodesToReplicas":[[4],[1,2,3],null],"dampeningPeriodSeconds":5}}`, uint16(0), uint16(0))
	f.Fuzz(func(t *testing.T, text string, count, millicores uint16) {
		rules, err := ParseAnnotation(text)
		if err != nil {
			return
		}
		want, _, err := rules.Want(Size{Nodes: int(count), Millicores: int64(count) * int64(millicores)})
		if err != nil {
			return
		}
		if to := rules.Step(5, want, Timing{}).To; want < 0 || want > math.MaxInt32 || to < min(5, want) || to > max(5, want) {
			t.Errorf("stepped from 5 to %d, wanting %d", to, want)
		}
	})
}

func BenchmarkMeasure5000Nodes(b *testing.B) {
	rules, cluster := mustParse(b, `{"linear":{"nodesPerReplica":1,"nodeSelector":"pool!=edge"}}`), nodes(5000, 4000)
	for b.Loop() {
		rules.Measure(slices.Values(cluster))
	}
}
