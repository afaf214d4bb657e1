package whatif

import (
	"cmp"
	"fmt"

	"k8s.io/utils/ptr"

	"evenkeel.dev/evenkeel/services/internal/kube/manifest"
)

// autoscaler is a HorizontalPodAutoscaler, or KEDA's ScaledObject.
type autoscaler struct {
	id, target string
	min, max   int
	added      bool
}

func isAutoscaler(o manifest.Object) bool {
	return o.Kind == "HorizontalPodAutoscaler" || o.Kind == "ScaledObject" && o.Group() == "keda.sh"
}

// decodeAutoscaler returns nil for any other kind.
func decodeAutoscaler(o manifest.Object) (*autoscaler, error) {
	if !isAutoscaler(o) {
		return nil, nil
	}
	var object struct {
		Spec struct {
			Target struct {
				Kind string `json:"kind"`
				Name string `json:"name"`
			} `json:"scaleTargetRef"`
			Min     *int `json:"minReplicas"`
			Max     int  `json:"maxReplicas"`
			KEDAMin int  `json:"minReplicaCount"`
			KEDAMax *int `json:"maxReplicaCount"`
		} `json:"spec"`
	}
	if err := o.Decode(&object); err != nil {
		return nil, err
	}
	spec := object.Spec
	scaler := &autoscaler{id: idOf(o), min: ptr.Deref(spec.Min, 1), max: spec.Max}
	if o.Kind == "ScaledObject" {
		scaler.min, scaler.max = spec.KEDAMin, ptr.Deref(spec.KEDAMax, 100)
	}
	scaler.target = cmp.Or(spec.Target.Kind, "Deployment") + "/" + namespaceOf(o) + "/" + spec.Target.Name
	if scaler.min < 0 || scaler.max < max(scaler.min, 1) {
		return nil, fmt.Errorf("%s: spec has a minimum of %d replicas and a maximum of %d", o, scaler.min, scaler.max)
	}
	return scaler, nil
}

func (a *additions) takeAutoscaler(o manifest.Object) error {
	scaler, err := decodeAutoscaler(o)
	if err == nil {
		scaler.added = true
		a.autoscalers[scaler.target] = *scaler
	}
	return err
}
