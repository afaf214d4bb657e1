package clusterapi

import (
	"cmp"
	"context"
	"reflect"
	"slices"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/tools/cache"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/provider"
)

// optionalWait is how long Clusters and templates may hold up a report.
const optionalWait = 5 * time.Second

// retryDelays are the pauses between attempts that must go on until one succeeds.
func retryDelays() wait.DelayFunc {
	return wait.Backoff{Duration: 250 * time.Millisecond, Factor: 2, Jitter: 0.1, Steps: 10, Cap: 30 * time.Second}.DelayFunc()
}

// source is the state of one call of Watch.
type source struct {
	*Provider
	workers sync.WaitGroup
	changed chan struct{}
	// feeds is by a key without a name.
	feeds map[key]*feed
	// kinds holds what discovery said, by API group, until it is time to ask again.
	kinds map[string]map[string]schema.GroupVersionResource
	// incomplete says that some kind was not found. No permission lets us watch for it.
	incomplete bool
	said       map[string]bool
}

// Watch implements provider.Source.
func (p *Provider) Watch(ctx context.Context, report func(provider.Inventory)) error {
	s := &source{Provider: p, changed: make(chan struct{}, 1), feeds: map[key]*feed{},
		kinds: map[string]map[string]schema.GroupVersionResource{}, said: map[string]bool{}}
	defer s.workers.Wait()
	var last *provider.Inventory
	var rediscover <-chan time.Time
	delay := retryDelays()
	for {
		began := time.Now()
		if inventory, ok := s.read(ctx); ok && !reflect.DeepEqual(&inventory, last) && ctx.Err() == nil {
			last = &inventory
			report(provider.Inventory{
				NodeGroups: slices.Clone(last.NodeGroups), Machines: slices.Clone(last.Machines), Problems: slices.Clone(last.Problems),
			})
		}
		if !s.incomplete {
			delay = retryDelays()
		} else if rediscover == nil {
			rediscover = time.After(delay())
		}
		// Resting in proportion keeps a storm of changes to a fraction of a core.
		time.Sleep(min(30*time.Since(began), 250*time.Millisecond))
		select {
		case <-ctx.Done():
			return nil
		case <-s.changed:
		case <-rediscover:
			rediscover = nil
			clear(s.kinds)
		}
	}
}

// read returns false while it cannot tell the whole truth.
func (s *source) read(ctx context.Context) (provider.Inventory, bool) {
	s.incomplete = false
	r := reading{problems: map[string]events.Problem{}, complete: map[key]bool{}}
	for _, namespace := range s.namespaces() {
		for _, kind := range ownKinds {
			s.collect(ctx, &r, key{apiGroup: s.apiGroup, kind: kind, namespace: namespace})
		}
	}
	templates := map[key]bool{}
	owners := newCatalog(r.objects)
	for _, o := range r.objects {
		if !s.discovers(o) || o.Annotations[s.key(maxSizeKey)] == "" {
			continue
		}
		if ref := owners.family(o).effective().infrastructure(); ref.apiGroup != "" && ref.kind != "" {
			ref.name = ""
			if s.namespaces()[0] == "" {
				ref.namespace = ""
			}
			templates[ref] = true
		}
	}
	for ref := range templates {
		s.collect(ctx, &r, ref)
	}
	if r.waiting {
		return provider.Inventory{}, false
	}
	var inventory provider.Inventory
	if !r.blind {
		all := newCatalog(r.objects)
		all.complete = r.complete
		inventory = s.inventory(all)
	}
	if len(s.feeds) == 0 {
		r.problems[s.apiGroup] = events.Problem{Object: s.apiGroup, Message: errNotInstalled.Error()}
	}
	for _, problem := range r.problems {
		inventory.Problems = append(inventory.Problems, problem)
	}
	slices.SortFunc(inventory.Problems, func(a, b events.Problem) int { return cmp.Compare(a.Object, b.Object) })
	return inventory, true
}

// reading is what the feeds hold at one moment.
type reading struct {
	objects  []*object
	problems map[string]events.Problem
	complete map[key]bool // the feeds that are current
	waiting  bool         // for a first list
	blind    bool         // to the Machines, without which every group would look empty
}

func (s *source) collect(ctx context.Context, r *reading, k key) {
	essential := k.apiGroup == s.apiGroup && k.kind != kindCluster
	name := k.kind + "." + k.apiGroup
	f, err := s.feed(ctx, k)
	if f != nil {
		err = f.failure()
	}
	if err != nil && !s.said[name] && ctx.Err() == nil {
		s.logUnreadable(k, err)
	}
	s.said[name] = err != nil
	synced := f != nil && cache.IsDone(f.synced)
	switch {
	case synced:
		r.objects = append(r.objects, f.objects()...)
		r.complete[k] = err == nil
	case f == nil && err == nil: // not installed
	case essential && apierrors.IsForbidden(err):
		r.blind = r.blind || k.kind == kindMachine || k.kind == kindSet
	case essential && !apierrors.IsNotFound(err), err == nil && time.Since(f.started) < optionalWait:
		r.waiting = true
	}
	if err != nil && k.kind != kindCluster {
		message := "cannot be watched in the management cluster: " + err.Error()
		r.problems[name] = events.Problem{Object: name, Message: message, StopsScaleDown: essential && synced}
	}
}

func (s *source) logUnreadable(k key, err error) {
	if k.kind == kindCluster && apierrors.IsForbidden(err) {
		s.logger.Info("no permission to watch Clusters, so a paused Cluster goes unnoticed")
		return
	}
	s.logger.Warn("cannot watch the management cluster; retrying", "kind", k.kind, "apiGroup", k.apiGroup, "error", err)
}

// feed starts the feed of a kind if need be. It returns nil if the kind is not installed.
func (s *source) feed(ctx context.Context, k key) (*feed, error) {
	f := s.feeds[k]
	if f != nil && !apierrors.IsNotFound(f.failure()) {
		return f, nil
	}
	if s.kinds[k.apiGroup] == nil {
		version := ""
		if k.apiGroup == s.apiGroup {
			version = s.apiVersion
		}
		kinds, err := s.served(ctx, k.apiGroup, version)
		if err != nil {
			s.incomplete = true
			return f, err
		}
		s.kinds[k.apiGroup] = kinds
	}
	resource, installed := s.kinds[k.apiGroup][k.kind]
	s.incomplete = s.incomplete || !installed || f != nil
	if f != nil && f.resource != resource { // an upgrade took its version away
		f.stop()
		delete(s.feeds, k)
	}
	if installed && s.feeds[k] == nil {
		s.feeds[k] = s.startFeed(ctx, resource, k.namespace)
	}
	return s.feeds[k], nil
}
