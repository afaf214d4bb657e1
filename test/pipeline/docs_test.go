package pipeline_test

import (
	"testing"

	"evenkeel.dev/evenkeel/test/harness"
)

func TestTheScarceExampleRunsOutOfStock(t *testing.T) {
	c := harness.New(t)
	c.Run()
	c.ApplyFiles("deploy/examples/out-of-stock.yaml")
	c.WaitPlan("leaves three pods without a node", func(p harness.Plan) bool { return len(p.Unplaced) == 1 && p.Unplaced[0].Count == 3 })
	c.WaitNodes("", 5)
	c.Eventually("the failed machines are gone", func() error { return harness.Equal(len(c.Machines("")), 5) })
}
