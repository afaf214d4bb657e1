// Package catalogue gets machine types and their prices from a file or a cloud, and keeps them current.
package catalogue

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	"k8s.io/apimachinery/pkg/util/yaml"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/kube/manifest"
	"evenkeel.dev/evenkeel/services/internal/provider"
)

// Object is what a problem with the catalogue as a whole names.
const Object = "Catalogue"

const (
	maxBytes = 32 << 20
	maxTypes = 10_000
	// maxNamed bad entries get a problem each, and the rest are counted.
	maxNamed = 50
)

// ReadFile returns a file's machine types, in the order of their names. A bad entry is a problem, and stops no other.
func ReadFile(path string) (provider.Inventory, error) {
	entries, err := readEntries(path)
	if err != nil {
		return provider.Inventory{}, fmt.Errorf("catalogue %s: %w", path, err)
	}
	found := provider.Inventory{Catalogue: &events.Catalogue{Source: filepath.Base(path)}}
	named := map[string]bool{}
	for i, text := range entries {
		t, err := parseEntry(text)
		if named[t.Name] {
			err = errors.New("an earlier entry has the same name" + leftOut)
		} else if t.Capacity != nil {
			named[t.Name] = true
			found.MachineTypes = append(found.MachineTypes, t)
		}
		if err != nil {
			found.Problems = append(found.Problems, events.Problem{
				Object:  fmt.Sprintf("MachineType/%.63s", cmp.Or(t.Name, fmt.Sprint(i))),
				Message: fmt.Sprintf("%s: machineTypes[%d]: %.500v", path, i, err),
			})
		}
	}
	if more := len(found.Problems) - maxNamed; more > 0 {
		rest := events.Problem{Object: Object, Message: fmt.Sprintf("%s: %d more entries have faults", path, more)}
		found.Problems = append(found.Problems[:maxNamed], rest)
	}
	slices.SortFunc(found.MachineTypes, byName)
	return found, nil
}

func byName(a, b events.MachineType) int { return cmp.Compare(a.Name, b.Name) }

// readEntries returns the entries of all of a file's documents.
func readEntries(path string) ([]json.RawMessage, error) {
	text, err := readText(path)
	if err != nil {
		return nil, err
	}
	var entries []json.RawMessage
	for decoder := yaml.NewYAMLOrJSONDecoder(bytes.NewReader(text), 4096); ; {
		var document json.RawMessage
		var file struct {
			MachineTypes []json.RawMessage `json:"machineTypes"`
		}
		err := decoder.Decode(&document)
		misshapen := len(document) > 0 && json.Unmarshal(document, &file) != nil
		entries = append(entries, file.MachineTypes...)
		switch ended := errors.Is(err, io.EOF); {
		case len(entries) > maxTypes:
			return nil, fmt.Errorf("it has more than the limit of %d machine types", maxTypes)
		case misshapen, ended && len(entries) == 0:
			return nil, errors.New("want a list of one or more machineTypes, as `evenkeel catalogue -o json` writes")
		case ended:
			return entries, nil
		case err != nil:
			return nil, fmt.Errorf("it is not whole JSON or YAML: %.300w", err)
		}
	}
}

func readText(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, errors.Unwrap(err) // without the path
	}
	defer file.Close()
	return manifest.ReadWhole(file, maxBytes)
}
