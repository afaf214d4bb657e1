package manifest

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// outline is what one pass over a JSON value learns: what it says that it is, where it is, and the same of its items.
type outline struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Metadata   struct {
		Namespace    string             `json:"namespace"`
		Name         string             `json:"name"`
		GenerateName string             `json:"generateName"`
		Continue     string             `json:"continue"`
		Rest         map[string]skipped `json:",embed"` //nolint:staticcheck // It knows only the tags of encoding/json.
	} `json:"metadata"`
	Items      []outline          `json:"items"`
	Rest       map[string]skipped `json:",embed"` //nolint:staticcheck // Likewise.
	start, end int64
}

func (o *outline) UnmarshalJSONFrom(decoder *jsontext.Decoder) (err error) {
	type fields outline // without this method
	o.start = decoder.InputOffset()
	switch kind := decoder.PeekKind(); {
	case decoder.StackDepth() > maxDepth:
		return errTooDeep
	case kind == '{':
		err = json.UnmarshalDecode(decoder, (*fields)(o))
	case kind == '[':
		err = json.UnmarshalDecode(decoder, &o.Items)
	default:
		err = decoder.SkipValue()
	}
	o.end, o.Rest, o.Metadata.Rest = decoder.InputOffset(), nil, nil
	return err
}

// skipped is a value of which only the syntax and the depth are checked.
type skipped struct{}

func (*skipped) UnmarshalJSONFrom(decoder *jsontext.Decoder) error {
	for depth := decoder.StackDepth(); decoder.StackDepth() <= maxDepth; {
		if _, err := decoder.ReadToken(); err != nil || decoder.StackDepth() == depth {
			return err
		}
	}
	return errTooDeep
}

// readJSON reads the JSON values that a text begins with, and says where they end.
func (f *file) readJSON(text []byte) (end int64, err error) {
	decoder := jsontext.NewDecoder(bytes.NewBuffer(text), jsontext.AllowInvalidUTF8(true))
	for ; decoder.PeekKind() == '{' || decoder.PeekKind() == '['; end = decoder.InputOffset() {
		var document outline
		err := json.UnmarshalDecode(decoder, &document)
		switch syntax, malformed := errors.AsType[*jsontext.SyntacticError](err); {
		case errors.Is(err, io.ErrUnexpectedEOF):
			return 0, errors.New("the file is cut short: it ends in the middle of its JSON")
		case malformed && !bytes.ContainsRune(text[end:syntax.ByteOffset], '"'):
			return end, nil // YAML's flow style, whose keys have no quotes
		case malformed:
			return 0, fmt.Errorf("json: line %d, at .%s: %w", 1+countLines(text[:syntax.ByteOffset]), fieldOf(syntax.JSONPointer), syntax.Err)
		case errors.Is(err, errTooDeep):
			return 0, errTooDeep
		case err != nil:
			return 0, withField(err, text)
		}
		if err := f.open(text, &document, &outline{}); err != nil {
			return 0, err
		}
	}
	return end, nil
}

// compact makes a copy without the indentation, which is most of a dump.
func (o *Object) compact() (err error) {
	o.JSON, err = jsontext.AppendFormat(nil, o.JSON, jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	return err
}

func countLines(text []byte) int { return bytes.Count(text, []byte("\n")) }
