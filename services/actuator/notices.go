package actuator

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"golang.org/x/time/rate"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/record"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/reason"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
)

const (
	// repeatAfter is how long an Event is not repeated.
	repeatAfter = 5 * time.Minute
	// Events on pods are dropped beyond this rate, so that a burst crowds out no others.
	podEventsPerSecond, podEventBurst = 10, 250
	maxEventBytes                     = 1024
	priorityConfigMap                 = "cluster-autoscaler-priority-expander"
	normal, warning                   = corev1.EventTypeNormal, corev1.EventTypeWarning
)

// notices turns plans and outcomes into Kubernetes Events with Cluster Autoscaler's
// reasons. It only queues them, and belongs to the goroutine that folds the log.
type notices struct {
	recorder record.EventRecorder
	// status is the status ConfigMap; its name is empty if there is none.
	status  corev1.ObjectReference
	repeats bool
	pods    *rate.Limiter
	said    map[notice]time.Time
	swept   time.Time
	// open holds what to say about each order's outcomes.
	open map[string]func(*state.State, *events.Outcome)
}

type notice struct {
	about        corev1.ObjectReference
	reason, text string
}

func newNotices(recorder record.EventRecorder, status corev1.ObjectReference, repeats bool) *notices {
	return &notices{
		recorder: recorder, status: status, repeats: repeats, pods: rate.NewLimiter(podEventsPerSecond, podEventBurst),
		said: map[notice]time.Time{}, open: map[string]func(*state.State, *events.Outcome){},
	}
}

func (n *notices) say(about corev1.ObjectReference, kind, why, message string) {
	key := notice{about, why, message}
	if about.Kind == "Pod" {
		key.text = "" // it has timers and counts in it
	}
	if about.Name == "" || !n.repeats && time.Since(n.said[key]) < repeatAfter || about.Kind == "Pod" && !n.pods.Allow() {
		return
	}
	if time.Since(n.swept) > repeatAfter {
		n.swept = time.Now()
		maps.DeleteFunc(n.said, func(_ notice, at time.Time) bool { return time.Since(at) > repeatAfter })
	}
	n.said[key] = time.Now()
	n.recorder.Event(&about, kind, why, strings.ToValidUTF8(message[:min(len(message), maxEventBytes)], ""))
}

func podRef(p *state.Pod) corev1.ObjectReference {
	namespace, name, _ := strings.Cut(p.Name, "/")
	return corev1.ObjectReference{APIVersion: "v1", Kind: "Pod", Namespace: namespace, Name: name, UID: types.UID(p.UID)}
}

// nodeRef has the name for a UID, as the kubelet's Events do, which is how kubectl finds them.
func nodeRef(name string) corev1.ObjectReference {
	return corev1.ObjectReference{APIVersion: "v1", Kind: "Node", Name: name, UID: types.UID(name)}
}

func sentences(reasons []events.Reason) string {
	var all []string
	for _, r := range reasons {
		all = append(all, strings.TrimPrefix(r.NodeGroup+": ", ": ")+r.Message)
	}
	return strings.Join(all, "; ")
}

func (n *notices) outcome(s *state.State, o *events.Outcome) {
	if tell := n.open[o.Order]; tell != nil {
		tell(s, o)
	}
	if o.Result != events.Evicting {
		delete(n.open, o.Order)
	}
}

func (n *notices) plan(s *state.State, plan *events.Plan) {
	n.expectGrowth(plan.ScaleUp)
	for _, cancel := range plan.Cancel {
		n.expectCancel(cancel)
	}
	for _, down := range plan.ScaleDown {
		n.expectDrain(s, down)
	}
	for _, unplaced := range plan.Unplaced {
		message := "pod didn't trigger scale-up: " + whyNot(unplaced.Reasons)
		for _, name := range unplaced.Pods {
			if pod := s.Pods[name]; pod != nil {
				n.say(podRef(pod), normal, "NotTriggerScaleUp", message)
			}
		}
		if strings.Contains(message, "max-nodes-total") {
			n.say(n.status, warning, "MaxNodesTotalReached", fmt.Sprintf("Max total nodes in cluster reached: %d", s.Settings.Limits.Nodes))
		}
	}
	for _, problem := range plan.Problems {
		if strings.HasSuffix(problem.Object, "/"+priorityConfigMap) {
			about := corev1.ObjectReference{APIVersion: "v1", Kind: "ConfigMap", Namespace: s.Settings.Namespace, Name: priorityConfigMap}
			n.say(about, warning, "PriorityConfigMapInvalid", problem.Message)
		}
	}
}

// whyNot counts the groups behind each reason, in the words that alerts may match, and then gives each group's own.
func whyNot(reasons []events.Reason) string {
	var parts []string
	for _, known := range []struct{ code, words string }{
		{reason.AtMaximum, "max node group size reached"}, {reason.BackedOff, "in backoff after failed scale-up"}, {reason.Unhealthy, "not ready for scale-up"},
	} {
		if count := len(slices.DeleteFunc(slices.Clone(reasons), func(r events.Reason) bool { return r.Code != known.code })); count > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", count, known.words))
		}
	}
	return strings.Join(append(parts, sentences(reasons)), "; ")
}

// expectGrowth tells the pods once all of a plan's resizes have ended, so that each gets one Event.
func (n *notices) expectGrowth(ups []events.ScaleUp) {
	left, grownFor := len(ups), map[string][]string{}
	for _, up := range ups {
		n.open[up.Order] = func(s *state.State, o *events.Outcome) {
			switch group := s.NodeGroups[up.NodeGroup]; {
			case o.Result == events.Applied && group != nil:
				n.say(n.status, normal, "ScaledUpGroup", fmt.Sprintf("Scale-up: group %s size set to %d instead of %d (max: %d): %s", group.ID, up.To, up.From, group.Max, sentences(up.Reasons)))
				for _, demand := range up.For {
					grownFor[demand.Owner] = append(grownFor[demand.Owner], fmt.Sprintf("{%s %d->%d (max: %d)}", group.ID, up.From, up.To, group.Max))
				}
			case o.Result == events.Failed || o.Result == events.OutOfStock:
				n.say(n.status, warning, "FailedToScaleUpGroup", fmt.Sprintf("Scale-up failed for group %s: %s", up.NodeGroup, o.Message))
			}
			if left--; left == 0 {
				n.triggered(s, grownFor)
			}
		}
	}
}

func (n *notices) triggered(s *state.State, grownFor map[string][]string) {
	for _, pods := range s.Unbound {
		for _, pod := range pods {
			groups := grownFor[pod.Owner]
			if pod.Owner == "" {
				groups = grownFor["Pod/"+pod.Name]
			}
			if n.pods.Tokens() < 1 {
				return
			} else if len(groups) > 0 {
				n.say(podRef(pod), normal, "TriggeredScaleUp", "pod triggered scale-up: ["+strings.Join(groups, " ")+"]")
			}
		}
	}
}

func (n *notices) expectCancel(cancel events.Cancel) {
	why := "ScaleUpTimedOut"
	if cancel.Reason.Code == reason.MachineFailed {
		why = "ScaleUpFailed"
	}
	n.say(n.status, warning, why, fmt.Sprintf("Group %s: %s", cancel.NodeGroup, cancel.Reason.Message))
	n.open[cancel.Order] = func(_ *state.State, o *events.Outcome) {
		if o.Result == events.Applied {
			n.say(n.status, normal, "DeleteUnregistered", "Removed unregistered node "+cancel.Machine)
		} else {
			n.say(n.status, warning, "DeleteUnregisteredFailed", fmt.Sprintf("Failed to remove node %s: %s", cancel.Machine, o.Message))
		}
	}
}

func (n *notices) expectDrain(s *state.State, down events.ScaleDown) {
	var pods []corev1.ObjectReference
	for _, name := range down.Evictions {
		if pod := s.Pods[name]; pod != nil {
			pods = append(pods, podRef(pod))
		}
	}
	node, summary := nodeRef(down.Node), "ScaleDown"
	if len(down.Evictions) == 0 {
		summary = "ScaleDownEmpty"
	}
	n.open[down.Order] = func(_ *state.State, o *events.Outcome) {
		switch o.Result {
		case events.Evicting:
			n.say(n.status, normal, summary, fmt.Sprintf("Scale-down: removing node %s: %s", down.Node, sentences(down.Reasons)))
			for _, pod := range pods {
				n.say(pod, normal, "ScaleDown", "deleting pod for node scale down")
			}
		case events.Applied:
			n.say(node, normal, "ScaleDown", "node removed: "+sentences(down.Reasons))
		case events.Failed, events.OutOfStock:
			n.say(node, warning, "ScaleDownFailed", "failed to remove the node: "+o.Message)
			for _, pod := range pods {
				if strings.Contains(o.Message, "pod "+pod.Namespace+"/"+pod.Name+" ") {
					n.say(pod, warning, "ScaleDownFailed", "failed to delete pod for ScaleDown: "+o.Message)
				}
			}
		default:
			n.say(node, normal, "ClusterAutoscalerCleanup", "the node stays: "+o.Message)
		}
	}
}
