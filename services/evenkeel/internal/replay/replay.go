// Package replay makes a recording's groupings and plans again, and compares them with the recorded ones.
package replay

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"slices"

	"evenkeel.dev/evenkeel/pkg/bus"
	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/census"
	"evenkeel.dev/evenkeel/services/internal/decide/groups"
	"evenkeel.dev/evenkeel/services/internal/decide/plan"
	"evenkeel.dev/evenkeel/services/internal/decide/settings"
	"evenkeel.dev/evenkeel/services/internal/service"
)

// Result is what a replay found. It is the command's JSON output.
type Result struct {
	Cluster string `json:"cluster"`
	// Flags are those that were changed, if any.
	Flags     map[string][]string `json:"flags,omitempty"`
	Plans     int                 `json:"plans"`
	Groupings int                 `json:"groupings"`
	// Skipped counts the decisions whose input is from before the recording.
	Skipped int `json:"skipped"`
	// Lost names the events that are missing or cannot be decoded.
	Lost        []string     `json:"lost,omitempty"`
	Differences []Difference `json:"differences"`
	// PriceChange is how much more the replayed orders cost an hour in all, with each counted once.
	PriceChange float64 `json:"hourlyPriceChange"`
}

// Difference is a decision that came out otherwise, as the lines that only one of the two has.
type Difference struct {
	Kind events.Kind `json:"kind"`
	// Plan is the ID of a plan, as audit shows it.
	Plan     string      `json:"plan,omitempty"`
	Sequence uint64      `json:"sequence,string"`
	Time     events.Time `json:"time"`
	Recorded []string    `json:"recorded"`
	Replayed []string    `json:"replayed"`
	// PriceChange is how much more the cluster would cost an hour after the replayed plan.
	PriceChange float64 `json:"hourlyPriceChange,omitempty"`
	// Repeats counts the plans straight after it that differ in the same way.
	Repeats int `json:"repeats,omitempty"`
}

// question is what it takes to make a recorded decision again.
type question struct {
	sequence uint64
	kind     events.Kind
	time     events.Time
	options  plan.Options
}

type replayer struct {
	Result
	fold      *service.Fold
	questions map[uint64][]question // by the sequence of their input
	answers   map[uint64]decision   // by the sequence of the recorded decision
	given     events.Settings       // the last that the log gave
	bill      bill
	differing bool // whether the last plan differed
}

// Run replays a recording. Without flags, every field must come out the same.
// With flags, which replace the recorded ones of their names, only decisions are compared.
func Run(ctx context.Context, file io.ReadSeeker, flags map[string][]string) (*Result, error) {
	r := &replayer{
		Result: Result{Flags: flags, Differences: []Difference{}},
		fold:   service.NewFold(), questions: map[uint64][]question{}, answers: map[uint64]decision{},
	}
	// A decision comes some way after its input, so the first pass finds where to stop for each.
	for _, pass := range []func(*bus.Recording, bus.Message) error{r.ask, r.take} {
		if err := each(ctx, file, pass); err != nil {
			return nil, err
		}
	}
	return &r.Result, nil
}

func each(ctx context.Context, file io.ReadSeeker, visit func(*bus.Recording, bus.Message) error) error {
	if _, err := file.Seek(0, io.SeekStart); err != nil {
		return err
	}
	recording, err := bus.OpenRecording(file)
	if err != nil {
		return err
	}
	for m, err := range recording.Messages() {
		if err == nil {
			err = visit(recording, m)
		}
		if err := cmp.Or(err, ctx.Err()); err != nil {
			return err
		}
	}
	return nil
}

func (r *replayer) ask(recording *bus.Recording, m bus.Message) error {
	r.Cluster = recording.Cluster
	if m.Sequence < recording.Start || m.Kind() != events.KindPlan && m.Kind() != events.KindGrouping {
		return nil
	}
	body, _ := m.Body() // the second pass reports it
	switch b := body.(type) {
	case *events.Plan:
		q := question{m.Sequence, b.Kind(), b.Time, plan.Options{ID: b.ID, ScaleUpOnly: b.ScaleUpOnly}}
		r.questions[b.Input.Sequence] = append(r.questions[b.Input.Sequence], q)
	case *events.Grouping:
		r.questions[b.InputSequence] = append(r.questions[b.InputSequence], question{sequence: m.Sequence, kind: b.Kind(), time: b.Time})
	}
	return nil
}

func (r *replayer) take(recording *bus.Recording, m bus.Message) error {
	if m.Sequence < recording.Start {
		r.fold.Recall(m)
		return nil
	}
	entry, err := r.fold.Add(m)
	if err != nil {
		r.Lost = append(r.Lost, fmt.Sprintf("at event %d: %v", m.Sequence, err))
	}
	if err := r.compare(entry); err != nil {
		return err
	}
	if err := r.changeSettings(entry.Body); err != nil {
		return err
	}
	for _, q := range r.questions[m.Sequence] {
		if answer := r.answer(q); answer.Body != nil {
			r.answers[q.sequence] = answer
		}
	}
	return nil
}

// changeSettings lays the flags over the recorded settings, whenever those take effect.
func (r *replayer) changeSettings(body events.Body) error {
	if len(r.Flags) == 0 {
		return nil
	}
	switch b := body.(type) {
	case *events.SnapshotChunk:
		r.given = *cmp.Or(b.Objects.Settings, &r.given)
		return nil
	case *events.Changes:
		if b.Settings == nil {
			return nil
		}
		r.given = *b.Settings
	case *events.SnapshotEnd:
	default:
		return nil
	}
	changed := events.Settings{Flags: map[string][]string{}}
	maps.Copy(changed.Flags, r.given.Flags)
	maps.Copy(changed.Flags, r.Flags)
	if _, err := settings.Parse(changed); err != nil {
		return fmt.Errorf("with the recorded flags: %w", err)
	}
	r.fold.State.Apply(&events.Changes{Settings: &changed}, r.fold.State.Heard)
	return nil
}

// answer has no body if the recording lacks what the decision was made from.
func (r *replayer) answer(q question) decision {
	s := *r.fold.State
	switch {
	case !s.Synced, q.kind == events.KindPlan && s.Grouping == nil:
		return decision{}
	case q.kind == events.KindGrouping:
		grouping := groups.Compute(&s, q.time)
		grouping.Time, grouping.InputSequence = q.time, r.fold.Input().Sequence
		return decision{Body: grouping}
	case len(r.Flags) > 0:
		// Other flags may give other groupings at other moments than the recorded ones.
		s.Grouping = groups.Compute(&s, q.time)
	}
	made, memory := plan.Make(&s, q.time, q.options)
	made.Input = r.fold.Input()
	return decisionOf(made, &memory, census.Priced(&s))
}

// compare holds a recorded decision against the one that was made again.
func (r *replayer) compare(entry service.Entry) (err error) {
	if entry.Body == nil || entry.Body.Kind() != events.KindPlan && entry.Body.Kind() != events.KindGrouping {
		return nil
	}
	replayed := r.answers[entry.Sequence]
	if delete(r.answers, entry.Sequence); replayed.Body == nil || replayed.Kind() != entry.Body.Kind() {
		r.Skipped++
		return nil
	}
	recorded := decisionOf(entry.Body, &r.fold.State.Memory, census.Priced(r.fold.State))
	d := Difference{Kind: entry.Body.Kind(), Sequence: entry.Sequence, Time: entry.Time}
	if d.Kind == events.KindPlan {
		r.Plans++
		d.Plan = entry.Body.(*events.Plan).ID
		d.PriceChange = round(replayed.price() - recorded.price())
		r.PriceChange = r.bill.add(recorded, replayed)
	} else {
		r.Groupings++
	}
	if d.Recorded, d.Replayed = apart(recorded.lines(), replayed.lines()); d.empty() && len(r.Flags) == 0 {
		if d.Recorded, d.Replayed, err = fieldsApart(entry.Body, replayed.Body); err != nil {
			return err
		}
	}
	if d.Kind == events.KindPlan || len(r.Flags) == 0 {
		r.note(d)
	}
	return nil
}

func (d Difference) empty() bool { return len(d.Recorded)+len(d.Replayed) == 0 }

// note counts a difference once however long it lasts: the recorded cluster never
// carries out a replayed order, so every later plan gives it again.
func (r *replayer) note(d Difference) {
	lasts := r.differing
	if r.differing = !d.empty(); d.empty() {
		return
	}
	if lasts {
		if last := &r.Differences[len(r.Differences)-1]; slices.Equal(last.Recorded, d.Recorded) && slices.Equal(last.Replayed, d.Replayed) {
			last.Repeats++
			return
		}
	}
	r.Differences = append(r.Differences, d)
}
