package ship_test

import (
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func (k *kubelet) mayOnlySupersedePods() {
	k.T.Helper()
	pod := k.pods("planner")[0]
	set := metav1.GetControllerOf(&pod)
	patch := func(text string) string {
		out, err := k.try(nil, "kubectl", "--kubeconfig", k.Kubeconfig, "--as", "system:serviceaccount:"+namespace+":evenkeel-actuator",
			"-n", namespace, "patch", "pod", pod.Name, "--dry-run=server", "-p", text)
		return fmt.Sprint(out, err)
	}
	for _, forbidden := range []string{
		fmt.Sprintf(`{"spec":{"containers":[{"name":%q,"image":"another"}]}}`, pod.Spec.Containers[0].Name),
		`{"metadata":{"labels":{"app":"another"}}}`,
		`{"metadata":{"annotations":{"another":"x"}}}`,
		`{"metadata":{"ownerReferences":null}}`,
	} {
		k.Eventually("the patch is denied", func() error { return holds(patch(forbidden), "evenkeel may only move a pod") })
	}
	k.Must(holds(patch(fmt.Sprintf(`{"metadata":{"annotations":{"evenkeel.dev/superseded":%q},"ownerReferences":[
		{"uid":%q,"controller":null},{"apiVersion":"apps/v1","kind":"Deployment","name":"evenkeel-planner","uid":"1","controller":true}]}}`,
		set.Name, set.UID)), "patched"))
}
