package chartvalues

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"maps"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/yaml"

	"evenkeel.dev/evenkeel/services/internal/kube/manifest"
)

const maxBytes = 1 << 20

// Theirs is the values of Cluster Autoscaler's chart that have a counterpart in ours.
type Theirs struct {
	forPods

	CloudProvider string `json:"cloudProvider"`
	AutoDiscovery struct {
		ClusterName string              `json:"clusterName"`
		Namespace   string              `json:"namespace"`
		Tags        []string            `json:"tags"`
		Labels      []map[string]scalar `json:"labels"`
	} `json:"autoDiscovery"`
	Groups        []boundedGroup `json:"autoscalingGroups"`
	GroupPrefixes []boundedGroup `json:"autoscalingGroupsnamePrefix"`
	AWSRegion     string         `json:"awsRegion"`

	ClusterAPIMode      string `json:"clusterAPIMode"`
	ClusterAPISecret    string `json:"clusterAPIKubeconfigSecret"`
	ClusterAPINamespace string `json:"clusterAPIConfigMapsNamespace"`

	ExtraArgs          map[string]scalar `json:"extraArgs"`
	CustomArgs         []string          `json:"customArgs"`
	ExtraEnv           map[string]scalar `json:"extraEnv"`
	ExpanderPriorities json.RawMessage   `json:"expanderPriorities"`

	RBAC struct {
		ServiceAccount struct {
			Annotations map[string]scalar `json:"annotations"`
		} `json:"serviceAccount"`
	} `json:"rbac"`
	ServiceMonitor struct {
		Enabled  bool              `json:"enabled"`
		Selector map[string]scalar `json:"selector"`
	} `json:"serviceMonitor"`

	// given has every top-level key, also those without a counterpart.
	given map[string]json.RawMessage
}

// forPods is what both charts call alike.
type forPods struct {
	PriorityClassName *string             `json:"priorityClassName,omitempty"`
	NodeSelector      map[string]scalar   `json:"nodeSelector,omitempty"`
	Tolerations       []corev1.Toleration `json:"tolerations,omitempty"`
	Affinity          corev1.Affinity     `json:"affinity,omitzero"`
	PodAnnotations    map[string]scalar   `json:"podAnnotations,omitempty"`
	PodLabels         map[string]scalar   `json:"podLabels,omitempty"`
}

type boundedGroup struct {
	Name string             `json:"name"`
	Min  intstr.IntOrString `json:"minSize"`
	Max  intstr.IntOrString `json:"maxSize"`
}

// scalar is a string, a number or a boolean, as Helm prints it. It is empty for null.
type scalar string

func (s *scalar) UnmarshalJSON(text []byte) error {
	switch text[0] {
	case '{', '[':
		return errors.New("want a string, a number or a boolean")
	case '"', 'n':
		return json.Unmarshal(text, (*string)(s))
	}
	*s = scalar(text)
	return nil
}

// Read takes a values file. The keys of a later document replace those of an earlier one.
func Read(file io.Reader) (*Theirs, error) {
	text, err := manifest.ReadWhole(file, maxBytes)
	if err != nil {
		return nil, err
	}
	given := map[string]json.RawMessage{}
	for documents := yaml.NewYAMLToJSONDecoder(bytes.NewReader(text)); ; {
		var document map[string]json.RawMessage
		if err := documents.Decode(&document); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, err
		}
		maps.Copy(given, document)
	}
	// The values of a chart that has theirs as a dependency.
	if nested := given["cluster-autoscaler"]; nested != nil {
		given = nil
		if err := json.Unmarshal(nested, &given); err != nil {
			return nil, errors.New("cluster-autoscaler is not a map of values")
		}
	}
	if len(given) == 0 {
		return nil, errors.New("it holds no values")
	}
	whole, err := json.Marshal(given)
	if err != nil {
		return nil, err
	}
	theirs := &Theirs{given: given}
	return theirs, manifest.Unmarshal(whole, theirs)
}
