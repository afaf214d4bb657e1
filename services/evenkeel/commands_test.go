package main

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/spf13/cobra"
	"go.opentelemetry.io/otel"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/service"
	"evenkeel.dev/evenkeel/services/internal/service/servicetest"
)

// execute runs a command line and returns its standard output.
func execute(ctx context.Context, args ...string) (string, error) {
	var out strings.Builder
	root := newRoot()
	root.SetArgs(args)
	root.SetOut(&out)
	err := root.ExecuteContext(ctx)
	return out.String(), err
}

func TestAMistakeGetsOneClearMessage(t *testing.T) {
	t.Setenv("NATS_URL", "")
	t.Setenv("KUBERNETES_SERVICE_HOST", "")
	t.Setenv("XDG_STATE_HOME", t.TempDir())
	closed := fmt.Sprint("127.0.0.1:", servicetest.FreePort(t))
	kubeconfig := tempFile(t, []byte(`{"current-context":"c","contexts":[{"name":"c","context":{"cluster":"c"}}],
		"clusters":[{"name":"c","cluster":{"server":"http://`+closed+`"}}]}`))
	nats := servicetest.NewServer(t, &server.Options{})
	must(servicetest.Connect(t, nats.ClientURL(), "a").Create(t.Context()))
	run := "run --address= --kubeconfig " + kubeconfig
	for line, want := range map[string]string{
		"run --nope":                                     "unknown flag: --nope; see 'evenkeel run --help'",
		"run --max_nodes_total=x":                        `"--max-nodes-total"`,
		"run --kubeconfig /no/such/file":                 "/no/such/file",
		run + " --logging-format xml":                    "--logging-format",
		run + " --cloud-provider alicloud":               `"alicloud" is not supported`,
		run + " --cloud-provider aws":                    "AWS_REGION",
		run + " --cloud-config /no/such/file":            "--cloud-config",
		run + " --clusterapi-cloud-config-authoritative": "in-cluster",
		run + " --cluster-name prod.eu":                  "--cluster-name",
		run + " --max-log-size 5":                        "1Mi or more",
		run + " --plan-retention 1h":                     "--state-retention",
		run + " --data-dir " + kubeconfig:                "not a directory",
		run + " --data-dir x --nats-url " + closed:       "cannot be given with --nats-url",
		run + " --nats-url nats://me:secret@" + closed:   "connect to NATS at nats://" + closed,
		run + " --address " + nats.Addr().String():       "--address",
		"watcher --kubeconfig " + kubeconfig:             "give --nats-url",
		"audit --nats-url " + nats.ClientURL():           "cluster default: no log on the bus; --cluster-name can be one of [test]",
		"audit --since yesterday":                        "want an age",
		"audit --since 1h --until 2h":                    "--until is before --since",
		"audit " + kubeconfig:                            kubeconfig + ": not an evenkeel recording",
		"record " + t.TempDir() + "/x --cluster-name test --nats-url " + nats.ClientURL(): "no whole snapshot",
	} {
		ctx, cancel := context.WithTimeout(t.Context(), servicetest.Patience)
		_, err := execute(ctx, strings.Fields(line)...)
		cancel()
		if got := fmt.Sprint(err); !strings.Contains(got, want) || strings.Contains(got, "secret") || strings.Contains(got, "\n") {
			t.Errorf("%s: got %q, want %q", line, got, want)
		}
	}
}

func TestADaemonTellsTheTruthAboutTheBusAndExportsItsSpans(t *testing.T) {
	exported := make(chan string, 16)
	collector := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		exported <- string(must(io.ReadAll(r.Body)))
	}))
	defer collector.Close()
	t.Setenv("OTEL_EXPORTER_OTLP_ENDPOINT", collector.URL)
	nats := servicetest.NewServer(t, &server.Options{})
	d := daemon{address: fmt.Sprint("127.0.0.1:", servicetest.FreePort(t)), bus: busFlags{url: nats.ClientURL(), cluster: "test"}}
	stop := servicetest.Go(t, func(ctx context.Context) error {
		cmd := &cobra.Command{Use: "watcher"}
		cmd.SetContext(ctx)
		return d.serve(cmd, func(ctx context.Context, link service.Link) error {
			return service.Announce(ctx, link, "watcher", func(ctx context.Context, log *service.Log) error {
				ctx, span := otel.Tracer("test").Start(ctx, "a beat")
				_, err := log.Publish(ctx, &events.Heartbeat{})
				span.End()
				if err == nil {
					_, err = log.Publish(ctx, &events.SnapshotEnd{})
				}
				<-ctx.Done()
				return err
			})
		})
	})
	answers := func(path string, status int, text string) {
		t.Helper()
		servicetest.Eventually(t, path+" says "+text, func() bool {
			response, err := http.Get("http://" + d.address + path)
			if err != nil {
				return false
			}
			defer response.Body.Close()
			return response.StatusCode == status && strings.Contains(string(must(io.ReadAll(response.Body))), text)
		})
	}
	answers("/metrics", http.StatusOK, "go_goroutines")
	answers("/readyz", http.StatusOK, "OK")
	log := must(servicetest.Connect(t, nats.ClientURL(), "a").Create(t.Context()))
	servicetest.Eventually(t, "the watcher is at work", func() bool {
		return must(log.Last(t.Context(), "watcher", events.KindHeartbeat)).Attributes["traceparent"] != ""
	})
	nats.Stop()
	answers("/readyz", http.StatusInternalServerError, "not connected to NATS")
	answers("/healthz", http.StatusOK, "OK")
	answers("/health-check", http.StatusOK, "OK")
	nats.Start()
	answers("/readyz", http.StatusOK, "OK")
	stop()
	if len(exported) == 0 || !strings.Contains(<-exported, "a beat") {
		t.Error("the span was not exported")
	}
}

func TestAServiceThatStartsWhileTheBusIsDownWaitsForIt(t *testing.T) {
	nats := servicetest.NewServer(t, &server.Options{})
	url := nats.ClientURL()
	log := must(servicetest.Connect(t, url, "a").Create(t.Context()))
	nats.Stop()
	address := fmt.Sprint("127.0.0.1:", servicetest.FreePort(t))
	servicetest.Go(t, func(ctx context.Context) error {
		_, err := execute(ctx, "planner", "--nats-url", url, "--address", address)
		return err
	})
	servicetest.Eventually(t, "the planner says that it is not ready", func() bool {
		response, err := http.Get("http://" + address + "/readyz")
		return err == nil && response.Body.Close() == nil && response.StatusCode != http.StatusOK
	})
	nats.Start()
	servicetest.Eventually(t, "the planner has claimed the log", func() bool {
		claim, err := log.Last(t.Context(), "planner", events.KindClaim)
		return err == nil && claim.Sequence > 0
	})
}
