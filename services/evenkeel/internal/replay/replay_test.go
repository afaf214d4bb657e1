package replay_test

import (
	"bytes"
	"context"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"evenkeel.dev/evenkeel/pkg/bus"
	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/evenkeel/internal/replay"
	"evenkeel.dev/evenkeel/services/grouper"
	"evenkeel.dev/evenkeel/services/internal/present/report"
	"evenkeel.dev/evenkeel/services/internal/service"
	"evenkeel.dev/evenkeel/services/internal/service/servicetest"
	"evenkeel.dev/evenkeel/services/planner"
)

var update = flag.Bool("update", false, "write testdata/restart.evk again")

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func runPlanner(t *testing.T, link service.Link) (stop func()) {
	return servicetest.Go(t, func(ctx context.Context) error { return planner.Run(ctx, planner.Config{Link: link}) })
}

// live runs a real grouper and planner, with a second snapshot and a restart of the planner on the way.
func live(t *testing.T) (link service.Link, cluster *servicetest.Cluster) {
	link = servicetest.Link(t)
	cluster = servicetest.NewCluster(t, link, 1)
	servicetest.Go(t, func(ctx context.Context) error { return grouper.Run(ctx, grouper.Config{Link: link}) })
	stop := runPlanner(t, link)
	cluster.Demand(3)
	cluster.Snapshot()
	cluster.Demand(2)
	stop()
	stop = runPlanner(t, link)
	cluster.Demand(1)
	stop()
	return link, cluster
}

func record(t *testing.T, log *bus.Stream, since time.Time) []byte {
	var file bytes.Buffer
	must(log.Record(t.Context(), &file, since, time.Time{}))
	return file.Bytes()
}

func run(t *testing.T, file []byte, flags map[string][]string) (*replay.Result, string) {
	result := must(replay.Run(t.Context(), bytes.NewReader(file), flags))
	var table strings.Builder
	if err := report.Write(&table, report.Options{All: true}, result, replay.Table); err != nil {
		t.Fatal(err)
	}
	return result, table.String()
}

func TestALiveRunReplaysIdenticallyFromEitherSnapshot(t *testing.T) {
	t.Parallel()
	_, cluster := live(t)
	whole := record(t, cluster.Log, time.Time{})
	if got, table := run(t, whole, nil); len(got.Differences)+got.Skipped > 0 || got.Plans < 3 || got.Groupings < 1 {
		t.Error(table)
	}
	if got, table := run(t, record(t, cluster.Log, time.Now()), nil); len(got.Differences) > 0 || got.Plans < 2 {
		t.Error(table)
	}
	if *update {
		if err := os.WriteFile("testdata/restart.evk", whole, 0o644); err != nil {
			t.Fatal(err)
		}
	}
}

func TestTheCommittedRecordingsReplayIdentically(t *testing.T) {
	names := must(filepath.Glob("testdata/*.evk"))
	if len(names) == 0 {
		t.Fatal("there are none")
	}
	for _, name := range names {
		if got, table := run(t, must(os.ReadFile(name)), nil); len(got.Differences) > 0 || got.Plans == 0 {
			t.Errorf("%s: if the change is meant, run `make recordings`\n%s", name, table)
		}
	}
}

func TestOtherFlagsShowOtherDecisionsAndTheirPrice(t *testing.T) {
	t.Parallel()
	_, cluster := live(t)
	file := record(t, cluster.Log, time.Time{})
	got, table := run(t, file, map[string][]string{"max-nodes-total": {"4"}})
	if len(got.Differences) == 0 || got.Differences[0].PriceChange != -0.5 ||
		!strings.Contains(table, "+ no node for 2 pods of Job/shop/batch") {
		t.Error(table)
	}
	if got.PriceChange >= 0 || !strings.Contains(table, "In all, the replayed orders cost") {
		t.Error(table)
	}
	if got, table := run(t, file, map[string][]string{"max-nodes-total": {"4000"}}); len(got.Differences) > 0 {
		t.Error(table)
	}
	if _, table := run(t, file, map[string][]string{"balance-similar-node-groups": {"false"}}); !strings.Contains(table, "- keep level") {
		t.Error(table)
	}
}

func TestAPlanThatDiffersIsShown(t *testing.T) {
	t.Parallel()
	for want, alter := range map[string]func(*events.Plan){
		"- grow MachineDeployment/default/a 1 → 9\n    + grow MachineDeployment/default/a 1 → 2": func(p *events.Plan) { p.ScaleUp[0].To = 9 },
		"- scaleUp[0].reasons[0].message: other": func(p *events.Plan) {
			p.ScaleUp[0].Reasons[0].Message = "other"
		},
		"- input.hash: 0": func(p *events.Plan) { p.Input.Hash = "0" },
	} {
		_, cluster := live(t)
		plan := servicetest.AwaitScaleUp(t, cluster.Log, 0)
		alter(plan)
		must(must(cluster.Log.Claim(t.Context(), "planner", "other")).Publish(t.Context(), plan))
		if got, table := run(t, record(t, cluster.Log, time.Time{}), nil); len(got.Differences) != 1 || !strings.Contains(table, want) {
			t.Errorf("want %q in\n%s", want, table)
		}
	}
}

func TestAPublishedRecordingDrivesAPlannerAlone(t *testing.T) {
	t.Parallel()
	link, cluster := live(t)
	file := record(t, cluster.Log, time.Time{})
	publisher := replay.Publisher{Link: link, Without: []string{"planner"}}
	if _, err := publisher.Publish(t.Context(), bytes.NewReader(file)); !strings.Contains(fmt.Sprint(err), "has a watcher's log") {
		t.Errorf("a live log gave %v", err)
	}
	publisher.Link.Cluster = "copy"
	if _, err := publisher.Publish(t.Context(), bytes.NewReader(file[:len(file)-1])); err == nil ||
		slices.Contains(must(link.Bus.Clusters(t.Context())), "copy") {
		t.Errorf("a cut file gave %v, or was published in part", err)
	}
	publisher.Speed = 100
	must(publisher.Publish(t.Context(), bytes.NewReader(file)))
	runPlanner(t, publisher.Link)
	// The groups have grown for all pods but this one.
	log := must(link.Bus.Open(t.Context(), "copy"))
	pod := events.Pod{Name: "shop/late", Shape: "large", Owner: "Job/shop/late", Refused: true}
	must(must(log.Claim(t.Context(), "watcher", "test")).Publish(t.Context(), &events.Changes{Pods: []events.Pod{pod}}))
	if up := servicetest.AwaitScaleUp(t, log, 0).ScaleUp; len(up) != 1 || up[0].From != 3 || up[0].To != 4 {
		t.Errorf("got %+v", up)
	}
}
