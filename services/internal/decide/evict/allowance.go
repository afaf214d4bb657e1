package evict

import "evenkeel.dev/evenkeel/services/internal/decide/state"

// Allowance is a number of evictions that pods share: a disruption budget's, or a Job's retries.
type Allowance struct {
	Name      string
	Evictions int
	// Job says that an eviction is spent for good. A budget gets it back once the next pod is Ready.
	Job bool
}

// Allowances returns those that a pod's eviction counts against. Like the Eviction API, it charges no budget
// for a pod that is ending or has not started, nor for an unready one if the budget says so.
// A pod whose successor starts first brings its own allowance.
func (j *Judge) Allowances(p *state.Pod) []*Allowance {
	if p.GoneBy != 0 {
		return nil
	}
	var all []*Allowance
	for _, budget := range j.Budgets(p.Spec) {
		if exempt := p.Unstarted || p.Unready && budget.AllowsUnready || needsSurge(budget) && j.Surge(p).Possible(); !exempt {
			all = append(all, j.allowance(Allowance{Name: budget.Name, Evictions: budget.Allowed}))
		}
	}
	// A Job without retries is one of the pod's Blockers.
	if job := j.cluster.ControllerOf(p); job != nil && job.Retries != nil && job.Retries.Left > 0 && p.SafeToEvict != "true" {
		all = append(all, j.allowance(Allowance{Name: job.ID, Evictions: job.Retries.Left, Job: true}))
	}
	return all
}

func (j *Judge) allowance(a Allowance) *Allowance {
	if j.allowances[a.Name] == nil {
		j.allowances[a.Name] = new(a)
	}
	return j.allowances[a.Name]
}
