package backtest

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/evenkeel/internal/history"
	"evenkeel.dev/evenkeel/services/internal/decide/groups"
	"evenkeel.dev/evenkeel/services/internal/decide/list"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
	"evenkeel.dev/evenkeel/services/internal/simulate"
)

// player is one run of a script.
type player struct {
	*simulate.Simulation
	script *script
	flags  Flags
}

// cue is something that the script has happen.
type cue = timed[func()]

// A recording of up to shortRecording is played with several seeds. In a longer one, chance evens out by itself.
const shortRecording, seeds = 15 * time.Minute, 7

// playTypical returns the run with the median of evictions, which depend most on the scheduler's chance choices.
func playTypical(s *script, flags Flags, progress func(percent int)) *history.Tally {
	runs := make([]*history.Tally, 1)
	if s.tally.To.Sub(s.tally.From) <= shortRecording {
		runs = make([]*history.Tally, seeds)
	}
	for i := range runs {
		runs[i] = play(s, flags, uint64(i+1), func(percent int) { progress((100*i + percent) / len(runs)) })
	}
	slices.SortStableFunc(runs, func(a, b *history.Tally) int { return a.Totals().Evictions - b.Totals().Evictions })
	return runs[len(runs)/2]
}

func play(s *script, flags Flags, seed uint64, progress func(percent int)) *history.Tally {
	p := &player{Simulation: simulate.New(s.tally.From, seed), script: s, flags: flags}
	p.Workloads.StartTime, p.Workloads.StopTime = median(s.load.starts, 0), median(s.load.stops, 0)
	if s.grouping != nil {
		p.Publish(withoutDevices(*s.grouping))
	}
	p.Publish(&events.Changes{Settings: flags.over(s.settings)})
	for _, objects := range s.opening {
		p.change(objects)
	}
	cues := slices.Concat(p.openCloud(), p.openLoad())
	for _, c := range s.changes {
		cues = append(cues, cue{c.at, func() { p.change(c.what) }})
	}
	slices.SortStableFunc(cues, func(a, b cue) int { return cmp.Compare(a.at, b.at) })

	p.Publish(groups.Compute(p.State, p.Now))
	tally := history.NewTally(p.State, p.Now)
	p.Follow(func(body events.Body) { tally.Add(p.State, body, p.Now) })
	autoscaler := simulate.NewAutoscaler(p.Simulation)
	from, to := s.tally.From, s.tally.To
	autoscaler.SearchPause = min(to.Sub(from)/mostSearches, longestSearchPause)
	for percent := range events.Time(100) {
		progress(int(percent))
		autoscaler.PlanTime = time.Duration(len(p.Nodes)) * planTimePerNode
		until := from + (to-from)*(percent+1)/100
		for ; len(cues) > 0 && cues[0].at <= until; cues = cues[1:] {
			// Cues of one instant come together, as they did.
			if cues[0].at > p.Now {
				p.Run(cues[0].at.Sub(p.Now))
			}
			cues[0].what()
		}
		p.Run(until.Sub(p.Now))
	}
	tally.Add(p.State, &events.Heartbeat{}, to)
	return tally
}

const (
	planTimePerNode = 200 * time.Microsecond
	// A long run searches for nodes to remove less often than a planner would, and so finds an idle one a little late.
	mostSearches, longestSearchPause = 1500, time.Minute
)

// change publishes the recording's other objects. The simulation keeps the accounts of budgets and Deployments itself.
func (p *player) change(recorded *events.Changes) {
	c := *recorded
	if c.Settings != nil {
		c.Settings = p.flags.over(*c.Settings)
	}
	c.Budgets, c.Deployments = slices.Clone(c.Budgets), slices.Clone(c.Deployments)
	for i, b := range c.Budgets {
		if c.Budgets[i].Allowed = p.script.budgets[b.Name]; p.Budgets[b.Name] != nil {
			c.Budgets[i].Allowed = p.Budgets[b.Name].Allowed
		}
	}
	for i, d := range c.Deployments {
		if c.Deployments[i].Spare = p.script.deployments[d.Name]; p.Deployments[d.Name] != nil {
			c.Deployments[i].Spare = p.Deployments[d.Name].Spare
		}
	}
	added := slices.ContainsFunc(c.DaemonSets, func(d events.DaemonSet) bool { return p.DaemonSets[d.Name] == nil })
	if p.Publish(&c); added {
		for _, name := range slices.Sorted(maps.Keys(p.Nodes)) {
			p.Workloads.StartDaemons(name)
		}
	}
}

// openLoad publishes the first pods, and returns the cues for the rest.
func (p *player) openLoad() (cues []cue) {
	first := &events.Changes{}
	for _, r := range p.script.load.opening {
		pod := r.pod
		if p.Nodes[pod.Node] == nil {
			pod.Node = ""
		}
		if pod.Node != "" || !pod.Daemon && !pod.Mirror {
			first.Shapes, first.Pods = append(first.Shapes, *r.shape), append(first.Pods, pod)
		}
	}
	p.Publish(first)
	// A StatefulSet's pod can go and come in one instant.
	for _, d := range p.script.load.departures {
		cues = append(cues, cue{d.at, func() { p.depart(d.what) }})
	}
	for _, a := range p.script.load.arrivals {
		cues = append(cues, cue{a.at, func() {
			pod := a.what.pod
			pod.Node = ""
			p.Publish(&events.Changes{Shapes: []events.Shape{*a.what.shape}, Pods: []events.Pod{pod}})
		}})
	}
	return cues
}

// depart removes a pod that is no longer wanted. If the simulation has evicted that one, it removes a successor of its kind.
func (p *player) depart(r *replica) {
	if pod := p.Pods[r.pod.Name]; pod != nil && (history.Wanted(pod) || !strings.HasSuffix(pod.Name, scripted)) {
		p.Remove(state.FieldPods, pod.Name)
		return
	}
	alike := slices.AppendSeq(slices.Clone(p.Bound[r.pod.Shape]), maps.Values(p.Unbound[r.pod.Shape]))
	alike = list.Keep(alike, func(pod *state.Pod) bool {
		return pod.Owner == r.pod.Owner && (pod.Name == r.pod.Name || !strings.HasSuffix(pod.Name, scripted))
	})
	if len(alike) == 0 {
		return
	}
	// One that is still ending goes only if its successor has yet to be made.
	first := slices.MinFunc(alike, func(a, b *state.Pod) int {
		return cmp.Or(list.TrueFirst(history.Wanted(a), history.Wanted(b)), list.TrueFirst(a.Node == "", b.Node == ""),
			cmp.Compare(b.Created, a.Created), cmp.Compare(a.Name, b.Name))
	})
	p.Remove(state.FieldPods, first.Name)
}
