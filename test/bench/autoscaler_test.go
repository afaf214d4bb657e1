package bench_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"evenkeel.dev/evenkeel/test/harness"
)

type program int

const (
	evenkeel program = iota
	clusterAutoscaler
	karpenter
)

// available says that a peer's binary was given.
func (p program) available() bool {
	return p == evenkeel || p == clusterAutoscaler && *peer != "" || p == karpenter && *karpenterPath != ""
}

// setting is one configuration of a program.
type setting struct {
	name    string
	program program
	flags   []string
	// period is how often it looks at the cluster. Pods arrive at any point of it.
	period time.Duration
}

const ours = "evenkeel"

var (
	tuned    = []string{"--scan-interval=1s", "--kube-client-qps=200", "--kube-client-burst=400"}
	settings = []setting{
		{ours, evenkeel, nil, time.Second},
		{"bypass", clusterAutoscaler, append([]string{"--bypassed-scheduler-names=default-scheduler"}, tuned...), time.Second},
		{"tuned", clusterAutoscaler, tuned, time.Second},
		{"default", clusterAutoscaler, nil, 10 * time.Second},
		{"karpenter", karpenter, nil, time.Second},
		{"unbatched", karpenter, []string{"--batch-idle-duration=1ms", "--batch-max-duration=1ms"}, time.Second},
	}
)

// startOptions are the same for every program: how long a machine boots, and how long a node must be unneeded.
type startOptions struct{ boot, unneeded time.Duration }

const usualUnneededTime = 10 * time.Minute

var quickBoots = startOptions{boot: time.Second, unneeded: usualUnneededTime}

// autoscaler is a running setting.
type autoscaler struct {
	setting
	c       *harness.Cluster
	process *harness.Process
}

// statusName is the ConfigMap in which evenkeel and Cluster Autoscaler say that they are at work.
const statusName = "cluster-autoscaler-status"

// start returns why the autoscaler was cut off, if it did not get to work in time.
func start(c *harness.Cluster, s setting, o startOptions) (a *autoscaler, cutOff string) {
	statuses := c.Kube.CoreV1().ConfigMaps(metav1.NamespaceSystem)
	if err := statuses.Delete(c.T.Context(), statusName, metav1.DeleteOptions{}); !apierrors.IsNotFound(err) {
		c.Must(err)
	}
	a = &autoscaler{setting: s, c: c, process: launch(c, s, o)}
	log := filepath.Join(c.T.ArtifactDir(), s.name+".log")
	c.T.Cleanup(func() { c.Must(os.WriteFile(log, []byte(a.process.Output()), 0o644)) })
	running := a.await(*patience, func() bool {
		if s.program == karpenter {
			return nodePoolsAreReady(c)
		}
		status, err := statuses.Get(c.T.Context(), statusName, metav1.GetOptions{})
		return err == nil && strings.Contains(status.Data["status"], "autoscalerStatus: Running")
	})
	if !running {
		return a, fmt.Sprintf("its first loop had not ended after %s", *patience)
	}
	return a, ""
}

func launch(c *harness.Cluster, s setting, o startOptions) *harness.Process {
	if s.program == karpenter {
		return startKarpenter(c, s, o)
	}
	unneeded := o.unneeded.String()
	flags := []string{
		"--kubeconfig=" + c.Kubeconfig, "--address=" + c.FreeAddress(), "--leader-elect=false",
		"--scale-down-unneeded-time=" + unneeded, "--scale-down-delay-after-add=" + unneeded,
	}
	if s.program == clusterAutoscaler {
		flags = append(flags, "--cloud-provider=clusterapi", "--balance-similar-node-groups", "--expander=least-waste",
			"--unremovable-node-recheck-timeout="+min(o.unneeded, 5*time.Minute).String())
		return c.Exec(nil, *peer, append(flags, s.flags...)...)
	}
	if *wide {
		flags = append(flags, "--node-autoprovisioning-enabled", "--catalogue="+writeCatalogue(c.T))
	}
	return c.Start(slices.Concat([]string{"run", "--status-address=" + c.FreeAddress()}, flags, strings.Fields(*extraFlags))...)
}

// await says whether done came true in time.
func (a *autoscaler) await(within time.Duration, done func() bool) bool {
	for end := time.Now().Add(within); !done(); time.Sleep(200 * time.Millisecond) {
		if a.process.Exited() {
			a.c.T.Fatalf("%s has ended", a.name)
		}
		if time.Now().After(end) {
			return false
		}
	}
	return true
}

// cpu is the user and system time so far, in seconds.
func (a *autoscaler) cpu() float64 {
	const userField, systemField, ticksPerSecond = 11, 12, 100
	stat := a.proc("stat")
	fields := strings.Fields(stat[strings.LastIndexByte(stat, ')')+1:])
	return (a.number(fields[userField]) + a.number(fields[systemField])) / ticksPerSecond
}

// memory reads VmRSS, or its peak VmHWM, in MiB.
func (a *autoscaler) memory(name string) float64 {
	_, rest, _ := strings.Cut(a.proc("status"), name+":")
	kibibytes, _, _ := strings.Cut(rest, "kB")
	return a.number(strings.TrimSpace(kibibytes)) / 1024
}

func (a *autoscaler) proc(file string) string {
	text, err := os.ReadFile(fmt.Sprintf("/proc/%d/%s", a.process.PID(), file))
	a.c.Must(err)
	return string(text)
}

func (a *autoscaler) number(text string) float64 {
	n, err := strconv.ParseFloat(text, 64)
	a.c.Must(err)
	return n
}
