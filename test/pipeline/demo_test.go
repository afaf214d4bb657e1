package pipeline_test

import (
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"evenkeel.dev/evenkeel/test/harness"
)

func TestTheDemosHintsWorkAsPasted(t *testing.T) {
	c := &harness.Cluster{T: t} // the demo brings its own
	binary := c.Binary()
	t.Chdir(t.TempDir())
	kept := filepath.Join(t.TempDir(), "kept.evk")
	demo := c.Start("demo", "--keep", "--record", kept)
	demo.WaitFor("All 27 pods have a node")
	hints := regexp.MustCompile(`(?m)^  `+regexp.QuoteMeta(binary)+` (.*)$`).FindAllStringSubmatch(demo.Output(), -1)
	want := []string{"What to do", "applied: grow", "Saved", "In all, the replayed orders cost"}
	c.Must(harness.Equal(len(hints), len(want)))
	for i, hint := range hints {
		c.Start(strings.Fields(hint[1])...).WaitFor(want[i])
	}
	demo.Stop()
	c.Start("replay", kept).WaitFor("all are identical")
}
