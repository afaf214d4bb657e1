package kube

import (
	"cmp"
	"fmt"
	"runtime"
	"strings"

	"golang.org/x/sync/errgroup"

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

// fileObject is what one object of a file says.
type fileObject struct {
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
	converted, errs := make([]fileObject, len(objects)), make([]error, len(objects))
	var workers errgroup.Group
	count := runtime.GOMAXPROCS(0)
	for first := range count {
		workers.Go(func() error {
			shapes := Shapes{}
			for i := first; i < len(objects); i += count {
				if converted[i], errs[i] = admission.convert(objects[i], parsed.Namespace); errs[i] != nil {
					return errs[i]
				}
				shapes.Share(&converted[i].Converted)
			}
			return nil
		})
	}
	if workers.Wait() != nil {
		return nil, cmp.Or(errs...) // the first in the input, not the first in time
	}
	return converted, nil
}

func snapshotOf(converted []fileObject, given events.Settings) *events.Changes {
	snapshot := &events.Changes{Settings: &given}
	shapes := shapeSet{}
	for _, c := range converted {
		AddAll(snapshot, shapes.factsOf(c.Converted))
	}
	return snapshot
}

func (a *Admission) convert(o manifest.Object, namespace string) (fileObject, error) {
	for _, k := range Kinds {
		if k.Name != o.Kind && strings.EqualFold(k.Name, o.Kind) && k.Resource.Group == o.Group() {
			return fileObject{}, fmt.Errorf("%s: kind must be written %s", o, k.Name)
		}
		// A ConfigMap that names no namespace is taken to be meant for ours.
		if k.Name != o.Kind || k.Resource.Group != o.Group() || k.Only != "" && (k.Only != o.Name || cmp.Or(o.Namespace, namespace) != namespace) {
			continue
		}
		if o.Name == "" {
			return fileObject{}, fmt.Errorf("%s: metadata.name is missing", o)
		}
		object := k.New()
		if err := o.Decode(object); err != nil {
			return fileObject{}, err
		}
		object.SetName(o.Name) // it may come from generateName
		if k.Only != "" {
			object.SetNamespace(namespace)
		}
		if err := a.admit(object); err != nil {
			return fileObject{}, fmt.Errorf("%s: %w", o, err)
		}
		return fileObject{k.Convert(object), countOf(object)}, nil
	}
	return fileObject{}, nil
}
