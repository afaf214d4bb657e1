package whatif

import (
	"encoding/json"
	"fmt"
	"slices"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"

	"evenkeel.dev/evenkeel/services/internal/kube/manifest"
)

// clusterScoped are the kinds without a namespace that matter to a plan.
var clusterScoped = []string{
	"CSIDriver", "CSINode", "CapacityQuota", "Commitment", "ComputeClass", "DeviceClass", "Namespace", "Node", "PersistentVolume",
	"PriorityClass", "Reservation", "ResourceSlice", "StorageClass",
}

// InNamespace puts the objects that name no namespace in this one, as kubectl's -n does.
func InNamespace(objects []manifest.Object, namespace string) error {
	patch, err := json.Marshal(map[string]map[string]string{"metadata": {"namespace": namespace}})
	if err != nil {
		return err
	}
	for i, o := range objects {
		if o.Namespace != "" || slices.Contains(clusterScoped, o.Kind) {
			continue
		}
		objects[i].Namespace = namespace
		if objects[i].JSON, err = jsonpatch.MergePatch(o.JSON, patch); err != nil {
			return fmt.Errorf("%s: %w", o, err)
		}
	}
	return nil
}
