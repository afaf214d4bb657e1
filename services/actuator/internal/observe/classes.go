package observe

import (
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
)

// ownClassPrefix leaves out GKE's ComputeClasses, whose status is GKE's to write.
const ownClassPrefix = "ComputeClass.evenkeel.dev/"

func classStatuses(_ *state.State, plan *events.Plan) objectStatuses {
	statuses, problems := map[string]events.ClassStatus{}, map[string][]string{}
	for _, problem := range plan.Problems {
		if name, ok := strings.CutPrefix(problem.Object, ownClassPrefix); ok {
			statuses[name], problems[name] = events.ClassStatus{}, append(problems[name], problem.Message)
		}
	}
	for _, status := range plan.Classes {
		if name, ok := strings.CutPrefix(status.Object, ownClassPrefix); ok {
			statuses[name] = status
		}
	}
	all := objectStatuses{}
	for name, status := range statuses {
		var idle, spotOnly []string
		for _, rule := range status.IdleRules {
			idle = append(idle, fmt.Sprintf("spec.priorities[%d] matches no node group", rule))
		}
		if status.SpotOnly {
			spotOnly = []string{"every node group that the class may use is spot; add a rule for on-demand groups to fall back on"}
		}
		health := metav1.Condition{Type: "Health", Status: metav1.ConditionTrue, Reason: "Healthy"}
		if faults := slices.Concat(problems[name], idle); len(faults) > 0 {
			health = metav1.Condition{Type: "Health", Status: metav1.ConditionFalse, Reason: "Misconfigured", Message: strings.Join(faults, "; ")}
		}
		all[name] = objectStatus{conditions: []metav1.Condition{
			health, fault("CrdMisconfigured", "BadField", problems[name]),
			fault("RuleMisconfigured", "NoMatchingNodeGroup", idle), fault("SpotOnly", "NoFallback", spotOnly),
		}}
	}
	return all
}

// fault is a condition that is true if there are messages.
func fault(kind, reason string, messages []string) metav1.Condition {
	if len(messages) == 0 {
		return metav1.Condition{Type: kind, Status: metav1.ConditionFalse, Reason: "AsExpected"}
	}
	return metav1.Condition{Type: kind, Status: metav1.ConditionTrue, Reason: reason, Message: strings.Join(messages, "; ")}
}
