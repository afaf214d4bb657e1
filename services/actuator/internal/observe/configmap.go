package observe

import (
	"context"
	"log/slog"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/util/retry"
	"k8s.io/utils/ptr"

	"evenkeel.dev/evenkeel/services/actuator/internal/apiserver"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
	"evenkeel.dev/evenkeel/services/internal/present/report"
	"evenkeel.dev/evenkeel/services/internal/service/async"
)

const (
	// The status is written this soon after a change, and this often without one.
	statusPeriod, statusRefresh = 10 * time.Second, time.Minute
	lastUpdatedKey              = "cluster-autoscaler.kubernetes.io/last-updated"
)

// StatusConfigMap keeps Cluster Autoscaler's status ConfigMap, unless its name is empty.
type StatusConfigMap struct {
	client          typedcorev1.ConfigMapInterface
	namespace, name string
	logger          *slog.Logger
	stopping        <-chan struct{}
	next            async.Latest[*status]
	uid             atomic.Pointer[types.UID]

	// These belong to the goroutine that folds the log.
	last    *status
	updated time.Time
	changed bool
}

func (c *StatusConfigMap) reference() corev1.ObjectReference {
	return corev1.ObjectReference{APIVersion: "v1", Kind: "ConfigMap", Namespace: c.namespace, Name: c.name, UID: ptr.Deref(c.uid.Load(), "")}
}

func (c *StatusConfigMap) due() time.Time {
	switch {
	case c.name == "":
		return time.Time{}
	case c.changed:
		return c.updated.Add(statusPeriod)
	}
	return c.updated.Add(statusRefresh)
}

// update hands Run a new status if one is due, and returns it. Otherwise it returns nil.
func (c *StatusConfigMap) update(s *state.State, unneeded []string, now time.Time) *status {
	if c.name == "" || now.Before(c.due()) {
		return nil
	}
	c.last, c.updated, c.changed = describe(s, unneeded, c.last, now), now, false
	c.next.Put(c.last)
	return c.last
}

// Run writes each status until ctx ends, and deletes the ConfigMap when the process stops.
func (c *StatusConfigMap) Run(ctx context.Context) {
	if c.name == "" {
		return
	}
	said := ""
	for ctx.Err() == nil {
		select {
		case <-ctx.Done():
		case next := <-c.next:
			if err := c.write(ctx, next); err != nil && err.Error() != said && ctx.Err() == nil {
				said = err.Error()
				c.logger.Warn("cannot write the status ConfigMap; scaling goes on", "error", err)
			}
		}
	}
	select {
	case <-c.stopping:
		ctx, cancel := async.Outlive(ctx)
		defer cancel()
		if err := c.client.Delete(ctx, c.name, metav1.DeleteOptions{}); err != nil && !apierrors.IsNotFound(err) && said == "" {
			c.logger.Warn("cannot delete the status ConfigMap", "error", err)
		}
	default: // another replica leads now, or this one will again
	}
}

func (c *StatusConfigMap) write(ctx context.Context, next *status) error {
	text, err := report.YAML(next)
	if err != nil {
		return err
	}
	return retry.RetryOnConflict(apiserver.Attempts, func() error {
		live, err := c.client.Get(ctx, c.name, metav1.GetOptions{})
		missing := apierrors.IsNotFound(err)
		if missing {
			live = &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: c.name}}
		} else if err != nil {
			return err
		}
		metav1.SetMetaDataAnnotation(&live.ObjectMeta, lastUpdatedKey, next.Time)
		if live.Data == nil {
			live.Data = map[string]string{}
		}
		live.Data["status"] = string(text)
		if missing {
			live, err = c.client.Create(ctx, live, metav1.CreateOptions{FieldManager: apiserver.FieldManager})
		} else {
			live, err = c.client.Update(ctx, live, metav1.UpdateOptions{FieldManager: apiserver.FieldManager})
		}
		if err == nil {
			c.uid.Store(&live.UID)
		}
		return err
	})
}
