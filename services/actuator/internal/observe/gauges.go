package observe

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/census"
	"evenkeel.dev/evenkeel/services/internal/decide/groups"
	"evenkeel.dev/evenkeel/services/internal/decide/reason"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
)

// theirs begins Cluster Autoscaler's names, and ours our own.
const theirs, ours = "cluster_autoscaler_", "evenkeel_"

type gauge struct{ name, label, help string }

var gauges []*gauge

func newGauge(name, label, help string) *gauge {
	gauges = append(gauges, &gauge{name, label, help})
	return gauges[len(gauges)-1]
}

var (
	safeGauge        = newGauge(theirs+"cluster_safe_to_autoscale", "", "0 while too many nodes are unready")
	nodesGauge       = newGauge(theirs+"nodes_count", "state", "Nodes, and machines that have none")
	groupsGauge      = newGauge(theirs+"node_groups_count", "node_group_type", "Node groups")
	pendingGauge     = newGauge(theirs+"unschedulable_pods_count", "type", "Pods without a node")
	maxNodesGauge    = newGauge(theirs+"max_nodes_count", "", "Most nodes that the limits allow")
	coresGauge       = newGauge(theirs+"cluster_cpu_current_cores", "", "Cores of all nodes")
	memoryGauge      = newGauge(theirs+"cluster_memory_current_bytes", "", "Memory of all nodes")
	coreLimitGauge   = newGauge(theirs+"cpu_limits_cores", "direction", "Bounds of --cores-total")
	memoryLimitGauge = newGauge(theirs+"memory_limits_bytes", "direction", "Bounds of --memory-total")
	activityGauge    = newGauge(theirs+"last_activity", "activity", "Unix time of the last activity")
	unneededGauge    = newGauge(theirs+"unneeded_nodes_count", "", "Nodes that will go once their timers end")
	unremovableGauge = newGauge(theirs+"unremovable_nodes_count", "reason", "Nodes that stay")
	coolDownGauge    = newGauge(theirs+"scale_down_in_cooldown", "", "1 while a cool-down holds a node")
	deletionsGauge   = newGauge(theirs+"pending_node_deletions", "", "Nodes that are being drained or deleted")
	groupMinGauge    = newGauge(theirs+"node_group_min_count", "node_group", "Minimum size of a group")
	groupMaxGauge    = newGauge(theirs+"node_group_max_count", "node_group", "Maximum size of a group")
	groupTargetGauge = newGauge(theirs+"node_group_target_count", "node_group", "Target size of a group")
	groupHealthGauge = newGauge(theirs+"node_group_healthiness", "node_group", "0 while too many of a group's nodes are unready")
	backoffGauge     = newGauge(theirs+"node_group_backoff_status", "node_group", "1 while a group is backed off")

	oldestGauge     = newGauge(ours+"oldest_pending_pod_seconds", "", "Age of the oldest pod that the scheduler has refused")
	unplacedGauge   = newGauge(ours+"unplaced_pods", "reason", "Pending pods for which no node is coming")
	silenceGauge    = newGauge(ours+"watcher_silence_seconds", "", "Time since the watcher was last heard")
	zoneGauge       = newGauge(ours+"zone_nodes", "zone", "Registered nodes")
	skewGauge       = newGauge(ours+"zone_skew_nodes", "similar_set", "Largest zone minus smallest, among similar groups")
	nearMissesGauge = newGauge(ours+"near_misses", "", "Pairs of groups that only labels keep apart")
	priceGauge      = newGauge(ours+"hourly_price", "", "Price of the groups at their target sizes")
	unpricedGauge   = newGauge(ours+"unpriced_nodes", "", "Nodes of groups without a price")
	pausedGauge     = newGauge(ours+"paused", "direction", "1 while scaling is paused")
	problemsGauge   = newGauge(ours+"problems", "stops_scale_down", "Objects that cannot be read or used")
)

// sample is one series of a gauge.
type sample struct {
	gauge *gauge
	key   string
	value float64
	// since, if set, makes the value an age, which grows between readings.
	since events.Time
}

func (s sample) at(now time.Time) float64 {
	if s.since != 0 {
		return max(events.At(now).Sub(s.since).Seconds(), 0)
	}
	return s.value
}

// labelled leaves the cluster off Cluster Autoscaler's names, where it would hide the label that Prometheus adds.
func (s sample) labelled(cluster attribute.KeyValue) metric.MeasurementOption {
	var labels []attribute.KeyValue
	if strings.HasPrefix(s.gauge.name, ours) {
		labels = append(labels, cluster)
	}
	if s.gauge.label != "" {
		labels = append(labels, attribute.String(s.gauge.label, s.key))
	}
	return metric.WithAttributes(labels...)
}

type reading []sample

func (r *reading) set(g *gauge, key string, value float64) {
	*r = append(*r, sample{gauge: g, key: key, value: value})
}

func (r *reading) count(g *gauge, key string, n int) { r.set(g, key, float64(n)) }

func (r *reading) counts(g *gauge, counts map[string]int) {
	for key, n := range counts {
		r.count(g, key, n)
	}
}

func (r *reading) flag(g *gauge, key string, on bool) {
	if on {
		r.set(g, key, 1)
	} else {
		r.set(g, key, 0)
	}
}

// read takes the gauges. lastSearch is the last plan that looked for nodes to remove, or nil.
func read(s *state.State, lastSearch *events.Plan, lastUp, lastDown events.Time, now time.Time) *reading {
	r := &reading{{gauge: silenceGauge, since: s.Heard}}
	plan := cmp.Or(s.Plan, &events.Plan{})
	r.health(describe(s, nil, nil, now))
	r.capacity(s)
	r.groups(s)
	r.pods(s, plan)
	r.staying(s, lastSearch, events.At(now))
	for activity, at := range map[string]events.Time{"main": s.Heard, "autoscaling": plan.Time, "scaleUp": lastUp, "scaleDown": lastDown} {
		if at != 0 {
			r.set(activityGauge, activity, float64(at.Std().Unix()))
		}
	}
	r.flag(pausedGauge, "up", s.Pause.ScaleUp)
	r.flag(pausedGauge, "down", s.Pause.ScaleDown)
	problems := map[string]int{"true": 0, "false": len(cmp.Or(s.Grouping, &events.Grouping{}).Problems)}
	for _, problem := range s.Problems {
		problems[strconv.FormatBool(problem.StopsScaleDown)]++
	}
	r.counts(problemsGauge, problems)
	return r
}

// health repeats the status ConfigMap's counts, so that the two cannot disagree.
func (r *reading) health(all *status) {
	health := all.ClusterWide.Health
	registered := health.NodeCounts.Registered
	r.flag(safeGauge, "", health.Status != unhealthy)
	r.count(deletionsGauge, "", registered.BeingDeleted)
	r.counts(nodesGauge, map[string]int{
		"ready": registered.Ready, "unready": registered.Unready.Total, "notStarted": registered.NotStarted, "suspended": registered.Suspended,
		"unregistered": health.NodeCounts.Unregistered, "longUnregistered": health.NodeCounts.LongUnregistered,
	})
	for _, g := range all.NodeGroups {
		r.flag(groupHealthGauge, g.Name, g.Health.Status != unhealthy)
		r.flag(backoffGauge, g.Name, g.ScaleUp.Backoff.ErrorCode != "")
	}
}

func (r *reading) capacity(s *state.State) {
	var millicores, bytes int64
	zones := map[string]int{}
	for _, n := range s.Hosts {
		if !n.Virtual {
			millicores, bytes = millicores+n.Capacity["cpu"], bytes+n.Capacity["memory"]
			zones[groups.ZoneOf(n)]++
		}
	}
	r.counts(zoneGauge, zones)
	r.set(coresGauge, "", float64(millicores)/1000)
	r.set(memoryGauge, "", float64(bytes))
	limits := s.Settings.Limits
	r.set(coreLimitGauge, "minimum", float64(limits.Cores.Min))
	r.set(coreLimitGauge, "maximum", float64(limits.Cores.Max))
	r.set(memoryLimitGauge, "minimum", float64(limits.MemoryGiB.Min)*(1<<30))
	r.set(memoryLimitGauge, "maximum", float64(limits.MemoryGiB.Max)*(1<<30))
}

func (r *reading) groups(s *state.State) {
	most := 0
	for id, g := range s.NodeGroups {
		most += g.Max
		r.count(groupMinGauge, id, g.Min)
		r.count(groupMaxGauge, id, g.Max)
		r.count(groupTargetGauge, id, g.Target)
	}
	r.count(groupsGauge, "autoscaled", len(s.NodeGroups))
	r.count(maxNodesGauge, "", min(most, cmp.Or(s.Settings.Limits.Nodes, most)))
	for _, set := range census.Sets(s) {
		if len(set) > 1 {
			r.count(skewGauge, set[0].ID, set.Skew())
		}
	}
	r.count(nearMissesGauge, "", len(cmp.Or(s.Grouping, &events.Grouping{}).NearMisses))
	price, unpriced := census.Price(s)
	r.set(priceGauge, "", price)
	r.count(unpricedGauge, "", unpriced)
}

func (r *reading) pods(s *state.State, plan *events.Plan) {
	var oldest events.Time
	refused, waiting := 0, census.Waiting(s.Cluster)
	for _, pod := range waiting {
		if pod.Refused {
			refused++
			// An expendable pod is meant to wait, and must not set off an alert.
			if pod.Created != 0 && !s.Expendable(pod.Spec) {
				oldest = min(cmp.Or(oldest, pod.Created), pod.Created)
			}
		}
	}
	r.counts(pendingGauge, map[string]int{"unschedulable": refused, "scheduler_unprocessed": len(waiting) - refused})
	*r = append(*r, sample{gauge: oldestGauge, since: oldest})
	unplaced := map[string]int{}
	for _, u := range plan.Unplaced {
		code := "Other"
		if len(u.Reasons) > 0 {
			code = u.Reasons[0].Code
		}
		unplaced[code] += u.Count
	}
	r.counts(unplacedGauge, unplaced)
}

// unremovable gives Cluster Autoscaler's numbers, in the order in which it checks for them.
var unremovable = []struct {
	number string
	codes  []string
}{
	{"1", []string{reason.Pinned}},
	{"11", []string{reason.Busy}},
	{"6", []string{reason.AtMinimum}},
	{"15", []string{
		reason.NotSafe, reason.OnCompletion, reason.NoController, reason.FewReplicas,
		reason.JobWouldFail, reason.NoRestart, reason.SystemPod, reason.LocalStorage, reason.Budget,
	}},
	{"14", []string{reason.NoRoom}},
	{"4", []string{reason.TooRecent}},
}

func (r *reading) staying(s *state.State, plan *events.Plan, now events.Time) {
	r.count(unneededGauge, "", len(s.Memory.Unneeded))
	if plan == nil {
		return
	}
	counts, cooling := map[string]int{}, false
	coolsDown := func(b events.Reason) bool { return b.Code == reason.CoolDown && b.Until > now }
	for _, alike := range plan.StayingByCodes {
		counts[unremovableNumber(alike.Codes)] += alike.Count
	}
	for _, node := range plan.Staying {
		if plan.StayingByCodes == nil { // nothing was cut
			counts[unremovableNumber(node.Codes())]++
		}
		cooling = cooling || slices.ContainsFunc(node.Blockers, coolsDown)
	}
	r.counts(unremovableGauge, counts)
	r.flag(coolDownGauge, "", cooling)
}

func unremovableNumber(codes []string) string {
	for _, kind := range unremovable {
		if slices.ContainsFunc(codes, func(code string) bool { return slices.Contains(kind.codes, code) }) {
			return kind.number
		}
	}
	return "0"
}
