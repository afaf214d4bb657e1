package subsets

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
	"evenkeel.dev/evenkeel/services/internal/kube/manifest"
	"evenkeel.dev/evenkeel/services/internal/kube/united"
	"evenkeel.dev/evenkeel/services/internal/service/controller"
)

// Preview adds to a plan what Run would do about the UnitedDeployments among the objects.
func Preview(plan *events.Plan, s *state.State, objects []manifest.Object) {
	parents := slices.DeleteFunc(slices.Clone(objects), func(o manifest.Object) bool {
		return o.Kind != "UnitedDeployment" || !slices.Contains(groups, o.Group())
	})
	if len(parents) == 0 {
		return
	}
	found := collect(objects, plan)
	forecast := united.ForecastOf(plan, s.Settings.Nodes.ProvisionTime)
	for _, o := range parents {
		if found.foreign[crdOf(united.Resource(o.Group()))] {
			continue
		}
		decision, err := found.decide(o, united.World{Forecast: forecast, Now: plan.Time.Std()})
		if err != nil {
			addProblem(plan, o, err.Error())
			continue
		}
		plan.Workloads = append(plan.Workloads, decision.Change)
		if decision.Problem != "" {
			addProblem(plan, o, decision.Problem)
		}
	}
}

func namespaceOf(o manifest.Object) string { return cmp.Or(o.Namespace, metav1.NamespaceDefault) }

func addProblem(plan *events.Plan, o manifest.Object, message string) {
	plan.Problems = append(plan.Problems, events.Problem{Object: o.Kind + "/" + namespaceOf(o) + "/" + o.Name, Message: message})
}

// findings are the objects that bear on UnitedDeployments.
type findings struct {
	workloads map[string][]*united.Workload // by namespace
	pods      map[[2]string][]*united.Pod   // by namespace and workload
	foreign   map[string]bool               // by the name of a CRD
}

func collect(objects []manifest.Object, plan *events.Plan) findings {
	f := findings{map[string][]*united.Workload{}, map[[2]string][]*united.Pod{}, map[string]bool{}}
	for _, o := range objects {
		kind := slices.IndexFunc(united.Kinds, func(k *united.Kind) bool { return k.Name == o.Kind && k.Resource.Group == o.Group() })
		var head metav1.PartialObjectMetadata
		if (kind < 0 && o.Kind != "Pod" && o.Kind != "CustomResourceDefinition") || o.Decode(&head) != nil {
			continue
		}
		var err error
		switch {
		case o.Kind == "CustomResourceDefinition":
			f.foreign[o.Name] = !usable(&head)
		case head.Labels[united.SubsetLabel] == "":
		case kind >= 0:
			err = f.addWorkload(united.Kinds[kind], o)
		default:
			err = f.addPod(o)
		}
		if err != nil {
			addProblem(plan, o, err.Error())
		}
	}
	return f
}

func (f findings) addWorkload(kind *united.Kind, o manifest.Object) error {
	w, err := united.DecodeWorkload(kind, o.JSON)
	if err == nil {
		f.workloads[namespaceOf(o)] = append(f.workloads[namespaceOf(o)], w)
	}
	return err
}

func (f findings) addPod(o manifest.Object) error {
	var whole corev1.Pod
	if err := o.Decode(&whole); err != nil {
		return err
	}
	whole.Namespace = namespaceOf(o)
	pod := united.PodOf(&whole)
	at := [2]string{whole.Namespace, pod.Workload}
	f.pods[at] = append(f.pods[at], pod)
	return nil
}

func (f findings) decide(o manifest.Object, world united.World) (*united.Decision, error) {
	if served := united.Resource(o.Group()).GroupVersion().String(); o.APIVersion != served {
		return nil, fmt.Errorf("apiVersion must be %s", served)
	}
	world.Workloads = f.workloads[namespaceOf(o)]
	world.Pods = func(workload string) []*united.Pod { return f.pods[[2]string{namespaceOf(o), workload}] }
	return united.Preview(o.JSON, world)
}

// Fetch reads what Preview needs from a live cluster.
func Fetch(ctx context.Context, config *rest.Config) (objects []manifest.Object, err error) {
	api, err := controller.Connect(config)
	if err != nil {
		return nil, err
	}
	list := func(resource schema.GroupVersionResource, selector string) error {
		return controller.Each(ctx, api.Dynamic.Resource(resource), selector, func(live *unstructured.Unstructured) error {
			o, err := controller.Manifest(live)
			objects = append(objects, o)
			return err
		})
	}
	served := map[string]bool{}
	err = controller.Each(ctx, api.Metadata.Resource(definitions), "", func(crd *metav1.PartialObjectMetadata) error {
		served[crd.Name] = usable(crd)
		return nil
	})
	for _, group := range groups {
		if err == nil && served[crdOf(united.Resource(group))] {
			err = list(united.Resource(group), "")
		}
	}
	if err != nil || len(objects) == 0 {
		return nil, err
	}
	for _, kind := range united.Kinds {
		if err := list(kind.Resource, united.SubsetLabel); err != nil {
			return nil, err
		}
	}
	if err := list(corev1.SchemeGroupVersion.WithResource("pods"), united.SubsetLabel); err != nil {
		return nil, err
	}
	return objects, nil
}
