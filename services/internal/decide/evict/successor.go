package evict

import (
	"fmt"
	"maps"
	"strconv"
	"strings"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
)

// Successors works out the pods that come in place of evicted ones.
type Successors struct {
	judge *Judge
	// pods and shapes keep one copy of each, since a plan tells them apart by address.
	pods   map[*state.Pod]*state.Pod
	shapes map[string]*events.Shape
}

// NewSuccessors goes by a judge's cluster and rules.
func NewSuccessors(j *Judge) *Successors {
	return &Successors{judge: j, pods: map[*state.Pod]*state.Pod{}, shapes: map[string]*events.Shape{}}
}

// Of returns the pod that needs room elsewhere if this one's node goes, under this one's name, or nil if none does.
func (s *Successors) Of(p *state.Pod) *state.Pod {
	if p.Superseded || !s.judge.Moves(p) && !s.returnsAfterEnd(p) {
		return nil
	}
	if p.SizedByAdmission {
		return p
	}
	controller := s.judge.cluster.ControllerOf(p)
	if controller == nil || covers(p.Spec.Requests, controller.Requests) {
		return p
	}
	if s.pods[p] == nil {
		s.pods[p] = &state.Pod{Pod: p.Pod, Spec: s.enlarged(p.Spec, controller)}
	}
	return s.pods[p]
}

// returnsAfterEnd says that a terminating pod's successor has yet to be made.
func (s *Successors) returnsAfterEnd(p *state.Pod) bool {
	if p.GoneBy == 0 || s.judge.Stuck(p) || p.Daemon || s.judge.cluster.Expendable(p.Spec) {
		return false
	}
	stateful := strings.HasPrefix(p.Owner, "StatefulSet/")
	controller := s.judge.cluster.ControllerOf(p)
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
func (s *Successors) enlarged(shape *events.Shape, controller *events.Controller) *events.Shape {
	larger := *shape
	larger.Requests = maps.Clone(controller.Requests)
	for name, amount := range shape.Requests {
		larger.Requests[name] = max(larger.Requests[name], amount)
	}
	size := fmt.Sprint(larger.Requests)
	larger.ID, larger.Rules = shape.ID+size, shape.Rules+size
	if s.shapes[larger.ID] == nil {
		s.shapes[larger.ID] = &larger
	}
	return s.shapes[larger.ID]
}
