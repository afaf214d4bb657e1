package observe

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/go-logr/logr"
	"golang.org/x/time/rate"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	utilcache "k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/client-go/kubernetes/scheme"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/record"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/cause"
	"evenkeel.dev/evenkeel/services/internal/decide/census"
	"evenkeel.dev/evenkeel/services/internal/decide/list"
	"evenkeel.dev/evenkeel/services/internal/decide/reason"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
	"evenkeel.dev/evenkeel/services/internal/kube"
	"evenkeel.dev/evenkeel/services/internal/kube/clientset"
)

const (
	// repeatAfter is how long an Event is not repeated.
	repeatAfter = 5 * time.Minute
	// Events on pods are dropped beyond this rate, so that a burst crowds out no others.
	podEventsPerSecond, podEventBurst = 10, 250
	maxEventBytes                     = 1024
	// eventSource is the one that operators' filters and alerts already name.
	eventSource     = "cluster-autoscaler"
	normal, warning = corev1.EventTypeNormal, corev1.EventTypeWarning
)

// eventWriter turns plans and outcomes into Kubernetes Events with Cluster Autoscaler's
// reasons. It only queues them, and belongs to the goroutine that folds the log.
type eventWriter struct {
	recorder record.EventRecorder
	// status returns the status ConfigMap; its name is empty if there is none.
	status  func() corev1.ObjectReference
	repeats bool
	pods    *rate.Limiter
	said    *utilcache.Expiring // by eventKey
	// open holds what to say about each order's outcomes.
	open map[string]func(*state.State, *events.Outcome)
}

type eventKey struct {
	about        corev1.ObjectReference
	reason, text string
}

func newEventWriter(recorder record.EventRecorder, status func() corev1.ObjectReference, repeats bool) *eventWriter {
	return &eventWriter{
		recorder: recorder, status: status, repeats: repeats, pods: rate.NewLimiter(podEventsPerSecond, podEventBurst),
		said: utilcache.NewExpiring(), open: map[string]func(*state.State, *events.Outcome){},
	}
}

// newRecorder writes Events until ctx ends.
func newRecorder(ctx context.Context, client clientset.Interface) record.EventRecorder {
	quiet := logr.NewContext(ctx, logr.Discard()) // it would log every Event that it cannot write
	broadcaster := record.NewBroadcaster(record.WithContext(quiet), record.WithCorrelatorOptions(record.CorrelatorOptions{
		SpamKeyFunc: func(e *corev1.Event) string { return fmt.Sprint(e.InvolvedObject, e.Reason, e.Message) },
	}))
	broadcaster.StartRecordingToSink(&typedcorev1.EventSinkImpl{Interface: client.CoreV1().Events("")})
	return broadcaster.NewRecorder(scheme.Scheme, corev1.EventSource{Component: eventSource})
}

func (w *eventWriter) say(about corev1.ObjectReference, kind, why, format string, args ...any) {
	message := fmt.Sprintf(format, args...)
	key := eventKey{about, why, message}
	if about.Kind == "Pod" {
		key.text = "" // it has timers and counts in it
	}
	if _, said := w.said.Get(key); about.Name == "" || said && !w.repeats || about.Kind == "Pod" && !w.pods.Allow() {
		return
	}
	w.said.Set(key, nil, repeatAfter)
	w.recorder.Event(&about, kind, why, strings.ToValidUTF8(message[:min(len(message), maxEventBytes)], ""))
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

func (w *eventWriter) health(cluster *section) {
	if nodes := cluster.nodes; cluster.Health.Status == unhealthy {
		w.say(w.status(), warning, "ClusterUnhealthy", "Cluster is unhealthy: %d of %d nodes are unready", nodes.Unready, nodes.Total)
	}
}

func (w *eventWriter) outcome(s *state.State, o *events.Outcome) {
	if tell := w.open[o.Order]; tell != nil {
		tell(s, o)
	}
	if o.Result != events.Evicting {
		delete(w.open, o.Order)
	}
}

func (w *eventWriter) plan(s *state.State, plan *events.Plan) {
	w.expectGroups(plan)
	w.expectScaleUps(plan)
	for _, cancel := range plan.Cancel {
		w.expectCancel(cancel)
	}
	for _, down := range plan.ScaleDown {
		w.expectDrain(s, down)
	}
	for _, d := range begunBy(plan) {
		kind := normal
		if !cause.Cause(d.Reason.Code).Rules().Voluntary {
			kind = warning
		}
		for _, node := range d.Nodes {
			w.say(nodeRef(node), kind, d.Reason.Code, "%s", d.Reason.Message)
		}
	}
	for _, unplaced := range plan.Unplaced {
		why := whyNot(unplaced.Reasons)
		for _, name := range unplaced.Pods {
			if pod := s.Pods[name]; pod != nil {
				w.say(podRef(pod), normal, "NotTriggerScaleUp", "pod didn't trigger scale-up: %s", why)
			}
		}
		if slices.ContainsFunc(unplaced.Reasons, atMaxNodesTotal) {
			w.say(w.status(), warning, "MaxNodesTotalReached", "Max total nodes in cluster reached: %d", s.Settings.Limits.Nodes)
		}
	}
	for _, problem := range plan.Problems {
		if strings.HasSuffix(problem.Object, "/"+kube.PriorityConfigMap) {
			about := corev1.ObjectReference{APIVersion: "v1", Kind: "ConfigMap", Namespace: s.Settings.Namespace, Name: kube.PriorityConfigMap}
			w.say(about, warning, "PriorityConfigMapInvalid", "%s", problem.Message)
		}
	}
}

func begunBy(plan *events.Plan) []events.Disruption {
	return list.Keep(plan.Disruptions, func(d events.Disruption) bool { return strings.HasPrefix(d.ID, plan.ID+"/") })
}

// atMaxNodesTotal has to look for the flag's name: all of the cluster's limits share one code.
func atMaxNodesTotal(r events.Reason) bool { return strings.Contains(r.Message, "max-nodes-total") }

// whyNot counts the groups behind each reason, in the words that alerts may match, and then gives each group's own.
func whyNot(reasons []events.Reason) string {
	counts := map[string]int{}
	for _, r := range reasons {
		counts[r.Code]++
	}
	var parts []string
	for _, known := range []struct{ code, words string }{
		{reason.AtMaximum, "max node group size reached"},
		{reason.BackedOff, "in backoff after failed scale-up"},
		{reason.Unhealthy, "not ready for scale-up"},
	} {
		if count := counts[known.code]; count > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", count, known.words))
		}
	}
	return strings.Join(append(parts, sentences(reasons)), "; ")
}

// expectScaleUps tells the pods once all of a plan's resizes have ended, so that each gets one Event.
func (w *eventWriter) expectScaleUps(plan *events.Plan) {
	left, grownFor := len(plan.ScaleUp), map[string][]string{}
	// A new group may be grown before the watcher has seen it.
	created := map[string]*events.NodeGroup{}
	for _, create := range plan.CreateGroups {
		created[create.NodeGroup] = &events.NodeGroup{ID: create.NodeGroup, Max: create.Max}
	}
	for _, up := range plan.ScaleUp {
		w.open[up.Order] = func(s *state.State, o *events.Outcome) {
			switch group := cmp.Or(s.NodeGroups[up.NodeGroup], created[up.NodeGroup]); {
			case o.Result == events.Applied && group != nil:
				w.say(w.status(), normal, "ScaledUpGroup", "Scale-up: group %s size set to %d instead of %d (max: %d): %s",
					group.ID, up.To, up.From, group.Max, sentences(up.Reasons))
				for _, demand := range up.For {
					grownFor[demand.Owner] = append(grownFor[demand.Owner], fmt.Sprintf("{%s %d->%d (max: %d)}", group.ID, up.From, up.To, group.Max))
				}
			case o.Result == events.Failed || o.Result == events.OutOfStock:
				w.say(w.status(), warning, "FailedToScaleUpGroup", "Scale-up failed for group %s: %s", up.NodeGroup, o.Message)
			}
			if left--; left == 0 {
				w.triggered(s, grownFor)
			}
		}
	}
}

func (w *eventWriter) triggered(s *state.State, grownFor map[string][]string) {
	for _, shape := range slices.Sorted(maps.Keys(s.Unbound)) {
		for _, name := range slices.Sorted(maps.Keys(s.Unbound[shape])) {
			if w.pods.Tokens() < 1 {
				return
			}
			pod := s.Unbound[shape][name]
			if groups := grownFor[census.Owner(&pod.Pod)]; len(groups) > 0 {
				w.say(podRef(pod), normal, "TriggeredScaleUp", "pod triggered scale-up: %v", groups)
			}
		}
	}
}

func (w *eventWriter) expectGroups(plan *events.Plan) {
	for _, create := range plan.CreateGroups {
		w.open[create.Order] = func(_ *state.State, o *events.Outcome) {
			if o.Result == events.Applied {
				w.say(w.status(), normal, "CreatedNodeGroup", "Created group %s: %s", create.NodeGroup, sentences(create.Reasons))
			} else {
				w.say(w.status(), warning, "FailedToCreateNodeGroup", "Failed to create group %s: %s", create.NodeGroup, o.Message)
			}
		}
	}
	for _, deletion := range plan.DeleteGroups {
		w.open[deletion.Order] = func(_ *state.State, o *events.Outcome) {
			if o.Result == events.Applied {
				w.say(w.status(), normal, "DeletedNodeGroup", "Deleted group %s: %s", deletion.NodeGroup, deletion.Reason.Message)
			} else if o.Result != events.Refused {
				w.say(w.status(), warning, "FailedToDeleteNodeGroup", "Failed to delete group %s: %s", deletion.NodeGroup, o.Message)
			}
		}
	}
}

func (w *eventWriter) expectCancel(cancel events.Cancel) {
	why := "ScaleUpTimedOut"
	if cancel.Reason.Code == reason.MachineFailed {
		why = "ScaleUpFailed"
	}
	w.say(w.status(), warning, why, "Group %s: %s", cancel.NodeGroup, cancel.Reason.Message)
	w.open[cancel.Order] = func(_ *state.State, o *events.Outcome) {
		if o.Result == events.Applied {
			w.say(w.status(), normal, "DeleteUnregistered", "Removed unregistered node %s", cancel.Machine)
		} else {
			w.say(w.status(), warning, "DeleteUnregisteredFailed", "Failed to remove node %s: %s", cancel.Machine, o.Message)
		}
	}
}

func (w *eventWriter) expectDrain(s *state.State, down events.ScaleDown) {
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
	w.open[down.Order] = func(s *state.State, o *events.Outcome) {
		switch o.Result {
		case events.Evicting:
			w.say(w.status(), normal, summary, "Scale-down: removing node %s: %s", down.Node, sentences(down.Reasons))
			for _, pod := range pods {
				w.say(pod, normal, "ScaleDown", "deleting pod for node scale down")
			}
		case events.Applied:
			w.say(node, normal, "ScaleDown", "node removed: %s", sentences(down.Reasons))
		case events.Failed, events.OutOfStock:
			w.say(node, warning, "ScaleDownFailed", "failed to remove the node: %s", o.Message)
			for _, pod := range pods {
				if o.Pod == pod.Namespace+"/"+pod.Name {
					w.say(pod, warning, "ScaleDownFailed", "failed to delete pod for ScaleDown: %s", o.Message)
				}
			}
		default:
			if s.Nodes[down.Node] != nil {
				w.say(node, normal, "ClusterAutoscalerCleanup", "the node stays: %s", o.Message)
			}
		}
	}
}
