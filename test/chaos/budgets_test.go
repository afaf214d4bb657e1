package chaos_test

import (
	"context"
	"encoding/json"
	"fmt"
	"path"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/test/harness"
)

const (
	mostAtOnce = 4
	// lateRequest is how long a fault can hold up an eviction that was sent before quiet hours.
	lateRequest = 30 * time.Second
)

// budgets allow a few nodes at once, one of the web pool and none of the held one. Two pools have quiet hours in odd minutes.
var budgets = fmt.Sprintf(`[{nodes: %d}, {nodes: 1, nodeGroups: [web]}, {nodes: 0, nodeGroups: [held]},
	{nodes: 0, nodeGroups: [web, tier-0, tier-1], reasons: [Drifted], schedule: "1-59/2 * * * *", duration: 1m}]`, mostAtOnce)

// sample is the cluster as the API server listed it at one moment.
type sample struct {
	at time.Time
	// orders are those of the nodes being drained, and down the lone Deployments without a ready pod.
	orders, down []string
}

type samples []sample

func (all *samples) take(ctx context.Context, c *harness.Cluster) {
	for ; ctx.Err() == nil; time.Sleep(300 * time.Millisecond) {
		nodes, nodesErr := c.Kube.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
		pods, podsErr := c.Kube.CoreV1().Pods(harness.Namespace).List(ctx, metav1.ListOptions{})
		if nodesErr != nil || podsErr != nil {
			continue // the API server is down
		}
		s := sample{at: time.Now()}
		for _, node := range nodes.Items {
			var mark struct{ Order string }
			if json.Unmarshal([]byte(node.Annotations["evenkeel.dev/drain"]), &mark) == nil {
				s.orders = append(s.orders, mark.Order)
			}
		}
		for _, app := range lonePools {
			if !slices.ContainsFunc(pods.Items, func(pod corev1.Pod) bool { return pod.Labels["app"] == app && serves(pod) }) {
				s.down = append(s.down, app)
			}
		}
		*all = append(*all, s)
	}
}

func serves(pod corev1.Pod) bool {
	return pod.DeletionTimestamp == nil && slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	})
}

// drain is an ordered one.
type drain struct {
	at                 time.Time
	node, group, cause string
}

func (d drain) budgeted() bool {
	return !slices.Contains([]string{"Overdue", "Repair", "Maintenance", "SpotInterruption"}, d.cause)
}

// quietAt says that quiet hours hold for the drain at a time.
func (d drain) quietAt(at time.Time) bool {
	covered := (d.group == web || strings.HasPrefix(d.group, "tier")) && (d.cause == "Drifted" || d.cause == "Expired")
	return d.budgeted() && d.group == "held" || covered && at.UTC().Minute()%2 == 1
}

// drainsOf is by order.
func drainsOf(h history) map[string]drain {
	all := map[string]drain{}
	for _, plan := range h.plans {
		for _, down := range plan.ScaleDown {
			all[down.Order] = drain{plan.Time.Std(), down.Node, path.Base(down.NodeGroup), down.Reasons[0].Code}
		}
	}
	return all
}

func (all samples) violations(h history) (found []string) {
	complain := func(format string, args ...any) { found = append(found, fmt.Sprintf(format, args...)) }
	drains := drainsOf(h)
	for _, d := range drains {
		if d.quietAt(d.at) {
			complain("quiet hours broken: by the order %+v", d)
		}
	}
	for _, e := range h.evictions {
		var last drain
		for _, d := range drains {
			if d.node == e.node && !d.at.After(e.at) && d.at.After(last.at) {
				last = d
			}
		}
		switch {
		case isProtected(e.pod):
			complain("protected pod evicted: %s", e.pod)
		case last.node == "":
			complain("no plan: for the eviction %+v", e)
		case last.quietAt(e.at) && last.quietAt(e.at.Add(-lateRequest)):
			complain("quiet hours broken: by the eviction %+v", e)
		}
	}
	for _, pod := range h.lostPods {
		complain("protected pod lost: %s", pod)
	}
	for _, s := range all {
		budgeted := slices.DeleteFunc(slices.Clone(s.orders), func(order string) bool { return !drains[order].budgeted() })
		ofWeb := slices.DeleteFunc(slices.Clone(budgeted), func(order string) bool { return drains[order].group != web })
		if len(budgeted) > mostAtOnce || len(ofWeb) > 1 {
			complain("budget broken: at %s by %v", s.at.Format(time.TimeOnly), budgeted)
		}
		if len(s.down) > 0 {
			complain("outage: at %s of %v", s.at.Format(time.TimeOnly), s.down)
		}
	}
	return slices.Compact(found)
}

func TestEachInvariantOfBudgetsCanFail(t *testing.T) {
	even := time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)
	ordered := func(at time.Time, group string, causes ...string) []*events.Plan {
		plan := &events.Plan{Time: events.At(at)}
		for i, cause := range causes {
			name := fmt.Sprint(i)
			down := events.ScaleDown{Order: name, Node: name, NodeGroup: group, Reasons: []events.Reason{{Code: cause}}}
			plan.ScaleDown = append(plan.ScaleDown, down)
		}
		return []*events.Plan{plan}
	}
	both, expired := sample{orders: []string{"0", "1"}}, ordered(even, web, "Expired")
	five := ordered(even, "care", slices.Repeat([]string{"Empty"}, 5)...)
	for _, test := range []struct {
		want string
		sample
		history
	}{
		{"", both, history{plans: ordered(even, web, "Expired", "Repair"), evictions: []eviction{{even, "web-x", "0"}}}},
		{"budget broken", both, history{plans: ordered(even, web, "Expired", "Empty")}},
		{"budget broken", sample{orders: strings.Fields("0 1 2 3 4")}, history{plans: five}},
		{"quiet hours broken", sample{}, history{plans: ordered(even, "held", "Empty", "Overdue")}},
		{"quiet hours broken", sample{}, history{plans: ordered(even.Add(time.Minute), web, "Expired")}},
		{"quiet hours broken", sample{}, history{plans: expired, evictions: []eviction{{even.Add(100 * time.Second), "web-x", "0"}}}},
		{"protected pod evicted", sample{}, history{plans: expired, evictions: []eviction{{even, "pinned-1-x", "0"}}}},
		{"protected pod lost", sample{}, history{lostPods: []string{"pinned-1-x"}}},
		{"no plan", sample{}, history{plans: expired, evictions: []eviction{{even, "web-x", "1"}}}},
		{"outage", sample{down: []string{"care"}}, history{}},
	} {
		found := samples{test.sample}.violations(test.history)
		if kind, _, _ := strings.Cut(strings.Join(found, ""), ":"); kind != test.want || len(found) > 1 {
			t.Errorf("got %q, want %q", found, test.want)
		}
	}
}
