package status

import (
	"cmp"
	"fmt"
	"html/template"
	"net/url"
	"slices"
	"strings"
	"time"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/present/explain"
	"evenkeel.dev/evenkeel/services/internal/present/report"
)

var functions = template.FuncMap{
	"count":       report.Count,
	"price":       func(hourly float64) string { return cmp.Or(report.Price(hourly), "0") },
	"merge":       report.Merge,
	"timeless":    explain.Timeless,
	"meaning":     explain.Meaning,
	"remedy":      explain.Remedy,
	"about":       explain.About,
	"money":       report.Money,
	"monthly":     func(hourly float64) string { return report.Money(hourly * report.HoursAMonth) },
	"remedies":    remedies,
	"words":       strings.Fields,
	"isFlag":      func(word string) bool { return strings.Contains(word, "--") },
	"few":         few,
	"short":       short,
	"stamp":       func(t events.Time) string { return t.Std().Format(time.RFC3339) },
	"minus":       func(a, b int) int { return a - b },
	"shownSets":   func(all []set) []set { return all[:min(len(all), shownSets)] },
	"hiddenSets":  func(all []set) []set { return all[min(len(all), shownSets):] },
	"fewNotices":  func(all []notice) []notice { return all[:min(len(all), shownNotices)] },
	"moreNotices": func(all []notice) []notice { return all[min(len(all), shownNotices):] },
	"cards":       func(cluster string, sets []set) cards { return cards{cluster, sets} },
	"ordersIn":    func(cluster string, d decisions) orderList { return orderList{cluster, d} },
	"reasonsIn":   func(cluster string, all []events.Reason) reasonList { return reasonList{cluster, all} },
	"aheadIn":     func(cluster string, rows []ahead) aheadList { return aheadList{cluster, rows} },
	"shown":       func(all []ahead) int { return min(len(all), shownAhead) },
	"link":        link,
	"linksIn":     newLinks,
	"widest": func(zones []explain.Zone) int {
		return max(slices.MaxFunc(zones, func(a, b explain.Zone) int { return a.Nodes - b.Nodes }).Nodes, 1)
	},
}

var tones = map[events.Result]string{
	events.Applied: "good", events.Failed: "bad", events.OutOfStock: "bad", events.Refused: "warn", events.Evicting: "info",
}

const shownNotices, shownGroups, shownAhead = 3, 3, 8

// These carry the cluster into a template, for its links.
type (
	cards struct {
		Cluster string
		Sets    []set
	}
	orderList struct {
		Cluster   string
		Decisions decisions
	}
	aheadList struct {
		Cluster string
		Rows    []ahead
	}
	reasonList struct {
		Cluster string
		Reasons []events.Reason
	}
	// links shows the first few names, and the rest when it is opened.
	links struct {
		Cluster, Kind string
		First, Rest   []string
	}
)

func newLinks(cluster, kind string, names []string) links {
	shown := min(len(names), shownGroups)
	return links{cluster, kind, names[:shown], names[shown:]}
}

// link is the address of an object's explanation.
func link(cluster, kind, name string) string {
	return "explain?" + url.Values{"cluster": {cluster}, "kind": {kind}, "name": {name}}.Encode()
}

// short is the last part of an ID.
func short(id string) string { return id[strings.LastIndexByte(id, '/')+1:] }

// few names the first of some groups.
func few(ids []string) string {
	var names []string
	for _, id := range ids[:min(len(ids), shownGroups)] {
		names = append(names, short(id))
	}
	if len(ids) > len(names) {
		return fmt.Sprintf("%s and %d more", strings.Join(names, ", "), len(ids)-len(names))
	}
	return strings.Join(names, ", ")
}

func remedies(reasons []events.Reason) []string {
	var all []string
	for _, why := range reasons {
		if remedy := explain.Remedy(why.Code); remedy != "" && !slices.Contains(all, remedy) {
			all = append(all, remedy)
		}
	}
	return all
}
