package drain

import (
	"context"
	"encoding/json"
	"errors"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"

	"evenkeel.dev/evenkeel/services/actuator/internal/apiserver"
	"evenkeel.dev/evenkeel/services/internal/kube"
)

// A pod is superseded by making the Deployment its controller in place of the ReplicaSet, which then starts another.
// Its labels stay, so Services, network policies and disruption budgets still see it. It still has its owners, so it goes
// with its Deployment and no GitOps tool prunes it. Given back, it is one too many, and the ReplicaSet deletes the least ready.

func supersede(ctx context.Context, client kubernetes.Interface, p *corev1.Pod, set *appsv1.ReplicaSet) error {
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

func giveBack(ctx context.Context, client kubernetes.Interface, p *corev1.Pod) error {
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
func setOwners(ctx context.Context, client kubernetes.Interface, p *corev1.Pod, owners []metav1.OwnerReference, set *string) error {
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

// giveAllBack returns the superseded pods of the node to their ReplicaSets.
func (t *target) giveAllBack(ctx context.Context) error {
	pods, err := t.pods(ctx, latest)
	for _, p := range pods {
		if p.Superseded && p.GoneBy == 0 {
			if failure := giveBack(ctx, t.client, p.live); !apierrors.IsNotFound(failure) {
				err = errors.Join(err, failure)
			}
		}
	}
	return err
}
