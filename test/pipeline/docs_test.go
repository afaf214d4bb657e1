package pipeline_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"evenkeel.dev/evenkeel/test/harness"
)

func TestTheSandboxPagesExampleRunsOutOfStock(t *testing.T) {
	c := harness.New(t)
	page, err := os.ReadFile(filepath.Join(harness.Root(), "docs", "sandbox.md"))
	c.Must(err)
	_, example, _ := strings.Cut(string(page), "```yaml")
	example, _, _ = strings.Cut(example, "```")
	c.Run()
	c.Apply(example)
	c.Create(harness.Deployment("web", 8, "3"))
	c.WaitPlan("leaves three pods without a node", func(p harness.Plan) bool { return len(p.Unplaced) == 1 && p.Unplaced[0].Count == 3 })
	c.WaitNodes("", 5)
	c.Eventually("the failed machines are gone", func() error { return harness.Equal(len(c.Machines("")), 5) })
}
