// Package ship_test runs what deploy/ and docker-compose.yaml describe. There is no
// container engine in it: each container's command runs as a local process, with its
// mounts and addresses moved to temporary folders and free loopback ports.
package ship_test

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"evenkeel.dev/evenkeel/test/harness"
)

func TestMain(m *testing.M) {
	harness.Main(m, "deployment", "replicaset", "statefulset", "garbagecollector", "resourcequota")
}

// host is the machine that the containers share.
type host struct {
	*harness.Cluster
	addresses map[string]string
	folders   map[string]string
}

func newHost(c *harness.Cluster) host {
	return host{c, map[string]string{}, map[string]string{}}
}

// address is where a container's port is.
func (h host) address(container, port string) string {
	key := container + ":" + port
	for h.addresses[key] == "" {
		// An earlier one may be free still, since its container has not started.
		if free := h.FreeAddress(); !slices.Contains(slices.Collect(maps.Values(h.addresses)), free) {
			h.addresses[key] = free
		}
	}
	return h.addresses[key]
}

// folder is where a volume is.
func (h host) folder(volume string) string {
	if h.folders[volume] == "" {
		h.folders[volume] = h.T.TempDir()
	}
	return h.folders[volume]
}

// program is what stands for a program of an image.
func (h host) program(name string) string {
	switch name {
	case "evenkeel":
		return h.Binary()
	case "nats-server":
		return h.Build(name, "github.com/nats-io/nats-server/v2")
	}
	return h.Program(name)
}

var listening = regexp.MustCompile(`(0\.0\.0\.0|=|address=127\.0\.0\.1):(\d+)`)

// localise moves the ports that a container listens on, and its mounts, in a text.
func (h host) localise(text, container string, mounts map[string]string) string {
	text = listening.ReplaceAllStringFunc(text, func(match string) string {
		before, port, _ := strings.Cut(match, ":")
		return strings.TrimRight(before, "0123456789.") + h.address(container, port)
	})
	var pairs []string
	for _, path := range slices.SortedFunc(maps.Keys(mounts), func(a, b string) int { return cmp.Compare(len(b), len(a)) }) {
		pairs = append(pairs, path, mounts[path])
	}
	return strings.NewReplacer(pairs...).Replace(text)
}

// isolated keeps a process from finding a cluster, bus or collector of the developer's.
func (h host) isolated(env ...string) []string {
	return append([]string{"HOME=" + h.folder("home"), "KUBECONFIG=" + os.DevNull, "KUBERNETES_SERVICE_HOST=", "NATS_URL=",
		"OTEL_EXPORTER_OTLP_ENDPOINT="}, env...)
}

// try runs a program to its end, in the repository's top folder, and returns its standard output.
func (h host) try(env []string, program string, args ...string) (string, error) {
	var stderr strings.Builder
	cmd := exec.CommandContext(h.T.Context(), h.program(program), args...)
	cmd.Dir, cmd.Env, cmd.Stderr = harness.Root(), append(os.Environ(), h.isolated(env...)...), &stderr
	out, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("%s %s: %w\n%s%s", program, strings.Join(args, " "), err, out, &stderr)
	}
	return string(out), err
}

func (h host) run(env []string, program string, args ...string) string {
	h.T.Helper()
	out, err := h.try(env, program, args...)
	h.Must(err)
	return out
}

func get(url string) (string, error) {
	response, err := (&http.Client{Timeout: 10 * time.Second}).Get(url)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if response.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s: %s: %s", url, response.Status, body)
	}
	return string(body), err
}

func holds(text, want string) error {
	if !strings.Contains(text, want) {
		return fmt.Errorf("no %q in: %s", want, text)
	}
	return nil
}

func (h host) read(path string) string {
	h.T.Helper()
	data, err := os.ReadFile(filepath.Join(harness.Root(), path))
	h.Must(err)
	return string(data)
}
