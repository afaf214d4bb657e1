package ahead

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strings"

	"k8s.io/utils/ptr"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/list"
	"evenkeel.dev/evenkeel/services/internal/decide/reason"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
)

// buffer is a CapacityBuffer as one plan sees it.
type buffer struct {
	asker
	// startsAt is set while its nodes may have to be ordered for a schedule that has yet to begin.
	startsAt events.Time
}

func gatherBuffers(g *gathering) (all []*buffer) {
	c := g.State.Cluster
	if !c.Settings.Ahead.Buffers || len(c.CapacityBuffers) == 0 {
		return nil
	}
	g.result.Memory.Boots = measureBoots(g.Input)
	quotas := namespaceQuotas{cluster: c, left: map[string]map[string]int64{}}
	for _, name := range slices.Sorted(maps.Keys(c.CapacityBuffers)) {
		spec := c.CapacityBuffers[name]
		b := &buffer{asker: asker{object: "CapacityBuffer/" + name}}
		b.status = events.RoomStatus{Name: name, UID: spec.UID, Generation: spec.Generation}
		if all = append(all, b); spec.Fault != "" {
			b.status.State, b.status.Message = events.RoomInvalid, spec.Fault
		} else if fault := b.size(g, spec, quotas); fault != "" {
			g.refuse(&b.asker, fault)
		}
	}
	return all
}

// size gives a buffer its chunks, or returns why it can have none.
func (b *buffer) size(g *gathering, spec *events.CapacityBuffer, quotas namespaceQuotas) (fault string) {
	one, replicas, fault := b.chunkOf(g, spec.Source)
	if fault != "" {
		return fault
	}
	count := fitting(one.requested(), spec.Limits)
	if spec.Replicas != nil || spec.Percentage != nil && replicas >= 0 {
		share := (int64(max(replicas, 0))*int64(ptr.Deref(spec.Percentage, 0)) + 99) / 100
		count = min(count, max(int64(ptr.Deref(spec.Replicas, 0)), share))
	}
	if count == math.MaxInt64 {
		return "spec.limits names nothing that a chunk requests"
	}
	if active := b.followSchedule(g, spec.Schedule); !active {
		return ""
	}
	count, b.status.TrimmedBy = quotas.trim(one, count)
	if fault := g.take(int(count)); fault != "" {
		return fault
	}
	quotas.spend(one, count)
	b.status.Pods, b.demands = int(count), g.demandFor(one.Pod, int(count))
	return ""
}

// chunkOf returns one of a buffer's source, and its replicas, or -1 for a PodTemplate.
// A workload's newest pod is a better guide than its template, since admission has been at it.
func (b *buffer) chunkOf(g *gathering, source string) (_ *chunk, replicas int, fault string) {
	c := g.State.Cluster
	template := c.PodTemplates[source]
	if strings.HasPrefix(source, "PodTemplate/") {
		if template == nil {
			return nil, 0, g.whyNoTemplate(source)
		}
		return &chunk{g.podFrom(template, b.object), template.Limits}, -1, ""
	}
	pods := list.Keep(g.pods.podsOf(source), func(pod *state.Pod) bool { return pod.GoneBy == 0 && !pod.TooLarge })
	replicas = len(pods)
	if name, is := strings.CutPrefix(source, "Deployment/"); is && c.Deployments[name] != nil {
		replicas = c.Deployments[name].Replicas
	} else if controller := c.Controllers[source]; controller != nil {
		replicas = controller.Replicas
	}
	switch {
	case len(pods) > 0:
		newest := slices.MaxFunc(pods, func(x, y *state.Pod) int {
			return cmp.Or(cmp.Compare(x.Created, y.Created), cmp.Compare(x.Name, y.Name))
		})
		return &chunk{podLike(newest, b.object), ptr.Deref(c.ControllerOf(newest), events.Controller{}).Limits}, replicas, ""
	case template != nil:
		return &chunk{g.podFrom(template, b.object), template.Limits}, replicas, ""
	}
	return nil, 0, inWords(source) + " does not exist, or has no pod that a chunk could copy"
}

// describe sums up a valid buffer whose chunks have been counted.
func (b *buffer) describe() {
	s := &b.status
	switch {
	case s.Pods == 0:
		s.State, s.Message = events.RoomReady, cmp.Or(s.Message, "it asks for no room")
	case s.Ready == s.Pods:
		s.State, s.Message = events.RoomReady, "ready nodes have room for its "+reason.Count(s.Pods, "chunk")
	case s.Ready+s.Coming == s.Pods:
		s.State, s.Message = events.RoomComing, partlyReady(s, "chunk")
	default:
		s.State, s.Message = events.RoomMissing, partlyMissing(s, "chunk")
	}
	if s.TrimmedBy != "" {
		s.Message += "; ResourceQuota " + s.TrimmedBy + " allows no more chunks"
	}
}
