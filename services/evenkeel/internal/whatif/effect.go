package whatif

import (
	"maps"
	"math"
	"slices"

	"evenkeel.dev/evenkeel/pkg/events"
)

// Effect is what workloads add beyond what the cluster would do anyway.
type Effect struct {
	Workloads []Workload `json:"workloads"`
	Difference
	// AtMaximum is the difference once every autoscaler has reached its maximum.
	AtMaximum *Difference `json:"atMaximum,omitempty"`
	// Hooks are Helm's that an install does not run, such as tests. They are left out.
	Hooks []string `json:"hooksLeftOut,omitempty"`
	// Incomplete names what is not fully counted. Each has a problem in the plan.
	Incomplete []string `json:"incomplete,omitempty"`
}

// Workload is a workload's pods, before and after.
type Workload struct {
	Workload string `json:"workload"`
	From     int    `json:"from"`
	To       int    `json:"to"`
	// Max is its autoscaler's.
	Max int `json:"max,omitempty"`
	// Replaced says that the template has changed, so all the old pods give way.
	Replaced bool     `json:"replaced,omitempty"`
	Notes    []string `json:"notes,omitempty"`
}

func (w *Workload) note(text string) {
	if text != "" {
		w.Notes = append(w.Notes, text)
	}
}

// Difference is between two plans. A node that would have been removed, and now stays, counts as added.
type Difference struct {
	NodeGroups []GroupDelta `json:"nodeGroups"`
	Nodes      int          `json:"addedNodes"`
	// Price adds up the prices that are known.
	Price float64 `json:"addedHourlyPrice"`
	// Unplaced counts the further pods that get no node.
	Unplaced int `json:"unplacedPods"`
}

// GroupDelta is how many more nodes a group ends up with, or fewer if negative.
type GroupDelta struct {
	NodeGroup string  `json:"nodeGroup"`
	Nodes     int     `json:"addedNodes"`
	Price     float64 `json:"addedHourlyPrice,omitempty"`
}

// Compare returns the difference between the plans without and with the workloads.
func Compare(without, with *events.Plan) Difference {
	difference := Difference{NodeGroups: []GroupDelta{}}
	nodes, micros := map[string]int{}, map[string]float64{}
	tally := func(plan *events.Plan, sign int) {
		for _, up := range plan.ScaleUp {
			nodes[up.NodeGroup] += sign * (up.To - up.From)
			micros[up.NodeGroup] += float64(sign) * math.Round(up.Price*1e6)
		}
		for _, down := range plan.ScaleDown {
			nodes[down.NodeGroup] -= sign
			micros[down.NodeGroup] -= float64(sign) * math.Round(down.Saving*1e6)
		}
		for _, u := range plan.Unplaced {
			difference.Unplaced += sign * u.Count
		}
	}
	tally(with, 1)
	tally(without, -1)
	total := 0.0
	for _, group := range slices.Sorted(maps.Keys(nodes)) {
		if nodes[group] != 0 {
			difference.NodeGroups = append(difference.NodeGroups, GroupDelta{NodeGroup: group, Nodes: nodes[group], Price: micros[group] / 1e6})
			difference.Nodes += nodes[group]
			total += micros[group]
		}
	}
	difference.Price = total / 1e6
	return difference
}
