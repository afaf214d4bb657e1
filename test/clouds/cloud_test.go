package clouds_test

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"evenkeel.dev/evenkeel/test/harness"
)

func TestMain(m *testing.M) { harness.Main(m, "deployment", "replicaset") }

var clusters = map[string]string{
	"aks": "/subscriptions/00000000-0000-0000-0000-000000000001/resourceGroups/shop/providers/Microsoft.ContainerService/managedClusters/shop",
	"gke": "projects/shop/locations/europe-west1/clusters/shop",
}

// group is one zone of a pool, as the played cloud takes and shows it.
type group struct {
	Pool, Zone            string
	Tags                  map[string]string
	Size                  int
	Fault                 string
	Vanish, Spot, Created bool
	Max                   int
	MachineType           string
	Machines              []struct {
		Name     string
		Deleting bool
	}
	Missing, Bought, Undrained int
	FailedAt                   time.Time
	Inherited                  string
	Taints                     []string
}

func scaled(pool, zone, price string) group {
	return group{Pool: pool, Zone: zone, Tags: map[string]string{"evenkeel-max": "10", "evenkeel-hourly-price": price}}
}

// cloud is a real control plane whose machines are a played cloud's.
type cloud struct {
	*harness.Cluster
	name, url, folder string
	client            *http.Client
	env               []string
}

func play(t *testing.T, name string, groups ...group) *cloud {
	c := &cloud{Cluster: harness.Bare(t), name: name, folder: t.TempDir()}
	program := c.Build("playcloud", "./services/internal/provider/providertest/playcloud")
	c.Exec(nil, program, name, c.Kubeconfig, c.folder, c.json(groups)).WaitFor("playing")
	c.url = c.read("url")
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(c.read("ca.pem")))
	c.client = &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}}}
	c.env = slices.Concat(c.credentials(), fence(t), []string{"SSL_CERT_FILE=" + filepath.Join(c.folder, "ca.pem")})
	return c
}

// credentials are made up, and each is the first that its SDK's chain tries.
func (c *cloud) credentials() []string {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	c.Must(err)
	account := c.json(map[string]string{
		"type": "service_account", "client_email": "evenkeel@shop.example", "token_uri": c.url + "/token",
		"private_key": string(pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)})),
	})
	return []string{
		"GOOGLE_APPLICATION_CREDENTIALS=" + c.write("account.json", account),
		"AZURE_TOKEN_CREDENTIALS=WorkloadIdentityCredential", "AZURE_FEDERATED_TOKEN_FILE=" + c.write("federated", "made-up"),
		"AZURE_TENANT_ID=tenant", "AZURE_CLIENT_ID=client", "AZURE_AUTHORITY_HOST=" + c.url,
		"AWS_EC2_METADATA_DISABLED=true", "AWS_CONFIG_FILE=" + os.DevNull, "AWS_SHARED_CREDENTIALS_FILE=" + os.DevNull, "AWS_PROFILE=",
		"AWS_ACCESS_KEY_ID=", "AWS_REGION=eu-west-1", "AWS_ENDPOINT_URL=" + c.url, "AWS_ENDPOINT_URL_STS=" + c.url + "/sts",
		"AWS_CONTAINER_CREDENTIALS_FULL_URI=" + c.url + "/pod-identity",
	}
}

// fence sends a request for any other host, or for a metadata service, to a server that fails the test.
func fence(t *testing.T) []string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		t.Errorf("evenkeel asked for %s %s%s", r.Method, r.Host, r.URL.Path)
		w.WriteHeader(http.StatusForbidden)
	}))
	t.Cleanup(server.Close)
	return []string{
		"HTTP_PROXY=" + server.URL, "HTTPS_PROXY=" + server.URL, "NO_PROXY=", "no_proxy=", "GCE_METADATA_HOST=" + server.Listener.Addr().String(),
	}
}

func (c *cloud) json(value any) string {
	text, err := json.Marshal(value)
	c.Must(err)
	return string(text)
}

func (c *cloud) read(name string) string {
	text, err := os.ReadFile(filepath.Join(c.folder, name))
	c.Must(err)
	return string(text)
}

func (c *cloud) write(name, text string) string {
	path := filepath.Join(c.folder, name)
	c.Must(os.WriteFile(path, []byte(text), 0o600))
	return path
}

func (c *cloud) flags(kubeconfig string) []string {
	flags := []string{"--kubeconfig", kubeconfig, "--cloud-provider", c.name}
	switch c.name {
	case "aws":
		return append(flags, "--node-group-auto-discovery=asg:tag=k8s.io/cluster-autoscaler/enabled,k8s.io/cluster-autoscaler/shop")
	case "externalgrpc":
		return append(flags, "--cloud-config", c.write("grpc.yaml", "address: "+strings.TrimPrefix(c.url, "http://")))
	}
	return append(flags, "--cloud-cluster", clusters[c.name], "--cloud-endpoint", c.url)
}

// services starts the four processes, of which the watcher and the actuator have only the chart's roles.
func (c *cloud) services(settings ...string) harness.Pipeline {
	values := "extraArgs.cloud-provider=" + c.name + ",extraArgs.cloud-cluster=shop"
	if c.name == "externalgrpc" {
		values += ",externalgrpc.address=server:8086"
	}
	roles, err := exec.CommandContext(c.T.Context(), c.Program("helm"), "template", "evenkeel",
		filepath.Join(harness.Root(), "deploy/helm/evenkeel"),
		"-n", harness.Namespace, "--show-only", "templates/rbac.yaml", "--set", values).Output()
	c.Must(err)
	c.Apply(string(roles))
	start := func(service string, flags ...string) *harness.Process {
		c.WaitAllowed("evenkeel-"+service, harness.Allow("list", "", "pods"))
		own := []string{service, "--nats-url", c.NATSURL(), "--address", "127.0.0.1:0"}
		return c.StartWithEnv(c.env, slices.Concat(own, c.flags(c.KubeconfigOf(harness.Namespace, "evenkeel-"+service)), flags)...)
	}
	p := harness.Pipeline{
		Watcher: start("watcher", settings...), Grouper: c.Service("grouper"), Planner: c.Service("planner"),
		Actuator: start("actuator", "--leader-elect-lease-duration=4s", "--leader-elect-renew-deadline=3s", "--leader-elect-retry-period=1s"),
	}
	c.T.Cleanup(func() {
		if said := p.Watcher.Output() + p.Actuator.Output(); strings.Contains(said, "forbidden") {
			c.T.Error("the chart's roles lack a right")
		}
	})
	return p
}

// command runs a command that only looks, and returns what it printed.
func (c *cloud) command(args ...string) string {
	p := c.StartWithEnv(c.env, append(args, c.flags(c.Kubeconfig)...)...)
	c.Must(harness.Equal(p.Wait(), 0))
	return p.Output()
}

// ask returns the answer of one of the played cloud's own routes.
func (c *cloud) ask(route string) string {
	response, err := c.client.Get(c.url + route)
	c.Must(err)
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	c.Must(err)
	return string(answer)
}

func (c *cloud) created() []group {
	return slices.DeleteFunc(slices.Collect(maps.Values(c.world())), func(g group) bool { return !g.Created })
}

func (c *cloud) world() map[string]group {
	var groups []group
	c.Must(json.Unmarshal([]byte(c.ask("/world")), &groups))
	byName := map[string]group{}
	for _, g := range groups {
		byName[g.Pool+"-"+g.Zone] = g
	}
	return byName
}

func (c *cloud) waitMachines(want map[string]int) {
	c.T.Helper()
	c.Eventually("the cloud has the machines", func() error {
		got := map[string]int{}
		for name, g := range c.world() {
			got[name] = len(g.Machines)
		}
		return harness.Equal(got, want)
	})
}
