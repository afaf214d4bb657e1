package observe

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/actuator/internal/drain"
	"evenkeel.dev/evenkeel/services/internal/decide/census"
	"evenkeel.dev/evenkeel/services/internal/decide/groups"
	"evenkeel.dev/evenkeel/services/internal/decide/reason"
	"evenkeel.dev/evenkeel/services/internal/decide/settings"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
)

const (
	unhealthy = "Unhealthy"
	// statusTime is how Cluster Autoscaler writes the time of its status.
	statusTime = "2006-01-02 15:04:05.999999999 -0700 MST"
)

// status has the layout of Cluster Autoscaler's status ConfigMap.
type status struct {
	Time             string     `json:"time"`
	AutoscalerStatus string     `json:"autoscalerStatus"`
	Message          string     `json:"message,omitempty"`
	ClusterWide      *section   `json:"clusterWide"`
	NodeGroups       []*section `json:"nodeGroups,omitempty"`
}

// section is about the cluster or one group.
type section struct {
	Name   string `json:"name,omitempty"`
	Health struct {
		probe
		NodeCounts nodeCounts `json:"nodeCounts"`
		Target     *int       `json:"cloudProviderTarget,omitempty"`
		MinSize    *int       `json:"minSize,omitempty"`
		MaxSize    *int       `json:"maxSize,omitempty"`
	} `json:"health"`
	ScaleUp struct {
		probe
		Backoff struct {
			ErrorCode    string `json:"errorCode"`
			ErrorMessage string `json:"errorMessage"`
		} `json:"backoffInfo,omitzero"`
	} `json:"scaleUp"`
	ScaleDown struct {
		probe
		Candidates int `json:"candidates,omitempty"`
	} `json:"scaleDown"`

	nodes census.Health
}

type probe struct {
	Status             string      `json:"status"`
	LastProbeTime      metav1.Time `json:"lastProbeTime"`
	LastTransitionTime metav1.Time `json:"lastTransitionTime"`
}

type nodeCounts struct {
	Registered struct {
		Total        int `json:"total"`
		Ready        int `json:"ready"`
		NotStarted   int `json:"notStarted"`
		Suspended    int `json:"suspended"`
		BeingDeleted int `json:"beingDeleted"`
		Unready      struct {
			Total           int `json:"total"`
			ResourceUnready int `json:"resourceUnready"`
		} `json:"unready"`
	} `json:"registered"`
	Unregistered     int `json:"unregistered"`
	LongUnregistered int `json:"longUnregistered"`
}

// describe sums up the folded state. The last status, which may be nil, gives the times of transitions.
func describe(s *state.State, unneeded []string, last *status, now time.Time) *status {
	cluster, sections := new(section), map[string]*section{}
	all := &status{Time: now.UTC().Format(statusTime), AutoscalerStatus: "Running", Message: statusMessage(s), ClusterWide: cluster}
	for _, id := range slices.Sorted(maps.Keys(s.NodeGroups)) {
		g, own := s.NodeGroups[id], &section{Name: id}
		own.Health.Target, own.Health.MinSize, own.Health.MaxSize = new(g.Target), new(g.Min), new(g.Max)
		sections[id], all.NodeGroups = own, append(all.NodeGroups, own)
	}
	candidates, registered := sets.New(unneeded...), make(sets.Set[*events.Machine], len(s.Machines))
	for _, m := range groups.Members(s.Cluster, events.At(now)) {
		cluster.countNode(m, candidates.Has(m.Name))
		if m.Group != nil {
			sections[m.Group.ID].countNode(m, candidates.Has(m.Name))
			registered.Insert(m.Machine)
		}
	}
	for _, m := range s.Machines {
		if g := s.NodeGroups[m.NodeGroup]; g != nil && !m.Deleting && !registered.Has(m) {
			overdue := m.Created != 0 && events.At(now).Sub(m.Created) > ptr.Deref(g.Options.ProvisionTime, s.Settings.Nodes.ProvisionTime)
			cluster.countMachine(overdue)
			sections[g.ID].countMachine(overdue)
		}
	}
	cluster.judge(s.Settings.Nodes)
	for _, own := range all.NodeGroups {
		own.judge(s.Settings.Nodes)
		if own.ScaleUp.Status == "InProgress" {
			cluster.ScaleUp.Status = own.ScaleUp.Status
		}
	}
	for _, backoff := range cmp.Or(s.Plan, &events.Plan{}).Backoffs {
		if own := sections[backoff.NodeGroup]; own != nil && backoff.Until > events.At(now) {
			own.ScaleUp.Status, own.ScaleUp.Backoff.ErrorCode, own.ScaleUp.Backoff.ErrorMessage = "Backoff", reason.BackedOff, backoff.Message
		}
	}
	all.stamp(last, metav1.NewTime(now))
	return all
}

func statusMessage(s *state.State) string {
	var parts []string
	if s.Pause.ScaleUp {
		parts = append(parts, "scale-up is paused")
	}
	if halt := drain.Halt(s); halt != "" {
		parts = append(parts, halt)
	}
	return strings.Join(parts, "; ")
}

func (s *section) countNode(m groups.Member, candidate bool) {
	counts := &s.Health.NodeCounts.Registered
	counts.Total++
	s.nodes.Add(m)
	switch {
	case m.Phase == groups.Leaving || slices.ContainsFunc(m.Taints, drain.IsTaint):
		counts.BeingDeleted++
	case m.Phase == groups.Ready:
		counts.Ready++
	case m.Phase == groups.Starting:
		counts.NotStarted++
	case m.Phase == groups.Suspended:
		counts.Suspended++
	case m.Ready && !m.Impaired: // it lacks a device, or has a start-up taint
		counts.Unready.ResourceUnready++
		fallthrough
	default:
		counts.Unready.Total++
	}
	if candidate {
		s.ScaleDown.Candidates++
	}
}

func (s *section) countMachine(overdue bool) {
	if overdue {
		s.Health.NodeCounts.LongUnregistered++
	} else {
		s.Health.NodeCounts.Unregistered++
	}
}

func (s *section) judge(limits settings.Nodes) {
	counts := s.Health.NodeCounts.Registered
	s.Health.Status, s.ScaleUp.Status, s.ScaleDown.Status = "Healthy", "NoActivity", "NoCandidates"
	if target := s.Health.Target; target != nil && (counts.NotStarted > 0 || *target > counts.Total+s.Health.NodeCounts.LongUnregistered) {
		s.ScaleUp.Status = "InProgress"
	}
	if s.nodes.Unhealthy(limits) {
		s.Health.Status = unhealthy
		if s.Name != "" {
			s.ScaleUp.Status = unhealthy
		}
	}
	if s.ScaleDown.Candidates > 0 {
		s.ScaleDown.Status = "CandidatesPresent"
	}
}

// probes returns every probe, by its section and name.
func (s *status) probes() map[[2]string]*probe {
	all := map[[2]string]*probe{}
	if s == nil {
		return all
	}
	for _, own := range slices.Concat(s.NodeGroups, []*section{s.ClusterWide}) {
		all[[2]string{own.Name, "health"}] = &own.Health.probe
		all[[2]string{own.Name, "scaleUp"}] = &own.ScaleUp.probe
		all[[2]string{own.Name, "scaleDown"}] = &own.ScaleDown.probe
	}
	return all
}

func (s *status) stamp(last *status, now metav1.Time) {
	earlier := last.probes()
	for key, p := range s.probes() {
		p.LastProbeTime, p.LastTransitionTime = now, now
		if before := earlier[key]; before != nil && before.Status == p.Status {
			p.LastTransitionTime = before.LastTransitionTime
		}
	}
}
