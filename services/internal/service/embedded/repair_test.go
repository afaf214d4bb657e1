package embedded_test

import (
	"bytes"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"evenkeel.dev/evenkeel/pkg/bus"
	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/present/audit"
	"evenkeel.dev/evenkeel/services/internal/service/embedded"
)

const streamFolder = "jetstream/$G/streams/evenkeel-c"

// contents is what a store gives after a start.
type contents struct {
	sequences []uint64
	repairs   []*events.Repair
	// next is the sequence of a new event.
	next          uint64
	output, audit string
}

func open(t *testing.T, dir string) (c contents) {
	t.Helper()
	var output, listed strings.Builder
	server := must(embedded.Start(embedded.Config{Dir: dir, Logger: slog.New(slog.NewTextHandler(&output, nil))}))
	log := must(server.Bus.Create(t.Context(), "c", 1))
	c.next = must(log.Claim(t.Context(), "subsets", "test")).Sequence()
	for m, err := range log.Read(t.Context(), bus.Query{}) {
		if repair, ok := must(must(m, err).Body()).(*events.Repair); ok {
			c.repairs = append(c.repairs, repair)
		} else if m.Service() != "subsets" {
			c.sequences = append(c.sequences, m.Sequence)
		}
	}
	if err := audit.List(log.Read(t.Context(), bus.Query{}), audit.Config{Out: &listed, Notes: &listed}); err != nil {
		t.Fatal(err)
	}
	if err := server.Close(); err != nil {
		t.Fatal(err)
	}
	c.output, c.audit = output.String(), listed.String()
	return c
}

// written returns a store of two blocks, from which retention has removed some events, and the sequences that are left.
func written(t *testing.T) (dir string, sequences []uint64) {
	dir = t.TempDir()
	server := start(t, dir)
	writer := must(must(server.Bus.Create(t.Context(), "c", 1)).Claim(t.Context(), "planner", "a"))
	sequences = []uint64{writer.Sequence()}
	must(writer.Publish(t.Context(), &events.Heartbeat{}))
	stream := must(server.Bus.JetStream().Stream(t.Context(), "evenkeel-c"))
	noise := make([]byte, 400<<10)
	for i := range 125 {
		var body events.Body = &events.Plan{ID: fmt.Sprint(i)}
		if i < 25 {
			must(rand.NewChaCha8([32]byte{byte(i)}).Read(noise))
			body = &events.Checkpoint{Service: "planner", Memory: noise}
		}
		sequences = append(sequences, must(writer.Publish(t.Context(), body)))
		if i == 30 {
			if err := stream.Purge(t.Context(), jetstream.WithPurgeSubject("evenkeel.c.planner.heartbeat")); err != nil {
				t.Fatal(err)
			}
		}
	}
	if err := server.Close(); err != nil {
		t.Fatal(err)
	}
	return dir, sequences
}

func zeroed(from, to int) func([]byte) []byte {
	return func(data []byte) []byte {
		clear(data[(from+len(data))%len(data) : (to-1+len(data))%len(data)+1])
		return data
	}
}

func cut(length int) func([]byte) []byte {
	return func(data []byte) []byte { return data[:len(data)-length] }
}

func laterFirstSequence(data []byte) []byte {
	return bytes.Replace(data, []byte(`"first_seq":`), []byte(`"first_seq":1`), 1)
}

func emptied([]byte) []byte { return nil }

func TestADamagedStoreKeepsWhatIsWholeAndSaysWhatIsLost(t *testing.T) {
	t.Parallel()
	sound, all := written(t)
	for name, c := range map[string]struct {
		file   string
		damage func([]byte) []byte
		// The number of events that are gone lies between these.
		least, most int
		// killed leaves no index, and notAside says that there is no bad byte to keep.
		killed, notAside bool
	}{
		"an empty meta.sum":         {file: "meta.sum", damage: emptied},
		"an empty meta.inf":         {file: "meta.inf", damage: emptied},
		"a wrong first sequence":    {file: "meta.inf", damage: laterFirstSequence},
		"a zeroed page":             {file: "msgs/3.blk", damage: zeroed(-20000, -20000+4096), least: 6, most: 10},
		"a flipped bit":             {file: "msgs/2.blk", damage: func(data []byte) []byte { data[1<<20] ^= 1; return data }, least: 1, most: 1},
		"a zeroed end":              {file: "msgs/3.blk", damage: zeroed(-4096, 0), least: 6, most: 10, killed: true},
		"a zeroed first block":      {file: "msgs/2.blk", damage: zeroed(0, 0), least: 20, most: 21},
		"a zeroed last block":       {file: "msgs/3.blk", damage: zeroed(0, 0), least: 105, most: 106, killed: true},
		"an empty last block":       {file: "msgs/3.blk", damage: emptied, least: 105, most: 106, notAside: true},
		"a last block that is torn": {file: "msgs/3.blk", damage: cut(5000), least: 6, most: 12, notAside: true},
	} {
		t.Run(name, func(t *testing.T) {
			dir, damaged := damage(t, sound, c.file, c.damage, c.killed)
			first := open(t, dir)
			gone := slices.DeleteFunc(slices.Clone(all), func(s uint64) bool { return slices.Contains(first.sequences, s) })
			if len(gone) < c.least || len(gone) > c.most || first.next <= slices.Max(all) || len(first.repairs) != 1 {
				t.Fatalf("%d events are gone, the log goes on %d after its old end, and it has %d repairs",
					len(gone), int64(first.next-slices.Max(all)), len(first.repairs))
			}
			repair := first.repairs[0]
			if repair.LostEvents() < len(gone) || len(gone) == 0 && repair.LostEvents() > 0 {
				t.Errorf("%d events are gone, and the repair says %+v", len(gone), repair)
			}
			if !c.notAside && !bytes.Equal(must(os.ReadFile(filepath.Join(repair.KeptIn, c.file))), damaged) {
				t.Error("the file that was kept is not the damaged one")
			}
			if !strings.Contains(first.output, repair.Message) || !strings.Contains(first.audit, repair.Message) {
				t.Errorf("%q is not in both\n%s\n%s", repair.Message, first.output, first.audit)
			}
			if again := open(t, dir); !slices.Equal(again.sequences, first.sequences) || len(again.repairs) != 1 || again.output != "" {
				t.Errorf("the next start has %d of %d events and %d repairs: %s",
					len(again.sequences), len(first.sequences), len(again.repairs), again.output)
			}
		})
	}
	t.Run("a write that a crash cut short is no loss", func(t *testing.T) {
		dir, _ := damage(t, sound, "msgs/3.blk", cut(100), true)
		if got := open(t, dir); !slices.Equal(got.sequences, all[:len(all)-1]) || len(got.repairs) > 0 {
			t.Errorf("%d of %d events are left, and there are %d repairs", len(got.sequences), len(all), len(got.repairs))
		}
	})
	if got := open(t, sound); !slices.Equal(got.sequences, all) || len(got.repairs) > 0 || got.output != "" {
		t.Errorf("the sound store has %d of %d events and %d repairs: %s", len(got.sequences), len(all), len(got.repairs), got.output)
	}
}

func TestNoiseAnywhereInABlockLosesOnlyTheEventsThatItHits(t *testing.T) {
	t.Parallel()
	sound, all := written(t)
	for seed := range uint64(6) {
		random := rand.New(rand.NewPCG(seed, 0))
		const bursts, burstBytes = 3, 64
		dir, _ := damage(t, sound, "msgs/3.blk", func(data []byte) []byte {
			for range bursts {
				at := len(data) - burstBytes - random.IntN(40_000) // among the small events
				for i := range burstBytes {
					data[at+i] ^= byte(1 + random.IntN(255))
				}
			}
			return data
		}, seed%2 == 0)
		got := open(t, dir)
		gone := len(all) - len(got.sequences)
		if gone < 1 || gone > 2*bursts || len(got.repairs) != 1 || got.repairs[0].LostEvents() < gone || got.next <= slices.Max(all) {
			t.Errorf("seed %d: %d events are gone, and audit says\n%s", seed, gone, got.audit)
		}
	}
}

// damage changes one file in a copy of a store.
func damage(t *testing.T, sound, file string, change func([]byte) []byte, killed bool) (dir string, damaged []byte) {
	dir = t.TempDir()
	if err := os.CopyFS(dir, os.DirFS(sound)); err != nil {
		t.Fatal(err)
	}
	path := filepath.Join(dir, streamFolder, file)
	damaged = change(must(os.ReadFile(path)))
	err := os.WriteFile(path, damaged, 0o600)
	if err == nil && killed {
		err = os.Remove(filepath.Join(dir, streamFolder, "msgs/index.db"))
	}
	if err != nil {
		t.Fatal(err)
	}
	return dir, damaged
}
