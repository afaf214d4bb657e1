package manifest

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// outline is what one pass over a JSON value learns: what it says that it is, where it is, and the same of its items.
type outline struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Metadata   struct {
		Namespace    string `json:"namespace"`
		Name         string `json:"name"`
		GenerateName string `json:"generateName"`
		Continue     string `json:"continue"`
	} `json:"metadata"`
	Items []outline `json:"items"`
	// The library passes over these quicker as a whole than as members that it does not know.
	Spec       skipped `json:"spec"`
	Status     skipped `json:"status"`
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
	o.end = decoder.InputOffset()
	return err
}

// skipped is a value of which only the syntax is checked.
type skipped struct{}

func (*skipped) UnmarshalJSONFrom(decoder *jsontext.Decoder) error {
	_, err := decoder.ReadValue()
	return err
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
		case errors.Is(err, errTooDeep), malformed && strings.Count(string(syntax.JSONPointer), "/") > maxDepth:
			return 0, errTooDeep
		case malformed && !bytes.ContainsRune(text[end:syntax.ByteOffset], '"'):
			return end, nil // YAML's flow style, whose keys have no quotes
		case malformed:
			return 0, fmt.Errorf("json: line %d, at .%s: %w", 1+countLines(text[:syntax.ByteOffset]), fieldOf(syntax.JSONPointer), syntax.Err)
		case err != nil:
			return 0, withField(err, text)
		}
		if err := f.open(text, &document, &outline{}); err != nil {
			return 0, err
		}
	}
	return end, nil
}

// compactAll gives objects copies without the indentation, which is most of a dump.
func compactAll(objects *[]Object) (err error) {
	var scratch []byte
	for i := 0; i < len(*objects) && err == nil; i++ {
		o := &(*objects)[i]
		scratch, err = appendCompact(scratch[:0], o.JSON)
		o.JSON = bytes.Clone(scratch)
	}
	return err
}

// appendCompact also holds JSON to maxDepth, which the library cannot. It takes the syntax as checked, and so a third of the time.
func appendCompact(to, valid []byte) ([]byte, error) {
	for at, depth := 0, 0; at < len(valid); at++ {
		start := at
		switch valid[at] {
		case ' ', '\t', '\r', '\n':
			for bytes.HasPrefix(valid[at+1:], []byte("    ")) {
				at += 4
			}
			continue
		case '{', '[':
			if depth++; depth > maxDepth {
				return nil, errTooDeep
			}
		case '}', ']':
			depth--
		case '"':
			for at++; valid[at] != '"'; at++ {
				if valid[at] == '\\' {
					at++
				}
			}
		}
		to = append(to, valid[start:at+1]...)
	}
	return to, nil
}

func countLines(text []byte) int { return bytes.Count(text, []byte("\n")) }
