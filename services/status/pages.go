package status

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/groups"
	"evenkeel.dev/evenkeel/services/internal/decide/list"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
	"evenkeel.dev/evenkeel/services/internal/present/explain"
)

const (
	// pagePatience is how long a request waits for a log to be read, before it gets a page that says so.
	pagePatience    = 3 * time.Second
	explainPatience = 30 * time.Second
	mostMatches     = 20
	noSnapshot      = "Waiting for the watcher's first snapshot…"
)

// page is what the templates get. It has an overview, decisions, an answer, matches or a message.
type page struct {
	Cluster   string
	Clusters  []string
	Overview  *overview
	Decisions *decisions
	Question  explain.Question
	Answer    *explain.Answer
	Subject   subject
	Matches   []explain.Match
	Message   string
	Silences  []silence
	// Refresh is how often the page fetches itself again, and Offline says that the bus is out of reach.
	Refresh time.Duration
	Offline bool
}

func (s *server) overview(w http.ResponseWriter, r *http.Request) {
	s.serveLive(w, r, func(p *page, v *view, now time.Time) { p.Overview = v.overview(now) })
}

func (s *server) decisions(w http.ResponseWriter, r *http.Request) {
	number, _ := strconv.Atoi(r.FormValue("page")) // anything else is the first
	asked := decisions{Page: min(number, mostOrders), Filter: r.FormValue("filter"), Group: r.FormValue("group"), Node: r.FormValue("node")}
	s.serveLive(w, r, func(p *page, v *view, now time.Time) {
		ready := readyByGroup(groups.Members(v.log.State().Cluster, events.At(now)))
		p.Decisions = new(listOrders(v.log.State(), v.past, ready, asked))
	})
}

// serveLive writes a page that refreshes every second. Fill runs once the log has a snapshot.
func (s *server) serveLive(w http.ResponseWriter, r *http.Request, fill func(*page, *view, time.Time)) {
	p, f := s.open(r)
	p.Refresh = time.Second
	if f == nil {
		s.write(w, r, http.StatusNotFound, p)
		return
	}
	ctx, stop := context.WithTimeout(r.Context(), pagePatience)
	defer stop()
	p.Message = "Reading the cluster's log…"
	f.do(ctx, func(v *view) {
		if p.Message = noSnapshot; v.log.State().Synced {
			now := time.Now()
			p.Message, p.Silences = "", v.silences(events.At(now))
			fill(p, v, now)
		}
	})
	s.write(w, r, http.StatusOK, p)
}

func (s *server) explain(w http.ResponseWriter, r *http.Request) {
	p, f := s.open(r)
	p.Question = explain.Question{Kind: r.FormValue("kind"), Name: strings.TrimSpace(r.FormValue("name"))}
	// An answer takes a plan, so it is made again less often.
	p.Refresh = 5 * time.Second
	ctx, stop := context.WithTimeout(r.Context(), explainPatience)
	defer stop()
	switch {
	case f == nil:
		s.write(w, r, http.StatusNotFound, p)
	case !f.do(ctx, func(v *view) { p.answer(v, events.At(time.Now())) }):
		p.Message = "The cluster's log cannot be read just now."
		s.write(w, r, http.StatusServiceUnavailable, p)
	case p.Answer == nil:
		s.write(w, r, http.StatusNotFound, p)
	default:
		s.write(w, r, http.StatusOK, p)
	}
}

// answer takes a question without a kind for the one object that has its name.
func (p *page) answer(v *view, now events.Time) {
	s, q := v.log.State(), p.Question
	if !s.Synced {
		p.Message = noSnapshot
		return
	}
	p.Silences = v.silences(now)
	search := sync.OnceValue(func() []explain.Match { return explain.Search(s, p.Question.Name, mostMatches) })
	if q.Kind == "" {
		q.Kind = "pod" // which also finds a workload
		if exact := list.Keep(search(), func(m explain.Match) bool { return m.Exact }); len(exact) == 1 {
			q = exact[0].Question
		}
	}
	var err error
	if p.Answer, err = explain.Ask(s, now, q); err == nil {
		p.Subject = subjectOf(s, v.past, p.Answer)
		return
	}
	p.Matches = search()
	p.sayWhyNot(s, v.past)
}

func (s *server) missing(w http.ResponseWriter, r *http.Request) {
	s.write(w, r, http.StatusNotFound, &page{Message: "There is no such page.", Refresh: time.Hour})
}

func (p *page) sayWhyNot(s *state.State, past past) {
	name := p.Question.Name
	removed := listOrders(s, past, nil, decisions{Node: name})
	switch workload := explain.WorkloadOf(s, name); {
	case slices.ContainsFunc(removed.Orders, func(o order) bool { return o.Verb == remove && o.Node == name }):
		p.Message, p.Subject.History = fmt.Sprintf("Node %s has gone.", name), &removed
	case workload != "":
		p.Message = fmt.Sprintf("There is no pod %s. Its workload exists, so it has probably gone.", name)
		p.Subject.Related = linksTo("Its workload", "pod", workload)
	case removed.Reading:
		p.Message = fmt.Sprintf("Nothing is called %.400q now. Reading the log, to see whether it has gone…", name)
	case len(p.Matches) > 0:
		p.Message = fmt.Sprintf("The name %.400q does not match exactly one object. These come closest.", name)
	default:
		p.Message = fmt.Sprintf("Nothing is called %.400q, or anything like it.", name)
	}
}
