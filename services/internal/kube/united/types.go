// Package united decides what a UnitedDeployment's workloads and status should be.
// It does no I/O and reads no clock.
package united

import (
	"encoding/json"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	"evenkeel.dev/evenkeel/services/internal/decide/replicas"
)

// The API groups that serve UnitedDeployments.
const (
	Group       = "evenkeel.dev"
	KruiseGroup = "apps.kruise.io"
)

// The labels are OpenKruise's in both groups, so that selectors and dashboards carry over.
const (
	SubsetLabel   = KruiseGroup + "/subset-name"
	RevisionLabel = KruiseGroup + "/controller-revision-hash"
	ReservedLabel = KruiseGroup + "/united-deployment-reserved-pod"

	patchAnnotation = KruiseGroup + "/subset-patch"
	// renderedAnnotation is a hash of a workload as it was written, before the API server added defaults.
	renderedAnnotation = Group + "/rendered"
)

// Resource names the UnitedDeployments of a group.
func Resource(group string) schema.GroupVersionResource {
	return schema.GroupVersionResource{Group: group, Version: "v1alpha1", Resource: "uniteddeployments"}
}

// Deployment is a UnitedDeployment.
type Deployment struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`

	Spec   Spec   `json:"spec"`
	Status Status `json:"status"`
}

// Spec is what the user asks for.
type Spec struct {
	Replicas             *int32                `json:"replicas"`
	RevisionHistoryLimit *int32                `json:"revisionHistoryLimit"`
	Selector             *metav1.LabelSelector `json:"selector"`
	// Template has one entry, under a Kind's Field.
	Template map[string]*Template `json:"template"`
	Topology struct {
		Subsets          []Subset `json:"subsets"`
		ScheduleStrategy struct {
			Type     string   `json:"type"`
			Adaptive Adaptive `json:"adaptive"`
		} `json:"scheduleStrategy"`
	} `json:"topology"`
	UpdateStrategy struct {
		Type         string `json:"type"`
		ManualUpdate struct {
			Partitions map[string]int32 `json:"partitions"`
		} `json:"manualUpdate"`
	} `json:"updateStrategy"`
}

// Template describes a workload of any Kind.
type Template struct {
	Metadata struct {
		Labels      map[string]string `json:"labels,omitempty"`
		Annotations map[string]string `json:"annotations,omitempty"`
	} `json:"metadata"`
	// Spec passes through to the workload, fields that are unknown here included.
	Spec json.RawMessage `json:"spec"`
}

// Subset is one place to run, with its share of the replicas.
type Subset struct {
	Name             string                  `json:"name"`
	NodeSelectorTerm corev1.NodeSelectorTerm `json:"nodeSelectorTerm"`
	Tolerations      []corev1.Toleration     `json:"tolerations"`
	Replicas         *intstr.IntOrString     `json:"replicas"`
	MinReplicas      *intstr.IntOrString     `json:"minReplicas"`
	MaxReplicas      *intstr.IntOrString     `json:"maxReplicas"`
	Patch            *json.RawMessage        `json:"patch"`
}

// Adaptive tunes the strategy of that name.
type Adaptive struct {
	RescheduleCriticalSeconds *int32 `json:"rescheduleCriticalSeconds"`
	UnschedulableDuration     *int32 `json:"unschedulableDuration"`
	ReserveUnschedulablePods  bool   `json:"reserveUnschedulablePods"`
}

func (a Adaptive) pendingLimit() time.Duration {
	return time.Duration(ptr.Deref(a.RescheduleCriticalSeconds, 30)) * time.Second
}

func (a Adaptive) recovery() time.Duration {
	return time.Duration(ptr.Deref(a.UnschedulableDuration, 300)) * time.Second
}

// Status is what is observed, and the Adaptive strategy's memory.
type Status struct {
	ObservedGeneration   int64              `json:"observedGeneration,omitempty"`
	LabelSelector        string             `json:"labelSelector,omitempty"`
	Replicas             int                `json:"replicas"`
	ReadyReplicas        int                `json:"readyReplicas"`
	UpdatedReplicas      int                `json:"updatedReplicas"`
	UpdatedReadyReplicas int                `json:"updatedReadyReplicas"`
	ReservedPods         int                `json:"reservedPods,omitempty"`
	CurrentRevision      string             `json:"currentRevision,omitempty"`
	UpdateStatus         UpdateStatus       `json:"updateStatus,omitzero"`
	SubsetReplicas       map[string]int     `json:"subsetReplicas,omitempty"`
	SubsetStatuses       []SubsetStatus     `json:"subsetStatuses,omitempty"`
	Conditions           []metav1.Condition `json:"conditions,omitempty"`
}

// UpdateStatus is the state of a rollout.
type UpdateStatus struct {
	UpdatedRevision   string         `json:"updatedRevision,omitempty"`
	CurrentPartitions map[string]int `json:"currentPartitions,omitempty"`
}

// SubsetStatus is one subset's. Replicas is what it was given, not what runs.
type SubsetStatus struct {
	Name          string             `json:"name"`
	Replicas      int                `json:"replicas"`
	ReadyReplicas int                `json:"readyReplicas"`
	Partition     int                `json:"partition,omitempty"`
	ReservedPods  int                `json:"reservedPods,omitempty"`
	Conditions    []metav1.Condition `json:"conditions,omitempty"`
}

// ID names the object in plans and events.
func (d *Deployment) ID() string { return "UnitedDeployment/" + d.Namespace + "/" + d.Name }

// owner is the reference that the object's workloads and revisions carry.
func (d *Deployment) owner() metav1.OwnerReference {
	// Not blocking the owner's deletion spares the permission to update its finalizers.
	return metav1.OwnerReference{APIVersion: d.APIVersion, Kind: d.Kind, Name: d.Name, UID: d.UID, Controller: new(true)}
}

// historyLimit is the number of old revisions to keep.
func (s *Spec) historyLimit() int { return int(ptr.Deref(s.RevisionHistoryLimit, 10)) }

func (s *Spec) total() int { return int(ptr.Deref(s.Replicas, 1)) }

func (s *Spec) strategy() replicas.Strategy {
	switch schedule := s.Topology.ScheduleStrategy; {
	case schedule.Type != "Adaptive":
		return replicas.Fixed
	case schedule.Adaptive.ReserveUnschedulablePods:
		return replicas.Reserving
	}
	return replicas.Adaptive
}
