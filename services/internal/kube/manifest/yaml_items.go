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

// runLength is how many items share a parser or a buffer. A parser costs as much to set up as a small item does to parse.
const runLength = 8

// convertItems converts the items of Lists a few at a time and on all cores, since the parser's tree of a whole List takes 30
// times its size. It returns the text with a placeholder for each such item, on the same line, and the items by placeholder.
// What it cannot convert stays in the text, so only the parser of that text reports errors.
func convertItems(text []byte) (rest []byte, items map[string]*item) {
	pieces, tail := cutAtItems(text)
	items, trusted := map[string]*item{}, true
	for batch := range slices.Chunk(pieces, 4096) {
		// A piece that cannot be parsed may end within quotes, so no cut after it can be trusted.
		if trusted {
			trusted = InParallel(slices.Collect(slices.Chunk(batch, runLength)), convertRun) == nil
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

// convertRun converts pieces together, or failing that one by one.
func convertRun(run *[]piece) error {
	pieces := *run
	if pieces[0].first {
		if err := convert(pieces[:1]); err != nil {
			return err
		}
		pieces = pieces[1:]
	}
	if len(pieces) > 1 && convert(pieces) == nil && pieces[0].item != nil {
		return nil
	}
	for i := range pieces {
		if err := convert(pieces[i : i+1]); err != nil {
			return err
		}
	}
	return nil
}

// convert gives each piece its item, or none. It parses them between the start of a List and a further item,
// which shows that they have left nothing open.
func convert(pieces []piece) error {
	var text bytes.Buffer
	if !pieces[0].first {
		text.WriteString("items:\n")
	}
	for _, p := range pieces {
		text.Write(p.text)
	}
	text.WriteString("- next")
	size, decoder := text.Len(), yaml.NewDecoder(&text)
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
	if pieces[0].first || documents > 1 || len(root.Content) != 2 {
		return nil
	}
	if list := root.Content[1]; len(list.Content) == len(pieces)+1 {
		for i, converted := range itemsOf(list, root.Line+1, size) {
			pieces[i].item = converted
		}
	}
	return nil
}

// itemsOf converts all but the last node of a list of so many bytes that begins at a line, or returns nil.
func itemsOf(list *yaml.Node, line, size int) (items []*item) {
	c := converter{allowance: aliasFactor * size, json: make([]byte, 0, size)}
	for i, next := range list.Content[1:] {
		if !standsAlone(list.Content[i]) {
			return nil
		}
		c.json = c.json[:0]
		c.value(list.Content[i], 2)
		converted := &item{json: bytes.Clone(c.json), lines: next.Line - line}
		if c.err != nil || Unmarshal(converted.json, &converted.outline) != nil || converted.outline.Items != nil {
			return nil
		}
		items, line = append(items, converted), next.Line
	}
	return items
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
