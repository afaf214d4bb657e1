package store

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"hash"
	"slices"

	"github.com/minio/highwayhash"
)

// A block file is a row of records, in little-endian:
// length(4) sequence(8) time(8) subjectLength(2) subject [headersLength(4) headers] payload checksum(8).
const (
	headBytes, checksumBytes = 22, 8
	// hasHeaders is a bit of the length, and the other two are bits of the sequence.
	hasHeaders, erased, tombstone = 1 << 31, 1 << 63, 1 << 62
	subjectPrefix                 = "evenkeel."
)

var le = binary.LittleEndian

// checksummer returns the hash with which NATS guards the file that a key names.
func checksummer(key string) hash.Hash {
	sum := sha256.Sum256([]byte(key))
	h, _ := highwayhash.New64(sum[:]) // it fails only for a key of another length
	return h
}

func checksum(h hash.Hash, parts ...[]byte) []byte {
	h.Reset()
	for _, part := range parts {
		h.Write(part)
	}
	return h.Sum(nil)
}

// block reads and writes the records of one file.
type block struct{ hash hash.Hash }

func newBlock(stream string, index int) block {
	return block{checksummer(fmt.Sprintf("%s-%d", stream, index))}
}

type record struct {
	length      int
	sequence    uint64
	nanoseconds int64
	// deletes says that the record only marks an earlier one as deleted.
	deletes bool
}

// read returns the record that data begins with, if that is whole and unharmed.
func (b block) read(data []byte) (r record, ok bool) {
	if len(data) < headBytes+checksumBytes {
		return r, false
	}
	length, subjectEnd := le.Uint32(data), headBytes+int(le.Uint16(data[20:]))
	content, end := subjectEnd, int(length&^hasHeaders)-checksumBytes
	if length&hasHeaders != 0 {
		content += 4
	}
	if content > end || end+checksumBytes > len(data) {
		return r, false
	}
	// Looking at the subject first spares a search through noise most of its hashing.
	subject := data[headBytes:subjectEnd]
	sequence := le.Uint64(data[4:])
	if sequence&(erased|tombstone) == 0 && !bytes.HasPrefix(subject, []byte(subjectPrefix)) {
		return r, false
	}
	if !bytes.Equal(checksum(b.hash, data[4:20], subject, data[content:end]), data[end:end+checksumBytes]) {
		return r, false
	}
	return record{end + checksumBytes, sequence &^ (erased | tombstone), int64(le.Uint64(data[12:])), sequence&tombstone != 0}, true
}

// isUnfinished says whether data is the beginning of the record after last: a write that was cut short, and so never acknowledged.
func isUnfinished(data []byte, last uint64) bool {
	return len(data) < headBytes+checksumBytes || int(le.Uint32(data)&^hasHeaders) > len(data) && le.Uint64(data[4:]) == last+1
}

func (b block) encode(sequence uint64, nanoseconds int64, subject string, headers, payload []byte) []byte {
	out := le.AppendUint32(nil, uint32(headBytes+len(subject)+4+len(headers)+len(payload)+checksumBytes)|hasHeaders)
	out = le.AppendUint64(le.AppendUint64(out, sequence), uint64(nanoseconds))
	sum := checksum(b.hash, out[4:20], []byte(subject), headers, payload)
	out = append(le.AppendUint16(out, uint16(len(subject))), subject...)
	return slices.Concat(le.AppendUint32(out, uint32(len(headers))), headers, payload, sum)
}

// index is what a stream held when its index.db was last written. It shows a block that has lost its end.
type index struct{ messages, last uint64 }

// readIndex returns the zero index for a damaged file.
func readIndex(stream string, data []byte) index {
	const versionBytes = 2
	end := len(data) - checksumBytes
	if end < versionBytes || !bytes.Equal(checksum(checksummer(stream), data[:end]), data[end:]) {
		return index{}
	}
	var numbers [5]uint64 // messages, bytes, first sequence, first time, last sequence
	in := bytes.NewReader(data[versionBytes:end])
	for i := range numbers {
		numbers[i], _ = binary.ReadUvarint(in) // the checksum has vouched for them
	}
	return index{messages: numbers[0], last: numbers[4]}
}
