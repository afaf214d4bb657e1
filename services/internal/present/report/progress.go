package report

import (
	"context"
	"fmt"
	"io"
	"sync/atomic"
	"time"

	"evenkeel.dev/evenkeel/services/internal/service/async"
)

// Progress shows a terminal what long work is doing. Quick work shows nothing.
type Progress struct {
	step    atomic.Pointer[string]
	objects atomic.Int64
	// Stop erases the line. It may be called more than once.
	Stop func()
}

// StartProgress writes to w only if that is a terminal.
func StartProgress(w io.Writer) *Progress {
	p := &Progress{Stop: func() {}}
	p.Step("working")
	if isTerminal(w) {
		p.Stop = async.Start(context.Background(), func(ctx context.Context) { p.show(ctx, w) })
	}
	return p
}

// Step names what is done next.
func (p *Progress) Step(name string) {
	p.step.Store(&name)
	p.objects.Store(0)
}

// Count notes one more object of this step.
func (p *Progress) Count() { p.objects.Add(1) }

func (p *Progress) show(ctx context.Context, w io.Writer) {
	const erase = "\r\x1b[K"
	began := time.Now()
	defer fmt.Fprint(w, erase)
	for async.Sleep(ctx, time.Second) == nil {
		fmt.Fprintf(w, "%s%s (%s)", erase, *p.step.Load(), time.Since(began).Round(time.Second))
		if n := p.objects.Load(); n > 0 {
			fmt.Fprint(w, ": ", Count(int(n), "object"))
		}
		fmt.Fprint(w, "\r") // a log message then overwrites the line, instead of joining it
	}
}
