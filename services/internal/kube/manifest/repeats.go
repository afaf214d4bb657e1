package manifest

import (
	"errors"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// mostRemembered bounds the values that Repeated keeps. A dump lists alike objects together, so the latest few do.
const mostRemembered = 256

// Repeated decodes each text of a type only once, so the values share their slices and maps. It is for one goroutine at a time.
func Repeated[T any]() *json.Unmarshalers {
	known, busy := map[string]T{}, false
	return json.UnmarshalFromFunc(func(decoder *jsontext.Decoder, into *T) error {
		if busy {
			return errors.ErrUnsupported // the library's own way
		}
		text, err := decoder.ReadValue()
		if err != nil {
			return err
		}
		if value, found := known[string(text)]; found {
			*into = value
			return nil
		}
		busy = true
		err = json.Unmarshal(text, into, decoder.Options())
		if busy = false; err != nil {
			return err
		}
		if len(known) == mostRemembered {
			clear(known)
		}
		known[string(text)] = *into
		return nil
	})
}
