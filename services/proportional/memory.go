package proportional

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"maps"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/metadata"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/service/controller"
)

// memory keeps the time of each workload's last change across restarts.
type memory interface {
	// last returns zero for a workload that has not been changed.
	last(context.Context, Target) (events.Time, error)
	// note records a time, which may be forgotten once rest has passed.
	note(ctx context.Context, t Target, at events.Time, rest time.Duration) error
}

// checkpoint is the memory of a service that has a log.
type checkpoint struct {
	journal *controller.Journal
	mu      sync.Mutex
	stored  stored
}

// stored is kept in the log: add fields, and never rename or redefine one.
type stored struct {
	Changes map[string]lastChange `json:"changes"` // by workload
}

type lastChange struct {
	At    events.Time `json:"at"`
	Until events.Time `json:"until"`
}

func recall(encoded []byte, journal *controller.Journal, logger *slog.Logger) *checkpoint {
	c := &checkpoint{journal: journal}
	if err := json.Unmarshal(encoded, &c.stored); err != nil && len(encoded) > 0 {
		logger.Warn("checkpoint cannot be decoded; dampening starts afresh", "error", err)
	}
	if c.stored.Changes == nil {
		c.stored.Changes = map[string]lastChange{}
	}
	return c
}

func (c *checkpoint) last(_ context.Context, t Target) (events.Time, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.stored.Changes[t.String()].At, nil
}

func (c *checkpoint) note(ctx context.Context, t Target, at events.Time, rest time.Duration) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	now := events.At(time.Now())
	c.stored.Changes[t.String()] = lastChange{At: at, Until: at.Add(rest)}
	maps.DeleteFunc(c.stored.Changes, func(_ string, change lastChange) bool { return change.Until < now })
	encoded, err := json.Marshal(c.stored)
	if err != nil {
		return err
	}
	return c.journal.Publish(ctx, &events.Checkpoint{Service: name, Memory: encoded})
}

const stampAnnotation = "evenkeel.dev/last-scaled"

// stamps is the memory of a service that runs alone: an annotation on each workload.
// Where it may not write one, it takes its own start for the last change.
type stamps struct {
	client  metadata.Interface
	logger  *slog.Logger
	started events.Time
	known   sync.Map // of Target to events.Time
}

func (s *stamps) last(ctx context.Context, t Target) (events.Time, error) {
	known, _ := s.known.Load(t)
	if at, ok := known.(events.Time); ok {
		return at, nil
	}
	// An empty patch reads the annotation, and proves that it could have been kept current.
	object, err := s.patch(ctx, t, `{}`, metav1.DryRunAll)
	at := s.started
	switch {
	case apierrors.IsForbidden(err):
		s.logger.Info("workload may not be patched, so its dampening counts from this start", "workload", t)
	case err != nil:
		return 0, err
	default:
		stamp, _ := time.Parse(time.RFC3339, object.Annotations[stampAnnotation]) // none is the zero time
		at = min(events.At(stamp), events.At(time.Now()))
	}
	s.known.Store(t, at)
	return at, nil
}

func (s *stamps) note(ctx context.Context, t Target, at events.Time, _ time.Duration) error {
	_, err := s.patch(ctx, t, fmt.Sprintf(`{"metadata":{"annotations":{%q:%q}}}`, stampAnnotation, at.Std().Format(time.RFC3339Nano)))
	if err != nil && !apierrors.IsForbidden(err) {
		return err
	}
	s.known.Store(t, at)
	return nil
}

func (s *stamps) patch(ctx context.Context, t Target, patch string, dryRun ...string) (*metav1.PartialObjectMetadata, error) {
	return s.client.Resource(t.kind.resource).Namespace(t.at.Namespace).
		Patch(ctx, t.at.Name, types.MergePatchType, []byte(patch), metav1.PatchOptions{DryRun: dryRun})
}
