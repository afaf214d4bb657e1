package evict

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/reason"
	"evenkeel.dev/evenkeel/services/internal/decide/selector"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
)

// Surge says whether a pod's successor can be started before the pod is evicted.
type Surge struct {
	// Deployment is nil if the pod's eviction takes no available pod from one.
	Deployment *events.Deployment
	// Required says that the pod may not be evicted otherwise.
	Required bool
	// Obstacle is why it cannot be, if that is so.
	Obstacle string
}

// Possible says that the successor can be started first.
func (s Surge) Possible() bool { return s.Deployment != nil && s.Obstacle == "" }

// Surge looks at one pod. Whether its Deployment could spare it depends on what else is evicted.
func (j *Judge) Surge(p *state.Pod) Surge {
	d := j.deploymentOf(p)
	if d == nil {
		return Surge{}
	}
	s := Surge{Deployment: d, Required: d.NeverUnavailable && p.SafeToEvict != "true", Obstacle: j.obstacle(p, d)}
	if s.Obstacle == "" && slices.ContainsFunc(j.Budgets(p.Spec), needsSurge) {
		s.Required = true
	}
	// The scheduler would count the old pod, and might leave its zone empty for good. Only a workload that asks for it risks that.
	if s.Obstacle == "" && !s.Required && countsItself(p.Spec, j.cluster.ControllerOf(p).Replicas) {
		s.Obstacle = "its spread or affinity rules would still count the old pod"
	}
	// A pod that is not ready holds no node, but may be ready by the time of its eviction.
	if (p.Unstarted || p.Unready) && (s.Obstacle != "" || j.now < j.Surges.Failed[d.Name]) {
		return Surge{}
	}
	return s
}

// needsSurge says that a budget allows an eviction only once there is one more Ready pod.
func needsSurge(b *events.Budget) bool { return b.Allowed == 0 && b.AllowsSurge }

func (j *Judge) deploymentOf(p *state.Pod) *events.Deployment {
	if len(j.cluster.Deployments) == 0 || !j.cluster.Settings.Eviction.Surge || p.Superseded || !j.Moves(p) {
		return nil
	}
	if controller := j.cluster.ControllerOf(p); controller != nil {
		return j.cluster.Deployments[controller.Deployment]
	}
	return nil
}

func (j *Judge) obstacle(p *state.Pod, d *events.Deployment) string {
	if d.MaxSurge == 0 {
		return "its strategy allows no extra pod"
	}
	for _, name := range p.Claims {
		if claim := j.cluster.VolumeClaims[name]; claim != nil && !p.IsEphemeral(name) && !shared(claim) {
			return "only one node can mount claim " + name
		}
	}
	if j.now < j.Surges.Forbidden {
		return "the actuator may not patch pods or get ReplicaSets"
	}
	return ""
}

func shared(claim *events.VolumeClaim) bool {
	return slices.Contains(claim.AccessModes, string(corev1.ReadWriteMany)) ||
		slices.Contains(claim.AccessModes, string(corev1.ReadOnlyMany))
}

func countsItself(pod *events.Shape, replicas int) bool {
	spreads := func(s events.Spread) bool { return replicas > 1 && selector.Matches(s.Selector, pod.Labels) }
	repels := func(t events.PodTerm) bool {
		return t.TopologyKey != corev1.LabelHostname && selector.Matches(t.Selector, pod.Labels)
	}
	attracts := func(t events.PodTerm) bool {
		return t.TopologyKey == corev1.LabelHostname && selector.Matches(t.Selector, pod.Labels)
	}
	return slices.ContainsFunc(pod.Spread, spreads) || slices.ContainsFunc(pod.AntiAffinity, repels) ||
		slices.ContainsFunc(pod.Affinity, attracts)
}

// surgeBlockers keep a pod whose successor must be started first, and cannot.
func (j *Judge) surgeBlockers(p *state.Pod) []events.Reason {
	s := j.Surge(p)
	switch {
	case s.Deployment == nil:
	case j.now < j.Surges.Failed[s.Deployment.Name]:
		why := reason.Because(reason.NoSuccessor, "pod %s belongs to Deployment %s, whose last new pod did not become available",
			p.Name, s.Deployment.Name)
		why.Until = j.Surges.Failed[s.Deployment.Name]
		return []events.Reason{why}
	case s.Required && s.Obstacle != "":
		return []events.Reason{reason.Because(reason.MustStayAvailable,
			"pod %s belongs to Deployment %s, which has maxUnavailable 0, and its successor cannot start first: %s",
			p.Name, s.Deployment.Name, s.Obstacle)}
	}
	return nil
}
