package main

import (
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

func TestTheDemoLevelsZonesAndFallsBack(t *testing.T) {
	var out, logs strings.Builder
	root := newRoot()
	recording := filepath.Join(t.TempDir(), "demo.evk")
	root.SetArgs([]string{"demo", "--record", recording})
	root.SetOut(&out)
	root.SetErr(&logs)
	if err := root.ExecuteContext(t.Context()); err != nil {
		t.Fatalf("%v\n%s\n%s", err, &out, &logs)
	}
	rest := out.String()
	for _, next := range []string{
		`Add \d+ nodes`,
		`All 27 pods have a node`,
		`(spot-. +zone-. +0.060 +9 +3 .*\s+){3}`,
		`back off +spot-.*no capacity`,
		`All 45 pods have a node`,
		`(on-demand-. +zone-. +0.190 +6 +2 .*\s+){3}(spot-. +zone-. +0.060 +9 +3 .*\s+){3}`,
	} {
		found := regexp.MustCompile(next).FindStringIndex(rest)
		if found == nil {
			t.Fatalf("the demo does not go on to %s:\n%s\n%s", next, &out, &logs)
		}
		rest = rest[found[1]:]
	}
	for command, want := range map[string]string{"replay": "all are identical", "audit": "applied: grow"} {
		if got, err := execute(t.Context(), command, recording); err != nil || !strings.Contains(got, want) {
			t.Errorf("%s of the recording: %v\n%s", command, err, got)
		}
	}
}
