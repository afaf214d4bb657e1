package subsets

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/reason"
	"evenkeel.dev/evenkeel/services/internal/kube/united"
	"evenkeel.dev/evenkeel/services/internal/service/controller"
)

type reconciler struct {
	*leader
	watched *watches
}

// refusal is a fault of an object's spec, which trying again does not mend.
type refusal struct{ error }

// visit is one reconciliation of one object.
type visit struct {
	*reconciler
	*view
	key    key
	object *united.Deployment
	now    time.Time
}

func (r *reconciler) reconcile(ctx context.Context, k key) (next time.Time, err error) {
	live, err := r.Dynamic.Resource(united.Resource(k.group)).Namespace(k.Namespace).Get(ctx, k.Name, metav1.GetOptions{})
	if err != nil || live.GetDeletionTimestamp() != nil {
		return next, controller.IgnoreNotFound(err) // the garbage collector removes its workloads
	}
	data, err := live.MarshalJSON()
	if err != nil {
		return next, err
	}
	v := visit{reconciler: r, view: r.view.Load(), key: k, now: time.Now()}
	if v.object, err = united.Decode(data); err != nil {
		err = refusal{err}
	} else {
		next, err = v.settle(ctx)
	}
	if fault, refused := errors.AsType[refusal](err); refused {
		v.warn(ctx, reason.InvalidSpec, fault.Error())
		return v.now.Add(controller.Reminder), v.saveStatus(ctx, v.object.Refuse(fault, v.now))
	}
	return next, err
}

func (v visit) settle(ctx context.Context) (time.Time, error) {
	checked, decision, err := v.decide(ctx)
	if err != nil {
		return time.Time{}, err
	}
	if decision.Problem != "" {
		v.warn(ctx, reason.Unallocated, decision.Problem)
	}
	if v.dryRun {
		decision.Change.DryRun = true
		v.record(ctx, decision.Change)
		return decision.Next, nil
	}
	err = v.apply(ctx, checked, decision)
	if _, refused := errors.AsType[refusal](err); refused {
		return time.Time{}, err
	}
	if err != nil && !apierrors.IsConflict(err) {
		decision.Fail(v.object.Status, err, v.now)
	}
	// The status holds the Adaptive strategy's timers, so it is saved whatever failed.
	return decision.Next, errors.Join(err, v.saveStatus(ctx, decision.Status))
}

func (v visit) decide(ctx context.Context) (*united.Checked, *united.Decision, error) {
	checked, err := united.Check(v.object)
	if err != nil {
		return nil, nil, refusal{err}
	}
	if kind := checked.WorkloadKind; v.watched.workloads[kind] == nil {
		return nil, nil, refusal{fmt.Errorf("spec.template.%s needs the CRD %s, which is not installed", kind.Field, crdOf(kind.Resource))}
	}
	world := united.World{Forecast: v.forecast, Now: v.now, Pods: func(workload string) []*united.Pod {
		return v.watched.podsOf(v.key.Namespace, workload)
	}}
	if world.Workloads, err = v.listWorkloads(ctx, checked); err != nil {
		return nil, nil, err
	}
	decision, err := united.Decide(checked, world)
	if err != nil {
		return nil, nil, refusal{err}
	}
	return checked, decision, nil
}

// listWorkloads reads those of the template's kind, and of any kind that it had before.
func (v visit) listWorkloads(ctx context.Context, c *united.Checked) (all []*united.Workload, err error) {
	for kind, known := range v.watched.workloads {
		if kind != c.WorkloadKind && len(known.Under(v.key.String())) == 0 {
			continue
		}
		options := metav1.ListOptions{LabelSelector: c.Selector.String() + "," + united.SubsetLabel}
		list, err := v.Dynamic.Resource(kind.Resource).Namespace(c.Namespace).List(ctx, options)
		if err != nil {
			return nil, err
		}
		for _, item := range list.Items {
			data, err := item.MarshalJSON()
			if err != nil {
				return nil, err
			}
			workload, err := united.DecodeWorkload(kind, data)
			if err != nil {
				return nil, err
			}
			all = append(all, workload)
		}
	}
	return all, nil
}

func (v visit) record(ctx context.Context, change events.WorkloadChange) {
	if change.From != change.To || slices.ContainsFunc(change.Subsets, func(s events.SubsetChange) bool { return s.From != s.To }) {
		v.journal.Record(ctx, change)
	}
}

func (v visit) warn(ctx context.Context, code, message string) {
	o := v.object
	on := corev1.ObjectReference{APIVersion: o.APIVersion, Kind: o.Kind, Namespace: o.Namespace, Name: o.Name, UID: o.UID}
	v.warner.Warn(ctx, on, code, message, v.dryRun)
}

// saveStatus patches, because an HPA that scales meanwhile would make an update fail.
func (v visit) saveStatus(ctx context.Context, status united.Status) error {
	if v.dryRun || equality.Semantic.DeepEqual(status, v.object.Status) {
		return nil
	}
	encoded, err := json.Marshal(status)
	if err != nil {
		return err
	}
	patch := fmt.Appendf(nil, `[{"op":"test","path":"/metadata/uid","value":%q},{"op":"add","path":"/status","value":%s}]`,
		v.object.UID, encoded)
	_, err = v.Dynamic.Resource(united.Resource(v.key.group)).Namespace(v.key.Namespace).
		Patch(ctx, v.key.Name, types.JSONPatchType, patch, metav1.PatchOptions{}, "status")
	return controller.IgnoreNotFound(err)
}
