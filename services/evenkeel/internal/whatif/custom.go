package whatif

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kubejson "k8s.io/apimachinery/pkg/util/json"

	"evenkeel.dev/evenkeel/services/internal/kube/manifest"
	"evenkeel.dev/evenkeel/services/internal/kube/united"
)

// maxTemplates is far more than one object has roles.
const maxTemplates = 100

// containers is a place where an object lists containers.
type containers struct {
	// steps lead to it from the object, as ".key" and "[index]". Maps are those on the way, the object first.
	steps []string
	maps  []map[string]any
}

func pathOf(steps []string) string { return strings.TrimPrefix(strings.Join(steps, ""), ".") }

// findContainers stops once it has found more than maxTemplates.
func findContainers(o manifest.Object) (found []containers) {
	var visit func(value any, at containers)
	visit = func(value any, at containers) {
		if len(found) > maxTemplates {
			return
		}
		switch v := value.(type) {
		case map[string]any:
			for _, key := range slices.Sorted(maps.Keys(v)) {
				visit(v[key], containers{append(at.steps, fmt.Sprintf(".%.63s", key)), append(at.maps, v)})
			}
		case []any:
			if at.steps[len(at.steps)-1] == ".containers" {
				found = append(found, containers{slices.Clone(at.steps), slices.Clone(at.maps)})
				return
			}
			for i, item := range v {
				visit(item, containers{append(at.steps, fmt.Sprintf("[%d]", i)), at.maps})
			}
		}
	}
	var tree any
	_ = kubejson.Unmarshal(o.JSON, &tree) // it has been read as JSON
	visit(tree, containers{})
	return found
}

// holder returns the map whose template has the containers. It is nil if there is none, or if outer replicas multiply it.
func (c containers) holder() (path string, holder map[string]any) {
	inner := []string{".template", ".spec", ".containers"}
	steps, outer := len(c.steps)-len(inner), len(c.maps)-len(inner)
	if steps < 1 || !slices.Equal(c.steps[steps:], inner) ||
		slices.ContainsFunc(c.maps[:outer], func(m map[string]any) bool { return m["replicas"] != nil }) {
		return "", nil
	}
	return pathOf(c.steps[:steps]), c.maps[outer]
}

// takeCustom counts each pod template that has replicas beside it, as in an Argo Rollout or the roles of a PyTorchJob.
func (a *additions) takeCustom(o manifest.Object, unchanged bool) error {
	found := findContainers(o)
	if len(found) > maxTemplates {
		return fmt.Errorf("%s: it has more than the limit of %d pod templates", o, maxTemplates)
	}
	if len(found) == 0 && !unchanged {
		a.problems.add(idOf(o), "%s: it has no pod template, so any pods that it makes are not counted", o)
	}
	for _, at := range found {
		path, holder := at.holder()
		if holder == nil {
			a.problems.add(idOf(o), "%s: the pods of %s are not counted, since their number is unknown", o, pathOf(at.steps))
			continue
		}
		if err := a.takeTemplate(o, path, holder); err != nil {
			return fmt.Errorf("%s: %s.%w", o, path, err)
		}
	}
	return nil
}

// takeTemplate takes the map at a path that holds a pod template.
func (a *additions) takeTemplate(o manifest.Object, path string, holder map[string]any) error {
	var spec struct {
		Replicas *int32                         `json:"replicas"`
		Selector *metav1.LabelSelector          `json:"selector"`
		Template json.RawMessage                `json:"template"`
		Claims   []corev1.PersistentVolumeClaim `json:"volumeClaimTemplates"`
	}
	encoded, _ := json.Marshal(holder) // it was decoded from JSON
	if err := manifest.Unmarshal(encoded, &spec); err != nil {
		return err
	}
	w := newWorkload(o)
	w.custom, w.specPath, w.replicas, w.selector, w.claims = true, path+".template.spec", spec.Replicas, spec.Selector, spec.Claims
	if err := manifest.Unmarshal(spec.Template, &w.template); err != nil {
		return fmt.Errorf("template.%w", err)
	}
	// The kind may have added the field, so this is no refusal.
	if err := manifest.Unmarshal(spec.Template, &corev1.PodTemplateSpec{}, manifest.Strict); err != nil {
		a.problems.add(idOf(o), "%s: %s.template.%v in a pod, so it is ignored", o, path, err)
	}
	if path != "spec" {
		name, _ := holder["name"].(string)
		group, _ := holder["groupName"].(string)
		w.name += "-" + strings.ToLower(cmp.Or(name, group, path[strings.LastIndexByte(path, '.')+1:]))
		w.partOf = idOf(o)
	}
	a.workloads = append(a.workloads, w)
	return nil
}

func isUnited(o manifest.Object) bool {
	return o.Kind == "UnitedDeployment" && (o.Group() == united.Group || o.Group() == united.KruiseGroup)
}

// takeUnited takes the workloads that a new UnitedDeployment would create.
func (a *additions) takeUnited(o manifest.Object) error {
	decision, err := united.Preview(o.JSON, united.World{})
	if err != nil {
		a.problems.add(idOf(o), "%s: its pods are not counted: %v", o, err)
		return nil
	}
	for _, write := range decision.Writes {
		before := len(a.workloads)
		subset := manifest.Object{File: o.File, Kind: write.Object.GetKind(), Namespace: namespaceOf(o), Name: write.Object.GetName()}
		if subset.JSON, err = write.Object.MarshalJSON(); err == nil {
			err = a.takeCustom(subset, false)
		}
		if err != nil {
			return err
		}
		for _, w := range a.workloads[before:] {
			w.partOf = idOf(o)
		}
	}
	return nil
}
