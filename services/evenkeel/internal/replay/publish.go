package replay

import (
	"context"
	"fmt"
	"io"
	"slices"
	"time"

	"evenkeel.dev/evenkeel/pkg/bus"
	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/service"
)

const replica = "replay"

// Publisher plays a recording's services on a bus, so that another can be tested alone.
type Publisher struct {
	Link service.Link
	// Without names the services whose events are left out.
	Without []string
	// Speed is how many times faster than recorded to publish; 0 does not wait at all.
	Speed float64

	stream       *bus.Stream
	writers      map[string]*bus.Writer
	firstChunk   uint64
	began, epoch time.Time
	published    int
}

// Publish appends the recording's events as new ones, and returns their number.
// It refuses a log that a real watcher has written to.
func (p *Publisher) Publish(ctx context.Context, file io.ReadSeeker) (int, error) {
	// Damage shows only at the end of a file, and nothing can be taken back.
	err := each(ctx, file, func(*bus.Recording, bus.Message) error { return nil })
	if err != nil {
		return 0, err
	}
	if p.stream, err = p.Link.Create(ctx); err != nil {
		return 0, err
	}
	last, err := p.stream.Last(ctx, "watcher", events.KindClaim)
	if err != nil {
		return 0, err
	}
	body, _ := last.Body() // a claim that cannot be read is not ours
	if claim, ok := body.(*events.Claim); last.Sequence > 0 && (!ok || claim.Replica != replica) {
		return 0, fmt.Errorf("cluster %s has a watcher's log; publish under another --cluster-name", p.Link.Cluster)
	}
	p.writers = map[string]*bus.Writer{}
	err = each(ctx, file, func(recording *bus.Recording, m bus.Message) error {
		if m.Sequence >= recording.Start {
			p.wait(ctx, m.Time())
		}
		return p.send(ctx, m)
	})
	return p.published, err
}

func (p *Publisher) wait(ctx context.Context, recorded time.Time) {
	if p.Speed == 0 || recorded.IsZero() {
		return
	}
	if p.began.IsZero() {
		p.began, p.epoch = time.Now(), recorded
	}
	select {
	case <-ctx.Done():
	case <-time.After(time.Duration(float64(recorded.Sub(p.epoch))/p.Speed) - time.Since(p.began)):
	}
}

func (p *Publisher) send(ctx context.Context, m bus.Message) (err error) {
	name := m.Service()
	body, _ := m.Body() // what this release cannot decode, it cannot publish
	if body == nil || body.Kind() == events.KindClaim || slices.Contains(p.Without, name) {
		return nil
	}
	if p.writers[name] == nil {
		if p.writers[name], err = p.stream.Claim(ctx, name, replica); err != nil {
			return err
		}
	}
	if end, ok := body.(*events.SnapshotEnd); ok {
		end.FirstSequence = p.firstChunk
	}
	sequence, err := p.writers[name].Publish(ctx, body)
	if err != nil {
		return fmt.Errorf("event %d: %w", m.Sequence, err)
	}
	if chunk, ok := body.(*events.SnapshotChunk); ok && chunk.Index == 0 {
		p.firstChunk = sequence
	}
	p.published++
	return nil
}
