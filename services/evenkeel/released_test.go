package main

import (
	"context"
	"encoding/json"
	"fmt"
	"iter"
	"log/slog"
	"os"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/klauspost/compress/zstd"
	"github.com/vmihailenco/msgpack/v5"

	"evenkeel.dev/evenkeel/pkg/bus"
	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/evenkeel/internal/replay"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
	"evenkeel.dev/evenkeel/services/internal/service"
	"evenkeel.dev/evenkeel/services/internal/service/servicetest"
)

// Version 0.1.0 wrote these in one `run` on the sandbox, with a stock-out, a removal, a scaled workload and a subscriber.
// It ends with an open scale-up, a removal that is being called off, a back-off and cool-downs. Never write them again.
const (
	releasedStore     = "testdata/0.1.0/store"
	releasedRecording = "testdata/0.1.0/log.evk"
)

func TestAStoreOfTheReleaseOpensWhole(t *testing.T) {
	dir := t.TempDir()
	must(0, os.CopyFS(dir, os.DirFS(releasedStore)))
	var complaints strings.Builder
	flags := busFlags{cluster: defaultCluster, embeds: true, dataDir: dir}
	open := must(flags.open(slog.New(slog.NewTextHandler(&complaints, &slog.HandlerOptions{Level: slog.LevelWarn}))))
	defer open.close()
	if complaints.Len() > 0 {
		t.Error(&complaints)
	}
	readsWhole(t, must(open.Create(t.Context())).Read(t.Context(), bus.Query{}), 73)
	listsEveryOrder(t, "--nats-url", open.URL)
	must(0, service.Follow(t.Context(), open.Link, func(_ context.Context, log *service.Log) error {
		remembersAll(t, log.State())
		return nil
	}))

	subscriber := must(servicetest.Connect(t, open.URL, "reader").Bus.JetStream().Consumer(t.Context(), "evenkeel-default", "example"))
	info := subscriber.CachedInfo()
	if info.AckFloor.Consumer == 0 || must(must(subscriber.Next()).Metadata()).Sequence.Stream <= info.AckFloor.Stream {
		t.Errorf("the subscriber has lost its place: %+v", info)
	}
}

func TestARecordingOfTheReleaseOpensWhole(t *testing.T) {
	must(0, readRecording(releasedRecording, func(recording *bus.Recording) error {
		remembersAll(t, readsWhole(t, recording.Messages(), 73))
		return nil
	}))
	listsEveryOrder(t, releasedRecording)
	// A later planner may decide otherwise, but must get to every plan.
	file := must(os.Open(releasedRecording))
	defer file.Close()
	if got := must(replay.Run(t.Context(), file, nil)); got.Plans != 16 || got.Skipped > 0 {
		t.Errorf("%d plans were replayed, and %d skipped", got.Plans, got.Skipped)
	}
}

// readsWhole fails if an event is missing, or if decoding one drops a field.
func readsWhole(t *testing.T, messages iter.Seq2[bus.Message, error], want int) *state.State {
	t.Helper()
	folded, count := state.New(), 0
	for m, err := range messages {
		body := must(must(m, err).Body())
		if path := dropped(asStored(m), plainJSON(body)); path != "" {
			t.Errorf("%s %d loses %s", m.Kind(), m.Sequence, path)
		}
		folded.Apply(body, events.At(m.Time()))
		count++
	}
	if count != want {
		t.Errorf("read %d events, want %d", count, want)
	}
	return folded
}

func asStored(m bus.Message) (stored any) {
	if m.Attributes["datacontenttype"] == events.ContentJSON {
		return plainJSON(json.RawMessage(m.Data))
	}
	must(0, msgpack.Unmarshal(must(zstd.DecodeTo(nil, m.Data)), &stored))
	return plainJSON(stored)
}

func plainJSON(value any) (plain any) {
	must(0, json.Unmarshal(must(json.Marshal(value)), &plain))
	return plain
}

// dropped returns the path of a stored value that was not read.
func dropped(stored, read any) string {
	switch stored := stored.(type) {
	case nil:
	case map[string]any:
		fields, _ := read.(map[string]any)
		for name, value := range stored {
			if path := dropped(value, fields[name]); path != "" {
				return "." + name + path
			}
		}
	case []any:
		items, _ := read.([]any)
		items = append(items, make([]any, len(stored))...)
		for i, value := range stored {
			if path := dropped(value, items[i]); path != "" {
				return fmt.Sprintf("[%d]%s", i, path)
			}
		}
	default:
		if stored != read && (read != nil || !reflect.ValueOf(stored).IsZero()) {
			return fmt.Sprint(" = ", stored)
		}
	}
	return ""
}

var orderNameOrTime = regexp.MustCompile(`\d{13}-\d+/\d+|\b\d{13}\b|(MachineDeployment/default/\w+|(cheap|dear)-\w+-\w+)`)

// remembersAll looks for each order, name and timer of the planner's checkpoint, wherever a later version keeps it.
func remembersAll(t *testing.T, s *state.State) {
	t.Helper()
	kept := string(must(s.Memory.Checkpoint()).Memory)
	for _, fact := range orderNameOrTime.FindAllString(string(s.Checkpoints[state.Planner]), -1) {
		if !strings.Contains(kept, fact) {
			t.Errorf("the planner has forgotten %s of\n%s\nand has\n%s", fact, s.Checkpoints[state.Planner], kept)
		}
	}
	const openScaleUp, removalCalledOff = "1798685177496-818022/1", "1798685174449-818014/1"
	got := fmt.Sprint(s.Synced, len(s.Problems), len(s.Nodes), len(s.NodeGroups),
		s.Memory.Awaits(openScaleUp), s.Memory.Awaits(removalCalledOff))
	if diff := cmp.Diff("true 0 3 2 true true", got); diff != "" {
		t.Error(diff)
	}
}

func listsEveryOrder(t *testing.T, source ...string) {
	t.Helper()
	listed := must(execute(t.Context(), append([]string{"audit"}, source...)...))
	for verb, want := range map[string]int{"grow": 3, "remove": 2, "cancel": 2, "release": 1, "scale": 1} {
		if got := strings.Count(listed, "\n  "+verb+" "); got != want || strings.Contains(listed, "gap") {
			t.Errorf("audit lists %d times %q, want %d and no gap:\n%s", got, verb, want, listed)
		}
	}
}
