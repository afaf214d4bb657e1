package sandbox

import (
	"context"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	shortageReason  = "InsufficientResources"
	shortageMessage = "InsufficientInstanceCapacity: the cloud is out of stock for this machine type in this zone"
)

func holdsStock(m *object) bool { return m.Spec.ProviderID != "" && !m.deleting() }

func awaitsStock(m *object) bool { return m.Spec.ProviderID == "" && !m.deleting() && !failed(m) }

func failed(m *object) bool {
	short := func(c metav1.Condition) bool { return c.Reason == shortageReason }
	return m.Status.FailureMessage != "" || slices.ContainsFunc(m.Status.Conditions, short)
}

// allot hands a group's stock to the machines that wait for it, and returns what is left.
func (s *sandbox) allot(ctx context.Context, machines []*object, terms terms) (left int, err error) {
	left = terms.stock - count(machines, holdsStock)
	for _, machine := range machines {
		switch {
		case holdsStock(machine) && left < 0 && terms.reclaim:
			left++
			err = s.reclaim(ctx, machine)
		case awaitsStock(machine) && left > 0:
			left--
			err = s.api.patch(ctx, machine, fields{"spec": fields{"providerID": providerScheme + machine.Name}})
		case awaitsStock(machine) && !terms.silent:
			err = s.api.patch(ctx, machine, fields{"status": s.shortage()}, "status")
		}
		if err != nil {
			return 0, err
		}
	}
	return left, nil
}

// reclaim takes a node away without warning, and deletes its Machine as a health check would.
func (s *sandbox) reclaim(ctx context.Context, machine *object) error {
	if err := s.api.delete(ctx, machine); err != nil {
		return err
	}
	return s.removeNode(ctx, machine)
}

// shortage is the status of a machine that the cloud refused, which it never tries again.
func (s *sandbox) shortage() status {
	if s.Version == v1beta1 {
		return status{Phase: phaseFailed, FailureReason: shortageReason, FailureMessage: shortageMessage}
	}
	return status{Phase: phaseProvisioning, Conditions: []metav1.Condition{{
		Type: "InfrastructureReady", Status: metav1.ConditionFalse,
		Reason: shortageReason, Message: shortageMessage, LastTransitionTime: metav1.Now(),
	}}}
}
