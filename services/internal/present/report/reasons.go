package report

import (
	"slices"

	"evenkeel.dev/evenkeel/pkg/events"
)

// Shared is a reason, with all the groups that it holds for.
type Shared struct {
	events.Reason
	NodeGroups []string
}

// Merge gives each message once.
func Merge(reasons []events.Reason) []Shared {
	var all []Shared
	places := map[string]int{}
	for _, why := range reasons {
		at, seen := places[why.Message]
		if !seen {
			at, places[why.Message], all = len(all), len(all), append(all, Shared{Reason: why})
		}
		if why.NodeGroup != "" {
			all[at].NodeGroups = append(all[at].NodeGroups, why.NodeGroup)
		}
	}
	return all
}

// Reasons writes each message once, after the groups that it holds for.
func (p *Page) Reasons(reasons []events.Reason) (lines []string) {
	for _, shared := range Merge(reasons) {
		if len(shared.NodeGroups) > 0 {
			shared.Message = p.Names(shared.NodeGroups) + ": " + shared.Message
		}
		lines = append(lines, shared.Message)
	}
	return lines
}

// OnePerCode keeps the first reason with each code.
func OnePerCode(reasons []events.Reason) (first []events.Reason) {
	for _, why := range reasons {
		if !slices.ContainsFunc(first, func(earlier events.Reason) bool { return earlier.Code == why.Code }) {
			first = append(first, why)
		}
	}
	return first
}
