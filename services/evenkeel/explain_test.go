package main

import (
	"encoding/json"
	"fmt"
	"log/slog"
	"net"
	"strings"
	"testing"

	"github.com/nats-io/nats-server/v2/server"

	"evenkeel.dev/evenkeel/services/internal/present/explain"
	"evenkeel.dev/evenkeel/services/internal/service"
	"evenkeel.dev/evenkeel/services/internal/service/servicetest"
)

func TestExplainReadsFilesAndTheBus(t *testing.T) {
	nats := servicetest.NewServer(t, &server.Options{})
	link := servicetest.Connect(t, nats.ClientURL(), "a")
	servicetest.NewCluster(t, link, 1)
	link.Cluster = "empty"
	must(link.Create(t.Context()))
	t.Setenv("NATS_URL", nats.ClientURL())
	const files = " -f ../../deploy/examples/plan/cluster.yaml"
	for line, want := range map[string]string{
		"node a0 --cluster-name test":                               "Node a0 stays",
		"pods web-a0x1 -n shop --cluster-name test":                 "Pod shop/web-a0x1 is on node a0",
		"group/a --cluster-name test":                               "zones are level",
		"node a9 --cluster-name test":                               "the closest: a0, b0, c0",
		"node a0":                                                   "--cluster-name can be one of [empty test]",
		"node a0 --cluster-name empty":                              "no snapshot yet",
		"node a0 --max-nodes-total 3":                               "--max-nodes-total cannot apply to the bus",
		"node a0 --nats-url " + nats.ClientURL() + files:            "cannot be given with -f",
		"node a0 --context other --nats-url " + nats.ClientURL():    "cannot be given with -f, --context",
		"node nowhere --scan-interval=10s --expander=price" + files: "the cluster has no node",
		"machine a0": `"machine" is none of pod, node, group`,
		"pod":        "give a kind and a name",
	} {
		if out, err := execute(t.Context(), strings.Fields("explain "+line)...); !strings.Contains(fmt.Sprint(out, err), want) {
			t.Errorf("%s: got %s%v, want %q", line, out, err, want)
		}
	}
	var answer explain.Answer
	out, err := execute(t.Context(), strings.Fields("explain node a0 --cluster-name test -o json")...)
	if err != nil || json.Unmarshal([]byte(out), &answer) != nil || answer.TimersPassed || len(answer.Steps) == 0 {
		t.Errorf("got %s, %v", out, err)
	}
}

func TestABusyPortStopsTheStatusCommandButNotScaling(t *testing.T) {
	nats := servicetest.NewServer(t, &server.Options{})
	busy := nats.Addr().(*net.TCPAddr).String()
	_, refusal := execute(t.Context(), "status", "--nats-url", nats.ClientURL(), "--status-address", busy)
	if !strings.Contains(fmt.Sprint(refusal), "--status-address") {
		t.Errorf("status: got %v", refusal)
	}
	var log strings.Builder
	err := statusFlag(busy).beside(t.Context(), service.Link{Logger: slog.New(slog.NewTextHandler(&log, nil))})
	if err != nil || !strings.Contains(log.String(), "scaling goes on") {
		t.Errorf("beside a pipeline: got %v, and the log %q", err, &log)
	}
}
