package agenda

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/cause"
	"evenkeel.dev/evenkeel/services/internal/decide/reason"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
)

// News returns the events to publish for a plan: its checkpoint if that has changed, and itself if it acts or says something new.
// The checkpoint goes first: an order that nobody remembers could be placed twice, while one that was never published only lapses.
func (a *Planner) News(s *state.State, made *events.Plan, memory state.Memory) ([]events.Body, error) {
	checkpoint, err := memory.Checkpoint()
	if err != nil {
		return nil, err
	}
	var news []events.Body
	if !bytes.Equal(checkpoint.Memory, s.Checkpoints[state.Planner]) {
		news = append(news, checkpoint)
	}
	differs := a.told.update(made)
	if differs || acts(made) && !s.Settings.DryRun {
		news = append(news, made)
	}
	return news, nil
}

func acts(p *events.Plan) bool {
	return len(p.CreateGroups)+len(p.DeleteGroups)+len(p.ScaleUp)+len(p.ScaleDown)+len(p.Cancel)+len(p.Release)+len(p.Placements) > 0
}

// gist is what the published plans have said, without the figures that change
// all the time. A plan that adds nothing to it is not worth keeping for a month.
type gist struct{ up, down string }

// update takes in a plan, and says whether it has news.
func (g *gist) update(p *events.Plan) bool {
	next := gist{up: upGist(p), down: g.down}
	if !p.ScaleUpOnly {
		next.down = downGist(p)
	}
	news := next != *g
	*g = next
	return news
}

func upGist(p *events.Plan) string {
	var b strings.Builder
	for _, up := range p.ScaleUp {
		if !cause.Replaces(up.Reasons[0]) {
			fmt.Fprintln(&b, up.NodeGroup, up.From, up.To)
		}
	}
	for _, cancel := range p.Cancel {
		fmt.Fprintln(&b, cancel.Machine)
	}
	for _, d := range p.Disruptions {
		// A dry run begins the same ones again and again, and only in the plans that search.
		if d.ID != "" {
			fmt.Fprintln(&b, d.ID, d.Stage, d.Nodes)
		}
	}
	for _, u := range p.Unplaced {
		fmt.Fprintln(&b, u.Owner, u.Count, codes(u.Reasons))
	}
	var awaiting []string
	for _, d := range p.Awaiting {
		awaiting = append(awaiting, d.Owner)
	}
	slices.Sort(awaiting)
	fmt.Fprintln(&b, awaiting, p.SimilarSets, p.NearMisses, p.Backoffs, p.Classes, p.Warnings, p.Problems)
	fmt.Fprintln(&b, p.Buffers, p.Requests, p.Gangs, p.Quotas)
	return b.String()
}

func downGist(p *events.Plan) string {
	var b strings.Builder
	fmt.Fprintln(&b, p.Unneeded, p.StayingCount)
	for _, down := range p.ScaleDown {
		fmt.Fprintln(&b, down.Node)
	}
	for _, alike := range p.StayingByCodes {
		if !slices.Contains(alike.Codes, reason.Busy) {
			fmt.Fprintln(&b, alike)
		}
	}
	for _, s := range p.Staying {
		if blockers := codes(s.Blockers); !slices.Contains(blockers, reason.Busy) {
			fmt.Fprintln(&b, s.Node, blockers)
		}
	}
	return b.String()
}

func codes(reasons []events.Reason) []string {
	all := make([]string, len(reasons))
	for i, r := range reasons {
		all[i] = r.Code
	}
	return slices.Compact(all)
}
