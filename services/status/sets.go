package status

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/census"
	"evenkeel.dev/evenkeel/services/internal/decide/fit"
	"evenkeel.dev/evenkeel/services/internal/decide/groups"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
	"evenkeel.dev/evenkeel/services/internal/present/report"
)

// shownSets is how many cards show before the rest are folded away.
const shownSets = 12

// set is a card: similar groups, or one that is like no other.
type set struct {
	Name, Machine string
	Skew          int
	Groups        []group
	NearMisses    []events.NearMiss
}

type group struct {
	ID, Name, Zone          string
	Ready, Target, Min, Max int
	// The widths of its bar's parts, in percent.
	ReadyBar, TargetBar, MaxBar float64
	// Flag is a word for what holds it back, and Why the whole story.
	Flag, Tone, Why string
}

func sets(s *state.State, ready map[string]int, now events.Time) []set {
	var all []set
	for _, similar := range census.Sets(s) {
		card := set{Name: setName(similar), Machine: machine(similar[0]), Skew: similar.Skew()}
		// A maximum far above the sizes would leave the bars too short to compare.
		largest, ceiling := 0, 1
		for _, g := range similar {
			largest, ceiling = max(largest, g.Target), max(ceiling, g.Max)
		}
		scale := float64(max(min(ceiling, max(largest*3/2, 10)), largest))
		bar := func(nodes int) float64 { return min(100*float64(nodes)/scale, 100) }
		for _, g := range similar {
			row := group{
				ID: g.ID, Name: cmp.Or(g.Name, g.ID), Zone: g.Zone, Ready: ready[g.ID], Target: g.Target, Min: g.Min, Max: g.Max,
				ReadyBar: bar(min(ready[g.ID], g.Target)), TargetBar: bar(g.Target), MaxBar: bar(g.Max),
			}
			row.Flag, row.Tone, row.Why = flag(s, g, now)
			card.Groups = append(card.Groups, row)
		}
		slices.SortStableFunc(card.Groups, func(a, b group) int { return strings.Compare(a.Zone, b.Zone) })
		for _, miss := range cmp.Or(s.Grouping, &events.Grouping{}).NearMisses {
			if slices.ContainsFunc(similar, func(g census.Group) bool { return g.ID == miss.NodeGroups[len(miss.NodeGroups)-1] }) {
				card.NearMisses = append(card.NearMisses, miss)
			}
		}
		all = append(all, card)
	}
	if len(all) > shownSets {
		slices.SortStableFunc(all, func(a, b set) int { return b.trouble() - a.trouble() })
	}
	return all
}

func (s set) trouble() int {
	switch {
	case slices.ContainsFunc(s.Groups, func(g group) bool { return g.Tone == "bad" }):
		return 3
	case s.Skew > 1:
		return 2
	case len(s.NearMisses) > 0 || slices.ContainsFunc(s.Groups, func(g group) bool { return g.Flag != "" }):
		return 1
	}
	return 0
}

func flag(s *state.State, g census.Group, now events.Time) (word, tone, why string) {
	for _, backoff := range cmp.Or(s.Plan, &events.Plan{}).Backoffs {
		if backoff.NodeGroup == g.ID && backoff.Until > now {
			return "backed off", "bad", backoff.Message
		}
	}
	switch {
	case g.Template == nil && s.Grouping != nil:
		return "size unknown", "bad", "it has no node to show how large its machines are"
	case g.Paused != "":
		return "paused", "warn", g.Paused
	case g.RollingOut:
		return "rolling out", "info", "none of its nodes is removed meanwhile"
	case g.Target >= g.Max:
		return "at maximum", "warn", "it cannot grow"
	}
	return "", "", ""
}

// setName is the words that the groups' names begin with.
func setName(similar census.Set) string {
	first := cmp.Or(similar[0].Name, similar[0].ID)
	shared := strings.Split(first, "-")
	for _, g := range similar[1:] {
		words, n := strings.Split(g.Name, "-"), 0
		for n < min(len(words), len(shared)) && words[n] == shared[n] {
			n++
		}
		shared = shared[:n]
	}
	return cmp.Or(strings.Join(shared, "-"), fmt.Sprintf("%s and %d more", first, len(similar)-1))
}

func machine(g census.Group) string {
	if g.Template == nil {
		return ""
	}
	size := g.Template.Capacity
	memory := fmt.Sprintf("%.0f GiB", float64(size["memory"])/(1<<30))
	parts := []string{groups.MachineType(g.Template.Labels), fit.Amount("cpu", size["cpu"]) + " cpu", memory}
	if _, count := groups.GPUs(size); count > 0 {
		parts = append(parts, report.Count(int(count), "GPU"))
	}
	if groups.Spot(g.Template.Labels) {
		parts = append(parts, "spot")
	}
	if price := census.NodePrice(g.NodeGroup); price > 0 {
		parts = append(parts, report.Price(price)+"/h")
	}
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), " · ")
}
