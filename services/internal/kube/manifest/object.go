package manifest

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Object is one Kubernetes object, not yet decoded.
type Object struct {
	File       string
	APIVersion string
	Kind       string
	// Namespace is as written: empty also for a namespaced object that names none.
	Namespace string
	Name      string
	// JSON always has apiVersion and kind.
	JSON []byte
}

// Group returns the API group, which is empty for Kubernetes' core kinds.
func (o Object) Group() string {
	return o.APIVersion[:max(strings.IndexByte(o.APIVersion, '/'), 0)]
}

// String names the file and the object, for the front of an error.
func (o Object) String() string {
	return o.File + ": " + strings.TrimSpace(o.Kind+" "+path.Join(o.Namespace, o.Name))
}

// Decode fills a struct as the API server would. Its error names the file, the object and the field.
func (o Object) Decode(into any, options ...json.Options) error {
	// Reading has refused a name that is given twice.
	if err := Unmarshal(o.JSON, into, append(options, jsontext.AllowDuplicateNames(true))...); err != nil {
		return fmt.Errorf("%s: %w", o, err)
	}
	return nil
}

// open adds the objects in a value: none, itself, or its items. Those of a typed list, such as a PodList, need not say their kind.
func (f *file) open(text []byte, o, list *outline) error {
	value, bare := bytes.TrimLeft(text[o.start:o.end], ", \t\r\n"), o.Kind == "" && o.APIVersion == ""
	if item := f.itemOf(value); item != nil {
		return f.open(item.json, new(item.outline), list)
	}
	if list.Kind != "List" {
		o.APIVersion, o.Kind = cmp.Or(o.APIVersion, list.APIVersion), cmp.Or(o.Kind, strings.TrimSuffix(list.Kind, "List"))
	}
	f.blank = f.blank && value[0] == 'n'
	switch {
	case value[0] == '[':
		return f.openItems(text, o.Items, list)
	case value[0] == 'n', f.inFolder && bare && o.Kind == "":
		return nil
	case value[0] != '{':
		return fmt.Errorf("%.40s is not a Kubernetes object", value)
	}
	f.documents++
	object := Object{File: f.name, APIVersion: o.APIVersion, Kind: o.Kind, Namespace: o.Metadata.Namespace, Name: o.Metadata.Name}
	if err := o.check(); err != nil {
		return fmt.Errorf("%s: %w", strings.TrimSpace(cmp.Or(o.Kind, "object")+" "+path.Join(object.Namespace, object.Name)), err)
	}
	if o.isList() {
		return f.openItems(text, o.Items, o)
	}
	object.JSON = slices.Clip(f.withItems(value))
	if members := bytes.TrimSpace(object.JSON[1:]); bare && string(members) != "}" {
		kind, _ := json.Marshal(map[string]string{"apiVersion": o.APIVersion, "kind": o.Kind}) // they were read from JSON
		object.JSON = fmt.Appendf(kind[:len(kind)-1], ",%s", members)
	}
	if prefix := o.Metadata.GenerateName; object.Name == "" && prefix != "" {
		object.Name = fmt.Sprintf("%s%s-%d", prefix, strings.TrimSuffix(filepath.Base(f.name), filepath.Ext(f.name)), len(f.Objects)-f.first)
	}
	f.Objects = append(f.Objects, object)
	return nil
}

func (f *file) openItems(text []byte, items []outline, list *outline) (err error) {
	f.Objects = slices.Grow(f.Objects, len(items))
	for i := 0; i < len(items) && err == nil; i++ {
		err = f.open(text, &items[i], list)
	}
	return err
}

func (o *outline) isList() bool {
	return strings.HasSuffix(o.Kind, "List") && (o.Items != nil || o.Metadata.Name == "")
}

func (o *outline) check() error {
	switch {
	case o.isList() && o.Metadata.Continue != "":
		return errors.New("the List is cut short: metadata.continue says that more pages follow")
	case o.isList():
		return nil
	case o.Items != nil && slices.Contains([]string{"", "L", "Li", "Lis"}, o.Kind):
		return errors.New("the List is cut short: kubectl prints `kind: List` after the items, and that is missing")
	case o.Kind == "":
		return errors.New("kind is missing")
	case o.Items != nil && o.Metadata.Name == "":
		return errors.New("it has items, but its kind does not end in List")
	case o.APIVersion == "":
		return errors.New("apiVersion is missing")
	}
	return nil
}
