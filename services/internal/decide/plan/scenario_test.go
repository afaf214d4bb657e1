package plan_test

import (
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"evenkeel.dev/evenkeel/services/internal/simulate/scenario"
)

var update = flag.Bool("update", false, "rewrite the expected output in testdata; then review the diff")

// A file holds scenarios, each starting with "== name". Within one, commands
// are followed by "----", their output and an empty line.
func TestScenarios(t *testing.T) {
	files, err := filepath.Glob("testdata/*.txt")
	if err != nil || len(files) == 0 {
		t.Fatalf("no scenarios: %v", err)
	}
	for _, file := range files {
		content, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		var rewritten []string
		var cluster *scenario.Cluster
		var name string
		for block := range strings.SplitSeq(strings.TrimSpace(string(content)), "\n\n") {
			script, want, _ := strings.Cut(block, "\n----")
			commands := script
			if rest, starts := strings.CutPrefix(script, "== "); starts {
				name, commands, _ = strings.Cut(rest, "\n")
				cluster = scenario.New(1)
			}
			got := cluster.Do(t, commands)
			rewritten = append(rewritten, script+"\n----\n"+got)
			if diff := cmp.Diff(strings.TrimSpace(want), strings.TrimSpace(got)); diff != "" && !*update {
				t.Errorf("%s: %s (-want +got):\n%s", file, name, diff)
			}
		}
		if *update {
			if err := os.WriteFile(file, []byte(strings.Join(rewritten, "\n")), 0o644); err != nil {
				t.Fatal(err)
			}
		}
	}
}
