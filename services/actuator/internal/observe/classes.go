package observe

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/util/retry"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/actuator/internal/apiserver"
	"evenkeel.dev/evenkeel/services/internal/service/async"
)

const (
	// ownClassPrefix leaves out GKE's ComputeClasses, whose status is GKE's to write.
	ownClassPrefix = "ComputeClass.evenkeel.dev/"
	classRetry     = time.Minute
)

var classResource = schema.GroupVersionResource{Group: "evenkeel.dev", Version: "v1alpha1", Resource: "computeclasses"}

// ClassStatus writes the conditions of ComputeClasses.
type ClassStatus struct {
	client dynamic.ResourceInterface
	logger *slog.Logger
	wanted async.Latest[classConditions]
}

// NewClassStatus returns one that writes nothing until it runs.
func NewClassStatus(client dynamic.Interface, logger *slog.Logger) *ClassStatus {
	return &ClassStatus{client: client.Resource(classResource), logger: logger, wanted: async.NewLatest[classConditions]()}
}

// Update takes in what a plan says of the classes.
func (c *ClassStatus) Update(plan *events.Plan) { c.wanted.Put(conditionsOf(plan)) }

// classConditions holds the conditions that each ComputeClass should have, by its name.
type classConditions map[string][]metav1.Condition

func conditionsOf(plan *events.Plan) classConditions {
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
	all := classConditions{}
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
		all[name] = []metav1.Condition{
			health, fault("CrdMisconfigured", "BadField", problems[name]),
			fault("RuleMisconfigured", "NoMatchingNodeGroup", idle), fault("SpotOnly", "NoFallback", spotOnly),
		}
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

// Run writes a class's conditions when they change.
func (c *ClassStatus) Run(ctx context.Context) {
	var wanted classConditions
	written, said := classConditions{}, false
	for {
		select {
		case <-ctx.Done():
			return
		case wanted = <-c.wanted:
		}
		maps.DeleteFunc(written, func(name string, conditions []metav1.Condition) bool { return !slices.Equal(conditions, wanted[name]) })
		for {
			err := c.writeClasses(ctx, wanted, written)
			if err == nil || ctx.Err() != nil {
				break
			}
			if !said || !apierrors.IsForbidden(err) {
				c.logger.Warn("cannot write the status of ComputeClasses; scaling goes on", "error", err)
			}
			said = said || apierrors.IsForbidden(err)
			if async.Sleep(ctx, classRetry) != nil || len(c.wanted) > 0 {
				break
			}
		}
	}
}

// writeClasses tries every class that is not yet written, and returns the last error.
func (c *ClassStatus) writeClasses(ctx context.Context, wanted, written classConditions) (failure error) {
	for name, conditions := range wanted {
		if written[name] != nil {
			continue
		}
		err := retry.RetryOnConflict(apiserver.Attempts, func() error { return c.writeClass(ctx, name, conditions) })
		if err != nil && !apierrors.IsNotFound(err) {
			failure = err
			continue
		}
		written[name] = conditions
	}
	return failure
}

func (c *ClassStatus) writeClass(ctx context.Context, name string, conditions []metav1.Condition) error {
	live, err := c.client.Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return err
	}
	var class struct {
		Status struct {
			Conditions []metav1.Condition `json:"conditions"`
		} `json:"status"`
	}
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(live.Object, &class); err != nil {
		return err
	}
	changed := false
	for _, condition := range conditions {
		changed = meta.SetStatusCondition(&class.Status.Conditions, condition) || changed
	}
	if !changed {
		return nil
	}
	if live.Object["status"], err = runtime.DefaultUnstructuredConverter.ToUnstructured(&class.Status); err != nil {
		return err
	}
	_, err = c.client.UpdateStatus(ctx, live, metav1.UpdateOptions{FieldManager: apiserver.FieldManager})
	return err
}
