package faults_test

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"evenkeel.dev/evenkeel/services/actuator"
	"evenkeel.dev/evenkeel/services/grouper"
	"evenkeel.dev/evenkeel/services/internal/provider/catalogue"
	"evenkeel.dev/evenkeel/services/internal/provider/clusterapi"
	"evenkeel.dev/evenkeel/services/internal/service"
	"evenkeel.dev/evenkeel/services/planner"
	"evenkeel.dev/evenkeel/services/watcher"
)

var services = []string{"watcher", "grouper", "planner", "actuator"}

func peersOf(service string) []peer {
	if service == "watcher" || service == "actuator" {
		return []peer{theBus, theAPI, theCloud}
	}
	return []peer{theBus}
}

// replica is a place where a service runs. Its network and its clock outlast its processes.
type replica struct {
	world         *world
	service, name string
	// unelected says that it leads without a lease.
	unelected bool
	routes    map[peer]*route
	clock     clock
	running   atomic.Pointer[process]
	starts    atomic.Int64
}

func (w *world) newReplica(service, name string) *replica {
	r := &replica{world: w, service: service, name: service + "-" + name, routes: map[peer]*route{}}
	for _, to := range peersOf(service) {
		r.routes[to] = newRoute(w.dice)
	}
	return r
}

// process is one run of a service, which shares no memory with any other.
type process struct {
	*replica
	// dead cuts it off from everything, so that nothing is seen of what it does while it stops.
	dead atomic.Bool
	stop context.CancelFunc
}

func (r *replica) start() *process {
	ctx, stop := context.WithCancel(context.Background())
	p := &process{replica: r, stop: stop}
	r.running.Store(p)
	go func() {
		if err := p.run(ctx); ctx.Err() == nil {
			r.world.witness.complain(noRest, "%s has exited with %v", r.name, err)
		}
	}()
	return p
}

func (p *process) run(ctx context.Context) error {
	w, name := p.world, fmt.Sprint(p.name, ".", p.starts.Add(1))
	link := service.Link{
		Bus: connect(busClient{p, p.routes[theBus], w.nats, new(leaseWatch)}), Cluster: clusterName,
		Replica: name, Logger: w.logger.With("replica", name), Sole: p.unelected,
	}
	defer link.Bus.Close()
	kube := configOf(apiClient{p, p.routes[theAPI], w.api})
	cloud := must(clusterapi.New(clusterapi.Config{Management: configOf(apiClient{p, p.routes[theCloud], w.api}), Logger: link.Logger}))
	switch p.service {
	case "watcher":
		types := catalogue.FileFeed{Path: cataloguePath, Interval: time.Hour}
		return watcher.Run(ctx, watcher.Config{Link: link, Kube: kube, Provider: cloud, Catalogue: types, Settings: settings})
	case "grouper":
		return grouper.Run(ctx, grouper.Config{Link: link})
	case "planner":
		return planner.Run(ctx, planner.Config{Link: link})
	}
	return actuator.Run(ctx, actuator.Config{Link: link, Kube: kube, Provider: cloud, LeaderElect: !p.unelected})
}

func (p *process) kill() {
	p.dead.Store(true)
	p.stop()
}

// restart ends the process, and starts the replica's next one after a time.
func (p *process) restart(end func(), after time.Duration) {
	if p.running.CompareAndSwap(p, nil) {
		end()
		time.AfterFunc(after, func() { p.start() })
	}
}

// trap springs at one of a service's next writes, and says what becomes of that.
type trap struct {
	service string
	// skip is how many writes go by first.
	skip   int64
	spring func(p *process, write string) mishap
}

// traps holds one at a time.
type traps struct {
	mu  sync.Mutex
	set *trap
}

func (t *traps) swap(next *trap) (unsprung *trap) {
	t.mu.Lock()
	defer t.mu.Unlock()
	unsprung, t.set = t.set, next
	return unsprung
}

func (t *traps) trip(service string) (sprung *trap) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.set != nil && t.set.service == service {
		if t.set.skip--; t.set.skip < 0 {
			sprung, t.set = t.set, nil
		}
	}
	return sprung
}

// fate says what happens to a message that the process sends. Write names it, if it is one.
func (p *process) fate(on trip, write string) mishap {
	if write != "" {
		p.world.witness.wrote(p.name, write)
		if p.unelected {
			return on.mishap(true)
		}
		p.world.leaders.Store(p.service, p.replica)
		if sprung := p.world.traps.trip(p.service); sprung != nil {
			return sprung.spring(p, write)
		}
	}
	return on.mishap(write != "")
}
