package chaos_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"sync"
	"testing"
	"time"

	"evenkeel.dev/evenkeel/pkg/bus"
	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/test/harness"
)

var (
	services = []string{"watcher", "grouper", "planner", "actuator"}
	// The timers are short, so that nodes come and go all the time. Leases keep their defaults.
	settings = []string{
		fmt.Sprint("--max-nodes-total=", maxNodes), "--scale-down-unneeded-time=1s", "--scale-down-utilization-threshold=0.7",
		"--scale-down-delay-after-add=0s", "--scale-down-delay-after-failure=2s", "--unremovable-node-recheck-timeout=2s",
		"--node-delete-delay-after-taint=1s", "--max-drain-parallelism=2", "--scale-down-delay-after-outage=40s",
		"--initial-node-group-backoff-duration=2s", "--max-node-group-backoff-duration=5s",
	}
	activeGauge = regexp.MustCompile(`(?m)^evenkeel_service_active\{.*service="(watcher|grouper|planner|actuator)".*\} 1$`)
)

// world is two replicas of each service, and all that they talk to.
type world struct {
	*harness.Cluster
	network *network
	nats    *natsCluster
	witness *witness
	gate    *gate
	load    *load
	// cloud is nil on Cluster API.
	cloud    *cloud
	replicas map[string][]*replica // by service
	// rogue is an actuator that takes no Lease. It runs only as a fault.
	rogue  *replica
	byName map[string]*replica

	// Faults that share one of these wait for each other.
	busFault, apiFault, rogueFault sync.Mutex
	underWay                       sync.WaitGroup
	recordings, settings           []string
}

type replica struct {
	*harness.Daemon
	address string
}

func newWorld(t testing.TB) *world {
	w := &world{}
	if onCloud() {
		w.Cluster = harness.Bare(t)
	} else {
		w.Cluster = harness.New(t)
		addGroups(w.Cluster)
	}
	w.connect()
	w.load = newLoad(w.Cluster, w.witness)
	if onCloud() {
		w.cloud = newCloud(w.Cluster, w.gate)
		w.load.groups = w.cloud.groups
		w.startServices(settings)
	} else {
		creating := []string{"--node-autoprovisioning-enabled", "--delete-empty-group-time=1s", "--catalogue", w.Catalogue("a", 4, 8)}
		w.startServices(slices.Concat(settings, creating))
	}
	return w
}

// connect starts all that stands between the services and the cluster.
func (w *world) connect() {
	w.network = &network{c: w.Cluster}
	w.nats, w.witness = startNATS(w.Cluster, w.network), newWitness(w.Cluster)
	w.gate = newGate(w.Cluster, w.witness)
}

func (w *world) startServices(settings []string) {
	w.settings, w.replicas, w.byName = settings, map[string][]*replica{}, map[string]*replica{}
	for _, service := range services {
		w.replicas[service] = []*replica{w.startReplica(service, service+"-0"), w.startReplica(service, service+"-1")}
	}
	w.rogue = w.startReplica("actuator", "actuator-rogue", "--leader-elect=false")
	w.rogue.End(os.Kill)
}

func (w *world) startReplica(service, name string, flags ...string) *replica {
	r := &replica{address: w.FreeAddress()}
	var servers []string
	for _, address := range w.nats.clients {
		servers = append(servers, w.network.via(name+toNATS, address))
	}
	command := append([]string{w.Binary(), service, "--nats-url", natsURL(servers), "--address", r.address}, flags...)
	if service == "watcher" {
		command = append(command, w.settings...)
	}
	if service == "watcher" || service == "actuator" {
		command = append(command, "--kubeconfig", w.gate.kubeconfig(name, w.network))
		if w.cloud != nil {
			command = w.cloud.command(name, command)
		}
	}
	r.Daemon = w.Daemon(name, command...)
	w.byName[name] = r
	return r
}

func (r *replica) get(path string) ([]byte, error) {
	response, err := (&http.Client{Timeout: time.Second}).Get("http://" + r.address + path)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("%s: %s", r.Name, body)
	}
	return body, err
}

func (r *replica) active() bool {
	metrics, _ := r.get("/metrics") // one that does not answer is not at work
	return activeGauge.Match(metrics)
}

// pair returns a service's replicas, the one at work first if there is one.
func (w *world) pair(service string) (first, second *replica) {
	if first, second = w.replicas[service][0], w.replicas[service][1]; second.active() {
		return second, first
	}
	return first, second
}

// healthy says which replicas are not ready, or which service has not exactly one at work.
func (w *world) healthy() (err error) {
	for service, pair := range w.replicas {
		for _, r := range pair {
			_, unready := r.get("/readyz")
			err = errors.Join(err, unready)
		}
		if pair[0].active() == pair[1].active() {
			err = errors.Join(err, fmt.Errorf("both or neither %s is at work", service))
		}
	}
	return err
}

// record saves the log. The planners are paused until it has called then, so that no plan comes after the recording.
func (w *world) record(ctx context.Context, then func() error) error {
	for _, planner := range w.replicas["planner"] {
		defer planner.Pause()()
	}
	file := filepath.Join(w.T.ArtifactDir(), fmt.Sprintf("log-%d.evk", len(w.recordings)))
	if err := insist(ctx, "the log is recorded", func(context.Context) error {
		_, err := w.evenkeel(ctx, "record", "--nats-url", w.nats.url, file)
		return err
	}); err != nil {
		return err
	}
	w.recordings = append(w.recordings, file)
	return then()
}

func (w *world) evenkeel(ctx context.Context, args ...string) ([]byte, error) {
	output, err := exec.CommandContext(ctx, w.Binary(), args...).Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		err = fmt.Errorf("evenkeel %s: %s%.4000s", args[0], exit.Stderr, output)
	}
	return output, err
}

// replay returns a recording's plans, and fails the test unless each of them replays identically.
func (w *world) replay(recording string) (plans []*events.Plan) {
	file, err := os.Open(recording)
	w.Must(err)
	defer file.Close()
	opened, err := bus.OpenRecording(file)
	w.Must(err)
	for message, err := range opened.Messages() {
		w.Must(err)
		if message.Kind() == events.KindPlan {
			body, err := message.Body()
			w.Must(err)
			plans = append(plans, body.(*events.Plan))
		}
	}
	var result struct {
		Plans int
		Lost  []string
	}
	if output, err := w.evenkeel(w.T.Context(), "replay", recording, "-o", "json"); err != nil {
		w.T.Error(err)
	} else if w.Must(json.Unmarshal(output, &result)); result.Plans != len(plans) || len(result.Lost) > 0 {
		w.T.Errorf("%s has %d plans, of which %d were replayed; lost events: %v", recording, len(plans), result.Plans, result.Lost)
	}
	return plans
}
