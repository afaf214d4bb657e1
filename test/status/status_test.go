package status_test

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	corev1 "k8s.io/api/core/v1"

	"evenkeel.dev/evenkeel/test/harness"
)

func TestMain(m *testing.M) { harness.Main(m, "deployment", "replicaset") }

// markup reaches the page as the name of a missing volume claim, which the planner quotes.
const markup = `<img id=injected src=x onerror=document.title=1>`

func followALiveBurst(t *testing.T, browser chromium) {
	c := harness.New(t)
	c.AddGroups(harness.Group{Name: "pool", Max: 2}.InZones()...)
	address := c.FreeAddress()
	run := c.Run("--status-address", address)
	run.WaitFor("serving the status page")
	b := openTab(c, browser, address)
	b.shows("#groups", "pool-c")
	b.shows("#nodes strong", "0")
	b.holds("the page is marked", "window.neverReloaded = true")

	c.Create(harness.Deployment("web", 7, "3"))
	b.shows("#nodes strong", "6")
	b.shows("#timeline", "ready")
	b.shows("#pending", "1 pod")
	b.holds("the reasons are closed", `!document.querySelector("#pending").innerText.includes("AtMaximum")`)
	b.holds("a workload has the focus", `(document.querySelector("#pending summary").focus(), document.activeElement.matches("summary"))`)
	b.do(chromedp.KeyEvent(kb.Enter))
	b.shows("#pending", "the group is at its maximum of 2")

	odd := harness.Pod("odd", "1")
	claim := &corev1.PersistentVolumeClaimVolumeSource{ClaimName: markup}
	odd.Spec.Volumes = []corev1.Volume{{Name: "data", VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: claim}}}
	c.Create(odd)
	b.holds("the message is there", `document.querySelector("#pending").textContent.includes("`+markup+`")`)
	b.holds("it stayed text", `!document.getElementById("injected") && document.title.endsWith("evenkeel")`)
	b.holds("updates kept the page, the open reasons and the focus",
		`window.neverReloaded && document.activeElement.matches("details[open] > summary")`)

	b.follow(`#pending details[open] a[href*="kind=pod"]`)
	b.shows(".answer", "no node group can help it")
	b.shows(".answer", "What to do")
}

func TestTheThreeQuestionsAndTheMetricsWithSeparateServices(t *testing.T) {
	c := harness.New(t)
	c.AddGroups(harness.Group{Name: "pool", Max: 1}.InZones()...)
	metrics, page := c.FreeAddress(), c.FreeAddress()
	c.Service("watcher")
	c.Service("grouper")
	c.Service("planner")
	c.Service("actuator", "--address", metrics)
	c.Start("status", "--nats-url", c.NATSURL(), "--status-address", page)
	serves(c, metrics+"/metrics", `cluster_autoscaler_node_groups_count{node_group_type="autoscaled"} 3`)
	c.Create(harness.Pod("huge", "64"), harness.Deployment("web", 2, "3"))
	node := c.WaitRunning("web", 2)[0].Spec.NodeName
	serves(c, metrics+"/metrics",
		"cluster_autoscaler_scaled_up_nodes_total 2", `cluster_autoscaler_nodes_count{state="ready"} 2`,
		`evenkeel_reaction_seconds_count{cluster="default"}`,
		`evenkeel_unplaced_pods{cluster="default",reason="InsufficientResources"} 1`,
		`evenkeel_log_lag_seconds{cluster="default",service="actuator"}`)
	serves(c, metrics+"/readyz", "OK")
	serves(c, page, "Pod/default/huge")

	for _, source := range [][]string{{"--kubeconfig", c.Kubeconfig}, {"--nats-url", c.NATSURL()}} {
		for question, want := range map[string]string{
			"pod huge": "the pod needs 64 cpu", "node " + node: "OverThreshold", "group pool-a": "zones are level",
		} {
			p := c.Start(append(strings.Fields("explain "+question), source...)...)
			if code := p.Wait(); code != 0 || !p.Said(want) || !p.Said("What to do") {
				t.Errorf("explain %s %s exited with %d, and lacks %q:\n%s", question, source[0], code, want, p.Output())
			}
		}
	}
}

func TestTheDemoServesItsPageWhereItIsTold(t *testing.T) {
	c := &harness.Cluster{T: t}
	address := c.FreeAddress()
	c.Start("demo", "--keep", "--status-address", address)
	serves(c, address, "on-demand-c")
}

func TestAProcessWithoutItsAPIServerIsLiveButNotReady(t *testing.T) {
	c := harness.Bare(t)
	kubeconfig := filepath.Join(t.TempDir(), "kubeconfig")
	c.Must(os.WriteFile(kubeconfig, []byte(`{"current-context":"c","contexts":[{"name":"c","context":{"cluster":"c"}}],
		"clusters":[{"name":"c","cluster":{"server":"http://`+c.FreeAddress()+`"}}]}`), 0o600))
	for _, name := range []string{"run", "watcher", "actuator"} {
		address := c.FreeAddress()
		p := c.Service(name, "--address", address, "--kubeconfig", kubeconfig)
		serves(c, address+"/readyz", "the API server is not ready")
		serves(c, address+"/healthz", "OK")
		p.Kill()
	}
}

func serves(c *harness.Cluster, url string, texts ...string) {
	c.T.Helper()
	for _, text := range texts {
		c.Eventually(url+" says "+text, func() error {
			response, err := http.Get("http://" + url)
			if err != nil {
				return err
			}
			defer response.Body.Close()
			if body, err := io.ReadAll(response.Body); err != nil || !strings.Contains(string(body), text) {
				return fmt.Errorf("it says %s", body)
			}
			return nil
		})
	}
}
