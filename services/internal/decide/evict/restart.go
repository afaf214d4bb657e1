package evict

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/reason"
	"evenkeel.dev/evenkeel/services/internal/decide/state"

	corev1 "k8s.io/api/core/v1"
)

const (
	// longestStart is how long a StatefulSet's new pod may be unready before it counts as holding up the later ones.
	longestStart = 5 * time.Minute
	// mostOrdinals bounds how many of a StatefulSet's pods are looked up.
	mostOrdinals = 10_000
)

// RestartRisks says why a pod's successor might never run, though the scheduler would find nothing wrong with it.
// Unlike Blockers, that only keeps a disruption from beginning: it can come and go with one readiness probe.
func (j *Judge) RestartRisks(p *state.Pod) []events.Reason {
	if p.SafeToEvict == "true" || !j.Moves(p) {
		return nil
	}
	if why := j.restartFault(p); why != "" {
		return []events.Reason{reason.Because(reason.NoRestart, "pod %s might not start again, because %s", p.Name, why)}
	}
	return nil
}

func (j *Judge) restartFault(p *state.Pod) string {
	if controller := j.cluster.ControllerOf(p); controller != nil {
		if controller.NodeName != "" {
			return "the template of " + p.Owner + " names node " + controller.NodeName
		}
		if first := j.firstUnready(controller); first >= 0 && first < ordinalOf(p) && !p.Unready && !p.Unstarted {
			return fmt.Sprintf("%s creates no later pod while its pod %d is not ready", p.Owner, first)
		}
	}
	for _, name := range p.Claims {
		if other := j.otherWriter(p, name); other != "" {
			return "it could land apart from pod " + other + ", and only one node can mount their claim " + name
		}
	}
	return ""
}

// firstUnready returns the ordinal at which a StatefulSet that starts its pods in order is held up, or -1.
func (j *Judge) firstUnready(c *events.Controller) int {
	if !c.InOrder {
		return -1
	}
	if first, known := j.firstUnreadies[c]; known {
		return first
	}
	first := -1
	for ordinal := c.FirstOrdinal; ordinal < c.FirstOrdinal+min(c.Replicas, mostOrdinals) && first < 0; ordinal++ {
		pod := j.cluster.Pods[strings.TrimPrefix(c.ID, "StatefulSet/")+"-"+strconv.Itoa(ordinal)]
		if pod != nil && pod.GoneBy == 0 && (pod.Node == "" || pod.Unready || pod.Unstarted) && j.now >= pod.Created.Add(longestStart) {
			first = ordinal
		}
	}
	j.firstUnreadies[c] = first
	return first
}

// ordinalOf returns -1 for a pod whose name does not end in a number.
func ordinalOf(p *state.Pod) int {
	ordinal, err := strconv.Atoi(p.Name[strings.LastIndexByte(p.Name, '-')+1:])
	if err != nil {
		return -1
	}
	return ordinal
}

// otherWriter names a pod that mounts the same ReadWriteOnce claim on the same node, if no affinity keeps the two together.
func (j *Judge) otherWriter(p *state.Pod, name string) (other string) {
	users := j.cluster.ClaimUsers[name]
	if len(users) < 2 {
		return ""
	}
	if claim := j.cluster.VolumeClaims[name]; claim == nil || shared(claim) || len(claim.AccessModes) == 0 {
		return ""
	}
	byHost := func(term events.PodTerm) bool { return term.TopologyKey == corev1.LabelHostname }
	for _, user := range users {
		switch {
		case user.Node != p.Node && !user.Unstarted, slices.ContainsFunc(user.Spec.Affinity, byHost):
			return "" // the volume does mount on several nodes, or the pods will meet again
		case user != p && user.Node == p.Node && j.Moves(user):
			other = max(other, user.Name)
		}
	}
	return other
}
