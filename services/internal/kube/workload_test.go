package kube

import (
	"slices"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestAControllerHasATemplateOnlyIfItsPodsMayBeOlder(t *testing.T) {
	mounts := func(name string) corev1.Volume {
		source := corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: name}}
		return corev1.Volume{Name: name, VolumeSource: source}
	}
	template := corev1.PodTemplateSpec{Spec: corev1.PodSpec{Volumes: []corev1.Volume{mounts("shared"), mounts("data")}}}
	stateful := func(observed int64, updated int32) *appsv1.StatefulSet {
		own := corev1.PersistentVolumeClaim{ObjectMeta: metav1.ObjectMeta{Name: "data"}}
		return &appsv1.StatefulSet{
			ObjectMeta: metav1.ObjectMeta{Generation: 2},
			Spec:       appsv1.StatefulSetSpec{Template: template, VolumeClaimTemplates: []corev1.PersistentVolumeClaim{own}},
			Status:     appsv1.StatefulSetStatus{ObservedGeneration: observed, UpdateRevision: "new", Replicas: 2, UpdatedReplicas: updated},
		}
	}
	if got := StatefulSet(stateful(2, 2)).Template; got != nil {
		t.Errorf("with all pods updated: %+v", got)
	}
	got := StatefulSet(stateful(2, 1)).Template
	if got == nil || got.Revision != "new" || !slices.Equal(got.Claims, []string{"default/shared"}) {
		t.Errorf("with an old pod: %+v", got)
	}
	if got := StatefulSet(stateful(1, 2)).Template; got == nil || got.Revision != "" {
		t.Errorf("with a status that is behind: %+v", got)
	}

	owned := []metav1.OwnerReference{{Kind: "Deployment", Controller: new(true)}}
	for _, test := range []struct {
		meta metav1.ObjectMeta
		want bool
	}{
		{metav1.ObjectMeta{Generation: 1}, false},
		{metav1.ObjectMeta{Generation: 2}, true},
		{metav1.ObjectMeta{Generation: 2, OwnerReferences: owned}, false},
	} {
		set := &appsv1.ReplicaSet{ObjectMeta: test.meta, Spec: appsv1.ReplicaSetSpec{Template: template}}
		if got := ReplicaSet(set).Template; (got != nil) != test.want {
			t.Errorf("a ReplicaSet with %+v: %+v", test.meta, got)
		}
	}
}
