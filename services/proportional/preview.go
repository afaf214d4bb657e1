package proportional

import (
	"cmp"
	"context"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	"k8s.io/utils/ptr"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/replicas"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
	"evenkeel.dev/evenkeel/services/internal/kube/manifest"
	"evenkeel.dev/evenkeel/services/internal/service/controller"
)

// Preview adds to a plan the next step of each annotated workload among the objects, with timers counted as passed.
func Preview(plan *events.Plan, s *state.State, objects []manifest.Object) {
	for _, o := range objects {
		i := slices.IndexFunc(annotatedKinds, func(k kind) bool { return k.name == o.Kind && k.resource.Group == o.Group() })
		if i < 0 {
			continue
		}
		t := Target{annotatedKinds[i], cache.NewObjectName(cmp.Or(o.Namespace, metav1.NamespaceDefault), o.Name)}
		switch change, err := preview(t, o, s); {
		case err != nil:
			plan.Problems = append(plan.Problems, events.Problem{Object: t.String(), Message: err.Error()})
		case change != nil:
			plan.Workloads = append(plan.Workloads, *change)
		}
	}
}

func preview(t Target, o manifest.Object, s *state.State) (*events.WorkloadChange, error) {
	var workload struct {
		Metadata metav1.ObjectMeta `json:"metadata"`
		Spec     struct {
			Replicas *int32 `json:"replicas"`
		} `json:"spec"`
	}
	if err := o.Decode(&workload); err != nil {
		return nil, err
	}
	r := requestOf(t.kind, &workload.Metadata)
	if r == nil {
		return nil, nil
	}
	g, err := r.goal(maps.Values(s.Nodes))
	if err != nil {
		return nil, err
	}
	change, _ := g.step(t, int(ptr.Deref(workload.Spec.Replicas, 1)), replicas.Timing{})
	return &change, nil
}

// Fetch reads what Preview needs from a live cluster.
func Fetch(ctx context.Context, config *rest.Config) (objects []manifest.Object, err error) {
	api, err := controller.Connect(config)
	if err != nil {
		return nil, err
	}
	for _, k := range annotatedKinds {
		err := controller.Each(ctx, api.Metadata.Resource(k.resource), "", func(head *metav1.PartialObjectMetadata) error {
			if requestOf(k, head) == nil {
				return nil
			}
			live, err := api.Dynamic.Resource(k.resource).Namespace(head.Namespace).Get(ctx, head.Name, metav1.GetOptions{})
			if err != nil {
				return controller.IgnoreNotFound(err)
			}
			o, err := controller.Manifest(live)
			objects = append(objects, o)
			return err
		})
		if err != nil {
			return objects, err
		}
	}
	return objects, nil
}
