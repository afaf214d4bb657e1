package pipeline_test

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"evenkeel.dev/evenkeel/test/harness"
)

func TestRunKeepsEachClustersLogInTheStateFolder(t *testing.T) {
	c, home := harness.New(t), t.TempDir()
	c.AddGroups(harness.Group{Name: "pool"})
	run := func(flags ...string) (p *harness.Process, url string) {
		args := []string{"run", "--kubeconfig", c.Kubeconfig, "--address=", "--status-address="}
		p = c.StartWithEnv([]string{"HOME=" + home, "XDG_STATE_HOME="}, append(args, flags...)...)
		p.WaitFor("msg=started")
		return p, regexp.MustCompile(`nats://\S+`).FindString(p.Output())
	}
	grew := func(url string) bool {
		audit := c.Start("audit", "--nats-url", url)
		audit.Wait()
		return audit.Said("applied: grow")
	}
	first, url := run()
	c.Create(harness.Deployment("web", 1, "3"))
	c.Eventually("the growth is in the log", func() error { return harness.Equal(grew(url), true) })
	first.Kill()

	kubeconfig, err := os.ReadFile(c.Kubeconfig)
	c.Must(err)
	other := filepath.Join(t.TempDir(), "other")
	c.Must(os.WriteFile(other, []byte(strings.ReplaceAll(string(kubeconfig), c.REST.Host, "https://"+c.FreeAddress())), 0o600))
	_, elsewhere := run("--kubeconfig", other)
	_, dry := run("--dry-run")
	_, again := run()
	_, standby := run()
	c.Must(harness.Equal(fmt.Sprint(grew(elsewhere), grew(dry), grew(again), grew(standby)), "false false true false"))
	folders, err := filepath.Glob(filepath.Join(home, ".local/state/evenkeel/default-*"))
	c.Must(err)
	c.Must(harness.Equal(len(folders), 4))
}
