package provider_test

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	azfake "github.com/Azure/azure-sdk-for-go/sdk/azcore/fake"
	"golang.org/x/oauth2"
	"google.golang.org/api/option"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/yaml"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/provider"
	"evenkeel.dev/evenkeel/services/internal/provider/aks"
	"evenkeel.dev/evenkeel/services/internal/provider/clusterapi"
	"evenkeel.dev/evenkeel/services/internal/provider/gke"
	"evenkeel.dev/evenkeel/services/internal/provider/managed"
	"evenkeel.dev/evenkeel/services/internal/provider/providertest"
	"evenkeel.dev/evenkeel/services/internal/provider/providertest/memapi"
	"evenkeel.dev/evenkeel/services/sandbox"
)

type both interface {
	provider.Source
	provider.Resizer
}

type creator interface {
	both
	provider.Creator
}

type group = providertest.Group

// backend is what a provider's tests need of whatever stands behind it.
type backend interface {
	// open returns a provider that shares no memory with the others, as after a restart.
	open() both
	id(group string) string
	// machineName is the end of the ID of a node's machine.
	machineName(node string) string
	// staying names the group's machines that are not being deleted, as their nodes are or would be named.
	staying(group string) []string
	resize(group string, size int)
	runOut(group string)
	gate() *providertest.Gate
	// made lists all that exists of created groups.
	made() []string
	adopt(group string)
	// large is a machine type with 16 cores and 64 GiB.
	large() string
}

// backends has every provider. A new one is added here.
var backends = map[string]func(*stage, []group) backend{
	"clusterapi": newClusterAPI, "aks": newAKS, "gke": newGKE,
	"eks": newEKS, "aws-self-managed": newSelfManaged, "aws-old-policy": newOldPolicy,
	"externalgrpc": newGRPC(false), "externalgrpc-old": newGRPC(true),
}

type stage struct {
	*testing.T
	backend
	api  *memapi.Server
	kube kubernetes.Interface
}

var quiet = slog.New(slog.DiscardHandler)

// web is a group that may have 1 to 8 machines.
func web(zone string, size int) group {
	return group{Pool: "web", Zone: zone, Size: size, Tags: map[string]string{"evenkeel-min": "1", "evenkeel-max": "8"}}
}

func on(t *testing.T, names []string, groups []group, test func(*stage)) {
	t.Parallel()
	for _, name := range names {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := &stage{T: t, api: must(memapi.Start())}
			t.Cleanup(func() { _ = s.api.Close() })
			s.kube = kubernetes.NewForConfigOrDie(s.api.Config())
			s.backend = backends[name](s, groups)
			for _, g := range groups {
				s.eventually("the first nodes register", func() bool { return len(s.nodes(g.Name())) == g.Size })
			}
			test(s)
		})
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func (s *stage) creator() creator { return s.open().(creator) }

func (s *stage) background(run func(context.Context)) {
	var running sync.WaitGroup
	running.Go(func() { run(s.Context()) })
	s.Cleanup(running.Wait)
}

func (s *stage) eventually(what string, holds func() bool) {
	s.Helper()
	if wait.PollUntilContextTimeout(s.Context(), 20*time.Millisecond, time.Minute, true,
		func(context.Context) (bool, error) { return holds(), nil }) != nil {
		s.Fatal("waited in vain until", what)
	}
}

// nodes are those of a group's staying machines.
func (s *stage) nodes(group string) []string {
	return slices.DeleteFunc(s.staying(group), func(name string) bool {
		_, err := s.kube.CoreV1().Nodes().Get(s.Context(), name, metav1.GetOptions{})
		return err != nil
	})
}

// view is what a watcher has last been told.
type view struct {
	*stage
	latest atomic.Pointer[provider.Inventory]
}

func (s *stage) watch() *view {
	v, source := &view{stage: s}, s.open()
	s.background(func(ctx context.Context) {
		if err := source.Watch(ctx, func(inventory provider.Inventory) { v.latest.Store(&inventory) }); err != nil && ctx.Err() == nil {
			s.Error(err)
		}
	})
	s.eventually("the first inventory", func() bool { return v.latest.Load() != nil })
	return v
}

func (v *view) group(name string) events.NodeGroup {
	groups := v.latest.Load().NodeGroups
	if at := slices.IndexFunc(groups, func(g events.NodeGroup) bool { return g.ID == v.id(name) }); at >= 0 {
		return groups[at]
	}
	return events.NodeGroup{}
}

func (v *view) machines(name string) []events.Machine {
	return slices.DeleteFunc(slices.Clone(v.latest.Load().Machines), func(m events.Machine) bool {
		return m.NodeGroup != v.id(name) || m.Deleting
	})
}

// settles waits until the truth and the inventory both have this size.
func (v *view) settles(name string, size int) {
	v.Helper()
	v.eventually(fmt.Sprint(name, " has ", size), func() bool {
		return len(v.staying(name)) == size && v.group(name).Target == size && len(v.machines(name)) == size
	})
}

// played is a cloud on loopback.
type played struct {
	*providertest.World
	config managed.Config
	opener func(managed.Config) (both, error)
	// shortage and quota are the cloud's codes.
	shortage, quota string
	largeType       string
	google          *providertest.Google
	aws             *providertest.AWS
	grpc            *providertest.GRPC
}

func (s *stage) play(world *providertest.World, cluster string, server *httptest.Server) *played {
	s.Cleanup(server.Close)
	s.background(func(ctx context.Context) { world.Kubelets(ctx, s.kube) })
	return &played{World: world, config: managed.Config{
		Cluster: cluster, Kube: s.api.Config(), Endpoint: server.URL, Ledger: "default/ledger", Logger: quiet,
		Timing: managed.Timing{Soon: 40 * time.Millisecond, Active: 150 * time.Millisecond, Rest: 300 * time.Millisecond},
	}}
}

func newAKS(s *stage, groups []group) backend {
	azure := providertest.NewAzure(groups...)
	server := httptest.NewTLSServer(azure.Handler())
	p := s.play(&azure.World, providertest.AKSCluster, server)
	p.shortage, p.quota = "ZonalAllocationFailed", "OperationNotAllowed"
	p.largeType = providertest.Sizes[1].Azure
	p.opener = func(config managed.Config) (both, error) {
		return aks.New(config, &azfake.TokenCredential{}, azcore.ClientOptions{Transport: server.Client()})
	}
	return p
}

func newGKE(s *stage, groups []group) backend {
	google := providertest.NewGoogle(groups...)
	p := s.play(&google.World, providertest.GKECluster, httptest.NewServer(google.Handler()))
	p.shortage, p.quota, p.google = "ZONE_RESOURCE_POOL_EXHAUSTED", "QUOTA_EXCEEDED", google
	p.largeType = providertest.Sizes[1].Google
	p.opener = func(config managed.Config) (both, error) {
		signedIn := oauth2.NewClient(context.Background(), oauth2.StaticTokenSource(&oauth2.Token{AccessToken: "made-up"}))
		return gke.New(config, option.WithHTTPClient(signedIn))
	}
	return p
}

func (p *played) open() both                    { return must(p.opener(p.config)) }
func (p *played) large() string                 { return p.largeType }
func (p *played) staying(group string) []string { return new(p.Group(group)).Staying() }
func (p *played) resize(group string, size int) { p.Resize(group, size) }
func (p *played) runOut(name string)            { p.Edit(name, func(g *group) { g.Fault = p.shortage }) }
func (p *played) gate() *providertest.Gate      { return &p.Gate }

func (p *played) id(group string) string {
	if strings.HasPrefix(group, "ek") {
		return group
	}
	return p.GroupID(group)
}

func (p *played) machineName(node string) string {
	if p.aws != nil || p.grpc != nil {
		return providertest.InstanceID(node)
	}
	return node
}

func (p *played) made() (names []string) {
	for _, g := range p.Groups() {
		if g.Created {
			names = append(names, g.Name())
		}
	}
	return names
}

func (p *played) adopt(name string) {
	p.Edit(name, func(g *group) {
		g.Tags, g.Writes = maps.Clone(g.Tags), g.Writes+1
		delete(g.Tags, managed.CreatedTag)
	})
}

// sandboxed is Cluster API, played by the sandbox.
type sandboxed struct {
	providertest.Gate
	ctx    context.Context
	url    string
	client dynamic.Interface
}

const machineDeployment = `
apiVersion: cluster.x-k8s.io/v1beta2
kind: MachineDeployment
metadata:
  name: %[1]s
  annotations:
    cluster.x-k8s.io/cluster-api-autoscaler-node-group-min-size: %[3]q
    cluster.x-k8s.io/cluster-api-autoscaler-node-group-max-size: %[4]q
    capacity.cluster-autoscaler.kubernetes.io/cpu: "4"
    capacity.cluster-autoscaler.kubernetes.io/memory: 16Gi
spec:
  clusterName: shop
  replicas: %[2]d
  selector: {matchLabels: {group: %[1]s}}
  template:
    metadata: {labels: {group: %[1]s}}
    spec:
      clusterName: shop
      failureDomain: zone-%[5]s
      infrastructureRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: SandboxMachineTemplate, name: shared}
      bootstrap: {configRef: {apiGroup: bootstrap.cluster.x-k8s.io, kind: KubeadmConfigTemplate, name: shared}}
`

var templateKinds = map[string]string{"SandboxMachineTemplate": "infrastructure", "KubeadmConfigTemplate": "bootstrap"}

func newClusterAPI(s *stage, groups []group) backend {
	c, ready := &sandboxed{ctx: s.Context(), client: dynamic.NewForConfigOrDie(s.api.Config())}, make(chan struct{})
	s.background(func(ctx context.Context) {
		if err := sandbox.Run(ctx, sandbox.Config{Kube: s.api.Config(), Logger: quiet, Ready: func() { close(ready) }}); err != nil {
			panic(err)
		}
	})
	<-ready
	for kind, group := range templateKinds {
		must(c.templates(kind).Create(c.ctx, &unstructured.Unstructured{Object: map[string]any{
			"apiVersion": group + ".cluster.x-k8s.io/v1beta2", "kind": kind, "metadata": map[string]any{"name": "shared"},
			"spec": map[string]any{"template": map[string]any{"spec": map[string]any{"instanceType": "small"}}},
		}}, metav1.CreateOptions{}))
	}
	for _, g := range groups {
		var object unstructured.Unstructured
		text := fmt.Appendf(nil, machineDeployment, g.Name(), g.Size, g.Tags["evenkeel-min"], g.Tags["evenkeel-max"], g.Zone)
		must(0, yaml.Unmarshal(text, &object))
		must(c.resource("machinedeployments").Create(c.ctx, &object, metav1.CreateOptions{}))
	}
	proxy := httputil.NewSingleHostReverseProxy(must(url.Parse(s.api.Config().Host)))
	proxy.ErrorLog = slog.NewLogLogger(slog.DiscardHandler, slog.LevelError)
	server := httptest.NewServer(c.Guard(proxy, http.StatusTooManyRequests,
		`{"kind":"Status","apiVersion":"v1","status":"Failure","code":429}`))
	s.Cleanup(server.Close)
	c.url = server.URL
	return c
}

func (c *sandboxed) resource(name string) dynamic.ResourceInterface {
	return c.client.Resource(schema.GroupVersionResource{Group: "cluster.x-k8s.io", Version: "v1beta2", Resource: name}).Namespace("default")
}

func (c *sandboxed) open() both {
	return must(clusterapi.New(clusterapi.Config{Management: &rest.Config{Host: c.url, QPS: -1}, Logger: quiet}))
}

func (*sandboxed) id(group string) string { return "MachineDeployment/default/" + group }

func (c *sandboxed) staying(group string) (names []string) {
	own := metav1.ListOptions{LabelSelector: "cluster.x-k8s.io/deployment-name=" + group}
	for _, machine := range must(c.resource("machines").List(c.ctx, own)).Items {
		if machine.GetDeletionTimestamp() == nil {
			names = append(names, machine.GetName())
		}
	}
	return names
}

func (c *sandboxed) patch(group, patch string) {
	must(c.resource("machinedeployments").Patch(c.ctx, group, types.MergePatchType, []byte(patch), metav1.PatchOptions{}))
}

func (c *sandboxed) resize(group string, size int) {
	c.patch(group, fmt.Sprintf(`{"spec":{"replicas":%d}}`, size))
}

func (c *sandboxed) runOut(group string) {
	c.patch(group, fmt.Sprintf(`{"metadata":{"annotations":{"sandbox.evenkeel.dev/stock":"%d"}}}`, len(c.staying(group))))
}

func (c *sandboxed) gate() *providertest.Gate { return &c.Gate }

func (*sandboxed) machineName(node string) string { return node }

func (*sandboxed) large() string { return "large" }

func (c *sandboxed) adopt(group string) {
	c.patch(group, `{"metadata":{"labels":{"evenkeel.dev/created-group":null}}}`)
}

func (c *sandboxed) templates(kind string) dynamic.ResourceInterface {
	version := schema.GroupVersion{Group: templateKinds[kind] + ".cluster.x-k8s.io", Version: "v1beta2"}
	return c.client.Resource(version.WithResource(strings.ToLower(kind) + "s")).Namespace("default")
}

func (c *sandboxed) made() (names []string) {
	clients := []dynamic.ResourceInterface{c.resource("machinedeployments")}
	for kind := range templateKinds {
		clients = append(clients, c.templates(kind))
	}
	for _, client := range clients {
		for _, object := range must(client.List(c.ctx, metav1.ListOptions{})).Items {
			if strings.HasPrefix(object.GetName(), "ek") {
				names = append(names, object.GetName())
			}
		}
	}
	return names
}
