package actuator

import (
	"context"
	"fmt"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes/scheme"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/record"
	"k8s.io/client-go/util/retry"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
	"evenkeel.dev/evenkeel/services/internal/present/report"
	"evenkeel.dev/evenkeel/services/internal/service"
)

const (
	// The status is written this soon after a change, and this often without one.
	statusPeriod, statusRefresh = 10 * time.Second, time.Minute
	lastUpdatedKey              = "cluster-autoscaler.kubernetes.io/last-updated"
	// eventSource is the one that operators' filters and alerts already name.
	eventSource = "cluster-autoscaler"
)

// signals is what operators of Cluster Autoscaler watch: Events and the status
// ConfigMap. Other goroutines make the requests, so none delays an order.
type signals struct {
	*notices
	statuses mailbox[*status]
	uids     mailbox[types.UID] // of the ConfigMap
	last     *status
	written  time.Time
	changed  bool
	unneeded []string
}

func (t *term) startSignals(ctx context.Context) *signals {
	// The recorder would log every Event that it cannot write.
	broadcaster := record.NewBroadcaster(record.WithContext(logr.NewContext(ctx, logr.Discard())), record.WithCorrelatorOptions(record.CorrelatorOptions{
		SpamKeyFunc: func(e *corev1.Event) string { return fmt.Sprint(e.InvolvedObject, e.Reason, e.Message) },
	}))
	broadcaster.StartRecordingToSink(&typedcorev1.EventSinkImpl{Interface: t.background.CoreV1().Events("")})
	recorder := broadcaster.NewRecorder(scheme.Scheme, corev1.EventSource{Component: eventSource})
	configMap := corev1.ObjectReference{APIVersion: "v1", Kind: "ConfigMap", Namespace: t.namespace, Name: t.StatusConfigMap}
	s := &signals{notices: newNotices(recorder, configMap, t.RecordDuplicatedEvents), statuses: newMailbox[*status](), uids: newMailbox[types.UID]()}
	if t.StatusConfigMap != "" {
		t.tasks.Go(func() { t.keepStatus(ctx, s) })
	}
	return s
}

// observe returns when it wants to be called again, or zero for the next entries.
func (s *signals) observe(folded *state.State, entries []service.Entry) time.Time {
	select {
	case s.status.UID = <-s.uids:
	default:
	}
	for _, entry := range entries {
		s.changed = s.changed || entry.Body.Kind() != events.KindHeartbeat
		switch body := entry.Body.(type) {
		case *events.Plan:
			s.plan(folded, body)
			s.noteUnneeded(body)
		case *events.Outcome:
			s.outcome(folded, body)
		case *events.SnapshotEnd:
			s.noteUnneeded(folded.Plan)
		}
	}
	if s.status.Name == "" {
		return time.Time{}
	}
	if now := time.Now(); !now.Before(s.due()) {
		s.last, s.written, s.changed = describe(folded, s.unneeded, s.last, now), now, false
		s.statuses.put(s.last)
		if all := s.last.ClusterWide; all.Health.Status == unhealthy {
			s.say(s.status, warning, "ClusterUnhealthy", fmt.Sprintf("Cluster is unhealthy: %d of %d nodes are unready", all.unready, all.machines))
		}
	}
	return s.due()
}

func (s *signals) noteUnneeded(plan *events.Plan) {
	if plan != nil && !plan.ScaleUpOnly {
		s.unneeded = plan.Unneeded
	}
}

func (s *signals) due() time.Time {
	if s.changed {
		return s.written.Add(statusPeriod)
	}
	return s.written.Add(statusRefresh)
}

// keepStatus writes each status, and deletes the ConfigMap when the process stops.
func (t *term) keepStatus(ctx context.Context, s *signals) {
	client, said := t.background.CoreV1().ConfigMaps(t.namespace), ""
	for ctx.Err() == nil {
		select {
		case <-ctx.Done():
		case next := <-s.statuses:
			if uid, err := t.writeStatus(ctx, client, next); err == nil {
				s.uids.put(uid)
			} else if err.Error() != said && ctx.Err() == nil {
				said = err.Error()
				t.logger.Warn("cannot write the status ConfigMap; scaling goes on", "error", err)
			}
		}
	}
	select {
	case <-t.stopping:
		ctx, cancel := outlive(ctx)
		defer cancel()
		if err := client.Delete(ctx, t.StatusConfigMap, metav1.DeleteOptions{}); err != nil && !apierrors.IsNotFound(err) && said == "" {
			t.logger.Warn("cannot delete the status ConfigMap", "error", err)
		}
	default: // another actuator has taken over, or this one will again
	}
}

func (t *term) writeStatus(ctx context.Context, client typedcorev1.ConfigMapInterface, next *status) (uid types.UID, err error) {
	text, err := report.YAML(next)
	if err != nil {
		return "", err
	}
	err = retry.RetryOnConflict(attempts, func() error {
		live, err := client.Get(ctx, t.StatusConfigMap, metav1.GetOptions{})
		missing := apierrors.IsNotFound(err)
		if missing {
			live = &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: t.StatusConfigMap}}
		} else if err != nil {
			return err
		}
		metav1.SetMetaDataAnnotation(&live.ObjectMeta, lastUpdatedKey, next.Time)
		if live.Data == nil {
			live.Data = map[string]string{}
		}
		if live.Data["status"] = string(text); missing {
			live, err = client.Create(ctx, live, metav1.CreateOptions{FieldManager: fieldManager})
		} else {
			live, err = client.Update(ctx, live, metav1.UpdateOptions{FieldManager: fieldManager})
		}
		if err == nil {
			uid = live.UID
		}
		return err
	})
	return uid, err
}
