package kube

import (
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
)

var (
	noticeTaints = map[string]events.NoticeKind{
		"aws-node-termination-handler/spot-itn":              events.SpotInterruption,
		"aws-node-termination-handler/scheduled-maintenance": events.Maintenance,
		"cloud.google.com/impending-node-termination":        events.Maintenance,
	}
	// azureEvents are the scheduled events that stop a machine, with the least warning that each gives. A Freeze only pauses it.
	azureEvents = []struct {
		name    string
		kind    events.NoticeKind
		warning time.Duration
	}{
		{"Preempt", events.SpotInterruption, 30 * time.Second},
		{"Terminate", events.Maintenance, 5 * time.Minute},
		{"Redeploy", events.Maintenance, 10 * time.Minute},
		{"Reboot", events.Maintenance, 15 * time.Minute},
	}
)

func convertNode(n *corev1.Node) Converted {
	node := Node(n)
	return Converted{Facts: factsOf(state.Nodes, node), Urgent: node.Notice != nil}
}

// noticeOf returns the most pressing notice among a node's taints and conditions, or nil.
func noticeOf(n *corev1.Node) (notice *events.Notice) {
	note := func(kind events.NoticeKind, deadline events.Time, message string) {
		if notice == nil || kind == events.SpotInterruption {
			notice = &events.Notice{Kind: kind, Deadline: deadline, Message: message}
		}
	}
	for _, t := range n.Spec.Taints {
		if kind := noticeTaints[t.Key]; kind != "" {
			note(kind, 0, "it has the taint "+t.Key)
		}
	}
	for _, c := range n.Status.Conditions {
		if c.Status != corev1.ConditionTrue || !strings.HasSuffix(string(c.Type), "Scheduled") {
			continue
		}
		for _, event := range azureEvents {
			// One condition stands for every kind of event, which only its message names.
			if strings.HasPrefix(string(c.Type), event.name) || c.Type == "VMEventScheduled" && strings.Contains(c.Message, event.name) {
				var deadline events.Time
				if !c.LastTransitionTime.IsZero() {
					deadline = events.At(c.LastTransitionTime.Add(event.warning))
				}
				note(event.kind, deadline, "its condition "+string(c.Type)+" announces a "+event.name+" event")
			}
		}
	}
	return notice
}

// troubles returns the conditions that report a fault. One that is named for health does so when it is False, and any other when True.
func troubles(n *corev1.Node) (all []events.Condition) {
	for _, c := range n.Status.Conditions {
		name, bad := string(c.Type), corev1.ConditionTrue
		if strings.HasSuffix(name, "Ready") || strings.HasSuffix(name, "Healthy") {
			bad = corev1.ConditionFalse
		}
		if c.Status == bad && c.Type != corev1.NodeReady {
			all = append(all, events.Condition{Type: name, Since: events.At(c.LastTransitionTime.Time)})
		}
	}
	slices.SortFunc(all, func(a, b events.Condition) int { return strings.Compare(a.Type, b.Type) })
	return all
}
