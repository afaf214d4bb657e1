// Package scheduler_test compares evenkeel's verdict on whether a pod fits a
// node with that of the real kube-scheduler, on random clusters.
package scheduler_test

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"evenkeel.dev/evenkeel/test/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

// judge names the scheduler that is asked, and that never binds.
const judge = "judge"

// tally is what the trials of one rule have shown.
type tally struct{ pairs, deciding int }

// EVENKEEL_SCHEDULER_SEEDS=FIRST-LAST tries other clusters, one for each seed.
func TestFitAgreesWithTheScheduler(t *testing.T) {
	var first, last uint64
	if _, err := fmt.Sscanf(cmp.Or(os.Getenv("EVENKEEL_SCHEDULER_SEEDS"), "1-3"), "%d-%d", &first, &last); err != nil {
		t.Fatalf("EVENKEEL_SCHEDULER_SEEDS is not FIRST-LAST: %v", err)
	}
	program := harness.Bare(t).Build("verdicts", "./services/internal/simulate/verdicts")
	tallies := map[string]tally{}
	for seed := first; seed <= last; seed++ {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			c := harness.Bare(t)
			w := newWorld(c, seed)
			trials := w.trials()
			theirs, ours := askScheduler(c), askEvenkeel(c, program)
			for _, trial := range trials {
				sum := tallies[trial.rule]
				for _, pod := range trial.pods {
					sum.pairs += len(w.nodes)
					compare(t, w, trial.rule, pod, theirs[nameOf(pod)], ours[nameOf(pod)])
				}
				sum.deciding += trial.decided(w.nodes, theirs)
				tallies[trial.rule] = sum
			}
		})
	}
	total := 0
	for _, name := range slices.Sorted(maps.Keys(tallies)) {
		total += tallies[name].pairs
		t.Logf("%-32s %6d pairs, decided %d", name, tallies[name].pairs, tallies[name].deciding)
		if tallies[name].deciding == 0 {
			t.Errorf("%s was never the deciding rule; try more seeds", name)
		}
	}
	t.Logf("%d pairs in all", total)
}

func nameOf(pod *corev1.Pod) string { return pod.Namespace + "/" + pod.Name }

// verdict is the scheduler's on one pod.
type verdict struct {
	passed  []string
	message string
}

// decided counts the nodes on which the trial's rule made the difference, in the scheduler's own view.
func (t trial) decided(nodes []string, verdicts map[string]verdict) (n int) {
	passes := func(pod *corev1.Pod, node string) bool { return slices.Contains(verdicts[nameOf(pod)].passed, node) }
	for _, node := range nodes {
		without := len(t.pods) == 1 || passes(t.pods[1], node)
		if passes(t.pods[0], node) != without {
			n++
		}
	}
	return n
}

func compare(t *testing.T, w *world, rule string, pod *corev1.Pod, theirs verdict, ours map[string]string) {
	t.Helper()
	var disputes []string
	for _, node := range w.nodes {
		code, judged := ours[node]
		if passed := slices.Contains(theirs.passed, node); !judged || passed != (code == "") {
			disputes = append(disputes, fmt.Sprintf("%s: the scheduler passes it: %t; evenkeel objects: %q", node, passed, code))
		}
	}
	if len(disputes) > 0 {
		text, err := yaml.Marshal(pod)
		t.Errorf("%s:\n%s\n%s\n%s%v", rule, strings.Join(disputes, "\n"), theirs.message, text, err)
	}
}

// askScheduler starts a scheduler only now, so that its caches hold the whole
// cluster. An extender sees the nodes that passed every filter, and rejects them
// all, so that one pod's verdict cannot change another's.
func askScheduler(c *harness.Cluster) map[string]verdict {
	var passed sync.Map
	extender := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var question struct {
			Pod       corev1.Pod
			NodeNames []string
		}
		if err := json.NewDecoder(r.Body).Decode(&question); err != nil {
			return // The scheduler was stopped.
		}
		passed.Store(nameOf(&question.Pod), question.NodeNames)
		fmt.Fprint(w, `{"NodeNames": []}`)
	}))
	c.T.Cleanup(extender.Close)
	c.StartScheduler(fmt.Sprintf(`
percentageOfNodesToScore: 100
profiles: [{schedulerName: %s, plugins: {multiPoint: {disabled: [{name: DefaultPreemption}]}}}]
extenders: [{urlPrefix: %q, filterVerb: filter, nodeCacheCapable: true, httpTimeout: 1m}]
`, judge, extender.URL))

	verdicts := map[string]verdict{}
	c.Eventually("the scheduler has tried every pod", func() error {
		for _, pod := range c.Pods("") {
			if pod.Spec.NodeName != "" {
				continue
			}
			if len(pod.Status.Conditions) == 0 {
				return fmt.Errorf("%s is untried", pod.Name)
			}
			seen, _ := passed.Load(nameOf(&pod))
			nodes, _ := seen.([]string)
			verdicts[nameOf(&pod)] = verdict{nodes, pod.Status.Conditions[0].Message}
		}
		return nil
	})
	return verdicts
}

// askEvenkeel returns its objection to each node, by pod, from a dump of the cluster.
func askEvenkeel(c *harness.Cluster, program string) (objections map[string]map[string]string) {
	c.Must(json.Unmarshal(runOnDump(c, program), &objections))
	return objections
}

func runOnDump(c *harness.Cluster, program string, args ...string) []byte {
	var dump bytes.Buffer
	for _, path := range []string{
		"/api/v1/namespaces", "/api/v1/nodes", "/api/v1/pods", "/api/v1/persistentvolumes", "/api/v1/persistentvolumeclaims",
		"/apis/storage.k8s.io/v1/storageclasses", "/apis/storage.k8s.io/v1/csinodes",
		"/apis/storage.k8s.io/v1/csidrivers", "/apis/storage.k8s.io/v1/csistoragecapacities",
		"/apis/resource.k8s.io/v1/deviceclasses", "/apis/resource.k8s.io/v1/resourceslices", "/apis/resource.k8s.io/v1/resourceclaims",
	} {
		list, err := c.Kube.Discovery().RESTClient().Get().AbsPath(path).DoRaw(c.T.Context())
		c.Must(err)
		dump.Write(list)
	}
	cmd := exec.CommandContext(c.T.Context(), program, args...)
	cmd.Stdin, cmd.Stderr = &dump, c.T.Output()
	output, err := cmd.Output()
	c.Must(err)
	return output
}
