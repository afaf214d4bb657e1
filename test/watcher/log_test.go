package watcher_test

import (
	"errors"
	"fmt"
	"slices"
	"testing"

	"evenkeel.dev/evenkeel/pkg/bus"
	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/test/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

// log reads what the watcher says, as any subscriber would.
type log struct {
	*harness.Cluster
	conn *bus.Conn
}

func follow(c *harness.Cluster) log {
	conn, err := bus.Connect(c.NATSURL())
	c.Must(err)
	c.T.Cleanup(conn.Close)
	return log{c, conn}
}

// batches returns the chunks of snapshots and the changes, in order.
func (l log) batches() (all []events.Changes) {
	stream, err := l.conn.Open(l.T.Context(), "default")
	if errors.Is(err, bus.ErrNoLog) {
		return nil
	}
	l.Must(err)
	for message, err := range stream.Read(l.T.Context(), bus.Query{}) {
		l.Must(err)
		body, err := message.Body()
		l.Must(err)
		switch b := body.(type) {
		case *events.Changes:
			all = append(all, *b)
		case *events.SnapshotChunk:
			all = append(all, b.Objects)
		}
	}
	return all
}

// await returns the first batch that matches, and its place.
func (l log) await(what string, matches func(events.Changes) bool) (found events.Changes, index int) {
	l.T.Helper()
	l.Eventually("the log has "+what, func() error {
		all := l.batches()
		if index = slices.IndexFunc(all, matches); index < 0 {
			return fmt.Errorf("it has only %+v", all)
		}
		found = all[index]
		return nil
	})
	return found, index
}

func (l log) snapshot() events.Changes {
	l.T.Helper()
	found, _ := l.await("a snapshot", func(c events.Changes) bool { return c.Settings != nil })
	return found
}

func (l log) awaitRemoval(field, key string) (found events.Changes, index int) {
	l.T.Helper()
	return l.await("the removal of "+key, func(c events.Changes) bool {
		return slices.Contains(c.Removed, events.Ref{Field: field, Key: key})
	})
}

func stopsScaleDown(object string) func(events.Changes) bool {
	return func(c events.Changes) bool {
		return slices.ContainsFunc(c.Problems, func(p events.Problem) bool { return p.Object == object && p.StopsScaleDown })
	}
}
