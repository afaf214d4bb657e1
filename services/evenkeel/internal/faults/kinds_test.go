package faults_test

import (
	"context"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"evenkeel.dev/evenkeel/pkg/bus"
)

// fault begins its harm and returns, and the harm ends by itself after about the length. It says what it did, or "" if nothing.
type fault struct {
	kind   string
	inject func(w *world, length time.Duration) (what string)
}

// anyFault has each kind as often as it is to come.
var anyFault = []fault{
	{"partition", harmRoutes(refusing)}, {"partition", harmRoutes(silent)}, {"partition", harmRoutes(oneWay)},
	{"delay", harmRoutes(slow)}, {"delay", harmRoutes(reordered)}, {"drop", harmRoutes(dropping)}, {"repeat", harmRoutes(repeating)},
	{"partition", (*world).isolate}, {"crash", (*world).crash}, {"clean stop", (*world).stopCleanly}, {"two leaders", (*world).addLeader},
	{"clock step", (*world).stepClock}, {"full disk", (*world).fillDisk}, {"bus failure", (*world).failBus}, {"stock-out", (*world).runOut},
}

// writeFaults wait for a write.
var writeFaults = []fault{
	{"crash before a write", atWrite(dropped, true)}, {"crash after a write", atWrite(unanswered, true)},
	{"crash with a write under way", atWrite(late, true)}, {"lost answer", atWrite(unanswered, false)},
}

// storm opens at a write, so that it meets work under way, and returns the number of faults that it has begun.
func (w *world) storm() (count int) {
	faults := []fault{pick(w.dice, writeFaults...)}
	for range w.dice.below(9) {
		faults = append(faults, pick(w.dice, anyFault...))
	}
	for _, f := range faults {
		length := w.dice.between(time.Second, pick(w.dice, 6*time.Second, 6*time.Second, 25*time.Second, longestFault))
		if what := f.inject(w, length); what != "" {
			w.witness.fault(f.kind, fmt.Sprintf("%s, for %.1f s", what, length.Seconds()))
			w.underWay.Go(func() { time.Sleep(length + longestDelay) })
			count++
		}
		time.Sleep(w.dice.between(0, pick(w.dice, 10*time.Millisecond, 2*time.Second)))
	}
	return count
}

const (
	// longestFault outlasts every lease, an order's lifetime, and the silence after which the state counts as stale.
	longestFault = time.Minute
	largestStep  = 2 * time.Minute
	trapPatience = 20 * time.Second
)

// victim favours the services that have most to lose.
func (w *world) victim() *replica {
	return w.leader(pick(w.dice, "grouper", "planner", "planner", "watcher", "watcher", "actuator", "actuator", "actuator"))
}

func atWrite(fate mishap, crash bool) func(*world, time.Duration) string {
	return func(w *world, length time.Duration) string {
		service, sprung := pick(w.dice, w.victim().service, "actuator"), make(chan string, 1)
		w.traps.swap(&trap{service: service, skip: w.dice.below(8), spring: func(p *process, write string) mishap {
			if crash {
				p.restart(p.kill, length)
				w.witness.count("crashes at " + write)
			}
			sprung <- p.name + " at " + write
			return fate
		}})
		defer time.AfterFunc(trapPatience, func() {
			if w.traps.swap(nil) != nil {
				sprung <- ""
			}
		}).Stop()
		return <-sprung
	}
}

// harmRoutes harms the leader's route to one peer, or that of its standby too.
func harmRoutes(c condition) func(*world, time.Duration) string {
	return func(w *world, length time.Duration) string {
		r := w.victim()
		to := pick(w.dice, peersOf(r.service)...)
		harmed, name := []*replica{r}, r.name
		if w.dice.oneIn(2) {
			harmed, name = w.replicas[r.service], "every "+r.service
		}
		for _, r := range harmed {
			r.routes[to].impose(c, length)
		}
		return fmt.Sprintf("%s between %s and %s", c, name, to)
	}
}

func (w *world) isolate(length time.Duration) string {
	r := w.victim()
	for _, route := range r.routes {
		route.impose(silent, length)
	}
	return r.name + " cut off from everything"
}

func (w *world) crash(length time.Duration) string {
	p := w.victim().running.Load()
	if p == nil {
		return ""
	}
	p.restart(p.kill, length)
	return p.name
}

func (w *world) stopCleanly(length time.Duration) string {
	p := w.victim().running.Load()
	if p == nil {
		return ""
	}
	p.restart(p.stop, length)
	return p.name
}

func (w *world) addLeader(length time.Duration) string {
	r := w.newReplica(w.victim().service, "unelected")
	r.unelected = true
	time.AfterFunc(length, r.start().kill)
	return r.name
}

// stepClock steps it back in the end. The planner's is stepped by stepping all the others the other way.
func (w *world) stepClock(length time.Duration) string {
	part, step := pick(w.dice, "watcher", "actuator", "API server", "planner"), w.dice.between(-largestStep, largestStep)
	clocks := map[string][]*clock{"API server": {&w.api.clock}}
	for _, r := range slices.Concat(w.replicas["watcher"], w.replicas["actuator"]) {
		clocks[r.service] = append(clocks[r.service], &r.clock)
	}
	clocks["planner"] = slices.Concat(clocks["watcher"], clocks["actuator"], clocks["API server"])
	for _, c := range clocks[part] {
		c.raise(int64(step), length)
	}
	if part == "planner" {
		step = -step
	}
	return fmt.Sprintf("the %s's by %s", part, step.Round(time.Millisecond))
}

// harmBus passes if another fault has NATS.
func (w *world) harmBus(what string, length time.Duration, begin, end func()) string {
	select {
	case w.busFault <- struct{}{}:
	default:
		return ""
	}
	begin()
	time.AfterFunc(length, func() {
		end()
		<-w.busFault
	})
	return what
}

func (w *world) fillDisk(length time.Duration) string {
	if w.dice.oneIn(2) {
		w.api.full.raise(1, length)
		return "etcd's"
	}
	return w.harmBus("NATS's", length, func() { w.nats.limitStore(1) }, func() { w.nats.limitStore(-1) })
}

func (w *world) failBus(length time.Duration) string {
	if w.dice.oneIn(2) {
		return w.harmBus("NATS is down", length, w.nats.stop, w.nats.start)
	}
	deleteLog := func(conn *bus.Conn, log *bus.Stream) {
		check(conn.JetStream().DeleteStream(context.Background(), log.Name()))
	}
	return w.harmBus("the log is deleted", 0, func() { w.record(deleteLog) }, func() {})
}

func (w *world) runOut(length time.Duration) string {
	group := pick(w.dice, "batch-a", "batch-b", "web-a", "web-b")
	groups := w.custom.Resource(machineDeployments).Namespace(namespace)
	stock := func(machines string) {
		patch := fmt.Appendf(nil, `{"metadata":{"annotations":{"sandbox.evenkeel.dev/stock":%s}}}`, machines)
		insist(func(ctx context.Context) error {
			_, err := groups.Patch(ctx, group, types.MergePatchType, patch, metav1.PatchOptions{})
			return err
		})
	}
	w.underWay.Go(func() {
		stock(`"0"`)
		time.Sleep(length)
		stock("null")
	})
	return "in " + group
}
