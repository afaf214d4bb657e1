package main

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"evenkeel.dev/evenkeel/services/evenkeel/internal/backtest"
)

func TestSimulateComparesSettings(t *testing.T) {
	args := []string{"simulate", demoRecording, "--expander=price", "--compare=", "--compare=--max-nodes-total 2"}
	var r backtest.Result
	if err := json.Unmarshal([]byte(must(execute(t.Context(), append(args, "-o", "json")...))), &r); err != nil {
		t.Fatal(err)
	}
	if len(r.Runs) != 2 || r.Runs[1].NodesStarted != 2 || r.Runs[0].NodesStarted != r.Recorded.NodesStarted {
		t.Fatalf("got %+v", r)
	}
	if got := r.Runs[1].Flags.String(); got != "--expander=price --max-nodes-total=2" {
		t.Errorf("the second run has the flags %s", got)
	}
	if page := must(execute(t.Context(), append(args, "-o", "html")...)); strings.Count(page, "<polyline") != 3 {
		t.Errorf("want a line for the recording and for each run:\n%s", page)
	}
	for flag, want := range map[string]string{"--compare=--nope": "unknown flag: --nope", "--compare=fast": `"fast" is no flag`} {
		if _, err := execute(t.Context(), "simulate", demoRecording, flag); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: got %v, want %q", flag, err, want)
		}
	}
}
