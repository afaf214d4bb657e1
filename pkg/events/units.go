package events

import "time"

// Time is an instant in Unix milliseconds. Zero means "not set".
type Time int64

// At converts t, mapping the zero time to zero.
func At(t time.Time) Time {
	if t.IsZero() {
		return 0
	}
	return Time(t.UnixMilli())
}

// Std converts t to UTC, mapping zero to the zero time.
func (t Time) Std() time.Time {
	if t == 0 {
		return time.Time{}
	}
	return time.UnixMilli(int64(t)).UTC()
}

// Add returns t plus d.
func (t Time) Add(d time.Duration) Time { return t + Time(d.Milliseconds()) }

// Sub returns t minus u.
func (t Time) Sub(u Time) time.Duration { return time.Duration(t-u) * time.Millisecond }

// Resources maps Kubernetes resource names to amounts: millicores for "cpu",
// whole units (bytes, pods, devices) for the rest. Zero amounts are left out.
type Resources map[string]int64
