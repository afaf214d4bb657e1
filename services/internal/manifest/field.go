package manifest

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	kubejson "k8s.io/apimachinery/pkg/util/json"
)

// Unmarshal fills a struct from JSON. Its error names the field, also where the
// field's type (a quantity, a time) parses itself and so does not know its name.
func Unmarshal(data []byte, into any) error {
	err := kubejson.Unmarshal(data, into)
	if err == nil {
		return nil
	}
	var tree any
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber() // 1.0 must fail again as it did
	if decoder.Decode(&tree) != nil {
		return err
	}
	path, cause := locate(tree, err, func(part any) error {
		encoded, _ := json.Marshal(part) // it was decoded from JSON
		return kubejson.Unmarshal(encoded, reflect.New(reflect.TypeOf(into).Elem()).Interface())
	})
	return fmt.Errorf("%s: %w", strings.TrimPrefix(path, "."), cause)
}

// locate narrows a failure to the deepest part of value that fails by itself.
func locate(value any, failure error, try func(any) error) (path string, cause error) {
	switch v := value.(type) {
	case map[string]any:
		if try(map[string]any{}) != nil {
			return "", fmt.Errorf("cannot be a map: %w", failure)
		}
		for _, key := range slices.Sorted(maps.Keys(v)) {
			only := func(part any) error { return try(map[string]any{key: part}) }
			if err := only(v[key]); err != nil {
				path, cause = locate(v[key], err, only)
				return "." + key + path, cause
			}
		}
	case []any:
		if try([]any{}) != nil {
			return "", fmt.Errorf("cannot be a list: %w", failure)
		}
		only := func(part any) error { return try([]any{part}) }
		for i, item := range v {
			if err := only(item); err != nil {
				path, cause = locate(item, err, only)
				return fmt.Sprintf("[%d]%s", i, path), cause
			}
		}
	case string:
		return "", fmt.Errorf("cannot be %.60q: %w", v, failure)
	default:
		if try(fmt.Sprint(v)) == nil {
			return "", fmt.Errorf("%v must be text: put it in quotes", v)
		}
		return "", fmt.Errorf("cannot be %v: %w", v, failure)
	}
	return "", failure
}
