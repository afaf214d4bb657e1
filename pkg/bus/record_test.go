package bus_test

import (
	"bytes"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/klauspost/compress/zstd"

	"evenkeel.dev/evenkeel/pkg/bus"
	"evenkeel.dev/evenkeel/pkg/events"
)

var compressor = must(zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest)))

// record saves a log of two snapshots, from the second on or as a whole.
func record(t testing.TB, whole bool) []byte {
	_, log := newLog(t)
	watcher, grouper := must(log.Claim(t.Context(), "watcher", "a")), must(log.Claim(t.Context(), "grouper", "a"))
	for range 2 {
		first := must(watcher.Publish(t.Context(), &events.SnapshotChunk{}))
		must(watcher.Publish(t.Context(), &events.SnapshotEnd{FirstSequence: first, Chunks: 1}))
		must(grouper.Publish(t.Context(), &events.Grouping{}))
	}
	since, until := time.Now(), time.Now()
	must(watcher.Publish(t.Context(), &events.Heartbeat{}))
	if whole {
		since, until = time.Time{}, time.Time{}
	}
	var file bytes.Buffer
	must(log.Record(t.Context(), &file, since, until))
	return file.Bytes()
}

func readAll(file []byte) (messages []bus.Message, err error) {
	recording, err := bus.OpenRecording(bytes.NewReader(file))
	if err != nil {
		return nil, err
	}
	for m, err := range recording.Messages() {
		if err != nil {
			return nil, err
		}
		messages = append(messages, m)
	}
	return messages, nil
}

func TestARecordingStartsWithThePreludeOfItsSnapshot(t *testing.T) {
	for whole, want := range map[bool]string{
		true:  "claim claim snapshot-chunk snapshot-end grouping snapshot-chunk snapshot-end grouping heartbeat",
		false: "claim claim grouping snapshot-chunk snapshot-end grouping",
	} {
		var kinds []string
		for _, m := range must(readAll(record(t, whole))) {
			kinds = append(kinds, string(must(m.Body()).Kind()))
		}
		if got := strings.Join(kinds, " "); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

// The file is never made again: every later release must read it as it is.
func TestFormatVersion1StaysReadable(t *testing.T) {
	var pods, templates, ordered int
	for _, m := range must(readAll(must(os.ReadFile("testdata/version1.evk")))) {
		switch body := must(m.Body()).(type) {
		case *events.SnapshotChunk:
			pods = len(body.Objects.Pods)
		case *events.Grouping:
			templates = len(body.Templates)
		case *events.Plan:
			for _, up := range body.ScaleUp {
				ordered += up.To - up.From
			}
		}
	}
	if pods != 93 || templates != 3 || ordered != 6 {
		t.Errorf("%d pods, %d templates and %d nodes ordered", pods, templates, ordered)
	}
}

func TestEveryCutAndEveryFlippedBitIsNoticed(t *testing.T) {
	file := record(t, true)
	want := must(readAll(file))
	for i := range file {
		if _, err := readAll(file[:i]); err == nil {
			t.Errorf("a file cut at byte %d was read", i)
		}
		flipped := slices.Clone(file)
		flipped[i] ^= 1 << (i % 8)
		// Some bits of a zstd frame carry no content.
		if got, err := readAll(flipped); err == nil && !cmp.Equal(got, want) {
			t.Errorf("a bit flipped in byte %d changed the messages", i)
		}
	}
}

func TestOtherFilesGetAClearError(t *testing.T) {
	const header = `{"format":"evenkeel-recording","version":1,"cluster":"a"}` + "\n"
	compressed := func(text string) []byte { return compressor.EncodeAll([]byte(text), nil) }
	for _, c := range []struct {
		file []byte
		want string
	}{
		{nil, "not an evenkeel recording"},
		{[]byte("kind: Pod\n"), "not an evenkeel recording"},
		{compressed("{}\n"), "not an evenkeel recording"},
		{compressed(strings.Replace(header, "1", "2", 1)), "format version 2"},
		{compressed(header), "no trailer"},
		{compressed(header + `{"messages":3}`), "does not match"},
		{compressed(header + strings.Repeat(" ", 3<<20)), "too long"},
	} {
		if _, err := readAll(c.file); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("got %v, want %q", err, c.want)
		}
	}
}

func FuzzRecording(f *testing.F) {
	file := record(f, false)
	f.Add(false, file)
	f.Add(true, must(must(zstd.NewReader(nil)).DecodeAll(file, nil)))
	f.Fuzz(func(t *testing.T, plain bool, file []byte) {
		if plain {
			file = compressor.EncodeAll(file, nil)
		}
		messages, _ := readAll(file)
		for _, m := range messages {
			if body, err := m.Body(); err == nil && body.Kind() != m.Kind() {
				t.Errorf("a %s on subject %s", body.Kind(), m.Subject)
			}
		}
	})
}
