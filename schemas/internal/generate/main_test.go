package main

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/klauspost/compress/zstd"
	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/vmihailenco/msgpack/v5"
	"sigs.k8s.io/randfill"
	"sigs.k8s.io/yaml"

	"evenkeel.dev/evenkeel/pkg/events"
)

const folder = "../.."

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestTheFilesAreCurrent(t *testing.T) {
	for name, want := range must(generate("../../../pkg/events")) {
		if diff := cmp.Diff(string(want), string(must(os.ReadFile(filepath.Join(folder, name))))); diff != "" {
			t.Errorf("%s is out of date; run `make generate`:\n%s", name, diff)
		}
	}
}

// The bodies are read as a client in another language would: with no Go type.
func TestEventsMatchTheirSchemas(t *testing.T) {
	decompressor := must(zstd.NewReader(nil))
	defer decompressor.Close()
	// A pod without ephemeral claims has no pointer to their list.
	fillClaims := func(claims **[]string, c randfill.Continue) {
		if c.Bool() {
			*claims = &[]string{c.String(0)}
		}
	}
	for i, empty := range events.Bodies() {
		schema := must(jsonschema.NewCompiler().Compile(filepath.Join(folder, fileName(empty.Kind()))))
		for seed := range int64(30) {
			body := events.Bodies()[i]
			if seed > 0 {
				randfill.NewWithSeed(seed).NumElements(0, 2).Funcs(fillClaims).Fill(body)
			}
			e := must(events.Encode(body, "1", "/test", time.Now()))
			data := e.Data()
			if e.DataContentType() == events.ContentMsgpackZstd {
				var plain any
				if err := msgpack.Unmarshal(must(decompressor.DecodeAll(data, nil)), &plain); err != nil {
					t.Fatal(err)
				}
				data = must(json.Marshal(plain))
			}
			if err := schema.Validate(must(jsonschema.UnmarshalJSON(bytes.NewReader(data)))); err != nil {
				t.Fatalf("%s, seed %d: %v", body.Kind(), seed, err)
			}
		}
	}
}

func TestASchemaRefusesAWrongBody(t *testing.T) {
	schema := must(jsonschema.NewCompiler().Compile(filepath.Join(folder, fileName(events.KindOutcome))))
	if schema.Validate(map[string]any{"plan": 1}) == nil {
		t.Error("it was accepted")
	}
}

func TestAsyncAPINamesEveryEvent(t *testing.T) {
	var document struct {
		Components struct {
			Messages map[events.Kind]struct{ Name, Summary string }
		}
	}
	if err := yaml.Unmarshal(must(os.ReadFile(filepath.Join(folder, "asyncapi.yaml"))), &document); err != nil {
		t.Fatal(err)
	}
	for _, body := range events.Bodies() {
		if got := document.Components.Messages[body.Kind()]; got.Name != body.Kind().Type() || got.Summary == "" {
			t.Errorf("%s: got %+v", body.Kind(), got)
		}
	}
}
