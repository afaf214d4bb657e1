package controller

import (
	"context"
	"log/slog"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilcache "k8s.io/apimachinery/pkg/util/cache"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
)

// Reminder is how often a warning that still holds is repeated. Kubernetes forgets an Event after an hour.
const Reminder = 30 * time.Minute

// Warner reports faults in the log, and as Events that `kubectl describe` shows.
type Warner struct {
	events typedcorev1.EventsGetter
	logger *slog.Logger
	said   *utilcache.Expiring
}

// NewWarner returns a Warner that has said nothing yet.
func NewWarner(events typedcorev1.EventsGetter, logger *slog.Logger) *Warner {
	return &Warner{events, logger, utilcache.NewExpiring()}
}

// Warn reports a fault unless it has lately, and says whether it did. In dry-run it only logs.
func (w *Warner) Warn(ctx context.Context, on corev1.ObjectReference, code, message string, dryRun bool) bool {
	key := [2]any{on, message}
	if _, said := w.said.Get(key); said {
		return false
	}
	w.said.Set(key, nil, Reminder-time.Minute)
	logger := w.logger.With("object", on.Kind+"/"+on.Namespace+"/"+on.Name)
	logger.Warn("object needs attention", "reason", code, "message", message)
	if dryRun {
		return true
	}
	now := metav1.Now()
	_, err := w.events.Events(on.Namespace).Create(ctx, &corev1.Event{
		ObjectMeta: metav1.ObjectMeta{GenerateName: "evenkeel-"}, InvolvedObject: on,
		Type: corev1.EventTypeWarning, Reason: code, Message: message,
		Source: corev1.EventSource{Component: "evenkeel"}, FirstTimestamp: now, LastTimestamp: now, Count: 1,
	}, metav1.CreateOptions{})
	if err != nil {
		logger.Info("warning cannot be put on the object", "error", err)
	}
	return true
}
