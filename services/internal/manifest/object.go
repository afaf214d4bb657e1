package manifest

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"strings"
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

	generateName string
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
func (o Object) Decode(into any) error {
	if err := Unmarshal(o.JSON, into); err != nil {
		return fmt.Errorf("%s: %w", o, err)
	}
	return nil
}

type header struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Metadata   struct {
		Namespace    string `json:"namespace"`
		Name         string `json:"name"`
		GenerateName string `json:"generateName"`
	} `json:"metadata"`
	Items json.RawMessage `json:"items"`
}

func (h header) isList() bool { return strings.HasSuffix(h.Kind, "List") && h.Items != nil }

// ofItems is what a typed list, such as a PodList, implies about its items.
func (h header) ofItems() header {
	if h.Kind == "List" {
		return header{}
	}
	return header{APIVersion: h.APIVersion, Kind: strings.TrimSuffix(h.Kind, "List")}
}

// open returns the objects in a JSON value: none, itself, or its items.
func (s source) open(value json.RawMessage, implied header) ([]Object, error) {
	switch value[0] {
	case 'n':
		return nil, nil
	case '[':
		var items []json.RawMessage
		if err := json.Unmarshal(value, &items); err != nil {
			return nil, err
		}
		return inParallel(items, func(item json.RawMessage) ([]Object, error) { return s.open(item, implied) })
	case '{':
		return s.openObject(value, implied)
	}
	if s.inFolder {
		return nil, nil
	}
	return nil, fmt.Errorf("%.40s is not a Kubernetes object", value)
}

func (s source) openObject(value json.RawMessage, implied header) ([]Object, error) {
	var h header
	err := Unmarshal(value, &h)
	bare := h.Kind == "" && h.APIVersion == ""
	h.Kind, h.APIVersion = cmp.Or(h.Kind, implied.Kind), cmp.Or(h.APIVersion, implied.APIVersion)
	switch {
	case bare && h.Kind == "" && s.inFolder:
		return nil, nil
	case err != nil:
	case h.isList():
		return s.open(h.Items, h.ofItems())
	case h.Kind == "":
		err = errors.New("kind is missing")
	case h.Items != nil && h.Metadata.Name == "":
		err = errors.New("it has items, but its kind does not end in List")
	case h.APIVersion == "":
		err = errors.New("apiVersion is missing")
	case h.Metadata.Name == "" && bare:
		err = errors.New("metadata.name is missing")
	case bare:
		kind, _ := json.Marshal(map[string]string{"apiVersion": h.APIVersion, "kind": h.Kind}) // strings always encode
		value = fmt.Appendf(kind[:len(kind)-1], ",%s", value[1:])
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", strings.TrimSpace(cmp.Or(h.Kind, "object")+" "+path.Join(h.Metadata.Namespace, h.Metadata.Name)), err)
	}
	return []Object{{
		File: s.name, APIVersion: h.APIVersion, Kind: h.Kind, Namespace: h.Metadata.Namespace, Name: h.Metadata.Name,
		JSON: value, generateName: h.Metadata.GenerateName,
	}}, nil
}
