package ship_test

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"evenkeel.dev/evenkeel/test/harness"
)

// container is a service as `docker-compose config` prints it.
type container struct {
	Image               string
	Entrypoint, Command []string
	Environment         map[string]string
	Healthcheck         struct{ Test []string }
	DependsOn           map[string]struct{ Condition string } `json:"depends_on"`
	Ports               []struct {
		HostIP    string `json:"host_ip"`
		Published string
	}
	Volumes []struct {
		Type, Source, Target string
		ReadOnly             bool `json:"read_only"`
	}
}

// engine starts containers in the order, and on the conditions, that Compose would.
type engine struct {
	host
	services map[string]container
	running  map[string]*harness.Process
}

func compose(t *testing.T, env []string, flags ...string) *engine {
	e := &engine{host: newHost(&harness.Cluster{T: t}), running: map[string]*harness.Process{}}
	var project struct{ Services map[string]container }
	text := e.run(append([]string{"COMPOSE_PROFILES="}, env...), "docker-compose", append(flags, "config", "--format=json")...)
	e.Must(json.Unmarshal([]byte(text), &project))
	e.services = project.Services
	return e
}

func (e *engine) up(name string) {
	if e.running[name] != nil {
		return
	}
	for _, other := range slices.Sorted(maps.Keys(e.services[name].DependsOn)) {
		e.up(other)
		switch e.services[name].DependsOn[other].Condition {
		case "service_healthy":
			e.waitHealthy(other)
		case "service_completed_successfully":
			e.Must(harness.Equal(e.running[other].Wait(), 0))
		}
	}
	c := e.services[name]
	command := slices.Concat(c.Entrypoint, c.Command)
	if c.Entrypoint == nil { // the image's own is the program that it is named after
		program, _, _ := strings.Cut(filepath.Base(cmp.Or(c.Image, "evenkeel")), ":")
		command = append([]string{program}, command...)
	}
	if name == "sandbox" {
		command = append(command, quickCloud...)
	}
	env, command := e.prepare(name, command)
	e.running[name] = e.Exec(e.isolated(env...), e.program(command[0]), command[1:]...)
}

func (e *engine) waitHealthy(name string) {
	env, check := e.prepare(name, e.services[name].Healthcheck.Test[1:])
	e.Eventually(name+" is healthy", func() error {
		_, err := e.try(env, check[0], check[1:]...)
		return err
	})
}

var endpoint = regexp.MustCompile(`//([a-z]+|127\.0\.0\.1):(\d+)`)

func (e *engine) prepare(name string, command []string) (env, args []string) {
	mounts := e.mounts(name)
	local := func(text string) string {
		text = endpoint.ReplaceAllStringFunc(text, func(match string) string {
			server, port, _ := strings.Cut(match[2:], ":")
			return "//" + e.address(e.owner(name, server, port), port)
		})
		if port, ok := strings.CutPrefix(text, "--secure-port="); ok && port != "0" {
			return "--secure-port=" + strings.TrimPrefix(e.address(name, port), "127.0.0.1:")
		}
		return strings.ReplaceAll(e.localise(text, name, mounts), "0.0.0.0", "127.0.0.1")
	}
	for variable, value := range e.services[name].Environment {
		env = append(env, variable+"="+local(value))
	}
	for _, arg := range command {
		args = append(args, local(arg))
	}
	return env, args
}

// owner is the container that an address leads to. Loopback is the host's for a published port.
func (e *engine) owner(asker, server, port string) string {
	if server != "127.0.0.1" {
		return server
	}
	for name, c := range e.services {
		if len(c.Ports) > 0 && c.Ports[0].Published == port {
			return name
		}
	}
	return asker
}

// mounts maps a container's paths to local ones. Nothing is written into the repository.
func (e *engine) mounts(name string) map[string]string {
	mounts := map[string]string{}
	for _, v := range e.services[name].Volumes {
		switch {
		case v.Type == "volume" || !v.ReadOnly:
			mounts[v.Target] = e.folder(filepath.Base(v.Source))
		case filepath.Ext(v.Source) != ".conf":
			mounts[v.Target] = v.Source
		}
	}
	for _, v := range e.services[name].Volumes {
		if filepath.Ext(v.Source) == ".conf" {
			text, err := os.ReadFile(v.Source)
			mounts[v.Target] = filepath.Join(e.folder(name+" files"), filepath.Base(v.Target))
			e.Must(errors.Join(err, os.WriteFile(mounts[v.Target], []byte(e.localise(string(text), name, mounts)), 0o600)))
		}
	}
	return mounts
}

func (e *engine) upAll() {
	names := slices.Sorted(maps.Keys(e.services))
	for _, name := range names {
		e.up(name)
	}
	for _, name := range names {
		if e.services[name].Healthcheck.Test != nil {
			e.waitHealthy(name)
		}
	}
}

// kubectl uses the kubeconfig that is written for the host.
func (e *engine) kubectl(args string) string {
	e.T.Helper()
	return e.run([]string{"KUBECONFIG=" + filepath.Join(e.folder("compose"), "kubeconfig")}, "kubectl", strings.Fields(args)...)
}

// waitGroups waits until the groups whose names begin so have these ready nodes.
func (e *engine) waitGroups(prefix, want string) {
	e.T.Helper()
	e.Eventually("the groups have their nodes", func() error {
		const each = `{range.items[*]}{.metadata.name}={.spec.replicas}/{.status.readyReplicas}{"\n"}{end}`
		sizes := strings.Fields(e.kubectl("get machinedeployments -o jsonpath=" + each))
		return harness.Equal(strings.Join(slices.DeleteFunc(sizes, func(s string) bool { return !strings.HasPrefix(s, prefix) }), " "), want)
	})
}

func TestComposeGivesTheSampleAndEachExampleTheirNodes(t *testing.T) {
	e := compose(t, nil)
	e.upAll()
	for _, example := range strings.Fields("spot-fallback mixed-sizes gpu reservation") {
		e.kubectl("apply -f deploy/examples/" + example + ".yaml")
	}
	e.waitGroups("general", "general-a=2/2 general-b=2/2 general-c=2/2")
	e.kubectl("apply -f deploy/examples/disruption-budget.yaml")
	e.waitGroups("thrifty", "thrifty-on-demand=3/3 thrifty-spot=2/2")
	e.kubectl("wait --for=condition=Available --timeout=90s deployment --all")
	e.Eventually("the page shows the groups", func() error {
		page, err := get("http://" + e.address("status", "8086"))
		return errors.Join(err, holds(page, "general-a"))
	})
}

func TestEachExampleGetsTheNodesThatItPromises(t *testing.T) {
	h := newHost(&harness.Cluster{T: t})
	for example, want := range map[string]map[string]int{
		"mixed-sizes":   {"batch-large": 1, "batch-small": 1},
		"gpu":           {"gpu": 1},
		"reservation":   {"steady-reserved": 2, "steady-other": 1},
		"spot-fallback": {"thrifty-spot": 5},
	} {
		var plan harness.Plan
		file, got := "deploy/examples/"+example+".yaml", map[string]int{}
		h.Must(json.Unmarshal([]byte(h.run(nil, "evenkeel", "plan", "-f", file, "--add", file, "-o", "json")), &plan))
		for _, order := range plan.ScaleUp {
			got[filepath.Base(order.NodeGroup)] = order.To
		}
		h.Must(harness.Equal(got, want))
	}
}

func TestComposePublishesOnLoopbackAndExportsTracesOnlyUnderTheProfile(t *testing.T) {
	plain, traced := compose(t, nil), compose(t, []string{"COMPOSE_PROFILES=traces"})
	const variable = "OTEL_EXPORTER_OTLP_ENDPOINT"
	plain.Must(harness.Equal(plain.services["planner"].Environment[variable], ""))
	plain.Must(harness.Equal(traced.services["planner"].Environment[variable], "http://traces:4318"))
	for name, c := range traced.services {
		for _, port := range c.Ports {
			plain.Must(harness.Equal(name+" on "+port.HostIP, name+" on 127.0.0.1"))
		}
	}
}

func TestTheOverrideIsADryRunOnTheUsersCluster(t *testing.T) {
	c := harness.New(t)
	c.ApplyFiles("deploy/examples/groups.yaml")
	c.ApplyFiles("deploy/examples/web.yaml")
	e := compose(t, []string{"EVENKEEL_KUBECONFIG=" + c.Kubeconfig}, "-f", "docker-compose.yaml", "-f", "deploy/compose/own-cluster.yaml")
	for name, service := range e.services {
		if name != "nats" && (service.Image != "" || service.Volumes != nil && !slices.Contains(service.Command, "--dry-run")) {
			t.Fatalf("%s is no part of a dry run", name)
		}
	}
	e.upAll()
	e.Exec(e.isolated(), e.Binary(), "audit", "--follow",
		fmt.Sprint("--nats-url=nats://", e.address("nats", "4222"))).WaitFor("not-applied: grow")
	c.Must(harness.Equal(c.Sizes(), level(0)))
}
