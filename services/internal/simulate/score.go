package simulate

import (
	"cmp"
	"math"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/selector"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
)

// The figures of kube-scheduler's default profile.
const (
	maxScore = 100

	taintWeight, nodeAffinityWeight, spreadWeight = 3, 2, 2
	// A pod without spread constraints of its own gets soft ones with these skews.
	hostSkew, zoneSkew = 3, 5
	// A pod that requests no CPU or memory is taken to use this much, when nodes are ranked by their free room.
	assumedCPU, assumedMemory = 100, 200 << 20
	// All nodes are scored, up to so many.
	fewestScored = 100
)

// scorer ranks nodes as kube-scheduler's score plugins do, but for those that need
// what the log does not have: images, preferred pod affinity and a pod's own soft spread.
type scorer struct {
	t *Timeline
	// usage is by node, and replicas by owner and then by node.
	usage    map[string]usage
	replicas map[string]map[string]int
}

// usage is what pods request, and the same with the assumed amounts for those that request nothing.
type usage struct{ cpu, memory, assumedCPU, assumedMemory int64 }

func (u usage) plus(pod *state.Pod, times int64) usage {
	cpu, memory := pod.Spec.Requests["cpu"], pod.Spec.Requests["memory"]
	return usage{
		cpu: u.cpu + times*cpu, assumedCPU: u.assumedCPU + times*cmp.Or(cpu, assumedCPU),
		memory: u.memory + times*memory, assumedMemory: u.assumedMemory + times*cmp.Or(memory, assumedMemory),
	}
}

func newScorer(t *Timeline) *scorer {
	return &scorer{t: t, usage: map[string]usage{}, replicas: map[string]map[string]int{}}
}

// count adds a bound pod, or with -1 takes it out.
func (s *scorer) count(pod *state.Pod, sign int) {
	if pod == nil || pod.Node == "" {
		return
	}
	s.usage[pod.Node] = s.usage[pod.Node].plus(pod, int64(sign))
	if pod.GoneBy != 0 {
		return
	}
	if s.replicas[pod.Owner] == nil {
		s.replicas[pod.Owner] = map[string]int{}
	}
	byNode := s.replicas[pod.Owner]
	if byNode[pod.Node] += sign; byNode[pod.Node] == 0 {
		delete(byNode, pod.Node)
	}
}

// best picks one of the nodes that score highest. In a large cluster it looks only at a sample.
func (s *scorer) best(pod *state.Pod, nodes []state.Host) string {
	s.t.Random.Shuffle(len(nodes), func(i, j int) { nodes[i], nodes[j] = nodes[j], nodes[i] })
	percentage := max(50-len(s.t.Hosts)/125, 5)
	nodes = nodes[:min(len(nodes), max(len(s.t.Hosts)*percentage/100, fewestScored))]
	scores := s.scores(pod, nodes)
	return nodes[slices.Index(scores, slices.Max(scores))].Name
}

func (s *scorer) scores(pod *state.Pod, nodes []state.Host) []int64 {
	taints, preferences, spread := softTaintScores(pod, nodes), preferenceScores(pod, nodes), s.spreadScores(pod, nodes)
	scores := make([]int64, len(nodes))
	for i, node := range nodes {
		used := s.usage[node.Name].plus(pod, 1)
		cpu, memory := max(node.Allocatable["cpu"], 1), max(node.Allocatable["memory"], 1)
		scores[i] = taintWeight*taints[i] + nodeAffinityWeight*preferences[i] + spreadWeight*spread[i]
		scores[i] += (freeShare(used.assumedCPU, cpu) + freeShare(used.assumedMemory, memory)) / 2
		if pod.Spec.Requests["cpu"]+pod.Spec.Requests["memory"] > 0 {
			scores[i] += balance(float64(used.cpu)/float64(cpu), float64(used.memory)/float64(memory))
		}
	}
	return scores
}

// freeShare is NodeResourcesFit's "least allocated", for one resource.
func freeShare(used, allocatable int64) int64 {
	return max(allocatable-used, 0) * maxScore / allocatable
}

// balance is NodeResourcesBalancedAllocation: it falls with the standard deviation of the shares in use.
func balance(cpu, memory float64) int64 {
	return int64((1 - math.Abs(min(cpu, 1)-min(memory, 1))/2) * maxScore)
}

// softTaintScores is TaintToleration: the fewer PreferNoSchedule taints that the pod does not tolerate, the better.
func softTaintScores(pod *state.Pod, nodes []state.Host) []int64 {
	scores := make([]int64, len(nodes))
	for i, node := range nodes {
		for _, taint := range node.Taints {
			if selector.Avoided([]events.Taint{taint}, pod.Spec.Tolerations) {
				scores[i]++
			}
		}
	}
	most := max(slices.Max(scores), 1)
	for i, count := range scores {
		scores[i] = maxScore - maxScore*count/most
	}
	return scores
}

// preferenceScores is NodeAffinity: the weights of the preferred terms that a node meets.
func preferenceScores(pod *state.Pod, nodes []state.Host) []int64 {
	scores := make([]int64, len(nodes))
	for _, preference := range pod.Spec.Preferences {
		meets := selector.Nodes(nil, []events.NodeTerm{preference.Term})
		for i, node := range nodes {
			if meets(node.Name, node.Labels) {
				scores[i] += int64(preference.Weight)
			}
		}
	}
	most := max(slices.Max(scores), 1)
	for i, weight := range scores {
		scores[i] = maxScore * weight / most
	}
	return scores
}

// spreadScores is PodTopologySpread with its default constraints: the fewer of the owner's pods on a node and in its zone, the better.
func (s *scorer) spreadScores(pod *state.Pod, nodes []state.Host) []int64 {
	scores := make([]int64, len(nodes))
	kind, _, _ := strings.Cut(pod.Owner, "/")
	if len(pod.Spec.Spread) > 0 || pod.OwnerGroup != "" ||
		kind != "ReplicaSet" && kind != "StatefulSet" && kind != "ReplicationController" {
		return scores
	}
	byNode, byZone := s.replicas[pod.Owner], map[string]int{}
	for _, node := range nodes {
		byZone[node.Zone] = 0
	}
	hostWeight, zoneWeight := math.Log(float64(len(nodes)+2)), math.Log(float64(len(byZone)+2))
	selects := selector.Nodes(pod.Spec.NodeSelector, pod.Spec.NodeAffinity)
	for name, count := range byNode {
		if node := s.t.Nodes[name]; node != nil && selects(name, node.Labels) {
			byZone[node.Labels[corev1.LabelTopologyZone]] += count
		}
	}
	for i, node := range nodes {
		crowding := float64(byNode[node.Name])*hostWeight + hostSkew - 1
		if node.Zone != "" {
			crowding += float64(byZone[node.Zone])*zoneWeight + zoneSkew - 1
		}
		scores[i] = int64(math.Round(crowding))
	}
	least, most := slices.Min(scores), slices.Max(scores)
	for i, crowding := range scores {
		scores[i] = maxScore * (most + least - crowding) / most
	}
	return scores
}
