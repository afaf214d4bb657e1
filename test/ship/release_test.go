package ship_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/nats-io/nats.go"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"evenkeel.dev/evenkeel/test/harness"
)

const chart = "deploy/helm/evenkeel"

// quickFlags are for both the watcher and the actuator, which the chart must tell apart.
const quickFlags = `
extraArgs:
  scale-down-unneeded-time: 1s
  scale-down-delay-after-add: 0s
  node-delete-delay-after-taint: 0s
  max-drain-parallelism: 10
  max-nodes-total: 1000000
  leader-elect-retry-period: 200ms
  node-group-auto-discovery: "clusterapi:namespace=default"
  balancing-ignore-label: [team, rack]
  logtostderr: true
  stderrthreshold: info
  v: 4
`

var united = schema.GroupVersionResource{Group: "evenkeel.dev", Version: "v1alpha1", Resource: "uniteddeployments"}

func (h host) valuesFile(values string) string {
	path := filepath.Join(h.T.TempDir(), "values.yaml")
	h.Must(os.WriteFile(path, []byte(values), 0o600))
	return path
}

func (k *kubelet) helm(args ...string) string {
	k.T.Helper()
	return k.run(nil, "helm", append(args, "--namespace", namespace, "--kubeconfig", k.Kubeconfig)...)
}

func (k *kubelet) kubectl(args ...string) string {
	k.T.Helper()
	return k.run(nil, "kubectl", append(args, "--kubeconfig", k.Kubeconfig)...)
}

// install installs or upgrades the release, and runs its pods.
func (k *kubelet) install(values string, flags ...string) {
	k.T.Helper()
	k.helm(append([]string{"upgrade", "--install", "evenkeel", chart, "-f", k.valuesFile(quickFlags), "-f", k.valuesFile(values)},
		flags...)...)
	k.settle()
}

func (k *kubelet) replicas(deployment string) int {
	d, err := k.Kube.AppsV1().Deployments(harness.Namespace).Get(k.T.Context(), deployment, metav1.GetOptions{})
	k.Must(err)
	return int(*d.Spec.Replicas)
}

func (k *kubelet) waitReplicas(deployment string, want int) {
	k.T.Helper()
	k.Eventually(deployment+" is scaled", func() error { return harness.Equal(k.replicas(deployment), want) })
}

func level(nodes int) map[string]int {
	return map[string]int{"general-a": nodes, "general-b": nodes, "general-c": nodes}
}

func (k *kubelet) waitLevel(nodes int) {
	k.T.Helper()
	k.Eventually("the zones are level", func() error { return harness.Equal(k.Sizes(), level(nodes)) })
	k.WaitNodes("", 3*nodes+1)
}

// showsPage looks where `kubectl port-forward` would lead.
func (k *kubelet) showsPage(name string) {
	k.T.Helper()
	k.Eventually("the page shows the groups", func() error {
		page, err := get("http://" + k.address(k.pods(name)[0].Name, "8086"))
		return errors.Join(err, holds(page, "general-a"))
	})
}

// scales sees a scale-up, both workload scalers and a drain work.
func (k *kubelet) scales() {
	k.T.Helper()
	k.ApplyFiles("deploy/examples/web.yaml")
	k.WaitRunning("web", 6)
	k.waitLevel(2)
	k.ApplyFiles("deploy/examples/proportional.yaml")
	k.waitReplicas("dns", 4) // with the host, there are seven nodes
	k.ApplyFiles("deploy/examples/united-deployment.yaml")
	k.WaitRunning("shop", 4)
	k.Scale("web", 0)
	k.waitLevel(1) // shop has pods in each zone
	k.waitReplicas("dns", 2)
	k.kubectl("scale", "uniteddeployment", "shop", "--replicas=6")
	k.WaitRunning("shop", 6)
}

// audits sees a reader subscribe, record and replay, and fail to publish.
func (k *kubelet) audits(url string) {
	k.T.Helper()
	subscriber := k.Exec(k.isolated(), k.Build("subscriber", "./deploy/examples/subscriber"), url, "default")
	subscriber.WaitFor("general-")
	subscriber.Kill()
	env, recording := []string{"NATS_URL=" + url}, filepath.Join(k.T.TempDir(), "log.evk")
	k.run(env, "evenkeel", "record", recording)
	if out := k.run(nil, "evenkeel", "replay", recording); !regexp.MustCompile(`Replayed [1-9]`).MatchString(out) {
		k.T.Errorf("nothing was replayed: %s", out)
	}
	conn, err := nats.Connect(url, nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {}))
	k.Must(err)
	defer conn.Close()
	k.Must(errors.Join(conn.Publish("evenkeel.default.planner.plan", nil), conn.Flush()))
	k.Must(holds(fmt.Sprint(conn.LastError()), "Permissions Violation"))
}

func (k *kubelet) auditorURL() string {
	return k.resolve(string(k.secret("evenkeel-auditor")["NATS_URL"]))
}

// wasRefusedNothing fails if a service has lacked a right, even one that it can do without.
func (k *kubelet) wasRefusedNothing() {
	k.T.Helper()
	for _, process := range k.started {
		for line := range strings.Lines(process.Output()) {
			if strings.Contains(line, "forbidden") || strings.Contains(line, "Permissions Violation") {
				k.T.Errorf("a right is missing: %s", line)
			}
		}
	}
}
