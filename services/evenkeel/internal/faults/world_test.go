package faults_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"testing/synctest"
	"time"

	"github.com/nats-io/nats-server/v2/server/ats"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"

	"evenkeel.dev/evenkeel/pkg/bus"
	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/provider/catalogue"
	"evenkeel.dev/evenkeel/services/sandbox"
)

const cataloguePath = "testdata/catalogue.yaml"

// settings have short timers, so that nodes come and go all the time. Leases keep their defaults.
var settings = events.Settings{Flags: map[string][]string{
	"max-nodes-total":                     {fmt.Sprint(maxNodes)},
	"node-autoprovisioning-enabled":       {"true"},
	"delete-empty-group-time":             {"5s"},
	"scale-down-unneeded-time":            {"5s"},
	"scale-down-utilization-threshold":    {"0.7"},
	"scale-down-delay-after-add":          {"0s"},
	"scale-down-delay-after-failure":      {"5s"},
	"scale-down-delay-after-outage":       {"5s"},
	"unremovable-node-recheck-timeout":    {"5s"},
	"node-delete-delay-after-taint":       {"2s"},
	"max-drain-parallelism":               {"2"},
	"initial-node-group-backoff-duration": {"10s"},
	"max-node-group-backoff-duration":     {"20s"},
}}

// world is two replicas of each service, and all that they talk to.
type world struct {
	dice    *dice
	logger  *slog.Logger
	witness *witness
	api     *apiServer
	nats    *natsServer
	// kube and custom reach the API server without faults.
	kube   kubernetes.Interface
	custom dynamic.Interface

	replicas map[string][]*replica // by service
	// leaders holds, by service, the replica that wrote last.
	leaders sync.Map
	traps   traps
	// busFault has a token while NATS is down or full.
	busFault   chan struct{}
	underWay   sync.WaitGroup
	recordings [][]byte
}

func newWorld(ctx context.Context, seed uint64, dir string, logger *slog.Logger) *world {
	w := &world{
		dice: newDice(seed, 0), logger: logger, witness: newWitness(logger), nats: &natsServer{dir: dir},
		replicas: map[string][]*replica{}, busFault: make(chan struct{}, 1),
	}
	w.api = newAPIServer(w.witness.observe)
	w.kube, w.custom = kubernetes.NewForConfigOrDie(configOf(w.api)), dynamic.NewForConfigOrDie(configOf(w.api))
	// NATS's coarse clock would begin again at a restart, and then tick at the very instants at which its leases are checked for expiry.
	ats.Register()
	w.nats.start()
	cloud, ready := configOf(sandboxClient{newRoute(w.dice), w.api}), make(chan struct{})
	go func() {
		check(sandbox.Run(ctx, sandbox.Config{
			Kube: cloud, MachineTypes: must(catalogue.ReadFile(cataloguePath)).MachineTypes,
			Timing: sandbox.Timing{Boot: 8 * time.Second, Ready: time.Second, Delete: 3 * time.Second},
			Logger: logger.With("part", "sandbox"), Ready: func() { close(ready) },
		}))
	}()
	<-ready
	go controllers{w.kube, w.witness}.run(ctx)
	return w
}

func (w *world) startServices() {
	for _, service := range services {
		w.replicas[service] = []*replica{w.newReplica(service, "a"), w.newReplica(service, "b")}
		w.leaders.Store(service, w.replicas[service][0])
		for _, r := range w.replicas[service] {
			r.start()
			time.Sleep(10 * time.Millisecond)
		}
	}
}

func (w *world) leader(service string) *replica {
	r, _ := w.leaders.Load(service)
	return r.(*replica)
}

// record saves the log, and calls then. No virtual time passes meanwhile, so nothing is published in between.
// A log without a whole snapshot, from which nothing can have been decided, is left as it is.
func (w *world) record(then func(*bus.Conn, *bus.Stream)) {
	ctx, conn := context.Background(), connect(w.nats)
	defer conn.Close()
	synctest.Wait()
	log, err := conn.Open(ctx, clusterName)
	if errors.Is(err, bus.ErrNoLog) || must(log.SnapshotAt(ctx, time.Time{})) == 0 {
		return
	}
	var recording bytes.Buffer
	must(log.Record(ctx, &recording, time.Time{}, time.Time{}))
	w.recordings = append(w.recordings, recording.Bytes())
	then(conn, log)
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}
