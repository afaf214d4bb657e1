// Package heap sets how far the heap may grow between two collections.
package heap

import (
	"context"
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
)

// The heap may grow by half between two collections, and always by leastHeadroom. Go lets it
// double, which wastes memory on a large cluster and collects all the time on a small one.
const (
	leastHeadroom             = 24 << 20
	leastPercent, mostPercent = 50, 400
	catchUpPercent            = 100
)

var catchingUp atomic.Bool

// Pace sets the headroom anew after each collection.
func Pace() {
	setHeadroom()
	// A cleanup runs once its object has been collected. The smallest objects share their allocation, and might never be.
	runtime.AddCleanup(new([32]byte), func(struct{}) { Pace() }, struct{}{})
}

// DoubleUntil lets the heap double until a service has read its log. Most of
// what it decodes is soon garbage, and each collection marks all the rest again.
func DoubleUntil(ctx context.Context, caughtUp func() bool) {
	catchingUp.Store(true)
	_ = wait.PollUntilContextCancel(ctx, 100*time.Millisecond, false, func(context.Context) (bool, error) { return caughtUp(), nil })
	catchingUp.Store(false)
	setHeadroom()
}

func setHeadroom() {
	if os.Getenv("GOGC") != "" {
		return
	}
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(live)
	least := uint64(leastPercent)
	if catchingUp.Load() {
		least = catchUpPercent
	}
	debug.SetGCPercent(int(min(max(100*leastHeadroom/max(live[0].Value.Uint64(), 1), least), mostPercent)))
}
