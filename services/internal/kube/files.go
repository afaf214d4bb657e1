package kube

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/settings"
	"evenkeel.dev/evenkeel/services/internal/kube/manifest"
	"evenkeel.dev/evenkeel/services/internal/provider"
)

// FromManifests returns the snapshot that the watcher would publish of a cluster
// with these objects. It skips the kinds that it does not need.
func FromManifests(objects []manifest.Object, given events.Settings, inventory provider.Inventory) (*events.Changes, error) {
	converted, err := convertManifests(objects, given)
	if err != nil {
		return nil, err
	}
	snapshot := snapshotOf(converted, given)
	AddAll(snapshot, InventoryFacts(inventory))
	return snapshot, nil
}

// fileObject is one object of a file, and what it says.
type fileObject struct {
	source *manifest.Object
	Converted
	podCount
}

func convertManifests(objects []manifest.Object, given events.Settings) ([]fileObject, error) {
	parsed, err := settings.Parse(given)
	if err != nil {
		return nil, err
	}
	admission, err := NewAdmission(objects)
	if err != nil {
		return nil, err
	}
	all := make([]fileObject, len(objects))
	for i := range objects {
		all[i].source = &objects[i]
	}
	var mu sync.Mutex
	shapes := Shapes{}
	err = manifest.InParallel(all, func(o *fileObject) error {
		err := o.convert(admission, parsed.Namespace)
		mu.Lock()
		defer mu.Unlock()
		shapes.Share(&o.Converted)
		return err
	})
	return all, err
}

func snapshotOf(converted []fileObject, given events.Settings) *events.Changes {
	snapshot, pods := &events.Changes{Settings: &given}, 0
	for _, c := range converted {
		pods += int(c.present)
	}
	snapshot.Pods = slices.Grow(snapshot.Pods, pods)
	shapes := Shapes{}
	for _, c := range converted {
		AddAll(snapshot, shapes.factsOf(c.Converted))
	}
	return snapshot
}

func (f *fileObject) convert(admission *Admission, namespace string) error {
	o := *f.source
	k, isRead := kindOf(o, namespace)
	switch {
	case !isRead:
		return nil
	case k.Name != o.Kind:
		return fmt.Errorf("%s: kind must be written %s", o, k.Name)
	case o.Name == "":
		return fmt.Errorf("%s: metadata.name is missing", o)
	}
	object := k.New()
	decode, convert := func() error { return o.Decode(object) }, func() Converted { return k.Convert(object) }
	if pod, is := object.(*corev1.Pod); is {
		pods := podReaders.Get().(*podReader)
		defer podReaders.Put(pods)
		decode, convert = func() error { return pods.decode(o, pod) }, func() Converted { return convertPodWith(pod, pods.last.shapeOf) }
	}
	if err := decode(); err != nil {
		return err
	}
	object.SetName(o.Name) // it may come from generateName
	if k.Only != "" {
		object.SetNamespace(namespace)
	}
	if err := admission.admit(object); err != nil {
		return fmt.Errorf("%s: %w", o, err)
	}
	f.podCount, f.Converted = countOf(object), convert()
	return nil
}

// kindOf finds an object's kind, or one that differs from it in case. A ConfigMap without a namespace is taken to be in ours.
func kindOf(o manifest.Object, namespace string) (Kind, bool) {
	for _, k := range Kinds {
		counts := k.Only == "" || k.Only == o.Name && cmp.Or(o.Namespace, namespace) == namespace
		if strings.EqualFold(k.Name, o.Kind) && k.Resource.Group == o.Group() && (counts || k.Name != o.Kind) {
			return k, true
		}
	}
	return Kind{}, false
}
