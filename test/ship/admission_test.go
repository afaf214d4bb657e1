package ship_test

import (
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
)

func (k *kubelet) mayOnlySupersedePods() {
	k.T.Helper()
	pod := k.pods("planner")[0]
	set := metav1.GetControllerOf(&pod)
	// kubectl would first get the pod, which the actuator may not.
	config := rest.CopyConfig(k.REST)
	config.Impersonate.UserName = "system:serviceaccount:" + namespace + ":evenkeel-actuator"
	actuator, err := kubernetes.NewForConfig(config)
	k.Must(err)
	patch := func(text string) error {
		dryRun := metav1.PatchOptions{DryRun: []string{metav1.DryRunAll}}
		_, err := actuator.CoreV1().Pods(namespace).Patch(k.T.Context(), pod.Name, types.StrategicMergePatchType, []byte(text), dryRun)
		return err
	}
	for _, forbidden := range []string{
		fmt.Sprintf(`{"spec":{"containers":[{"name":%q,"image":"another"}]}}`, pod.Spec.Containers[0].Name),
		`{"metadata":{"labels":{"app":"another"}}}`,
		`{"metadata":{"annotations":{"another":"x"}}}`,
		`{"metadata":{"ownerReferences":null}}`,
	} {
		k.Eventually("the patch is denied", func() error { return holds(fmt.Sprint(patch(forbidden)), "evenkeel may only move a pod") })
	}
	k.Must(patch(fmt.Sprintf(`{"metadata":{"annotations":{"evenkeel.dev/superseded":%q},"ownerReferences":[
		{"uid":%q,"controller":null},{"apiVersion":"apps/v1","kind":"Deployment","name":"evenkeel-planner","uid":"1","controller":true}]}}`,
		set.Name, set.UID)))
}
