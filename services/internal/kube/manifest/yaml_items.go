package manifest

import (
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"
)

// piece is YAML up to the next line that begins with "- ", as kubectl begins each item of a List.
type piece struct {
	text  []byte
	first bool
	// item is set if the piece is one whole item, and nothing else.
	item *item
}

// item is one that has been converted by itself.
type item struct {
	json    []byte
	outline outline
	lines   int
}

var (
	// placeholderPrefix is random, so that no file holds it.
	placeholderPrefix = rand.Text()
	placeholderInJSON = regexp.MustCompile(`"` + placeholderPrefix + `\d+"`)
	errNoItemFollows  = errors.New("the next piece does not begin an item")
)

// convertItems converts the items of Lists one at a time and on all cores, since the parser's tree of a whole List takes 30
// times its size. It returns the text with a placeholder for each such item, on the same line, and the items by placeholder.
// What it cannot convert stays in the text, so only the parser of that text reports errors.
func convertItems(text []byte) (rest []byte, items map[string]*item) {
	pieces, tail := cutAtItems(text)
	items, trusted := map[string]*item{}, true
	for batch := range slices.Chunk(pieces, 4096) {
		// A piece that cannot be parsed may end within quotes, so no cut after it can be trusted.
		if trusted {
			trusted = InParallel(batch, (*piece).convert) == nil
		}
		for _, p := range batch {
			if !trusted || p.item == nil {
				rest = append(rest, p.text...)
				continue
			}
			placeholder := fmt.Sprint(placeholderPrefix, len(items))
			items[placeholder] = p.item
			rest = append(rest, "- "+placeholder+strings.Repeat("\n", p.item.lines)...)
		}
		clear(batch)
	}
	return append(rest, tail...), items
}

// cutAtItems returns copies, so that each can be freed once it is converted.
func cutAtItems(text []byte) (pieces []piece, tail []byte) {
	for end := bytes.Index(text, []byte("\n- ")); end >= 0; end = bytes.Index(text, []byte("\n- ")) {
		pieces = append(pieces, piece{text: bytes.Clone(text[:end+1]), first: pieces == nil})
		text = text[end+1:]
	}
	return pieces, bytes.Clone(text)
}

// convert parses a piece between the start of a List and a further item. That item shows that the piece has left nothing open.
func (p *piece) convert() error {
	before := "items:\n"
	if p.first {
		before = ""
	}
	decoder := yaml.NewDecoder(io.MultiReader(strings.NewReader(before), bytes.NewReader(p.text), strings.NewReader("- next")))
	var last yaml.Node
	documents := 0
	for err := decoder.Decode(&last); !errors.Is(err, io.EOF); err = decoder.Decode(&last) {
		if err != nil {
			return err
		}
		documents++
	}
	root := last.Content[0]
	if root.Kind == yaml.ScalarNode {
		return errNoItemFollows
	}
	if p.first || documents > 1 || len(root.Content) != 2 {
		return nil
	}
	if items := root.Content[1].Content; len(items) == 2 && standsAlone(items[0]) {
		c := converter{allowance: aliasFactor * len(p.text), json: make([]byte, 0, len(p.text))}
		c.value(items[0], 2)
		converted := &item{json: bytes.Clone(c.json), lines: items[1].Line - root.Line - 1}
		if c.err == nil && Unmarshal(converted.json, &converted.outline) == nil && converted.outline.Items == nil {
			p.item = converted
		}
	}
	return nil
}

// standsAlone says that a node has no anchor, which other items might use, and no tag, which a directive might define.
func standsAlone(n *yaml.Node) bool {
	return n.Anchor == "" && n.Style&yaml.TaggedStyle == 0 &&
		!slices.ContainsFunc(n.Content, func(child *yaml.Node) bool { return !standsAlone(child) })
}

// itemOf returns the item that a JSON value stands for, or nil.
func (f *file) itemOf(value []byte) *item { return f.items[string(bytes.Trim(value, `"`))] }

// withItems replaces the placeholders within an object, whose lists may be laid out as a List's items are.
func (f *file) withItems(object []byte) []byte {
	if len(f.items) == 0 || !bytes.Contains(object, []byte(placeholderPrefix)) {
		return object
	}
	return placeholderInJSON.ReplaceAllFunc(object, func(placeholder []byte) []byte { return f.itemOf(placeholder).json })
}
