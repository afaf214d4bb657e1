package observe

import (
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
	"evenkeel.dev/evenkeel/services/internal/kube"
)

// Types and reasons are Cluster Autoscaler's, where it has one for the case.

func holds(kind, reason, message string) metav1.Condition {
	return metav1.Condition{Type: kind, Status: metav1.ConditionTrue, Reason: reason, Message: message}
}

func fails(kind, reason, message string) metav1.Condition {
	return metav1.Condition{Type: kind, Status: metav1.ConditionFalse, Reason: reason, Message: message}
}

func observed(generation int64, conditions ...metav1.Condition) []metav1.Condition {
	for i := range conditions {
		conditions[i].ObservedGeneration = generation
	}
	return conditions
}

func bufferStatuses(s *state.State, plan *events.Plan) objectStatuses {
	all := objectStatuses{}
	for _, b := range plan.Buffers {
		spec := s.CapacityBuffers[b.Name]
		if spec == nil || !s.Settings.Ahead.BufferStatus {
			continue
		}
		fields := map[string]any{
			"provisioningStrategy": kube.ActiveCapacity, "replicas": int64(b.Pods), "podTemplateRef": nil, "podTemplateGeneration": nil,
		}
		if template := s.PodTemplates[spec.Source]; template != nil && strings.HasPrefix(template.ID, "PodTemplate/") {
			name := template.ID[strings.LastIndexByte(template.ID, '/')+1:]
			fields["podTemplateRef"], fields["podTemplateGeneration"] = map[string]any{"name": name}, template.Generation
		}
		all[b.Name] = objectStatus{uid: b.UID, fields: fields, conditions: observed(b.Generation, bufferConditions(b)...)}
	}
	return all
}

func bufferConditions(b events.RoomStatus) []metav1.Condition {
	const ready, provisioning, limited, available = "ReadyForProvisioning", "Provisioning", "LimitedByQuotas", "CapacityAvailable"
	valid, active := holds(ready, "AttributesSetSuccessfully", ""), holds(provisioning, "FakePodsInjected", "")
	room, trimmed := holds(available, "NodesAreReady", b.Message), fails(limited, "ResourceQuotasAllocated", "")
	switch {
	case b.State == events.RoomInvalid:
		valid, active = fails(ready, "InvalidSpec", b.Message), fails(provisioning, "NotReadyForProvisioning", "")
		room = fails(available, "InvalidSpec", b.Message)
	case b.Pods == 0:
		active, room = fails(provisioning, "BufferIsEmpty", b.Message), fails(available, "BufferIsEmpty", b.Message)
	case b.State == events.RoomComing:
		room = fails(available, "NodesAreComing", b.Message)
	case b.State == events.RoomMissing:
		room = fails(available, "CapacityIsNotFound", b.Message)
	}
	if b.TrimmedBy != "" {
		trimmed = holds(limited, "ResourceQuotasAllocated", "ResourceQuota "+b.TrimmedBy+" allows no more chunks")
	}
	return []metav1.Condition{valid, active, trimmed, room}
}

func quotaStatuses(_ *state.State, plan *events.Plan) objectStatuses {
	const valid, reconciled = "cluster-autoscaler.kubernetes.io/valid", "Reconciled"
	all := objectStatuses{}
	for _, q := range plan.Quotas {
		used := map[string]any{}
		for name, quantity := range kube.ResourceList(q.Used) {
			used[string(name)] = quantity.String()
		}
		conditions := observed(q.Generation, holds(valid, "Valid", ""), holds(reconciled, "Reconciled", ""))
		if q.Fault != "" {
			conditions = observed(q.Generation, fails(valid, "Invalid", q.Fault), fails(reconciled, "Invalid", "it limits nothing"))
		}
		fields := map[string]any{"observedGeneration": q.Generation, "used": map[string]any{"resources": used}}
		all[q.Name] = objectStatus{uid: q.UID, fields: fields, conditions: conditions}
	}
	return all
}

const provisioned, bookingExpired, failed = "Provisioned", "BookingExpired", "Failed"

func requestStatuses(s *state.State, plan *events.Plan) objectStatuses {
	all := objectStatuses{}
	for _, r := range plan.Requests {
		if spec := s.ProvisioningRequests[r.Name]; spec != nil {
			all[r.Name] = objectStatus{
				uid: r.UID, final: []string{provisioned, bookingExpired, failed, "CapacityRevoked"},
				conditions: append([]metav1.Condition{holds("Accepted", "Accepted", "evenkeel answers it")}, requestConditions(r, spec)...),
			}
		}
	}
	return all
}

func requestConditions(r events.RoomStatus, spec *events.ProvisioningRequest) []metav1.Condition {
	switch {
	case r.State == events.RoomReady && spec.CheckOnly:
		return []metav1.Condition{holds(provisioned, "CapacityIsFound", r.Message)}
	case r.State == events.RoomReady:
		return []metav1.Condition{holds(provisioned, "CapacityIsProvisioned", r.Message)}
	case r.State == events.RoomExpired:
		return []metav1.Condition{holds(bookingExpired, "CapacityReservationTimeExpired", r.Message)}
	case r.State == events.RoomComing:
		return []metav1.Condition{fails(provisioned, "NodesAreComing", r.Message)}
	case r.State == events.RoomInvalid:
		return []metav1.Condition{fails(provisioned, "FailedToCheckCapacity", r.Message)}
	case r.State == events.RoomFailed && spec.Fault != "":
		return []metav1.Condition{holds(failed, "FailedToCreatePods", r.Message)}
	case r.State == events.RoomFailed:
		return []metav1.Condition{fails(provisioned, "CapacityIsNotFound", r.Message), holds(failed, "CapacityIsNotFound", r.Message)}
	}
	return []metav1.Condition{fails(provisioned, "CapacityIsNotFound", r.Message)}
}
