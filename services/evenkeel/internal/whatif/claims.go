package whatif

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/component-helpers/storage/volume"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
	"evenkeel.dev/evenkeel/services/internal/decide/storage"
	"evenkeel.dev/evenkeel/services/internal/kube"
	"evenkeel.dev/evenkeel/services/internal/kube/manifest"
)

// classify gives the cluster's default class to added claims that name none.
func classify(s *state.State, changes *events.Changes, objects []manifest.Object) {
	isNew := map[string]bool{}
	for _, c := range changes.VolumeClaims {
		isNew[c.Name] = c.Volume == ""
	}
	for _, o := range objects {
		var claim corev1.PersistentVolumeClaim
		if o.Kind == "PersistentVolumeClaim" && o.Decode(&claim) == nil && isNew[kube.VolumeClaim(&claim).Name] {
			s.Apply(&events.Changes{VolumeClaims: []events.VolumeClaim{claimIn(s, &claim)}}, s.Heard)
		}
	}
}

func claimIn(s *state.State, c *corev1.PersistentVolumeClaim) events.VolumeClaim {
	claim := kube.VolumeClaim(c)
	if !volume.PersistentVolumeClaimHasClass(c) {
		claim.Class = storage.DefaultClass(s.StorageClasses)
	}
	return claim
}
