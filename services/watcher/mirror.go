package watcher

import (
	"maps"
	"reflect"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
	"evenkeel.dev/evenkeel/services/internal/kube"
	"evenkeel.dev/evenkeel/services/internal/service/async"
)

// mirror is the watcher's only cache: the converted cluster, and how that differs from the log.
type mirror struct {
	// changed has a token once something is unpublished, and urgent once that must not wait.
	changed, urgent chan struct{}

	mu          sync.Mutex
	stores      []*store
	shapes      map[string]*sharedShape
	unpublished map[events.Ref]kube.Fact // nil until the first snapshot
	since       time.Time                // of the oldest unpublished change
}

type sharedShape struct {
	fact  kube.Fact
	pods  int
	texts kube.Texts
}

// store holds the objects of one source, by a key of its choice.
type store struct {
	*mirror
	objects map[string]held
	// waiting has the keys of the few objects that are urgent.
	waiting sets.Set[string]
}

type held struct {
	shape *sharedShape
	facts []kube.Fact
}

// removal is the fact that an object is gone.
type removal events.Ref

func (r removal) Ref() events.Ref         { return events.Ref(r) }
func (r removal) AddTo(c *events.Changes) { c.Removed = append(c.Removed, r.Ref()) }

func newMirror() *mirror {
	return &mirror{changed: make(chan struct{}, 1), urgent: make(chan struct{}, 1), shapes: map[string]*sharedShape{}}
}

func (m *mirror) newStore() *store {
	m.mu.Lock()
	defer m.mu.Unlock()
	s := &store{mirror: m, objects: map[string]held{}, waiting: sets.New[string]()}
	m.stores = append(m.stores, s)
	return s
}

// put replaces an object. One without facts is gone.
func (s *store) put(key string, c kube.Converted) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.set(key, c)
}

// replace makes these the store's only objects, in one step.
func (s *store) replace(objects map[string]kube.Converted) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for key, c := range objects {
		s.set(key, c)
	}
	for key := range s.objects {
		if _, stays := objects[key]; !stays {
			s.set(key, kube.Converted{})
		}
	}
}

// replaceFacts is replace for a source whose every fact is an object of its own.
func (s *store) replaceFacts(facts []kube.Fact, urgent map[events.Ref]bool) {
	objects := make(map[string]kube.Converted, len(facts))
	for _, fact := range facts {
		objects[fact.Ref().Field+"/"+fact.Ref().Key] = kube.Converted{Facts: []kube.Fact{fact}, Urgent: urgent[fact.Ref()]}
	}
	s.replace(objects)
}

func (s *store) set(key string, c kube.Converted) {
	old := s.objects[key]
	if reflect.DeepEqual(old.facts, c.Facts) {
		return // a pod's facts include the hash of its shape
	}
	for _, fact := range old.facts {
		s.note(removal(fact.Ref()))
	}
	for _, fact := range c.Facts {
		s.note(fact)
	}
	if len(c.Facts) == 0 {
		delete(s.objects, key)
	} else {
		s.objects[key] = held{shape: s.share(c), facts: c.Facts}
	}
	s.release(old.shape)
	if !c.Urgent || len(c.Facts) == 0 {
		s.waiting.Delete(key)
	} else if !s.waiting.Has(key) {
		s.waiting.Insert(key)
		async.Signal(s.urgent)
	}
}

func (m *mirror) share(c kube.Converted) *sharedShape {
	shape := c.Shape
	if shape == nil {
		return nil
	}
	shared := m.shapes[shape.ID]
	if shared == nil {
		shared = &sharedShape{fact: kube.ShapeFact(shape)}
		m.shapes[shape.ID] = shared
		m.note(shared.fact)
	}
	shared.pods++
	shared.texts.Share(c)
	return shared
}

func (m *mirror) release(shared *sharedShape) {
	if shared == nil {
		return
	}
	if shared.pods--; shared.pods == 0 {
		delete(m.shapes, shared.fact.Ref().Key)
		m.note(removal(shared.fact.Ref()))
	}
}

// note supersedes what was noted of the same object before.
func (m *mirror) note(fact kube.Fact) {
	if m.unpublished == nil {
		return
	}
	if len(m.unpublished) == 0 {
		m.since = time.Now()
		async.Signal(m.changed)
	}
	m.unpublished[fact.Ref()] = fact
}

// takeChanges returns what is unpublished, in an order that is safe to cut anywhere.
func (m *mirror) takeChanges() (facts []kube.Fact, since time.Time) {
	m.mu.Lock()
	taken, since := m.unpublished, m.since
	m.unpublished = map[events.Ref]kube.Fact{}
	m.mu.Unlock()
	return slices.SortedFunc(maps.Values(taken), func(a, b kube.Fact) int { return rank(a) - rank(b) }), since
}

// rank puts a shape before its first pod, and its removal after its last.
func rank(fact kube.Fact) int {
	_, removed := fact.(removal)
	switch {
	case fact.Ref().Field != state.FieldShapes:
		return 1
	case removed:
		return 2
	}
	return 0
}

// takeAll returns everything, which leaves nothing unpublished.
func (m *mirror) takeAll() []kube.Fact {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.unpublished = map[events.Ref]kube.Fact{}
	var facts []kube.Fact
	for _, shared := range m.shapes {
		facts = append(facts, shared.fact)
	}
	for _, s := range m.stores {
		for _, o := range s.objects {
			facts = append(facts, o.facts...)
		}
	}
	return facts
}
