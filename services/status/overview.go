package status

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/census"
	"evenkeel.dev/evenkeel/services/internal/decide/groups"
	"evenkeel.dev/evenkeel/services/internal/decide/reason"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
	"evenkeel.dev/evenkeel/services/internal/present/explain"
	"evenkeel.dev/evenkeel/services/internal/present/report"
)

// What the page shows of long lists.
const mostWorkloads, mostDisruptions = 50, 50

// overview is the whole page. It shares nothing with the fold that can change.
type overview struct {
	Heard   events.Time
	Notices []notice

	Nodes, Ready, Coming int
	Unready              []string
	Price                float64
	Unpriced             int
	// The charts are nil while the history is being read.
	NodeChart, PriceChart *chart
	Fullness              fullness

	Pending, Unplaced int
	Oldest            events.Time
	Workloads         []workload
	// MoreWorkloads has only the names of those beyond Workloads.
	MoreWorkloads []related
	Ahead         []ahead

	Groups int
	Sets   []set
	// Blockers leave out Unremarkable nodes, which are busy or in no group, and Unlisted ones, which the plan cut.
	Blockers               []blocker
	Unremarkable, Unlisted int
	// Savings is nil until a plan that looked at scale-down has been read.
	Savings         *savings
	Disruptions     []disruption
	MoreDisruptions int
	Timeline        decisions
}

type notice struct {
	Tone, Text string
}

// workload is one owner's pending pods.
type workload struct {
	Owner, Example  string
	Count, Unplaced int
	Since           events.Time
	Awaiting        bool
	Reasons         []events.Reason
}

// blocker is the nodes that one reason code keeps.
type blocker struct {
	Code  string
	Nodes []blocked
}

type blocked struct {
	Node string
	events.Reason
}

func describe(s *state.State, p past, now events.Time) *overview {
	last := cmp.Or(s.Plan, &events.Plan{})
	o := &overview{Heard: s.Heard, Nodes: len(s.Nodes), Groups: len(s.NodeGroups), Fullness: measure(s.Cluster)}
	o.Price, o.Unpriced = census.Price(s)
	members := groups.Members(s.Cluster, now)
	ready, registered := readyByGroup(members), map[string]int{}
	for _, m := range members {
		if m.Phase == groups.Ready {
			o.Ready++
		} else if m.Phase == groups.Unready && len(o.Unready) < mostLinks {
			o.Unready = append(o.Unready, m.Name)
		}
		if m.Phase != groups.Starting && m.Phase != groups.Leaving {
			registered[groupID(m)]++
		}
	}
	for id, g := range s.NodeGroups {
		o.Coming += max(g.Target-registered[id], 0)
	}
	if p.since != 0 {
		nodes, price := charts(s, p, now)
		o.NodeChart, o.PriceChart = &nodes, &price
	}
	o.Sets = sets(s, ready, now)
	o.notice(s, last)
	o.pending(s, last)
	o.staying(s, p.whole)
	o.Savings = savingsInReach(s, members, p.whole, last)
	o.Ahead = aheadOf(s, last)
	o.Disruptions = disruptionsOf(last)
	o.MoreDisruptions = len(last.Disruptions) - len(o.Disruptions)
	o.Timeline = listOrders(s, p, ready, decisions{})
	return o
}

func (o *overview) notice(s *state.State, last *events.Plan) {
	add := func(applies bool, tone, text string) {
		if applies {
			o.Notices = append(o.Notices, notice{tone, text})
		}
	}
	add(s.Plan == nil, "warn", "No plan has been published yet.")
	add(s.Settings.DryRun, "info", "This is a dry run: plans are made, and nothing is changed.")
	add(s.Pause.ScaleUp, "warn", "Scale-up is paused.")
	add(s.Pause.ScaleDown, "warn", "Scale-down is paused.")
	for _, problem := range last.Problems {
		add(problem.StopsScaleDown, "bad", "Scale-down is stopped by "+problem.Object+": "+problem.Message)
	}
	for _, problem := range last.Problems {
		add(!problem.StopsScaleDown, "warn", problem.Object+": "+problem.Message)
	}
	for _, warning := range last.Warnings {
		add(true, "info", warning.Message)
	}
}

// pending counts from the state, since a plan is published only when its reasons change.
func (o *overview) pending(s *state.State, last *events.Plan) {
	byOwner := map[string]*workload{}
	for _, pod := range census.Waiting(s.Cluster) {
		owner := census.Owner(&pod.Pod)
		w := byOwner[owner]
		if w == nil {
			w = &workload{Owner: owner, Example: pod.Name, Since: pod.Created}
			byOwner[owner] = w
		}
		// Plans place pods in the order of their names, so the last is the likeliest to be left over.
		w.Count, w.Since, w.Example = w.Count+1, min(w.Since, pod.Created), max(w.Example, pod.Name)
		o.Pending, o.Oldest = o.Pending+1, min(cmp.Or(o.Oldest, pod.Created), pod.Created)
	}
	for _, u := range last.Unplaced {
		if w := byOwner[u.Owner]; w != nil {
			w.Unplaced, w.Reasons = min(u.Count, w.Count), u.Reasons
			o.Unplaced += w.Unplaced
		}
	}
	for _, d := range last.Awaiting {
		if w := byOwner[d.Owner]; w != nil {
			w.Awaiting = true
		}
	}
	all := slices.SortedFunc(maps.Values(byOwner), func(a, b *workload) int {
		return cmp.Or(min(b.Unplaced, 1)-min(a.Unplaced, 1), cmp.Compare(a.Since, b.Since), strings.Compare(a.Owner, b.Owner))
	})
	var more []string
	for i, w := range all {
		if i < mostWorkloads {
			o.Workloads = append(o.Workloads, *w)
		} else {
			more = append(more, explain.About(w.Owner).Name)
		}
	}
	o.MoreWorkloads = linksTo(report.Count(len(more), "more workload"), "pod", more...)
}

func (o *overview) staying(s *state.State, whole *events.Plan) {
	if whole == nil {
		return
	}
	byCode := map[string]*blocker{}
	for _, node := range whole.Staying {
		if s.Nodes[node.Node] == nil {
			continue
		}
		if slices.ContainsFunc(node.Blockers, func(b events.Reason) bool { return b.Code == reason.Busy || b.Code == reason.Unmanaged }) {
			o.Unremarkable++
			continue
		}
		for _, why := range report.OnePerCode(node.Blockers) {
			c := cmp.Or(byCode[why.Code], &blocker{Code: why.Code})
			byCode[why.Code], c.Nodes = c, append(c.Nodes, blocked{node.Node, why})
		}
	}
	// A plan lists unremarkable nodes last, so once it has come to them the rest are such too.
	if cut := whole.StayingCount - len(whole.Staying); o.Unremarkable > 0 {
		o.Unremarkable += cut
	} else {
		o.Unlisted = cut
	}
	for _, c := range byCode {
		o.Blockers = append(o.Blockers, *c)
	}
	slices.SortFunc(o.Blockers, func(a, b blocker) int { return cmp.Or(len(b.Nodes)-len(a.Nodes), strings.Compare(a.Code, b.Code)) })
}
