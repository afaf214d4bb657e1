// Package ahead is the stage of a plan that finds room for CapacityBuffers, ProvisioningRequests and gangs.
// It runs once other pods have their places and their nodes, so it takes only what those leave of any node or limit.
package ahead

import (
	"slices"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/demand"
	"evenkeel.dev/evenkeel/services/internal/decide/fit"
	"evenkeel.dev/evenkeel/services/internal/decide/inventory"
	"evenkeel.dev/evenkeel/services/internal/decide/list"
	"evenkeel.dev/evenkeel/services/internal/decide/placement"
	"evenkeel.dev/evenkeel/services/internal/decide/reason"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
	"evenkeel.dev/evenkeel/services/internal/decide/timer"
)

// Input is what Gather reads.
type Input struct {
	State     *state.State
	Inventory *inventory.Inventory
	// Apart are the pending pods that consume a request or are in a gang.
	Apart []*state.Pod
	Now   events.Time
}

// Wanted is all that asks for room.
type Wanted struct {
	// Demands has them all. None is placed until Provide is called.
	Demands []*demand.Demand

	input    Input
	buffers  []*buffer
	requests []*request
	gangs    []*gang
	// result has what is known before anything is placed.
	result Provided
}

// Provided is what has become of all that. The pods are placed in the cluster, and the nodes among its orders.
type Provided struct {
	Buffers, Requests, Gangs []events.RoomStatus
	Held                     placement.Held
	// Awaiting are the pods of Input.Apart whose nodes are coming, and Unplaced those that get none.
	Awaiting []fit.ClassedPod
	Unplaced []demand.Skipped
	Problems []events.Problem
	Memory   state.AheadMemory
	Timers   timer.Set
}

// asker is what a buffer, a request and a gang have in common.
type asker struct {
	// object is its kind, namespace and name.
	object  string
	status  events.RoomStatus
	demands []*demand.Demand
}

// gathering is a Wanted in the making.
type gathering struct {
	Input
	*Wanted
	imagination
	pods podIndex
}

// Gather works out how many pods each buffer, request and gang needs room for.
func Gather(in Input) *Wanted {
	w := &Wanted{input: in, result: Provided{Timers: timer.Set{Now: in.Now}}}
	w.result.Memory.GivenBack = stillGivenBack(in.State.Memory.GivenBack, in.Now)
	g := &gathering{Input: in, Wanted: w, imagination: newImagination(in), pods: podIndex{cluster: in.State.Cluster}}
	w.buffers, w.requests, w.gangs = gatherBuffers(g), gatherRequests(g), gatherGangs(g)
	for _, a := range w.askers() {
		w.Demands = append(w.Demands, a.demands...)
	}
	return w
}

func (w *Wanted) askers() (all []*asker) {
	for _, b := range w.buffers {
		all = append(all, &b.asker)
	}
	for _, r := range w.requests {
		all = append(all, &r.asker)
	}
	for _, g := range w.gangs {
		all = append(all, &g.asker)
	}
	return all
}

// refuse marks an object as invalid for a fault that lies outside it.
func (g *gathering) refuse(a *asker, fault string) {
	a.status.State, a.status.Message, a.demands = events.RoomInvalid, fault, nil
	g.result.Problems = append(g.result.Problems, events.Problem{Object: a.object, Message: fault})
}

// Provide serves the requests that are under way, then gangs, then new requests, and buffers last.
// Others are the demands that provisioning has placed.
func Provide(c *placement.Cluster, w *Wanted, others []*demand.Demand, placed placement.Placement) Provided {
	result := w.result
	if len(w.buffers)+len(w.requests)+len(w.gangs) == 0 {
		return result
	}
	c.ExpectReserves(others, w.Demands)
	defer c.ExpectDeclared()
	r := newRoom(c, w.input, others, placed, &result)
	for _, one := range list.Keep(w.requests, (*request).underway) {
		one.serve(r)
	}
	for _, one := range w.gangs {
		one.serve(r)
	}
	for _, one := range list.Keep(w.requests, func(one *request) bool { return !one.served }) {
		one.serve(r)
	}
	serveBuffers(r, w.buffers)

	for _, one := range w.buffers {
		result.Buffers = append(result.Buffers, one.status)
		r.hold(&one.asker, reason.Buffer, "chunk", 0)
	}
	for _, one := range slices.SortedStableFunc(slices.Values(w.requests), mostToTell) {
		result.Requests = append(result.Requests, one.status)
		r.hold(&one.asker, reason.Request, "pod", one.status.Until)
	}
	for _, one := range w.gangs {
		result.Gangs = append(result.Gangs, one.status)
		r.hold(&one.asker, reason.Gang, "pod", 0)
	}
	return result
}
