package whatif

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/scheme"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/kube"
	"evenkeel.dev/evenkeel/services/internal/kube/manifest"
)

// lastRetirement is the latest minor version of Kubernetes whose removed APIs are taken to be gone from every cluster.
const lastRetirement = 32

// These custom resources are common in charts, and make no pods.
var (
	podlessGroups = []string{
		"apiextensions.k8s.io", "apiregistration.k8s.io", "cert-manager.io", "external-secrets.io", "networking.istio.io", "security.istio.io",
	}
	podlessKinds = []string{"ServiceMonitor", "PodMonitor", "PrometheusRule", "HTTPRoute", "GRPCRoute", "SealedSecret"}
)

// additions are the added objects, sorted by what they mean for a plan.
type additions struct {
	workloads []*workload
	// autoscalers are by the ID of their workload.
	autoscalers map[string]autoscaler
	// others join the cluster as they are, if a plan reads their kind.
	others []manifest.Object
	// hooks are the IDs of Helm's hooks that an install does not run.
	hooks    []string
	problems problems
}

// problems are what an answer does not account for.
type problems []events.Problem

func (p *problems) add(object, format string, args ...any) {
	message := fmt.Sprintf(format, args...)
	if at := slices.IndexFunc(*p, func(known events.Problem) bool { return known.Object == object }); at >= 0 {
		(*p)[at].Message += "; " + message
		return
	}
	*p = append(*p, events.Problem{Object: object, Message: message})
}

func namespaceOf(o manifest.Object) string { return cmp.Or(o.Namespace, metav1.NamespaceDefault) }

func idOf(o manifest.Object) string { return o.Kind + "/" + namespaceOf(o) + "/" + o.Name }

// readAdditions refuses a workload that kubectl would refuse. Whatever else it cannot count is a problem.
func readAdditions(known []manifest.Object, added manifest.Input) (*additions, error) {
	a := &additions{autoscalers: map[string]autoscaler{}}
	for _, path := range added.Empty {
		a.problems.add(path, "it holds no Kubernetes object, so nothing is added from it")
	}
	inCluster := map[string]bool{}
	for _, o := range known {
		if scaler, err := decodeAutoscaler(o); err == nil && scaler != nil {
			a.autoscalers[scaler.target] = *scaler
		} else if isCustom(o) {
			inCluster[string(o.JSON)] = true
		}
	}
	for _, o := range added.Objects {
		if err := a.take(o, inCluster[string(o.JSON)]); err != nil {
			return nil, err
		}
	}
	admission, err := kube.NewAdmission(slices.Concat(known, a.others))
	if err != nil {
		return nil, err
	}
	for _, w := range a.workloads {
		if err := w.admit(admission); err != nil {
			return nil, fmt.Errorf("%s: %w", w.source, err)
		}
	}
	return a, nil
}

// take sorts one object. Unchanged says that the cluster has the very same.
func (a *additions) take(o manifest.Object, unchanged bool) error {
	var head metav1.PartialObjectMetadata
	if err := o.Decode(&head); err != nil {
		return err
	}
	if hooks := head.Annotations["helm.sh/hook"]; hooks != "" && !strings.Contains(hooks, "-install") && !strings.Contains(hooks, "-upgrade") {
		a.hooks = append(a.hooks, idOf(o))
		return nil
	}
	if !isCustom(o) {
		return a.takeBuiltIn(o)
	}
	isRead := func(k kube.Kind) bool { return k.Name == o.Kind && k.Resource.Group == o.Group() }
	switch {
	case slices.ContainsFunc(kube.Kinds, isRead):
		a.others = append(a.others, o)
	case isAutoscaler(o):
		return a.takeAutoscaler(o)
	case isUnited(o):
		return a.takeUnited(o)
	case !slices.Contains(podlessGroups, o.Group()) && !slices.Contains(podlessKinds, o.Kind):
		return a.takeCustom(o, unchanged)
	}
	return nil
}

// isCustom goes by the rule that the group of a custom resource has a dot.
func isCustom(o manifest.Object) bool {
	return strings.Contains(o.Group(), ".") && !scheme.Scheme.IsGroupRegistered(o.Group())
}

func (a *additions) takeBuiltIn(o manifest.Object) error {
	object, err := served(o)
	if err == nil {
		err = o.Decode(object, manifest.Strict)
	}
	w := builtIn(o, object)
	switch {
	case err != nil && (w != nil || isAutoscaler(o) || len(findContainers(o)) > 0):
		return err
	case object == nil:
		a.problems.add(idOf(o), "%v, so it is left out", err)
		return nil
	case w != nil:
		a.workloads = append(a.workloads, w)
		return nil
	case isAutoscaler(o):
		return a.takeAutoscaler(o)
	case err != nil && o.Kind == "Secret" && o.Decode(object) != nil:
		a.problems.add(idOf(o), "%s: it is malformed", o) // the error would quote a value
	case err != nil:
		a.problems.add(idOf(o), "%v", err)
	}
	a.others = append(a.others, o)
	return nil
}

// served returns an empty object of a built-in kind.
func served(o manifest.Object) (runtime.Object, error) {
	object, err := scheme.Scheme.New(schema.FromAPIVersionAndKind(o.APIVersion, o.Kind))
	if err != nil {
		return nil, fmt.Errorf("%s: Kubernetes has no kind %s in apiVersion %s", o, o.Kind, o.APIVersion)
	}
	if old, ok := object.(interface{ APILifecycleRemoved() (major, minor int) }); ok {
		if major, minor := old.APILifecycleRemoved(); minor <= lastRetirement {
			return nil, fmt.Errorf("%s: apiVersion %s has not been served since Kubernetes %d.%d", o, o.APIVersion, major, minor)
		}
	}
	return object, nil
}
