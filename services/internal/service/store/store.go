// Package store repairs the files of a single NATS server that is not running.
//
// Left to itself, NATS ignores a stream whose meta files are damaged, and making that stream again
// erases it. It cuts a block off at the first bad byte, and uses the lost sequences again.
package store

import (
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats-server/v2/server"

	"evenkeel.dev/evenkeel/pkg/bus"
	"evenkeel.dev/evenkeel/pkg/events"
)

const (
	// publisher stands for the service in the subject of a repair.
	publisher   = "store"
	leaseStream = "KV_evenkeel-leases"
	indexFile   = "msgs/index.db"
)

// Repair mends the logs in a server's store_dir, and copies each damaged file to its folder "damaged" first.
// A log that was mended gets an event that says so. If outage is not empty, every log does, with that message.
func Repair(dir, outage string, logger *slog.Logger) error {
	folders, err := fs.Glob(os.DirFS(dir), "jetstream/*/streams/*")
	now := time.Now()
	aside := filepath.Join(dir, "damaged", now.UTC().Format("20060102T150405.000Z"))
	for _, folder := range folders {
		name := filepath.Base(folder)
		s := &stream{name: name, dir: filepath.Join(dir, folder), aside: filepath.Join(aside, name)}
		cluster, isLog := strings.CutPrefix(name, "evenkeel-")
		switch {
		case !s.isPlain():
		case isLog && bus.CheckName(cluster) == nil:
			err = errors.Join(err, s.repair(cluster, outage, now, logger))
		case name == leaseStream && !s.hasMeta():
			logger.Warn("the bucket of leases is damaged, and will be made again", "keptIn", s.aside)
			err = errors.Join(err, os.MkdirAll(filepath.Dir(s.aside), 0o700), os.Rename(s.dir, s.aside))
		}
	}
	if err != nil {
		return fmt.Errorf("repair the store in %s: %w", dir, err)
	}
	return nil
}

// stream is the folder of one.
type stream struct{ name, dir, aside string }

func (s *stream) path(file string) string { return filepath.Join(s.dir, file) }

// readOptional is for the small files that NATS does without if it cannot read them.
func (s *stream) readOptional(file string) []byte {
	data, _ := os.ReadFile(s.path(file))
	return data
}

func (s *stream) metaSum(meta []byte) []byte {
	return hex.AppendEncode(nil, checksum(checksummer(s.name), meta))
}

func (s *stream) hasMeta() bool {
	return slices.Equal(s.metaSum(s.readOptional(server.JetStreamMetaFile)), s.readOptional(server.JetStreamMetaFileSum))
}

// isPlain is false for a stream that its owner has had encrypted, compressed or replicated, whose files are laid out otherwise.
func (s *stream) isPlain() bool {
	var config server.StreamConfig
	_ = json.Unmarshal(s.readOptional(server.JetStreamMetaFile), &config) // damage is seen to later
	return s.readOptional(server.JetStreamMetaFileKey) == nil && config.Compression == server.NoCompression && config.Replicas <= 1
}

func (s *stream) blocks() (indexes []int, err error) {
	entries, err := os.ReadDir(s.path("msgs"))
	for _, entry := range entries {
		if index, err := strconv.Atoi(strings.TrimSuffix(entry.Name(), ".blk")); err == nil {
			indexes = append(indexes, index)
		}
	}
	slices.Sort(indexes)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return indexes, err
}

func blockFile(index int) string { return fmt.Sprintf("msgs/%d.blk", index) }

// repair writes its event before it mends anything, so that a crash half-way hides no loss.
func (s *stream) repair(cluster, outage string, now time.Time, logger *slog.Logger) error {
	blocks, err := s.blocks()
	if err != nil {
		return err
	}
	var found scan
	var damaged []string
	var untidy []int
	for i, index := range blocks {
		data, err := os.ReadFile(s.path(blockFile(index)))
		if err != nil {
			return err
		}
		whole, harmed := found.salvage(newBlock(s.name, index), data, i == len(blocks)-1)
		if harmed {
			damaged = append(damaged, blockFile(index))
		}
		if len(whole) < len(data) || len(data) == 0 {
			untidy = append(untidy, index)
		}
	}
	free := found.end(readIndex(s.name, s.readOptional(indexFile)), now)
	hasMeta := s.hasMeta()
	if !hasMeta {
		damaged = append(damaged, server.JetStreamMetaFile, server.JetStreamMetaFileSum)
	}
	if len(damaged)+len(found.lost) == 0 && outage == "" {
		return nil
	}
	report := &events.Repair{Message: describe(outage, damaged, found.lost), Lost: found.lost}
	if len(damaged) > 0 {
		report.KeptIn = s.aside
	}
	if err := s.keepAside(damaged); err != nil {
		return err
	}
	if err := s.append(slices.Max(append(blocks, 0))+1, free, cluster, report, now); err != nil {
		return err
	}
	logger.Warn("repairing the log", "cluster", cluster, "cause", report.Message,
		"lostEventsAtMost", report.LostEvents(), "keptIn", report.KeptIn)
	for _, loss := range report.Lost {
		logger.Warn("events are lost", "cluster", cluster, "atMost", loss.Events, "after", loss.After.Std(), "before", loss.Before.Std())
	}
	if !hasMeta {
		err = s.writeMeta(cluster, now)
	}
	for _, index := range untidy {
		err = errors.Join(err, s.rewrite(index))
	}
	return err
}

func describe(outage string, damaged []string, lost []events.Loss) string {
	const mostFiles = 10
	var causes []string
	if outage != "" {
		causes = append(causes, outage)
	}
	if len(damaged) > 0 {
		causes = append(causes, "damaged files: "+strings.Join(damaged[:min(len(damaged), mostFiles)], ", "))
	} else if len(lost) > 0 {
		causes = append(causes, "a file of events was cut short or is gone")
	}
	return strings.Join(causes, "; ")
}

func (s *stream) keepAside(files []string) error {
	for _, file := range files {
		data, err := os.ReadFile(s.path(file))
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err == nil {
			err = writeFile(filepath.Join(s.aside, file), data)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// append puts an event in a new block, and has NATS build its index anew.
func (s *stream) append(index int, sequence uint64, cluster string, report *events.Repair, now time.Time) error {
	e, err := events.Encode(report, fmt.Sprint("repair-", sequence), "/evenkeel/"+cluster+"/"+publisher, now)
	if err != nil {
		return err
	}
	headers := fmt.Appendf(nil, "NATS/1.0\r\nce-specversion: %s\r\nce-id: %s\r\nce-source: %s\r\nce-type: %s\r\n"+
		"ce-time: %s\r\nce-datacontenttype: %s\r\n\r\n",
		e.SpecVersion(), e.ID(), e.Source(), e.Type(), now.UTC().Format(time.RFC3339Nano), e.DataContentType())
	encoded := newBlock(s.name, index).encode(sequence, now.UnixNano(), bus.Subject(cluster, publisher, report.Kind()), headers, e.Data())
	if err := writeFile(s.path(blockFile(index)), encoded); err != nil {
		return err
	}
	return os.RemoveAll(s.path(indexFile))
}

// writeMeta gives no first sequence, before which NATS would purge.
func (s *stream) writeMeta(cluster string, now time.Time) error {
	meta, err := json.Marshal(server.FileStreamInfo{Created: now.UTC(), StreamConfig: server.StreamConfig{
		Name: s.name, Subjects: []string{bus.Subject(cluster, "*", "*")}, Storage: server.FileStorage, Replicas: 1, Discard: server.DiscardNew,
	}})
	if err != nil {
		return err
	}
	return errors.Join(writeFile(s.path(server.JetStreamMetaFile), meta), writeFile(s.path(server.JetStreamMetaFileSum), s.metaSum(meta)))
}

// rewrite reads the block again, since all the damaged ones together may not fit in memory.
func (s *stream) rewrite(index int) error {
	path := s.path(blockFile(index))
	data, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	whole, _ := new(scan).salvage(newBlock(s.name, index), data, false)
	if len(whole) == 0 {
		return os.Remove(path)
	}
	return writeFile(path, whole)
}

// writeFile replaces a file whole or not at all.
func writeFile(path string, data []byte) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	file, err := os.CreateTemp(filepath.Dir(path), "repair-*.tmp")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	_, err = file.Write(data)
	if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
		return err
	}
	return os.Rename(file.Name(), path)
}
