// Package harness runs the evenkeel binary against a real control plane and a
// real NATS server, with the sandbox as the cloud.
//
//	func TestMain(m *testing.M) { harness.Main(m, "deployment", "replicaset") }
//
//	func TestGrowth(t *testing.T) {
//		c := harness.New(t)
//		c.AddGroups(harness.Group{Name: "a", Max: 3})
//		c.Run()
//		c.Create(harness.Deployment("web", 2, "3"))
//		c.WaitRunning("web", 2)
//	}
//
// The tests of one package share a control plane, so they cannot be parallel, unless they use Separate.
package harness

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
)

// Namespace is where the builders put their objects.
const Namespace = "default"

// Patience is how long Eventually waits. It is generous, for a loaded machine.
const Patience = 90 * time.Second

var shared struct {
	controllers []string
	plane       *plane
}

var startShared = sync.OnceValue(startAnew)

func startAnew() (err error) {
	shared.plane, err = startOnFreePorts()
	return err
}

func startOnFreePorts() (p *plane, err error) {
	for range 2 { // Another suite can take a port between its choice and its use.
		if p, err = startPlane(shared.controllers); !strings.Contains(fmt.Sprint(err), "address already in use") {
			break
		}
	}
	return p, err
}

// Discard stops the control plane, so that the next test starts another. That is quicker than emptying a large cluster.
func Discard() {
	if shared.plane != nil {
		shared.plane.stop()
	}
	shared.plane, startShared = nil, sync.OnceValue(startAnew)
}

// Main is the TestMain of a suite. The controllers are kube-controller-manager's,
// such as deployment, replicaset, statefulset, job, disruption or garbagecollector.
// The control plane starts with the first test that needs it.
func Main(m *testing.M, controllers ...string) {
	shared.controllers = controllers
	// No program under test may ask the machine's metadata service for a region or credentials.
	_ = os.Setenv("AWS_EC2_METADATA_DISABLED", "true") // the name is valid
	code := m.Run()
	Discard()
	idle.stop()
	os.Exit(code)
}

// Cluster is one test's world. Its methods fail the test instead of returning errors.
type Cluster struct {
	T       testing.TB
	Kube    kubernetes.Interface
	Dynamic dynamic.Interface
	REST    *rest.Config
	// Kubeconfig is the path of an administrator's kubeconfig.
	Kubeconfig string
	// Sandbox is nil in a cluster made by Bare.
	Sandbox *Process
	// Version is the version of Cluster API that the sandbox serves.
	Version string

	kinds meta.RESTMapper
	plane *plane
	bus   *bus
}

// New returns an empty cluster with a running sandbox, whose machines boot in
// a fraction of a second. The flags are added to the sandbox's.
func New(t testing.TB, sandboxFlags ...string) *Cluster {
	t.Helper()
	c := Bare(t)
	c.Sandbox = c.Start(append([]string{
		"sandbox", "--kubeconfig", c.Kubeconfig, "--node-leases=false", "--boot-time=200ms", "--ready-time=100ms", "--delete-time=200ms",
	}, sandboxFlags...)...)
	c.Sandbox.WaitFor("the sandbox is ready")
	if c.Sandbox.Said("v1beta1") {
		c.Version = "v1beta1"
	}
	return c
}

// Bare returns an empty cluster in which nothing plays Cluster API or the kubelets.
// CRDs that earlier tests installed are still there.
func Bare(t testing.TB) *Cluster {
	t.Helper()
	return Kept(t).emptied()
}

// Kept returns the shared cluster as earlier tests have left it. Parallel tests may use it, each in a namespace of its own.
func Kept(t testing.TB) *Cluster {
	t.Helper()
	needPlane(t, startShared)
	return shared.plane.cluster(t)
}

// Separate is Bare on a control plane that no other test uses meanwhile, so the test can be parallel.
func Separate(t testing.TB) *Cluster {
	t.Helper()
	var p *plane
	needPlane(t, func() (err error) {
		p, err = idle.take()
		return err
	})
	t.Cleanup(func() { idle.put(p) })
	return p.cluster(t).emptied()
}

func needPlane(t testing.TB, start func() error) {
	t.Helper()
	if testing.Short() {
		t.Skip("needs a control plane")
	}
	if err := start(); errors.Is(err, errNoTools) && os.Getenv("CI") != "true" {
		t.Skip(err)
	} else if err != nil {
		t.Fatal(err)
	}
}

func (p *plane) cluster(t testing.TB) *Cluster {
	return &Cluster{
		T: t, Kube: p.kube, Dynamic: p.dynamic, REST: rest.CopyConfig(p.config), Kubeconfig: p.kubeconfig, Version: "v1beta2",
		plane: p, kinds: meta.NewDefaultRESTMapper(nil),
	}
}

func (c *Cluster) emptied() *Cluster {
	c.T.Helper()
	c.Eventually("the cluster is emptied", func() error { return c.plane.empty(c.T.Context()) })
	return c
}

// Must fails the test if err is not nil.
func (c *Cluster) Must(err error) {
	c.T.Helper()
	if err != nil {
		c.T.Fatal(err)
	}
}

// Eventually waits until check returns nil, and fails with its last error if it never does.
func (c *Cluster) Eventually(what string, check func() error) {
	c.T.Helper()
	c.Within(Patience, what, check)
}

// Within is Eventually with another limit.
func (c *Cluster) Within(limit time.Duration, what string, check func() error) {
	c.T.Helper()
	if err := poll(limit, check); err != nil {
		c.T.Fatalf("waited %s until %s: %v", limit, what, err)
	}
}

// Consistently fails as soon as check returns an error within the given time.
func (c *Cluster) Consistently(period time.Duration, what string, check func() error) {
	c.T.Helper()
	for end := time.Now().Add(period); ; time.Sleep(100 * time.Millisecond) {
		last := time.Now().After(end)
		if err := check(); err != nil {
			c.T.Fatalf("expected that %s: %v", what, err)
		}
		if last {
			return
		}
	}
}

// Equal returns an error unless got and want print alike. It suits Eventually.
func Equal[T any](got, want T) error {
	if g, w := fmt.Sprintf("%+v", got), fmt.Sprintf("%+v", want); g != w {
		return fmt.Errorf("got %s, want %s", g, w)
	}
	return nil
}

func poll(limit time.Duration, check func() error) error {
	end := time.Now().Add(limit)
	for pause := 10 * time.Millisecond; ; pause = min(pause*3/2, 200*time.Millisecond) {
		if err := check(); err == nil || time.Now().After(end) {
			return err
		}
		time.Sleep(pause)
	}
}
