package report

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"

	"go.yaml.in/yaml/v4"
	kubejson "k8s.io/apimachinery/pkg/util/json"
)

// WriteJSON writes a value, on one line if indent is empty.
func WriteJSON(w io.Writer, value any, indent string) error {
	encoder := json.NewEncoder(PlainJSON{w})
	encoder.SetIndent("", indent)
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}

// PlainJSON escapes the characters that JSON allows in a string, but that a
// terminal would obey instead of showing. It must be given whole values.
type PlainJSON struct{ io.Writer }

func (p PlainJSON) Write(text []byte) (int, error) {
	if !bytes.ContainsFunc(text, func(r rune) bool { return r > '~' || r < ' ' && r != '\n' }) {
		return p.Writer.Write(text)
	}
	plain := make([]byte, 0, len(text))
	for _, r := range string(text) {
		if r == '\n' || unicode.IsGraphic(r) {
			plain = utf8.AppendRune(plain, r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			plain = fmt.Appendf(plain, `\u%04x`, unit)
		}
	}
	if _, err := p.Writer.Write(plain); err != nil {
		return 0, err
	}
	return len(text), nil
}

// YAML encodes a value by its JSON tags, with an escape for every character beyond printable ASCII.
func YAML(value any) ([]byte, error) {
	encoded, err := json.Marshal(value)
	if err != nil {
		return nil, err
	}
	var tree any
	if err := kubejson.Unmarshal(encoded, &tree); err != nil {
		return nil, err
	}
	return yaml.Dump(tree, yaml.WithUnicode(false), yaml.WithQuotePreference(yaml.QuoteLegacy))
}
