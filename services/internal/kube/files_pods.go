package kube

import (
	"errors"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"evenkeel.dev/evenkeel/services/internal/kube/manifest"
)

// podReader decodes the pods of a dump, which repeat most of their workload's template.
// They share those parts, so a change to one must come out the same when it is made again.
type podReader struct {
	options json.Options
	last    shapedPod
}

// podReaders has about one for each core.
var podReaders = sync.Pool{New: func() any {
	return &podReader{options: json.WithUnmarshalers(json.JoinUnmarshalers(
		manifest.Repeated[[]metav1.OwnerReference](), manifest.Repeated[map[string]string](),
		manifest.Repeated[[]corev1.Container](), manifest.Repeated[[]corev1.EnvVar](), manifest.Repeated[corev1.Probe](),
		manifest.Repeated[[]corev1.Toleration](), manifest.Repeated[corev1.Affinity](),
		manifest.Repeated[[]corev1.TopologySpreadConstraint](), json.UnmarshalFromFunc(decodeTime),
	))}
}}

func (r *podReader) decode(o manifest.Object, into *corev1.Pod) error {
	if o.Decode(into, r.options) == nil {
		return nil
	}
	*into = corev1.Pod{}
	return o.Decode(into) // which knows where the fault is
}

// decodeTime does what the type's own method does, without starting a second decoder.
func decodeTime(decoder *jsontext.Decoder, into *metav1.Time) error {
	if decoder.PeekKind() != '"' {
		return errors.ErrUnsupported
	}
	text, err := decoder.ReadToken()
	if err != nil {
		return err
	}
	parsed, err := time.Parse(time.RFC3339, text.String())
	into.Time = parsed.Local()
	return err
}
