package sandbox

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"evenkeel.dev/evenkeel/pkg/events"
)

const (
	finalizer = prefix + "machine"
	// bootingAnnotation is on a node until its machine has taken it through every step of booting.
	bootingAnnotation = prefix + "booting"

	phaseProvisioning = "Provisioning"
	phaseRunning      = "Running"
	phaseFailed       = "Failed"
	phaseDeleting     = "Deleting"
)

// syncMachine takes a machine one step further through its life.
func (s *sandbox) syncMachine(ctx context.Context, k key) error {
	machine, ok := s.seen.objects[kindMachine].get(k)
	if !ok {
		return nil
	}
	group := new(object)
	if owner := s.groupOf(machine); owner != k {
		if group, ok = s.seen.objects[owner.kind].get(owner); !ok {
			group = new(object)
		}
	}
	// The group reports a bad annotation. Until it is put right, machines can only leave.
	terms, invalid := readTerms(group, s.Timing)
	switch {
	case machine.deleting():
		return s.terminate(ctx, machine, terms)
	case !ok:
		return apierrors.NewNotFound(s.api.resource(kindSet).GroupResource(), "the group of "+machine.Name)
	case invalid != nil, machine.Spec.ProviderID == "", failed(machine):
		return nil //nolint:nilerr // Reported by the group.
	case machine.Status.NodeRef.Name == "":
		return s.boot(ctx, machine, hardware{group: group, terms: terms})
	default:
		return s.finishBooting(ctx, machine, terms)
	}
}

func (s *sandbox) boot(ctx context.Context, machine *object, h hardware) error {
	if !s.waited(machine.key(), "boot "+string(machine.UID), h.terms.Boot) {
		return s.setPhase(ctx, machine, phaseProvisioning)
	}
	var err error
	if h.infrastructure, err = s.template(ctx, machine, machine.Spec.InfrastructureRef, kindTemplate); err != nil {
		return err
	}
	kubeadm, err := s.template(ctx, machine, machine.Spec.Bootstrap.ConfigRef, kindKubeadm)
	if err != nil {
		return err
	}
	h.joinTaints = kubeadm.template().Spec.JoinConfiguration.NodeRegistration.Taints
	named := func(t events.MachineType) bool { return t.Name == h.infrastructure.template().Spec.InstanceType }
	if at := slices.IndexFunc(s.MachineTypes, named); at >= 0 {
		h.machineType = s.MachineTypes[at]
	}
	node := h.node(machine)
	if err := s.registerNode(ctx, node, h.drivers(node.Name)); err != nil {
		return err
	}
	ref := reference{Name: node.Name}
	if s.Version == v1beta1 {
		ref.APIVersion, ref.Kind = "v1", kindNode
	}
	return s.api.patch(ctx, machine, fields{"status": status{Phase: phaseRunning, NodeRef: ref}}, "status")
}

// template returns an empty object unless the reference names one of this kind that exists.
func (s *sandbox) template(ctx context.Context, machine *object, ref reference, kind string) (*object, error) {
	if ref.Kind != kind {
		return new(object), nil
	}
	found, err := s.api.get(ctx, key{kind, machine.Namespace, ref.Name})
	if unlessGone(err) != nil {
		return nil, fmt.Errorf("read %s %s: %w", kind, ref.Name, err)
	}
	return cmp.Or(found, new(object)), nil
}

// finishBooting makes a registered node Ready, then lifts its boot taints.
func (s *sandbox) finishBooting(ctx context.Context, machine *object, terms terms) error {
	node, ok := s.seen.nodes.get(nodeKey(machine.Status.NodeRef.Name))
	if !ok || node.Annotations[bootingAnnotation] == "" || !s.waited(machine.key(), "ready "+string(machine.UID), terms.Ready) {
		return nil
	}
	// DaemonSet pods come first, so that the scheduler cannot give their room away.
	if err := s.runDaemons(ctx, node); err != nil {
		return err
	}
	node, err := s.writeReady(ctx, node, true)
	if err != nil {
		return err
	}
	if len(terms.bootTaints) > 0 && !s.waited(machine.key(), "taints "+string(machine.UID), terms.BootTaint) {
		return nil
	}
	node = node.DeepCopy()
	delete(node.Annotations, bootingAnnotation)
	node.Spec.Taints = slices.DeleteFunc(node.Spec.Taints, func(taint corev1.Taint) bool {
		return slices.ContainsFunc(terms.bootTaints, func(t corev1.Taint) bool { return t.MatchTaint(&taint) })
	})
	_, err = s.kube.CoreV1().Nodes().Update(ctx, node, metav1.UpdateOptions{})
	return err
}

func (s *sandbox) terminate(ctx context.Context, machine *object, terms terms) error {
	if !slices.Contains(machine.Finalizers, finalizer) {
		return nil
	}
	if !s.waited(machine.key(), "delete "+string(machine.UID), terms.Delete) {
		return s.setPhase(ctx, machine, phaseDeleting)
	}
	if err := s.removeNode(ctx, machine); err != nil {
		return err
	}
	others := slices.DeleteFunc(slices.Clone(machine.Finalizers), func(f string) bool { return f == finalizer })
	return s.api.patch(ctx, machine, fields{"metadata": fields{"finalizers": others, "resourceVersion": machine.ResourceVersion}})
}

func (s *sandbox) setPhase(ctx context.Context, machine *object, phase string) error {
	if machine.Status.Phase == phase {
		return nil
	}
	patch := fields{"status": status{Phase: phase}, "metadata": fields{"resourceVersion": machine.ResourceVersion}}
	return s.api.patch(ctx, machine, patch, "status")
}
