package faults_test

import (
	"encoding/json"
	"fmt"
	"hash/crc32"
	"log/slog"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"evenkeel.dev/evenkeel/services/internal/kube"
	"evenkeel.dev/evenkeel/services/internal/service/async"
)

// invariant names a promise by the way in which it is broken.
type invariant string

const (
	boughtTwice      invariant = "bought twice"
	limitPassed      invariant = "limit passed"
	budgetBroken     invariant = "budget broken"
	protectionBroken invariant = "protection broken"
	undrained        invariant = "undrained machine ended"
	leftBehind       invariant = "left behind"
	twoWriters       invariant = "two writers"
	notReplayed      invariant = "not replayed"
	noRest           invariant = "no rest"

	drainMark = "evenkeel.dev/drain"
	// mostWrites is several times what a history takes.
	mostWrites = 10_000
)

// verdict is what a history's process reports.
type verdict struct {
	Violations []string
	// Counts are of faults by kind, and of what the services did.
	Counts map[string]int
	// Digest sums up every change in the API server and every event in the log, each with its time to the nanosecond.
	Digest uint32
}

func (v *verdict) digest(at time.Time, what string) {
	v.Digest = crc32.Update(v.Digest, crc32.IEEETable, fmt.Append(nil, at.UnixNano(), what))
}

// witness sees every change that the API server makes, and checks at once those that need no plan to be judged.
type witness struct {
	logger *slog.Logger
	// changed has a token after each change.
	changed chan struct{}

	mu sync.Mutex
	verdict
	cluster   cluster
	purchases []purchase
	demands   []demand
	// disruptions are the evictions and the ends of machines.
	disruptions []moment
	// dismissed are the pods that their ReplicaSets have ended, and pinned those that were protected before their node's drain began.
	dismissed, pinned map[string]bool
	lastWrite         time.Time
}

func newWitness(logger *slog.Logger) *witness {
	return &witness{
		logger: logger.With("part", "witness"), changed: make(chan struct{}, 1), verdict: verdict{Counts: map[string]int{}},
		dismissed: map[string]bool{}, pinned: map[string]bool{},
	}
}

func (w *witness) locked(do func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	do()
}

func (w *witness) snapshot() (c cluster) {
	w.locked(func() { c = w.cluster })
	return c
}

func (w *witness) count(what string)  { w.locked(func() { w.Counts[what]++ }) }
func (w *witness) dismiss(pod string) { w.locked(func() { w.dismissed[pod] = true }) }

func (w *witness) fault(kind, what string) {
	w.logger.Warn("FAULT " + kind + ": " + what)
	w.count("faults")
	w.count("faults: " + kind)
}

func (w *witness) wrote(replica, write string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	// Work takes no virtual time, so a loop without a pause would never end.
	if w.Counts["writes"]++; w.Counts["writes"] > mostWrites {
		panic(fmt.Sprintf("%s: %s keeps writing: %s", noRest, replica, write))
	}
	if !strings.HasPrefix(write, "publish") {
		w.logger.Info(write, "replica", replica)
		w.lastWrite = time.Now()
	}
}

func (w *witness) complain(broken invariant, format string, args ...any) {
	w.locked(func() { w.violation(broken, format, args...) })
}

func (w *witness) violation(broken invariant, format string, args ...any) {
	what := fmt.Sprintf("%s: %s (found at %s)", broken, fmt.Sprintf(format, args...), time.Now().Format(time.TimeOnly))
	w.logger.Error(what)
	w.Violations = append(w.Violations, what)
}

func (w *witness) observe(before, after *unstructured.Unstructured) {
	w.mu.Lock()
	defer w.mu.Unlock()
	either := after
	if after == nil {
		either = before
	}
	kind, name, was := either.GetKind(), either.GetName(), w.cluster
	w.cluster.apply(kind, name, after)
	w.digest(time.Now(), kind+" "+name)
	switch kind {
	case "Pod":
		w.sawPod(was.pods[name], w.cluster.pods[name])
	case "Node":
		w.sawNode(was.nodes[name], w.cluster.nodes[name])
	case "Machine":
		w.sawMachine(before, after)
	case "MachineDeployment":
		w.sawGroup(name, before, after)
	case "Lease", "Event":
		return
	}
	async.Signal(w.changed)
}

func isDraining(n *corev1.Node) bool { return n != nil && n.Annotations[drainMark] != "" }

func drainOrder(n *corev1.Node) string {
	var mark struct{ Order string }
	_ = json.Unmarshal([]byte(n.Annotations[drainMark]), &mark) // most nodes have none
	return mark.Order
}

func (w *witness) sawPod(before, after *corev1.Pod) {
	// A terminating pod still fills its node.
	isBatch := func(p *corev1.Pod) bool { return p.Labels["app"] == batch }
	if pods := len(keep(byName(w.cluster.pods), isBatch)); len(w.demands) == 0 || w.demands[len(w.demands)-1].pods != pods {
		w.demands = append(w.demands, demand{time.Now(), pods})
	}
	if before == nil || before.DeletionTimestamp != nil {
		return
	}
	if after != nil && after.DeletionTimestamp == nil {
		if after.Annotations[safeToEvict] == "false" && !isDraining(w.cluster.nodes[after.Spec.NodeName]) {
			w.pinned[after.Name] = true
		}
		if kube.SupersededIn(before) != kube.SupersededIn(after) {
			w.logger.Info("surge", "pod", after.Name, "node", after.Spec.NodeName, "superseded", kube.SupersededIn(after) != "")
			w.Counts["surges begun or undone"]++
		}
		return
	}
	if !w.dismissed[before.Name] {
		w.sawEviction(before)
	}
}

// sawEviction judges the end of a pod that its ReplicaSet still wanted.
func (w *witness) sawEviction(pod *corev1.Pod) {
	w.logger.Info("evicted", "pod", pod.Name, "node", pod.Spec.NodeName)
	w.Counts["evictions"]++
	w.disruptions = append(w.disruptions, moment{time.Now(), w.cluster})
	app := pod.Labels["app"]
	switch ready := len(keep(w.cluster.podsOf(app), isReady)); {
	case w.pinned[pod.Name]:
		w.violation(protectionBroken, "%s was not safe to evict", pod.Name)
	case app == lone && isReady(pod) && ready == 0:
		w.violation(protectionBroken, "%s went before it had a successor", pod.Name)
	case app == guarded && isReady(pod) && ready < guardedPods-1:
		w.violation(budgetBroken, "%s went, which leaves %d ready", pod.Name, ready)
	}
}

func (w *witness) sawNode(before, after *corev1.Node) {
	if isDraining(before) == isDraining(after) || after == nil {
		return
	}
	w.logger.Info("drain", "node", after.Name, "order", drainOrder(after))
}

func (w *witness) sawMachine(before, after *unstructured.Unstructured) {
	if before == nil || before.GetDeletionTimestamp() != nil || after != nil && after.GetDeletionTimestamp() == nil {
		return
	}
	w.logger.Info("ended", "machine", before.GetName())
	w.Counts["machines ended"]++
	w.disruptions = append(w.disruptions, moment{time.Now(), w.cluster})
	// A machine is named as its node is.
	if pods := keep(w.cluster.podsOn(before.GetName()), func(p *corev1.Pod) bool { return p.DeletionTimestamp == nil }); len(pods) > 0 {
		w.violation(undrained, "%s, which runs %s", before.GetName(), pods[0].Name)
	}
}

func (w *witness) sawGroup(name string, before, after *unstructured.Unstructured) {
	switch _, declared := maximums[name]; {
	case after == nil:
		w.logger.Info("deleted", "group", name)
		w.Counts["groups deleted"]++
		if declared || sizeOf(before) > 0 {
			w.violation(undrained, "group %s was deleted, with a size of %d", name, sizeOf(before))
		}
	case before == nil || sizeOf(before) == sizeOf(after):
	case sizeOf(after) < sizeOf(before):
		w.logger.Info("shrunk", "group", name, "to", sizeOf(after))
	default:
		w.logger.Info("grown", "group", name, "from", sizeOf(before), "to", sizeOf(after))
		w.Counts["nodes bought"] += sizeOf(after) - sizeOf(before)
		w.purchases = append(w.purchases, purchase{moment{time.Now(), w.cluster}, name, sizeOf(before), sizeOf(after)})
		total := w.cluster.size("") - len(keep(byName(w.cluster.machines), isRefused))
		if declared && sizeOf(after) > maximums[name] || total > maxNodes {
			w.violation(limitPassed, "%s has %d nodes, and the cluster %d", name, sizeOf(after), total)
		}
	}
}

// size adds up the groups whose names begin so.
func (c cluster) size(prefix string) (nodes int) {
	for name, group := range c.groups {
		if strings.HasPrefix(name, prefix) {
			nodes += sizeOf(group)
		}
	}
	return nodes
}
