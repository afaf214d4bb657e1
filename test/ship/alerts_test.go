package ship_test

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"evenkeel.dev/evenkeel/test/harness"
)

// scrape holds the value of each series, as Prometheus would label it.
type scrape map[string]float64

// monitor evaluates the shipped rules on real scrapes, each of which it holds for many minutes.
type monitor struct {
	host
	targets []string
	healthy scrape
	fired   map[string]bool
}

var sampleLine = regexp.MustCompile(`(?m)^((?:evenkeel|cluster_autoscaler)_\w+)(?:\{(.*)\})? (\S+)$`)

func (m *monitor) scrape() scrape {
	all, rules := scrape{}, m.read(alerts)
	for _, target := range m.targets {
		labels := fmt.Sprintf(`job="evenkeel",instance=%q`, target)
		text, err := get("http://" + m.address(target, "8085") + "/metrics")
		if all["up{"+labels+"}"] = 1; err != nil {
			all["up{"+labels+"}"] = 0
		}
		for _, sample := range sampleLine.FindAllStringSubmatch(text, -1) {
			value, err := strconv.ParseFloat(sample[3], 64)
			if m.Must(err); strings.HasSuffix(sample[1], "_timestamp_seconds") {
				value -= float64(time.Now().Unix()) // promtool's clock starts at zero
			}
			if strings.Contains(rules, sample[1]) {
				all[sample[1]+"{"+labels+","+sample[2]+"}"] = value
			}
		}
	}
	return all
}

// ages returns the series of a metric that grow with the clock, so that the test need not wait for them.
func (m *monitor) ages(metric string) (series []string) {
	before := m.scrape()
	time.Sleep(200 * time.Millisecond)
	for name, value := range m.scrape() {
		if strings.HasPrefix(name, metric+"{") && value >= before[name]+0.2 {
			series = append(series, name)
		}
	}
	return series
}

// fires waits until exactly these alerts would fire once the present scrape had lasted so long after a healthy one.
func (m *monitor) fires(after time.Duration, ageing string, want ...string) {
	m.T.Helper()
	const healthyMinutes = 10
	minutes, expected := int(after.Minutes()), []string{}
	for _, alert := range want {
		m.fired[alert], expected = true, append(expected, fmt.Sprintf(`{labels: '{alertname=%q}', value: 1}`, alert))
	}
	m.Eventually(fmt.Sprint("only these fire: ", want), func() error {
		growing, now := m.ages(ageing), m.scrape()
		test := fmt.Sprintf("rule_files: [%q]\ntests:\n- interval: 1m\n  input_series:\n", filepath.Join(harness.Root(), alerts))
		for name, value := range now {
			first, step := fmt.Sprint("_x", healthyMinutes), 0
			if earlier, known := m.healthy[name]; known {
				first = fmt.Sprintf("%f+0x%d", earlier, healthyMinutes-1)
			}
			if slices.Contains(growing, name) {
				step = 60
			}
			test += fmt.Sprintf("  - {series: '%s', values: '%s %f+%dx%d'}\n", name, first, value, step, minutes)
		}
		test += fmt.Sprintf("  promql_expr_test:\n  - expr: group by (alertname) (ALERTS{alertstate=\"firing\"})\n"+
			"    eval_time: %dm\n    exp_samples: [%s]\n", healthyMinutes+minutes, strings.Join(expected, ", "))
		_, err := m.try(nil, "promtool", "test", "rules", m.valuesFile(test))
		return err
	})
}

func (m *monitor) isSilent() {
	m.T.Helper()
	m.healthy = nil
	m.fires(35*time.Minute, "")
	m.healthy = m.scrape()
}

func (m *monitor) start(name string, args ...string) *harness.Process {
	m.targets = append(m.targets, name)
	return m.Start(append(args, "--address", m.address(name, "8085"))...)
}

func TestEveryAlertIsSilentWhenHealthyAndFiresInItsFault(t *testing.T) {
	c := harness.New(t)
	m := &monitor{host: newHost(c), fired: map[string]bool{}}
	c.AddGroups(harness.Group{Name: "pool", Replicas: 1, Min: 1})
	m.faultsOfTheCluster()
	m.targets = nil
	m.faultsOfTheServices()
	var shipped []string
	for _, rule := range regexp.MustCompile(`alert: (\w+)`).FindAllStringSubmatch(m.read(alerts), -1) {
		shipped = append(shipped, rule[1])
	}
	c.Must(harness.Equal(slices.Sorted(maps.Keys(m.fired)), slices.Sorted(slices.Values(shipped))))
}

func (m *monitor) faultsOfTheCluster() {
	const short, long = 35 * time.Minute, 7 * time.Hour
	run := m.start("run", "run", "--kubeconfig", m.Kubeconfig, "--data-dir", m.folder("log"), "--status-address", m.address("run", "8086"),
		"--ok-total-unready-count=0", "--initial-node-group-backoff-duration=1s")
	m.fires(long, "")
	_, err := get("http://" + m.address("run", "8086"))
	m.Must(err)
	m.isSilent()

	pause := func(data string) {
		m.Apply("{apiVersion: v1, kind: ConfigMap, metadata: {name: evenkeel, namespace: kube-system}, data: {" + data + "}}")
	}
	pause(`pauseScaleDown: "true"`)
	m.fires(long, "", "EvenkeelPaused")
	pause("pauseScaleUp: soon")
	m.fires(short, "", "EvenkeelScaleDownStopped")
	pause("")

	huge := harness.Pod("huge", "100")
	m.Create(huge)
	m.fires(short, "evenkeel_oldest_pending_pod_seconds", "EvenkeelPodsPending")
	m.Delete(huge)

	lost := harness.Node("lost", "1", "1Gi", nil)
	lost.Spec.Taints = []corev1.Taint{{Key: corev1.TaintNodeUnreachable, Effect: corev1.TaintEffectNoSchedule}}
	m.Create(lost)
	m.fires(short, "", "EvenkeelClusterUnhealthy")
	m.Delete(lost)

	m.isSilent()
	m.SetCloud("pool", "stock", "1")
	m.Create(harness.Deployment("web", 2, "3"))
	m.fires(short, "", "EvenkeelOrdersFailing")
	m.Scale("web", 0)

	run.Stop()
	m.Must(os.Truncate(filepath.Join(m.folder("log"), "jetstream/$G/streams/evenkeel-default/meta.inf"), 0))
	run.Restart()
	m.healthy = nil
	m.fires(short, "", "EvenkeelLogRepaired")
	m.fires(2*time.Hour, "")
	run.Stop()
}

func (m *monitor) faultsOfTheServices() {
	const after = 15 * time.Minute
	service := func(name, command string, flags ...string) *harness.Process {
		return m.start(name, append([]string{command, "--nats-url", m.NATSURL(), "--cluster-name=default"}, flags...)...)
	}
	remove := func(name string, p *harness.Process) {
		p.Stop()
		m.targets = slices.DeleteFunc(m.targets, func(target string) bool { return target == name })
	}
	watcher := service("watcher", "watcher", "--kubeconfig", m.Kubeconfig)
	actuator := service("actuator", "actuator", "--kubeconfig", m.Kubeconfig)
	grouper := service("grouper", "grouper")
	service("planner", "planner")
	m.isSilent()
	service("standby", "planner").WaitFor("standing by")
	m.isSilent()

	grouper.Stop()
	m.fires(after, "", "EvenkeelTargetDown")
	grouper.Restart()

	without := service("without a log", "grouper", "--cluster-name=other")
	m.fires(after, "", "EvenkeelServiceHasNoLeader")
	remove("without a log", without)

	remove("watcher", watcher)
	m.fires(after, "evenkeel_watcher_silence_seconds", "EvenkeelWatcherSilent")
	remove("actuator", actuator)
	m.fires(after, "", "EvenkeelDown")
}
