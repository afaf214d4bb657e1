package managed

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/util/validation"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/util/retry"

	"evenkeel.dev/evenkeel/services/internal/kube/clientset"
	"evenkeel.dev/evenkeel/services/internal/service/async"
)

const (
	ledgerKey     = "groups.json"
	ledgerTimeout = 10 * time.Second
	// fenceKey is an annotation that changes so that writes still on their way fail.
	fenceKey = "evenkeel.dev/fenced"
)

// ledger is the ConfigMap in which the actuator notes each request before it makes it. That
// gives a cloud the compare-and-set that it lacks, outlives the process, and wakes the watcher.
type ledger struct {
	id, name string
	client   typedcorev1.ConfigMapInterface
	writing  sync.Mutex
}

// records are by group ID.
type records map[string]*record

func (all records) of(group string) *record {
	if all[group] == nil {
		return &record{Removals: map[string]removal{}}
	}
	if all[group].Removals == nil {
		all[group].Removals = map[string]removal{}
	}
	return all[group]
}

func newLedger(kube clientset.Interface, id string) (*ledger, error) {
	namespace, name, _ := strings.Cut(id, "/")
	if len(validation.IsDNS1123Label(namespace))+len(validation.IsDNS1123Subdomain(name)) > 0 {
		return nil, fmt.Errorf("--cloud-ledger: %q is not NAMESPACE/NAME", id)
	}
	return &ledger{id: "ConfigMap/" + id, name: name, client: kube.CoreV1().ConfigMaps(namespace)}, nil
}

func (l *ledger) load(ctx context.Context) (*corev1.ConfigMap, records, error) {
	object, err := l.client.Get(ctx, l.name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: l.name}}, records{}, nil
	} else if err != nil {
		return nil, nil, fmt.Errorf("read %s: %w", l.id, err)
	}
	var stored records
	if text := object.Data[ledgerKey]; text != "" {
		if err := json.Unmarshal([]byte(text), &stored); err != nil {
			return nil, nil, fmt.Errorf("%s is damaged, and can be deleted: %w", l.id, err)
		}
	}
	all := records{}
	maps.Copy(all, stored)
	maps.DeleteFunc(all, func(_ string, r *record) bool { return r == nil || r.forget(time.Now()) })
	return object, all, nil
}

func (l *ledger) read(ctx context.Context) (records, error) {
	ctx, cancel := context.WithTimeout(ctx, ledgerTimeout)
	defer cancel()
	_, all, err := l.load(ctx)
	return all, err
}

// update stores what change does to a group's record, unless that fails. It may call change again.
func (l *ledger) update(ctx context.Context, group string, change func(*record) error) error {
	return l.write(ctx, func(_ *corev1.ConfigMap, all records) error {
		all[group] = all.of(group)
		return change(all[group])
	})
}

// fence returns a group's record, which no write that is on its way can change any more.
func (l *ledger) fence(ctx context.Context, group string) (r *record, err error) {
	err = l.write(ctx, func(object *corev1.ConfigMap, all records) error {
		metav1.SetMetaDataAnnotation(&object.ObjectMeta, fenceKey, time.Now().UTC().Format(time.RFC3339Nano))
		r = all.of(group)
		return nil
	})
	return r, err
}

func (l *ledger) write(ctx context.Context, change func(*corev1.ConfigMap, records) error) error {
	l.writing.Lock()
	defer l.writing.Unlock()
	ctx, cancel := context.WithTimeout(ctx, ledgerTimeout)
	defer cancel()
	overtaken := func(err error) bool { return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) }
	return retry.OnError(retry.DefaultBackoff, overtaken, func() error {
		object, all, err := l.load(ctx)
		if err != nil {
			return err
		}
		fenced := object.Annotations[fenceKey]
		if err := change(object, all); err != nil {
			return err
		}
		maps.DeleteFunc(all, func(_ string, r *record) bool { return r.forget(time.Now()) })
		text, err := json.Marshal(all)
		if err != nil || string(text) == object.Data[ledgerKey] && fenced == object.Annotations[fenceKey] {
			return err
		}
		object.Data = map[string]string{ledgerKey: string(text)}
		if object.ResourceVersion == "" {
			_, err = l.client.Create(ctx, object, metav1.CreateOptions{})
		} else {
			_, err = l.client.Update(ctx, object, metav1.UpdateOptions{})
		}
		if err != nil {
			return fmt.Errorf("write %s: %w", l.id, err)
		}
		return nil
	})
}

// follow signals whenever the ledger may have changed, until the watch ends.
func (l *ledger) follow(ctx context.Context, changed chan<- struct{}) error {
	// The timeout ends a watch that hangs on a dead connection.
	ctx, cancel := context.WithTimeout(ctx, 5*time.Minute)
	defer cancel()
	watch, err := l.client.Watch(ctx, metav1.ListOptions{FieldSelector: fields.OneTermEqualSelector("metadata.name", l.name).String()})
	if err != nil {
		return fmt.Errorf("watch %s: %w", l.id, err)
	}
	defer watch.Stop()
	for range watch.ResultChan() {
		async.Signal(changed)
	}
	return nil
}
