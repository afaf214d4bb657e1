// Package explain answers why a pod is pending, why a node stays and why a
// group has its size, by putting the planner's own reasoning into words.
package explain

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/inventory"
	"evenkeel.dev/evenkeel/services/internal/decide/plan"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
	"evenkeel.dev/evenkeel/services/internal/present/report"
)

// Kinds are what can be explained.
var Kinds = []string{"pod", "node", "group", "buffer", "quota", "request", "gang"}

var kubectlNames = map[string]string{
	"capacitybuffer": "buffer", "cb": "buffer", "capacityquota": "quota", "cq": "quota",
	"provisioningrequest": "request", "provreq": "request", "podgroup": "gang",
}

// KindOf returns the one of Kinds that a word stands for, which may be in the plural or kubectl's name for it.
func KindOf(word string) (string, error) {
	kind := strings.TrimSuffix(strings.ToLower(word), "s")
	if kind = cmp.Or(kubectlNames[kind], kind); !slices.Contains(Kinds, kind) {
		return "", unknownKind(word)
	}
	return kind, nil
}

func unknownKind(word string) error {
	return fmt.Errorf("%q is none of %s", word, strings.Join(Kinds, ", "))
}

// Question names one object.
type Question struct {
	Kind, Name string
	// TimersPassed is for a state without the planner's memory, in which no timer's start is known.
	TimersPassed bool
}

// About returns the question about what a plan calls an owner: a workload, a lone pod, a buffer, a request or a gang.
func About(owner string) Question {
	word, name, _ := strings.Cut(owner, "/")
	if kind, err := KindOf(word); err == nil {
		return Question{Kind: kind, Name: name}
	}
	return Question{Kind: "pod", Name: owner}
}

// Answer is the output of `evenkeel explain`.
type Answer struct {
	Kind         string      `json:"kind"`
	Name         string      `json:"name"`
	Time         events.Time `json:"time"`
	TimersPassed bool        `json:"timersPassed"`
	Summary      string      `json:"summary"`
	Facts        []Fact      `json:"facts,omitempty"`
	// Template and Zones are for a group.
	Template []Fact    `json:"template,omitempty"`
	Zones    []Zone    `json:"zones,omitempty"`
	Sections []Section `json:"sections,omitempty"`
	Steps    []Step    `json:"whatToDo"`
	// Read is set for an answer from files.
	Read *report.Read `json:"read,omitempty"`
}

// Fact is one line of description.
type Fact struct {
	Name   string `json:"name"`
	Value  string `json:"value"`
	Source string `json:"source,omitempty"`
}

// Zone is one zone's share of a similar set.
type Zone struct {
	Name       string   `json:"name"`
	Nodes      int      `json:"nodes"`
	NodeGroups []string `json:"nodeGroups"`
}

// Section is reasons under a title.
type Section struct {
	Title   string          `json:"title"`
	Reasons []events.Reason `json:"reasons"`
}

// Step is something to do, about one reason code or about the whole answer.
type Step struct {
	Code string `json:"code,omitempty"`
	Text string `json:"text"`
}

// Ask answers a question. Its error, for a name that matches nothing, gives the closest ones.
func Ask(s *state.State, now events.Time, q Question) (*Answer, error) {
	name, err := resolve(s, q)
	if err != nil {
		if listed := listWorkload(s, now, q); listed != nil {
			return listed, nil
		}
		return nil, err
	}
	a := &Answer{Kind: q.Kind, Name: name, Time: now, TimersPassed: q.TimersPassed}
	inquiry := plan.Inquire(s, now, q.TimersPassed, plan.Options{ScaleUpOnly: q.Kind != "node" && q.Kind != "group"})
	switch q.Kind {
	case "pod":
		a.pod(inquiry, s.Pods[name])
	case "node":
		a.node(inquiry, name)
	case "buffer":
		a.buffer(inquiry, s.CapacityBuffers[name])
	case "quota":
		a.quota(inquiry, s.CapacityQuotas[name])
	case "request":
		a.request(inquiry, s.ProvisioningRequests[name])
	case "gang":
		a.gang(inquiry, s.PodGroups[name])
	default:
		a.group(inquiry, s.NodeGroups[name])
	}
	if silence := now.Sub(s.Heard); !q.TimersPassed && silence > inventory.StaleAfter {
		a.step("Check the watcher: it has been silent for %s, and this answer is as old.", Span(silence))
	}
	if len(a.Steps) == 0 {
		a.step("Nothing.")
	}
	return a, nil
}

// FromFiles adds what was read, and what the files lack.
func (a *Answer) FromFiles(read *report.Read, gaps []events.Problem) {
	var lacks []events.Reason
	for _, gap := range gaps {
		lacks = append(lacks, events.Reason{Message: gap.Object + ": " + gap.Message})
	}
	a.Read = read
	if a.tell("The files are incomplete", lacks...); len(lacks) > 0 {
		a.Steps = slices.Insert(a.Steps, 0, Step{Text: "Dump the cluster again: this answer rests on part of it."})
	}
}

func (a *Answer) say(format string, args ...any) { a.Summary = fmt.Sprintf(format, args...) }

func (a *Answer) step(format string, args ...any) {
	a.Steps = append(a.Steps, Step{Text: fmt.Sprintf(format, args...)})
}

func (a *Answer) fact(name, value string) {
	if value != "" {
		a.Facts = append(a.Facts, Fact{Name: name, Value: value})
	}
}

// tell adds reasons that call for nothing.
func (a *Answer) tell(title string, reasons ...events.Reason) {
	if len(reasons) == 0 {
		return
	}
	reasons = slices.Clone(reasons)
	for i, why := range reasons {
		if why.Until != 0 {
			reasons[i].Message = fmt.Sprintf("%s; %s left", Timeless(why), Span(why.Until.Sub(a.Time)))
		}
	}
	a.Sections = append(a.Sections, Section{title, reasons})
}

// blame adds reasons, and the remedy of each.
func (a *Answer) blame(title string, reasons ...events.Reason) {
	a.tell(title, reasons...)
	for _, why := range reasons {
		if step := (Step{why.Code, Remedy(why.Code)}); step.Text != "" && !slices.Contains(a.Steps, step) {
			a.Steps = append(a.Steps, step)
		}
	}
}

// order says what to do about an order that the next plan would give.
func (a *Answer) order(s *state.State) {
	switch {
	case a.TimersPassed:
		a.step("Nothing: a running evenkeel would do this by itself. This preview changes nothing.")
	case s.Settings.DryRun:
		a.step("Take --dry-run off: with it, no order is carried out.")
	default:
		a.step("Nothing: the next plan gives the order. If none comes, check the planner and the actuator.")
	}
}

func (a *Answer) ago(t events.Time) string { return Span(a.Time.Sub(t)) }

var countdown = regexp.MustCompile(`; (\S+ left|it may move in \S+)$`)

// Timeless returns a reason's message without the time that was left when it was written.
func Timeless(why events.Reason) string {
	if why.Until == 0 {
		return why.Message
	}
	return countdown.ReplaceAllString(why.Message, "")
}

// Span writes a length of time in its two largest units.
func Span(d time.Duration) string {
	seconds := int64(max(d.Round(time.Second), 0).Seconds())
	two := func(large int64, unit string, small int64, smallUnit string) string {
		if small == 0 {
			return fmt.Sprint(large, unit)
		}
		return fmt.Sprint(large, unit, small, smallUnit)
	}
	switch {
	case seconds >= 86400:
		return two(seconds/86400, "d", seconds%86400/3600, "h")
	case seconds >= 3600:
		return two(seconds/3600, "h", seconds%3600/60, "m")
	case seconds >= 60:
		return two(seconds/60, "m", seconds%60, "s")
	}
	return fmt.Sprint(seconds, "s")
}
