package chaos_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"evenkeel.dev/evenkeel/test/harness"
)

// readLag is what the services are told to allow for. It is above the longest fault.
const readLag = 10 * time.Second

var (
	cloudWrites = regexp.MustCompile(`Action=(LaunchInstances|SetDesiredCapacity|Terminate)|creaseSize|creaseTargetSize|DeleteNodes`)

	cloudFaults = []fault{
		{name: "let the cloud's reads lag", inject: spoilCloud(true)},
		{name: "lose the cloud's answer while its reads lag", inject: spoilCloud(true, "lose-answer"), waits: true},
		{name: "lose the cloud's answer", inject: spoilCloud(false, "lose-answer")},
		{name: "drop a request to the cloud", inject: spoilCloud(false, "drop")},
		{name: "throttle the cloud", inject: spoilCloud(false, "throttle")},
	}
)

// onCloud says whether a played cloud owns the machines. No groups are created there.
func onCloud() bool { return *provider != "clusterapi" }

// cloud is a played one, and the services' only way to it. It shows the witness every resize.
type cloud struct {
	c        *harness.Cluster
	gate     *gate
	url      string
	upstream *httputil.ReverseProxy
	// resizing lets one write through at a time, so that every size is seen.
	resizing, lagging sync.Mutex
}

// playedGroup is a group as playcloud takes and shows it.
type playedGroup struct {
	Pool, Zone, Settings string
	Tags                 map[string]string
	Taints               []string
	SelfManaged          bool
	Undrained            int
	Machines             []harness.Machine
}

func (g playedGroup) name() string { return g.Pool + "-" + g.Zone }

func (g playedGroup) staying() (names []string) {
	for _, m := range g.Machines {
		if !m.Deleting {
			names = append(names, m.Name)
		}
	}
	return names
}

func newCloud(c *harness.Cluster, g *gate) *cloud {
	var groups []playedGroup
	for name, most := range maximums {
		pool, zone, _ := strings.Cut(name, "-")
		group := playedGroup{
			Pool: pool, Zone: zone, SelfManaged: true, Tags: map[string]string{"evenkeel-max": fmt.Sprint(most)},
			Taints: []string{placingTaint + ":NoSchedule"},
		}
		if zone == "b" { // so that on AWS, half of the groups have their capacity set
			group.Settings = "<WarmPoolConfiguration></WarmPoolConfiguration>"
		}
		groups = append(groups, group)
	}
	text, err := json.Marshal(groups)
	c.Must(err)
	program, folder := c.Build("playcloud", "./services/internal/provider/providertest/playcloud"), c.T.TempDir()
	c.Exec(nil, program, *provider, c.Kubeconfig, folder, string(text)).WaitFor("playing")
	address, err := os.ReadFile(filepath.Join(folder, "url"))
	c.Must(err)
	target, err := url.Parse(string(address))
	c.Must(err)
	k := &cloud{c: c, gate: g, url: target.String(), upstream: httputil.NewSingleHostReverseProxy(target)}
	transport := &http.Transport{Protocols: new(http.Protocols)}
	transport.Protocols.SetUnencryptedHTTP2(true)
	k.upstream.Transport, k.upstream.ErrorLog = transport, slog.NewLogLogger(slog.DiscardHandler, slog.LevelError)
	return k
}

// command opens a port for one process, and adds it to its command line.
func (k *cloud) command(sender string, command []string) []string {
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { k.serve(sender, w, r) }))
	server.Config.Protocols = new(http.Protocols)
	server.Config.Protocols.SetHTTP1(true)
	server.Config.Protocols.SetUnencryptedHTTP2(true)
	server.Start()
	k.c.T.Cleanup(server.Close)
	command = append(command, "--cloud-provider="+*provider, "--cloud-read-lag="+readLag.String())
	if *provider == "externalgrpc" {
		file := filepath.Join(k.c.T.TempDir(), "config")
		k.c.Must(os.WriteFile(file, []byte("address: "+server.Listener.Addr().String()), 0o600))
		return append(command, "--cloud-config="+file)
	}
	env := []string{
		"env", "AWS_EC2_METADATA_DISABLED=true", "AWS_ACCESS_KEY_ID=made-up", "AWS_SECRET_ACCESS_KEY=made-up", "AWS_PROFILE=",
		"AWS_REGION=eu-west-1",
	}
	return slices.Concat(env, command, []string{"--cloud-cluster=shop", "--cloud-endpoint=" + server.URL})
}

func (k *cloud) serve(sender string, w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return
	}
	if r.Body = io.NopCloser(bytes.NewReader(body)); !cloudWrites.MatchString(r.URL.Path + string(body)) {
		k.upstream.ServeHTTP(w, r)
		return
	}
	// The write is made whether or not its sender still waits.
	answer := httptest.NewRecorder()
	if resized := k.witnessed(func() { k.upstream.ServeHTTP(answer, r.WithContext(k.c.T.Context())) }); resized {
		spring(k.gate.traps, sender)
	}
	reply(w, answer)
}

func (k *cloud) witnessed(write func()) (resized bool) {
	k.resizing.Lock()
	defer k.resizing.Unlock()
	before := k.truth()
	write()
	after, sizes := k.truth(), map[string]int{}
	var machines []string
	for i, g := range after {
		sizes[g.name()], machines = len(g.staying()), append(machines, before[i].staying()...)
	}
	for i, g := range after {
		r := resize{at: time.Now(), group: g.name(), from: len(before[i].staying()), to: sizes[g.name()], sizes: sizes, machines: machines}
		r.marked = slices.DeleteFunc(before[i].staying(), func(name string) bool { return slices.Contains(g.staying(), name) })
		if r.from != r.to {
			resized = true
			k.gate.witness.note(func(h *history) { h.resizes = append(h.resizes, r) })
		}
	}
	return resized
}

func (k *cloud) truth() (groups []playedGroup) {
	response, err := http.Get(k.url + "/world")
	if err == nil {
		err = errors.Join(json.NewDecoder(response.Body).Decode(&groups), response.Body.Close())
	}
	if err != nil && k.c.T.Context().Err() == nil {
		k.c.T.Error(err)
	}
	return groups
}

func (k *cloud) groups() (sizes map[string]int, machines []harness.Machine) {
	sizes = map[string]int{}
	for _, g := range k.truth() {
		sizes[g.name()], machines = len(g.staying()), append(machines, g.Machines...)
	}
	return sizes, machines
}

func (k *cloud) endedOnlyWhatItWasTold() (err error) {
	for _, g := range k.truth() {
		if g.Undrained > 0 {
			err = errors.Join(err, fmt.Errorf("the cloud chose %d machines of %s to end", g.Undrained, g.name()))
		}
	}
	return err
}

func spoilCloud(lags bool, mishaps ...string) func(*world, context.Context, time.Duration) error {
	return func(w *world, _ context.Context, length time.Duration) error {
		paths := mishaps
		if lags {
			w.cloud.lagging.Lock()
			defer w.cloud.lagging.Unlock()
			defer time.Sleep(length)
			paths = append([]string{"lag/" + length.String()}, paths...)
		}
		for _, path := range paths {
			response, err := http.Post(w.cloud.url+"/"+path, "", nil)
			if err != nil {
				return err
			}
			if err := errors.Join(harness.Equal(response.StatusCode, http.StatusOK), response.Body.Close()); err != nil {
				return err
			}
		}
		return nil
	}
}
