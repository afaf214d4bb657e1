package observe

import (
	"context"
	"log/slog"
	"maps"
	"reflect"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/retry"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/actuator/internal/apiserver"
	"evenkeel.dev/evenkeel/services/internal/decide/state"
	"evenkeel.dev/evenkeel/services/internal/kube"
	"evenkeel.dev/evenkeel/services/internal/service/async"
)

const (
	statusRetry    = 5 * time.Second
	forbiddenRetry = time.Minute
)

// objectStatus is the part of a custom resource's status that is evenkeel's to write.
type objectStatus struct {
	// uid, if set, keeps it from a later object of the same name.
	uid        string
	conditions []metav1.Condition
	fields     map[string]any
	// final are the types of condition that stay true for good. The first is not written again, and after any other nothing is.
	final []string
}

// objectStatuses are by name.
type objectStatuses map[string]objectStatus

// ResourceStatus writes the status of custom resources, as the last plan gives it.
type ResourceStatus struct{ writers []*statusWriter }

// NewResourceStatus returns one that writes nothing until it runs.
func NewResourceStatus(client dynamic.Interface, logger *slog.Logger) *ResourceStatus {
	writer := func(group, kind string, derive func(*state.State, *events.Plan) objectStatuses) *statusWriter {
		return &statusWriter{
			client: client, logger: logger, kind: kind, versions: kube.VersionsOf(group, kind), derive: derive,
			wanted: async.NewLatest[objectStatuses](),
		}
	}
	return &ResourceStatus{writers: []*statusWriter{
		writer("evenkeel.dev", "ComputeClass", classStatuses),
		writer(kube.AheadGroup, "CapacityBuffer", bufferStatuses),
		writer(kube.AheadGroup, "CapacityQuota", quotaStatuses),
		writer(kube.AheadGroup, "ProvisioningRequest", requestStatuses),
	}}
}

// Update takes in what a plan says of them.
func (r *ResourceStatus) Update(s *state.State, plan *events.Plan) {
	for _, w := range r.writers {
		w.wanted.Put(w.derive(s, plan))
	}
}

// Run writes each kind on its own, so that none waits for another.
func (r *ResourceStatus) Run(ctx context.Context) {
	for _, w := range r.writers {
		defer async.Start(ctx, w.run)()
	}
	<-ctx.Done()
}

// statusWriter writes the statuses of one kind when they change.
type statusWriter struct {
	client   dynamic.Interface
	logger   *slog.Logger
	kind     string
	versions []schema.GroupVersionResource
	derive   func(*state.State, *events.Plan) objectStatuses
	wanted   async.Latest[objectStatuses]
}

func (w *statusWriter) run(ctx context.Context) {
	var wanted objectStatuses
	var again <-chan time.Time
	written, said := objectStatuses{}, false
	for {
		select {
		case <-ctx.Done():
			return
		case wanted = <-w.wanted:
		case <-again:
		}
		maps.DeleteFunc(written, func(name string, status objectStatus) bool { return !reflect.DeepEqual(status, wanted[name]) })
		err := w.writeAll(ctx, wanted, written)
		if again = nil; err == nil || ctx.Err() != nil {
			continue
		}
		forbidden := apierrors.IsForbidden(err)
		if !said || !forbidden {
			w.logger.Warn("cannot write the status of a custom resource; scaling goes on", "kind", w.kind, "error", err)
		}
		if said = said || forbidden; forbidden {
			_ = async.Sleep(ctx, forbiddenRetry) // the loop sees an end of ctx
		}
		again = time.After(statusRetry)
	}
}

// writeAll tries every object that is not yet written, and returns the last error.
func (w *statusWriter) writeAll(ctx context.Context, wanted, written objectStatuses) (failure error) {
	for name, status := range wanted {
		if _, done := written[name]; done {
			continue
		}
		var err error
		for _, version := range w.versions {
			err = retry.RetryOnConflict(apiserver.Attempts, func() error { return w.write(ctx, version, name, status) })
			if !apierrors.IsNotFound(err) {
				break
			}
		}
		if err != nil && !apierrors.IsNotFound(err) {
			failure = err
			continue
		}
		written[name] = status
	}
	return failure
}

func (w *statusWriter) write(ctx context.Context, version schema.GroupVersionResource, key string, status objectStatus) error {
	namespace, name, err := cache.SplitMetaNamespaceKey(key)
	if err != nil {
		return err
	}
	client := w.client.Resource(version).Namespace(namespace)
	live, err := client.Get(ctx, name, metav1.GetOptions{})
	if err != nil || status.uid != "" && status.uid != string(live.GetUID()) {
		return err
	}
	before, _, _ := unstructured.NestedMap(live.Object, "status") // the schema makes it a map
	after, err := status.mergeInto(before)
	if err != nil || reflect.DeepEqual(before, after) {
		return err
	}
	live.Object["status"] = after
	_, err = client.UpdateStatus(ctx, live, metav1.UpdateOptions{FieldManager: apiserver.FieldManager})
	return err
}

// mergeInto keeps the fields and conditions of other controllers.
func (s objectStatus) mergeInto(live map[string]any) (map[string]any, error) {
	var known struct {
		Conditions []metav1.Condition `json:"conditions"`
	}
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(live, &known); err != nil {
		return nil, err
	}
	holds := func(kind string) bool { return meta.IsStatusConditionTrue(known.Conditions, kind) }
	if len(s.final) > 0 && slices.ContainsFunc(s.final[1:], holds) {
		return live, nil
	}
	for _, condition := range s.conditions {
		if !slices.Contains(s.final, condition.Type) || !holds(condition.Type) {
			meta.SetStatusCondition(&known.Conditions, condition)
		}
	}
	conditions, err := runtime.DefaultUnstructuredConverter.ToUnstructured(&known)
	merged := map[string]any{}
	for _, more := range []map[string]any{live, s.fields, conditions} {
		maps.Copy(merged, more)
	}
	maps.DeleteFunc(merged, func(_ string, value any) bool { return value == nil })
	return merged, err
}
