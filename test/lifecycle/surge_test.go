package lifecycle_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/watch"

	"evenkeel.dev/evenkeel/test/harness"
)

const loneReplicas = 20

func appName(i int) string { return fmt.Sprint([]string{"strict", "budgeted", "plain"}[i%3], "-", i) }

func neverUnavailable(d *appsv1.Deployment) *appsv1.Deployment {
	d.Spec.Strategy.RollingUpdate = &appsv1.RollingUpdateDeployment{MaxUnavailable: new(intstr.FromInt32(0))}
	return d
}

func rights(more ...rbacv1.PolicyRule) []rbacv1.PolicyRule {
	return append(append(harness.AutoscalerRules(), harness.Allow("list watch", "apps", "deployments")), more...)
}

// spreadLoneReplicas fills five nodes thinly with Deployments of one replica, each behind a Service.
// A third have maxUnavailable 0, a third a budget that allows no eviction, and the rest say nothing.
func spreadLoneReplicas(c *harness.Cluster) *witness {
	c.AddGroups(harness.Group{Name: "a", Min: 1, Replicas: 5})
	c.WaitNodes("a", 5)
	w := newWitness(c)
	giveAddresses(c)
	for i := range loneReplicas {
		name := appName(i)
		d := harness.Deployment(name, 1, "100m", startsIn("700ms"))
		switch i % 3 {
		case 0:
			neverUnavailable(d)
		case 1:
			c.Create(harness.Budget(name, 1))
		}
		c.Create(d, &corev1.Service{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: corev1.ServiceSpec{
			Selector: d.Spec.Selector.MatchLabels, ClusterIP: corev1.ClusterIPNone, Ports: []corev1.ServicePort{{Port: 80}},
		}})
	}
	for i := range loneReplicas {
		c.Eventually("the app is served", func() error { return w.serves("endpoints of " + appName(i)) })
	}
	return w
}

// giveAddresses plays the network plug-in, without which no pod is an endpoint.
func giveAddresses(c *harness.Cluster) {
	pods := c.Kube.CoreV1().Pods(harness.Namespace)
	changes, err := pods.Watch(c.T.Context(), metav1.ListOptions{ResourceVersion: "0"})
	c.Must(err)
	go func() {
		given := 0
		for change := range changes.ResultChan() {
			if pod, ok := change.Object.(*corev1.Pod); ok && change.Type == watch.Added {
				given++
				patch := fmt.Appendf(nil, `{"status":{"podIP":"192.0.2.%d","podIPs":[{"ip":"192.0.2.%[1]d"}]}}`, given%250+1)
				_, _ = pods.Patch(c.T.Context(), pod.Name, types.MergePatchType, patch, metav1.PatchOptions{}, "status") // It may be gone.
			}
		}
	}()
}

// asDeclared says how the pods differ from one ready replica for each Deployment, and whether anyone has changed a Deployment.
func asDeclared(c *harness.Cluster) error {
	deployments, err := c.Kube.AppsV1().Deployments(harness.Namespace).List(c.T.Context(), metav1.ListOptions{})
	c.Must(err)
	for _, d := range deployments.Items {
		if d.Generation != 1 {
			c.T.Fatalf("the spec of %s has been changed, and has %d replicas", d.Name, *d.Spec.Replicas)
		}
	}
	pods := c.Pods("")
	for _, pod := range pods {
		owners := pod.OwnerReferences
		if len(owners) != 1 || metav1.GetControllerOf(&pod) == nil || owners[0].Kind != "ReplicaSet" || !isReady(&pod) ||
			metav1.HasAnnotation(pod.ObjectMeta, "evenkeel.dev/superseded") {
			return fmt.Errorf("pod %s is %s, with owners %v and annotations %v", pod.Name, pod.Status.Phase, owners, pod.Annotations)
		}
	}
	return harness.Equal(len(pods), len(deployments.Items))
}

func endsOnOneNodeWithoutAnOutage(c *harness.Cluster, w *witness) {
	c.T.Helper()
	c.WaitNodes("a", 1)
	c.Eventually("each Deployment has its one pod", func() error { return asDeclared(c) })
	c.Must(w.sawOutagesOf())
}

func TestLoneReplicasAreConsolidatedWithoutAnOutageUnderAnHPA(t *testing.T) {
	c := harness.New(t)
	w := spreadLoneReplicas(c)
	var used atomic.Int64
	used.Store(20)
	c.ServeMetrics(&used)
	for i := range loneReplicas {
		c.Apply(fmt.Sprintf(`{apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {name: %s}, spec: {
			scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: %[1]s}, minReplicas: 1, maxReplicas: 3,
			behavior: {scaleDown: {stabilizationWindowSeconds: 0}},
			metrics: [{type: Resource, resource: {name: cpu, target: {type: Utilization, averageUtilization: 50}}}]}}`, appName(i)))
	}
	c.Eventually("the autoscalers are at work", func() error {
		hpa, err := c.Kube.AutoscalingV2().HorizontalPodAutoscalers(harness.Namespace).Get(t.Context(), appName(0), metav1.GetOptions{})
		c.Must(err)
		return harness.Equal(hpa.Status.DesiredReplicas, 1)
	})
	run(c, "--kubeconfig", c.KubeconfigFor("evenkeel", rights(harness.Allow("patch", "", "pods"))...))
	endsOnOneNodeWithoutAnOutage(c, w)
}

func TestLoneReplicasAreConsolidatedWithoutAnOutageThoughTheActuatorIsKilledAtEachStep(t *testing.T) {
	c := harness.New(t)
	w, p := spreadLoneReplicas(c), newProxy(c)
	c.Service("watcher", quickly...)
	c.Service("grouper")
	c.Service("planner")
	// The actuator is killed once each write has landed, or else the write lands only after its successor has undone the drain.
	steps := []struct {
		name, request, body string
		late                bool
	}{
		{"taint", "PUT /api/v1/nodes/", "evenkeel.dev/drain", false},
		{"supersede", "PATCH /api/v1/namespaces/default/pods/", `superseded":"`, false},
		{"give back", "PATCH /api/v1/namespaces/default/pods/", `superseded":null`, false},
		{"supersede", "PATCH /api/v1/namespaces/default/pods/", `superseded":"`, true},
		{"evict", "POST /api/v1/namespaces/default/pods/strict", "", true},
		{"evict", "/eviction", "", false},
		{"mark the machine", "/machines/", "", false},
		{"shrink the group", "/scale", "", false},
	}
	p.hold(steps[0].request, steps[0].body)
	actuator := c.Service("actuator", "--kubeconfig", p.kubeconfig, "--leader-elect=false")
	for i, step := range steps {
		deliver := p.held(step.name)
		actuator.Kill()
		if step.late {
			pause(c, true)
			actuator.Restart()
			c.Eventually("the drains are undone", func() error { return undone(c) })
			deliver()
			c.Consistently(time.Second, "there is no outage", func() error { return w.sawOutagesOf() })
			c.Eventually("the late write is undone", func() error { return undone(c) })
		} else {
			deliver()
		}
		if i+1 < len(steps) {
			p.hold(steps[i+1].request, steps[i+1].body)
		}
		if pause(c, false); !step.late {
			actuator.Restart()
		}
	}
	// An eviction that a kill cuts short can stay charged to its budget, which Kubernetes forgets after two minutes.
	c.Within(2*time.Minute+harness.Patience, "one node is left", func() error { return harness.Equal(len(c.Nodes("a")), 1) })
	endsOnOneNodeWithoutAnOutage(c, w)
}

func pause(c *harness.Cluster, paused bool) {
	c.Apply(fmt.Sprintf(`{apiVersion: v1, kind: ConfigMap, metadata: {name: evenkeel, namespace: kube-system}, data: {pauseScaleDown: "%t"}}`,
		paused))
}

func undone(c *harness.Cluster) error {
	for _, node := range c.Nodes("") {
		if node.Spec.Unschedulable {
			return fmt.Errorf("node %s is cordoned", node.Name)
		}
	}
	return asDeclared(c)
}

// besideABusyNode puts each Deployment on a node of its own, and then adds a node that stays and has room for all.
func besideABusyNode(c *harness.Cluster, deployments ...*appsv1.Deployment) *witness {
	w := newWitness(c)
	for _, d := range deployments {
		c.AddGroups(harness.Group{Name: d.Name, Replicas: 1})
		node := c.WaitNodes(d.Name, 1)[0].Name
		d.Spec.Template.Spec.Affinity = &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{
			RequiredDuringSchedulingIgnoredDuringExecution: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{
				MatchExpressions: []corev1.NodeSelectorRequirement{{Key: harness.GroupLabel, Operator: "In", Values: []string{d.Name, "busy"}}},
			}}},
		}}
		c.Create(d)
		c.Eventually("its pods exist", func() error { return harness.Equal(len(c.Pods(d.Name)), int(*d.Spec.Replicas)) })
		startAtOnce(c, d.Name)
		c.Must(harness.Equal(c.WaitRunning(d.Name, int(*d.Spec.Replicas))[0].Spec.NodeName, node))
	}
	c.AddGroups(harness.Group{Name: "busy", Min: 1, Replicas: 1})
	c.WaitNodes("busy", 1)
	return w
}

// startAtOnce cuts short the start-up of the pods that an app has now.
func startAtOnce(c *harness.Cluster, app string) {
	patch := []byte(`{"metadata":{"annotations":{"sandbox.evenkeel.dev/start-time":"0s"}}}`)
	for _, pod := range c.Pods(app) {
		_, err := c.Kube.CoreV1().Pods(pod.Namespace).Patch(c.T.Context(), pod.Name, types.MergePatchType, patch, metav1.PatchOptions{})
		c.Must(err)
	}
}

func TestAPodWhoseSuccessorIsNotAvailableInTimeKeepsItsNode(t *testing.T) {
	c := harness.New(t)
	slow := harness.Deployment("slow", 1, "100m", startsIn("5s"))
	slow.Spec.ProgressDeadlineSeconds = new(int32(1))
	w := besideABusyNode(c, slow)
	before := c.Pods("slow")[0].UID
	run(c)
	c.WaitOutcome("gives up", func(o harness.Outcome) bool {
		return o.Result == "failed" && strings.Contains(o.Message, "not replaced by an available successor")
	})
	waitStaying(c, "SuccessorNotAvailable")
	c.Eventually("the drain is undone", func() error { return undone(c) })
	c.Must(errors.Join(harness.Equal(c.Pods("slow")[0].UID, before), w.sawOutagesOf()))
}

func TestWithoutTheRightOnlyAWorkloadThatForbidsUnavailabilityKeepsItsNode(t *testing.T) {
	c := harness.New(t)
	w := besideABusyNode(c, harness.Deployment("plain", 1, "100m"), neverUnavailable(harness.Deployment("strict", 1, "100m")))
	run(c, "--kubeconfig", c.KubeconfigFor("evenkeel", rights()...))
	waitStaying(c, "MustStayAvailable")
	c.WaitSizes(map[string]int{"plain": 0, "strict": 1, "busy": 1})
	c.Must(w.sawOutagesOf("pods of plain"))
}

func TestAPodThatMayNotBeGivenBackFreesItsNodeAndServesUntilItIsReplaced(t *testing.T) {
	c := harness.New(t)
	w := besideABusyNode(c, neverUnavailable(harness.Deployment("web", 1, "100m", startsIn("1h"))))
	old := c.Pods("web")[0]
	evenkeel := run(c, "--kubeconfig", c.KubeconfigFor("evenkeel", rights(harness.Allow("patch", "", "pods"))...))
	c.Eventually("the successor is there", func() error { return harness.Equal(len(c.Pods("web")), 2) })

	role := &rbacv1.ClusterRole{ObjectMeta: metav1.ObjectMeta{Name: "evenkeel"}, Rules: rights(harness.Allow("get", "", "endpoints"))}
	_, err := c.Kube.RbacV1().ClusterRoles().Update(t.Context(), role, metav1.UpdateOptions{})
	c.Must(err)
	c.WaitAllowed("evenkeel", role.Rules[len(role.Rules)-1]) // only the new role has that rule
	pause(c, true)
	c.WaitOutcome("names the pod", func(o harness.Outcome) bool {
		return o.Result == "failed" && strings.Contains(o.Message, old.Name+" cannot be given back")
	})
	node := c.Nodes("web")[0]
	c.Must(errors.Join(harness.Equal(node.Spec.Unschedulable, false), harness.Equal(node.Annotations["evenkeel.dev/drain"], "")))
	evenkeel.WaitFor("its successor is not available")

	startAtOnce(c, "web")
	evenkeel.WaitFor("evicted a superseded pod")
	c.Eventually("only the successor is left", func() error { return asDeclared(c) })
	c.Must(w.sawOutagesOf())
}

func TestAPolicyThatRefusesOneSuccessorKeepsThatNodeAndCausesNoOutage(t *testing.T) {
	c := harness.New(t)
	w := besideABusyNode(c, harness.Deployment("plain", 1, "100m"), harness.Deployment("locked", 1, "100m"))
	lockOwners(c, "locked")
	run(c)
	waitStaying(c, "SuccessorNotAvailable")
	c.WaitSizes(map[string]int{"plain": 0, "locked": 1, "busy": 1})
	c.Must(w.sawOutagesOf())
}

// lockOwners has the API server answer 403 to a change of the owners of an app's pods.
func lockOwners(c *harness.Cluster, app string) {
	c.T.Helper()
	ctx, name, policies := context.WithoutCancel(c.T.Context()), metav1.ObjectMeta{Name: "lock-owners"}, c.Kube.AdmissionregistrationV1()
	pods := admissionv1.RuleWithOperations{
		Operations: []admissionv1.OperationType{admissionv1.Update},
		Rule:       admissionv1.Rule{APIGroups: []string{""}, APIVersions: []string{"v1"}, Resources: []string{"pods"}},
	}
	_, err := policies.ValidatingAdmissionPolicies().Create(ctx, &admissionv1.ValidatingAdmissionPolicy{
		ObjectMeta: name, Spec: admissionv1.ValidatingAdmissionPolicySpec{
			MatchConstraints: &admissionv1.MatchResources{
				ObjectSelector: &metav1.LabelSelector{MatchLabels: map[string]string{"app": app}},
				ResourceRules:  []admissionv1.NamedRuleWithOperations{{RuleWithOperations: pods}},
			},
			Validations: []admissionv1.Validation{{
				Expression: "has(object.metadata.ownerReferences) && size(object.metadata.ownerReferences) == 1",
				Reason:     new(metav1.StatusReasonForbidden),
			}},
		},
	}, metav1.CreateOptions{})
	c.Must(err)
	_, err = policies.ValidatingAdmissionPolicyBindings().Create(ctx, &admissionv1.ValidatingAdmissionPolicyBinding{
		ObjectMeta: name, Spec: admissionv1.ValidatingAdmissionPolicyBindingSpec{
			PolicyName: name.Name, ValidationActions: []admissionv1.ValidationAction{admissionv1.Deny},
		},
	}, metav1.CreateOptions{})
	c.Must(err)
	c.T.Cleanup(func() {
		c.Must(policies.ValidatingAdmissionPolicyBindings().Delete(ctx, name.Name, metav1.DeleteOptions{}))
		c.Must(policies.ValidatingAdmissionPolicies().Delete(ctx, name.Name, metav1.DeleteOptions{}))
	})
	c.Eventually("the policy is in force", func() error {
		pod := c.Pods(app)[0]
		pod.OwnerReferences = nil
		_, err := c.Kube.CoreV1().Pods(pod.Namespace).Update(ctx, &pod, metav1.UpdateOptions{DryRun: []string{metav1.DryRunAll}})
		return harness.Equal(apierrors.IsForbidden(err), true)
	})
}

func TestASupersededPodGoesWithItsDeploymentWhileNoActuatorRuns(t *testing.T) {
	c := harness.New(t)
	web := harness.Deployment("web", 1, "100m", startsIn("3s"))
	besideABusyNode(c, web)
	evenkeel := run(c)
	c.Eventually("the successor is there", func() error { return harness.Equal(len(c.Pods("web")), 2) })
	evenkeel.Kill()
	c.Must(c.Kube.AppsV1().Deployments(harness.Namespace).Delete(t.Context(), "web", metav1.DeleteOptions{}))
	c.WaitRunning("web", 0)
}

func TestReplicasOnOneNodeMoveOneAtATimeAsTheirStrategySays(t *testing.T) {
	c := harness.New(t)
	w := besideABusyNode(c, harness.Deployment("web", 3, "100m", startsIn("500ms")))
	run(c)
	c.WaitNodes("web", 0)
	c.WaitRunning("web", 3)
	c.Must(harness.Equal(w.readyBetween("pods of web"), [2]int{3, 4}))
}
