package watcher

import (
	"log/slog"
	"maps"
	"slices"
	"sync"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/kube"
)

// readProblems holds what cannot be read. Reporters that name the same object share
// one problem, which is logged when it begins and when it ends.
type readProblems struct {
	store  *store
	logger *slog.Logger

	mu         sync.Mutex
	byReporter map[string]events.Problem
	logged     map[string]bool // by object
}

func newReadProblems(m *mirror, logger *slog.Logger) *readProblems {
	return &readProblems{store: m.newStore(), logger: logger, byReporter: map[string]events.Problem{}, logged: map[string]bool{}}
}

// expect notes a problem that is normal for a while, such as a first list under way.
func (t *readProblems) expect(reporter string, p events.Problem) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.byReporter[reporter] = p
	t.update()
}

func (t *readProblems) report(reporter string, p events.Problem) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if !t.logged[p.Object] {
		t.logged[p.Object] = true
		t.logger.Warn("cannot read part of the cluster; retrying", "error", p.Message, "stopsScaleDown", p.StopsScaleDown)
	}
	t.byReporter[reporter] = p
	t.update()
}

func (t *readProblems) clear(reporter string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if _, failing := t.byReporter[reporter]; failing {
		delete(t.byReporter, reporter)
		t.update()
	}
}

func (t *readProblems) update() {
	var facts []kube.Fact
	byObject := map[string]events.Problem{}
	for _, reporter := range slices.Sorted(maps.Keys(t.byReporter)) {
		if p := t.byReporter[reporter]; !byObject[p.Object].StopsScaleDown {
			byObject[p.Object] = p
		}
	}
	for _, p := range byObject {
		facts = append(facts, kube.ProblemFact(p))
	}
	t.store.replaceFacts(facts, nil)
	for object := range t.logged {
		if _, lasts := byObject[object]; !lasts {
			delete(t.logged, object)
			t.logger.Info("no longer failing", "object", object)
		}
	}
}
