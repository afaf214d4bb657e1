package observe

import (
	"fmt"
	"strings"
	"testing"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
)

// A planner that has lost its log may say less than the object does already.
func TestARequestsConditionsAreNeverTakenBack(t *testing.T) {
	s := state.Of(&events.Changes{ProvisioningRequests: []events.ProvisioningRequest{{Name: "r"}}}, 1)
	for states, want := range map[string]string{
		"missing coming":        "Accepted=True Provisioned=False",
		"coming ready missing":  "Accepted=True Provisioned=True",
		"ready expired failed":  "Accepted=True Provisioned=True BookingExpired=True",
		"coming failed ready":   "Accepted=True Provisioned=False Failed=True",
		"invalid missing ready": "Accepted=True Provisioned=True",
	} {
		live := map[string]any{"provisioningClassDetails": "another's"}
		for room := range strings.FieldsSeq(states) {
			plan := &events.Plan{Requests: []events.RoomStatus{{Name: "r", State: events.RoomState(room)}}}
			var err error
			if live, err = requestStatuses(s, plan)["r"].mergeInto(live); err != nil {
				t.Fatal(err)
			}
		}
		var got []string
		for _, condition := range live["conditions"].([]any) {
			got = append(got, fmt.Sprint(condition.(map[string]any)["type"], "=", condition.(map[string]any)["status"]))
		}
		if strings.Join(got, " ") != want || live["provisioningClassDetails"] == nil {
			t.Errorf("after %s: got %v, want %s", states, live, want)
		}
	}
}
