package kube

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/utils/ptr"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/schedule"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
	"evenkeel.dev/evenkeel/services/internal/provider/hint"
)

// ActiveCapacity is the strategy of the CapacityBuffers that are evenkeel's to fill.
const ActiveCapacity = "buffer.x-k8s.io/active-capacity"

// The annotations that confine a buffer to certain hours.
const (
	scheduleAnnotation = "evenkeel.dev/schedule"
	durationAnnotation = "evenkeel.dev/schedule-duration"
	timeZoneAnnotation = "evenkeel.dev/schedule-time-zone"
)

type nameRef struct {
	Name string `json:"name"`
}

type bufferSpec struct {
	ProvisioningStrategy string   `json:"provisioningStrategy"`
	PodTemplateRef       *nameRef `json:"podTemplateRef"`
	ScalableRef          *struct {
		APIGroup string `json:"apiGroup"`
		Kind     string `json:"kind"`
		Name     string `json:"name"`
	} `json:"scalableRef"`
	Replicas   *int32    `json:"replicas"`
	Percentage *int32    `json:"percentage"`
	Limits     limitList `json:"limits"`
}

func convertBuffer(u *unstructured.Unstructured) Converted {
	if strategy, _, _ := unstructured.NestedString(u.Object, "spec", "provisioningStrategy"); strategy != "" && strategy != ActiveCapacity {
		return Converted{}
	}
	var r review
	buffer := events.CapacityBuffer{Name: nameOf(u), UID: string(u.GetUID()), Generation: u.GetGeneration()}
	if spec, ok := decodeSpec[bufferSpec](u, &r); ok {
		buffer.Source, buffer.Replicas, buffer.Percentage = spec.source(namespaceOf(u), &r), spec.Replicas, spec.Percentage
		r.between("spec.replicas", int64(ptr.Deref(spec.Replicas, 0)), 0, maxCount)
		r.between("spec.percentage", int64(ptr.Deref(spec.Percentage, 0)), 0, maxCount)
		buffer.Limits = r.limits(spec.Limits, "spec.limits")
	}
	buffer.Schedule = scheduleOf(u.GetAnnotations(), &r)
	buffer.Fault = r.fault()
	return Converted{Facts: append(factsOf(state.CapacityBuffers, buffer), r.problems("CapacityBuffer/"+buffer.Name)...)}
}

func (spec *bufferSpec) source(namespace string, r *review) string {
	sized := spec.Replicas != nil || len(spec.Limits) > 0
	switch template, workload := spec.PodTemplateRef, spec.ScalableRef; {
	case (template == nil) == (workload == nil):
		r.require(false, "spec needs exactly one of podTemplateRef and scalableRef")
		return ""
	case template != nil:
		r.require(template.Name != "", "spec.podTemplateRef.name is missing")
		r.require(sized, "spec.podTemplateRef needs replicas or limits")
		return "PodTemplate/" + namespace + "/" + template.Name
	default:
		r.require(workload.Kind != "" && workload.Name != "", "spec.scalableRef needs a kind and a name")
		r.require(sized || spec.Percentage != nil, "spec.scalableRef needs replicas, percentage or limits")
		return workload.Kind + "/" + namespace + "/" + workload.Name
	}
}

// limitList holds quantities as they are written, so that an absurd one is refused before it is parsed.
type limitList map[string]json.RawMessage

// limits keeps the amounts that are zero, since those allow nothing.
func (r *review) limits(list limitList, path string) map[string]int64 {
	if len(list) == 0 {
		return nil
	}
	converted := map[string]int64{}
	for _, name := range slices.Sorted(maps.Keys(list)) {
		quantity, err := hint.Quantity(strings.Trim(string(list[name]), `"`))
		r.require(err == nil, "%s.%.80s %v", path, name, err)
		converted[strings.TrimPrefix(name, "requests.")] = limitOf(strings.TrimPrefix(name, "requests."), quantity)
	}
	return converted
}

// maxLimit is far above any cluster, and leaves room for sums.
const maxLimit = 1 << 52

func limitOf(name string, quantity resource.Quantity) int64 {
	if name == string(corev1.ResourceCPU) {
		return amount(quantity, resource.Milli, maxLimit)
	}
	return amount(quantity, 0, maxLimit)
}

func scheduleOf(annotations map[string]string, r *review) *events.Schedule {
	cron, length, zone := annotations[scheduleAnnotation], annotations[durationAnnotation], annotations[timeZoneAnnotation]
	if cron == "" && length == "" && zone == "" {
		return nil
	}
	converted := &events.Schedule{Cron: cron}
	err := schedule.Check(cron)
	r.require(err == nil, "annotation %s is %.40q: %.200v", scheduleAnnotation, cron, err)
	converted.Duration, err = time.ParseDuration(length)
	r.require(err == nil && converted.Duration >= time.Minute,
		"annotation %s is %.40q, and a schedule needs one such as 8h or 30m", durationAnnotation, length)
	var known bool
	converted.Offsets, known = zoneOffsets(zone)
	r.require(known, "annotation %s is %.40q, and not a name such as Europe/Berlin", timeZoneAnnotation, zone)
	return converted
}

// convertResourceQuota reads a quota that holds for all of a namespace's pods.
func convertResourceQuota(q *corev1.ResourceQuota) Converted {
	left := map[string]int64{}
	for key, hard := range q.Spec.Hard {
		name, isRequest := strings.CutPrefix(strings.TrimPrefix(string(key), "count/"), "requests.")
		counted := strings.TrimPrefix(name, "limits.")
		if !isRequest && !slices.Contains([]string{"cpu", "memory", "ephemeral-storage", "pods"}, counted) {
			continue
		}
		room := max(limitOf(counted, hard)-limitOf(counted, q.Status.Used[key]), 0)
		if other, known := left[name]; !known || room < other {
			left[name] = room
		}
	}
	if len(left) == 0 || len(q.Spec.Scopes) > 0 || q.Spec.ScopeSelector != nil {
		return Converted{}
	}
	return Converted{Facts: factsOf(state.ResourceQuotas, events.ResourceQuota{Name: nameOf(q), Left: left})}
}
