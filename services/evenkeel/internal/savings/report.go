package savings

import (
	"cmp"
	"slices"

	"k8s.io/utils/ptr"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/cause"
	"evenkeel.dev/evenkeel/services/internal/decide/demand"
	"evenkeel.dev/evenkeel/services/internal/decide/fit"
	"evenkeel.dev/evenkeel/services/internal/decide/groups"
	"evenkeel.dev/evenkeel/services/internal/decide/list"
	"evenkeel.dev/evenkeel/services/internal/decide/reason"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
	"evenkeel.dev/evenkeel/services/internal/decide/supply"
	"evenkeel.dev/evenkeel/services/internal/present/explain"
	"evenkeel.dev/evenkeel/services/internal/present/report"
)

// Report is the output of `evenkeel savings`. Nodes without a price are in no sum of prices.
type Report struct {
	Time   events.Time `json:"time"`
	Before Bill        `json:"before"`
	// After is the last of Steps, node by node. On-demand nodes stay on-demand in it.
	After End    `json:"after"`
	Steps []Step `json:"steps"`
	// Spot is set if moving to spot would save more.
	Spot *Step `json:"spot,omitempty"`
	// LowerBound is the hourly price under which no packing of the same pods comes.
	LowerBound float64    `json:"lowerBound"`
	Obstacles  []Obstacle `json:"obstacles"`
	Unpriced   []string   `json:"unpriced"`
	// Pending counts the pods without a node, which are in neither bill.
	Pending  int              `json:"pendingPods,omitempty"`
	Problems []events.Problem `json:"problems"`
	Read     *report.Read     `json:"read,omitempty"`
}

// Bill is what a set of nodes costs, and how many of today's pods must be evicted to get there.
type Bill struct {
	Hourly      float64          `json:"hourlyPrice"`
	Monthly     float64          `json:"monthlyPrice"`
	Nodes       int              `json:"nodes"`
	Evictions   int              `json:"evictions"`
	Requested   events.Resources `json:"requested"`
	Allocatable events.Resources `json:"allocatable"`
}

// Step is the bill after a step and all those before it.
type Step struct {
	Name string `json:"name"`
	// Flags are what lets `run` take the step.
	Flags string `json:"flags,omitempty"`
	Bill
}

// The names of the steps.
const (
	RemoveIdle  = "remove-idle"
	Repack      = "repack"
	ChooseTypes = "choose-types"
	MoveToSpot  = "spot"
)

var titles = map[string]string{
	RemoveIdle: "Remove idle nodes", Repack: "Repack on today's groups", ChooseTypes: "Choose machine types", MoveToSpot: "Move to spot",
}

// End is the cluster after the last step.
type End struct {
	Bill
	Keep   []string   `json:"keep"`
	Remove []string   `json:"remove"`
	Add    []Addition `json:"add"`
	// Moves has the new node of each pod that is evicted and comes back.
	Moves map[string]string `json:"moves"`
}

// Addition is new nodes of one kind.
type Addition struct {
	// NodeGroup is empty if the group has yet to be created.
	NodeGroup   string `json:"nodeGroup,omitempty"`
	MachineType string `json:"machineType"`
	Zone        string `json:"zone"`
	Spot        bool   `json:"spot,omitempty"`
	Count       int    `json:"count"`
	// Price is that of one node.
	Price float64 `json:"hourlyPrice"`
	// Nodes are the names that Moves gives them.
	Nodes []string `json:"nodes"`
}

// Obstacle is the nodes that stay for one reason. A node can be in several.
type Obstacle struct {
	Code    string   `json:"code"`
	Example string   `json:"example"`
	Remedy  string   `json:"remedy,omitempty"`
	Pods    []string `json:"pods,omitempty"`
	Nodes   []string `json:"nodes"`
	// Hourly is the nodes' price, and AtStake how far that is above the lower bound for their pods.
	Hourly  float64 `json:"hourlyPrice"`
	AtStake float64 `json:"hourlyPriceAtStake"`
}

func newReport(today *layout, snapshot *events.Changes) *Report {
	r := &Report{Time: today.now, Before: billOf(today, today), Unpriced: []string{}}
	r.Pending = list.Count(snapshot.Pods, func(p events.Pod) bool { return p.Node == "" })
	for _, host := range today.state.Hosts {
		if priceOf(today.state.Cluster, host) == nil {
			r.Unpriced = append(r.Unpriced, host.Name)
		}
	}
	return r
}

func billOf(l, today *layout) Bill {
	price := l.price()
	b := Bill{
		Hourly: supply.Hourly(price), Monthly: supply.Hourly(price * report.HoursAMonth), Nodes: len(l.state.Hosts),
		Requested: events.Resources{}, Allocatable: events.Resources{},
	}
	for _, host := range list.Keep(l.state.Hosts, func(host state.Host) bool { return !host.Virtual }) {
		for name, amount := range host.Allocatable {
			if name == "cpu" || name == "memory" || groups.IsAccelerator(name) {
				b.Allocatable[name] += amount
				b.Requested[name] += host.Load.Requested.Of(name)
			}
		}
	}
	for name, pod := range today.state.Pods {
		after := l.state.Pods[name]
		if !pod.Daemon && !pod.Mirror && pod.GoneBy == 0 && (after == nil || after.Node != pod.Node) {
			b.Evictions++
		}
	}
	return b
}

func (r *Report) conclude(end, today *layout) {
	r.After = endOf(end, today)
	bound, fair := lowerBound(end)
	r.LowerBound, r.Obstacles = supply.Hourly(int64(bound)), obstaclesOf(end, fair)
}

func endOf(l, today *layout) End {
	end := End{Bill: billOf(l, today), Keep: []string{}, Remove: []string{}, Add: []Addition{}, Moves: map[string]string{}}
	for _, host := range today.state.Hosts {
		if l.state.Nodes[host.Name] != nil {
			end.Keep = append(end.Keep, host.Name)
		} else {
			end.Remove = append(end.Remove, host.Name)
		}
	}
	places := map[string]int{}
	for _, host := range list.Keep(l.state.Hosts, func(host state.Host) bool { return today.state.Nodes[host.Name] == nil }) {
		id := host.Machine.NodeGroup
		if _, known := places[id]; !known {
			add := Addition{MachineType: groups.MachineType(host.Labels), Zone: groups.Zone(host.Labels), Spot: groups.Spot(host.Labels)}
			if add.Price = supply.Hourly(ptr.Deref(priceOf(l.state.Cluster, host), 0)); today.state.NodeGroups[id] != nil {
				add.NodeGroup = id
			}
			places[id], end.Add = len(end.Add), append(end.Add, add)
		}
		add := &end.Add[places[id]]
		add.Count, add.Nodes = add.Count+1, append(add.Nodes, host.Name)
	}
	for name, pod := range today.state.Pods {
		if after := l.state.Pods[name]; after != nil && after.Node != pod.Node {
			end.Moves[name] = after.Node
		}
	}
	return end
}

// obstaclesOf lists what holds the end state's nodes, the dearest first.
func obstaclesOf(l *layout, fair map[string]float64) []Obstacle {
	preview := l.preview()
	movable, holds := sortOut(preview, l.state.Hosts, cause.Replacement)
	holds = append(holds, tiedPods(l, movable)...)
	prices := map[string]int64{}
	for _, host := range l.state.Hosts {
		prices[host.Name] = ptr.Deref(priceOf(l.state.Cluster, host), 0)
	}
	byCode := map[string][]hold{}
	for _, h := range holds {
		byCode[h.Code] = append(byCode[h.Code], h)
	}

	all := []Obstacle{}
	for code, holds := range byCode {
		first := holds[0]
		o := Obstacle{Code: code, Example: first.node + ": " + explain.Timeless(first.Reason), Remedy: explain.Remedy(code)}
		for _, h := range holds {
			if o.Nodes = append(o.Nodes, h.node); h.pod != "" {
				o.Pods = append(o.Pods, h.pod)
			}
		}
		slices.Sort(o.Pods)
		o.Nodes = slices.Compact(slices.Sorted(slices.Values(o.Nodes)))
		var price, atStake int64
		for _, node := range o.Nodes {
			price, atStake = price+prices[node], atStake+max(prices[node]-int64(fair[node]), 0)
		}
		o.Hourly, o.AtStake = supply.Hourly(price), supply.Hourly(atStake)
		all = append(all, o)
	}
	slices.SortFunc(all, func(a, b Obstacle) int { return cmp.Or(cmp.Compare(b.Hourly, a.Hourly), cmp.Compare(a.Code, b.Code)) })
	return all
}

// tiedPods finds the pods whose selectors, tolerations or volumes let them onto no other node, and into no group.
func tiedPods(l *layout, hosts []state.Host) (holds []hold) {
	c := l.state.Cluster
	world, others := fit.NewWorld(c), fit.Hosts(c)
	for _, t := range l.state.Grouping.Templates {
		others = append(others, fit.Node{Planned: true, Labels: t.Labels, Taints: t.Taints})
	}
	for _, host := range hosts {
		for _, pod := range slices.SortedFunc(slices.Values(host.Load.Pods), demand.ByName) {
			takes := func(n fit.Node) bool { return n.Name != host.Name && world.Class(pod).Accepts(&n) }
			if !pod.Daemon && !pod.Mirror && !slices.ContainsFunc(others, takes) {
				holds = append(holds, hold{reason.Because(reason.NoRoom, "pod %s may run on no other node", pod.Name), host.Name, pod.Name})
			}
		}
	}
	return holds
}
