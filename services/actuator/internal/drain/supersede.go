package drain

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/list"
	"evenkeel.dev/evenkeel/services/internal/service/async"

	appsv1 "k8s.io/api/apps/v1"

	corev1 "k8s.io/api/core/v1"

	policyv1 "k8s.io/api/policy/v1"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"evenkeel.dev/evenkeel/services/actuator/internal/apiserver"
	"evenkeel.dev/evenkeel/services/actuator/internal/order"
	"evenkeel.dev/evenkeel/services/internal/kube"
	"evenkeel.dev/evenkeel/services/internal/kube/clientset"
)

// A pod is superseded by making the Deployment its controller in place of the ReplicaSet, which then starts another.
// Its labels stay, so Services, network policies and disruption budgets still see it. It still has its owners, so it goes
// with its Deployment and no GitOps tool prunes it. Given back, it is one too many, and the ReplicaSet deletes the least ready.

func supersede(ctx context.Context, client clientset.Interface, p *corev1.Pod, set *appsv1.ReplicaSet) error {
	deployment := kube.DeploymentOf(set)
	if deployment == nil || !metav1.IsControlledBy(p, set) {
		return errors.New("it no longer belongs to a Deployment")
	}
	owners := slices.Clone(p.OwnerReferences)
	for i := range owners {
		owners[i].Controller = nil
	}
	deployment.BlockOwnerDeletion = nil
	return setOwners(ctx, client, p, append(owners, *deployment), &set.Name)
}

func giveBack(ctx context.Context, client clientset.Interface, p *corev1.Pod) error {
	deployment, owners := kube.DeploymentOf(p), slices.Clone(p.OwnerReferences)
	at := slices.IndexFunc(owners, func(o metav1.OwnerReference) bool { return o.Kind == "ReplicaSet" && o.Name == kube.SupersededIn(p) })
	if at < 0 { // the ReplicaSet has been deleted, and the pod would have gone with it
		eviction := &policyv1.Eviction{ObjectMeta: metav1.ObjectMeta{Namespace: p.Namespace, Name: p.Name}}
		eviction.DeleteOptions = &metav1.DeleteOptions{Preconditions: metav1.NewUIDPreconditions(string(p.UID))}
		return client.CoreV1().Pods(p.Namespace).EvictV1(ctx, eviction)
	}
	owners[at].Controller = new(true)
	return setOwners(ctx, client, p, slices.DeleteFunc(owners, func(o metav1.OwnerReference) bool { return o.UID == deployment.UID }), nil)
}

// setOwners writes only if the pod is as it was read, and so never to one that has been evicted meanwhile.
func setOwners(ctx context.Context, client clientset.Interface, p *corev1.Pod, owners []metav1.OwnerReference, set *string) error {
	var patch struct {
		Metadata struct {
			ResourceVersion string                  `json:"resourceVersion"`
			OwnerReferences []metav1.OwnerReference `json:"ownerReferences"`
			Annotations     map[string]*string      `json:"annotations"`
		} `json:"metadata"`
	}
	patch.Metadata.ResourceVersion, patch.Metadata.OwnerReferences = p.ResourceVersion, owners
	patch.Metadata.Annotations = map[string]*string{kube.Superseded: set}
	encoded, err := json.Marshal(patch)
	if err != nil {
		return err
	}
	options := metav1.PatchOptions{FieldManager: apiserver.FieldManager}
	_, err = client.CoreV1().Pods(p.Namespace).Patch(ctx, p.Name, types.MergePatchType, encoded, options)
	return err
}

// giveAllBack returns the superseded pods of a node to their ReplicaSets, and names one that it could not.
func giveAllBack(ctx context.Context, client clientset.Interface, node string) (*order.PodError, error) {
	// After a conflict the pod must be read again.
	for delays := apiserver.Attempts; ; {
		pods, err := podsOn(ctx, client, node, latest)
		if err != nil {
			return nil, err
		}
		var kept *order.PodError
		for _, p := range list.Keep(pods, func(p pod) bool { return staysSuperseded(&p.Pod.Pod) }) {
			if err := giveBack(ctx, client, p.live); err != nil && !apierrors.IsNotFound(err) {
				kept = &order.PodError{Pod: p.Name, Err: fmt.Errorf("cannot be given back to its ReplicaSet, so it serves until replaced: %w", err)}
			}
		}
		if kept == nil || !apiserver.Transient(kept.Err) || delays.Steps == 0 {
			return kept, ctx.Err()
		}
		if err := async.Sleep(ctx, delays.Step()); err != nil {
			return nil, err
		}
	}
}

func staysSuperseded(p *events.Pod) bool { return p.Superseded && p.GoneBy == 0 }
