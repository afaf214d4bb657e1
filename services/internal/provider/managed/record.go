package managed

import (
	"maps"
	"slices"
	"time"
)

// remembered is how long the ledger keeps a write, so that a late failure can be traced to it.
const remembered = 15 * time.Minute

// placeholderRemembered is shorter than a back-off, since the next growth's placeholders may get the same names.
const placeholderRemembered = 3 * time.Minute

// record is what has lately been asked of the cloud for one group.
type record struct {
	Sizes    sizes              `json:"sizes,omitzero"`
	Growth   growth             `json:"growth,omitzero"`
	Removals map[string]removal `json:"removals,omitempty"` // by the machine's name
	// Creation and Deletion are of the whole pool.
	Creation request `json:"creation,omitzero"`
	Deletion request `json:"deletion,omitzero"`
}

// request is written before the cloud is called. Unless accepted, it may or may not have been carried out.
type request struct {
	At       time.Time `json:"at"`
	Accepted bool      `json:"accepted,omitempty"`
}

type removal struct {
	request
	Instance string `json:"instance,omitempty"`
	// Placeholder says that the machine may never have existed.
	Placeholder bool `json:"placeholder,omitempty"`
}

func (g live) removalOf(m Machine, q request) removal {
	return removal{q, m.Instance, g.HidesDeletions && m.Failure != ""}
}

// replaces says whether this is another machine than the one that had its name.
func (m Machine) replaces(instance string) bool {
	return m.Instance != "" && instance != "" && m.Instance != instance
}

// asked returns the request to delete this machine, or the zero one.
func (r *record) asked(m Machine) request {
	if noted := r.Removals[m.Name]; !m.replaces(noted.Instance) {
		return noted.request
	}
	return request{}
}

// pending says whether a request may have been carried out, although this read does not show it.
func (q request) pending(g live) bool {
	underWay := g.Busy || g.HidesDeletions && g.Size < g.Staying()
	return q.At.After(g.horizon) || underWay && !q.At.IsZero()
}

type growth struct {
	Growth
	request
	// Version is the group's before the growth.
	Version string `json:"version,omitempty"`
	// Shortfall says why To is less than was asked for.
	Shortfall string `json:"shortfall,omitempty"`
}

// sizes are where accepted writes have taken a group, and the range that they passed through.
type sizes struct {
	At   time.Time `json:"at"`
	Now  int       `json:"now"`
	Low  int       `json:"low"`
	High int       `json:"high"`
}

// explain says whether a size that was read may be a lagging one. Any other is someone else's doing.
func (s sizes) explain(size int, horizon time.Time) bool {
	return s.At.After(horizon) && s.Low <= size && size <= s.High
}

// failed says whether the cloud accepted the last growth, and then gave up on it.
func (r *record) failed(m Members) bool {
	return r.Growth.Accepted && m.Failure != "" && m.Version != r.Growth.Version
}

// stalledBy says whether a failed attempt was at the present size. The slack is for the cloud's clock, and for its answer's way.
func (r *record) stalledBy(s Stall) bool {
	const slack = 2 * time.Second
	return time.Since(s.At) < remembered && s.At.After(r.Growth.At.Add(-slack))
}

// correct adds to a read the accepted writes that it does not show yet. Those before the horizon it must show.
func (r *record) correct(m Members, horizon time.Time) Members {
	// A removal that follows a failed growth has started from the size that the failure left.
	undone := r.failed(m) && !r.Sizes.At.After(r.Growth.At)
	if r.Sizes.explain(m.Size, horizon) && !undone && !r.showsUnansweredRemoval(m) {
		m.Size = r.Sizes.Now
	}
	m.Machines = slices.Clone(m.Machines)
	for i, machine := range m.Machines {
		m.Machines[i].Deleting = machine.Deleting || r.asked(machine).Accepted
	}
	return m
}

// showsUnansweredRemoval says whether a read is newer than Sizes, which knows nothing of such a removal.
func (r *record) showsUnansweredRemoval(m Members) bool {
	for name, noted := range r.Removals {
		stays := func(machine Machine) bool { return machine.Name == name && !machine.Deleting }
		if !noted.Accepted && noted.At.After(r.Sizes.At) && !slices.ContainsFunc(m.Machines, stays) {
			return true
		}
	}
	return false
}

// resized notes an accepted write, made after this read, that leaves the group with a size.
func (r *record) resized(read Members, size int, now, horizon time.Time) {
	if !r.Sizes.explain(read.Size, horizon) {
		r.Sizes = sizes{Low: read.Size, High: read.Size}
	}
	r.Sizes = sizes{At: now, Now: size, Low: min(r.Sizes.Low, size), High: max(r.Sizes.High, size)}
}

// last is the time of the latest request.
func (r *record) last() time.Time {
	times := []time.Time{r.Sizes.At, r.Growth.At, r.Creation.At, r.Deletion.At}
	for _, noted := range r.Removals {
		times = append(times, noted.At)
	}
	return slices.MaxFunc(times, time.Time.Compare)
}

// forget drops what is too old, and says whether nothing is left.
func (r *record) forget(now time.Time) bool {
	old := func(at time.Time) bool { return now.Sub(at) > remembered }
	maps.DeleteFunc(r.Removals, func(_ string, noted removal) bool {
		return old(noted.At) || noted.Placeholder && now.Sub(noted.At) > placeholderRemembered
	})
	if old(r.Growth.At) {
		r.Growth = growth{}
	}
	return old(r.last())
}
