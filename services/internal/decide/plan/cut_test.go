package plan_test

import (
	"crypto/rand"
	"fmt"
	"strings"
	"testing"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/simulate/scenario"
)

func TestAPlanFitsInAnEventWhateverItsMessagesQuote(t *testing.T) {
	c := scenario.New(1)
	c.Do(t, "group web nodes=1")
	for i := range 10 {
		var quoted strings.Builder
		for quoted.Len() < events.MaxBytes/4 {
			quoted.WriteString(rand.Text())
		}
		c.Apply(&events.Changes{Problems: []events.Problem{{Object: fmt.Sprint(i), Message: quoted.String()}}}, c.Now)
	}
	if _, err := events.Encode(c.Plan(), "0", "/", c.Now.Std()); err != nil {
		t.Error(err)
	}
}
