package united

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	kubejson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/strategicpatch"

	"evenkeel.dev/evenkeel/services/internal/kube/manifest"
)

// labels are what the object's workloads and revisions have in common.
func (c *Checked) labels() labels.Set {
	return labels.Merge(c.template.Metadata.Labels, c.Spec.Selector.MatchLabels)
}

func (c *Checked) marks(s Subset) labels.Set {
	return labels.Set{SubsetLabel: s.Name, RevisionLabel: c.Revision}
}

// partitioned says whether the workloads can hold pods on an old revision.
func (c *Checked) partitioned() bool {
	return c.WorkloadKind.partition != nil && c.workload.UpdateStrategy.Type != "OnDelete"
}

// render returns a subset's workload without its count and partition.
func (c *Checked) render(s Subset) (*unstructured.Unstructured, error) {
	pod, err := c.podTemplate(s)
	if err != nil {
		return nil, err
	}
	selector := c.Spec.Selector.DeepCopy()
	selector.MatchLabels = labels.Merge(selector.MatchLabels, labels.Set{SubsetLabel: s.Name})

	var spec map[string]any
	if err := kubejson.Unmarshal(c.template.Spec, &spec); err != nil {
		return nil, err
	}
	for field, value := range map[string]any{"template": pod, "selector": selector} {
		if spec[field], err = runtime.DefaultUnstructuredConverter.ToUnstructured(value); err != nil {
			return nil, err
		}
	}
	w := &unstructured.Unstructured{Object: map[string]any{"spec": spec}}
	w.SetGroupVersionKind(c.WorkloadKind.Resource.GroupVersion().WithKind(c.WorkloadKind.Name))
	w.SetNamespace(c.Namespace)
	w.SetName(workloadName(c.APIVersion, c.Name, s.Name))
	w.SetLabels(labels.Merge(c.labels(), c.marks(s)))
	own := labels.Set{renderedAnnotation: digest(16, w.Object)}
	if s.Patch != nil {
		own[patchAnnotation] = string(*s.Patch)
	}
	w.SetAnnotations(labels.Merge(c.template.Metadata.Annotations, own))
	return w, nil
}

func (c *Checked) podTemplate(s Subset) (*corev1.PodTemplateSpec, error) {
	pod := c.workload.Template.DeepCopy()
	confine(&pod.Spec, s.NodeSelectorTerm)
	pod.Spec.Tolerations = append(pod.Spec.Tolerations, s.Tolerations...)
	if s.Patch != nil {
		plain, err := json.Marshal(pod)
		if err != nil {
			return nil, err
		}
		patched, err := strategicpatch.StrategicMergePatch(plain, *s.Patch, pod)
		if err != nil {
			return nil, err
		}
		pod = &corev1.PodTemplateSpec{}
		if err := manifest.Unmarshal(patched, pod); err != nil {
			return nil, err
		}
	}
	pod.Labels = labels.Merge(pod.Labels, c.marks(s))
	return pod, nil
}

// confine adds a subset's requirements to every alternative that the pod allows.
func confine(pod *corev1.PodSpec, by corev1.NodeSelectorTerm) {
	if len(by.MatchExpressions)+len(by.MatchFields) == 0 {
		return
	}
	required := made(&made(&made(&pod.Affinity).NodeAffinity).RequiredDuringSchedulingIgnoredDuringExecution)
	if len(required.NodeSelectorTerms) == 0 {
		required.NodeSelectorTerms = make([]corev1.NodeSelectorTerm, 1)
	}
	for i := range required.NodeSelectorTerms {
		term := &required.NodeSelectorTerms[i]
		term.MatchExpressions = append(term.MatchExpressions, by.MatchExpressions...)
		term.MatchFields = append(term.MatchFields, by.MatchFields...)
	}
}

// made returns *field, which it first allocates if it is nil.
func made[T any](field **T) *T {
	if *field == nil {
		*field = new(T)
	}
	return *field
}

// write returns the request that brings a subset's workload to a count and a partition.
func (c *Checked) write(s Subset, live *Workload, count, partition int) (Write, error) {
	want, err := c.render(s)
	if err != nil {
		return Write{}, err
	}
	w := Write{Subset: s.Name, Object: want, Create: live == nil, Reshape: true, growth: count - live.size()}
	if live != nil {
		w.Object = live.Object.DeepCopy()
		if w.Reshape = live.Annotations[renderedAnnotation] != want.GetAnnotations()[renderedAnnotation]; w.Reshape {
			// Other controllers keep their own notes here, such as a Deployment's revision.
			notes := labels.Merge(live.Annotations, nil)
			delete(notes, patchAnnotation)
			w.Object.SetAnnotations(labels.Merge(notes, want.GetAnnotations()))
			w.Object.SetLabels(labels.Merge(live.Labels, want.GetLabels()))
			w.Object.Object["spec"] = want.Object["spec"]
		}
	}
	if metav1.GetControllerOf(w.Object) == nil {
		w.Object.SetOwnerReferences(append(w.Object.GetOwnerReferences(), c.owner()))
	}
	err = unstructured.SetNestedField(w.Object.Object, int64(count), "spec", "replicas")
	if c.partitioned() {
		err = errors.Join(err, unstructured.SetNestedField(w.Object.Object, int64(partition), c.WorkloadKind.partition...))
	}
	return w, err
}

// stem makes the start of a DNS label out of a name.
func stem(name string, limit int) string {
	return strings.TrimRight(strings.ReplaceAll(name[:min(len(name), limit)], ".", "-"), "-")
}

// digest hashes values as JSON with sorted keys, so that the order in a file does not count.
func digest(length int, values ...any) string {
	var tree any
	encoded, _ := json.Marshal(values) // they all came from JSON
	_ = json.Unmarshal(encoded, &tree)
	encoded, _ = json.Marshal(tree)
	sum := sha256.Sum256(encoded)
	return hex.EncodeToString(sum[:])[:length]
}
