package gke

import (
	"encoding/json"
	"testing"

	"google.golang.org/api/compute/v1"

	"evenkeel.dev/evenkeel/services/internal/provider/managed"
)

func TestWhatAPoolCanHaveOfAReservation(t *testing.T) {
	const (
		plain = `"machineType":"n1-4"`
		gpu   = `,"guestAccelerators":[{"acceleratorType":"nvidia-tesla-t4","acceleratorCount":1}]`
		ssd   = `,"localSsds":[{"diskSizeGb":"375"}]`
	)
	naming := func(name string) string {
		return plain + `,"reservationAffinity":{"consumeReservationType":"SPECIFIC_RESERVATION","values":["` + name + `"]}`
	}
	five := func(properties, more string) string {
		return `"specificReservation":{"count":"5","instanceProperties":{` + properties + `}` + more + `}`
	}
	for name, c := range map[string]struct {
		pool, reservation string
		count             int
		target            string
	}{
		"GPUs that it lacks": {plain, five(plain+gpu, ""), 0, ""},
		"the same GPUs": {
			plain + `,"accelerators":[{"acceleratorType":"nvidia-tesla-t4","acceleratorCount":"1"}]`, five(plain+gpu, ""), 5, "",
		},
		"SSDs that it lacks":  {plain, five(plain+ssd, ""), 0, ""},
		"the same SSDs":       {plain + `,"localSsdCount":1`, five(plain+ssd, ""), 5, ""},
		"both in the type":    {`"machineType":"bundled"`, five(`"machineType":"bundled"`+gpu+ssd, ""), 5, ""},
		"not all are usable":  {plain, five(plain, `,"assuredCount":"3"`), 3, ""},
		"others hold four":    {plain, five(plain, `,"inUseCount":"4"`), 1, ""},
		"a block":             {naming("projects/shop/reservations/r/reservationBlocks/b"), five(plain, ""), 5, "r"},
		"one that is missing": {naming("lost"), five(plain, ""), 0, "lost"},
		"another project's":   {naming("projects/other/reservations/r"), five(plain, ""), 0, ""},
		"no machine type":     {naming("r"), `"aggregateReservation":{}`, 0, ""},
	} {
		var r compute.Reservation
		if err := json.Unmarshal([]byte(`{"name":"r","zone":"zones/europe-west1-b","status":"READY",`+c.reservation+`}`), &r); err != nil {
			t.Fatal(err)
		}
		d := &managed.Described{Group: groupOf(t, "a-grp", `{"config":{`+c.pool+`}}`),
			Members: managed.Members{Machines: []managed.Machine{{Failure: "holds no place"}}}}
		d.Declared, _ = d.Group.Describe(t.Context())
		count := 0
		for _, usable := range reservations([]*compute.Reservation{&r}, []*managed.Described{d}) {
			count += usable.Count
		}
		if count != c.count || d.Declared.Reservation != c.target {
			t.Errorf("%s: %d machines and target %q, want %d and %q", name, count, d.Declared.Reservation, c.count, c.target)
		}
	}
}

func TestACommitmentsTypeGivesItsFamily(t *testing.T) {
	for kind, want := range map[string]string{
		"TYPE_UNSPECIFIED": "n1", "COMPUTE_OPTIMIZED": "c2", "COMPUTE_OPTIMIZED_C3D": "c3d", "ACCELERATOR_OPTIMIZED_A3": "a3",
		"ACCELERATOR_OPTIMIZED_A3_MEGA": "",
	} {
		if got := new(cluster).commitment(&compute.Commitment{Type: kind}).MachineFamily; got != want {
			t.Errorf("%s is for %q, want %q", kind, got, want)
		}
	}
}
