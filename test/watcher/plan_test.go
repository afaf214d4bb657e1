package watcher_test

import (
	"encoding/json"
	"os/exec"
	"strings"
	"testing"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/test/harness"
)

func TestPlanReadsALiveClusterWithARoleThatCannotWrite(t *testing.T) {
	c := harness.New(t)
	group := harness.Group{Name: "web"}
	c.AddGroups(group)
	c.Create(harness.Pod("first", "3"), harness.Pod("second", "3"))
	c.WaitUnschedulable("", 2)

	command := exec.CommandContext(t.Context(), c.Binary(), "plan", "-o", "json",
		"--kubeconfig", c.KubeconfigFor("reader", harness.Allow("list watch", "*", "*")))
	command.Stderr = t.Output()
	out, err := command.Output()
	c.Must(err)
	var plan events.Plan
	c.Must(json.Unmarshal(out, &plan))
	if len(plan.ScaleUp) != 1 || plan.ScaleUp[0].NodeGroup != group.ID() || plan.ScaleUp[0].To != 2 {
		t.Errorf("got %s", out)
	}
}

func TestPlanNamesThePermissionThatItLacks(t *testing.T) {
	c := harness.Bare(t)
	plan := c.Start("plan", "--kubeconfig", c.KubeconfigFor("blind", harness.Allow("list", "", "pods")))
	c.Must(harness.Equal(plan.Wait(), 1))
	if !plan.Said("no permission to list and watch nodes") || strings.Count(plan.Output(), "\n") != 1 {
		t.Error(plan.Output())
	}
}
