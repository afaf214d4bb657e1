package kube

import (
	"errors"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	strictjson "sigs.k8s.io/json"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
	"evenkeel.dev/evenkeel/services/internal/kube/manifest"
)

// maxCount is low enough that cores times thousands and GiB in bytes add up safely.
const maxCount = 10_000_000

// review collects what is wrong with an object.
type review struct {
	faults  []string
	ignored []string // paths of fields
}

func (r *review) require(holds bool, format string, args ...any) {
	if !holds {
		r.faults = append(r.faults, fmt.Sprintf(format, args...))
	}
}

func (r *review) between(path string, value, least, most int64) {
	r.require(least <= value && value <= most, "%s must be from %d to %d", path, least, most)
}

func (r *review) fault() string { return strings.Join(r.faults, "; ") }

// problems returns one with all that was found, or none.
func (r *review) problems(object string) []Fact {
	var messages []string
	if len(r.faults) > 0 {
		messages = []string{"it is invalid and left out: " + r.fault()}
	}
	if len(r.ignored) > 0 {
		messages = append(messages, "evenkeel does not act on "+strings.Join(sorted(r.ignored), ", "))
	}
	if len(messages) == 0 {
		return nil
	}
	return []Fact{ProblemFact(events.Problem{Object: object, Message: strings.Join(messages, "; ")})}
}

// specConverter converts the spec of a custom resource, which problems call object.
type specConverter[Spec, Data any] = func(object, name string, spec *Spec, r *review) Data

// custom converts a custom resource. An invalid one is left out, and a field
// that Spec lacks is reported.
func custom[Spec, Data any](to *state.Field[Data], convert specConverter[Spec, Data]) func(*unstructured.Unstructured) Converted {
	return func(u *unstructured.Unstructured) Converted {
		object := u.GroupVersionKind().GroupKind().String() + "/" + u.GetName()
		var r review
		var facts []Fact
		if spec, ok := decodeSpec[Spec](u, &r); ok {
			facts = factsOf(to, convert(object, u.GetName(), spec, &r))
		}
		if len(r.faults) > 0 {
			facts = nil
		}
		return Converted{Facts: append(facts, r.problems(object)...)}
	}
}

func decodeSpec[Spec any](u *unstructured.Unstructured, r *review) (*Spec, bool) {
	var decoded struct {
		Spec Spec `json:"spec"`
	}
	data := encode(map[string]any{"spec": u.Object["spec"]})
	unknown, err := strictjson.UnmarshalStrict(data, &decoded, strictjson.DisallowUnknownFields)
	if err != nil {
		r.faults = append(r.faults, fmt.Sprint(manifest.Unmarshal(data, &decoded))) // the same fault, with its field
		return nil, false
	}
	for _, err := range unknown {
		if field, ok := errors.AsType[strictjson.FieldError](err); ok {
			r.ignored = append(r.ignored, field.FieldPath())
		}
	}
	return &decoded.Spec, true
}

type commitmentSpec struct {
	MachineFamily string `json:"machineFamily"`
	Region        string `json:"region"`
	Cores         int64  `json:"cores"`
	MemoryGb      int64  `json:"memoryGb"`
}

func commitment(_, name string, spec *commitmentSpec, r *review) events.Commitment {
	r.require(spec.MachineFamily != "", "spec.machineFamily is missing")
	r.between("spec.cores", spec.Cores, 1, maxCount)
	r.between("spec.memoryGb", spec.MemoryGb, 0, maxCount)
	return events.Commitment{Name: name, MachineFamily: spec.MachineFamily, Region: spec.Region, Cores: spec.Cores, MemoryGiB: spec.MemoryGb}
}

type reservationSpec struct {
	MachineType string `json:"machineType"`
	Zone        string `json:"zone"`
	Count       int64  `json:"count"`
}

func reservation(_, name string, spec *reservationSpec, r *review) events.Reservation {
	r.require(spec.MachineType != "", "spec.machineType is missing")
	r.between("spec.count", spec.Count, 1, maxCount)
	return events.Reservation{Name: name, MachineType: spec.MachineType, Zone: spec.Zone, Count: int(spec.Count)}
}
