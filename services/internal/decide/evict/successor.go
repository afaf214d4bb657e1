package evict

import (
	"fmt"
	"maps"
	"strconv"
	"strings"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
)

// Successor returns the pod that needs room elsewhere if this one's node goes, under this one's name, or nil if none does.
func (j *Judge) Successor(p *state.Pod) *state.Pod {
	if p.Superseded || !j.Moves(p) && !j.returnsAfterEnd(p) {
		return nil
	}
	if p.SizedByAdmission {
		return p
	}
	controller := j.cluster.ControllerOf(p)
	if controller == nil || covers(p.Spec.Requests, controller.Requests) {
		return p
	}
	if j.successors[p] == nil {
		j.successors[p] = &state.Pod{Pod: p.Pod, Spec: j.enlarged(p.Spec, controller)}
	}
	return j.successors[p]
}

// returnsAfterEnd says that a terminating pod's successor has yet to be made.
func (j *Judge) returnsAfterEnd(p *state.Pod) bool {
	if p.GoneBy == 0 || j.Stuck(p) || p.Daemon || j.cluster.Expendable(p.Spec) {
		return false
	}
	stateful := strings.HasPrefix(p.Owner, "StatefulSet/")
	controller := j.cluster.ControllerOf(p)
	if controller == nil {
		return stateful && p.OwnerGroup != ""
	}
	if ordinal, err := strconv.Atoi(p.Name[strings.LastIndexByte(p.Name, '-')+1:]); stateful && err == nil {
		wanted := controller.FirstOrdinal <= ordinal && ordinal < controller.FirstOrdinal+controller.Replicas
		return controller.ReplacesAfterEnd && wanted
	}
	return controller.ReplacesAfterEnd
}

func covers(requests, other events.Resources) bool {
	for name, amount := range other {
		if amount > requests[name] {
			return false
		}
	}
	return true
}

// enlarged returns a shape with at least the requests of a controller's template. It never shrinks one, because
// admission adds to a template, and whatever has grown a pod in place will do so again.
func (j *Judge) enlarged(shape *events.Shape, controller *events.Controller) *events.Shape {
	larger := *shape
	larger.Requests = maps.Clone(controller.Requests)
	for name, amount := range shape.Requests {
		larger.Requests[name] = max(larger.Requests[name], amount)
	}
	size := fmt.Sprint(larger.Requests)
	larger.ID, larger.Rules = shape.ID+size, shape.Rules+size
	if j.enlargedShapes[larger.ID] == nil {
		j.enlargedShapes[larger.ID] = &larger
	}
	return j.enlargedShapes[larger.ID]
}
