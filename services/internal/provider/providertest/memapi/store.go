package memapi

import (
	"cmp"
	"errors"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/apimachinery/pkg/util/uuid"
)

type (
	object = unstructured.Unstructured
	fields = map[string]any
)

// historyLength is the least number of changes that a watch can be behind.
const historyLength = 2000

// ref names an object or, without a name, those of a namespace or of the cluster.
type ref struct {
	resource
	namespace, name string
}

// change has nil on the side where the object does not exist.
type change struct {
	resource      resource
	before, after *object
	version       int
}

// store never alters an object that it holds, so readers need no copy.
type store struct {
	mu      sync.Mutex
	objects map[resource]map[ref]*object
	version int
	history []change
	// changed is closed, and replaced, at each change.
	changed chan struct{}
	// kinds are the built-in ones, and those of the CRDs.
	kinds []resource

	clock   func() time.Time
	observe func(before, after *object)
}

func newStore(clock func() time.Time, observe func(before, after *object)) *store {
	// To a watch, version 0 means "any".
	return &store{
		objects: map[resource]map[ref]*object{}, version: 1, changed: make(chan struct{}), kinds: builtIns, clock: clock, observe: observe,
	}
}

func (s *store) get(r ref) (*object, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.find(r)
}

func (s *store) find(r ref) (*object, error) {
	if o := s.objects[r.resource][r]; o != nil {
		return o, nil
	}
	return nil, apierrors.NewNotFound(r.GroupResource(), r.name)
}

func (s *store) list(r resource) (objects []*object, version int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.sorted(r), s.version
}

func (s *store) sorted(r resource) (objects []*object) {
	for _, key := range slices.SortedFunc(maps.Keys(s.objects[r]), func(a, b ref) int {
		return cmp.Or(cmp.Compare(a.namespace, b.namespace), cmp.Compare(a.name, b.name))
	}) {
		objects = append(objects, s.objects[r][key])
	}
	return objects
}

// as leaves out the objects that do not fit the type.
func as[T any](objects ...*object) (typed []*T) {
	for _, o := range objects {
		if t := new(T); runtime.DefaultUnstructuredConverter.FromUnstructured(o.Object, t) == nil {
			typed = append(typed, t)
		}
	}
	return typed
}

// since returns the changes after a version, and a channel that closes when there are more.
func (s *store) since(version int) (changes []change, more <-chan struct{}, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	behind := s.version - version
	if behind < 0 || behind > len(s.history) {
		return nil, s.changed, apierrors.NewResourceExpired("the resource version is not in the history")
	}
	return s.history[len(s.history)-behind:], s.changed, nil
}

// commit records a change. A deletion has no after.
func (s *store) commit(r ref, before, after *object) {
	s.version++
	if s.objects[r.resource] == nil {
		s.objects[r.resource] = map[ref]*object{}
	}
	if delete(s.objects[r.resource], r); after != nil {
		after.SetResourceVersion(strconv.Itoa(s.version))
		s.objects[r.resource][r] = after
	}
	if s.history = append(s.history, change{r.resource, before, after, s.version}); len(s.history) > 2*historyLength {
		s.history = slices.Clone(s.history[historyLength:])
	}
	if r.resource == crds {
		s.kinds = kindsWith(s.sorted(crds))
	}
	s.observe(before, after)
	close(s.changed)
	s.changed = make(chan struct{})
}

func (s *store) create(r ref, o *object) (*object, error) {
	if r.name = o.GetName(); r.name == "" {
		r.name = o.GetGenerateName() + rand.String(5)
	}
	o.SetGroupVersionKind(r.groupVersionKind())
	o.SetNamespace(r.namespace)
	o.SetName(r.name)
	o.SetUID(uuid.NewUUID())
	o.SetCreationTimestamp(metav1.NewTime(s.clock()))
	o.SetGeneration(1)
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.objects[r.resource][r] != nil {
		return nil, apierrors.NewAlreadyExists(r.GroupResource(), r.name)
	}
	s.commit(r, nil, o)
	return o, nil
}

// update stores what edit makes of a copy of the object, unless the result names another version.
func (s *store) update(r ref, edit func(*object) (*object, error)) (*object, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.replace(r, edit)
}

// replace is update for a caller that holds the lock.
func (s *store) replace(r ref, edit func(*object) (*object, error)) (*object, error) {
	before, err := s.find(r)
	if err != nil {
		return nil, err
	}
	after, err := edit(before.DeepCopy())
	if err != nil {
		return nil, err
	}
	if version := after.GetResourceVersion(); version != "" && version != before.GetResourceVersion() {
		return nil, apierrors.NewConflict(r.GroupResource(), r.name, errors.New("the object has been modified"))
	}
	after.SetGroupVersionKind(r.groupVersionKind())
	after.SetNamespace(r.namespace)
	after.SetName(r.name)
	after.SetUID(before.GetUID())
	after.SetCreationTimestamp(before.GetCreationTimestamp())
	after.SetResourceVersion(before.GetResourceVersion())
	after.SetGeneration(before.GetGeneration())
	if !reflect.DeepEqual(before.Object["spec"], after.Object["spec"]) {
		after.SetGeneration(before.GetGeneration() + 1)
	}
	switch {
	case finished(after):
		s.commit(r, before, nil)
	case !reflect.DeepEqual(before, after):
		s.commit(r, before, after)
	}
	return after, nil
}
