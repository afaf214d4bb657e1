package replay

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/present/report"
)

// lines returns what a plan decides, without its reasons.
func (d decision) lines() (lines []string) {
	p, ok := d.Body.(*events.Plan)
	if !ok {
		return nil
	}
	for _, create := range p.CreateGroups {
		lines = append(lines, "create "+create.NodeGroup+" of "+report.MachineOf(create))
	}
	for _, deletion := range p.DeleteGroups {
		lines = append(lines, "delete "+deletion.NodeGroup)
	}
	for _, up := range p.ScaleUp {
		lines = append(lines, "grow "+up.NodeGroup+" "+report.Change(up.From, up.To))
	}
	for _, node := range slices.Sorted(maps.Keys(d.replaced)) {
		lines = append(lines, "replace "+node)
	}
	for _, down := range p.ScaleDown {
		lines = append(lines, "remove "+down.Node)
	}
	for _, cancel := range p.Cancel {
		lines = append(lines, "cancel "+cancel.Machine)
	}
	for _, release := range p.Release {
		lines = append(lines, "release "+release.Node)
	}
	for _, placement := range p.Placements {
		for _, pod := range placement.Pods {
			lines = append(lines, "steer "+pod+" to "+placement.Node)
		}
		for _, pod := range placement.Withdrawn {
			lines = append(lines, "withdraw "+pod+" from "+placement.Node)
		}
		if placement.Open {
			lines = append(lines, "lift the placing taint of "+placement.Node)
		}
	}
	for _, node := range p.Unneeded {
		lines = append(lines, "count "+node+" as unneeded")
	}
	for _, u := range p.Unplaced {
		lines = append(lines, "no node for "+report.Count(u.Count, "pod")+" of "+u.Owner)
	}
	for _, set := range p.SimilarSets {
		lines = append(lines, "keep level "+strings.Join(set.NodeGroups, ", "))
	}
	return lines
}

// apart returns the lines that only a has, and those that only b has.
func apart(a, b []string) (onlyA, onlyB []string) {
	without := func(lines, others []string) []string {
		others = slices.Sorted(slices.Values(others))
		return slices.DeleteFunc(append([]string{}, lines...), func(line string) bool {
			_, found := slices.BinarySearch(others, line)
			return found
		})
	}
	return without(a, b), without(b, a)
}

// fieldsApart is apart for every field of two bodies, as lines such as "scaleUp[0].to: 3".
func fieldsApart(a, b events.Body) (onlyA, onlyB []string, err error) {
	treeA, errA := runtime.DefaultUnstructuredConverter.ToUnstructured(a)
	treeB, errB := runtime.DefaultUnstructuredConverter.ToUnstructured(b)
	onlyA, onlyB = apart(flatten(nil, "", treeA), flatten(nil, "", treeB))
	return onlyA, onlyB, errors.Join(errA, errB)
}

func flatten(lines []string, path string, value any) []string {
	switch v := value.(type) {
	case nil:
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(v)) {
			lines = flatten(lines, path+"."+key, v[key])
		}
	case []any:
		for i, item := range v {
			lines = flatten(lines, fmt.Sprintf("%s[%d]", path, i), item)
		}
	default:
		lines = append(lines, fmt.Sprintf("%s: %v", strings.TrimPrefix(path, "."), v))
	}
	return lines
}

// Table lays a result out for a person.
func Table(p *report.Page, r *Result) {
	plans, groupings := report.Count(r.Plans, "plan"), report.Count(r.Groupings, "grouping")
	replayed := fmt.Sprintf("Replayed %s and %s of cluster %s", plans, groupings, r.Cluster)
	switch {
	case len(r.Differences) > 0:
		p.Heading(report.Caution, "%s: %s (- recorded, + replayed)", replayed, report.Count(len(r.Differences), "difference"))
	case len(r.Flags) > 0:
		p.Heading(report.Good, "%s: these flags change no decision", replayed)
	default:
		p.Heading(report.Good, "%s: all are identical", replayed)
	}
	var rows []report.Row
	for _, d := range r.Differences {
		when, what := report.Instant(d.Time.Std()), fmt.Sprint(d.Kind, " at ", d.Sequence)
		if d.Plan != "" {
			what = "plan " + d.Plan
		}
		row := report.Row{Cells: []string{when, what, moreOrLess(d.PriceChange), ""}}
		if d.Repeats > 0 {
			row.Cells[3] = "and " + report.Count(d.Repeats, "time") + " again"
		}
		// In turns, so that a list that is cut short still shows both sides.
		for i := range max(len(d.Recorded), len(d.Replayed)) {
			if i < len(d.Recorded) {
				row.Notes = append(row.Notes, "- "+d.Recorded[i])
			}
			if i < len(d.Replayed) {
				row.Notes = append(row.Notes, "+ "+d.Replayed[i])
			}
		}
		rows = append(rows, row)
	}
	p.Table(nil, rows)
	if r.PriceChange != 0 {
		p.Line("In all, the replayed orders cost %s.", moreOrLess(r.PriceChange))
	}
	if r.Skipped > 0 {
		p.Line("Skipped %s made from events before the recording.", report.Count(r.Skipped, "decision"))
	}
	if len(r.Lost) > 0 {
		p.Line("The log had lost events: %s", p.Names(r.Lost))
	}
}
