package chaos_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strings"
	"time"

	"evenkeel.dev/evenkeel/test/harness"
)

// fault does its harm for about a length of time, and returns once it has ended it.
type fault struct {
	name   string
	inject func(w *world, ctx context.Context, length time.Duration) error
	// waits says that the fault needs the pipeline at work, so it opens a storm.
	waits bool
}

// pastLease turns a fault's length into one that outlasts a lease about half of the time.
const pastLease = 4

func allFaults() []fault {
	faults := []fault{
		{name: "kill the actuator between a resize and its outcome", inject: killMidCall(""), waits: true},
		{name: "kill the actuator as it creates a group", inject: killMidCall(http.MethodPost), waits: true},
		{name: "kill the actuator as it deletes a group", inject: killMidCall(http.MethodDelete), waits: true},
		{name: "pause the actuator between a resize and its outcome", inject: (*world).pauseMidCall, waits: true},
		{name: "answer with conflicts", inject: (*world).conflict, waits: true},
		{name: "run a second actuator that takes no Lease", inject: (*world).runRogue},
		{name: "kill the log's NATS leader", inject: onLeader(crash)},
		{name: "pause the log's NATS leader", inject: onLeader(pause)},
		{name: "kill all of NATS", inject: (*world).restartNATS},
		{name: "delete the stream", inject: (*world).deleteLog},
		{name: "fill the store", inject: (*world).fillStore},
		{name: "kill the API server, which leaves the scheduler stale", inject: (*world).restartAPI},
		{name: "hang requests to the API", inject: (*world).hangAPI},
		{name: "throttle requests", inject: (*world).throttle},
	}
	for _, service := range services {
		faults = append(faults,
			fault{name: "kill the " + service, inject: onActive(service, 1, crash)},
			fault{name: "pause the " + service, inject: onActive(service, pastLease, pause)})
	}
	if *partitions {
		faults = append(faults, partitionFaults()...)
	}
	if onCloud() {
		needsCreation := func(f fault) bool { return strings.HasSuffix(f.name, "a group") }
		faults = append(slices.DeleteFunc(faults, needsCreation), cloudFaults...)
	}
	return slices.DeleteFunc(faults, func(f fault) bool { return !regexp.MustCompile(*only).MatchString(f.name) })
}

func crash(d *harness.Daemon, length time.Duration) {
	d.End(os.Kill)
	time.Sleep(length)
	d.Start()
}

func pause(d *harness.Daemon, length time.Duration) {
	defer d.Pause()()
	time.Sleep(length)
}

func onActive(service string, times int, harm func(*harness.Daemon, time.Duration)) func(*world, context.Context, time.Duration) error {
	return func(w *world, _ context.Context, length time.Duration) error {
		active, _ := w.pair(service)
		harm(active.Daemon, time.Duration(times)*length)
		return nil
	}
}

func onLeader(harm func(*harness.Daemon, time.Duration)) func(*world, context.Context, time.Duration) error {
	return func(w *world, ctx context.Context, length time.Duration) error {
		w.busFault.Lock()
		defer w.busFault.Unlock()
		leader, err := w.nats.leader(ctx)
		if err == nil {
			harm(leader, length)
		}
		return err
	}
}

// trap calls spring once the API server or the cloud has made a resize, and before the actuator has the answer.
func (w *world) trap(spring func(*replica)) (*replica, error) { return w.trapAt(w.gate.traps, spring) }

// trapPatience outlasts the two minutes for which a group stays closed if a fault has lost the order to delete it.
const trapPatience = 2*time.Minute + harness.Patience

func (w *world) trapAt(traps chan func(string), spring func(*replica)) (*replica, error) {
	sprung := make(chan *replica)
	select {
	case traps <- func(sender string) { spring(w.byName[sender]); sprung <- w.byName[sender] }:
		return <-sprung, nil
	case <-time.After(trapPatience):
		return nil, errors.Join(fmt.Errorf("no such write was made for %s", trapPatience), w.healthy())
	}
}

// killMidCall waits for a write to a group with this method, or else for a resize.
func killMidCall(method string) func(*world, context.Context, time.Duration) error {
	return func(w *world, _ context.Context, length time.Duration) error {
		victim, err := w.trapAt(cmp.Or(w.gate.groupTraps[method], w.gate.traps), func(r *replica) { r.End(os.Kill) })
		if err == nil {
			w.later(length, victim.Start)
		}
		return err
	}
}

func (w *world) pauseMidCall(_ context.Context, length time.Duration) error {
	_, err := w.trap(func(r *replica) { w.later(pastLease*length, r.Pause()) })
	return err
}

// conflict begins at a resize, so that it meets orders under way.
func (w *world) conflict(context.Context, time.Duration) error {
	_, err := w.trap(func(*replica) { w.gate.conflicts.Store(40) })
	return err
}

func (w *world) throttle(context.Context, time.Duration) error {
	w.gate.throttles.Store(80)
	return nil
}

// later ends a fault while the storm goes on.
func (w *world) later(length time.Duration, end func()) {
	w.underWay.Go(func() {
		time.Sleep(length)
		end()
	})
}

func (w *world) runRogue(_ context.Context, length time.Duration) error {
	w.rogueFault.Lock()
	defer w.rogueFault.Unlock()
	w.rogue.Start()
	time.Sleep(pastLease * length)
	w.rogue.End(os.Kill)
	return nil
}

func (w *world) restartNATS(_ context.Context, length time.Duration) error {
	w.busFault.Lock()
	defer w.busFault.Unlock()
	for _, server := range w.nats.servers {
		server.End(os.Kill)
		defer server.Start()
	}
	time.Sleep(length / 2)
	return nil
}

func (w *world) deleteLog(ctx context.Context, _ time.Duration) error {
	w.busFault.Lock()
	defer w.busFault.Unlock()
	if _, err := w.nats.leader(ctx); err != nil {
		return err
	}
	return w.record(ctx, func() error { return w.nats.deleteStream(ctx, logName) })
}

func (w *world) fillStore(ctx context.Context, length time.Duration) error {
	w.busFault.Lock()
	defer w.busFault.Unlock()
	if err := w.nats.fill(ctx); err != nil {
		return err
	}
	time.Sleep(length)
	return w.nats.deleteStream(ctx, ballastName)
}

func (w *world) restartAPI(context.Context, time.Duration) error {
	w.apiFault.Lock()
	defer w.apiFault.Unlock()
	return w.RestartAPIServer()
}

func (w *world) hangAPI(_ context.Context, length time.Duration) error {
	w.gate.hung.Lock()
	defer w.gate.hung.Unlock()
	time.Sleep(pastLease * length / 2)
	return nil
}
