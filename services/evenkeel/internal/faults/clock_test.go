package faults_test

import (
	"regexp"
	"strconv"
	"sync/atomic"
	"time"
)

// level is the sum of the faults that are under way.
type level struct{ sum atomic.Int64 }

func (l *level) raise(by int64, length time.Duration) {
	l.sum.Add(by)
	time.AfterFunc(length, func() { l.sum.Add(-by) })
}

func (l *level) held() bool { return l.sum.Load() != 0 }

// clock is how far one part's clock is ahead. All share the virtual one, so the times are changed where they leave or enter the part.
type clock struct{ level }

func (c *clock) offset() time.Duration { return time.Duration(c.sum.Load()) }

var (
	eventTime = regexp.MustCompile(`ce-time: (\S+)`)
	readyTime = regexp.MustCompile(`"lastTransitionTime":"([^"]+)"`)
	planTime  = regexp.MustCompile(`"time":(\d+)`)
)

// stamp puts into a field the time that its writer thinks it is.
func (c *clock) stamp(message []byte, field *regexp.Regexp) []byte {
	return c.rewrite(message, field, func(at string) string {
		return must(time.Parse(time.RFC3339Nano, at)).Add(c.offset()).Format(time.RFC3339Nano)
	})
}

// date makes a plan as old as it looks to its reader.
func (c *clock) date(message []byte) []byte {
	return c.rewrite(message, planTime, func(at string) string {
		return strconv.FormatInt(must(strconv.ParseInt(at, 10, 64))-c.offset().Milliseconds(), 10)
	})
}

func (c *clock) rewrite(message []byte, field *regexp.Regexp, shift func(string) string) []byte {
	if !c.held() {
		return message
	}
	at := field.FindSubmatchIndex(message)
	if at == nil {
		return message
	}
	return []byte(string(message[:at[2]]) + shift(string(message[at[2]:at[3]])) + string(message[at[3]:]))
}
