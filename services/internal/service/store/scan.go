package store

import (
	"time"

	"evenkeel.dev/evenkeel/pkg/events"
)

const (
	// minEventBytes is less than the headers of any event.
	minEventBytes = 256
	// maxLosses are listed one by one. The last takes in the rest.
	maxLosses = 100
)

// scan reads a log's blocks in order, and adds up what is missing between their whole records.
type scan struct {
	last record
	// unread counts the damaged bytes since last, and emptied says that an empty block lies there.
	unread  int
	emptied bool
	lost    []events.Loss
}

// salvage returns a block's whole records, and whether anything else in it was damage.
// NATS itself would drop all that follows the first bad byte.
func (s *scan) salvage(b block, data []byte, isLast bool) (whole []byte, damaged bool) {
	s.emptied = s.emptied || len(data) == 0 && !isLast
	whole = make([]byte, 0, len(data))
	skipped := 0
	for at := 0; at < len(data); {
		r, ok := b.read(data[at:])
		if !ok {
			at, skipped = at+1, skipped+1
			continue
		}
		s.unread, damaged, skipped = s.unread+skipped, damaged || skipped > 0, 0
		if !r.deletes {
			s.reach(r)
		}
		whole, at = append(whole, data[at:at+r.length]...), at+r.length
	}
	harmless := isLast && isUnfinished(data[len(data)-skipped:], s.last.sequence)
	if skipped > 0 && !harmless {
		s.unread, damaged = s.unread+skipped, true
	}
	return whole, damaged
}

func (s *scan) reach(next record) {
	switch {
	case s.last.sequence == 0:
		s.lose(s.unreadEvents(), next.nanoseconds)
	case (s.unread > 0 || s.emptied) && next.sequence > s.last.sequence:
		s.lose(int(next.sequence-s.last.sequence-1), next.nanoseconds)
	}
	s.last, s.unread, s.emptied = next, 0, false
}

// end returns a sequence that no event can have had. One that was used again would hide the loss from every reader.
func (s *scan) end(indexed index, now time.Time) (free uint64) {
	if s.last.sequence == 0 {
		s.lose(max(s.unreadEvents(), int(indexed.messages)), now.UnixNano())
		return uint64(now.UnixMicro()) // as in a new log
	}
	free = max(s.last.sequence+uint64(s.unreadEvents()), indexed.last) + 1
	s.lose(int(free-s.last.sequence-1), now.UnixNano())
	return free
}

func (s *scan) unreadEvents() int { return (s.unread + minEventBytes - 1) / minEventBytes }

func (s *scan) lose(count int, before int64) {
	loss := events.Loss{Before: events.At(time.Unix(0, before)), Events: count}
	if s.last.sequence > 0 {
		loss.After = events.At(time.Unix(0, s.last.nanoseconds))
	}
	switch {
	case count == 0:
	case len(s.lost) < maxLosses:
		s.lost = append(s.lost, loss)
	default:
		s.lost[maxLosses-1].Before, s.lost[maxLosses-1].Events = loss.Before, s.lost[maxLosses-1].Events+count
	}
}
