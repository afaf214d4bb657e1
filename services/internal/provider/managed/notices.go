package managed

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/service/async"
)

// noticeGrace is how long past its deadline a notice holds for a machine that is still there.
const noticeGrace = time.Hour

// gravity orders the kinds of notice, the mildest first.
var gravity = []events.NoticeKind{events.Rebalance, events.Maintenance, events.SpotInterruption}

// Graver returns the notice that matters more. Either may be zero.
func Graver(a, b events.Notice) events.Notice {
	if slices.Index(gravity, b.Kind) > slices.Index(gravity, a.Kind) || b.Kind == a.Kind && b.Deadline < a.Deadline {
		return b
	}
	return a
}

// Lapsed says whether the machine has outlived a notice, as it does a reboot.
func Lapsed(n events.Notice) bool {
	return n.Deadline != 0 && time.Since(n.Deadline.Std()) > noticeGrace
}

// notices are what a Notifier has said of the machines that exist.
type notices struct {
	mu        sync.Mutex
	byMachine map[string]events.Notice
	machines  map[string]bool
	err       error
}

func (n *notices) of(machine string) *events.Notice {
	n.mu.Lock()
	defer n.mu.Unlock()
	if notice, has := n.byMachine[machine]; has {
		return &notice
	}
	return nil
}

func (n *notices) failure() error {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.err
}

func (n *notices) exists(machine string) bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.machines[machine]
}

// keepFor forgets the notices of other machines than these groups'.
func (n *notices) keepFor(groups map[string]*polledGroup) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.machines = map[string]bool{}
	for _, g := range groups {
		for _, m := range g.members.value.Machines {
			n.machines[m.Name] = true
		}
	}
	maps.DeleteFunc(n.byMachine, func(machine string, notice events.Notice) bool { return !n.machines[machine] || Lapsed(notice) })
}

// add says whether anything has changed.
func (n *notices) add(heard map[string]events.Notice, err error) (changed bool) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.byMachine == nil {
		n.byMachine = map[string]events.Notice{}
	}
	changed, n.err = (err == nil) != (n.err == nil), err
	for machine, notice := range heard {
		graver := Graver(n.byMachine[machine], notice)
		changed, n.byMachine[machine] = changed || graver != n.byMachine[machine], graver
	}
	return changed
}

// followNotices signals each change, from when listening closes.
func (s *poller) followNotices(ctx context.Context, listening <-chan struct{}, changed chan<- struct{}) {
	cloud, notifies := s.cloud.(Notifier)
	select {
	case <-listening:
	case <-ctx.Done():
	}
	for notifies && ctx.Err() == nil {
		heard, err := cloud.Notices(ctx, s.notices.exists)
		if ctx.Err() != nil {
			return
		}
		if news := s.notices.add(heard, err); news {
			async.Signal(changed)
		}
		if err != nil {
			pause(ctx, s.timing.Active, err)
		}
	}
}
