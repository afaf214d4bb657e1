package united

import (
	"cmp"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	kubejson "k8s.io/apimachinery/pkg/util/json"

	"evenkeel.dev/evenkeel/services/internal/kube/manifest"
)

// Decode reads a UnitedDeployment. If the spec cannot be read, it still returns
// the metadata and the status, so that the error can be reported there.
func Decode(data []byte) (*Deployment, error) {
	d := &Deployment{}
	err := manifest.Unmarshal(data, d)
	if err != nil {
		var rest struct {
			metav1.TypeMeta `json:",inline"`

			Metadata metav1.ObjectMeta `json:"metadata"`
			Status   Status            `json:"status"`
		}
		_ = manifest.Unmarshal(data, &rest) // err already names the fault
		d = &Deployment{TypeMeta: rest.TypeMeta, ObjectMeta: rest.Metadata, Status: rest.Status}
	}
	d.Namespace = cmp.Or(d.Namespace, metav1.NamespaceDefault)
	return d, err
}

// DecodeWorkload reads a workload of a kind.
func DecodeWorkload(kind *Kind, data []byte) (*Workload, error) {
	w := &Workload{Kind: kind, Object: &unstructured.Unstructured{}}
	if err := cmp.Or(manifest.Unmarshal(data, w), kubejson.Unmarshal(data, &w.Object.Object)); err != nil {
		return nil, fmt.Errorf("%s %s: %w", kind.Name, w.Name, err)
	}
	return w, nil
}
