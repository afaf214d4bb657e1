package resume

import (
	"cmp"
	"slices"
	"time"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/cause"
	"evenkeel.dev/evenkeel/services/internal/decide/inventory"
	"evenkeel.dev/evenkeel/services/internal/decide/reason"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
)

// notices has each cause's words, and how long a node is taken to last if its notice does not say.
var notices = map[cause.Cause]struct {
	words string
	lasts time.Duration
}{
	cause.SpotInterruption: {"the cloud is reclaiming the spot machine", 2 * time.Minute},
	cause.Maintenance:      {"the cloud is about to stop the machine", 10 * time.Minute},
}

// beginNotices begins a disruption for each node with a new notice. Its pods then buy their nodes in this very plan.
func (u *Underway) beginNotices() (begun bool) {
	if !u.cluster.State.Settings.Repair.Notices {
		return false
	}
	for _, g := range u.cluster.Inventory.Groups {
		for _, n := range g.Nodes {
			why, notice := n.Notice(u.now)
			if notice == nil || n.Departing() || n.Disruption != nil && n.Disruption.Cause == why ||
				why == cause.Maintenance && u.protected(n) {
				continue
			}
			// A drain that has begun is as good, but one that waits for a replacement or for its turn is too slow.
			if n.Removal != nil && (n.Replacing() || n.Removal.Stage == state.Ordered) {
				u.callOff(n, reason.Because(string(why), "the cloud is about to stop it, so it is drained without waiting"))
			}
			if n.Removal == nil {
				u.beginNotice(n, why, notice)
				begun = true
			}
		}
	}
	return begun
}

// protected says that something on a node must not be lost, which it might not be in maintenance.
func (u *Underway) protected(n *inventory.Node) bool {
	judge := u.cluster.Judge
	holds := func(pod *state.Pod) bool { return len(judge.Blockers(pod)) > 0 }
	return n.Member.Pinned != "" || slices.ContainsFunc(u.cluster.State.PodsOn(n.Name), holds)
}

func (u *Underway) beginNotice(n *inventory.Node, why cause.Cause, notice *events.Notice) {
	d := u.cluster.Inventory.Begin(reason.Because(string(why), "%s", notices[why].words), u.now, n)
	if notice.Message != "" {
		d.Message += ": " + notice.Message
	}
	d.Deadline = cmp.Or(notice.Deadline, u.now.Add(notices[why].lasts))
	n.Group.Leaving++
	delete(u.Resting, n.Removal.Machine)
}
