// Generate writes the schemas of the package in its first argument to the folder in its second.
package main

import (
	"bytes"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"os"
	"path"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"text/template"

	"github.com/invopop/jsonschema"

	"evenkeel.dev/evenkeel/pkg/events"
)

func main() {
	if len(os.Args) != 3 {
		log.Fatal("usage: generate SOURCE TARGET")
	}
	files, err := generate(os.Args[1])
	for name, content := range files {
		err = errors.Join(err, os.WriteFile(filepath.Join(os.Args[2], name), content, 0o644))
	}
	if err != nil {
		log.Fatal(err)
	}
}

func fileName(kind events.Kind) string { return string(kind) + ".v1.json" }

// generate returns the files by name.
func generate(source string) (map[string][]byte, error) {
	comments, err := readComments(source)
	if err != nil {
		return nil, err
	}
	reflector := jsonschema.Reflector{
		Anonymous: true, ExpandedStruct: true, AllowAdditionalProperties: true,
		LookupComment: func(t reflect.Type, field string) string {
			return comments[strings.TrimSuffix(t.Name()+"."+field, ".")]
		},
		Mapper: func(t reflect.Type) *jsonschema.Schema {
			if t == reflect.TypeFor[events.Time]() {
				return &jsonschema.Schema{Type: "integer", Format: "unix-milliseconds"}
			}
			return nil
		},
	}
	files, summaries := map[string][]byte{}, map[events.Kind]string{}
	for _, body := range events.Bodies() {
		schema := reflector.Reflect(body)
		schema.Title, summaries[body.Kind()] = body.Kind().Type(), schema.Description
		allowNull(schema)
		for _, definition := range schema.Definitions {
			allowNull(definition)
		}
		encoded, err := json.MarshalIndent(schema, "", "  ")
		if err != nil {
			return nil, err
		}
		files[fileName(body.Kind())] = append(encoded, '\n')
	}
	files["asyncapi.yaml"], err = asyncAPI(summaries)
	return files, err
}

//go:embed asyncapi.yaml.tmpl
var asyncAPITemplate string

func asyncAPI(summaries map[events.Kind]string) ([]byte, error) {
	document, err := template.New("").Funcs(template.FuncMap{"file": fileName}).Parse(asyncAPITemplate)
	if err != nil {
		return nil, err
	}
	var out bytes.Buffer
	err = document.Execute(&out, summaries)
	return out.Bytes(), err
}

// readComments returns doc comments on one line each, by "Type" and "Type.Field".
func readComments(source string) (map[string]string, error) {
	var reflector jsonschema.Reflector
	if err := reflector.AddGoComments("", source, jsonschema.WithFullComment()); err != nil {
		return nil, fmt.Errorf("read %s: %w", source, err)
	}
	comments := map[string]string{}
	for key, comment := range reflector.CommentMap {
		_, name, _ := strings.Cut(path.Base(key), ".")
		comments[name] = strings.Join(strings.Fields(comment), " ")
	}
	return comments, nil
}

// allowNull admits what Go writes for a nil list, map or byte string that cannot
// be left out: a required field, or a map's value.
func allowNull(object *jsonschema.Schema) {
	for name, field := range object.Properties.FromOldest() {
		if field.AdditionalProperties != nil {
			field.AdditionalProperties = orNull(field.AdditionalProperties)
		}
		if slices.Contains(object.Required, name) {
			object.Properties.Set(name, orNull(field))
		}
	}
}

func orNull(s *jsonschema.Schema) *jsonschema.Schema {
	if s.Type != "array" && s.Type != "object" && s.ContentEncoding == "" && s.Ref != "#/$defs/Resources" {
		return s
	}
	description := s.Description
	s.Description = ""
	return &jsonschema.Schema{Description: description, AnyOf: []*jsonschema.Schema{s, {Type: "null"}}}
}
