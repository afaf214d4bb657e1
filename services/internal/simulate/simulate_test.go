package simulate_test

import (
	"encoding/json"
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/simulate/scenario"
)

// trace carries out a script, and then tells what happens to pods and orders during a time.
func trace(t *testing.T, script string, length time.Duration) string {
	c := scenario.New(1)
	c.Do(t, script)
	var lines strings.Builder
	began := c.Now
	tell := func(what ...any) {
		fmt.Fprint(&lines, "\n", c.Now.Sub(began).Truncate(time.Second), " ", strings.ReplaceAll(fmt.Sprint(what...), "default/", ""))
	}
	c.Follow(func(body events.Body) {
		switch b := body.(type) {
		case *events.Outcome:
			tell(b.Result)
		case *events.Changes:
			for _, pod := range b.Pods {
				switch {
				case pod.GoneBy != 0:
					tell(pod.Name, " stops")
				case pod.Node != "" && !pod.Unstarted:
					tell(pod.Name, " runs on ", pod.Node)
				case pod.NominatedNode != "":
					tell(pod.Name, " is nominated for ", pod.NominatedNode)
				}
			}
		}
	})
	c.Run(length)
	return lines.String()
}

const drainOfWeb = `
	flags --scale-down-unneeded-time=0s
	group web nodes=1
	group spare nodes=1 min=1
`

func TestWhatBecomesOfPods(t *testing.T) {
	for name, test := range map[string]struct{ script, want string }{
		"a node registers before it is Ready": {`
			group web boot=30s ready=20s
			pods api`, `
			0s applied
			30s api-1 is nominated for web-1
			50s api-1 runs on web-1`},
		"the important pod is tried first": {`
			group web nodes=1 max=1
			pods batch count=5 cpu=3
			pods vital cpu=3 priority=5 never-preempts`, `
			0s vital-6 runs on web-1`},
		"a nomination holds room": {`
			group web nodes=1 max=1
			pods others count=5 cpu=3
			pods chosen cpu=3 nominated=web-1 steered`, `
			0s chosen-6 runs on web-1`},
		"preemption takes the least important victims, and waits for their end": {`
			group web nodes=2 max=2
			kubelets stop=10s
			pods batch cpu=3 priority=1 on=web-1
			pods filler count=3 cpu=1 priority=-20 on=web-2 owner=none
			pods vital cpu=1500m priority=5`, `
			0s filler-4 stops
			0s vital-5 is nominated for web-2
			10s vital-5 runs on web-2`},
		"preemption takes no victim while a less important pod of another node refuses the pod": {`
			group web nodes=2 max=2 zone=a
			pods shy cpu=100m apart=zone:vital on=web-1
			pods big cpu=3 priority=9 on=web-1
			pods filler cpu=3 on=web-2
			pods vital cpu=2 priority=5`, ``},
		"a ReplicaSet replaces a pod at once, and a StatefulSet after its end": {drainOfWeb + `
			kubelets stop=20s
			pods api on=web-1
			pods db owner=StatefulSet on=web-1`, `
			5s evicting
			5s api-1 stops
			5s db-2 stops
			5s api-3 runs on spare-1
			25s db-2 runs on spare-1
			27s applied`},
		"a budget lets the next pod go once the successor runs": {drainOfWeb + `
			kubelets start=40s
			budget api allows=1
			pods api count=2 on=web-1`, `
			5s evicting
			5s api-1 stops
			45s api-3 runs on spare-1
			45s api-2 stops
			47s applied
			1m25s api-4 runs on spare-1`},
		"a drain fails if that takes too long": {drainOfWeb + `
			kubelets start=1h
			budget api allows=1
			pods api count=2 on=web-1`, `
			5s evicting
			5s api-1 stops
			2m5s failed`},
		"a drain is refused if a pod has landed on its node": {drainOfWeb + `
			run 1s
			pods late on=web-1`, `
			4s evicting
			4s refused`},
		"drains take turns": {`
			flags --scale-down-unneeded-time=0s --max-drain-parallelism=1
			group web nodes=2
			group spare nodes=1 min=1
			kubelets stop=20s
			pods api on=web-1,web-2`, `
			5s evicting
			5s api-1 stops
			5s api-3 runs on spare-1
			25s evicting
			25s api-2 stops
			25s api-4 runs on spare-1
			27s applied
			47s applied`},
		"the scheduler avoids a node that is unneeded": {`
			group web nodes=1
			group spare nodes=1 min=1 full
			run 5s
			pods api`, `
			0s api-2 runs on spare-1`},
	} {
		if diff := cmp.Diff(strings.ReplaceAll(test.want, "\t", ""), trace(t, test.script, 3*time.Minute)); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
}

// tide is a cluster whose workloads rise and fall, each at its own times.
func tide(t testing.TB, seed uint64, workloads, peak int, step time.Duration) *scenario.Cluster {
	c := scenario.New(seed)
	c.Do(t, "daemon agent\nkubelets start=5s stop=10s")
	for _, zone := range []string{"a", "b", "c"} {
		c.Do(t, fmt.Sprintf("group compute-%s zone=%[1]s type=compute cpu=16 memory=32Gi price=0.68 max=999 jitter=20s", zone))
		c.Do(t, fmt.Sprintf("group general-%s zone=%[1]s type=general cpu=16 memory=64Gi price=0.8 max=999 jitter=20s", zone))
	}
	for i := range workloads {
		name, rule := fmt.Sprint("app", i), []string{"", "spread=zone", "", fmt.Sprint("priority=", i%3)}[i%4]
		var scale func()
		scale = func() {
			want := int(float64(peak) * (0.7 - 0.3*math.Cos(c.Now.Sub(scenario.Start).Hours()*math.Pi/12)) * (0.9 + c.Random.Float64()/5))
			if have := len(c.PodsOf(name)); want > have {
				c.Do(t, fmt.Sprintf("pods %s count=%d cpu=%dm memory=%dGi age=0s %s", name, want-have, 250+i%4*150, 1+i%2, rule))
			} else {
				c.Do(t, fmt.Sprintf("delete %s count=%d", name, have-want))
			}
			c.After(step, scale)
		}
		c.After(step*time.Duration(i)/time.Duration(workloads), scale)
	}
	return c
}

func TestASeedDecidesEverything(t *testing.T) {
	logOf := func(seed uint64) string {
		var log strings.Builder
		c := tide(t, seed, 8, 60, 20*time.Minute)
		c.Follow(func(body events.Body) {
			if err := json.NewEncoder(&log).Encode([]any{c.Now, body}); err != nil {
				t.Fatal(err)
			}
		})
		c.Run(24 * time.Hour)
		return log.String()
	}
	first := logOf(1)
	if !strings.Contains(first, `"evicting"`) {
		t.Error("no node was drained")
	}
	if first != logOf(1) || first == logOf(2) {
		t.Error("one seed gives two runs, or two seeds one")
	}
}

func TestAQuietClusterIsNotPlannedFor(t *testing.T) {
	c := scenario.New(1)
	c.Do(t, "group web\npods api cpu=3\nrun 1h")
	c.Autoscaler.OnPlan = func(made *events.Plan) { t.Errorf("a plan is made after %s", made.Time.Sub(scenario.Start)) }
	c.Run(1000 * time.Hour)
}

// One of 60 workloads is scaled every 15 seconds.
func BenchmarkADayOf200Nodes(b *testing.B) {
	var plans, nodes int
	scenario.Measure(b, func() {
		c := tide(b, 1, 60, 70, 15*time.Minute)
		c.Autoscaler.OnPlan = func(*events.Plan) { plans, nodes = plans+1, max(nodes, len(c.Nodes)) }
		c.Run(24 * time.Hour)
	})
	b.ReportMetric(float64(plans)/float64(b.N), "plans/op")
	b.ReportMetric(float64(nodes), "most-nodes")
}

// Each victim's replacement takes the zone's other node, and keeps the important pod out of the zone again.
func TestTimePassesWhileAPodPreemptsInVain(t *testing.T) {
	c := scenario.New(1)
	c.Do(t, "group a zone=a cpu=8 nodes=2 min=2 max=2\npods low cpu=6 apart=zone:high")
	c.Run(time.Second)
	c.Do(t, "pods high cpu=6 priority=9")
	victims := 0
	c.Follow(func(body events.Body) {
		if changes, ok := body.(*events.Changes); ok && len(changes.Pods) == 1 && changes.Pods[0].GoneBy != 0 {
			if victims++; victims > 11 {
				t.Fatal("more than one pod a second is preempted")
			}
		}
	})
	if c.Run(10 * time.Second); victims < 2 {
		t.Errorf("%d pods were preempted, so the scheduler did not go round", victims)
	}
}
