package kube_test

import (
	"fmt"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/kube"
)

func TestNoticesAreReadFromTaintsAndConditions(t *testing.T) {
	for _, test := range []struct {
		taint, condition, message string
		want                      events.NoticeKind
	}{
		{taint: "aws-node-termination-handler/spot-itn", want: events.SpotInterruption},
		{taint: "aws-node-termination-handler/rebalance-recommendation"},
		{taint: "cloud.google.com/impending-node-termination", want: events.Maintenance},
		{condition: "VMEventScheduled", message: "Preempt Scheduled: Wed, 26 Feb 2025 10:13:13 GMT.", want: events.SpotInterruption},
		{condition: "VMEventScheduled", message: "Redeploy Scheduled: Wed, 26 Feb 2025 10:13:13 GMT.", want: events.Maintenance},
		{condition: "VMEventScheduled", message: "Freeze Scheduled: Wed, 26 Feb 2025 10:13:13 GMT."},
		{condition: "FreezeScheduled"},
		{condition: "PreemptionScheduled", want: events.SpotInterruption},
		{condition: "RebootScheduled", taint: "aws-node-termination-handler/spot-itn", want: events.SpotInterruption},
	} {
		node := &corev1.Node{Spec: corev1.NodeSpec{Taints: []corev1.Taint{{Key: test.taint}}}}
		node.Status.Conditions = []corev1.NodeCondition{
			{Type: corev1.NodeConditionType(test.condition), Status: corev1.ConditionTrue, Message: test.message},
			{Type: "TerminateScheduled", Status: corev1.ConditionFalse},
		}
		if got := ptr.Deref(kube.Node(node).Notice, events.Notice{}).Kind; got != test.want {
			t.Errorf("%+v gives %q", test, got)
		}
	}
}

func TestOnlyConditionsThatReportAFaultAreKept(t *testing.T) {
	node := &corev1.Node{Status: corev1.NodeStatus{Conditions: []corev1.NodeCondition{
		{Type: "Ready", Status: "False"}, {Type: "StorageReady", Status: "False"}, {Type: "KernelReady", Status: "True"},
		{Type: "KernelDeadlock", Status: "True"}, {Type: "MemoryPressure", Status: "False"}, {Type: "DiskPressure", Status: "Unknown"},
	}}}
	if got := fmt.Sprint(kube.Node(node).Conditions); got != "[{KernelDeadlock 0} {StorageReady 0}]" {
		t.Error(got)
	}
}

func TestADeploymentSparesWhatItsStrategyAllows(t *testing.T) {
	for _, test := range []struct {
		replicas, available int32
		unavailable, surge  string
		want                string // spare, surge, and whether it must never be unavailable
	}{
		{1, 1, "25%", "25%", "0 1 false"},
		{1, 2, "25%", "25%", "0 1 false"}, // just scaled in
		{3, 3, "25%", "25%", "0 1 false"},
		{10, 10, "25%", "25%", "2 3 false"},
		{10, 7, "25%", "25%", "0 3 false"},
		{10, 10, "0", "1", "0 1 true"},
		{10, 10, "0%", "1", "0 1 true"},
		{2, 2, "10%", "0", "1 0 false"},
	} {
		d := &appsv1.Deployment{Spec: appsv1.DeploymentSpec{Replicas: &test.replicas}}
		d.Status.AvailableReplicas = test.available
		d.Spec.Strategy.RollingUpdate = &appsv1.RollingUpdateDeployment{
			MaxUnavailable: new(intstr.Parse(test.unavailable)), MaxSurge: new(intstr.Parse(test.surge)),
		}
		if got := kube.Deployment(d); fmt.Sprint(got.Spare, got.MaxSurge, got.NeverUnavailable) != test.want {
			t.Errorf("%+v gives %+v", test, got)
		}
	}
}
