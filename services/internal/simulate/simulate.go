// Package simulate plays a cluster on virtual time: a cloud, the controllers of pods, kube-scheduler and the
// actuator, around the real grouper and planner. Time jumps from one timer to the next, and a seed decides the rest.
//
// Its parts share one state, so the planner sees a change at once, without the watcher's delay. It provisions no
// volume and allocates no device, and a pod's successor has that pod's shape.
package simulate

import "evenkeel.dev/evenkeel/pkg/events"

// Simulation is all that a grouper and a planner work in. Load, settings and other objects are published as Changes.
type Simulation struct {
	*Timeline
	Cloud     *Cloud
	Workloads *Workloads
	Scheduler *Scheduler
	Actuator  *Actuator
}

// New returns an empty cluster. Nothing scales it until it has an Autoscaler, or its Actuator is given plans.
func New(start events.Time, seed uint64) *Simulation {
	t := newTimeline(start, seed)
	workloads := newWorkloads(t)
	cloud := newCloud(t, workloads)
	return &Simulation{
		Timeline:  t,
		Cloud:     cloud,
		Workloads: workloads,
		Scheduler: newScheduler(t, workloads),
		Actuator:  newActuator(t, cloud, workloads),
	}
}
