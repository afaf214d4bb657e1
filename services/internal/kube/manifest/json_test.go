package manifest

import (
	"bytes"
	"encoding/json"
	"testing"

	"pgregory.net/rapid"
)

func TestCompactingIsTheLibrarys(t *testing.T) {
	text := rapid.StringOf(rapid.SampledFrom([]rune(`\"{[ ]}:,é` + "\n")))
	rapid.Check(t, func(t *rapid.T) {
		value := rapid.MapOf(text, rapid.SliceOf(text)).Draw(t, "value")
		indent := rapid.StringOf(rapid.SampledFrom([]rune("    \t\r"))).Draw(t, "indent")
		want, _ := json.Marshal(value)
		indented, _ := json.MarshalIndent(value, "", indent)
		if got, err := appendCompact(nil, indented); err != nil || !bytes.Equal(got, want) {
			t.Fatalf("got %s and %v, want %s", got, err, want)
		}
	})
}
