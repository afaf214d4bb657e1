package simulate

import (
	"strconv"
	"time"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/agenda"
)

// Autoscaler runs the real grouper and planner when their agendas say so, and gives the plans to the cluster's actuator.
type Autoscaler struct {
	// PlanTime is how long a plan is taken to last, and at least a millisecond. The agenda rests the planner in proportion.
	PlanTime time.Duration
	// SearchPause spaces the searches for nodes to remove while none is going, which are most of a long simulation's work.
	SearchPause time.Duration
	// OnPlan is told of each plan, also of one that has no news and so is not published.
	OnPlan func(*events.Plan)

	cluster            *Simulation
	grouper            *agenda.Grouper
	planner            *agenda.Planner
	grouping, planning alarm
	plans              int
	busyUntil          events.Time
}

// NewAutoscaler starts one on a cluster.
func NewAutoscaler(c *Simulation) *Autoscaler {
	a := &Autoscaler{cluster: c, grouper: agenda.NewGrouper(c.Now.Std()), planner: agenda.NewPlanner(c.Now.Std())}
	a.OnPlan = func(*events.Plan) {}
	a.grouping = alarm{timeline: c.Timeline, ring: a.group}
	a.planning = alarm{timeline: c.Timeline, ring: a.plan}
	c.Follow(func(body events.Body) {
		a.grouper.Note(c.State, body, c.Now.Std())
		a.planner.Note(c.State, body, c.Now.Std())
		a.setAlarms()
	})
	a.setAlarms()
	return a
}

func (a *Autoscaler) setAlarms() {
	a.grouping.set(events.At(a.grouper.Next()))
	if due, _ := a.planner.Next(); due.IsZero() {
		a.planning.set(0)
	} else {
		a.planning.set(max(events.At(due), a.busyUntil))
	}
}

func (a *Autoscaler) group() {
	c := a.cluster
	if grouping := a.grouper.Group(c.State, c.Now.Std(), c.Now.Std); grouping != nil {
		c.Publish(grouping)
	}
	a.setAlarms()
}

func (a *Autoscaler) plan() {
	c := a.cluster
	defer a.setAlarms()
	c.Apply(&events.Heartbeat{}, c.Now) // the watcher is never silent
	a.plans++
	a.busyUntil = c.Now.Add(max(a.PlanTime, time.Millisecond))
	meanwhile := agenda.Meanwhile{Clock: a.busyUntil.Std, Arrived: func() []events.Body { return nil }}
	made, memory := a.planner.Plan(c.State, c.Now.Std(), strconv.Itoa(a.plans), meanwhile)
	if made == nil {
		return
	}
	if !made.ScaleUpOnly && len(memory.Disruptions) == 0 {
		a.planner.RestUntil(c.Now.Add(a.SearchPause).Std())
	}
	a.OnPlan(made)
	news, _ := a.planner.News(c.State, made, memory) // plain data always encodes
	for _, body := range news {
		c.Publish(body)
		if body == made {
			c.Actuator.Act(made)
		}
	}
}
