package manifest

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"go.yaml.in/yaml/v4"
)

// booleans are YAML 1.1's further words for them, which kubectl reads as such.
var booleans = map[string]string{
	"y": "true", "Y": "true", "yes": "true", "Yes": "true", "YES": "true", "on": "true", "On": "true", "ON": "true",
	"n": "false", "N": "false", "no": "false", "No": "false", "NO": "false", "off": "false", "Off": "false", "OFF": "false",
}

// readYAML reads the documents of a text, which may have placeholders for f.items.
func (f *file) readYAML(text []byte) error {
	for decoder := yaml.NewDecoder(bytes.NewReader(text)); ; {
		var document yaml.Node
		err := decoder.Decode(&document)
		switch fault, malformed := errors.AsType[*yaml.LoadError](err); {
		case errors.Is(err, io.EOF):
			return nil
		case malformed && fault.Mark.Line > 0:
			return fmt.Errorf("yaml: line %d: %s", fault.Mark.Line, fault.Message)
		case err != nil:
			return err
		}
		c := converter{items: f.items, allowance: f.allowance}
		c.value(document.Content[0], 0)
		if c.err != nil {
			return c.err
		}
		f.allowance = c.allowance
		root := &outline{}
		if err = Unmarshal(c.json, root); err == nil {
			err = f.open(c.json, root, &outline{})
		}
		if err != nil {
			return fmt.Errorf("document at line %d: %w", document.Content[0].Line, err)
		}
	}
}

// converter writes YAML as JSON. Kubernetes' own puts no limit on the bytes that aliases
// expand to, and takes a key that overrides a merged one for a key that is given twice.
type converter struct {
	json      []byte
	items     map[string]*item
	allowance int
	err       error
}

func (c *converter) refuse(n *yaml.Node, err error) {
	if c.err == nil && err != nil {
		c.err = fmt.Errorf("yaml: line %d: %w", n.Line, err)
	}
}

// enter follows an alias, and counts the node against the limits.
func (c *converter) enter(n *yaml.Node, depth int) *yaml.Node {
	n = cmp.Or(n.Alias, n)
	c.allowance -= len(n.Value) + len(`"":,`)
	if item := c.items[n.Value]; item != nil {
		c.allowance -= len(item.json)
	}
	if c.allowance < 0 {
		c.refuse(n, fmt.Errorf("aliases expand it past the limit of %d times its size", aliasFactor))
	} else if depth > maxDepth {
		c.refuse(n, errTooDeep)
	}
	return n
}

func (c *converter) value(n *yaml.Node, depth int) {
	switch n = c.enter(n, depth); {
	case c.err != nil:
	case n.Kind == yaml.MappingNode:
		c.json = append(c.json, '{')
		c.members(n, map[string]*yaml.Node{}, depth+1)
		c.json = append(bytes.TrimSuffix(c.json, []byte(",")), '}')
	case n.Kind == yaml.SequenceNode:
		c.json = append(c.json, '[')
		for _, item := range n.Content {
			c.value(item, depth+1)
			c.json = append(c.json, ',')
		}
		c.json = append(bytes.TrimSuffix(c.json, []byte(",")), ']')
	case n.Style == 0 && booleans[n.Value] != "":
		c.json = append(c.json, booleans[n.Value]...)
	case n.Tag == "!!str" || n.Tag == "!!timestamp":
		c.json, _ = jsontext.AppendQuote(c.json, n.Value) // the parser has checked the encoding
	default:
		var value any
		c.refuse(n, n.Decode(&value))
		encoded, err := json.Marshal(value, jsontext.AllowInvalidUTF8(true))
		c.refuse(n, err)
		c.json = append(c.json, encoded...)
	}
}

// members writes a map's own members, and then the merged ones that it lacks. Written holds the map that each key came from.
func (c *converter) members(n *yaml.Node, written map[string]*yaml.Node, depth int) {
	var merged []*yaml.Node
	for pair := range slices.Chunk(n.Content, 2) {
		switch key := c.enter(pair[0], depth); {
		case key.Kind != yaml.ScalarNode:
			c.refuse(key, errors.New("a key must be text; is this a template that has not been rendered?"))
		case key.Tag == "!!merge" && pair[1].Kind == yaml.SequenceNode:
			merged = append(merged, pair[1].Content...)
		case key.Tag == "!!merge":
			merged = append(merged, pair[1])
		case written[key.Value] == n:
			c.refuse(key, fmt.Errorf("key %.60q is given twice; if a new object begins here, put --- before it", key.Value))
		case written[key.Value] == nil && c.err == nil:
			written[key.Value] = n
			c.json, _ = jsontext.AppendQuote(c.json, key.Value)
			c.json = append(c.json, ':')
			c.value(pair[1], depth)
			c.json = append(c.json, ',')
		}
	}
	for _, other := range merged {
		if other = c.enter(other, depth); other.Kind != yaml.MappingNode {
			c.refuse(other, errors.New("only a map can be merged"))
		} else if c.err == nil {
			c.members(new(*other), written, depth+1) // a copy, since one map may be merged twice
		}
	}
}
