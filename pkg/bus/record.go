package bus

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"time"

	"github.com/klauspost/compress/zstd"
)

// MaxRecordingBytes is the size of the largest recording, once decompressed.
const MaxRecordingBytes int64 = 4 << 30

// A recording is one zstd stream of JSON lines: a header, the messages, and a trailer.
const (
	recordingFormat  = "evenkeel-recording"
	recordingVersion = 1
	maxLineBytes     = 2 << 20
	recordingWindow  = 8 << 20
)

var errRecordingTooLarge = fmt.Errorf("the recording passes the limit of %d GiB", MaxRecordingBytes>>30)

type recordingHeader struct {
	Format  string `json:"format"`
	Version int    `json:"version"`
	Cluster string `json:"cluster"`
	Start   uint64 `json:"start"`
}

type recordingLine struct {
	Sequence   uint64            `json:"sequence,omitempty"`
	Subject    string            `json:"subject,omitempty"`
	Attributes map[string]string `json:"attributes,omitempty"`
	Data       []byte            `json:"data,omitempty"`
	// Messages is set in the trailer, and counts the lines before it but the header.
	Messages *int `json:"messages,omitempty"`
}

// Record writes a stretch of the log, and returns the number of messages. It starts
// with the snapshot in force at since and its prelude. A zero since or until leaves that end open.
func (s *Stream) Record(ctx context.Context, out io.Writer, since, until time.Time) (int, error) {
	start, err := s.SnapshotAt(ctx, since)
	if err != nil {
		return 0, err
	}
	if start == 0 {
		return 0, s.wrap(errors.New("the log has no whole snapshot to start from"))
	}
	prelude, err := s.Prelude(ctx, start)
	if err != nil {
		return 0, err
	}
	compressed, err := zstd.NewWriter(out, zstd.WithWindowSize(recordingWindow), zstd.WithEncoderConcurrency(1))
	if err != nil {
		return 0, err
	}
	r := recorder{out: compressed}
	r.write(recordingHeader{Format: recordingFormat, Version: recordingVersion, Cluster: s.cluster, Start: start})
	for _, m := range prelude {
		r.add(m)
	}
	for m, err := range s.Read(ctx, Query{From: start}) {
		if err != nil {
			return 0, err
		}
		if r.err != nil || !until.IsZero() && m.Time().After(until) {
			break
		}
		r.add(m)
	}
	if r.err == nil && r.messages == len(prelude) {
		return 0, s.wrap(errors.New("the log has no snapshot from before the end of that stretch"))
	}
	r.write(recordingLine{Messages: &r.messages})
	return r.messages, errors.Join(r.err, compressed.Close())
}

// recorder stops writing at its first error.
type recorder struct {
	out      io.Writer
	messages int
	bytes    int64
	err      error
}

func (r *recorder) add(m Message) {
	r.messages++
	r.write(recordingLine{Sequence: m.Sequence, Subject: m.Subject, Attributes: m.Attributes, Data: m.Data})
}

func (r *recorder) write(line any) {
	encoded, err := json.Marshal(line)
	r.bytes += int64(len(encoded)) + 1
	switch {
	case r.err != nil:
	case err != nil:
		r.err = err
	case len(encoded) >= maxLineBytes:
		r.err = fmt.Errorf("message %d of the stretch is larger than an event can be", r.messages)
	case r.bytes > MaxRecordingBytes:
		r.err = errRecordingTooLarge
	default:
		_, r.err = r.out.Write(append(encoded, '\n'))
	}
}

// Recording is a stretch of a log, read once from start to end.
type Recording struct {
	Cluster string
	// Start is the sequence of the first snapshot. The messages before it are its prelude.
	Start uint64

	lines *bufio.Scanner
}

// OpenRecording reads the header of what Record wrote.
func OpenRecording(in io.Reader) (*Recording, error) {
	// With a concurrency of one the decoder starts no goroutine, and needs no Close.
	plain, err := zstd.NewReader(in, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(recordingWindow))
	if err != nil {
		return nil, err
	}
	lines := bufio.NewScanner(plain)
	lines.Buffer(nil, maxLineBytes)
	var header recordingHeader
	read := lines.Scan()
	switch err := lines.Err(); {
	case !read && err != nil && !errors.Is(err, zstd.ErrMagicMismatch):
		return nil, damaged(0, err)
	case json.Unmarshal(lines.Bytes(), &header) != nil || header.Format != recordingFormat || CheckName(header.Cluster) != nil:
		return nil, errors.New("not an evenkeel recording")
	case header.Version != recordingVersion:
		return nil, fmt.Errorf("the recording has format version %d, and this release reads version %d", header.Version, recordingVersion)
	}
	return &Recording{Cluster: header.Cluster, Start: header.Start, lines: lines}, nil
}

// Messages yields the messages in order. An error is the last thing it yields.
// The checksum comes last, so trust nothing before the end is reached without one.
func (r *Recording) Messages() iter.Seq2[Message, error] {
	return func(yield func(Message, error) bool) {
		if err := r.read(yield); err != nil {
			yield(Message{}, err)
		}
	}
}

func (r *Recording) read(yield func(Message, error) bool) error {
	count, size := 0, int64(0)
	for ; r.lines.Scan(); count++ {
		if size += int64(len(r.lines.Bytes())) + 1; size > MaxRecordingBytes {
			return errRecordingTooLarge
		}
		var line recordingLine
		if err := json.Unmarshal(r.lines.Bytes(), &line); err != nil {
			return damaged(count, err)
		}
		switch {
		case line.Messages == nil && line.Sequence == 0:
			return damaged(count, errors.New("a message has no sequence"))
		case line.Messages == nil:
			if !yield(Message{Sequence: line.Sequence, Subject: line.Subject, Attributes: line.Attributes, Data: line.Data}, nil) {
				return nil
			}
		case *line.Messages != count || r.lines.Scan():
			return damaged(count, errors.New("its trailer does not match"))
		case r.lines.Err() != nil:
			return damaged(count, r.lines.Err())
		default:
			return nil
		}
	}
	if err := r.lines.Err(); err != nil {
		return damaged(count, err)
	}
	return damaged(count, errors.New("it has no trailer"))
}

func damaged(messages int, err error) error {
	return fmt.Errorf("the recording is cut short or damaged after %d messages: %w", messages, err)
}
