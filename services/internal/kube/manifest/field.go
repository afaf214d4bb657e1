package manifest

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Strict makes a field that the struct lacks an error.
var Strict = json.RejectUnknownMembers(true)

// Unmarshal fills a struct from JSON. Its error begins with the field.
func Unmarshal(data []byte, into any, options ...json.Options) error {
	return withField(json.Unmarshal(data, into, append(options, jsontext.AllowInvalidUTF8(true))...), data)
}

// errMisfit marks valid JSON that does not fit its struct.
var errMisfit = errors.New("cannot be")

func withField(err error, data []byte) error {
	fault, named := errors.AsType[*json.SemanticError](err)
	if !named {
		return err
	}
	field := fieldOf(fault.JSONPointer)
	value, _ := jsontext.NewDecoder(bytes.NewReader(data[fault.ByteOffset:])).ReadValue() // it has been read before
	shown := cmp.Or(map[jsontext.Kind]string{'{': "a map", '[': "a list"}[value.Kind()], fmt.Sprintf("%.60s", value))
	switch {
	case errors.Is(err, json.ErrUnknownName):
		return fmt.Errorf("%s: there is no such field", field)
	case fault.Err != nil:
		return fmt.Errorf("%s: %w %s: %w", field, errMisfit, shown, fault.Err)
	case fault.GoType.Kind() == reflect.String && shown == string(value):
		return fmt.Errorf("%s: %w %s: it must be text, so put it in quotes", field, errMisfit, shown)
	}
	return fmt.Errorf("%s: %w %s: it must be of type %s", field, errMisfit, shown, fault.GoType.Kind())
}

// fieldOf writes /a/0/b as a[0].b.
func fieldOf(pointer jsontext.Pointer) (field string) {
	for token := range pointer.Tokens() {
		if _, err := strconv.Atoi(token); err == nil {
			field += "[" + token + "]"
		} else {
			field += "." + token
		}
	}
	return strings.TrimPrefix(field, ".")
}
